//! What a comparison holds. Every difference is the candidate's figure less the baseline's.

use std::collections::BTreeMap;

use abn_core::Cell;
use abn_stats::Estimate;
use serde::Serialize;

use crate::{Correction, Range, Scope, Unit};

#[derive(Clone, Copy, Debug)]
pub struct CompareOptions {
    /// A difference in quality smaller than this counts as none.
    pub margin: f64,
    pub scope: Scope,
    /// By default dollars, FLOPs or tokens: the first that both sides have.
    pub unit: Option<Unit>,
}

impl Default for CompareOptions {
    fn default() -> Self {
        Self { margin: 0.02, scope: Scope::default(), unit: None }
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Comparison {
    /// In quality, over the paired tasks, without errors. `None` if no task is paired.
    pub difference: Option<Estimate>,
    /// Where people have labelled both sides. Its ends have the errors at their worst and best.
    pub correction: Option<Correction>,
    /// A bias that people's labels show and cannot correct here, for which the verdict is `undecided`.
    pub uncorrected_bias: Option<Estimate>,
    /// Two-sided, for no difference; multiplied by `comparisons`.
    pub p_value: Option<f64>,
    /// It holds whatever the errors would have scored.
    pub verdict: Verdict,
    /// The verdict is `undecided` because it would have rested on the score of an upper bound.
    pub rests_on_upper_bound: bool,
    pub margin: f64,
    pub scope: Scope,
    /// How many candidates the intervals of differences and ratios hold for at once.
    pub comparisons: usize,
    pub baseline: Side,
    pub candidate: Side,
    /// How many tasks both sides have a score on, with the same content.
    pub tasks: usize,
    pub unit: Unit,
    /// For one trial, in `unit`.
    pub cost: Option<Change>,
    /// For one trial, in seconds.
    pub latency: Option<Change>,
    /// The tasks whose score changed, from the greatest loss to the greatest gain.
    pub flipped: Vec<Flip>,
    pub unpaired: Unpaired,
    /// All that is known to differ between the two, the model included.
    pub differs: Vec<Differs>,
    /// Whether nothing but the model differs. `None` if a side's harness is not recorded.
    pub controlled: Option<bool>,
    /// `None` if there were no errors.
    pub errors: Option<Errors>,
    /// For a comparison that the scored trials leave undecided.
    pub to_settle: Option<ToSettle>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Better,
    Worse,
    /// Neither is shown to be better, and the difference is shown to be within the margin.
    Equivalent,
    #[default]
    Undecided,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Side {
    #[serde(flatten)]
    pub cell: Cell,
    /// Over the paired tasks.
    pub quality: Option<Estimate>,
    /// Trials that ended in an error.
    pub errors: u64,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Change {
    pub baseline: f64,
    pub candidate: f64,
    pub difference: Estimate,
    /// The candidate's over the baseline's. `None` if the baseline's is zero.
    pub ratio: Option<Estimate>,
    /// Some of a side's costs were worked out rather than counted.
    pub estimated: bool,
}

/// A task's mean score on each side.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Flip {
    pub task: String,
    pub baseline: f64,
    pub candidate: f64,
}

/// The ids of the tasks that are left out of the difference.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Unpaired {
    pub baseline_only: Vec<String>,
    pub candidate_only: Vec<String>,
    /// The two sides saw different content.
    pub changed: Vec<String>,
    /// Both ran it, and a side has nothing but errors.
    pub unscored: Vec<String>,
}

/// A setting and its two values. `None` is not set, or not recorded.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Differs {
    pub setting: String,
    pub baseline: Option<String>,
    pub candidate: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Errors {
    /// Where the difference would lie had the errors been scored.
    pub range: Range,
    /// The same range, with sampling noise at both ends.
    pub interval: Range,
    pub verdict_without: Verdict,
    pub could_change_verdict: bool,
}

/// Two ways to a verdict, each with a chance of four in five if the difference is what it seems.
/// `None` where no amount would do, or the data cannot tell.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ToSettle {
    /// New tasks, with as many trials each as now.
    pub tasks: Option<More>,
    /// Further trials of each paired task, on each side.
    pub repeats: Option<More>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct More {
    pub count: u64,
    /// For both sides together, in dollars and in the comparison's unit, where they are known.
    pub cost: BTreeMap<Unit, f64>,
}
