//! The tasks that are left out of scores, and what the scores would be with them.

use abn_core::Quarantine;
use abn_stats::Estimate;
use serde::Serialize;

use crate::data::Data;

#[derive(Clone, Debug, Serialize)]
pub struct Quarantined {
    pub tasks: Vec<Held>,
    /// For each cell that has a score on any task.
    pub cells: Vec<Restored>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Held {
    pub task: String,
    #[serde(flatten)]
    pub quarantine: Quarantine,
}

#[derive(Clone, Debug, Serialize)]
pub struct Restored {
    pub cell: usize,
    /// Its quality as the report has it. `None` if all its tasks are in quarantine.
    pub without: Option<Estimate>,
    pub with: Estimate,
}

impl Quarantined {
    pub(crate) fn of(data: &Data) -> Option<Self> {
        let held = data.study.tasks.iter().filter_map(|task| {
            Some(Held { quarantine: task.quarantine.as_deref()?.clone(), task: task.id.clone() })
        });
        let tasks = Some(Vec::from_iter(held)).filter(|tasks| !tasks.is_empty())?;
        let all = Data::all(data.study, data.tally, data.scope).only(|task| task.variant.is_none());
        let restored = |cell| {
            let without = data.estimate(&data.quality(cell));
            Some(Restored { cell, without, with: all.estimate(&all.quality(cell))? })
        };
        Some(Self { tasks, cells: data.cells().filter_map(restored).collect() })
    }
}
