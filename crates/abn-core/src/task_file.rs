use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::syntax::{is_default, maybe_many, one_or_many};
use crate::{Extraction, Grader, Perturb, Role, SandboxConfig, ToolResults};

/// A file of tasks, and how to read it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskFile {
    /// JSONL, JSON, CSV, TSV, YAML or Parquet, gzipped or not, a corpus, or a folder of Harbor tasks.
    /// Relative to the experiment file.
    pub file: PathBuf,
    /// Names the columns of a table that has no header.
    #[serde(default, skip_serializing_if = "is_default")]
    pub columns: Vec<String>,
    /// Which fields of a row hold which parts of a task.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fields: Fields,
    /// A Jinja template over a row's fields that makes the input, such as `Solve: {{ problem }}`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prompt: Option<String>,
    /// A conversation of templates, in place of `prompt`. A last assistant turn is a prefill.
    #[serde(default, skip_serializing_if = "is_default")]
    pub messages: Vec<MessageTemplate>,
    /// A regular expression that cuts the target out of its field: the last match, or its first group.
    #[serde(default, skip_serializing_if = "is_default")]
    pub target_pattern: Option<String>,
    /// How a target names the right choice. Needed only where the rows leave it open.
    #[serde(default, skip_serializing_if = "is_default")]
    pub target_is: Option<ChoiceBy>,
    /// The decimal mark of a table's numbers. Needed only where they can be read in two ways.
    #[serde(default, skip_serializing_if = "is_default")]
    pub decimal: Option<DecimalMark>,
    /// The folder that image files must be in, relative to the experiment file. By default the task file's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub image_folder: Option<PathBuf>,
    /// What every task's working folder starts with: a path from the experiment file, a list of
    /// paths, or a mapping of names to text, to `{path: PATH}` or to `{field: NAME}`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub files: Option<Value>,
    /// Like `files`, but brought in only for the graders, once the agent has stopped.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hidden_files: Option<Value>,
    /// Replaces keys of the experiment's `sandbox`, and of each task's own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sandbox: SandboxConfig,
    /// Keeps the rows in which each of these fields has the value, or one of a list of values.
    #[serde(default, skip_serializing_if = "is_default")]
    pub filter: BTreeMap<String, Value>,
    /// Drops the rows in which any of these fields has the value, or one of a list of values.
    #[serde(default, skip_serializing_if = "is_default")]
    pub exclude: BTreeMap<String, Value>,
    /// Keeps a random subset of at most this many tasks. A larger one contains a smaller one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sample: Option<usize>,
    /// Picks another subset for `sample`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sample_seed: u64,
    /// Goes before every id, to tell apart files that use the same ids.
    #[serde(default, skip_serializing_if = "is_default")]
    pub id_prefix: String,
    /// The tier of the file's tasks. To read it from a field, use `fields`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tier: Option<String>,
    /// The group of the file's tasks. To read it from a field, use `fields`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub group: Option<String>,
    /// The suite of the file's tasks. To read it from a field, use `fields`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub suite: Option<String>,
    /// Added to each task's own tags.
    #[serde(default, deserialize_with = "one_or_many", skip_serializing_if = "is_default")]
    pub tags: Vec<String>,
    /// The minutes that a person needs for one of the file's tasks.
    #[serde(default, skip_serializing_if = "is_default")]
    pub human_minutes: Option<f64>,
    /// The day on which the file's tasks were written, such as 2026-08-31.
    #[serde(default, skip_serializing_if = "is_default")]
    pub created: Option<String>,
    /// Replaces the experiment's `answer` for these tasks.
    #[serde(default, skip_serializing_if = "is_default")]
    pub answer: Option<Extraction>,
    /// Replaces the experiment's `graders` for these tasks.
    #[serde(default, deserialize_with = "one_or_many", skip_serializing_if = "is_default")]
    pub graders: Vec<Grader>,
    /// Whether a corpus's tool calls are answered from its recording, or by the tools.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tool_results: ToolResults,
    /// Adds variants of these tasks, with ugly inputs and tool results.
    #[serde(default, skip_serializing_if = "is_default")]
    pub perturb: Option<Perturb>,
}

