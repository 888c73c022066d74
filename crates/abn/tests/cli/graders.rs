//! Graders of work, judges and verifiers, against scripted models.

mod budgets;
mod commands;
mod judges;
mod states;
mod work;

use abn_mock::{Act, Asked, Scripted};
use serde_json::{Value, json};

use crate::project::{Project, number};

fn bash(command: &str) -> Act {
    Act::call("bash", json!({"command": command}))
}

/// The N of task `tN`, on any turn.
fn task_of(asked: &Asked) -> usize {
    let input = asked.messages()[0]["content"].as_str().unwrap();
    input.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap()
}

/// On task `tN`, runs the Nth command and says that it is done.
fn doing(commands: &'static [&'static str]) -> Scripted {
    Scripted::start(|asked| match asked.turn() {
        0 => bash(commands[task_of(asked)]),
        _ => Act::say("Done."),
    })
}

fn single_call(server: &Scripted, tasks: usize, graders: Value) -> Project {
    let mut project = Project::new(&server.base_url, tasks as u64);
    project.experiment["grid"] = json!({});
    project.experiment["graders"] = graders;
    project
}

fn with_bash(server: &Scripted, tasks: usize, graders: Value) -> Project {
    let mut project = single_call(server, tasks, graders);
    project.experiment["systems"]["base"]["harness"] = json!({"tools": ["bash"]});
    project
}

fn trials(project: &Project, task: usize) -> Value {
    project.abn(&format!("show test t{task} --json")).json(0)["trials"].take()
}

/// The first letter of each task's outcome: passed, failed, limit or error.
fn outcomes(project: &Project, tasks: usize) -> String {
    let letter = |task| trials(project, task)[0]["outcome"].as_str().unwrap().chars().next();
    (0..tasks).filter_map(letter).collect()
}

fn passed(report: &Value) -> f64 {
    number(&report["cells"][0]["outcomes"]["passed"])
}

#[test]
fn mistakes_are_refused_with_their_line_before_any_call() {
    let server = Scripted::start(|_| Act::say(0));
    let judge = |keys: Value| {
        let mut judge = json!({"type": "judge", "rubric": "Is it polite?"});
        judge.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
        judge
    };
    let calls =
        |condition| json!({"type": "tool_calls", "required": {"tool": "bash", "where": condition}});
    let sql = |query| json!({"type": "sql", "path": "db", "query": query});
    for (key, grader, phrase) in [
        ("graders", judge(json!({"judges": "nobody"})), "no judge `nobody`"),
        ("graders", judge(json!({"rubric": "{{ oops"})), "not a valid template"),
        ("graders", judge(json!({"rubric": "Is {{ answer }} good?"})), "holds the answer"),
        ("graders", judge(json!({"scale": 5, "threshold": 7})), "from 0 to 5"),
        ("graders", json!({"type": "command", "run": "true", "files": "gone.py"}), "gone.py"),
        ("graders", json!({"type": "command", "run": "echo {{ answer }}"}), "not a template"),
        ("graders", json!({"type": "command", "run": "true", "folder": "/"}), "not inside"),
        ("graders", json!({"type": "file", "path": "../x"}), "not inside"),
        ("graders", json!({"type": "file", "path": "x"}), "`base` has none"),
        ("graders", json!({"type": "transcript"}), "sets no limit"),
        ("graders", calls("amount = 5"), "is not a condition"),
        ("graders", calls("order == order_id"), "does not end with a value"),
        ("graders", calls("a < 5 and b > 1"), "does not end with a value"),
        ("graders", sql("DELETE FROM orders"), "not one plain query"),
        ("graders", sql("SELECT 1 FROM orders WHERE"), "SQLite cannot run"),
        ("verifier", json!({"type": "numeric"}), "never sees the target"),
        ("verifier", judge(json!({"sees": "target"})), "it needs `target`"),
        ("verifier", judge(json!({"rubric": "Like {{ row.id }}?"})), "it needs `row`"),
        (
            "verifier",
            json!({"type": "command", "run": "true", "files": "tasks.jsonl"}),
            "eyes only",
        ),
    ] {
        let mut project = Project::new(&server.base_url, 1);
        project.experiment["judges"] = json!({"one": project.model().clone()});
        project.experiment[key] = json!([grader]);
        project.abn("run abn.yaml").says(2, &["abn.yaml:", phrase, "help:"]);
    }
    let mut project = single_call(&server, 1, judge(json!({"rubric": "Like {{ modle }}?"})));
    project.experiment["judges"] = json!({"one": project.model().clone()});
    project.abn("run abn.yaml").says(2, &["tasks.jsonl:1", "it needs `modle`"]);
    assert_eq!(server.bill().requests, 0);
}
