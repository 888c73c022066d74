use anyhow::{Result, bail};
use clap::Args;

use crate::{Global, Status};

#[derive(Args)]
pub struct Consistency {}

impl Consistency {
    pub fn execute(&self, _: &Global) -> Result<Status> {
        bail!("`abn consistency` is not built yet")
    }
}
