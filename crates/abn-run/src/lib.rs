//! Works out which attempts an experiment lacks, buys them, and derives its trials.
//!
//! `plan` and `pool` say what is wanted, `stock` what the store has, and `run` buys the difference
//! through `road`. `derive` then turns attempts into trial rows, without calling anything.

mod agent;
mod archive;
mod aside;
mod batch;
mod bill;
mod changes;
mod conditions;
mod conversation;
mod course;
mod cut;
mod derive;
mod dispatch;
mod endpoint;
mod forecast;
mod grading;
mod halt;
mod holdings;
mod inputs;
mod job;
mod ledger;
mod notices;
mod outside;
mod panel;
mod plan;
mod pool;
mod probe;
mod race;
mod recorder;
mod remote;
mod road;
mod run;
mod solo;
mod stock;
mod team;
mod tools;
mod transcript;
mod user;
mod world;

use std::path::PathBuf;

use abn_core::{Problem, TaskRow};

pub use archive::{pack, unpack};
pub use bill::Side;
pub use changes::{has_fingerprint, task_files_key};
pub use derive::derive;
pub use dispatch::Progress;
pub use forecast::{Forecast, Outlook, forecast};
pub use halt::{Halt, Reason};
pub use holdings::{Billed, Bought, attempts, calls};
pub use inputs::{Inputs, prepare, prepare_dry};
pub use plan::Plan;
pub use race::{Entry, race};
pub use remote::{Arrivals, Line, Shift, work_shift};
pub use run::{Observer, Options, Scope, run};
pub use solo::{Answered, Purse, Solo};
pub use transcript::{Reader, Seat};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A mistake in the experiment file.
    #[error(transparent)]
    Experiment(#[from] Problem),
    #[error("{}:{line}: task `{id}`: {cause}", path.display())]
    Task { path: PathBuf, line: u64, id: String, cause: String },
    #[error("{0}")]
    Race(String),
    #[error(transparent)]
    Sandbox(#[from] abn_sandbox::Error),
    #[error(transparent)]
    Store(#[from] abn_store::Error),
}

impl Error {
    fn in_task(row: &TaskRow, cause: String) -> Self {
        Self::Task { path: row.path.to_path_buf(), line: row.line, id: row.task.id.clone(), cause }
    }
}
