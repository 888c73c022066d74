//! What a grader made of a source's attempts.

use std::collections::HashMap;

use abn_core::{Key, Subject};
use serde::{Deserialize, Serialize};

use crate::Question;

#[derive(Clone, Debug)]
pub struct Verdicts {
    pub question: Question,
    /// The systems, or their parts, that each have a quality of their own.
    pub groups: Vec<String>,
    pub attempts: Vec<Judged>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scale {
    /// What people write for a score of 1.
    pub top: f64,
    /// The least score that passes.
    pub pass: f64,
    /// Whether a score is a win, a tie or a loss against another reply.
    pub is_pairwise: bool,
}

#[derive(Clone, Debug)]
pub struct Judged {
    /// A position in [`Verdicts::groups`].
    pub group: usize,
    pub task: String,
    /// Its transcript's key may be left out while it has no label.
    pub attempt: Subject,
    /// Differs between any two attempts, and does not depend on the verdict.
    pub identity: Key,
    /// `None` if the grader gave no verdict, which is never a score.
    pub score: Option<f64>,
    pub passed: bool,
    /// It left nothing to grade, so its score of 0 is not the grader's doing.
    pub is_void: bool,
    /// Each judge's score with the reply shown first, and shown second.
    pub orders: Vec<[Option<f64>; 2]>,
    pub reason: String,
}

impl Judged {
    /// The score, if it is the grader's.
    pub(crate) fn verdict(&self) -> Option<f64> {
        self.score.filter(|_| !self.is_void)
    }
}

impl Scale {
    pub const PASS_OR_FAIL: Self = Self { top: 1.0, pass: 1.0, is_pairwise: false };
    pub const PAIRWISE: Self = Self { top: 1.0, pass: 0.75, is_pairwise: true };

    /// From worst to best.
    pub(crate) fn classes(self) -> &'static [&'static str] {
        if self.is_pairwise { &["loss", "tie", "win"] } else { &["fail", "pass"] }
    }

    pub(crate) fn passes(self, score: f64) -> bool {
        score >= self.pass - 1e-9
    }

    pub(crate) fn class(self, score: f64, passed: bool) -> usize {
        match self.is_pairwise {
            true => usize::from(score >= 0.5) + usize::from(score > 0.5),
            false => passed.into(),
        }
    }
}

impl Verdicts {
    /// Each attempt's share of its group's quality, in which every task counts the same.
    pub(crate) fn weights(&self) -> Vec<f64> {
        let mut tasks = vec![HashMap::<&str, f64>::new(); self.groups.len()];
        for it in self.attempts.iter().filter(|it| it.score.is_some()) {
            *tasks[it.group].entry(&it.task).or_default() += 1.0;
        }
        let weight = |it: &Judged| {
            let tasks = &tasks[it.group];
            it.score.map_or(0.0, |_| 1.0 / (tasks[&*it.task] * tasks.len() as f64))
        };
        self.attempts.iter().map(weight).collect()
    }
}
