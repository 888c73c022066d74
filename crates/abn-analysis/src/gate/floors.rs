//! The checks that need no baseline. They speak of exactly these tasks, and hold however often
//! they are looked at as repeats are added.

use std::collections::BTreeMap;

use abn_stats::{Estimate, is_shown_above, is_shown_below, running_rate};

use super::evidence::Row;
use super::{Found, Judge, Ruling};
use crate::Correction;

/// The chance of ever passing a rate at its floor, and that of ever failing one.
const RISK: f64 = 0.05;

#[derive(Default)]
struct Counts {
    hits: u64,
    unknown: u64,
    all: u64,
}

impl Counts {
    fn of(results: impl Iterator<Item = Option<bool>>) -> Self {
        results.fold(Self::default(), |sum, result| Self {
            hits: sum.hits + u64::from(result == Some(true)),
            unknown: sum.unknown + u64::from(result.is_none()),
            all: sum.all + 1,
        })
    }

    /// To pass, each of `several` must; but any one can fail, so they share that risk.
    fn ruling(&self, floor: f64, several: usize) -> Ruling {
        Ruling::of(
            is_shown_above(self.hits, self.all, floor, RISK),
            is_shown_below(self.hits + self.unknown, self.all, floor, RISK / several as f64),
        )
    }

    fn against(&self, floor: f64) -> Found {
        let rate = |hits| running_rate(hits, self.all, RISK);
        let known = self.all - self.unknown;
        let ends = rate(self.hits).zip(rate(self.hits + self.unknown)).filter(|_| known > 0);
        let figure = ends.map(|(worst, best)| Estimate {
            mean: self.hits as f64 / known as f64,
            low: worst.low,
            high: best.high,
        });
        Found { verdict: self.ruling(floor, 1), figure, ..Found::default() }
    }
}

impl Judge<'_> {
    /// Whether `is_hit` holds for all of each run of `k` trials. Every task must weigh the same, so
    /// each counts with as many trials as the median task has, and those it lacks are unknown.
    fn rounds(&self, k: usize, is_hit: impl Fn(&Row) -> Option<bool>) -> Counts {
        let mut counts: Vec<_> = self.tasks.iter().map(|&task| self.trials(task).len()).collect();
        counts.sort_unstable();
        let rounds = counts[counts.len() / 2] / k;
        let result = |task: u32, round: usize| {
            let places = round * k..(round + 1) * k;
            let run = Counts::of(places.map(|place| is_hit(self.trials(task).get(place)?)));
            let has_miss = run.hits + run.unknown < run.all;
            (has_miss || run.unknown == 0).then_some(!has_miss)
        };
        let places = self.tasks.iter().flat_map(|&task| (0..rounds).map(move |at| (task, at)));
        Counts::of(places.map(|(task, round)| result(task, round)))
    }

    pub(super) fn pass_rate(&self, floor: f64) -> Found {
        let (found, cell) = (self.pass_all(1, floor), self.case.candidate);
        // The bias is of the quality, which part scores set apart from the pass rate.
        let is_rate = self.data.slots(cell).all(|(_, slot)| slot.total == f64::from(slot.passed));
        let bias = self.data.bias(cell).own().filter(|_| is_rate);
        let correction =
            found.figure.zip(bias).map(|(rate, bias)| Correction::new(rate, bias, 0.0));
        let corrected = correction.and_then(Correction::decisive);
        let verdict = corrected.map(|rate| Ruling::of(rate.low > floor, rate.high < floor));
        Found { verdict: verdict.unwrap_or(found.verdict), correction, ..found }
    }

    pub(super) fn pass_all(&self, k: usize, floor: f64) -> Found {
        self.rounds(k, Row::passed).against(floor)
    }

    pub(super) fn p99(&self, limit: f64) -> Found {
        let rows = self.tasks.iter().flat_map(|&task| self.trials(task));
        if rows.into_iter().all(|row| row.seconds.is_none()) {
            return Found::lacking("the trials do not record their time");
        }
        self.rounds(1, |row| row.passed().and(row.seconds).map(|time| time <= limit)).against(0.99)
    }

    pub(super) fn task_floors(&self, common: Option<f64>, own: &BTreeMap<String, f64>) -> Found {
        let floor =
            |&task: &u32| Some((task, own.get(&self.data.task(task).id).copied().or(common)?));
        let floors: Vec<_> = self.tasks.iter().filter_map(floor).collect();
        let named = floors.iter().filter(|(task, _)| own.contains_key(&self.data.task(*task).id));
        let is_whole = named.count() == own.len();
        let blockers = floors.iter().filter_map(|&(task, floor)| {
            let counts = Counts::of(self.trials(task).iter().map(Row::passed));
            let ruling = counts.ruling(floor, floors.len());
            (ruling != Ruling::Pass).then(|| self.blocker(task, ruling))
        });
        let mut blockers: Vec<_> = blockers.collect();
        blockers.sort_by_key(|task| task.passed);
        match Found::blocked_by(blockers) {
            found if is_whole || found.verdict == Ruling::Fail => found,
            _ => Found::lacking("a task that has a floor was not run, or does not count"),
        }
    }
}
