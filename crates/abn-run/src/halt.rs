use std::sync::OnceLock;

use abn_core::Usd;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

/// Stops a run: no new call is sent, and those in flight are waited for and kept.
#[derive(Default)]
pub struct Halt {
    reason: OnceLock<Reason>,
    raised: Notify,
    pub(crate) abandoned: Notify,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Reason {
    #[error("interrupted\nhelp: run again to buy the rest")]
    Interrupted,
    #[error(
        "the cap of {cap} is reached: {left} is left, and the next call could cost {next}\n\
         help: raise `max_cost` and run again to go on. Unconfirmed spend counts against it, and a lower `output_tokens` makes each call's worst case smaller"
    )]
    Cap { cap: Usd, left: Usd, next: Usd },
    #[error("`{account}`: {cause}\nhelp: once that is put right, run again to go on")]
    Provider { account: String, cause: String },
    #[error(
        "on worker {name}: {cause}\nhelp: put that right or stop the worker, then run again to go on"
    )]
    Worker { name: String, cause: String },
    #[error("{0}\nhelp: spending has stopped; make the store writable, then run again to go on")]
    Store(String),
    #[error(
        "the race has cost as much as a full run, less any entrant that was in the store\nhelp: to go on, run it again with --max-cost DOLLARS"
    )]
    FullRun,
    #[error(
        "the race's limit of {limit} is reached: {left} is left, and the next call could cost {next}\n\
         help: raise --max-cost and run again to go on"
    )]
    RaceLimit { limit: Usd, left: Usd, next: Usd },
    #[error("the race is over")]
    Finished,
}

impl Halt {
    /// The first reason is the one that is kept.
    pub fn raise(&self, reason: Reason) {
        self.reason.get_or_init(|| reason);
        self.raised.notify_waiters();
    }

    /// Stops waiting for the calls in flight, which become unconfirmed spend.
    pub fn abandon(&self) {
        self.abandoned.notify_one();
    }

    pub fn reason(&self) -> Option<&Reason> {
        self.reason.get()
    }

    /// Returns once it has been raised.
    pub async fn raised(&self) {
        let _ = self.unless(std::future::pending::<()>()).await;
    }

    /// Waits for `work`, unless the run is or gets halted.
    pub(crate) async fn unless<T>(&self, work: impl Future<Output = T>) -> Result<T, Lost> {
        let raised = self.raised.notified();
        if self.reason().is_some() {
            return Err(Lost::Halted);
        }
        tokio::select! {
            biased;
            done = work => Ok(done),
            () = raised => Err(Lost::Halted),
        }
    }

    pub(crate) fn because(&self, reason: Reason) -> Lost {
        self.raise(reason);
        Lost::Halted
    }

    /// A store that fails halts the run, as nothing more could be kept.
    pub(crate) fn check<T>(&self, stored: abn_store::Result<T>) -> Result<T, Lost> {
        stored.map_err(|error| self.because(Reason::Store(error.to_string())))
    }
}

/// Why an attempt has no result. Neither is the agent's doing.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Lost {
    /// The run is stopping; the next one takes the attempt up again.
    Halted,
    /// The rig broke, and went on breaking when retried.
    Error(String),
}
