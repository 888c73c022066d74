//! Which cells can share their attempts, and under what limits those must be bought.

use std::collections::{BTreeMap, HashMap};

use abn_core::{Budget, Cell, Experiment, Harness, Key, Limits, Model, Price, Problem};
use abn_models::prices;
use serde::Serialize;

/// The output limit of a priced call that has no other: its worst case must be known.
pub(crate) const DEFAULT_OUTPUT_CAP: u64 = 16_384;

/// Attempts that differ only in task and sample number.
///
/// Each repeat takes `width` consecutive samples of each task. A cell of N agents needs only the
/// first N of those, so later places are bought under no more than the wider cells ask for.
pub(crate) struct Pool {
    pub system: String,
    pub identity: Identity,
    pub repeats: u64,
    pub width: u64,
    /// By rising `end` and falling limits.
    pub tiers: Vec<Tier>,
    pub uses: Vec<Use>,
}

/// All that shapes an attempt besides its task. Prices, graders, keys and names are not here.
#[derive(Clone, Serialize)]
pub(crate) struct Identity {
    model: Key,
    harness: Harness,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub told: Option<Budget>,
    /// The cell that it is bought for alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    direct: Option<Cell>,
    /// Counts systems that are declared alike, so that an A/A test compares different attempts.
    twin: u64,
}

/// The places of a repeat below `end` that no earlier tier has.
#[derive(Clone, Copy)]
pub(crate) struct Tier {
    pub end: u64,
    pub limits: Limits,
}

/// A cell's use of a pool.
pub(crate) struct Use {
    pub cell: usize,
    pub agents: u64,
    /// What one agent may use in this cell.
    pub limits: Limits,
    /// The same, in the terms that attempts are bought in.
    pub bought_as: Limits,
    /// How many places of each repeat are bought under limits that cover it.
    pub reach: u64,
}

impl Pool {
    /// `salt` sets apart the pools of a fresh edition.
    pub fn key(&self, salt: Option<Key>) -> Key {
        Key::of(&(&self.identity, salt))
    }

    /// Shared by all pools of one model and harness, as a grid can have thousands.
    pub fn lock(&self, salt: Option<Key>) -> Key {
        Key::of(&(self.identity.model, &self.identity.harness, salt))
    }

    /// The number of attempts on each task.
    pub fn size(&self) -> u64 {
        self.width * self.repeats
    }

    pub fn tier_of(&self, sample: u64) -> usize {
        self.tiers
            .partition_point(|tier| tier.end <= sample % self.width)
    }

    fn lay_out(&mut self) {
        let mut widest_first: Vec<_> = self.uses.iter().filter(|cell| !cell.is_starved()).collect();
        widest_first.sort_by_key(|cell| std::cmp::Reverse(cell.agents));
        for cell in widest_first {
            let last = self.tiers.last().copied();
            let limits = last.map_or(cell.bought_as, |tier| tier.limits.widened(cell.bought_as));
            match last {
                Some(tier) if tier.limits == limits => continue,
                Some(tier) if tier.end == cell.agents => drop(self.tiers.pop()),
                _ => {}
            }
            self.tiers.push(Tier {
                end: cell.agents,
                limits,
            });
        }
        self.tiers.reverse();
        self.width = self.tiers.last().map_or(0, |tier| tier.end);
        for cell in self.uses.iter_mut().filter(|cell| !cell.is_starved()) {
            let covering = self
                .tiers
                .iter()
                .take_while(|tier| tier.limits.covers(cell.bought_as));
            cell.reach = covering.last().map_or(0, |tier| tier.end);
        }
    }
}

impl Use {
    /// Its agents could not write a single token, so nothing is bought for it.
    pub fn is_starved(&self) -> bool {
        self.bought_as.budget == Some(Budget::OutputTokens(0))
    }
}

pub(crate) fn gather(
    experiment: &Experiment,
    cells: &[Cell],
    prices: &BTreeMap<String, Price>,
) -> Result<Vec<Pool>, Problem> {
    let mut pools: Vec<Pool> = Vec::new();
    let mut places = HashMap::new();
    let mut twins: HashMap<Key, u64> = HashMap::new();
    for (index, cell) in cells.iter().enumerate() {
        let (system, grid) = (
            &experiment.systems[&cell.system],
            experiment.grid_of(&cell.system),
        );
        let limits = Limits {
            budget: cell.share(),
            time: cell.time,
        };
        let bought_as = bought_as(limits, &system.model, prices.get(&cell.system))
            .map_err(|problem| problem.under(&["systems", &cell.system, "model"]))?;
        let identity = Identity {
            model: system.model.identity(),
            harness: system.harness.clone(),
            effort: cell.effort.clone(),
            told: limits.budget.filter(|_| cell.told),
            direct: (grid.direct == Some(true)).then(|| Cell {
                system: String::new(),
                ..cell.clone()
            }),
            twin: 0,
        };
        let key = Key::of(&identity);
        let place = *places.entry((&cell.system, key)).or_insert_with(|| {
            let twin = *twins.entry(key).and_modify(|twin| *twin += 1).or_default();
            pools.push(Pool {
                system: cell.system.clone(),
                identity: Identity { twin, ..identity },
                repeats: grid.repeats(),
                width: 0,
                tiers: Vec::new(),
                uses: Vec::new(),
            });
            pools.len() - 1
        });
        pools[place].uses.push(Use {
            cell: index,
            agents: cell.agents,
            limits,
            bought_as,
            reach: 0,
        });
    }
    pools.iter_mut().for_each(Pool::lay_out);
    Ok(pools)
}

/// A single call can be limited only in its output, so every budget becomes a limit on that.
fn bought_as(limits: Limits, model: &Model, price: Option<&Price>) -> Result<Limits, Problem> {
    if model.batch && limits.time.is_some() {
        let cause = "a batch API hides how long each attempt took, so it cannot serve a time limit";
        return Err(Problem::new(
            "batch",
            cause,
            "remove `batch` or the grid's `time`",
        ));
    }
    let budget = match (limits.budget, price) {
        (Some(Budget::OutputTokens(tokens) | Budget::TotalTokens(tokens)), _) => Some(tokens),
        (Some(Budget::Usd(usd)), Some(price)) => price.affordable_output(0, usd),
        (Some(Budget::Usd(_)), None) => {
            let cause = format!(
                "the budgets are in dollars, and `{}` has no price",
                model.name
            );
            return Err(Problem::new(
                "price",
                cause,
                "add `price: {input: 2, output: 10}`",
            ));
        }
        (None, _) => None,
    };
    let asked = budget.into_iter().chain(model.output_cap()).min();
    let tokens = asked.or(price
        .filter(|price| !price.is_free())
        .map(|_| DEFAULT_OUTPUT_CAP));
    // Providers refuse a limit above the model's own.
    let most = prices::limits(model).max_output.unwrap_or(u64::MAX);
    Ok(Limits {
        budget: tokens.map(|tokens| Budget::OutputTokens(tokens.min(most))),
        ..limits
    })
}
