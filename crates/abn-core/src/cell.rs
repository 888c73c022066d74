use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

use crate::{Time, Usd};

/// One point of the grid.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cell {
    pub system: String,
    pub agents: u64,
    /// For each agent or for all together, as `regime` says.
    pub budget: Option<Budget>,
    /// Whether the model is told its budget, besides being cut off at it.
    pub told: bool,
    pub time: Option<Time>,
    pub effort: Option<String>,
    pub regime: Regime,
    pub topology: Topology,
    pub merge: Merge,
}

impl Cell {
    /// What one of its agents may use.
    pub fn share(&self) -> Option<Budget> {
        let ways = match self.regime {
            Regime::PerAgent => 1,
            Regime::Total => self.agents,
        };
        self.budget.map(|budget| match budget {
            Budget::OutputTokens(tokens) => Budget::OutputTokens(tokens / ways),
            Budget::TotalTokens(tokens) => Budget::TotalTokens(tokens / ways),
            Budget::Usd(usd) => Budget::Usd(Usd(usd.0 / u128::from(ways))),
        })
    }
}

/// The flat form of the JSON output, where a limit that is not set is null.
impl Serialize for Cell {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Flat<'a> {
            system: &'a str,
            agents: u64,
            output_tokens: Option<u64>,
            total_tokens: Option<u64>,
            usd: Option<Usd>,
            told: bool,
            time_s: Option<serde_json::Number>,
            effort: Option<&'a str>,
            regime: Regime,
            topology: Topology,
            merge: Merge,
        }
        let (output_tokens, total_tokens, usd) = match self.budget {
            Some(Budget::OutputTokens(tokens)) => (Some(tokens), None, None),
            Some(Budget::TotalTokens(tokens)) => (None, Some(tokens), None),
            Some(Budget::Usd(usd)) => (None, None, Some(usd)),
            None => (None, None, None),
        };
        let time_s = self.time.and_then(|Time(time)| match time.subsec_nanos() {
            0 => Some(time.as_secs().into()),
            _ => serde_json::Number::from_f64(time.as_secs_f64()),
        });
        Flat {
            system: &self.system,
            agents: self.agents,
            output_tokens,
            total_tokens,
            usd,
            told: self.told,
            time_s,
            effort: self.effort.as_deref(),
            regime: self.regime,
            topology: self.topology,
            merge: self.merge,
        }
        .serialize(serializer)
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, N = {}", self.system, self.agents)?;
        match (self.budget, self.regime) {
            (Some(budget), Regime::Total) => write!(f, ", {budget} in total")?,
            (Some(budget), Regime::PerAgent) => write!(f, ", {budget}")?,
            (None, _) => {}
        }
        if let Some(time) = self.time {
            write!(f, ", {time}")?;
        }
        if let Some(effort) = &self.effort {
            write!(f, ", {effort} effort")?;
        }
        if self.topology == Topology::Hierarchical {
            f.write_str(", hierarchical")?;
        }
        f.write_str(match self.merge {
            _ if self.agents == 1 => "",
            Merge::Vote => "",
            Merge::Best => ", best by verifier",
            Merge::Synthesis => ", synthesis",
            Merge::Any => ", any passes (upper bound)",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Budget {
    OutputTokens(u64),
    /// Input and output together.
    TotalTokens(u64),
    Usd(Usd),
}

impl Budget {
    pub fn output_tokens(self) -> Option<u64> {
        match self {
            Self::OutputTokens(tokens) => Some(tokens),
            Self::TotalTokens(_) | Self::Usd(_) => None,
        }
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OutputTokens(tokens) => write!(f, "{tokens} output tokens"),
            Self::TotalTokens(tokens) => write!(f, "{tokens} tokens"),
            Self::Usd(usd) => write!(f, "{usd}"),
        }
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Regime {
    /// Every agent gets the whole budget.
    #[default]
    PerAgent,
    /// The agents divide the budget.
    Total,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Topology {
    /// The agents never see each other's work.
    #[default]
    Independent,
    /// A lead frames the task, and the agents inherit its brief.
    Hierarchical,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Merge {
    /// The most common answer wins; a seeded draw settles ties.
    #[default]
    Vote,
    /// The attempt that the experiment's `verifier` rates highest.
    Best,
    /// The model reads all the answers and writes one.
    Synthesis,
    /// Passes if any attempt does: an upper bound, which no deployed system could reach.
    Any,
}
