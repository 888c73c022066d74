//! What a reader must be told in order to judge an experiment's figures.

use std::collections::BTreeMap;
use std::sync::Arc;

use abn_core::{Attempt, Budget, Cell, Ending, Event, Merge, Provider, Regime};
use abn_store::{Result, Slot, Store};
use serde_json::Value;

use crate::Plan;
use crate::bill::Bill;

/// Fewer output tokens than this hardly hold an answer.
const STARVED_BELOW: u64 = 8;

/// What was noticed while deriving trials.
pub(crate) struct Seen {
    served: BTreeMap<String, Vec<Arc<str>>>,
    /// For each cell, its trials and those that ended at a limit.
    limited: Vec<(u64, u64)>,
    lost: u64,
    diverged: u64,
    pub has_uncounted: bool,
    first_lost: Option<(usize, Slot, Option<String>)>,
    first_early_crash: Option<(usize, Slot)>,
}

impl Seen {
    pub fn new(plan: &Plan) -> Self {
        Self {
            served: plan.experiment.systems.keys().map(|name| (name.clone(), Vec::new())).collect(),
            limited: vec![(0, 0); plan.cells.len()],
            lost: 0,
            diverged: 0,
            has_uncounted: false,
            first_lost: None,
            first_early_crash: None,
        }
    }

    pub fn serve(&mut self, system: &str, id: &str) -> Arc<str> {
        let ids = self.served.get_mut(system).expect("every system has an entry");
        ids.iter()
            .find(|known| ***known == *id)
            .cloned()
            .unwrap_or_else(|| ids.push_mut(id.into()).clone())
    }

    pub fn served_models(&self, system: &str) -> Vec<String> {
        self.served[system].iter().map(ToString::to_string).collect()
    }

    pub fn count(&mut self, cell: usize, is_limited: bool) {
        self.limited[cell].0 += 1;
        self.limited[cell].1 += u64::from(is_limited);
    }

    pub fn note_ending(&mut self, task: usize, slot: Slot, attempt: &Attempt) {
        self.diverged += u64::from(attempt.ending == Ending::Diverged);
        if attempt.ending == Ending::Crashed && attempt.steps.is_empty() {
            self.first_early_crash.get_or_insert((task, slot));
        }
    }

    pub fn lose(&mut self, task: usize, slot: Slot, grader_error: Option<String>) {
        self.lost += 1;
        self.first_lost.get_or_insert((task, slot, grader_error));
    }
}

pub(crate) fn write(plan: &Plan, store: &Store, seen: &Seen, bill: &Bill) -> Result<Vec<String>> {
    let mut notices = Vec::from_iter(errors(plan, store, seen)?);
    if seen.diverged > 0 {
        notices.push(format!(
            "{} of the attempts diverged, by a tool call that is not in the recording. They count as errors, and are not tried again. Give the tool a `stub`, or use `tool_results: live`.",
            seen.diverged
        ));
    }
    notices.extend(early_crash(plan, store, seen)?);
    for (system, ids) in seen.served.iter().filter(|(_, ids)| ids.len() > 1) {
        notices.push(format!(
            "The provider served more than one model as `{system}`: {}. Its attempts are mixed; `--fresh` buys them all anew.",
            ids.join(", ")
        ));
    }
    let is_limited = |cell: usize| matches!(seen.limited[cell], (trials, limited) if trials > 0 && trials == limited);
    let divided =
        |cell: usize| plan.cells[cell].regime == Regime::Total && plan.cells[cell].agents > 1;
    notices.extend(starved(plan, |cell| divided(cell) && is_limited(cell)));
    for pool in &plan.pools {
        let unbudgeted = pool
            .uses
            .iter()
            .filter(|cell| cell.limits.budget.is_none() && cell.limits.time.is_none());
        let cut = unbudgeted
            .filter(|cell| seen.limited[cell.cell].1 > 0)
            .find_map(|cell| cell.bought_as.budget);
        notices.extend(cut.map(|cap| {
            format!("Some attempts of `{}` ran out of room, with a limit of {cap} a call. The grid's `output_tokens` sets another.", pool.system)
        }));
    }
    if seen.has_uncounted {
        notices.push("The provider counted no tokens, so smaller budgets cannot be derived and are errors. `direct: true` in the grid buys each budget in output tokens on its own.".into());
    }
    notices.extend(queueing(plan, seen));
    if bill.spent.max_cost.is_some_and(|cap| bill.as_bought > Some(cap)) {
        notices.push("Spend is past the cap. Unless the cap was lowered, a provider billed more than the output limit and the price allow.".into());
    }
    notices.extend(identical_samples(plan));
    if plan.cells.iter().any(|cell| cell.merge == Merge::Any && cell.agents > 1) {
        notices.push("With `merge: any`, a trial passes if any of its agents does. That is an upper bound: it takes the graders to pick the one.".into());
    }
    if let Some(then) = bill.as_bought.filter(|then| Some(*then) != bill.spent.usd) {
        notices.push(format!(
            "Spend is at today's prices. At those in force when the calls were made, it was {then}."
        ));
    }
    notices.dedup();
    Ok(notices)
}

