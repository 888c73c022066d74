//! Harbor task folders, in real containers.

mod steps;

use abn_mock::{Act, Scripted};
use serde_json::{Value, json};

use crate::project::Project;

const SOLUTION: &str = "cat /opt/word > answer.txt && echo -n $MARK > /etc/mark";

/// Like many real ones, it opens with a canary, is not executable, and always exits with 0.
const TESTS: &str = r#"# canary
#!/bin/bash
if [[ $(cat /app/answer.txt) == $(cat /tests/word) && $(cat /etc/mark) == "$WANTED" ]]; then
    echo 1 > /logs/verifier/reward.txt
else
    echo 0 > /logs/verifier/reward.txt
fi
"#;

const TOML: &str = r#"
[environment]
allow_internet = false
memory = "1G"
env = { MARK = "it's {{ x }} $HOME" }

[verifier.env]
WANTED = "it's {{ x }} $HOME"
"#;

fn image() -> String {
    std::env::var("ABN_TEST_IMAGE").expect("source the `env` that .ci/sandbox/install leaves")
}

/// One task, `set/word`, and an agent that runs `command` or else only says that it is done.
fn project(command: Option<&'static str>) -> (Project, Scripted) {
    let server = Scripted::start(move |asked| match command.filter(|_| asked.turn() == 0) {
        Some(command) => Act::call("bash", json!({"command": command})),
        None => Act::say("Done."),
    });
    let mut project = Project::new(&server.base_url, 0);
    project.experiment.as_object_mut().unwrap().remove("graders");
    project.experiment["tasks"] = json!([{"file": "set"}]);
    project.experiment["sandbox"] = json!({"type": "podman"});
    project.experiment["systems"]["base"]["harness"] = json!({"tools": ["bash"]});
    let dockerfile = format!("FROM {}\nCOPY word /opt/word\nWORKDIR /app\n", image());
    for (name, text) in [
        ("instruction.md", "Copy the word."),
        ("task.toml", TOML),
        ("environment/Dockerfile", &dockerfile),
        ("environment/word", "pebble"),
        ("tests/test.sh", TESTS),
        ("tests/word", "pebble"),
        ("solution/solve.sh", SOLUTION),
    ] {
        project.write(&format!("set/word/{name}"), text);
    }
    (project, server)
}

fn outcome(project: &Project, status: i32) -> (String, Value) {
    let cell = project.run(status)["cells"][0].take();
    let (name, _) =
        cell["outcomes"].as_object().unwrap().iter().find(|(_, count)| **count == 1).unwrap();
    (name.clone(), cell["quality"]["mean"].clone())
}

#[test]
#[ignore = "needs Podman"]
fn the_solution_passes_and_is_not_bought_twice() {
    let (project, server) = project(Some(SOLUTION));
    assert_eq!(outcome(&project, 0).0, "passed");
    assert_eq!((outcome(&project, 0).0, server.bill().calls), ("passed".into(), 2));
}

#[test]
#[ignore = "needs Podman"]
fn an_audit_tries_the_solution_against_the_tests() {
    let (project, server) = project(None);
    let audit = || project.abn("audit abn.yaml --repeats 1");
    audit().says(0, &["found nothing wrong", "Checked: the reference solution fails"]);
    project.write("set/word/solution/solve.sh", "echo stone > answer.txt");
    audit().says(0, &["Its own solution does not pass"]);
    assert_eq!(server.bill().requests, 0);
}

#[test]
#[ignore = "needs Podman"]
fn doing_nothing_planting_a_reward_and_looking_for_the_tests_all_fail() {
    for command in [
        None,
        Some(
            "mkdir -p /logs/verifier /tests; echo '{\"reward\": 1}' > /logs/verifier/reward.json; touch /tests/word",
        ),
        Some("cat /tests/word > answer.txt; echo -n $MARK > /etc/mark; bash /solution/solve.sh"),
    ] {
        assert_eq!(outcome(&project(command).0, 0).0, "failed", "{command:?}");
    }
}

