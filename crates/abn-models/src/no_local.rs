//! Takes the place of `local.rs` in a build without the embedded model.

use std::path::Path;

use abn_core::{Model, Problem, Reply, Request};

use crate::Failure;

pub async fn resolve(
    model: &mut Model,
    base: &Path,
    _: &(dyn Fn(&str) + Send + Sync),
) -> Result<(), Problem> {
    Local::new(model, base).await.map(drop)
}

pub fn needs_download(_: &Model, _: &Path) -> bool {
    false
}

#[derive(Debug)]
pub enum Local {}

impl Local {
    pub async fn new(_: &Model, _: &Path) -> Result<Self, Problem> {
        Err(Problem::new(
            "provider",
            "this build of abn has no embedded model",
            "build it with the `local` feature, or run the model behind a server",
        ))
    }

    pub async fn send(&self, _: &Request) -> Result<Reply, Failure> {
        match *self {}
    }
}
