use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::IntoDeserializer;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::syntax::{is_default, maybe_many, scalar, short_or_long};
use crate::{Budget, Cell, Merge, Problem, Regime, Time, Topology, Usd};

/// The most attempts that one system can have on one task: agents times repeats.
pub const MAX_POOL: u64 = 100_000_000;
/// The most cells that one system's grid can have.
pub const MAX_CELLS: usize = 10_000;
const MAX_BUDGET: f64 = 1e12;

/// The resources to vary. Every combination is a cell.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Grid {
    /// How many agents work on a task.
    #[serde(deserialize_with = "maybe_many", skip_serializing_if = "is_default")]
    pub agents: Option<Vec<u64>>,
    /// Budgets in output tokens, reasoning included.
    #[serde(deserialize_with = "maybe_many", skip_serializing_if = "is_default")]
    pub output_tokens: Option<Vec<Amount>>,
    /// Budgets in input and output tokens together.
    #[serde(deserialize_with = "maybe_many", skip_serializing_if = "is_default")]
    pub total_tokens: Option<Vec<Amount>>,
    /// Budgets in dollars.
    #[serde(deserialize_with = "maybe_many", skip_serializing_if = "is_default")]
    pub usd: Option<Vec<Amount>>,
    /// What a budget of `1x` is.
    #[serde(skip_serializing_if = "is_default")]
    pub base_budget: Option<f64>,
    /// Tell the model its budget. Each budget is then bought on its own.
    #[serde(skip_serializing_if = "is_default")]
    pub tell_budget: Option<bool>,
    /// Time limits, such as `5m`.
    #[serde(deserialize_with = "maybe_many", skip_serializing_if = "is_default")]
    pub time: Option<Vec<Time>>,
    /// Reasoning efforts, in the provider's words. Each is bought on its own.
    #[serde(deserialize_with = "maybe_many", skip_serializing_if = "is_default")]
    pub effort: Option<Vec<String>>,
    /// Whether each agent gets the budget, or all divide it.
    #[serde(deserialize_with = "maybe_many", skip_serializing_if = "is_default")]
    pub regime: Option<Vec<RegimeAxis>>,
    #[serde(deserialize_with = "maybe_many", skip_serializing_if = "is_default")]
    pub topology: Option<Vec<Topology>>,
    #[serde(skip_serializing_if = "is_default")]
    pub merge: Option<Merge>,
    /// The least number of trials of each cell on each task.
    #[serde(skip_serializing_if = "is_default")]
    pub repeats: Option<u64>,
    /// Buy every cell on its own instead of deriving it from a shared pool.
    #[serde(skip_serializing_if = "is_default")]
    pub direct: Option<bool>,
}

impl Grid {
    /// This grid, with `shared` filling the keys that it leaves out.
    pub fn or(&self, shared: &Self) -> Self {
        let (own, shared) = (self.clone(), shared.clone());
        // The three units are one axis.
        let budgets =
            if own.budget_axes().next().is_some() { self.clone() } else { shared.clone() };
        Self {
            agents: own.agents.or(shared.agents),
            output_tokens: budgets.output_tokens,
            total_tokens: budgets.total_tokens,
            usd: budgets.usd,
            base_budget: own.base_budget.or(shared.base_budget),
            tell_budget: own.tell_budget.or(shared.tell_budget),
            time: own.time.or(shared.time),
            effort: own.effort.or(shared.effort),
            regime: own.regime.or(shared.regime),
            topology: own.topology.or(shared.topology),
            merge: own.merge.or(shared.merge),
            repeats: own.repeats.or(shared.repeats),
            direct: own.direct.or(shared.direct),
        }
    }

    pub fn repeats(&self) -> u64 {
        self.repeats.unwrap_or(1)
    }

    /// What a budget of `1x` is.
    pub fn base(&self) -> Option<Budget> {
        let (unit, _) = self.budget_axes().next()?;
        self.budget(unit, unit, Amount::Times(1.0)).ok()
    }

    /// `lead` is how a hierarchical cell merges, unless the grid says.
    pub fn cells(&self, system: &str, lead: Merge) -> Result<Vec<Cell>, Problem> {
        let agents = axis("agents", &self.agents, 1)?;
        self.check_pool(&agents)?;
        let times = optional_axis("time", &self.time)?;
        let efforts = optional_axis("effort", &self.effort)?;
        let topologies = axis("topology", &self.topology, Topology::default())?;

        let told = self.tell_budget == Some(true);
        let mut cells = vec![Cell { system: system.to_owned(), told, ..Cell::default() }];
        cells = vary(cells, "effort", &efforts, |cell, effort| cell.effort = effort)?;
        cells = vary(cells, "topology", &topologies, |cell, topology| cell.topology = topology)?;
        cells = vary(cells, "regime", &self.budgets()?, |cell, both| {
            (cell.regime, cell.budget) = both
        })?;
        cells = vary(cells, "time", &times, |cell, time| cell.time = time)?;
        for cell in &mut cells {
            let usual = if cell.topology == Topology::Hierarchical { lead } else { Merge::Vote };
            cell.merge = self.merge.unwrap_or(usual);
        }
        vary(cells, "agents", &agents, |cell, agents| cell.agents = agents)
    }

