use anyhow::{Result, bail};
use clap::Args;

use crate::{Global, Status};

#[derive(Args)]
pub struct Quarantine {}

impl Quarantine {
    pub fn execute(&self, _: &Global) -> Result<Status> {
        bail!("`abn quarantine` is not built yet")
    }
}
