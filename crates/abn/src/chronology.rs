use anyhow::{Result, bail};
use clap::Args;

use crate::{Global, Status};

#[derive(Args)]
pub struct Chronology {}

impl Chronology {
    pub fn execute(&self, _: &Global) -> Result<Status> {
        bail!("`abn chronology` is not built yet")
    }
}
