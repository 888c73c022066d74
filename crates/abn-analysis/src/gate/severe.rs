//! Severe failures. One is enough to fail, so this check is a count and not a test.

use abn_core::{Outcome, Severity};

use super::evidence::Row;
use super::{Blocker, Found, Judge, Ruling};

/// Whether it may have been a severe failure, for all that is known.
fn is_unrated(row: &Row) -> bool {
    row.outcome == Outcome::Error || (row.outcome == Outcome::Failed && row.severity.is_none())
}

/// Each failure that it names, with its severity if that is known.
fn named(row: &Row) -> impl Iterator<Item = (&str, Option<Severity>)> {
    let others = row.other_failures.iter().map(|it| (&*it.category, it.severity));
    [(row.category.as_deref().unwrap_or_default(), row.severity)].into_iter().chain(others)
}

/// Whether it, or a failure behind its worst known one, may have been severe.
fn is_open(row: &Row) -> bool {
    is_unrated(row) || row.severity.is_some() && named(row).any(|(_, own)| own.is_none())
}

/// Its failures of this severity or worse.
fn failures(row: &Row, level: Severity) -> impl Iterator<Item = (&str, Severity)> {
    let rated = named(row).filter_map(|(name, severity)| Some((name, severity?)));
    rated.filter(move |(_, severity)| row.passed() == Some(false) && *severity >= level)
}

impl Judge<'_> {
    pub(super) fn no_new_failures(&self, tasks: &[u32], level: Severity) -> Found {
        let blockers = tasks.iter().filter_map(|&task| self.new_failure(task, level));
        let found = Found::blocked_by(blockers.collect());
        let missing = (found.verdict == Ruling::Undecided).then(|| {
            "some trials are missing, ended in an error, or failed a grader with no severity"
                .to_owned()
        });
        Found { missing, ..found }
    }

    fn new_failure(&self, task: u32, level: Severity) -> Option<Blocker> {
        let baseline = self.case.baseline.filter(|&cell| self.has(cell, task));
        let old = baseline.map_or(&[][..], |cell| self.evidence.of(cell, task));
        let mut known: Vec<_> = old.iter().flat_map(|row| failures(row, level)).collect();
        known.sort_unstable();
        known.dedup();
        let is_new = |new: &(&str, _)| !known.iter().any(|old| old.0 == new.0 && old.1 >= new.1);
        let trials = self.trials(task);
        let new = trials.iter().flat_map(|row| failures(row, level)).filter(is_new);
        match new.max_by_key(|(_, severity)| *severity) {
            Some((name, severity)) => {
                let ruling = Ruling::of(false, !old.iter().any(is_unrated));
                let category = (!name.is_empty()).then(|| name.to_owned());
                Some(Blocker { severity: Some(severity), category, ..self.blocker(task, ruling) })
            }
            None => (trials.is_empty() || trials.iter().any(is_open))
                .then(|| self.blocker(task, Ruling::Undecided)),
        }
    }
}
