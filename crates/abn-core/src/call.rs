//! One request to a model and what comes back, in no vendor's format.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::syntax::is_default;
use crate::{Key, Message, Report, Role, Tool, ToolCall, Usd, Verbatim};

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub messages: Vec<Message>,
    pub tools: Vec<Tool>,
    /// Includes reasoning.
    pub max_output_tokens: Option<u64>,
    /// The agent's own limit. Crossing it is a [`Stop::Time`] reply, not a failure.
    pub time_limit: Option<Duration>,
    pub effort: Option<String>,
    /// Differs for every attempt. Only the embedded model uses it.
    pub seed: u64,
    /// A later call may be built on the reply, so its `verbatim` is worth storing.
    pub goes_on: bool,
    /// Asks the provider to compact the messages. The reply's `verbatim` then stands for them.
    pub compacts: bool,
}

/// The model's side of a call. It is stored as JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    pub text: String,
    #[serde(skip_serializing_if = "is_default")]
    pub reasoning: String,
    #[serde(skip_serializing_if = "is_default")]
    pub tool_calls: Vec<ToolCall>,
    /// Kept only if it holds more than `text` and `tool_calls` do. Only a later turn needs it.
    #[serde(skip_serializing_if = "is_default")]
    pub verbatim: Option<Verbatim>,
    /// Where it holds reasoning state that a resumed attempt would send back.
    #[serde(skip_serializing_if = "is_default")]
    pub seal: Option<Seal>,
    /// Whether the model saw all the reasoning that was sent back, where the provider says.
    #[serde(skip_serializing_if = "is_default")]
    pub reasoning_retained: Option<bool>,
    pub stop: Stop,
    /// `None` if the provider gave no count.
    #[serde(skip_serializing_if = "is_default")]
    pub usage: Option<Usage>,
    #[serde(skip_serializing_if = "is_default")]
    pub raw_usage: Value,
    /// The provider's own figure, where it gives one.
    #[serde(skip_serializing_if = "is_default")]
    pub billed: Option<Usd>,
    #[serde(skip_serializing_if = "is_default")]
    pub service: Service,
    #[serde(skip_serializing_if = "is_default")]
    pub served_model: Option<String>,
    /// From sending to the last byte. Unknown for a batch.
    #[serde(skip_serializing_if = "is_default")]
    pub time: Option<Duration>,
    #[serde(skip_serializing_if = "is_default")]
    pub first_token: Option<Duration>,
    /// Where an outside agent wrote the request.
    #[serde(skip_serializing_if = "is_default")]
    pub relayed: Option<Relayed>,
    /// What an HTTP endpoint says that it did.
    #[serde(skip_serializing_if = "is_default")]
    pub reports: Vec<Report>,
}

/// When some reasoning state was made, and a hash of it with the attempt that it belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seal {
    pub at: Timestamp,
    pub key: Key,
}

/// What it takes to give an outside agent the same reply again.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Relayed {
    pub request: Key,
    /// The provider's bytes, in the store. Absent if they never came.
    pub response: Option<Key>,
    /// An earlier run paid for it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_played_back: bool,
}

impl Reply {
    /// This reply as a turn of the conversation, with its reasoning state.
    pub fn to_message(&self) -> Message {
        Message {
            tool_calls: self.tool_calls.clone(),
            verbatim: self.verbatim.clone(),
            ..Message::new(Role::Assistant, self.text.as_str())
        }
    }
}

/// Why a reply ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stop {
    /// The model ended its turn, with an answer or with tool calls.
    #[default]
    Finished,
    Refused,
    /// Cut at the limit on output tokens.
    Length,
    /// Cut at the time limit.
    Time,
    /// The conversation did not fit the model's context.
    Context,
    /// An HTTP endpoint broke while it worked. The text says how.
    Crashed,
}

/// The class of service that a call was billed under.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Service {
    #[default]
    Standard,
    Batch,
    Flex,
    Priority,
}

/// Token counts. `input` and `output` are totals, and the others are parts of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub input: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub cached_input: u64,
    /// Written to a cache with the provider's shorter lifetime.
    #[serde(skip_serializing_if = "is_default")]
    pub cache_write: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub cache_write_long: u64,
    pub output: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub reasoning: u64,
}

impl Usage {
    /// Usage with no caching and no reasoning.
    pub fn plain(input: u64, output: u64) -> Self {
        Self { input, output, ..Self::default() }
    }
}
