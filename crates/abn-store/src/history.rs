//! The earlier runs of an experiment.

use abn_core::Key;

use crate::{Edition, Record, Result, Saved, Store, codec};

pub struct PastRun {
    pub edition: Edition,
    pub record: Record,
    roster: Key,
}

impl PastRun {
    /// Whether it only resumed `other`: the same pools, tasks and experiment, but for the cap.
    pub fn continues(&self, other: &Self) -> bool {
        let mut experiment = self.record.experiment.clone();
        experiment.max_cost = other.record.experiment.max_cost;
        (self.edition, self.roster) == (other.edition, other.roster)
            && self.record.twins == other.record.twins
            && experiment == other.record.experiment
    }
}

impl Store {
    /// Every run of an experiment, in all its editions, oldest first.
    pub fn history(&self, name: &str) -> Result<Vec<PastRun>> {
        let mut select = self.db.prepare(
            "SELECT e.id, e.salt, r.record, r.roster FROM runs r JOIN editions e ON e.id = r.edition
             WHERE e.name = ? ORDER BY e.id, r.id",
        )?;
        let runs = select.query_and_then([name], |row| {
            let salt = row.get::<_, Option<_>>(1)?.map(codec::key);
            Ok(PastRun {
                edition: Edition { id: row.get(0)?, salt },
                record: codec::parse(row, 2)?,
                roster: codec::key(row.get(3)?),
            })
        })?;
        runs.collect()
    }

    /// The run that stands for an experiment, without its roster, which may be large.
    pub fn last_run(&self, name: &str) -> Result<Option<PastRun>> {
        let Some(edition) = self.edition(name)? else {
            return Ok(None);
        };
        let latest = "SELECT record, roster FROM runs WHERE edition = ?
            ORDER BY record ->> 'is_pilot', id DESC LIMIT 1";
        self.db.query_row_and_then(latest, [edition.id], |row| {
            let (record, roster) = (codec::parse(row, 0)?, codec::key(row.get(1)?));
            Ok(Some(PastRun { edition, record, roster }))
        })
    }

    pub fn restore(&self, run: PastRun) -> Result<Saved> {
        Ok(Saved { edition: run.edition, record: run.record, roster: self.content(run.roster)? })
    }
}
