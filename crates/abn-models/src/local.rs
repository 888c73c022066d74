//! The embedded model as a provider.

use std::path::Path;

use abn_core::{Model, Problem, Reply, Request};
use abn_local::{Engine, Error, Files};

use crate::{Failure, FailureKind};

pub async fn resolve(
    model: &mut Model,
    base: &Path,
    notify: &(dyn Fn(&str) + Send + Sync),
) -> Result<(), Problem> {
    let files = Files::fetch(&model.name, base, notify).await.map_err(problem)?;
    model.weights.get_or_insert(files.weights() as f64);
    let found = files.version();
    model.version = Some(match model.version.take() {
        // A stored experiment has been resolved before.
        Some(version) if version.ends_with(&found) => version,
        Some(version) => format!("{version}+{found}"),
        None => found,
    });
    Ok(())
}

pub fn needs_download(model: &Model, base: &Path) -> bool {
    Files::need_download(&model.name, base)
}

#[derive(Debug)]
pub struct Local {
    engine: Engine,
    output_cap: Option<u64>,
}

impl Local {
    pub async fn new(model: &Model, base: &Path) -> Result<Self, Problem> {
        let files = Files::fetch(&model.name, base, &|_| {}).await.map_err(problem)?;
        Ok(Self {
            engine: Engine::new(files, &model.sent_params()).map_err(problem)?,
            output_cap: model.output_cap(),
        })
    }

    pub async fn send(&self, request: &Request) -> Result<Reply, Failure> {
        let request = Request {
            max_output_tokens: request.max_output_tokens.or(self.output_cap),
            ..request.clone()
        };
        self.engine.send(&request).await.map_err(|error| {
            let kind = match error {
                Error::Request(_) => FailureKind::Rejected,
                _ => FailureKind::Fatal,
            };
            Failure::new(kind, error.to_string())
        })
    }
}

fn problem(error: Error) -> Problem {
    let (key, fix) = match error {
        Error::Params(_) => ("params", "correct or remove that parameter"),
        Error::Download(_) => {
            ("name", "check the name and the network, or name a folder that holds the model")
        }
        _ => {
            ("name", "name a Llama or Qwen2 model in safetensors, or run this one behind a server")
        }
    };
    Problem::new(key, error.to_string(), fix)
}
