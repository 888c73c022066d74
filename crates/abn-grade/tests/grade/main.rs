mod extraction;
mod math;
mod properties;
mod real;
mod rubric;
mod work;

use abn_core::{Extraction, Grade, Grader, Problem, Task};
use abn_grade::Rubric;
use serde_json::{Value, json};

fn try_rubric(answer: Value, graders: Value) -> Result<Rubric, Problem> {
    let answer: Option<Extraction> = serde_json::from_value(answer).unwrap();
    let graders: Vec<Grader> = serde_json::from_value(graders).unwrap();
    Rubric::new(answer.as_ref(), &graders)
}

fn rubric(grader: Value) -> Rubric {
    try_rubric(Value::Null, json!([grader])).unwrap()
}

fn of_type(kind: &str) -> Rubric {
    rubric(json!({"type": kind}))
}

fn task(target: impl Into<Value>) -> Task {
    Task { target: Some(target.into()), ..Task::default() }
}

fn answer(grade: &Grade) -> Option<&str> {
    grade.answer.as_ref().map(|answer| answer.text.as_str())
}

/// Each row is a target, a reply, and whether the reply is right.
#[track_caller]
fn assert_verdicts<T: Into<Value> + Clone>(rubric: &Rubric, rows: &[(T, &str, bool)]) {
    let wrong: Vec<_> = rows
        .iter()
        .filter_map(|(target, reply, right)| {
            let task = task(target.clone());
            rubric.check(&task).unwrap();
            let grade = rubric.grade(&task, reply);
            (grade.passed != *right).then(|| format!("{:?}, {reply:?}: {grade:?}", task.target))
        })
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