    fn check_pool(&self, agents: &[u64]) -> Result<(), Problem> {
        if agents.contains(&0) {
            return Err(Problem::new(
                "agents",
                "a trial cannot have 0 agents",
                "start the list at 1",
            ));
        }
        if self.repeats() == 0 {
            return Err(Problem::new("repeats", "0 repeats would run nothing", "use 1 or more"));
        }
        let most = agents.iter().copied().max().unwrap_or(1);
        if most.saturating_mul(self.repeats()) > MAX_POOL {
            let cause = format!(
                "{most} agents times {} repeats is past the limit of {MAX_POOL} attempts a task",
                self.repeats()
            );
            let key = if most > self.repeats() { "agents" } else { "repeats" };
            return Err(Problem::new(key, cause, "use fewer agents or repeats"));
        }
        Ok(())
    }

    fn budget_axes(&self) -> impl Iterator<Item = (&'static str, &Vec<Amount>)> {
        [
            ("output_tokens", &self.output_tokens),
            ("total_tokens", &self.total_tokens),
            ("usd", &self.usd),
        ]
        .into_iter()
        .filter_map(|(unit, amounts)| Some((unit, amounts.as_ref()?)))
    }

    fn budgets(&self) -> Result<Vec<(Regime, Option<Budget>)>, Problem> {
        let mut axes = self.budget_axes();
        let (unit, shared) = axes.next().unzip();
        let unit = unit.unwrap_or("output_tokens");
        if let Some((other, _)) = axes.next() {
            let cause =
                format!("a grid has one budget axis, and this one has `{unit}` and `{other}`");
            return Err(Problem::new(other, cause, "remove one of them"));
        }

        let mut budgets = Vec::new();
        let regimes = axis("regime", &self.regime, RegimeAxis::Plain(Regime::PerAgent))?;
        for (regime, own) in regimes.iter().flat_map(RegimeAxis::entries) {
            let key = if own.is_some() { "regime" } else { unit };
            for amount in optional_axis(key, &own.or(shared).cloned())? {
                let budget = amount.map(|amount| self.budget(key, unit, amount)).transpose()?;
                let fix = "add budgets, such as `output_tokens: [1000]`";
                match budget {
                    None if regime == Regime::Total => {
                        return Err(Problem::new(
                            "regime",
                            "the `total` regime has no budget to divide",
                            fix,
                        ));
                    }
                    None if self.tell_budget == Some(true) => {
                        return Err(Problem::new("tell_budget", "there is no budget to tell", fix));
                    }
                    _ => budgets.push((regime, budget)),
                }
            }
            check_size(key, budgets.len())?;
        }
        Ok(budgets)
    }

    fn budget(&self, key: &str, unit: &str, amount: Amount) -> Result<Budget, Problem> {
        let value = match (amount, self.base_budget) {
            (Amount::Absolute(value), _) => value,
            (Amount::Times(factor), Some(base)) => factor * base,
            (Amount::Times(_), None) => {
                let cause = format!("`{amount}` is a multiple of a base budget, and none is given");
                return Err(Problem::new(key, cause, "add `base_budget` to the grid"));
            }
        };
        let usd = Usd::from_dollars(value).filter(|usd| *usd > Usd::ZERO && value <= MAX_BUDGET);
        let is_whole = value >= 1.0 && (value - value.round()).abs() < 1e-6;
        match (unit, usd) {
            ("usd", Some(usd)) => Ok(Budget::Usd(usd)),
            ("total_tokens", Some(_)) if is_whole => Ok(Budget::TotalTokens(value.round() as u64)),
            ("output_tokens", Some(_)) if is_whole => {
                Ok(Budget::OutputTokens(value.round() as u64))
            }
            _ => Err(Problem::new(
                key,
                format!("{value} cannot be a budget in `{unit}`"),
                "use an amount above zero and up to 1e12, and whole tokens",
            )),
        }
    }
}

fn axis<T: Clone>(key: &str, values: &Option<Vec<T>>, default: T) -> Result<Vec<T>, Problem> {
    match values {
        None => Ok(vec![default]),
        Some(values) if values.is_empty() => Err(Problem::new(
            key,
            format!("`{key}` is empty, so the grid has no cells"),
            "give it a value, or remove the key",
        )),
        Some(values) => Ok(values.clone()),
    }
}

