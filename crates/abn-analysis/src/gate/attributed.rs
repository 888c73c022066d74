//! Failures with no known cause. Like severe ones, they are counted and not tested.

use super::{Found, Judge, Ruling};

impl Judge<'_> {
    pub(super) fn all_attributed(&self, tasks: &[u32]) -> Found {
        let blockers = tasks.iter().filter_map(|&task| {
            let trials = self.trials(task);
            let is_open = trials.iter().any(|row| row.passed() != Some(true) && !row.is_attributed);
            (is_open || trials.is_empty()).then(|| self.blocker(task, Ruling::of(false, is_open)))
        });
        let found = Found::blocked_by(blockers.collect());
        let missing =
            (found.verdict == Ruling::Undecided).then(|| "some trials are missing".into());
        Found { missing, ..found }
    }
}
