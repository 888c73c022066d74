//! Severe failures. One is enough to fail, so this check is a count and not a test.

use abn_core::{AND, Outcome, Severity};

use super::evidence::Row;
use super::{Blocker, Found, Judge, Ruling};

/// Whether it may have been a severe failure, for all that is known.
fn is_unrated(row: &Row) -> bool {
    row.outcome == Outcome::Error || (row.outcome == Outcome::Failed && row.severity.is_none())
}

/// Each of its categories, with the severity of the worst.
fn failures(row: &Row) -> impl Iterator<Item = (&str, Option<Severity>)> {
    row.category.as_deref().unwrap_or_default().split(AND).map(|kind| (kind, row.severity))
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
        let is_severe = |row: &&Row| row.passed() == Some(false) && row.severity >= Some(level);
        let mut known: Vec<_> = old.iter().filter(is_severe).flat_map(failures).collect();
        known.sort_unstable();
        known.dedup();
        let is_known = |new: (&str, _)| known.iter().any(|old| old.0 == new.0 && old.1 >= new.1);
        let is_new = |row: &&Row| !failures(row).all(is_known);
        let trials = self.trials(task);
        match trials.iter().filter(is_severe).filter(is_new).max_by_key(|row| row.severity) {
            Some(row) => {
                let ruling = Ruling::of(false, !old.iter().any(is_unrated));
                let category = row.category.as_deref().map(str::to_owned);
                Some(Blocker { severity: row.severity, category, ..self.blocker(task, ruling) })
            }
            None => (trials.is_empty() || trials.iter().any(is_unrated))
                .then(|| self.blocker(task, Ruling::Undecided)),
        }
    }
}
