//! All the attempts and calls of an edition, one at a time.

use std::collections::HashMap;

use abn_core::{
    Attempt, Certainty, Event, Harness, Key, Limits, Marks, Message, Model, Price, Service, Task,
    Transcript, Usage, Usd,
};
use abn_store::{Call, Edition, Error, Slot, Store};

use crate::pool::{Pool, Use};
use crate::stock::{Found, Shelf};
use crate::{Plan, agent};

/// An attempt that a plan uses, whichever experiment paid for it.
pub struct Bought<'a> {
    pub slot: Slot,
    pub pool: Key,
    pub system: &'a str,
    pub model: &'a Model,
    pub harness: &'a Harness,
    pub price: Option<&'a Price>,
    pub effort: Option<&'a str>,
    /// `agent`, `worker` under a lead, or `synthesis` of other attempts' answers.
    pub role: &'static str,
    pub task: &'a Task,
    /// The task's position in the roster.
    pub place: usize,
    /// Those that it was bought under; a cell may cut it sooner.
    pub limits: Limits,
    /// When it ended, in Unix seconds. Unknown for an error.
    pub at: Option<i64>,
    pub attempt: Attempt,
    pub marks: Option<Marks>,
    of: &'a Pool,
}

impl Bought<'_> {
    /// The plan's cells whose trials are all the attempts of its pool, one each and uncut.
    pub fn whole_cells(&self) -> impl Iterator<Item = usize> {
        let is_whole = |cell: &&Use| {
            // A single call is bought under a limit on its output, and other budgets cut it later.
            let is_cut = cell.limits != cell.bought_as
                && cell.limits.budget.is_some_and(|budget| budget.output_tokens().is_none());
            (self.role, cell.agents) == ("agent", 1)
                && self.of.tiers.iter().all(|tier| tier.limits == cell.bought_as)
                && !is_cut
        };
        self.of.uses.iter().filter(is_whole).map(|cell| cell.cell)
    }

    /// Of each of its calls. `None` if any went uncounted.
    pub fn usages(&self) -> Option<impl Iterator<Item = &Usage>> {
        let steps = &self.attempt.steps;
        // An error's last call has no step, and an outside agent may make calls that abn never sees.
        let is_known = self.attempt.error.is_none()
            && !steps.is_empty()
            && steps.iter().all(|step| step.certainty != Certainty::Unknown);
        is_known.then(|| steps.iter().map(|step| &step.usage))
    }

    /// What an endpoint said that it cost, or else its tokens at today's standard rate.
    pub fn cost(&self) -> Option<Usd> {
        let priced = |usage| Some(self.price?.cost(usage, Service::Standard));
        self.attempt.usd.or_else(|| self.usages()?.map(priced).sum())
    }

    /// As a [`crate::Reader`] gives it, and so with the key that labels know it by.
    pub fn read(&self, store: &Store) -> Result<Transcript, Error> {
        let input = store.content::<Vec<Message>>(self.slot.task)?;
        Ok(Transcript {
            system: self.system.to_owned(),
            is_synthesis: self.of.members.is_some(),
            sample: self.slot.sample,
            limits: self.limits,
            messages: agent::opening(self.harness, &self.of.identity, &input, None).messages,
            events: store.events(self.slot)?,
            attempt: self.attempt.clone(),
            marks: self.marks.clone(),
        })
    }

    /// The messages that it began with, and all that followed.
    pub fn transcript(&self, store: &Store) -> Result<(Vec<Message>, Vec<Event>), Error> {
        let (input, events) =
            (store.content::<Vec<Message>>(self.slot.task)?, store.events(self.slot)?);
        let brief = events.iter().find_map(|event| match event {
            Event::Brief(brief) => Some(brief.as_str()),
            _ => None,
        });
        Ok((agent::opening(self.harness, &self.of.identity, &input, brief).messages, events))
    }
}

/// `visit` may read the store, and must not write to it.
pub fn attempts<E: From<Error>>(
    plan: &Plan,
    store: &Store,
    edition: Edition,
    visit: impl FnMut(&Bought) -> Result<(), E>,
) -> Result<(), E> {
    store.snapshot(|| walk(plan, store, edition, visit))
}

fn walk<E: From<Error>>(
    plan: &Plan,
    store: &Store,
    edition: Edition,
    mut visit: impl FnMut(&Bought) -> Result<(), E>,
) -> Result<(), E> {
    for shelf in Shelf::all(plan, store, edition.salt, false)? {
        let pool = shelf.pool;
        let system = &plan.experiment.systems[&pool.system];
        for (place, task) in plan.roster.tasks.iter().enumerate() {
            let mut visited = Ok(());
            shelf.walk(store, place, 0..pool.size(), |_, found| {
                if visited.is_err() {
                    return Ok(());
                }
                let (slot, limits, attempt, marks) = found.read(pool, store)?;
                let at = if let Found::Attempt(row) = found { Some(row.at) } else { None };
                visited = visit(&Bought {
                    slot,
                    pool: shelf.key,
                    system: &pool.system,
                    model: &system.model,
                    harness: &system.harness,
                    price: plan.prices.get(&pool.system),
                    effort: pool.identity.effort.as_deref(),
                    role: match (pool.members, pool.identity.team) {
                        (Some(_), _) => "synthesis",
                        (None, Some(_)) => "worker",
                        (None, None) => "agent",
                    },
                    task,
                    place,
                    limits,
                    at,
                    attempt,
                    marks,
                    of: pool,
                });
                Ok(())
            })?;
            visited?;
        }
    }
    Ok(())
}

/// A call that an edition paid for.
pub struct Billed<'a> {
    pub call: Call,
    pub account: Option<&'a str>,
    /// `None` if the experiment no longer has that model.
    pub model: Option<&'a Model>,
    /// `None` for a call of a lead, a simulated user or a judge, and for a task since dropped.
    pub task: Option<&'a Task>,
}

pub fn calls<E: From<Error>>(
    plan: &Plan,
    store: &Store,
    edition: Edition,
    mut visit: impl FnMut(&Billed) -> Result<(), E>,
) -> Result<(), E> {
    let models: HashMap<_, _> =
        plan.experiment.cast().map(|cast| (cast.model.identity(), cast.model)).collect();
    let accounts: HashMap<_, _> =
        store.accounts()?.into_iter().map(|account| (account.id, account)).collect();
    let tasks: HashMap<_, _> = plan.roster.inputs.iter().zip(&plan.roster.tasks).collect();
    let mut visited = Ok(());
    store.calls(edition, |call| {
        let account = accounts.get(&call.account);
        if visited.is_ok() {
            visited = visit(&Billed {
                call,
                account: account.map(|account| account.name.as_str()),
                model: account.and_then(|account| models.get(&account.model).copied()),
                task: tasks.get(&call.slot.task).copied(),
            });
        }
    })?;
    visited
}
