//! What a recording gives an attempt in place of the world.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::syntax::is_default;
use crate::{Event, Key, Message, Time, ToolCall, ToolRun};

/// What happened when a task was recorded.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tape {
    #[serde(skip_serializing_if = "is_default")]
    pub seed: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub time: Option<Timestamp>,
    /// `None` if no system was recorded on the task.
    #[serde(skip_serializing_if = "is_default")]
    pub calls: Option<Vec<TapedCall>>,
    /// What the recorded system said in the end, right or wrong.
    #[serde(skip_serializing_if = "is_default")]
    pub answer: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TapedCall {
    pub name: String,
    pub arguments: String,
    pub output: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_error: bool,
}

/// Where the results of tool calls come from, on a task that has some recorded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ToolResults {
    #[default]
    Recorded,
    Live,
}

/// A further request within one attempt, after the agent has answered the one before.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    /// `None` sends the task's own again.
    pub input: Option<Vec<Message>>,
    /// How far the agent's clock is put forward from the first request. Nobody waits.
    pub delay: Time,
    /// Whether the agent loses all but its working folder first.
    pub restarts: bool,
}

/// How an attempt differs from one that meets its task once, here and now.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Staging {
    pub tape: Tape,
    pub tool_results: ToolResults,
    pub later: Vec<Delivery>,
}

impl Staging {
    /// The calls that stand in for the tools, unless those are live.
    pub fn played(&self) -> Option<&[TapedCall]> {
        self.tape.calls.as_deref().filter(|_| self.tool_results == ToolResults::Recorded)
    }

    /// A hash of all of it that an agent can notice, if there is any.
    pub fn key(&self) -> Option<Key> {
        let seen = (self.tape.seed, self.tape.time, self.played(), &self.later[..]);
        (!matches!(seen, (None, None, None, []))).then(|| Key::of(&seen))
    }
}

impl TapedCall {
    pub fn of(run: &ToolRun) -> Self {
        Self {
            name: run.call.name.clone(),
            arguments: run.call.arguments.clone(),
            output: run.result.text.clone(),
            is_error: run.result.is_error,
        }
    }

    /// Those of a transcript that have a result, in order.
    pub fn all(events: &[Event]) -> Vec<Self> {
        let run = |event: &Event| match event {
            Event::Tool(run) => Some(Self::of(run)),
            _ => None,
        };
        events.iter().filter_map(run).collect()
    }

    pub fn fingerprint(&self) -> u64 {
        Self::fingerprint_of(&self.name, &self.arguments)
    }

    /// That of a [`ToolCall`], where no arguments are the same as `{}`.
    pub fn fingerprint_of(name: &str, arguments: &str) -> u64 {
        let arguments = if arguments.trim().is_empty() { "{}" } else { arguments };
        ToolCall { id: String::new(), name: name.into(), arguments: arguments.into() }.fingerprint()
    }
}
