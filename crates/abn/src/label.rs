use anyhow::{Result, bail};
use clap::Args;

use crate::{Global, Status};

#[derive(Args)]
pub struct Label {}

impl Label {
    pub fn execute(&self, _: &Global) -> Result<Status> {
        bail!("`abn label` is not built yet")
    }
}