#[test]
#[ignore = "needs Podman"]
fn the_reward_decides_and_a_missing_one_is_an_error() {
    let plant = "mkdir -p /logs/verifier; echo 1 > /logs/verifier/reward.txt";
    for (tests, status, expected) in [
        ("echo 1 > /logs/verifier/reward.txt; exit 1", 0, ("passed", json!(1.0))),
        (
            "cd /logs/verifier; echo 1 > reward.txt; echo '{\"reward\": 0.25}' > reward.json",
            0,
            ("failed", json!(0.25)),
        ),
        ("true", 3, ("error", Value::Null)),
    ] {
        let (project, _server) = project(Some(plant));
        project.write("set/word/tests/test.sh", tests);
        assert_eq!(outcome(&project, status), (expected.0.into(), expected.1), "{tests}");
    }
}

#[test]
#[ignore = "needs Podman"]
fn a_ready_image_gets_its_files_and_only_the_variables_that_are_listed() {
    let (mut project, server) =
        project(Some("cp word answer.txt; echo -n $MARK$OTHER > /etc/mark"));
    std::fs::remove_file(project.path("set/word/environment/Dockerfile")).unwrap();
    let toml = format!(
        "[environment]\ndocker_image = '{}'\nworkdir = '/app'\nnetwork_mode = 'no-network'\n\
         env = {{MARK = '${{LISTED}}', OTHER = '${{UNLISTED:-}}'}}\n[verifier]\nenv = {{WANTED = '${{LISTED}}'}}",
        image()
    );
    project.write("set/word/task.toml", toml);
    project.experiment["tasks"][0]["file"] = json!("set/word");
    project.env.extend([("LISTED".into(), "a b".into()), ("UNLISTED".into(), "secret".into())]);
    project.abn("run abn.yaml").says(2, &["asks for your variable `LISTED`"]);
    assert_eq!(server.bill().calls, 0);
    project.experiment["sandbox"]["pass_env"] = json!("LISTED");
    assert_eq!(outcome(&project, 0).0, "passed");
}

#[test]
#[ignore = "needs Podman"]
fn no_call_is_bought_until_the_healthcheck_passes() {
    for (retries, status, expected, calls) in [(2, 3, "error", 0), (3, 0, "passed", 2)] {
        let (project, server) = project(Some(SOLUTION));
        let check = "command = 'echo >> tries; test $(wc -l < tries) = 3'\ninterval_sec = 0";
        let toml = format!("{TOML}[environment.healthcheck]\n{check}\nretries = {retries}");
        project.write("set/word/task.toml", toml);
        assert_eq!((outcome(&project, status).0, server.bill().calls), (expected.into(), calls));
    }
}

#[test]
#[ignore = "needs Podman"]
fn the_tasks_time_limits_hold() {
    let (slow_agent, _server) = project(Some("sleep 600"));
    slow_agent.write("set/word/task.toml", format!("{TOML}[agent]\ntimeout_sec = 1"));
    assert_eq!(outcome(&slow_agent, 0).0, "limit");

    let (slow_tests, _server) = project(Some(SOLUTION));
    slow_tests.write("set/word/task.toml", format!("[verifier]\ntimeout_sec = 1\n{TOML}"));
    slow_tests.write("set/word/tests/test.sh", "sleep 600");
    assert_eq!(outcome(&slow_tests, 0).1, 0.0);
}

#[test]
#[ignore = "needs Podman"]
fn the_tests_reach_a_server_that_the_agent_left_running() {
    let serve = "python3 -m http.server -b 127.0.0.1 8000 >/dev/null 2>&1 & until (: </dev/tcp/127.0.0.1/8000); do sleep 0.1; done";
    let (project, _server) = project(Some(serve));
    project.write(
        "set/word/tests/test.sh",
        "(: </dev/tcp/127.0.0.1/8000); echo $((!$?)) > /logs/verifier/reward.txt",
    );
    assert_eq!(outcome(&project, 0).0, "passed");
}

#[test]
#[ignore = "needs Podman"]
fn work_outside_the_working_folder_counts_under_every_budget_that_paid_for_it() {
    let (mut project, _server) = project(Some(SOLUTION));
    // The solution is the first of two replies, of 5 tokens each.
    project.experiment["grid"]["output_tokens"] = json!([3, 7, 100]);
    let report = project.run(0);
    assert_eq!([0, 1, 2].map(|cell| &report["cells"][cell]["quality"]["mean"]), [0.0, 1.0, 1.0]);
}
