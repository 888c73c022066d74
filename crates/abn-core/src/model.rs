use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::syntax::is_default;
use crate::{Key, Price, Problem};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Model {
    pub provider: Provider,
    /// The provider's name for it. For `local`, a Hugging Face repository or a folder.
    pub name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub base_url: Option<String>,
    /// The environment variable that holds the key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub api_key_env: Option<String>,
    /// Added to every request as they are: `temperature`, `top_p` and so on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub params: Map<String, Value>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stream: bool,
    /// Buy through the provider's batch API: half the price, within a day.
    #[serde(default, skip_serializing_if = "is_default")]
    pub batch: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub price: Option<Price>,
    /// The number of active weights, to estimate FLOPs from. Known for `local` models.
    #[serde(default, skip_serializing_if = "is_default")]
    pub weights: Option<f64>,
    /// To estimate energy from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub joules_per_token: Option<f64>,
    /// Change it when the model behind the name has changed, so that old attempts are not reused.
    #[serde(default, skip_serializing_if = "is_default")]
    pub version: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub requests_per_minute: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tokens_per_minute: Option<u64>,
    /// How often a call that failed for a passing reason is sent again. The default is 10.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retries: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Provider {
    #[default]
    OpenaiChat,
    Local,
}

impl Model {
    /// A hash of all that shapes the model's replies, and nothing else: no key, price or pacing.
    pub fn identity(&self) -> Key {
        Key::of(&(
            self.provider,
            &self.name,
            &self.base_url,
            &self.params,
            &self.headers,
            &self.version,
        ))
    }

    /// Whether it runs on this machine, where a call need not cost money.
    pub fn is_on_this_machine(&self) -> bool {
        self.provider == Provider::Local
    }

    pub fn check(&self) -> Result<(), Problem> {
        Ok(())
    }
}
