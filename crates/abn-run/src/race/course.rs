//! What a new race may know before it draws any task.

use abn_core::{Merge, Usd, mix};
use abn_race::{Course, Policy, Record};
use serde::{Deserialize, Serialize};

use super::Entry;
use super::runner::Entrant;
use crate::job::Workshop;
use crate::stock::{Shelf, Stock, Work};
use crate::{Result, derive};

/// Fixed when a race begins, as the store goes on growing.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Start {
    pub seed: u64,
    pub course: Course,
    /// How many other systems the course was learnt from.
    pub history: usize,
    /// By entrant, whether a full run had nothing left to buy.
    pub stocked: Vec<bool>,
    /// The tasks on which a fresh race passes over stored samples, and by entrant, how many.
    pub skipped: Vec<(usize, Vec<u64>)>,
}

impl Start {
    /// A fresh race stays in the experiment's pools, so that what was bought before it is still
    /// reported and reused.
    pub fn new(
        shop: &Workshop,
        entrants: &[Entrant],
        entry: &Entry,
        seed: u64,
        is_fresh: bool,
    ) -> Result<Self> {
        let store = &shop.road.store;
        let shelves = Shelf::all(&shop.plan, store, shop.salt, false)?;
        let (course, history) = choose(shop, &shelves, entrants, entry, is_fresh)?;
        let (stocked, skipped) = (vec![false; entrants.len()], Vec::new());
        let mut start = Self { seed, course, history, stocked, skipped };
        if !is_fresh {
            for (entrant, is_stocked) in entrants.iter().zip(&mut start.stocked) {
                *is_stocked =
                    Stock::take(&shelves[entrant.pool], store)?.count(Work::is_purchase) == 0;
            }
            return Ok(start);
        }
        // The luck of an earlier race's draws must not be had again.
        start.seed = mix(seed, shop.road.run as u64);
        for task in 0..shop.plan.order.len() {
            let mut ends = vec![0; entrants.len()];
            for (entrant, end) in entrants.iter().zip(&mut ends) {
                shelves[entrant.pool].walk(store, task, 0..i64::MAX as u64, |sample, _| {
                    *end = sample + 1;
                    Ok(())
                })?;
            }
            if ends.iter().any(|&end| end > 0) {
                start.skipped.push((task, ends));
            }
        }
        Ok(start)
    }
}

/// Returns the course, and how many other systems it was learnt from.
fn choose(
    shop: &Workshop,
    shelves: &[Shelf<'_>],
    entrants: &[Entrant],
    entry: &Entry,
    is_fresh: bool,
) -> Result<(Course, usize)> {
    let (drawn, tasks) = (&entry.tasks[..], entry.tasks.len());
    match entry.policy {
        Policy::Uniform => Ok((Course::Uniform(tasks), 0)),
        Policy::CostAware => {
            let history = history(shop, shelves, entrants, drawn)?;
            let mut stored = false;
            for &entrant in entrants.iter().filter(|_| !is_fresh && !history.is_empty()) {
                stored = stored || record(shop, shelves, entrant, drawn)?.is_some();
            }
            Ok((Course::cost_aware(&history, tasks, stored), history.len()))
        }
        Policy::CheapestFirst => {
            let history = history(shop, shelves, entrants, drawn)?;
            let length = |row: &abn_core::TaskRow| {
                row.input.iter().map(|message| message.text.len() as f64).sum()
            };
            let costs = match history
                .iter()
                .any(|record| record.costs.iter().any(|&usd| usd > Some(0.0)))
            {
                true => Record::relative_costs(&history, tasks),
                false => drawn.iter().map(|&task| length(&shop.inputs.rows[task])).collect(),
            };
            Ok((Course::by_rising(&costs), history.len()))
        }
        Policy::Oracle => unreachable!("it is refused before anything is recorded"),
    }
}

/// One cell of each system that is not racing, and so shares no attempt with those that are.
fn history(
    shop: &Workshop,
    shelves: &[Shelf<'_>],
    entrants: &[Entrant],
    tasks: &[usize],
) -> Result<Vec<Record>> {
    let plan = &*shop.plan;
    let system = |entrant: &Entrant| &plan.pools[entrant.pool].system;
    let (mut taken, mut history): (Vec<_>, _) = (entrants.iter().map(system).collect(), Vec::new());
    for other in Entrant::all(plan) {
        let cell = other.cell(plan);
        if !taken.contains(&system(&other))
            && !cell.is_starved()
            && cell.merge != Merge::Any
            && let Some(record) = record(shop, shelves, other, tasks)?
        {
            taken.push(system(&other));
            history.push(record);
        }
    }
    Ok(history)
}

/// A cell's first trials, if it has one on every task. Where an earlier race left gaps, they would
/// tell of the results that it had seen.
fn record(
    shop: &Workshop,
    shelves: &[Shelf<'_>],
    cell: Entrant,
    tasks: &[usize],
) -> Result<Option<Record>> {
    let (plan, mut record) = (&*shop.plan, Record::default());
    for &task in tasks {
        let Some(trial) =
            derive::trial(plan, &shop.road.store, shelves, (cell.pool, cell.place), task, 0)?
        else {
            return Ok(None);
        };
        record.scores.push(trial.score);
        record.costs.push(trial.cost.usd.filter(|_| trial.score.is_some()).map(Usd::dollars));
    }
    Ok(Some(record))
}
