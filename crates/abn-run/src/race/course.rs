//! What a new race may know of its tasks before it draws any.

use abn_core::{Key, Merge, Usd};
use abn_race::{Course, Policy, Record};

use super::runner::Entrant;
use crate::job::Workshop;
use crate::stock::Shelf;
use crate::{Result, derive};

/// Returns the course, and how many other systems it was learnt from. Those are read from the pools
/// of the salt `known`.
pub(super) fn choose(
    shop: &Workshop,
    known: Option<Key>,
    entrants: &[Entrant],
    policy: Policy,
) -> Result<(Course, usize)> {
    let (plan, store) = (&*shop.plan, &shop.road.store);
    let tasks = plan.order.len();
    match policy {
        Policy::Uniform => Ok((Course::Uniform(tasks), 0)),
        Policy::CostAware => {
            let history = history(shop, known, entrants)?;
            let shelves = Shelf::all(plan, store, shop.salt, false)?;
            let mut stored = false;
            for &entrant in entrants.iter().filter(|_| !history.is_empty()) {
                stored = stored || record(shop, &shelves, entrant)?.is_some();
            }
            Ok((Course::cost_aware(&history, tasks, stored), history.len()))
        }
        Policy::CheapestFirst => {
            let history = history(shop, known, entrants)?;
            let length = |row: &abn_core::TaskRow| {
                row.input.iter().map(|message| message.text.len() as f64).sum()
            };
            let costs = match history
                .iter()
                .any(|record| record.costs.iter().any(|&usd| usd > Some(0.0)))
            {
                true => Record::relative_costs(&history, tasks),
                false => shop.inputs.rows.iter().map(length).collect(),
            };
            Ok((Course::by_rising(&costs), history.len()))
        }
        Policy::Oracle => unreachable!("it is refused before anything is recorded"),
    }
}

/// One cell of each system that is not racing, and so shares no attempt with those that are.
fn history(shop: &Workshop, salt: Option<Key>, entrants: &[Entrant]) -> Result<Vec<Record>> {
    let plan = &*shop.plan;
    let shelves = Shelf::all(plan, &shop.road.store, salt, false)?;
    let system = |entrant: &Entrant| &plan.pools[entrant.pool].system;
    let (mut taken, mut history): (Vec<_>, _) = (entrants.iter().map(system).collect(), Vec::new());
    for other in Entrant::all(plan) {
        let cell = other.cell(plan);
        if !taken.contains(&system(&other))
            && !cell.is_starved()
            && cell.merge != Merge::Any
            && let Some(record) = record(shop, &shelves, other)?
        {
            taken.push(system(&other));
            history.push(record);
        }
    }
    Ok(history)
}

/// A cell's first trials, if it has one on every task. Where an earlier race left gaps, they would
/// tell of the results that it had seen.
fn record(shop: &Workshop, shelves: &[Shelf<'_>], cell: Entrant) -> Result<Option<Record>> {
    let (plan, mut record) = (&*shop.plan, Record::default());
    for task in 0..plan.order.len() {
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
