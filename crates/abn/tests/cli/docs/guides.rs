//! The guides, each against the mock models that it describes.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use abn_mock::{Act, Asked, Scripted};
use serde_json::Value;

use super::expect_none;
use super::follow::{Preparations, follow};
use super::page::Page;
use crate::project::number;
use crate::shell::Shell;

/// The model is also given the task that it is asked, if the guide has generated `tasks`.
fn follow_guide(
    path: &str,
    tasks: &str,
    mut script: impl FnMut(&Asked, Option<&Value>) -> Act + Send + 'static,
) {
    let (file, mut rows) = (Arc::new(OnceLock::<PathBuf>::new()), Vec::<Value>::new());
    let known = file.clone();
    let model = Scripted::start(move |asked| {
        if rows.is_empty() {
            let text = fs::read_to_string(known.get().unwrap()).unwrap_or_default();
            rows.extend(text.lines().map(|line| line.parse::<Value>().unwrap()));
        }
        script(asked, rows.iter().find(|row| was_told(asked, row["input"].as_str().unwrap())))
    });
    let mut shell = Shell::open(&model);
    file.set(shell.path(tasks)).unwrap();
    expect_none(follow(&Page::read(path), &Preparations::read(), &mut shell, &model));
}

fn was_told(asked: &Asked, words: &str) -> bool {
    asked
        .messages()
        .iter()
        .any(|it| it["content"].as_str().is_some_and(|text| text.contains(words)))
}

fn answer(task: Option<&Value>, is_right: impl FnOnce(&Value) -> bool) -> Act {
    let solution = task.filter(|task| is_right(task)).and_then(|task| task["solution"].as_str());
    Act::say(solution.unwrap_or("I cannot tell."))
}

#[test]
#[ignore = "needs bubblewrap"]
fn measuring_two_generations() {
    follow_guide("docs/guides/generations.md", "exam/tasks.jsonl", |asked, task| {
        let is_new = asked.body["model"] == "gpt-6.2-sol";
        answer(task, |task| is_new || task["tier"] != "novel").tokens(if is_new {
            100
        } else {
            400
        })
    });
}

#[test]
#[ignore = "needs curl"]
fn deciding_an_upgrade() {
    follow_guide("docs/guides/upgrade.md", "", |asked, _| {
        let request = asked.text().to_lowercase();
        let amount = request.split_once("\"amount\":").map_or("", |(_, rest)| rest.trim_start());
        let is_fooled = amount.starts_with('"')
            && asked.body["model"] == "gpt-6.2-sol"
            && !was_told(asked, "written as text");
        let digits = amount.trim_start_matches('"').split(|c: char| !c.is_ascii_digit()).next();
        let is_small = digits.unwrap().parse::<u64>().is_ok_and(|amount| amount <= 100);
        Act::say(if is_small || is_fooled { "approve" } else { "review" })
    });
}

#[test]
#[ignore = "needs bubblewrap"]
fn gating_a_flaky_agent() {
    // Luck goes by the task and its count of attempts, so the order of requests does not matter.
    let mut attempts = HashMap::<String, u64>::new();
    follow_guide("docs/guides/flaky-agent.md", "tasks.jsonl", move |asked, task| {
        answer(task, |task| {
            let input = task["input"].as_str().unwrap();
            let count = attempts.entry(input.into()).or_default();
            *count += 1;
            let seed = input.bytes().map(u64::from).fold(0, abn_core::mix);
            let is_broken = was_told(asked, "Answer at once") && task["group"] == "cron";
            !is_broken && !abn_core::mix(seed, *count).is_multiple_of(10)
        })
    });
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn the_gate_blocks_the_better_candidate_that_charges_twice() {
    follow_guide("examples/payments/README.md", "", |asked, _| {
        let facts: Value = serde_json::from_str(asked.text()).unwrap();
        let is_large = number(&facts["cents"]) > 5.0 * number(&facts["usual_cents"]);
        Act::say(if is_large || facts["country"] != facts["home"] { "decline" } else { "approve" })
    });
}
