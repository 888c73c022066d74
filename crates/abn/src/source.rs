//! An experiment as a source, in the store that the flags name.

use std::path::{Path, PathBuf};

pub use abn_sources::{Source, is_experiment_file};

use crate::Global;

impl abn_sources::Stores for Global {
    fn store(&self, folder: &Path) -> PathBuf {
        Global::store(self, folder)
    }
}
