use anyhow::{Result, bail};
use clap::Args;

use crate::{Global, Status};

#[derive(Args)]
pub struct Audit {}

impl Audit {
    pub fn execute(&self, _: &Global) -> Result<Status> {
        bail!("`abn audit` is not built yet")
    }
}
