use std::fs;

use abn_mock::{Act, Scripted};
use serde_json::json;

use super::{counts, looker};
use crate::project::{Project, right};
use crate::proxy::Proxy;

fn frozen(server: &Scripted) -> (Project, String) {
    let mut project = Project::new(&server.base_url, 3);
    project.abn("corpus freeze abn.yaml a.corpus").says(0, &["3 cases, 0 recorded"]);
    project.experiment["tasks"] = json!([{"file": "a.corpus"}]);
    let text = fs::read_to_string(project.path("a.corpus")).unwrap();
    (project, text)
}

#[test]
fn any_change_to_a_corpus_is_found_before_a_call() {
    let server = Scripted::start(right);
    let (project, text) = frozen(&server);
    let lines: Vec<_> = text.lines().collect();
    let changes = [
        text.replace("Say 1.", "Say 2."),
        lines[..3].join("\n"),
        [lines[0], lines[2], lines[1], lines[3]].join("\n"),
        text.replace(r#""cases":3"#, r#""cases":2"#),
    ];
    for changed in changes {
        project.write("a.corpus", changed);
        project.abn("run abn.yaml").says(2, &["a.corpus:1", "has changed since it was frozen"]);
    }
    project.write("a.corpus", format!("{text}{}\n", lines[1]));
    project.abn("corpus check a.corpus").says(2, &["a.corpus:5", "not an outcome"]);
    assert_eq!(server.bill().calls, 0);

    project.write("a.corpus", text.replace('\n', "\r\n"));
    assert_eq!(project.run(0)["cells"][0]["outcomes"]["passed"], 3);
}

#[test]
fn equal_tasks_give_equal_corpora_and_none_is_overwritten() {
    let server = Scripted::start(right);
    let (mut project, text) = frozen(&server);
    project.abn("corpus freeze abn.yaml b.corpus").says(0, &[]);
    assert_eq!(fs::read_to_string(project.path("b.corpus")).unwrap(), text);
    project.experiment["tasks"][0]["sample"] = json!(2);
    project.abn("corpus freeze abn.yaml b.corpus").says(2, &["never changed"]);
    project.abn("corpus freeze abn.yaml b.jsonl").says(2, &["end it in .corpus"]);
    project.run(0);
    project.experiment["tasks"][0]["sample"] = json!(3);
    project.abn("corpus freeze abn.yaml c.corpus --system base").says(2, &["no whole attempt"]);
    project.experiment["tasks"][0]["prompt"] = json!("Now: {{ input }}");
    project.abn("run abn.yaml").says(2, &["`prompt` cannot apply"]);
}

#[test]
fn outcomes_regrade_for_free_and_leave_the_hash_alone() {
    let server = Scripted::start(right);
    let (project, _) = frozen(&server);
    let before = project.abn("corpus check a.corpus --json").json(0);
    project.run(0);
    project.write("late.csv", "id,target\nt0,7\nt9,7\n");
    project.abn("corpus attach a.corpus late.csv").says(2, &["late.csv:3", "no case `t9`"]);
    assert_eq!(project.abn("corpus check a.corpus --json").json(0), before);

    project.write("late.csv", "id,target,why\nt0,7,chargeback\nt1,8,\n");
    project.abn("corpus attach a.corpus late.csv").says(0, &["2 later outcomes"]);
    project.write("later.jsonl", r#"{"id": "t1", "target": 1, "loss": 0.1}"#);
    let after = project.abn("corpus attach a.corpus later.jsonl --json").json(0);
    assert_eq!((&after["hash"], &after["outcomes"]), (&before["hash"], &json!(3)));
    assert_eq!(project.run(0)["cells"][0]["outcomes"]["failed"], 1);
    assert_eq!(server.bill().calls, 3);

    let text = fs::read_to_string(project.path("a.corpus")).unwrap();
    project.write("a.corpus", text.replace("chargeback", "refund"));
    project.abn("corpus check a.corpus").says(2, &["has changed since it was attached"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_corpus_keeps_files_and_fields() {
    let server = Scripted::start(|_| Act::say("done"));
    let mut project = Project::new(&server.base_url, 0);
    project
        .tasks([json!({"input": "Go.", "target": 1, "word": "kept", "files": {"a.txt": "kept"}})]);
    project.abn("corpus freeze abn.yaml a.corpus").says(0, &[]);
    fs::remove_file(project.path("tasks.jsonl")).unwrap();
    project.experiment["tasks"] = json!([{"file": "a.corpus"}]);
    project.experiment["systems"]["base"]["harness"] = json!({"tools": "bash"});
    project.experiment["graders"] =
        json!({"type": "file", "path": "a.txt", "equals": "{{ word }}"});
    assert_eq!(project.run(0)["cells"][0]["outcomes"]["passed"], 1);
}

#[test]
#[ignore = "needs bubblewrap"]
fn traffic_with_bodies_becomes_a_corpus_that_replays() {
    let server = looker();
    let mut project = Project::new(&server.base_url, 0);
    let (question, call) =
        (json!({"role": "user", "content": "Say 4."}), Act::call("look", json!({"n": 4})));
    let result = json!({"role": "tool", "tool_call_id": "call", "content": "44"});
    for flags in ["--name bare", "--bodies"] {
        let proxy = Proxy::between(&project, &server, &server, &format!("--max-calls 9 {flags}"));
        proxy.ask(&json!({"model": "old", "messages": [question]}));
        proxy.ask(&json!({"model": "old", "messages": [question, call.message, result]}));
        proxy.stop();
    }
    project.abn("corpus freeze bare a.corpus").says(2, &["--bodies"]);
    project
        .abn("corpus freeze traffic a.corpus")
        .says(0, &["Left out 1 call", "1 case", "1 tool call"]);
    project.experiment["systems"]["base"]["harness"] =
        json!({"tools": {"name": "look", "run": "false"}});
    assert_eq!(counts(&project.abn("replay abn.yaml a.corpus --json").json(0)), [1, 0, 0, 0, 1]);
}

#[test]
fn an_outcome_replaces_a_field_however_its_column_is_typed() {
    let server = Scripted::start(right);
    let mut project = Project::new(&server.base_url, 0);
    project.tasks([json!({"id": "t", "input": "Say 3.", "must_say": "4"})]);
    let judge = Scripted::start(|asked| {
        let label = asked.text().lines().last().unwrap().strip_suffix(" X").unwrap();
        Act::say(format!(
            "{label} {}",
            if asked.body.to_string().contains("says 3") { "PASS" } else { "FAIL" }
        ))
    });
    project.experiment["graders"] = json!([{"type": "judge", "rubric": "It says {{ must_say }}."}]);
    project.experiment["judges"] = json!({"one": crate::project::model(&judge.base_url)});
    project.abn("corpus freeze abn.yaml a.corpus").says(0, &[]);
    project.experiment["tasks"] = json!([{"file": "a.corpus"}]);
    project.write("late.csv", "ID,Must say\nt,3\n");
    project.abn("corpus attach a.corpus late.csv").says(0, &[]);
    assert_eq!(project.run(0)["cells"][0]["outcomes"]["passed"], 1);
}

#[test]
fn outcomes_that_are_unclear_or_change_nothing_say_so() {
    let server = Scripted::start(right);
    let (project, text) = frozen(&server);
    let attach = |table: &str| {
        project.write("late.csv", table);
        project.abn("corpus attach a.corpus late.csv")
    };
    attach("id;target\nt0;1\nt1;1,250\n").says(2, &["late.csv:3", "decimal mark"]);
    attach("id,target\n").says(2, &["has no outcomes"]);
    assert_eq!(fs::read_to_string(project.path("a.corpus")).unwrap(), text);
    attach("id,label\nt0,7\n").says(0, &["No row has a `target`"]);
}
