//! The attempts behind a task's trials, for reading.

use abn_core::{Attempt, Event, Limits, Marks, Message};
use abn_store::{Edition, Store};
use serde::Serialize;

use crate::stock::{Found, Shelf};
use crate::{Plan, Result, agent};

#[derive(Serialize)]
pub struct Transcript {
    pub system: String,
    pub sample: u64,
    /// Those that it was bought under; a cell may cut it sooner.
    pub limits: Limits,
    pub messages: Vec<Message>,
    pub events: Vec<Event>,
    /// Absent after an error.
    pub attempt: Option<Attempt>,
    pub marks: Option<Marks>,
}

/// The first `most` attempts of each pool on `task`.
pub fn transcripts(
    plan: &Plan,
    store: &Store,
    edition: Edition,
    task: usize,
    most: u64,
) -> Result<Vec<Transcript>> {
    let input: Vec<Message> = store.content(plan.roster.inputs[task])?;
    let mut transcripts = Vec::new();
    for shelf in Shelf::of(plan, store, edition.salt, false)? {
        let pool = shelf.pool;
        let harness = &plan.experiment.systems[&pool.system].harness;
        shelf.walk(store, task, pool.size().min(most), |sample, found| {
            let (slot, limits, attempt, marks) = match found {
                Found::Attempt(row) => {
                    (row.slot, row.lot.limits, Some(row.attempt()?), row.marks()?)
                }
                Found::Error(slot) => (slot, pool.tiers[pool.tier_of(sample)].limits, None, None),
            };
            transcripts.push(Transcript {
                system: pool.system.clone(),
                sample,
                limits,
                messages: agent::first_request(harness, &pool.identity, &input, limits).messages,
                events: store.events(slot)?,
                attempt,
                marks,
            });
            Ok(())
        })?;
    }
    Ok(transcripts)
}