/// Field names, or paths such as `answers.text.0`. Each defaults to its own name or a usual synonym.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Fields {
    /// Several fields are joined with `/`. With `[]`, or no such field, ids are hashes of the content.
    #[serde(deserialize_with = "maybe_many", skip_serializing_if = "is_default")]
    pub id: Option<Vec<String>>,
    /// Text, or a list of chat messages.
    #[serde(skip_serializing_if = "is_default")]
    pub input: Option<String>,
    /// The right answer.
    #[serde(skip_serializing_if = "is_default")]
    pub target: Option<String>,
    /// One field that holds a list of choices, or a field for each. `[]` turns multiple choice off.
    #[serde(deserialize_with = "maybe_many", skip_serializing_if = "is_default")]
    pub choices: Option<Vec<String>>,
    /// Fields that hold images: paths from the task file, URLs or bytes. `[]` turns images off.
    #[serde(deserialize_with = "maybe_many", skip_serializing_if = "is_default")]
    pub images: Option<Vec<String>>,
    /// The kind of task, such as `long-tail`.
    #[serde(skip_serializing_if = "is_default")]
    pub tier: Option<String>,
    /// What related tasks share, such as a subject or a repository.
    #[serde(skip_serializing_if = "is_default")]
    pub group: Option<String>,
    /// The suite that the task belongs to.
    #[serde(skip_serializing_if = "is_default")]
    pub suite: Option<String>,
    /// Fields that hold lists of tags, or tags with commas between them.
    #[serde(deserialize_with = "maybe_many", skip_serializing_if = "is_default")]
    pub tags: Option<Vec<String>>,
    /// The minutes that a person needs for the task.
    #[serde(skip_serializing_if = "is_default")]
    pub human_minutes: Option<String>,
    /// The day on which the task was written. `[]` for none.
    #[serde(deserialize_with = "maybe_many", skip_serializing_if = "is_default")]
    pub created: Option<Vec<String>>,
    /// The id of the task that this one was made from. `[]` for none.
    #[serde(deserialize_with = "maybe_many", skip_serializing_if = "is_default")]
    pub variant_of: Option<Vec<String>>,
    /// How it was made from that task, such as `reworded`.
    #[serde(deserialize_with = "maybe_many", skip_serializing_if = "is_default")]
    pub variant: Option<Vec<String>>,
    /// The tokens that its context was padded to.
    #[serde(deserialize_with = "maybe_many", skip_serializing_if = "is_default")]
    pub variant_length: Option<Vec<String>>,
    /// Fields that hold a task's own starting files, or paths from the task file. `[]` for none.
    #[serde(deserialize_with = "maybe_many", skip_serializing_if = "is_default")]
    pub files: Option<Vec<String>>,
    /// The same, for files that only graders see.
    #[serde(deserialize_with = "maybe_many", skip_serializing_if = "is_default")]
    pub hidden_files: Option<Vec<String>>,
    /// A reply that passes. `[]` for none.
    #[serde(deserialize_with = "maybe_many", skip_serializing_if = "is_default")]
    pub solution: Option<Vec<String>>,
    /// Files that pass when laid over the working folder. `[]` for none.
    #[serde(deserialize_with = "maybe_many", skip_serializing_if = "is_default")]
    pub solution_files: Option<Vec<String>>,
    /// What a simulated user knows and wants. `[]` for none.
    #[serde(deserialize_with = "maybe_many", skip_serializing_if = "is_default")]
    pub user: Option<Vec<String>>,
    /// A task's own `image`, `workdir`, `env`, `memory` and `disk`. `[]` for none.
    #[serde(deserialize_with = "maybe_many", skip_serializing_if = "is_default")]
    pub sandbox: Option<Vec<String>>,
}

/// One turn of a conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MessageTemplate {
    pub role: Role,
    /// A Jinja template over a row's fields.
    pub content: String,
}

/// How a target names the right choice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ChoiceBy {
    /// `B` or `(B)`.
    Letter,
    /// The choice's own text.
    Text,
    /// Its position, where 0 is the first.
    #[serde(rename = "index-from-0")]
    IndexFrom0,
    /// Its position, where 1 is the first.
    #[serde(rename = "index-from-1")]
    IndexFrom1,
}

/// What stands between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DecimalMark {
    /// `1,250.5`
    Point,
    /// `1.250,5`
    Comma,
}
