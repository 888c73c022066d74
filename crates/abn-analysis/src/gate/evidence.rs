use std::sync::Arc;

use abn_core::{OtherFailures, Outcome, Severity, Trial};
use abn_stats::Bias;
use rustc_hash::FxHashMap;

use crate::Tally;

/// What a gate needs of the trials. Sums are not enough: a test that may be stopped at any time
/// has to know which trial came when.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub(super) tally: Tally,
    /// By cell and task, in the order of their numbers.
    rows: FxHashMap<(u32, u32), Vec<Row>>,
}

#[derive(Clone, Debug)]
pub(super) struct Row {
    number: u64,
    pub outcome: Outcome,
    pub seconds: Option<f64>,
    pub severity: Option<Severity>,
    pub category: Option<Arc<str>>,
    pub other_failures: OtherFailures,
    pub is_attributed: bool,
}

impl Row {
    /// `None` for an error.
    pub fn passed(&self) -> Option<bool> {
        (self.outcome != Outcome::Error).then_some(self.outcome == Outcome::Passed)
    }
}

impl Evidence {
    pub fn add(&mut self, trial: &Trial) {
        self.tally.add(trial);
        let is_scored = trial.score.is_some_and(|score| (0.0..=1.0).contains(&score));
        let rows = self.rows.entry((trial.cell as u32, trial.task as u32));
        let rows = rows.or_insert_with(|| Vec::with_capacity(1));
        let row = Row {
            number: trial.number,
            outcome: if is_scored { trial.outcome } else { Outcome::Error },
            seconds: trial.cost.seconds,
            severity: trial.severity,
            category: trial.failure_category.clone(),
            other_failures: trial.other_failures.clone(),
            is_attributed: false,
        };
        rows.insert(rows.partition_point(|other| other.number <= row.number), row);
    }

    /// See [`Tally::calibrate`].
    pub fn calibrate<'a>(&mut self, biases: impl IntoIterator<Item = &'a Bias>) {
        self.tally.calibrate(biases);
    }

    /// Notes that the cause of a trial's failure is known. The trial has been added.
    pub fn attribute(&mut self, trial: &Trial) {
        if let Some(rows) = self.rows.get_mut(&(trial.cell as u32, trial.task as u32))
            && let Ok(place) = rows.binary_search_by_key(&trial.number, |row| row.number)
        {
            rows[place].is_attributed = true;
        }
    }

    pub(super) fn of(&self, cell: usize, task: u32) -> &[Row] {
        self.rows.get(&(cell as u32, task)).map_or(&[], Vec::as_slice)
    }
}
