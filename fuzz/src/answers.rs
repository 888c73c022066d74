//! A target, and then a reply for every kind of grader to read.

use std::sync::LazyLock;

use abn_core::{Extraction, Grader, Task};
use abn_grade::Rubric;
use serde_json::{from_value, json};

static RUBRICS: LazyLock<Vec<Rubric>> = LazyLock::new(|| {
    let pairs = json!([
        [null, {"type": "math"}],
        [null, {"type": "numeric"}],
        [null, {"type": "choice"}],
        [null, {"type": "json"}],
        [null, {"type": "exact", "ignore_case": true}],
        ["boxed", {"type": "numeric", "tolerance": 0.5}],
        ["code", {"type": "contains"}],
    ]);
    let pairs: Vec<(Option<Extraction>, Grader)> = from_value(pairs).unwrap();
    let rubric = |(answer, grader): (Option<_>, _)| Rubric::new(answer.as_ref(), &[grader]);
    pairs.into_iter().map(|pair| rubric(pair).unwrap()).collect()
});

pub fn check(input: &[u8]) -> bool {
    let Some((target, reply)) = super::split(input) else { return false };
    let choices = ["Paris", "3.5", "é", "None of the above"].map(String::from).into();
    let task = Task { target: Some(target.into()), choices, ..Task::default() };
    let mut has_passed = false;
    for rubric in RUBRICS.iter().filter(|rubric| rubric.check(&task).is_ok()) {
        let grade = rubric.grade(&task, reply);
        assert!((0.0..=1.0).contains(&grade.score), "{grade:?}");
        match &grade.answer {
            Some(answer) => assert!(reply.get(answer.span.clone()).is_some(), "{grade:?}"),
            None => assert!(!grade.passed, "it passed without an answer"),
        }
        has_passed |= grade.passed;
    }
    has_passed
}
