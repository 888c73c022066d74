use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::syntax::is_default;
use crate::{Extraction, Grader};

/// A file of tasks, and how to read it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskFile {
    /// Relative to the experiment file.
    pub file: PathBuf,
    /// Replaces the experiment's `answer` for these tasks.
    #[serde(default, skip_serializing_if = "is_default")]
    pub answer: Option<Extraction>,
    /// Replaces the experiment's `graders` for these tasks.
    #[serde(default, skip_serializing_if = "is_default")]
    pub graders: Vec<Grader>,
}
