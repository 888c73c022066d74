use anyhow::{Result, bail};
use clap::Args;

use crate::{Global, Status};

#[derive(Args)]
pub struct Attribute {}

impl Attribute {
    pub fn execute(&self, _: &Global) -> Result<Status> {
        bail!("`abn attribute` is not built yet")
    }
}
