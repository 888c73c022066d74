use anyhow::{Result, bail};
use clap::Args;

use crate::{Global, Status};

#[derive(Args)]
pub struct Replay {}

impl Replay {
    pub fn execute(&self, _: &Global) -> Result<Status> {
        bail!("`abn replay` is not built yet")
    }
}
