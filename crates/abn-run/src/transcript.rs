//! The attempts behind a task's trials, for reading.

use abn_core::{Attempt, Event, Limits, Marks, Message};
use abn_store::{Edition, Store};
use serde::Serialize;

use crate::stock::{Found, Shelf};
use crate::{Plan, Result, agent};

#[derive(Serialize)]
pub struct Transcript {
    pub system: String,
    /// Whether it merges other attempts' answers.
    pub is_synthesis: bool,
    pub sample: u64,
    /// Those that it was bought under; a cell may cut it sooner.
    pub limits: Limits,
    pub messages: Vec<Message>,
    pub events: Vec<Event>,
    pub attempt: Attempt,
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
    for shelf in Shelf::all(plan, store, edition.salt, false)? {
        let pool = shelf.pool;
        let harness = &plan.experiment.systems[&pool.system].harness;
        shelf.walk(store, task, 0..pool.size().min(most), |sample, found| {
            let (slot, limits, attempt, marks) = match found {
                Found::Attempt(row) => (row.slot, row.lot.limits, row.attempt()?, row.marks()?),
                Found::Error(slot) => {
                    (slot, pool.tiers[pool.tier_of(sample)].limits, store.attempt(slot)?, None)
                }
            };
            let events = store.events(slot)?;
            transcripts.push(Transcript {
                system: pool.system.clone(),
                is_synthesis: pool.members.is_some(),
                sample,
                limits,
                messages: agent::opening(harness, &pool.identity, &input, None).messages,
                events,
                attempt,
                marks,
            });
            Ok(())
        })?;
    }
    Ok(transcripts)
}
