//! The embedded model: a Llama or Qwen2 from Hugging Face or a folder, run on this machine's CPU.

mod batch;
mod chat;
mod config;
mod engine;
mod files;
mod hub;
mod network;
mod product;
mod prompt;
mod sampling;
#[cfg(test)]
mod tests;
mod weights;

use std::fmt::Display;
use std::path::{Path, PathBuf};

pub use engine::Engine;
pub use files::Files;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Download(String),
    #[error("{}: {cause}", .path.display())]
    File { path: PathBuf, cause: String },
    #[error("bad `params` for a local model: {0}")]
    Params(String),
    /// The model cannot take this request, and may take others.
    #[error("{0}")]
    Request(String),
    #[error("the local model failed: {0}")]
    Compute(String),
}

impl Error {
    fn file(path: &Path, cause: impl Display) -> Self {
        Self::File { path: path.to_owned(), cause: cause.to_string() }
    }

    fn compute(cause: impl Display) -> Self {
        Self::Compute(cause.to_string())
    }
}

impl From<candle_core::Error> for Error {
    fn from(error: candle_core::Error) -> Self {
        Self::compute(error)
    }
}

/// Names the file that a failure is about.
trait InFile<T> {
    fn in_file(self, path: &Path) -> Result<T, Error>;
}

impl<T, E: Display> InFile<T> for Result<T, E> {
    fn in_file(self, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::file(path, cause))
    }
}
