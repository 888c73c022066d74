//! What an experiment asks for: its tasks in the order of work, its cells, and their pools.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use abn_core::{Cast, Cell, Experiment, Model, Perturbation, Price, Problem, Severity, mix};
use abn_models::prices;
use abn_store::{Roster, Saved, Store, Twins};
use jiff::Timestamp;

use crate::Result;
use crate::pool::{self, Pool};

pub struct Plan {
    pub experiment: Experiment,
    pub roster: Roster,
    pub cells: Vec<Cell>,
    /// Positions in the roster, in a seeded random order.
    pub(crate) order: Vec<usize>,
    pub(crate) pools: Vec<Pool>,
    pub(crate) twins: Twins,
    /// By account, today's price of each model that has one.
    pub(crate) prices: BTreeMap<String, Price>,
}

impl Plan {
    /// The plan of an experiment's last run.
    pub fn of(saved: Saved) -> Result<Self> {
        Self::new(saved.record.experiment, saved.roster, saved.record.twins)
    }

    /// Systems that `twins` does not number are numbered in the order of their names.
    pub(crate) fn new(experiment: Experiment, roster: Roster, twins: Twins) -> Result<Self> {
        let prices = todays_prices(&experiment);
        let mut cells = Vec::new();
        for name in experiment.systems.keys() {
            cells.extend(experiment.cells_of(name)?);
        }

        // Keys are hashes, so their order is already random; the seed picks where it starts.
        // Following it also keeps the store's writes next to each other.
        let start = u128::from(mix(experiment.seed, 0)) << 64;
        let mut order: Vec<_> = (0..roster.tasks.len()).collect();
        order.sort_unstable_by_key(|&task| roster.inputs[task].0.wrapping_add(start));

        let pools = Vec::new();
        let mut plan = Self { experiment, roster, cells, order, pools, twins, prices };
        (plan.pools, plan.twins) = pool::gather(&plan)?;
        Ok(plan)
    }

    /// Leaves each system the pool that it had in the experiment's last run, whatever systems like
    /// it have come or gone.
    pub fn keep_pools(mut self, store: &Path) -> Result<Self> {
        let last = match Store::open(store) {
            Err(abn_store::Error::Missing(_)) => None,
            store => store?.last_run(&self.experiment.name)?,
        };
        let mut has_moved = false;
        for (key, before) in last.into_iter().flat_map(|run| run.record.twins) {
            let Some(by_name) = self.twins.get_mut(&key) else { continue };
            let mut kept = before;
            kept.retain(|name, _| by_name.contains_key(name));
            let taken: HashSet<_> = kept.values().copied().collect();
            let new = Vec::from_iter(by_name.keys().filter(|name| !kept.contains_key(*name)));
            kept.extend(new.into_iter().cloned().zip((0..).filter(|it| !taken.contains(it))));
            has_moved |= kept != *by_name;
            *by_name = kept;
        }
        if has_moved {
            (self.pools, self.twins) = pool::gather(&self)?;
        }
        Ok(self)
    }

    /// Takes the prices of `now` for the models that it still has, and its cap. Which attempts
    /// serve which cell stays as it was, so a budget in dollars keeps the price that it ran at.
    pub fn reprice(&mut self, now: &Experiment) {
        for (name, system) in &mut self.experiment.systems {
            let has_dollar_budget = system.grid.or(&self.experiment.grid).usd.is_some();
            if let Some(now) = now
                .systems
                .get(name)
                .filter(|now| !has_dollar_budget && is_same(&system.model, &now.model))
            {
                system.model.price.clone_from(&now.model.price);
            }
        }
        for (name, judge) in &mut self.experiment.judges {
            if let Some(now) = now.judges.get(name).filter(|now| is_same(judge, now)) {
                judge.price.clone_from(&now.price);
            }
        }
        self.experiment.max_cost = now.max_cost;
        self.prices = todays_prices(&self.experiment);
    }

    pub(crate) fn repeats(&self) -> u64 {
        self.pools.iter().map(|pool| pool.repeats).max().unwrap_or(0)
    }

    /// That of a trial with no answer, which no grader need have seen.
    pub(crate) fn severity_of_silence(&self, task: usize) -> Option<Severity> {
        let task = &self.roster.tasks[task];
        let file = self.experiment.tasks.get(task.file)?;
        let is_lossy = task.variant.as_ref().is_some_and(|variant| {
            Perturbation::ALL.iter().any(|kind| kind.is_lossy() && kind.to_string() == variant.kind)
        });
        let own = file.perturb.as_ref().filter(|terms| is_lossy && !terms.graders.is_empty());
        let graders = own.map_or_else(|| self.experiment.graders_of(file), |terms| &terms.graders);
        abn_grade::severity_of_silence(graders)
    }

    /// Refuses to buy from a model unless the cap can hold.
    pub(crate) fn check_cap(&self, cast: &Cast<'_>) -> Result<(), Problem> {
        match (self.prices.get(&cast.account), self.experiment.max_cost) {
            (Some(price), None) if !price.is_free() => Err(Problem::new(
                "max_cost",
                format!("`{}` costs money, and the experiment has no spending cap", cast.account),
                "add `max_cost: DOLLARS` at the top level; `abn plan` shows what to expect",
            )),
            (None, cap) if cap.is_some() || !cast.model.is_on_this_machine() => Err(Problem::new(
                "price",
                format!("`{}` has no known price, so a spending cap cannot be enforced", cast.model.name),
                "add `price: {input: 2, output: 10}` in dollars per million tokens, or `price: free`",
            )
            .under(&cast.path)),
            _ => Ok(()),
        }
    }
}

/// A run adds the version of a local model's weights, which its file cannot know.
fn is_same(run: &Model, file: &Model) -> bool {
    run.identity() == Model { version: run.version.clone(), ..file.clone() }.identity()
}

fn todays_prices(experiment: &Experiment) -> BTreeMap<String, Price> {
    let now = Timestamp::now();
    experiment
        .cast()
        .filter_map(|cast| Some((cast.account, prices::at(cast.model, now)?)))
        .collect()
}
