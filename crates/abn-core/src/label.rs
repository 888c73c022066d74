//! What people, and models, say of tasks and attempts after the fact.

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
