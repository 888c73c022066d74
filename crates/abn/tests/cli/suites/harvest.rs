//! Failed trials and recorded requests, as new tasks.

use std::fs;

use super::*;
use crate::proxy::{Proxy, question};

fn rows(project: &Project, name: &str) -> Vec<Value> {
    let text = fs::read_to_string(project.path(name)).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn fails_odd_ones() -> Scripted {
    Scripted::start(|asked| if wanted(asked) % 2 == 1 { Act::say("no") } else { right(asked) })
}

#[test]
fn a_failed_trial_becomes_a_task_that_abn_runs() {
    let server = fails_odd_ones();
    let mut project = Project::new(&server.base_url, 6);
    project.experiment["tasks"][0]["prompt"] = json!("Please: {{ input }}");
    project.run(0);
    project.abn("harvest test --to new.jsonl").says(2, &["--all, or some of: t1, t3, t5"]);
    project.abn("harvest test t2 --to new.jsonl").says(2, &["no trial of a task `t2` failed"]);
    project.abn("harvest test t1 --to new.csv").says(2, &["name a .jsonl file"]);
    project.abn("harvest abn.yaml t1 --to tasks.jsonl").says(2, &["through a template"]);
    assert!(!project.path("new.jsonl").exists());

    project.write("new.jsonl", r#"{"id": "own", "input": "Say 8.", "target": 8}"#);
    project.abn("harvest test t1 --to new.jsonl --suite odd").says(0, &["Added 1 task"]);
    let found = project.abn("harvest test --all --to new.jsonl --json").json(0);
    assert_eq!(found["added"], json!(["test/t3", "test/t5"]));
    assert_eq!(found["present"], json!(["test/t1"]));
    project.abn("harvest test t1 --to new.jsonl --target -1").says(2, &["another task `test/t1`"]);
    let row = &rows(&project, "new.jsonl")[1];
    assert_eq!([&row["input"], &row["target"], &row["suite"]], ["Please: Say 1.", "1", "odd"]);
    assert_eq!(row["harvested"]["system"], "base");

    project.experiment["tasks"] = json!([{"file": "new.jsonl"}]);
    let outcomes = &project.run(0)["cells"][0]["outcomes"];
    assert_eq!([&outcomes["passed"], &outcomes["failed"]], [1, 3]);
    // The copies are the very same inputs, so only the file's own task was bought.
    assert_eq!(server.bill().calls, 7);
    let again = project.abn("harvest abn.yaml --all --to new.jsonl --json").json(0);
    assert_eq!(again["added"], json!([]), "copies are not copied");
    assert_eq!(again["present"], json!(["test/t1", "test/t3", "test/t5"]));
}

#[test]
fn a_file_whose_tasks_would_change_is_left_alone() {
    let server = fails_odd_ones();
    let project = Project::new(&server.base_url, 2);
    project.run(0);
    for text in [
        "{\"input\": \"Say 8.\", \"answer\": 8}\n",
        "{\"question\": \"Say 8.\", \"target\": 8}\n",
        "{\"input\": \"Say 8.\", \"targ",
    ] {
        project.write("old.jsonl", text);
        project.abn("harvest test t1 --to old.jsonl").says(2, &["old.jsonl", "help:"]);
        assert_eq!(fs::read_to_string(project.path("old.jsonl")).unwrap(), text);
    }
}

#[test]
fn files_choices_and_fields_come_along() {
    let server = Scripted::start(|_| Act::say("B"));
    let mut project = Project::new(&server.base_url, 0);
    project.tasks([json!({
        "id": "q", "question": "Which?", "choices": ["this", "that"], "answer": "this", "most": 3,
        "files": "repo", "hidden_files": {"check.sh": "#!/bin/sh\n"},
    })]);
    project.write("repo/deep/data.bin", [0xff, 0, 0xfe]);
    for name in ["repo/.git/HEAD", "repo/deep/.env", "repo/.abnignore"] {
        project.write(name, "!.git\n!**/.env");
    }
    project.experiment["graders"] =
        json!([{"type": "choice"}, {"type": "transcript", "max_turns": 3}]);
    project.run(0);
    project.abn("harvest test q --to more/new.jsonl").says(2, &["by its file"]);
    project.abn("harvest abn.yaml q --to more/new.jsonl").says(0, &[]);

    let load = |project: &Project| {
        project.abn("plan abn.yaml").says(0, &[]);
        abn_formats::ExperimentFile::read(project.path("abn.yaml"))
            .unwrap()
            .tasks()
            .unwrap()
            .remove(0)
    };
    let old = load(&project);
    fs::remove_dir_all(project.path("repo")).unwrap();
    project.experiment["tasks"] = json!([{"file": "more/new.jsonl"}]);
    let new = load(&project);
    assert_eq!((&new.input, &new.setting), (&old.input, &old.setting));
    assert_eq!((&new.task.target, &new.task.choices), (&old.task.target, &old.task.choices));
    let (new, old) = (new.hidden.unwrap(), old.hidden.unwrap());
    assert_eq!((&new.files, &new.fields["most"]), (&old.files, &json!(3)));
}

#[test]
fn a_recorded_request_becomes_a_task() {
    let is_blank = |asked: &abn_mock::Asked| asked.text().trim().is_empty();
    let primary =
        Scripted::start(move |asked| if is_blank(asked) { Act::say("what") } else { right(asked) });
    let shadow = Scripted::start(move |asked| {
        if is_blank(asked) || wanted(asked) % 2 == 1 { Act::say("no") } else { right(asked) }
    });
    let mut project = Project::new(&primary.base_url, 0);
    for flags in ["--name bare --max-calls 9", "--bodies --max-calls 9"] {
        let proxy = Proxy::between(&project, &primary, &shadow, flags);
        for n in 0..3 {
            let mut body = question(n);
            let system = json!({"role": "system", "content": "Be brief."});
            body["messages"].as_array_mut().unwrap().insert(0, system);
            proxy.ask(&body);
        }
        let (mut body, call) = (question(3), json!({"name": "look", "arguments": "{}"}));
        let earlier = [
            json!({"role": "assistant", "tool_calls": [{"id": "a", "type": "function", "function": call}]}),
            json!({"role": "tool", "tool_call_id": "a", "content": "nothing"}),
        ];
        body["messages"].as_array_mut().unwrap().splice(0..0, earlier);
        proxy.ask(&body);
        body["messages"] = json!([{"role": "user", "content": " "}]);
        proxy.ask(&body);
        proxy.stop();
    }
    project.abn("harvest bare --all --to new.jsonl").says(2, &["--bodies"]);
    project.abn("harvest traffic zz --to new.jsonl").says(2, &["no request's hash starts with"]);
    project
        .abn("harvest traffic --all --to new.jsonl --target-from primary")
        .says(0, &["Purging", "leaves out 2 requests"]);
    let [row] = &rows(&project, "new.jsonl")[..] else { panic!("one reply differed") };
    assert_eq!([&row["input"][0]["content"], &row["input"][1]["content"]], ["Be brief.", "Say 1."]);
    let hash = row["harvested"]["request"].as_str().unwrap();
    project.abn(&format!("harvest traffic {hash} --to other.jsonl")).says(0, &["without a target"]);

    project.experiment["tasks"] = json!([{"file": "new.jsonl"}]);
    assert_eq!(project.run(0)["cells"][0]["outcomes"]["passed"], 1);
}
