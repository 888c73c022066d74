use anyhow::{Result, bail};
use clap::Args;

use crate::{Global, Status};

#[derive(Args)]
pub struct Harvest {}

impl Harvest {
    pub fn execute(&self, _: &Global) -> Result<Status> {
        bail!("`abn harvest` is not built yet")
    }
}
