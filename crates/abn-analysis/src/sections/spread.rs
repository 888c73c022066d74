//! How scores vary, and what they are made of.

use std::collections::BTreeMap;

use abn_stats::Estimate;
use rustc_hash::FxHashSet;
use serde::Serialize;

use super::Measure;
use crate::Thresholds;
use crate::data::{Data, SHARE};
use crate::series::{Point, Series};

pub(super) const NO_REPEATS: &str = "it needs two or more scored trials of every task";

#[derive(Clone, Debug, Serialize)]
pub struct Spread {
    pub cell: usize,
    /// The standard deviation of one task's score across its repeats.
    pub task_deviation: Measure,
    /// The standard deviation of quality across runs of one trial a task.
    pub run_deviation: Measure,
    pub thresholds: Thresholds,
    /// The chance that a trial's score is catastrophic, or of high quality.
    pub catastrophic: Measure,
    pub high_quality: Measure,
}

#[derive(Clone, Debug, Serialize)]
pub struct Dimensions {
    pub cell: usize,
    /// The mean score on each dimension that a grader names. Unless one names `robust`, that is
    /// the share of tasks passed on every trial and variant.
    pub scores: BTreeMap<String, Estimate>,
}

impl Data<'_> {
    /// Of one trial's score on each task. `None` unless every task was repeated.
    pub(super) fn variances(&self, cell: usize) -> Option<Series> {
        self.quality(cell).rerun_variance()?;
        Some(self.series(cell, (0.0, 0.5), |_, slot| slot.variance().map(Point::plain)))
    }

    pub(super) fn spread(&self, cell: usize) -> Spread {
        let variances = self.variances(cell).unwrap_or_default();
        let deviation = self.estimate(&variances).map(|variance| variance.map(f64::sqrt));
        let tasks = variances.points.len() as f64;
        let share = |series| Measure::or(self.estimate(&series), "there is no score");
        Spread {
            cell,
            task_deviation: Measure::or(deviation, NO_REPEATS),
            run_deviation: Measure::or(
                deviation.map(|deviation| deviation.map(|d| d / tasks.sqrt())),
                NO_REPEATS,
            ),
            thresholds: self.tally.thresholds,
            catastrophic: share(self.rate(cell, |slot| slot.catastrophic)),
            high_quality: share(self.rate(cell, |slot| slot.high_quality)),
        }
    }

    pub(super) fn dimensions(&self, cell: usize) -> Dimensions {
        let failed = self.sums(cell).slots.iter().filter(|slot| slot.passed < slot.scored());
        let failed = failed.map(|slot| self.task(slot.task)).filter(|it| it.quarantine.is_none());
        let brittle: FxHashSet<&str> =
            failed.map(|task| &**task.variant.as_ref().map_or(&task.id, |it| &it.of)).collect();
        let robust = self.series(cell, SHARE, |_, slot| {
            Some(Point::plain((!brittle.contains(&*self.task(slot.task).id)).into()))
        });
        let named = self
            .sums(cell)
            .dimensions
            .iter()
            .map(|(name, column)| (&**name, self.column(cell, column, SHARE)));
        let all = [("robust", robust)].into_iter().chain(named);
        Dimensions {
            cell,
            scores: all
                .filter_map(|(name, series)| Some((name.to_owned(), self.estimate(&series)?)))
                .collect(),
        }
    }
}
