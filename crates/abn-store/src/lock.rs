use std::fs::{File, TryLockError};
use std::path::Path;

use abn_core::Key;

use crate::{Result, Store};

pub(crate) const FOLDER: &str = "locks";

/// The sole right to something in a store. The operating system frees it even after a kill.
pub struct Lock {
    _file: File,
}

impl Lock {
    pub(crate) fn take(store: &Path, key: Key, on_wait: impl FnOnce()) -> Result<Self> {
        let file = File::create(store.join(FOLDER).join(key.to_string()))?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                on_wait();
                file.lock()?;
            }
            Err(TryLockError::Error(error)) => return Err(error.into()),
        }
        Ok(Self { _file: file })
    }
}

impl Store {
    /// Waits until no other process holds any of `keys`, calling `on_wait` if one does.
    pub fn lock(&self, mut keys: Vec<Key>, on_wait: impl Fn()) -> Result<Vec<Lock>> {
        // One order for everyone rules out deadlock.
        keys.sort_unstable();
        keys.dedup();
        keys.into_iter().map(|key| Lock::take(&self.folder, key, &on_wait)).collect()
    }
}
