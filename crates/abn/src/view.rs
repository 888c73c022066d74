use anyhow::{Result, bail};
use clap::Args;

use crate::{Global, Status};

#[derive(Args)]
pub struct View {}

impl View {
    pub fn execute(&self, _: &Global) -> Result<Status> {
        bail!("`abn view` is not built yet")
    }
}
