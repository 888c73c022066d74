//! Exams with planted faults, fair ones, and public ones with known flaws.

mod answers;
mod logs;
mod public;
mod work;

use std::collections::BTreeSet;

use abn_mock::{Act, Asked, Scripted};
use serde_json::{Value, json};

use crate::project::{Project, model, number};

fn audit(project: &Project, arguments: &str) -> Value {
    project.abn(&format!("audit --json {arguments}")).json(0)
}

/// Each finding, as `task check`. Those of the whole run have the task `*`.
fn found(audit: &Value) -> BTreeSet<String> {
    let suspects = audit["tasks"].as_array().unwrap().iter();
    let all = suspects.map(|it| (it["task"].as_str().unwrap(), &it["findings"]));
    let mut found = BTreeSet::new();
    for (task, findings) in all.chain([("*", &audit["exam"])]) {
        for finding in findings.as_array().unwrap() {
            assert!(finding["evidence"].as_str() > Some("") && finding["fix"].as_str() > Some(""));
            assert!(number(&finding["shift"]["by"]).abs() <= 1.0);
            found.insert(format!("{task} {}", finding["check"].as_str().unwrap()));
        }
    }
    found
}

/// All of these were found, and no other task is suspect.
#[track_caller]
fn expect(audit: &Value, planted: &[&str]) {
    let found = found(audit);
    let task = |finding: &str| finding.split(' ').next().unwrap().to_owned();
    let missed: Vec<_> = planted.iter().filter(|it| !found.contains(**it)).collect();
    let is_false = |it: &&String| match task(it).as_str() {
        "*" => !planted.contains(&it.as_str()),
        own => planted.iter().all(|planted| task(planted) != own),
    };
    let false_alarms: Vec<_> = found.iter().filter(is_false).collect();
    assert!(missed.is_empty() && false_alarms.is_empty(), "{missed:?} {false_alarms:?}\n{audit:#}");
}

fn finding<'a>(audit: &'a Value, task: &str, check: &str) -> &'a Value {
    let suspect = audit["tasks"].as_array().unwrap().iter().find(|it| it["task"] == task).unwrap();
    suspect["findings"].as_array().unwrap().iter().find(|it| it["check"] == check).unwrap()
}

fn needs<'a>(audit: &'a Value, check: &str) -> &'a Value {
    &audit["checks"].as_array().unwrap().iter().find(|it| it["check"] == check).unwrap()["needs"]
}

/// Every task's input starts with its id and a colon.
fn id_of(asked: &Asked) -> String {
    asked.messages()[0]["content"].as_str().unwrap().split(':').next().unwrap().to_owned()
}
