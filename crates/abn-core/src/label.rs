//! What people, and models, say of tasks and attempts after the fact.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Key;
use crate::syntax::is_default;

/// Labels are only ever added. An author's later word on a subject replaces their earlier one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Label {
    /// A task's id.
    pub task: String,
    /// `None` where it speaks of the task itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attempt: Option<Subject>,
    pub says: Says,
    pub by: Author,
    pub at: Timestamp,
}

/// The attempt that a label speaks of.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Subject {
    pub system: String,
    pub sample: u64,
    /// Its transcript's key, so that the label does not pass to a later attempt in the same place.
    /// `None` in a source that has no transcripts.
    pub transcript: Option<Key>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum Says {
    /// What the attempt deserves, from 0 to 1, on one grader's question or else as a whole.
    Score { score: f64, grader: Option<String>, note: Option<String> },
    /// The kind of failure that the attempt is.
    Category { category: String },
    /// The part that made the attempt fail.
    Cause { cause: Cause },
    /// The task is to be left out of scores.
    Quarantine { reason: String },
    /// It counts again.
    Release,
    /// The task now belongs to this suite.
    Suite { suite: String },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Author {
    Person(String),
    Model(String),
}

impl fmt::Display for Author {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Person(name) => f.write_str(name),
            Self::Model(name) => write!(f, "model:{name}"),
        }
    }
}

/// A part of a system, or of what surrounds it, that can make an attempt fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cause {
    Model,
    /// The code between the task and the model: requests, parsing, an outside agent's own logic.
    Adapter,
    Tool,
    Retry,
    Compaction,
    Grader,
    /// The provider, the network or the sandbox.
    Environment,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
