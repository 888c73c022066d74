use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Message;
use crate::syntax::is_default;

/// What graders and reports know of a task. Its input is kept apart, because it can be large and
/// because it alone shapes an attempt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Task {
    /// Unique in the experiment, and independent of the order of the rows.
    pub id: String,
    /// Its position in the experiment's `tasks` list.
    #[serde(skip_serializing_if = "is_default")]
    pub file: usize,
    /// For a multiple-choice task, the right choice's letter.
    #[serde(skip_serializing_if = "is_default")]
    pub target: Option<Value>,
    /// The texts of choices A, B, C and so on.
    #[serde(skip_serializing_if = "is_default")]
    pub choices: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub tier: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub group: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub suite: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub tags: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub human_minutes: Option<f64>,
}

/// A task as it was read, with its input and where to find it.
#[derive(Clone, Debug, PartialEq)]
pub struct TaskRow {
    pub task: Task,
    pub input: Vec<Message>,
    pub path: Arc<Path>,
    /// The line on which it starts or, in a format without lines, its position from 1.
    pub line: u64,
}
