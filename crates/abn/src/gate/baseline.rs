//! Saved baselines, which are also read as sources.

pub use abn_sources::baseline::{is_baseline, system, text};
