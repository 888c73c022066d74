//! A gate goes by the content of all that an experiment names, and not by when it was written.

use std::fs;
use std::process::Command;
use std::time::{Duration, SystemTime};

use abn_mock::Scripted;
use serde_json::json;

use crate::project::{Project, right};

const SAVE: &str = "gate abn.yaml --min-pass-rate 0.01 --save-baseline a.baseline";
const GATE: &str = "gate a.baseline abn.yaml --margin 0.9";
const CHANGED: &str = "has changed since it was run";
const NOTE: &str = "has changed since the last run";

/// Writes a file as if long ago, or as if it had just been checked out.
fn write(project: &Project, name: &str, text: &str, is_old: bool) {
    project.write(name, text);
    let (now, day) = (SystemTime::now(), Duration::from_secs(86_400));
    let file = fs::File::options().write(true).open(project.path(name)).unwrap();
    file.set_modified(if is_old { now - day } else { now + day }).unwrap();
}

/// An edit that looks old is seen, and the same content that looks new is no edit.
fn check(project: &Project, name: &str, edit: impl Fn(&str) -> String) {
    let text = fs::read_to_string(project.path(name)).unwrap();
    write(project, name, &edit(&text), true);
    project.abn(GATE).says(3, &[CHANGED]);
    project.abn("report abn.yaml").says(0, &[NOTE]);
    write(project, name, &text, false);
    assert!(!project.abn(GATE).says(0, &["Pass"]).stdout.contains("has changed"), "{name}");
}

fn agent(server: &Scripted) -> Project {
    let mut project = Project::new(&server.base_url, 0);
    project.tasks((0..4).map(|n| json!({"id": n, "input": format!("Task {n}."), "target": 7})));
    project.experiment["systems"]["base"]["harness"] = json!({"command": ["sh", "agent.sh"]});
    project.write("agent.sh", "echo 7");
    project
}

#[test]
fn tasks_count_by_their_content() {
    let server = Scripted::start(right);
    let project = Project::new(&server.base_url, 4);
    project.abn(SAVE).says(0, &[]);
    for (old, new) in [("Say 1", "Tell 1"), (r#""target":2"#, r#""target":5"#), ("t3", "t9")] {
        check(&project, "tasks.jsonl", |text| text.replace(old, new));
    }
    fs::remove_file(project.path("tasks.jsonl")).unwrap();
    project.abn(GATE).says(3, &["could not be run as it is now", "tasks.jsonl"]);
    project.abn("gate a.baseline test --margin 0.9").says(0, &[]);
}

/// Attempts that are never bought keep it quick.
#[test]
fn however_many_tasks_there_are() {
    let server = Scripted::start(right);
    let mut project = Project::new(&server.base_url, 10_001);
    project.abn("plan abn.yaml --pilot=2").says(0, &[]);
    let is_noted = |project: &Project| {
        let report = project.abn("report abn.yaml --json");
        assert!(report.stdout.contains("notices"), "{}", report.stderr);
        report.stdout.contains(NOTE)
    };
    let text = fs::read_to_string(project.path("tasks.jsonl")).unwrap();
    write(&project, "tasks.jsonl", &text.replace("Say 77.", "Say 78."), true);
    assert!(is_noted(&project));
    write(&project, "tasks.jsonl", &text.replace(':', ": "), false);
    assert!(!is_noted(&project));

    // The task file stays as it is, and a file that it names does not.
    project.write("a.gif", "GIF89a1");
    project.tasks((0..10_001).map(|n| match n {
        0 => json!({"input": "Say 0.", "target": 0, "images": "a.gif"}),
        _ => json!({"input": format!("Say {n}."), "target": n}),
    }));
    project.experiment["name"] = json!("pictures");
    project.abn("plan abn.yaml --pilot=2").says(0, &[]);
    assert!(!is_noted(&project));
    project.write("a.gif", "GIF89a2");
    assert!(is_noted(&project));
}

#[test]
#[cfg(target_os = "linux")]
fn so_do_the_files_of_agents_graders_and_tasks() {
    let server = Scripted::start(right);
    let mut project = agent(&server);
    let row = |n| json!({"id": n, "input": format!("Task {n}."), "files": "start"});
    project.tasks((0..4).map(row));
    project.experiment["sandbox"] = json!({"type": "host"});
    project.experiment["systems"]["base"]["harness"]["files"] = json!(["lib"]);
    project.experiment["graders"] =
        json!([{"type": "command", "run": "sh check.sh", "files": ["check.sh"]}]);
    let names = ["agent.sh", "lib/deep/part", "check.sh", "start/notes"];
    names.iter().for_each(|name| project.write(name, "true"));
    project.abn(SAVE).says(0, &[]);
    for name in names {
        check(&project, name, |text| format!("{text}\n"));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn and_a_report_sees_them_by_a_fingerprint_unless_tasks_have_files() {
    let server = Scripted::start(right);
    let mut project = agent(&server);
    project.experiment["sandbox"] = json!({"type": "host", "read_only": ["shown"]});
    project.experiment["systems"]["base"]["harness"]["files"] = json!(["lib"]);
    project.experiment["graders"] =
        json!([{"type": "command", "run": "sh check.sh", "files": ["check.sh"]}]);
    let names = ["agent.sh", "lib/deep/part", "check.sh", "shown", "hidden"];
    names.iter().for_each(|name| project.write(name, "true"));
    let run = |project: &Project| {
        project.abn(SAVE).says(0, &[]);
        project.run(0);
        let run = abn_store::Store::open(&project.path(".abn"))
            .unwrap()
            .last_run("test")
            .unwrap()
            .unwrap();
        let (file, private) =
            (abn_formats::ExperimentFile::read(project.path("abn.yaml")).unwrap(), []);
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let place = (file.folder(), &private[..]);
        let matches =
            |then| runtime.block_on(abn_run::has_fingerprint(&file.experiment, &then, place));
        run.record.fingerprint.map(|then| matches(then).unwrap())
    };
    assert_eq!(run(&project), Some(true));
    names[..4].iter().for_each(|name| check(&project, name, |text| format!("{text}\n")));

    project.experiment["tasks"][0]["hidden_files"] = json!("hidden");
    assert_eq!(run(&project), None);
    check(&project, "hidden", |text| format!("{text}\n"));
}

#[test]
#[ignore = "needs Podman"]
fn and_so_do_images() {
    let base = std::env::var("ABN_TEST_IMAGE").unwrap();
    let server = Scripted::start(right);
    let mut project = agent(&server);
    project.write("image/Dockerfile", format!("FROM {base}\nENV EDITION=1\n"));
    project.experiment["sandbox"] = json!({"type": "podman", "build": "image"});
    project.abn(SAVE).says(0, &[]);
    project.run(0);
    check(&project, "image/Dockerfile", |text| text.replace("EDITION=1", "EDITION=2"));

    let name = format!("localhost/abn-edits:{}", std::process::id());
    let podman = |arguments: &[&str]| {
        assert!(Command::new("podman").args(arguments).output().unwrap().status.success());
    };
    podman(&["tag", &base, &name]);
    project.experiment["sandbox"] = json!({"type": "podman", "image": name});
    project.abn(SAVE).says(0, &[]);
    project.abn(GATE).says(0, &["Pass"]);
    podman(&["build", "--tag", &name, project.path("image").to_str().unwrap()]);
    project.abn(GATE).says(3, &[CHANGED]);
    // A machine that only judges need not have the image.
    podman(&["untag", &name, &name]);
    project.abn(GATE).says(0, &["Pass"]);
}
