use serde::{Deserialize, Serialize};

use crate::syntax::is_default;
use crate::{Compaction, Key, Reasoning, Reply, State, Time, ToolCall, ToolResult, ToolUse};

/// One entry of an attempt's transcript.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Event {
    /// What the team's lead told its workers.
    Brief(String),
    /// How the next call of an agent's loop was put together.
    Turn(Turn),
    Reply(Box<Reply>),
    /// A call that brought no reply, or another fault of the rig.
    Failure(String),
    Tool(Box<ToolRun>),
    /// What the simulated user said.
    User(String),
    /// The conversation was shortened from about this many tokens to about that many.
    Compaction {
        method: Compaction,
        before: u64,
        after: u64,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub state: State,
    pub reasoning: Reasoning,
    pub compaction: Compaction,
    pub context_limit: Option<u64>,
    pub tools: Vec<String>,
    pub messages: usize,
    /// How many of those carried reasoning state. The reply says whether the provider kept it.
    pub with_reasoning: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolRun {
    pub call: ToolCall,
    pub result: ToolResult,
    pub seconds: f64,
    /// The working folder after it; absent if that had grown too large to keep.
    pub state: Option<Key>,
    /// The working folder as it stood at each time limit that passed during it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub states_at: Vec<(Time, Key)>,
}

impl ToolRun {
    pub fn summary(&self) -> ToolUse {
        // The same arguments count as the same, however they were spaced or ordered.
        let mut arguments = serde_json::from_str(&self.call.arguments)
            .unwrap_or(serde_json::Value::from(&*self.call.arguments));
        arguments.sort_all_objects();
        ToolUse {
            call: Key::of(&(&self.call.name, arguments)).short(),
            seconds: self.seconds,
            state: self.state,
        }
    }
}

impl Event {
    pub fn reply(&self) -> Option<&Reply> {
        match self {
            Self::Reply(reply) => Some(reply),
            _ => None,
        }
    }

    /// The text that a finished attempt gave as its answer.
    pub fn answer(events: &[Self]) -> &str {
        events.iter().rev().find_map(Self::reply).map_or("", |reply| &reply.text)
    }
}
