//! Experiments, their runs, and the tasks that they ran on.

use std::collections::BTreeMap;
use std::path::PathBuf;

use abn_core::{Experiment, Key, Task};
use jiff::Timestamp;
use rusqlite::{OptionalExtension, params};
use serde::{Deserialize, Serialize};

use crate::codec::{self, blob};
use crate::{Result, Store};

/// The runs of an experiment since it was last started afresh.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Edition {
    pub id: i64,
    /// Set by `--fresh`, to keep its pools apart from all earlier ones.
    pub salt: Option<Key>,
}

/// What it takes to understand or repeat a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub experiment: Experiment,
    pub started: Timestamp,
    pub abn_version: String,
    pub price_table: String,
    /// The commit that the experiment's folder was at.
    pub git_commit: Option<String>,
    /// It bought only a sample, and so does not stand for the experiment if another run can.
    pub is_pilot: bool,
    pub twins: Twins,
    /// Only if those files and the experiment decide its whole roster.
    pub fingerprint: Option<Fingerprint>,
}

/// Hashes of the bytes of the files that an experiment names, which are quicker to check than its tasks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fingerprint {
    /// Of its task files, and of its harnesses' and graders' files.
    pub files: Key,
    /// Of each folder that an image was built from.
    pub builds: BTreeMap<PathBuf, String>,
}

/// An experiment's tasks, with the keys under which their inputs, attempts and marks are filed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Roster {
    pub tasks: Vec<Task>,
    pub inputs: Vec<Key>,
    /// Recorded rather than worked out again, so that a later abn finds the same marks.
    pub rubrics: Vec<u64>,
    /// The same for the verifier, in the pools that it rates.
    pub verifier: u64,
    /// By system, a hash of its harness's files and sandbox.
    pub harnesses: BTreeMap<String, Key>,
    /// The id of each image, by its name or by a hash of what it was built from.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub images: BTreeMap<String, String>,
    /// Whether some graders need the agent's own sandbox, so that attempts cannot be cut.
    pub graded_in_place: bool,
}

/// By what their attempts have in common, the number of each system's pool. Systems that are
/// declared alike differ only in that.
pub type Twins = BTreeMap<Key, BTreeMap<String, u64>>;

/// An experiment as it was last run.
pub struct Saved {
    pub edition: Edition,
    pub record: Record,
    pub roster: Roster,
}

impl Store {
    pub fn names(&self) -> Result<Vec<String>> {
        let mut names = self.db.prepare("SELECT DISTINCT name FROM editions ORDER BY name")?;
        Ok(names.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    pub fn edition(&self, name: &str) -> Result<Option<Edition>> {
        // A fresh start that bought nothing does not push aside what was paid for.
        let latest = "SELECT id, salt FROM editions e WHERE name = ?
            ORDER BY salt IS NULL OR EXISTS (
                SELECT 1 FROM runs r CROSS JOIN calls c ON c.id BETWEEN r.id << 32 AND (r.id << 32) + 0xffffffff
                WHERE r.edition = e.id AND c.standing != 1
            ) DESC, id DESC LIMIT 1";
        let read = |row: &rusqlite::Row<'_>| {
            Ok(Edition { id: row.get(0)?, salt: row.get::<_, Option<_>>(1)?.map(codec::key) })
        };
        Ok(self.db.query_row(latest, [name], read).optional()?)
    }

    pub fn add_edition(&self, name: &str, salt: Option<Key>) -> Result<Edition> {
        let insert = "INSERT INTO editions (name, salt) VALUES (?, ?)";
        self.db.execute(insert, params![name, salt.map(blob)])?;
        Ok(Edition { id: self.db.last_insert_rowid(), salt })
    }

    /// Returns the run's id.
    pub fn add_run(&self, edition: Edition, record: &Record, roster: &Roster) -> Result<i64> {
        let roster = serde_json::to_vec(roster)?;
        let key = Key::of_bytes(&roster);
        self.put_bytes(key, &roster)?;
        let insert = "INSERT INTO runs (edition, record, roster) VALUES (?, ?, ?)";
        self.db.execute(insert, params![edition.id, codec::json(record)?, blob(key)])?;
        Ok(self.db.last_insert_rowid())
    }

    pub fn saved(&self, name: &str) -> Result<Option<Saved>> {
        self.last_run(name)?.map(|run| self.restore(run)).transpose()
    }
}
