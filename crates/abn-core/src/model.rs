mod credentials;
pub mod params;
mod provider;

use std::collections::BTreeMap;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, json_schema};
use serde::de::IntoDeserializer;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

pub use credentials::header_parts;
pub use provider::{Preset, Protocol, Provider};

use crate::syntax::{is_default, short_or_long};
use crate::{Key, Price, Problem, Time};

/// Parameters and headers that only label a call.
const LABELS: [&str; 9] = [
    "user",
    "metadata",
    "labels",
    "store",
    "safety_identifier",
    "prompt_cache_key",
    "user-agent",
    "http-referer",
    "x-title",
];

/// A model, as `provider/name` or in full.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(remote = "Self", deny_unknown_fields)]
#[schemars(rename = "Model", transform = allow_short_form)]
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
    /// Added to every request. `${NAME}` in a value stands for an environment variable.
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers: BTreeMap<String, String>,
    /// The most tokens in a reply, reasoning included, when the grid sets no budget.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_output_tokens: Option<u64>,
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
    /// How long a call with no time limit may go without a byte. The default is 30m.
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeout: Option<Time>,
}

impl Model {
    /// A hash of all that shapes the model's replies, and nothing else: no key, price or pacing.
    /// The cap on output is a limit of the attempt, so it stays out too.
    pub fn identity(&self) -> Key {
        let endpoint = self.endpoint().ok().map(|mut url| {
            if matches!(url.host_str(), Some("localhost" | "0.0.0.0")) {
                url.set_host(Some("127.0.0.1")).expect("the host is valid");
            }
            String::from(url)
        });
        let mut params = self.sent_params();
        params.retain(|key, _| !LABELS.contains(&key.as_str()));
        let mut params = Value::Object(params);
        params::canonical(&mut params, true);
        let headers: BTreeMap<_, _> = (self.headers.iter())
            .map(|(name, value)| (name.to_ascii_lowercase(), value.trim()))
            .filter(|(name, _)| !LABELS.contains(&name.as_str()))
            .filter(|(name, _)| !credentials::names_credential(name))
            .collect();
        let (protocol, name) = (self.protocol(), self.sent_name());
        Key::of(&(protocol, endpoint, name, params, headers, &self.version))
    }

    /// The name as it is sent. Gemini lists its models as `models/NAME`.
    pub fn sent_name(&self) -> &str {
        match self.provider {
            Provider::Gemini => self.name.trim_start_matches("models/"),
            _ => &self.name,
        }
    }

    pub fn check(&self) -> Result<(), Problem> {
        if self.name.trim().is_empty() {
            let fix = "give the provider's name for the model";
            return Err(Problem::new("name", "the name is empty", fix));
        }
        if self.provider != Provider::Local || self.base_url.is_some() {
            credentials::check_url(&self.endpoint()?)?;
        }
        if self.name.ends_with(":online") {
            let cause = "`:online` adds web searches, whose cost has no bound";
            return Err(Problem::new("name", cause, "remove `:online`"));
        }
        if self.provider == Provider::Http && self.stream {
            return Err(Problem::new(
                "stream",
                "an endpoint answers all at once",
                "remove `stream`",
            ));
        }
        let numbers = [
            ("max_output_tokens", self.max_output_tokens.map(|n| n as f64)),
            ("requests_per_minute", self.requests_per_minute.map(|n| n as f64)),
            ("tokens_per_minute", self.tokens_per_minute.map(|n| n as f64)),
            ("weights", self.weights),
            ("joules_per_token", self.joules_per_token),
        ];
        for (key, number) in numbers {
            if !number.is_none_or(|number| number.is_finite() && number > 0.0) {
                let fix = "give a number above zero, or remove the key";
                return Err(Problem::new(key, format!("`{key}` is not above zero"), fix));
            }
        }
        self.check_batch()?;
        self.check_credentials()?;
        self.check_params()
    }

    fn check_batch(&self) -> Result<(), Problem> {
        use Provider::{Anthropic, Openai, OpenaiChat, OpenaiResponses};
        let sells =
            |provider| matches!(provider, Openai | OpenaiChat | OpenaiResponses | Anthropic);
        let sold = || sells(self.provider) && self.vendor().is_none_or(|v| sells(v.provider));
        if self.batch && !sold() {
            let cause = "abn buys batches only from OpenAI and Anthropic";
            return Err(Problem::new("batch", cause, "remove `batch`"));
        }
        if self.batch && self.stream {
            let cause = "a batch cannot be streamed";
            return Err(Problem::new("stream", cause, "remove `stream` or `batch`"));
        }
        Ok(())
    }
}

impl FromStr for Model {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (provider, name) = text.split_once('/').ok_or_else(|| {
            format!("`{text}` names no provider: write `provider/name`, such as `openai/{text}`")
        })?;
        let provider = Provider::deserialize(provider.into_deserializer())
            .map_err(|error: serde::de::value::Error| error.to_string())?;
        Ok(Self { provider, name: name.to_owned(), ..Self::default() })
    }
}

// `remote = "Self"` derives the long form as inherent functions, which these two wrap.
impl Serialize for Model {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for Model {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(transparent)]
        struct Long(#[serde(with = "Model")] Model);

        let expecting = "`provider/name`, or a mapping with `provider` and `name`";
        short_or_long(deserializer, expecting, |Long(model)| model)
    }
}

fn allow_short_form(schema: &mut Schema) {
    let providers = schemars::schema_for!(Provider);
    let names = providers.get("enum").and_then(Value::as_array);
    let names: Vec<_> = names.into_iter().flatten().filter_map(Value::as_str).collect();
    let short = json_schema!({"type": "string", "pattern": format!("^({})/.+", names.join("|"))});
    *schema = json_schema!({"anyOf": [short, schema]});
}
