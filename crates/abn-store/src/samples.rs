//! The samples that were drawn for calibration, filed as labels are.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Result, Store, codec};

impl Store {
    pub fn add_sample(&self, source: &str, sample: &impl Serialize) -> Result<()> {
        let insert = "INSERT INTO samples (source, body) VALUES (?, ?)";
        self.db.execute(insert, (source, codec::json(sample)?))?;
        Ok(())
    }

    /// Oldest first.
    pub fn samples<T: DeserializeOwned>(&self, source: &str) -> Result<Vec<T>> {
        let mut select =
            self.db.prepare("SELECT body FROM samples WHERE source = ? ORDER BY id")?;
        select.query_and_then([source], |row| codec::parse(row, 0))?.collect()
    }
}
