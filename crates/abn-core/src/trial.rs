//! The rows that every measure is computed from, whatever their source.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Budget, Cell, OtherFailures, Severity, Task, Usd};

/// One cell on one task, once. What all trials of a cell share is in its [`Study`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trial {
    /// A position in [`Study::cells`].
    #[serde(skip)]
    pub cell: usize,
    /// A position in [`Study::tasks`].
    #[serde(skip)]
    pub task: usize,
    /// Counts the trials of this cell on this task, from 0.
    pub number: u64,
    pub outcome: Outcome,
    /// From 0 to 1; `None` for an error, which is never a score.
    pub score: Option<f64>,
    #[serde(flatten)]
    pub cost: Cost,
    /// How many of its agents would have passed alone.
    pub agents_passed: Option<u64>,
    pub served_model: Option<Arc<str>>,
    /// A hash of the final answer.
    pub artifact: Option<u64>,
    pub failure_category: Option<Arc<str>>,
    /// That of the most severe grader that it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub severity: Option<Severity>,
    #[serde(skip_serializing_if = "OtherFailures::is_empty")]
    pub other_failures: OtherFailures,
    /// The share of its tool calls that another of its agents had already made.
    pub duplicated_search: Option<f64>,
    pub human_interventions: Option<u64>,
    /// Its score on each dimension that a grader names, such as `complete`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dimensions: Vec<(Arc<str>, f64)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Passed,
    Failed,
    Refused,
    /// Out of tokens, money, time or context.
    Limit,
    /// The provider or a grader broke.
    #[default]
    Error,
}

/// What a trial would use if it ran alone. Unknown is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cost {
    /// Includes cached input.
    pub input_tokens: Option<u64>,
    pub cached_input_tokens: Option<u64>,
    /// Includes reasoning.
    pub output_tokens: Option<u64>,
    pub usd: Option<Usd>,
    /// Wall-clock along the critical path, without `waited_seconds`.
    pub seconds: Option<f64>,
    /// Time lost to queues, rate limits and retries.
    pub waited_seconds: Option<f64>,
    /// Until the first token, where the reply was streamed.
    pub first_token_seconds: Option<f64>,
    pub flops: Option<f64>,
    pub joules: Option<f64>,
    /// Replies from the model, over all its agents.
    pub turns: Option<u64>,
    pub tool_calls: Option<u64>,
    pub verifier_calls: Option<u64>,
    pub retries: Option<u64>,
    /// Some of its tokens or time were worked out rather than counted.
    pub estimated: bool,
}

/// All that is known of a set of trials besides the rows themselves.
#[derive(Clone, Debug, Default)]
pub struct Study {
    pub name: String,
    pub seed: u64,
    pub systems: BTreeMap<String, Conditions>,
    pub cells: Vec<Cell>,
    pub tasks: Vec<Task>,
    pub spent: Spent,
    /// Of the (repeat, task) pairs, those that the trials cover and those planned.
    pub settled: u64,
    pub planned: u64,
    /// Sentences that a reader needs in order to judge the figures.
    pub notices: Vec<String>,
}

/// What a system's scores depend on besides the cell.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Conditions {
    pub model: Option<String>,
    /// The ids that the provider said it served.
    pub served_models: Vec<String>,
    pub harness_version: Option<String>,
    pub tools: Vec<String>,
    pub context_limit: Option<u64>,
    pub track: Option<Track>,
    /// Its model's generation. Without one, each model is its own.
    pub generation: Option<String>,
    pub released: Option<Date>,
    /// The last day that its model's training data may be from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cutoff: Option<Date>,
    /// What a budget of `1x` is.
    pub base_budget: Option<Budget>,
    /// All else that shapes its attempts or grades, by name, such as `prompt` or `retries`.
    pub settings: BTreeMap<String, String>,
    /// By position in [`Study::tasks`], a hash of each task as this system saw it. A task whose
    /// hashes differ between two systems is never paired.
    #[serde(skip)]
    pub task_hashes: Arc<[Option<u64>]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Track {
    /// The standard harness, with equal resources.
    Controlled,
    /// The model's own best harness, tools and grid.
    MaxElicited,
}

/// What an experiment has paid for, over all its runs. Unknown is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Spent {
    /// Calls that were answered.
    pub calls: Option<u64>,
    /// Includes cached input.
    pub input_tokens: Option<u64>,
    pub cached_input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub usd: Option<Usd>,
    /// Calls that may have been billed, but whose usage never arrived.
    pub unconfirmed_calls: u64,
    /// The most that those can have cost.
    pub unconfirmed_usd: Option<Usd>,
    pub max_cost: Option<Usd>,
}
