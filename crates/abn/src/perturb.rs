use anyhow::{Result, bail};
use clap::Args;

use crate::{Global, Status};

#[derive(Args)]
pub struct Perturb {}

impl Perturb {
    pub fn execute(&self, _: &Global) -> Result<Status> {
        bail!("`abn perturb` is not built yet")
    }
}