fn optional_axis<T: Clone>(key: &str, values: &Option<Vec<T>>) -> Result<Vec<Option<T>>, Problem> {
    let values = values.as_ref().map(|values| values.iter().cloned().map(Some).collect());
    axis(key, &values, None)
}

fn check_size(key: &str, cells: usize) -> Result<(), Problem> {
    if cells > MAX_CELLS {
        let cause = format!("the grid is past the limit of {MAX_CELLS} cells a system");
        return Err(Problem::new(key, cause, "shorten some of its lists"));
    }
    Ok(())
}

/// Each of `cells` at each of `values`. A value that is listed twice counts once.
fn vary<T: Clone>(
    cells: Vec<Cell>,
    key: &str,
    values: &[T],
    set: fn(&mut Cell, T),
) -> Result<Vec<Cell>, Problem> {
    check_size(key, cells.len() * values.len())?;
    let mut seen = HashSet::new();
    let varied = cells.iter().flat_map(|cell| {
        values.iter().map(|value| {
            let mut cell = cell.clone();
            set(&mut cell, value.clone());
            cell
        })
    });
    Ok(varied.filter(|cell| seen.insert(cell.clone())).collect())
}

/// A budget: a number, or a multiple of the base budget such as `10x`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Amount {
    Absolute(f64),
    Times(f64),
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absolute(value) => write!(f, "{value}"),
            Self::Times(factor) => write!(f, "{factor}x"),
        }
    }
}

impl FromStr for Amount {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.strip_suffix(['x', 'X', '×']) {
            Some(factor) => factor.parse().map(Self::Times),
            None => text.parse().map(Self::Absolute),
        }
        .map_err(|_| format!("`{text}` is neither a number nor a multiple such as 10x"))
    }
}

impl Serialize for Amount {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        scalar(deserializer, "a number, or a multiple such as 10x")
    }
}

impl JsonSchema for Amount {
    fn schema_name() -> Cow<'static, str> {
        "Budget".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["number", "string"], "exclusiveMinimum": 0, "pattern": "^[0-9.]+x$"})
    }
}

/// A regime, alone or with budgets of its own: `total` or `{total: [1000, 10000]}`.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum RegimeAxis {
    Plain(Regime),
    WithBudgets(BTreeMap<Regime, Vec<Amount>>),
}

impl RegimeAxis {
    fn entries(&self) -> Vec<(Regime, Option<&Vec<Amount>>)> {
        match self {
            Self::Plain(regime) => vec![(*regime, None)],
            Self::WithBudgets(own) => {
                own.iter().map(|(regime, own)| (*regime, Some(own))).collect()
            }
        }
    }
}

impl FromStr for RegimeAxis {
    type Err = serde::de::value::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Regime::deserialize(text.into_deserializer()).map(Self::Plain)
    }
}

impl<'de> Deserialize<'de> for RegimeAxis {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        short_or_long(
            deserializer,
            "`per-agent`, `total` or `{total: [budgets]}`",
            Self::WithBudgets,
        )
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn grid(keys: Value) -> Grid {
        serde_json::from_value(keys).unwrap()
    }

    #[test]
    fn a_regime_can_have_its_own_budgets() {
        let keys = json!({"agents": [1, 4], "base_budget": 50, "output_tokens": "2x", "regime": ["per-agent", {"total": [1000]}]});
        let cells = grid(keys).cells("s", Merge::Vote).unwrap();
        let shares: Vec<_> = cells.iter().map(|cell| cell.share().unwrap()).collect();
        assert_eq!(shares, [100, 100, 1000, 250].map(Budget::OutputTokens));
    }

    #[test]
    fn a_systems_budget_axis_replaces_the_shared_one() {
        let merged =
            grid(json!({"usd": 0.5})).or(&grid(json!({"agents": 3, "output_tokens": [1, 2]})));
        assert_eq!(merged, grid(json!({"agents": 3, "usd": 0.5})));
    }

    #[test]
    fn impossible_grids_name_their_key() {
        let many: Vec<_> = (1..=200).collect();
        for (keys, key) in [
            (json!({"agents": [0]}), "agents"),
            (json!({"agents": []}), "agents"),
            (json!({"agents": 1_000_000, "repeats": 1000}), "agents"),
            (json!({"agents": many, "output_tokens": many}), "agents"),
            (json!({"repeats": 0}), "repeats"),
            (json!({"regime": "total"}), "regime"),
            (json!({"tell_budget": true}), "tell_budget"),
            (json!({"output_tokens": 0}), "output_tokens"),
            (json!({"output_tokens": 1.5}), "output_tokens"),
            (json!({"output_tokens": "2x"}), "output_tokens"),
            (json!({"output_tokens": 5, "usd": 1}), "usd"),
        ] {
            assert_eq!(
                grid(keys.clone()).cells("s", Merge::Vote).unwrap_err().path,
                [key],
                "{keys}"
            );
        }
    }
}
