use anyhow::{Result, bail};
use clap::Args;

use crate::{Global, Status};

#[derive(Args)]
pub struct List {}

impl List {
    pub fn execute(&self, _: &Global) -> Result<Status> {
        bail!("`abn list` is not built yet")
    }
}
