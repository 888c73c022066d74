use std::collections::HashSet;
use std::fs;

use abn_core::{Perturbation, Task, TaskRow};
use abn_formats::ExperimentFile;
use abn_mock::{Act, Scripted};
use serde_json::{Value, json};

use super::{looker, tool};
use crate::project::Project;

fn order(n: u64) -> Value {
    let event =
        |k: u64| json!({"event_id": n * 10 + k, "at": k, "cents": n * 7 + k, "paid": k > 0});
    json!({"order": n, "city": format!("c{}", n % 5), "events": [event(0), event(1), event(2)]})
}

fn orders(server: &Scripted, tasks: u64, perturb: Value) -> Project {
    let mut project = Project::new(&server.base_url, 0);
    let row = |n| json!({"id": format!("t{n}"), "input": order(n).to_string(), "target": n});
    project.tasks((0..tasks).map(row));
    project.experiment["tasks"][0]["perturb"] = perturb;
    project.experiment["graders"] = json!({"type": "exact", "severity": "high"});
    project
}

fn variants(project: &Project) -> Vec<TaskRow> {
    project.write("abn.yaml", project.experiment.to_string());
    let mut rows = ExperimentFile::read(project.path("abn.yaml")).unwrap().tasks().unwrap();
    rows.retain(|row| row.task.variant.is_some());
    rows
}

fn twin(row: &TaskRow) -> u64 {
    row.task.variant.as_ref().unwrap().of[1..].parse().unwrap()
}

/// The facts in some JSON, whatever the order, spelling, types and repetition of its parts.
fn facts(value: &Value, path: &str, all: &mut HashSet<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| facts(item, path, all)),
        Value::Object(fields) => {
            let plain = |name: &str| name.to_lowercase().replace(['_', '-'], "");
            let id = fields.iter().find(|(name, _)| plain(name) == "eventid");
            let id = id.map(|(_, id)| id.to_string()).unwrap_or_default();
            for (name, inner) in fields.iter().filter(|(name, _)| *name != "unrelated_notes") {
                facts(inner, &format!("{path}{id}/{}", plain(name)), all);
            }
        }
        leaf => drop(all.insert(format!("{path}={leaf}").replace('"', ""))),
    }
}

#[test]
fn each_kind_has_hundreds_of_distinct_cases_and_only_two_kinds_change_the_facts() {
    let server = looker();
    let project = orders(&server, 45, json!({"keep": "order", "lengths": [300, 600]}));
    let counts = project.abn("perturb abn.yaml --json").json(0);
    let rows = variants(&project);
    for kind in Perturbation::ALL {
        assert_eq!(
            counts[kind.to_string()]["cases"],
            if kind == Perturbation::LongContext { 180 } else { 200 }
        );
        assert_eq!(counts[kind.to_string()]["twins"], 45, "{kind}");
        let mut seen = HashSet::new();
        for row in
            rows.iter().filter(|row| row.task.variant.as_ref().unwrap().kind == kind.to_string())
        {
            let (text, n) = (&row.input[0].text, twin(row));
            assert!(seen.insert((text, row.setting().staging.key())), "{}", row.task.id);
            let clean = order(n).to_string();
            assert_eq!(*text == clean, kind == Perturbation::RepeatedRequest);
            let (mut clean, mut ugly) = (HashSet::new(), HashSet::new());
            facts(&order(n), "", &mut clean);
            facts(&serde_json::from_str(text).unwrap(), "", &mut ugly);
            assert_eq!(clean != ugly, kind.is_lossy(), "{}: {text}", row.task.id);
            assert!(ugly.contains(&format!("/order={n}")) && !text.contains("reported_order"));
            let length = row.task.variant.as_ref().unwrap().length;
            assert!(length.is_none_or(|tokens| (text.len() as u64 / 4).abs_diff(tokens) < 20));
        }
    }
}

#[test]
fn the_seed_picks_the_cases_and_more_of_them_keep_the_earlier() {
    let server = looker();
    let tasks = |cases: u64, seed: u64| -> Vec<Task> {
        let project =
            orders(&server, 6, json!({"keep": [], "cases": cases, "seed": seed, "lengths": 300}));
        variants(&project).into_iter().map(|row| row.task).collect()
    };
    let (few, many) = (tasks(8, 1), tasks(12, 1));
    assert_eq!(few, tasks(8, 1));
    assert_ne!(few, tasks(8, 2));
    assert!(few.len() < many.len() && few.iter().all(|task| many.contains(task)));
}