/// What can be said before anything is bought.
pub(crate) fn in_advance(plan: &Plan) -> Vec<String> {
    starved(plan, |_| false).into_iter().chain(identical_samples(plan)).collect()
}

fn errors(plan: &Plan, store: &Store, seen: &Seen) -> Result<Option<String>> {
    let Some((task, slot, grader_error)) = &seen.first_lost else {
        return Ok(None);
    };
    Ok(Some(format!(
        "Errors cost {} of the attempts; running again retries them. On task `{}`: {}",
        seen.lost,
        plan.roster.tasks[*task].id,
        grader_error.clone().or(store.attempt(*slot)?.error).unwrap_or_default()
    )))
}

/// It is scored, as the agent may be at fault, but more often its sandbox lacks a package.
fn early_crash(plan: &Plan, store: &Store, seen: &Seen) -> Result<Option<String>> {
    let Some((task, slot)) = seen.first_early_crash else { return Ok(None) };
    let events = store.events(slot)?;
    let said = events.iter().rev().find_map(|event| match event {
        Event::Exit(exit) => Some(exit.stderr.trim().lines().last().unwrap_or(&exit.how)),
        _ => None,
    });
    Ok(Some(format!(
        "On task `{}`, an agent crashed before any reply from its model: {}. That counts against it. If its sandbox lacked something, add that and change `harness.version`.",
        plan.roster.tasks[task].id,
        crate::tools::shorten(said.unwrap_or_default(), 300)
    )))
}

fn starved(plan: &Plan, never_answered: impl Fn(usize) -> bool) -> Option<String> {
    let uses = plan.pools.iter().flat_map(|pool| &pool.uses);
    let starved: Vec<&Cell> = uses
        .filter(|cell| {
            let is_tiny = cell.limits.budget.is_some()
                && matches!(cell.bought_as.budget, Some(Budget::OutputTokens(tokens)) if tokens < STARVED_BELOW);
            cell.is_starved() || is_tiny && plan.cells[cell.cell].regime == Regime::Total || never_answered(cell.cell)
        })
        .map(|cell| &plan.cells[cell.cell])
        .collect();
    let example = starved.iter().max_by_key(|cell| cell.share())?;
    let which = match starved.len() {
        1 => "One cell is".to_owned(),
        cells => format!("{cells} cells are"),
    };
    Some(format!(
        "{which} too starved to answer: in ({example}) an agent gets {}.",
        example.share()?
    ))
}

/// A server's own queue looks like a slow model.
fn queueing(plan: &Plan, seen: &Seen) -> Option<String> {
    let (cell, _) = plan.cells.iter().zip(&seen.limited).find(|(cell, (_, limited))| {
        let model = &plan.experiment.systems[&cell.system].model;
        cell.time.is_some()
            && *limited > 0
            && model.provider != Provider::Local
            && model.is_on_this_machine()
    })?;
    Some(format!(
        "Time limits include any queue in the server of `{}`. Keep `--concurrency` within the number of requests that it works on at once.",
        cell.system
    ))
}

fn identical_samples(plan: &Plan) -> Vec<String> {
    let sampled =
        |name: &String| plan.pools.iter().any(|pool| pool.system == *name && pool.size() > 1);
    let systems = plan.experiment.systems.iter().filter(|(name, _)| sampled(name));
    systems
        .filter_map(|(name, system)| {
            let params = &system.model.params;
            let is_greedy = params.get("temperature").and_then(Value::as_f64) == Some(0.0);
            let cause = if is_greedy {
                "a temperature of 0"
            } else {
                params.get("seed").map(|_| "a fixed seed")?
            };
            Some(format!("`{name}` has {cause}, so its agents and repeats will hardly differ."))
        })
        .collect()
}
