use std::path::Path;
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::syntax::is_default;
use crate::{Files, Grader, Message, SandboxConfig, Time};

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
    pub setting: Option<Box<Setting>>,
    pub hidden: Option<Box<Hidden>>,
    pub path: Arc<Path>,
    /// The line on which it starts or, in a format without lines, its position from 1.
    pub line: u64,
}

/// What a task gives an attempt besides its input. Most tasks have none of it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Setting {
    /// The sandbox's working folder at the start.
    pub files: Files,
    /// Replaces keys of the experiment's `sandbox`.
    pub sandbox: SandboxConfig,
    /// What a simulated user knows and wants.
    pub user: Option<String>,
    /// The task's own, which holds in every cell.
    pub time_limit: Option<Time>,
}

/// What only graders may see of a task, besides its target.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hidden {
    /// The row, for graders' templates.
    pub fields: Map<String, Value>,
    /// Brought in once the agent has stopped.
    pub files: Files,
    /// Replace those of the task's file and of the experiment.
    pub graders: Vec<Grader>,
    pub solution: Solution,
}

/// A known way to pass a task, by which to check its graders. Empty if there is none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Solution {
    /// A reply.
    pub answer: Option<String>,
    /// Laid over the working folder.
    pub files: Files,
    /// Files for `/solution`, and the shell command that then does the task.
    pub script: Option<(Files, String)>,
}

impl TaskRow {
    pub fn setting(&self) -> &Setting {
        static NONE: LazyLock<Setting> = LazyLock::new(Setting::default);
        self.setting.as_deref().unwrap_or(&NONE)
    }
}