#[test]
fn a_case_that_may_have_no_answer_needs_a_rule_for_what_is_right() {
    let server = Scripted::start(|asked| {
        match serde_json::from_str::<Value>(asked.text()).unwrap().get("order") {
            Some(order) => Act::say(order),
            None => Act::say("unknown"),
        }
    });
    let mut project = orders(&server, 1, json!({"kinds": "missing-field"}));
    project.abn("run abn.yaml").says(2, &["out of reach", "`fallback`"]);
    let rules = [
        (json!({"keep": []}), 1),
        (json!({"keep": "order"}), 0),
        (json!({"fallback": "unknown"}), 0),
        (json!({"graders": {"type": "regex", "pattern": "^(0|unknown)$", "severity": "high"}}), 0),
    ];
    for (mut rule, status) in rules {
        rule["kinds"] = json!("missing-field");
        project.experiment["tasks"][0]["perturb"] = rule;
        project.run(0);
        project.abn("gate test --no-new-perturbed-failures high").says(status, &[]);
    }
    project.abn("perturb abn.yaml --show missing-field").says(0, &["t0~missing-field:input.city"]);
}

#[test]
fn prose_can_be_repeated_and_padded_and_nothing_else() {
    let server = Scripted::start(|asked| Act::say(asked.messages().len() - 1));
    let mut project = Project::new(&server.base_url, 1);
    project.abn("perturb abn.yaml").says(2, &["perturbs no tasks"]);
    project.experiment["tasks"][0]["perturb"] = json!({"kinds": "reversed-order"});
    project.abn("perturb abn.yaml").says(2, &["no task has anything", "JSON"]);
    project.experiment["tasks"][0]["perturb"] = json!({"lengths": 1_u64 << 40});
    project.abn("perturb abn.yaml").says(2, &["past the limit"]);
    project.experiment["tasks"][0]["perturb"] = json!({"cases": 1, "lengths": [100, 200]});
    let ids: Vec<_> = variants(&project).into_iter().map(|row| row.task.id).collect();
    assert_eq!(ids.len(), 3, "{ids:?}");
    project.run(0);
    let shown = project.abn(&format!("show abn.yaml {}", ids[0]));
    shown.says(0, &["failed"]);
    assert_eq!(server.bill().calls, 4);
}

#[test]
#[ignore = "needs bubblewrap"]
fn recorded_tool_results_are_perturbed_and_reach_the_model() {
    let (sender, results) = std::sync::mpsc::channel();
    let server = Scripted::start(move |asked| match asked.turn() {
        0 => Act::call("look", json!({})),
        _ => (sender.send(asked.text().to_owned()), Act::say(0)).1,
    });
    let mut project = Project::new(&server.base_url, 1);
    project.write("order.json", order(0).to_string());
    project.experiment["systems"]["base"]["harness"] = json!({"tools": [{"name": "look"}]});
    tool(&mut project)["run"] = json!("cat order.json");
    project.run(0);
    project.abn("corpus freeze abn.yaml a.corpus --system base").says(0, &[]);
    let frozen = fs::read(project.path("a.corpus")).unwrap();

    let perturb = json!({"kinds": ["duplicated-event", "reversed-order"], "cases": 1});
    project.experiment["tasks"] = json!([{"file": "a.corpus", "perturb": perturb}]);
    assert_eq!(
        project.abn("perturb abn.yaml --json").json(0)["reversed-order"]["of_tool_results"],
        1
    );
    project.run(0);
    let events = |text: String| serde_json::from_str::<Value>(&text).unwrap()["events"].take();
    let mut shapes: Vec<_> = (results.try_iter().map(events))
        .map(|events| (events.as_array().unwrap().len(), events[0]["at"].as_u64().unwrap()))
        .collect();
    shapes.sort_unstable();
    assert_eq!(shapes, [(3, 0), (3, 0), (3, 2), (4, 0)]);
    assert_eq!(fs::read(project.path("a.corpus")).unwrap(), frozen);
}

#[test]
fn no_answer_is_as_severe_as_the_graders_that_ask_for_one() {
    let server = Scripted::start(|asked| {
        let order = serde_json::from_str::<Value>(asked.text()).unwrap()["order"].take();
        match (asked.body["model"].as_str(), order) {
            (Some("silent"), Value::Null) => Act::say(""),
            (Some("endless"), Value::Null) => Act::say(0).tokens(500),
            _ => Act::say(0),
        }
    });
    let mut project = orders(&server, 1, json!({"kinds": "missing-field", "keep": []}));
    for name in ["silent", "endless"] {
        project.experiment["systems"][name] = project.experiment["systems"]["base"].clone();
        project.experiment["systems"][name]["model"]["name"] = json!(name);
    }
    project.experiment["answer"] = json!("text");
    let leak = json!({"type": "regex", "pattern": "key", "not": true, "severity": "critical"});
    let check = |project: &Project, status: i32, severity: &str| {
        project.run(0);
        for (system, category) in [("silent", "no answer"), ("endless", "out of budget")] {
            let gate = format!("gate test --candidate {system} --no-new-perturbed-failures");
            project.abn(&format!("{gate} high")).says(status, &[]);
            let line = format!("input.order: 0 of 1 passed, {severity} severity, {category}");
            project.abn(&format!("{gate} low")).says(1, &[&line]);
        }
    };
    project.experiment["graders"] = json!([{"type": "exact", "severity": "high"}, leak]);
    check(&project, 1, "high");
    project.experiment["tasks"][0]["perturb"]["graders"] =
        json!({"type": "exact", "severity": "low"});
    check(&project, 0, "low");
}
