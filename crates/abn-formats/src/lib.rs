//! Experiment files and task files.

mod error;
mod experiment;
pub mod records;
mod settings;
mod tasks;
mod yaml;

pub use error::{Error, Place};
pub use experiment::ExperimentFile;
pub use settings::read_settings;
pub use tasks::read_corpus;
