use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::syntax::is_default;
use crate::{Budget, Event, Grade, Key, Stop, Time, Usage, Usd};

/// One agent's work on one task: what it used, step by step, so that it can be cut at any smaller
/// limit without reading its transcript.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attempt {
    #[serde(skip_serializing_if = "is_default")]
    pub ending: Ending,
    pub steps: Vec<Step>,
    /// The tool calls of an outside agent or an endpoint, which belong to no one step.
    #[serde(skip_serializing_if = "is_default")]
    pub tools: Vec<ToolUse>,
    /// An outside agent's whole time, in which its steps may overlap.
    #[serde(skip_serializing_if = "is_default")]
    pub seconds: Option<f64>,
    /// What an outside agent or the embedded model drew from. Others take no seed.
    #[serde(skip_serializing_if = "is_default")]
    pub seed: Option<u64>,
    /// What an outside agent was told that the time was.
    #[serde(skip_serializing_if = "is_default")]
    pub time: Option<Timestamp>,
    /// What an endpoint says that it cost.
    #[serde(skip_serializing_if = "is_default")]
    pub usd: Option<Usd>,
    /// Seconds lost to queues, rate limits and retries.
    #[serde(skip_serializing_if = "is_default")]
    pub waited: f64,
    #[serde(skip_serializing_if = "is_default")]
    pub retries: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub served_model: Option<String>,
    /// The call that wrote its team's brief, which a trial pays for once.
    #[serde(skip_serializing_if = "is_default")]
    pub lead: Option<Step>,
    /// Its sandbox's working folder at the start.
    #[serde(skip_serializing_if = "is_default")]
    pub first_state: Option<Key>,
    /// The same at the end, unless that was too large to keep.
    #[serde(skip_serializing_if = "is_default")]
    pub last_state: Option<Key>,
    /// The same at each time limit that passed while a tool was running.
    #[serde(skip_serializing_if = "is_default")]
    pub states_at: Vec<(Time, Key)>,
    /// What each grader that works in place found, as its sandbox does not last: a hash of the
    /// grader, and the key in the store of its verdict.
    #[serde(skip_serializing_if = "is_default")]
    pub verdicts: Vec<(Key, Key)>,
    /// How often a person stepped in, where the harness reports it.
    #[serde(skip_serializing_if = "is_default")]
    pub interventions: Option<u64>,
    /// What broke, if it ended in an error.
    #[serde(skip_serializing_if = "is_default")]
    pub error: Option<String>,
    /// The worker that made it, in a run across many machines.
    #[serde(skip_serializing_if = "is_default")]
    pub worker: Option<String>,
}

impl Attempt {
    pub fn tool_uses(&self) -> impl Iterator<Item = &ToolUse> {
        self.steps.iter().flat_map(|step| &step.tools).chain(&self.tools)
    }

    /// The latest working folder that was kept.
    pub fn final_state(&self) -> Option<Key> {
        let mut tools = self.steps.iter().flat_map(|step| &step.tools);
        self.last_state
            .or_else(|| tools.rfind(|tool| tool.state.is_some())?.state)
            .or(self.first_state)
    }
}

/// One call to the model, and the tool calls that it asked for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    pub usage: Usage,
    #[serde(skip_serializing_if = "is_default")]
    pub certainty: Certainty,
    /// Unknown for a batch.
    pub seconds: Option<f64>,
    /// Seconds until the first token, where the reply was streamed.
    #[serde(skip_serializing_if = "is_default")]
    pub first_token: f64,
    #[serde(skip_serializing_if = "is_default")]
    pub tools: Vec<ToolUse>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolUse {
    /// A hash of the tool's name and arguments.
    pub call: u64,
    pub seconds: f64,
    /// The working folder after it.
    pub state: Option<Key>,
}

/// How far a count of tokens can be trusted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Certainty {
    #[default]
    Exact,
    Estimated,
    /// A guess from the length of the text: good enough to apply a limit, but never reported.
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    #[default]
    Finished,
    Refused,
    OutOfBudget,
    OutOfTime,
    OutOfContext,
    OutOfTurns,
    OutOfMemory,
    /// Its files or its output grew past their limit.
    OutOfSpace,
    /// An outside agent exited with a failure, or an endpoint broke.
    Crashed,
    /// It made a tool call that the recording cannot answer. Like an error that is no score, but
    /// trying again would be a second chance.
    Diverged,
    /// The rig broke, so the attempt says nothing about the agent.
    Error,
}

impl Ending {
    pub fn name(self) -> &'static str {
        match self {
            Self::Finished => "finished",
            Self::Refused => "refused",
            Self::OutOfBudget => "out of budget",
            Self::OutOfTime => "out of time",
            Self::OutOfContext => "out of context",
            Self::OutOfTurns => "out of turns",
            Self::OutOfMemory => "out of memory",
            Self::OutOfSpace => "out of space",
            Self::Crashed => "crashed",
            Self::Diverged => "diverged",
            Self::Error => "error",
        }
    }

    /// Whether larger [`Limits`] would have let the agent go on.
    pub fn is_cut(self) -> bool {
        matches!(self, Self::OutOfBudget | Self::OutOfTime)
    }
}

impl From<Stop> for Ending {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Finished => Self::Finished,
            Stop::Refused => Self::Refused,
            Stop::Length => Self::OutOfBudget,
            Stop::Time => Self::OutOfTime,
            Stop::Context => Self::OutOfContext,
            Stop::Crashed => Self::Crashed,
        }
    }
}

/// Where an agent is stopped. `None` is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Limits {
    pub budget: Option<Budget>,
    pub time: Option<Time>,
}

impl Limits {
    /// Whether an attempt made under these limits shows all that one under `other` would.
    pub fn covers(self, other: Self) -> bool {
        self.widened(other) == self
    }

    /// The tightest limits that cover both.
    pub fn widened(self, other: Self) -> Self {
        let same_unit =
            |(a, b): &(Budget, Budget)| std::mem::discriminant(a) == std::mem::discriminant(b);
        Self {
            budget: self.budget.zip(other.budget).filter(same_unit).map(|(a, b)| a.max(b)),
            time: self.time.zip(other.time).map(|(a, b)| a.max(b)),
        }
    }

    pub fn duration(self) -> Option<Duration> {
        self.time.map(|time| time.0)
    }
}

/// How far an attempt had got when a limit cut it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stage {
    /// The replies that it had received, and the tool calls that it had begun.
    pub moves: usize,
    pub state: Option<Key>,
}

impl Stage {
    /// The start of a transcript, up to this stage.
    pub fn of(self, events: &[Event]) -> &[Event] {
        let mut moves =
            (0..events.len()).filter(|&at| matches!(events[at], Event::Reply(_) | Event::Tool(_)));
        &events[..moves.nth(self.moves).unwrap_or(events.len())]
    }
}

/// What one rubric made of one attempt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Marks {
    /// Absent where the attempt left nothing to grade.
    #[serde(skip_serializing_if = "is_default")]
    pub whole: Option<Grade>,
    /// Where graders look at its work, what that was worth at each smaller limit.
    #[serde(skip_serializing_if = "is_default")]
    pub cuts: Vec<(Stage, Grade)>,
    /// Why a grader broke. The attempt is then an error until it has been graded again.
    #[serde(skip_serializing_if = "is_default")]
    pub error: Option<String>,
}

impl Marks {
    pub fn at(&self, stage: Stage) -> Option<&Grade> {
        self.cuts.iter().find(|(cut, _)| *cut == stage).map(|(_, grade)| grade)
    }
}
