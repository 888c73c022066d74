//! What goes into an image or a working folder, and which commands fetch an image.
#![cfg(target_os = "linux")]

use std::os::unix::fs::PermissionsExt;
use std::{env, fs};

use abn_mock::Scripted;
use serde_json::{Value, json};

use crate::project::{Project, right};

/// An engine that has no image, and can get none.
const BARE: &str = r#"test "$1" = version"#;

/// An agent in `sandbox`. Its `podman` notes each command in `asked`, and then runs `script`.
fn with_engine(server: &Scripted, sandbox: Value, script: &str) -> Project {
    let mut project = Project::new(&server.base_url, 2);
    project.experiment["systems"]["base"]["harness"] = json!({"tools": ["bash"]});
    project.experiment["sandbox"] = sandbox;
    project.experiment["sandbox"]["type"] = json!("podman");
    project.write("asked", "");
    let (asked, path) = (project.path("asked"), env::var("PATH").unwrap());
    let note = format!("echo \"$1\" >>'{}'", asked.display());
    project.write("bin/podman", format!("#!/bin/sh\nPATH='{path}'\n{note}\n{script}\n"));
    fs::set_permissions(project.path("bin/podman"), PermissionsExt::from_mode(0o755)).unwrap();
    project.env.push(("PATH".into(), format!("{}:{path}", project.path("bin").display())));
    project
}

fn times_asked(project: &Project, command: &str) -> usize {
    fs::read_to_string(project.path("asked")).unwrap().lines().filter(|it| *it == command).count()
}

#[test]
fn variables_and_a_history_are_built_in_only_by_name() {
    let server = Scripted::start(right);
    let script = format!(r#"test "$1" = build && ls -A "$7" >&2; {BARE}"#);
    for (file, name) in [(".env", ".env"), (".git/HEAD", ".git")] {
        let project = with_engine(&server, json!({"build": "."}), &script);
        project.write("Dockerfile", "FROM scratch\nCOPY . /app\n");
        project.write(file, "secret\n");
        let (leave, take) = (format!("**/{name}"), format!("!{name}"));
        for command in ["plan", "run"] {
            let ran = project.abn(&format!("{command} abn.yaml"));
            ran.says(2, &[&format!("{name} may hold"), ".dockerignore", &leave, &take]);
        }
        assert_eq!(times_asked(&project, "build"), 0);

        for (line, is_copied) in [(leave, false), (take, true)] {
            project.write(".dockerignore", line);
            let ran = project.abn("run abn.yaml");
            ran.says(2, &["did not build", "Dockerfile"]);
            assert_eq!(ran.stderr.contains(name), is_copied, "{}", ran.stderr);
        }
    }
}

#[test]
fn the_same_goes_for_the_files_of_a_harness_and_of_a_task() {
    let server = Scripted::start(right);
    for (folder, top) in [("kit", "kit"), ("start", ".")] {
        let mut project = Project::new(&server.base_url, 0);
        project.tasks([json!({"id": "t", "input": "Look.", "target": 0, "files": "start"})]);
        let count = format!("ls -A {top} | grep -c -e env -e git -e ignore; true");
        project.experiment["systems"]["base"]["harness"] =
            json!({"command": ["sh", "-c", count], "files": "kit"});
        project.experiment["sandbox"] = json!({"type": "host"});
        for name in ["kit/a", "start/a", &format!("{folder}/.env"), &format!("{folder}/.git/HEAD")]
        {
            project.write(name, "secret");
        }
        let ignore_file = format!("{folder}/.abnignore");
        project.abn("run abn.yaml").says(2, &[".env may hold keys", &ignore_file]);
        project.write(&ignore_file, ".env");
        project.abn("run abn.yaml").says(2, &[".git may hold targets", &ignore_file]);
        for (lines, seen) in [(".env\n.git", 0), (".env\n!.git", 1), ("!.env\n!.git", 2)] {
            project.write(&ignore_file, lines);
            project.run(0);
            project.abn("show test t").says(0, &[&format!("answer | {seen}")]);
        }
    }
}

#[test]
fn a_plan_neither_pulls_nor_builds_and_says_what_it_cannot_know() {
    let server = Scripted::start(right);
    for (sandbox, name, fetch) in [
        (json!({"image": "localhost/abn-test"}), "the image `localhost/abn-test`", "pull"),
        (json!({"build": "image"}), "the image of `image`", "build"),
    ] {
        let mut project = with_engine(&server, sandbox, BARE);
        project.experiment["graders"] = json!([{"type": "command", "run": "true"}]);
        project.write("image/Dockerfile", "FROM scratch\n");
        project.abn("plan abn.yaml").says(0, &["take 2 attempts", name, "fetches nothing"]);
        assert_eq!((times_asked(&project, fetch), times_asked(&project, "run")), (0, 0));
        project.abn("plan abn.yaml --pilot").says(2, &[]);
        assert_eq!(times_asked(&project, fetch), 1);
    }
}

#[test]
#[cfg(feature = "local")]
fn nor_does_it_download_a_model() {
    let hub = Scripted::start(right);
    let mut project = Project::new(&hub.base_url, 2);
    *project.model() = json!({"provider": "local", "name": "owner/model"});
    project.env.push(("HF_ENDPOINT".into(), hub.base_url.clone()));
    project.env.push(("HF_HOME".into(), project.path("cache").display().to_string()));
    project.abn("plan abn.yaml").says(0, &["the model `owner/model`", "fetches nothing"]);
    assert!(!project.path("cache").exists());
}

#[test]
#[ignore = "needs Podman and ABN_TEST_IMAGE"]
fn a_plan_counts_the_attempts_of_an_image_that_is_here() {
    let (server, base) = (Scripted::start(right), env::var("ABN_TEST_IMAGE").unwrap());
    for sandbox in [json!({"image": base}), json!({"build": "image"})] {
        let project = with_engine(&server, sandbox, r#"exec podman "$@""#);
        project.write("image/Dockerfile", format!("FROM {base}\nENV EDITION=1\n"));
        project.run(0);
        let plan = project.abn("plan abn.yaml --json").json(0);
        assert_eq!(json!([plan["total"]["stored"], plan["total"]["to_buy"]]), json!([2, 0]));
        assert!(!plan["notices"].to_string().contains("fetches"), "{plan}");
    }
}

#[test]
#[ignore = "needs Podman and ABN_TEST_IMAGE"]
fn an_image_is_filed_under_the_folder_as_it_was_read() {
    let (server, base) = (Scripted::start(right), env::var("ABN_TEST_IMAGE").unwrap());
    // The folder is edited just after abn has read it.
    let script = r#"test "$1" = image && touch image/late; exec podman "$@""#;
    let project = with_engine(&server, json!({"build": "image"}), script);
    project.write("image/Dockerfile", format!("FROM {base}\nENV EDITION=1\n"));
    project.run(0);
    project.abn("report abn.yaml").says(0, &["has changed since the last run"]);
}
