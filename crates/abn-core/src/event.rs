use serde::{Deserialize, Serialize};
use serde_json::Value;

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
    /// What an outside agent sent. The reply to it has the same key.
    Request {
        key: Key,
        body: Vec<Piece>,
    },
    /// Why abn turned down something that an outside agent sent.
    Refusal(String),
    /// What an outside agent or an endpoint says that it did, other than a tool call.
    Report(Report),
    Exit(Box<Exit>),
    /// An outside agent was started again in a clean sandbox. What came before is void.
    Restart,
}

/// A part of the JSON text of a request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Piece {
    New(String),
    /// An earlier request, counted from 0 since the last restart, and a range of its bytes.
    Old(usize, usize, usize),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Report {
    Tool {
        name: String,
        id: Option<String>,
        #[serde(default)]
        arguments: Value,
        #[serde(default)]
        output: Value,
        #[serde(default)]
        is_error: bool,
        #[serde(default)]
        seconds: f64,
    },
    State {
        value: Value,
    },
    /// In tokens.
    Compaction {
        before: Option<u64>,
        after: Option<u64>,
    },
    Retry {
        cause: Option<String>,
    },
    /// A person stepped in, once unless `count` says otherwise.
    Intervention {
        count: Option<u32>,
        note: Option<String>,
    },
}

/// How an outside agent's command ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exit {
    pub how: String,
    pub stdout: String,
    pub stderr: String,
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
    /// One that abn did not run, and so neither timed nor kept the state after.
    pub fn new(call: ToolCall, result: ToolResult) -> Self {
        Self { call, result, seconds: 0.0, state: None, states_at: Vec::new() }
    }

    pub fn summary(&self) -> ToolUse {
        ToolUse { call: self.call.fingerprint(), seconds: self.seconds, state: self.state }
    }
}

impl ToolCall {
    /// Equal for the same tool and arguments, however those were spaced or ordered.
    pub fn fingerprint(&self) -> u64 {
        let mut arguments =
            serde_json::from_str(&self.arguments).unwrap_or(Value::from(&*self.arguments));
        arguments.sort_all_objects();
        Key::of(&(&self.name, arguments)).short()
    }
}

impl Piece {
    pub fn new_text(&self) -> Option<&str> {
        match self {
            Self::New(text) => Some(text),
            Self::Old(..) => None,
        }
    }
}

impl Report {
    pub fn tool_run(&self) -> Option<ToolRun> {
        let Self::Tool { name, id, arguments, output, is_error, seconds } = self else {
            return None;
        };
        let text = |value: &Value| match value {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        let call = ToolCall {
            id: id.clone().unwrap_or_default(),
            name: name.clone(),
            arguments: text(arguments),
        };
        let result = call.result(text(output), *is_error);
        Some(ToolRun { seconds: seconds.max(0.0), ..ToolRun::new(call, result) })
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
        let last = events.iter().rev().find_map(|event| match event {
            Self::Exit(exit) => Some(&exit.stdout),
            other => other.reply().map(|reply| &reply.text),
        });
        last.map_or("", |text| text)
    }

    /// A stored transcript without the runs of an outside agent that were broken off.
    pub fn since_restart(events: &[Self]) -> &[Self] {
        events.rsplit(|event| matches!(event, Self::Restart)).next().unwrap_or(events)
    }
}
