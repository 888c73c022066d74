//! `abn worker`, and the other end of it: `abn run --temporal`.
#![cfg_attr(not(feature = "temporal"), allow(dead_code))]

#[cfg(feature = "temporal")]
mod temporal;

use abn_core::Time;
use clap::Args;

const QUEUE: &str = "abn";

#[derive(Args)]
pub struct Worker {
    /// The Temporal server, as HOST:PORT
    #[arg(long, value_name = "ADDR")]
    temporal: String,
    /// The task queue to take work from
    #[arg(long, value_name = "NAME", default_value = QUEUE)]
    queue: String,
    /// The most attempts under way at once on this worker
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    concurrency: u32,
    /// What its attempts are recorded under [default: this machine's name]
    #[arg(long)]
    name: Option<String>,
}

/// Where a run's attempts are made, if not on this machine.
#[derive(Args, Default)]
#[command(next_help_heading = "Many machines")]
pub struct Workers {
    /// Hand the attempts to `abn worker` processes, through the Temporal server at HOST:PORT
    #[arg(long, value_name = "ADDR")]
    pub temporal: Option<String>,
    /// The task queue that they take work from [default: abn]
    #[arg(long, value_name = "NAME", requires = "temporal")]
    queue: Option<String>,
    /// How long a worker may be silent before others take up its attempts [default: 1m]
    #[arg(long, value_name = "TIME", requires = "temporal")]
    worker_timeout: Option<Time>,
}

#[cfg(not(feature = "temporal"))]
mod absent {
    use abn_run::{Options, Reason};
    use abn_store::Edition;
    use anyhow::{Result, bail};

    use crate::run::Prepared;
    use crate::{Global, Status};

    const ABSENT: &str = "this abn was built without Temporal\n\
        help: in abn's source folder, run `cargo install --path crates/abn --features temporal`";

    impl super::Worker {
        pub fn execute(&self, _: &Global) -> Result<Status> {
            bail!(ABSENT)
        }
    }

    impl super::Workers {
        pub fn run(&self, _: &str, _: &Prepared, _: Options) -> Result<(Edition, Option<Reason>)> {
            bail!(ABSENT)
        }
    }
}
