//! From each grader's result to one score.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use abn_core::{Check, Grader, OtherFailure, OtherFailures, Severity, WRONG};

/// One grader's result. A grader that broke has none, so negation cannot turn it into a pass.
#[derive(Clone, Copy, Debug)]
pub struct Mark<'a> {
    pub grader: &'a Grader,
    /// From 0 to 1.
    pub score: f64,
    pub passed: bool,
    /// Whether there was nothing to check.
    pub is_void: bool,
}

impl<'a> Mark<'a> {
    /// Takes the result of the grader's check, and applies its `not`.
    pub fn new(grader: &'a Grader, score: f64, passed: bool) -> Self {
        Self {
            grader,
            score: if grader.not { 1.0 - score } else { score },
            passed: passed != grader.not,
            is_void: false,
        }
    }

    /// With nothing to check, even a negated grader fails: silence must not score.
    pub fn unanswered(grader: &'a Grader) -> Self {
        Self { grader, score: 0.0, passed: false, is_void: true }
    }
}

#[derive(Clone, Debug)]
pub struct Combined {
    pub score: f64,
    pub passed: bool,
    /// That of the worst failure, as is `severity`.
    pub category: Option<String>,
    pub severity: Option<Severity>,
    pub other_failures: OtherFailures,
}

/// Passes if every grader that counts does. The score is the lowest one or, once any grader has
/// a weight, the weighted mean, which a failed `must_pass` grader takes to 0.
pub fn combine(marks: &[Mark<'_>]) -> Combined {
    let counted = || marks.iter().filter(|mark| counts(mark.grader));
    let failed = || counted().filter(|mark| !mark.passed);
    let score = if failed().any(|mark| mark.grader.must_pass) {
        0.0
    } else if counted().any(|mark| mark.grader.weight > Some(0.0)) {
        let sum = |of: fn(&Mark) -> f64| -> f64 {
            counted().map(|mark| weight(mark.grader) * of(mark)).sum()
        };
        sum(|mark| mark.score) / sum(|_| 1.0)
    } else {
        counted().map(|mark| mark.score).fold(1.0, f64::min)
    };
    // Silence is not what a negated grader forbids.
    let shown = failed().filter(|mark| !(mark.is_void && mark.grader.not));
    let mut shown: Vec<_> = shown.map(|mark| mark.grader).collect();
    shown.sort_by_key(|grader| Reverse((grader.severity, grader.category.is_some())));
    Combined {
        score,
        passed: failed().next().is_none(),
        category: shown.first().and_then(|worst| worst.category.clone()),
        severity: shown.first().and_then(|worst| worst.severity),
        other_failures: other_failures(&shown),
    }
}

/// Those after the worst, which comes first, if that has a severity. A category is named once at
/// its worst, and once more if a grader gives it no severity.
fn other_failures(failed: &[&Grader]) -> OtherFailures {
    fn kind(grader: &Grader) -> (&str, bool) {
        (grader.category.as_deref().unwrap_or(WRONG), grader.severity.is_some())
    }
    let is_new = |&place: &usize| failed[..place].iter().all(|it| kind(it) != kind(failed[place]));
    let others = (1..failed.len()).filter(|_| failed[0].severity.is_some()).filter(is_new);
    let other = |it: &Grader| OtherFailure { category: kind(it).0.into(), severity: it.severity };
    Vec::from_iter(others.map(|place| other(failed[place]))).into()
}

/// How severe it is to give no answer: as severe as failing the graders that ask for one.
pub fn severity_of_silence(graders: &[Grader]) -> Option<Severity> {
    let asks = |it: &&Grader| it.check.is_of_answer() || matches!(it.check, Check::Judge { .. });
    graders
        .iter()
        .filter(asks)
        .filter(|it| counts(it) && !it.not)
        .filter_map(|it| it.severity)
        .max()
}

/// The score of each dimension: its graders, combined on their own.
pub fn dimensions<'a>(marks: &[Mark<'a>]) -> BTreeMap<&'a str, f64> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for mark in marks {
        if let Some(dimension) = mark.grader.dimension.as_deref() {
            groups.entry(dimension).or_default().push(*mark);
        }
    }
    let score = |marks: &[Mark]| match marks.iter().any(|mark| counts(mark.grader)) {
        true => combine(marks).score,
        false => marks.iter().map(|mark| mark.score).fold(1.0, f64::min),
    };
    groups.into_iter().map(|(dimension, marks)| (dimension, score(&marks))).collect()
}

/// A grader of weight 0 only observes, unless it must pass.
pub fn counts(grader: &Grader) -> bool {
    grader.must_pass || weight(grader) > 0.0
}

/// A `must_pass` grader is a gate, and earns nothing unless it is given a weight.
fn weight(grader: &Grader) -> f64 {
    grader.weight.unwrap_or(if grader.must_pass { 0.0 } else { 1.0 })
}
