use anyhow::{Result, bail};
use clap::Args;

use crate::{Global, Status};

#[derive(Args)]
pub struct Generate {}

impl Generate {
    pub fn execute(&self, _: &Global) -> Result<Status> {
        bail!("`abn generate` is not built yet")
    }
}
