//! What a report holds. Unknown is `None`; it and an open end of an interval are null in JSON.
//! A field named `cell` or `cells` holds positions in [`Report::cells`].

use std::collections::BTreeMap;

use abn_core::{Cell, Conditions, Spent};
use abn_stats::Estimate;
use serde::Serialize;

use crate::{Facet, Sections, Unit};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    pub name: String,
    /// Sentences that a reader needs in order to judge the figures.
    pub notices: Vec<String>,
    /// Of the (repeat, task) pairs, those that the figures cover and those planned.
    pub settled: u64,
    pub planned: u64,
    /// How many tasks have a trial.
    pub tasks: usize,
    pub scope: Scope,
    /// The unit of C in `cost`, `pareto`, `cce` and `finding`.
    pub unit: Unit,
    pub spent: Spent,
    /// The system that CCE is shown relative to.
    pub baseline: Option<String>,
    /// `None` until some cell that is not an upper bound has a score.
    pub finding: Option<Finding>,
    pub systems: Vec<SystemReport>,
    /// In the order of the study's cells.
    pub cells: Vec<CellReport>,
    /// For each system, each level of quality from the lowest.
    pub cce: Vec<Cce>,
    /// For the systems whose tasks have a human's minutes.
    pub horizons: Vec<Horizon>,
    #[serde(flatten)]
    pub sections: Sections,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub slices: Vec<Slice>,
}

/// The report on the tasks with one label. It has the whole report's cells, unit and levels.
#[derive(Clone, Debug, Serialize)]
pub struct Slice {
    pub facet: Facet,
    pub label: String,
    pub report: Report,
}

/// What the intervals speak of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scope {
    /// Tasks like these: each task is one draw.
    #[default]
    Tasks,
    /// Groups like these: each group of tasks is one draw.
    Groups,
    /// Exactly these tasks: only the repeats are random.
    Fixed,
}

/// The two leaders.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Finding {
    /// The cell with the highest quality; the cheapest of them in a tie.
    pub best: usize,
    /// The cheapest cell that reaches `quality`. `None` if none does, or costs are unknown.
    pub efficient: Option<usize>,
    /// The highest level asked for that some cell reaches. With none asked for, the highest round
    /// level that a cell cheaper than `best` reaches, if there is one.
    pub quality: Option<f64>,
    /// The quality of `best` less that of `efficient`, paired by task, where the two differ. Its
    /// interval, like the next, holds for every pair of cells that could have been picked.
    pub gain: Option<Estimate>,
    /// The cost of `best` over that of `efficient`, where the two differ.
    pub cost_ratio: Option<Estimate>,
    /// The cells that `best` may lead only by a bias which people's labels show, with that bias.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub favoured_over: BTreeMap<usize, Estimate>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct SystemReport {
    pub system: String,
    #[serde(flatten)]
    pub conditions: Conditions,
    pub cells: Vec<usize>,
    /// Q(C): the cells that no other of this system beats on quality and cost, cheapest first.
    pub frontier: Vec<usize>,
    /// Q(N): sets of two or more cells that differ only in agents, fewest first.
    pub curves: Vec<Vec<usize>>,
    /// Its cell with the highest quality.
    pub best: Option<usize>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct CellReport {
    #[serde(flatten)]
    pub cell: Cell,
    /// See [`crate::is_upper_bound`].
    pub upper_bound: bool,
    /// How many tasks have a score.
    pub tasks: usize,
    /// How many of the report's tasks it has no trial on, or saw with other content than the
    /// first cell did.
    pub unshared_tasks: usize,
    /// Includes errors.
    pub trials: u64,
    pub outcomes: Outcomes,
    /// The mean over tasks of each task's mean score. Errors are left out.
    pub quality: Option<Estimate>,
    /// Where quality would lie had the errors been scored. `None` if there were none.
    pub error_range: Option<Range>,
    /// C, in the report's unit.
    pub cost: Option<Estimate>,
    pub per_trial: PerTrial,
    /// C in every unit that is known.
    pub costs: BTreeMap<Unit, Estimate>,
    /// By k. `None` where some task has fewer than k scored trials.
    pub pass_at: BTreeMap<u64, Option<f64>>,
    pub pass_all: BTreeMap<u64, Option<f64>>,
    /// The same figures with their intervals, where they are defined.
    pub pass_at_intervals: BTreeMap<u64, Estimate>,
    pub pass_all_intervals: BTreeMap<u64, Estimate>,
    /// No cell of any system beats it on quality and cost. `None` if either is unknown. An upper
    /// bound is in no Pareto set, and keeps no other cell out of one.
    pub pareto: Option<bool>,
    pub frontiers: Option<Frontiers>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Outcomes {
    pub passed: u64,
    pub failed: u64,
    pub refused: u64,
    pub limit: u64,
    pub error: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Range {
    pub low: f64,
    pub high: f64,
}

/// What one trial would use if it ran alone: the mean over tasks of each task's mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct PerTrial {
    pub usd: Option<f64>,
    pub input_tokens: Option<f64>,
    pub cached_input_tokens: Option<f64>,
    pub output_tokens: Option<f64>,
    pub seconds: Option<f64>,
    pub waited_seconds: Option<f64>,
    pub tool_calls: Option<f64>,
    pub flops: Option<f64>,
    pub joules: Option<f64>,
    /// Some tokens or times were worked out rather than counted. FLOPs and joules always are.
    pub estimated: bool,
}

/// A cell's place in each of the four Pareto sets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Frontiers {
    /// On quality and cost, among all cells.
    pub pooled: Standing,
    /// On quality and cost, among the cells of its system.
    pub system: Standing,
    /// On quality, cost, time and agents. Time counts only if every cell has one.
    pub pooled_all_axes: Standing,
    pub system_all_axes: Standing,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Standing {
    pub on: bool,
    /// The share of resamples in which it is in the set.
    pub share: f64,
}

/// The least cost at which a system reaches a quality.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Cce {
    pub system: String,
    pub quality: f64,
    pub unit: Unit,
    pub status: Status,
    /// C*(q), and the cell that has it.
    pub min_cost: Option<f64>,
    pub cell: Option<usize>,
    /// `None` if no cell could plausibly reach the quality.
    pub low: Option<f64>,
    /// `None` if it is plausible that no cell reaches the quality.
    pub high: Option<f64>,
    /// The cheapest cell whose simultaneous lower bound reaches the quality.
    pub assured_cost: Option<f64>,
    pub assured_cell: Option<usize>,
    /// CCE(q), which is 1 / C*(q).
    pub efficiency: Option<f64>,
    /// CCE(q) over that of the baseline system.
    pub relative: Option<Estimate>,
    /// The share of resamples in which some cell reaches the quality.
    pub reached_share: f64,
    /// Why the status is unknown.
    pub missing: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Reached,
    NotReached,
    #[default]
    Unknown,
}

/// The length of task, in a human's minutes, that a system's best cell passes half the time and
/// four times in five.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Horizon {
    pub system: String,
    pub cell: usize,
    pub p50_minutes: Option<f64>,
    pub p80_minutes: Option<f64>,
    /// The same figures with their intervals.
    pub p50: Option<Estimate>,
    pub p80: Option<Estimate>,
    /// A human's time over the system's, on the trials that it passed.
    pub speedup: Option<Estimate>,
    /// Why there is no fit.
    pub missing: Option<String>,
}
