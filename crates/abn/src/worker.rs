use anyhow::{Result, bail};
use clap::Args;

use crate::{Global, Status};

#[derive(Args)]
pub struct Worker {}

impl Worker {
    pub fn execute(&self, _: &Global) -> Result<Status> {
        bail!("`abn worker` is not built yet")
    }
}
