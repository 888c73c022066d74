//! What a race asks, and what it may answer.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub const MOST_ENTRANTS: usize = u64::BITS as usize;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Rules {
    /// The most that the chance of any false claim that one entrant beats another may be.
    pub alpha: f64,
    /// A difference smaller than this counts as none. At 0, nothing is ever equivalent.
    pub margin: f64,
    /// The score that a lone entrant races against.
    pub threshold: Option<f64>,
}

impl Default for Rules {
    fn default() -> Self {
        Self { alpha: 0.05, margin: 0.02, threshold: None }
    }
}

impl Rules {
    /// The wealth that settles a claim. Alpha is shared evenly among the ordered pairs.
    pub fn goal(&self, entrants: usize) -> f64 {
        (entrants * (entrants - 1)).max(2) as f64 / self.alpha
    }
}

/// What one trial showed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// From 0 to 1; `None` for an error.
    pub score: Option<f64>,
    /// In any unit that all the entrants share.
    pub cost: f64,
}

/// Of the candidates, against the baseline or the threshold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Better,
    Worse,
    Equivalent,
    Undecided,
}

/// How the next draw is chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Policy {
    #[default]
    CostAware,
    Uniform,
    CheapestFirst,
    Oracle,
}

impl Policy {
    pub const ALL: [Self; 4] = [Self::CostAware, Self::Uniform, Self::CheapestFirst, Self::Oracle];

    pub fn name(self) -> &'static str {
        match self {
            Self::CostAware => "cost-aware",
            Self::Uniform => "uniform",
            Self::CheapestFirst => "cheapest-first",
            Self::Oracle => "oracle",
        }
    }

    /// What its verdicts are worth, which goes wherever they are shown.
    pub fn guarantee(self) -> &'static str {
        match self {
            Self::CostAware | Self::Uniform => "full",
            Self::CheapestFirst => "only if cheap tasks rank the systems as all tasks do",
            Self::Oracle => {
                "none; it reads the results first, and is a bound that nobody can reach"
            }
        }
    }

    pub fn is_valid(self) -> bool {
        matches!(self, Self::CostAware | Self::Uniform)
    }
}

impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Policy {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|policy| policy.name() == name);
        found.ok_or_else(|| format!("the policies are {}", Self::ALL.map(Self::name).join(", ")))
    }
}
