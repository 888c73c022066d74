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

    pub fn restore(&self, run: PastRun) -> Result<Saved> {
        Ok(Saved { edition: run.edition, record: run.record, roster: self.content(run.roster)? })
    }
}
