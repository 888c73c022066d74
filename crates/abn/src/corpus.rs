use anyhow::{Result, bail};
use clap::Args;

use crate::{Global, Status};

#[derive(Args)]
pub struct Corpus {}

impl Corpus {
    pub fn execute(&self, _: &Global) -> Result<Status> {
        bail!("`abn corpus` is not built yet")
    }
}
