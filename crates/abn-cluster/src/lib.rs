//! Joins a run to its workers through Temporal.
//!
//! A worker's shift on a run is one activity, in a workflow of its own that the coordinator serves.
//! All that the two then say travels in queries of that workflow, which Temporal passes on and
//! does not record. So a history has a dozen events, whatever the size of the run.

mod api;
mod coordinator;
mod pipe;
mod seal;
mod temporal;
mod worker;

pub use coordinator::Coordinator;
pub use worker::work;

use std::time::Duration;

use tokio::runtime::{Builder, Handle};

use crate::seal::Seal;
use crate::temporal::Temporal;

#[derive(Debug, thiserror::Error)]
#[error("{cause}\nhelp: {fix}")]
pub struct Error {
    cause: String,
    fix: &'static str,
}

impl Error {
    fn new(cause: impl ToString, fix: &'static str) -> Self {
        Self { cause: cause.to_string(), fix }
    }
}

/// A task queue on a Temporal server that has answered.
pub struct Cluster {
    temporal: Temporal,
    seal: Seal,
    queue: String,
    /// On a thread of its own, so that a busy run does not look like a lost one.
    runtime: Handle,
}

impl Cluster {
    /// Takes the cluster's key and Temporal's settings from the environment.
    pub fn connect(address: &str, queue: &str, identity: &str) -> Result<Self, Error> {
        let variable = |name: &str| std::env::var(name).ok().filter(|it| !it.trim().is_empty());
        let seal = Seal::new(&variable(seal::VARIABLE).unwrap_or_default())?;
        let temporal = Temporal::new(address, identity, &variable)?;
        let runtime = Builder::new_current_thread().enable_all().build();
        let own = runtime.map_err(|error| Error::new(error, "raise the limit on open files"))?;
        let runtime = own.handle().clone();
        std::thread::spawn(move || own.block_on(std::future::pending::<()>()));
        runtime.block_on(temporal.check())?;
        Ok(Self { temporal, seal, queue: queue.to_owned(), runtime })
    }
}

/// How long to wait before asking a server again.
const PAUSE: Duration = Duration::from_millis(500);

fn random() -> [u8; 16] {
    let mut bytes = [0; 16];
    aws_lc_rs::rand::fill(&mut bytes).expect("the system has randomness");
    bytes
}

fn random_name() -> String {
    format!("{:032x}", u128::from_be_bytes(random()))
}
