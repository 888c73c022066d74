use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use abn_core::Task;
use serde::Serialize;

use crate::{Scope, Unit};

/// What a report should hold.
#[derive(Clone, Debug)]
pub struct Options {
    /// For pass@k and pass^k.
    pub k: Vec<u64>,
    /// The levels of C*(q). By default, a few round ones that the data spans.
    pub quality: Vec<f64>,
    /// By default dollars, FLOPs or tokens: the first that every cell has.
    pub unit: Option<Unit>,
    pub scope: Scope,
    /// The system that CCE is shown relative to. Of two undated generations, its is the older.
    pub baseline: Option<String>,
    /// The measures to add to the short report.
    pub sections: BTreeSet<Section>,
    /// Repeats the report for each tier, group, suite or tag.
    pub by: Option<Facet>,
    pub weighting: Weighting,
    /// The r of CCE(q, r).
    pub reliability: f64,
    /// A gain in quality below this does not count as one.
    pub least_gain: f64,
    /// Dollars for each failure, by its category or else its outcome: failed, refused or limit.
    pub failure_prices: BTreeMap<String, f64>,
    /// Cells that stand for their generation on the controlled track, in place of its N = 1 cell.
    pub controlled: Vec<usize>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            k: Vec::new(),
            quality: Vec::new(),
            unit: None,
            scope: Scope::default(),
            baseline: None,
            sections: BTreeSet::new(),
            by: None,
            weighting: Weighting::default(),
            reliability: 0.9,
            least_gain: 0.02,
            failure_prices: BTreeMap::new(),
            controlled: Vec::new(),
        }
    }
}

/// A part of the report that is computed on request. See [`crate::Sections`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    All,
    Pareto,
    Spread,
    Dimensions,
    Success,
    Usage,
    Efficiency,
    Scaling,
    Harness,
    Generations,
    Claims,
    Selection,
}

/// A label of tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Facet {
    Tier,
    Group,
    Suite,
    Tag,
}

impl Facet {
    pub fn name(self) -> &'static str {
        match self {
            Self::Tier => "tier",
            Self::Group => "group",
            Self::Suite => "suite",
            Self::Tag => "tag",
        }
    }

    pub(crate) fn labels(self, task: &Task) -> Vec<&str> {
        let labels = match self {
            Self::Tier => task.tier.as_slice(),
            Self::Group => task.group.as_slice(),
            Self::Suite => task.suite.as_slice(),
            Self::Tag => &task.tags,
        };
        labels.iter().map(String::as_str).collect()
    }
}

/// How trials count in a time horizon.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Weighting {
    /// Each counts once.
    #[default]
    Runs,
    /// METR's method: a group of n tasks counts as the square root of n, and the slope is penalised.
    Families,
}

/// Parses one of a fixed set of names, or lists them.
macro_rules! named {
    ($type:ty, $what:literal, $($name:literal => $variant:ident),+) => {
        impl FromStr for $type {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                match text.trim().to_lowercase().as_str() {
                    $($name => Ok(Self::$variant),)+
                    _ => Err(format!("`{text}` is not {}; use one of {}", $what, [$($name),+].join(", "))),
                }
            }
        }
    };
}

named!(Section, "a section", "all" => All, "pareto" => Pareto, "spread" => Spread,
    "dimensions" => Dimensions, "success" => Success, "usage" => Usage,
    "efficiency" => Efficiency, "scaling" => Scaling, "harness" => Harness,
    "generations" => Generations, "claims" => Claims, "selection" => Selection);
named!(Facet, "a label of tasks", "tier" => Tier, "group" => Group, "suite" => Suite, "tag" => Tag);
named!(Weighting, "a weighting", "runs" => Runs, "families" => Families);
named!(Scope, "a scope", "tasks" => Tasks, "groups" => Groups, "fixed" => Fixed);
