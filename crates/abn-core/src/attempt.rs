use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::syntax::is_default;
use crate::{Budget, Grade, Reply, Stop, Time, Usage};

/// One agent's work on one task: what it used, step by step, so that it can be cut at any smaller
/// limit without reading its transcript.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attempt {
    #[serde(skip_serializing_if = "is_default")]
    pub ending: Ending,
    pub steps: Vec<Step>,
    /// Seconds lost to queues, rate limits and retries.
    #[serde(skip_serializing_if = "is_default")]
    pub waited: f64,
    #[serde(skip_serializing_if = "is_default")]
    pub retries: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub served_model: Option<String>,
}

/// One call to the model.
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
        }
    }
}

/// Where an agent is stopped. `None` is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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
            budget: self
                .budget
                .zip(other.budget)
                .filter(same_unit)
                .map(|(a, b)| a.max(b)),
            time: self.time.zip(other.time).map(|(a, b)| a.max(b)),
        }
    }

    pub fn duration(self) -> Option<Duration> {
        self.time.map(|time| time.0)
    }
}

/// One entry of an attempt's transcript.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Event {
    Reply(Box<Reply>),
    /// A call that brought no reply.
    Failure(String),
}

/// What one rubric made of one attempt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Marks {
    /// Absent where the attempt left nothing to grade.
    #[serde(skip_serializing_if = "is_default")]
    pub whole: Option<Grade>,
    /// Why a grader broke. The attempt is then an error until it has been graded again.
    #[serde(skip_serializing_if = "is_default")]
    pub error: Option<String>,
}
