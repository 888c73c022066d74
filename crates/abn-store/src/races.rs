//! The logs of races.

use abn_core::Key;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::codec::{self, blob};
use crate::{Result, Store};

impl Store {
    pub fn log_race(&self, race: Key, entry: &impl Serialize) -> Result<()> {
        let mut insert = self.db.prepare_cached("INSERT INTO races (race, body) VALUES (?, ?)")?;
        insert.execute((blob(race), codec::json(entry)?))?;
        Ok(())
    }

    /// Oldest first.
    pub fn race_log<T: DeserializeOwned>(&self, race: Key) -> Result<Vec<T>> {
        let mut select = self.db.prepare("SELECT body FROM races WHERE race = ? ORDER BY id")?;
        select.query_and_then([blob(race)], |row| codec::parse(row, 0))?.collect()
    }
}
