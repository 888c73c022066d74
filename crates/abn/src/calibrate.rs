use anyhow::{Result, bail};
use clap::Args;

use crate::{Global, Status};

#[derive(Args)]
pub struct Calibrate {}

impl Calibrate {
    pub fn execute(&self, _: &Global) -> Result<Status> {
        bail!("`abn calibrate` is not built yet")
    }
}
