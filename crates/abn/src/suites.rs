use anyhow::{Result, bail};
use clap::Args;

use crate::{Global, Status};

#[derive(Args)]
pub struct Suites {}

impl Suites {
    pub fn execute(&self, _: &Global) -> Result<Status> {
        bail!("`abn suites` is not built yet")
    }
}
