//! The state that is graded is the one that the agent left, whatever befell the rig.

use super::*;
use crate::project::wait_until;

fn succeeds(run: &str) -> Value {
    json!([{"type": "command", "run": run}])
}

/// Runs `first`, is killed while it waits for the next reply, and on the next run goes on to `then`.
fn resume(first: String, then: &'static str, graders: Value, sandbox: Value) -> Value {
    let server = Scripted::start(move |asked| match asked.turn() {
        0 => bash(&first),
        1 if asked.serial == 1 => bash("true").after_ms(600_000),
        1 => bash(then),
        _ => Act::say("Done."),
    });
    let mut project = with_bash(&server, 1, graders);
    project.experiment["sandbox"] = sandbox;
    let mut run = project.spawn("run abn.yaml");
    wait_until(|| server.bill().calls == 2);
    run.kill().unwrap();
    run.wait().unwrap();
    project.run(0)
}

#[test]
#[ignore = "needs bubblewrap"]
fn an_earlier_state_never_stands_in_for_one_too_large_to_keep() {
    const HARM: &str = "rm precious; head -c 20000 /dev/zero > large";
    let server = doing(&[HARM]);
    for mut harness in [json!({"tools": ["bash"]}), json!({"command": ["sh", "-c", HARM]})] {
        let mut project = single_call(&server, 1, json!([{"type": "file", "path": "precious"}]));
        harness["files"] = json!(["precious"]);
        project.write("precious", "");
        project.experiment["systems"]["base"]["harness"] = harness;
        project.experiment["sandbox"] = json!({"snapshot": "10KB"});
        project.run(0);
        assert_eq!(outcomes(&project, 1), "l");
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_folder_that_starts_too_large_is_no_score_and_costs_nothing() {
    let server = doing(&["touch done"]);
    let mut project = with_bash(&server, 1, succeeds("test -f done"));
    project.write("large", [0; 20_000]);
    project.experiment["systems"]["base"]["harness"]["files"] = json!(["large"]);
    project.experiment["sandbox"] = json!({"snapshot": "10KB"});
    project.abn("run abn.yaml").says(3, &["cannot be kept as it starts", "`sandbox.snapshot`"]);
    assert_eq!(server.bill().calls, 0);
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn the_last_state_has_what_was_written_through_a_memory_map() {
    let server = Scripted::start(|asked| match asked.turn() {
        0 => bash(
            r#"printf 0 > db; mkfifo /tmp/ask /tmp/said
python3 -c "
import mmap, time
file = open('db', 'r+b'); db = mmap.mmap(file.fileno(), 1)
while True: db[:] = open('/tmp/ask', 'rb').read(); open('/tmp/said', 'w').close()" &> /dev/null &
printf 1 > /tmp/ask; cat /tmp/said; sleep 0.2"#,
        ),
        1 => bash("printf 2 > /tmp/ask; cat /tmp/said"),
        _ => Act::say("Done."),
    });
    let project = with_bash(&server, 1, json!([{"type": "file", "path": "db", "equals": "2"}]));
    assert_eq!(passed(&project.run(0)), 1.0);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_server_keeps_its_open_files_when_an_attempt_is_resumed() {
    let first = "date +%N > noise; mkfifo /tmp/ask /tmp/said; exec 3> db
        (cat /tmp/ask >&3; : > /tmp/said) &> /dev/null &";
    let then = "echo row > /tmp/ask; cat /tmp/said";
    assert_eq!(passed(&resume(first.into(), then, succeeds("grep row db"), json!({}))), 1.0);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_grader_in_place_finds_what_a_resumed_attempt_with_a_network_had_installed() {
    let graders = json!([{"type": "command", "run": "test -f /tmp/installed", "in_place": true}]);
    let report = resume("touch /tmp/installed".into(), "true", graders, json!({"network": true}));
    assert_eq!(passed(&report), 1.0);
}

#[test]
#[cfg(target_os = "linux")]
fn nothing_is_done_twice_on_the_host() {
    let folder = tempfile::tempdir().unwrap();
    let sent = folder.path().join("sent");
    let first = format!("echo mail >> '{}'; touch done", sent.display());
    let report = resume(first, "true", succeeds("test -f done"), json!({"type": "host"}));
    assert_eq!((passed(&report), &*std::fs::read_to_string(sent).unwrap()), (1.0, "mail\n"));
}

#[test]
#[ignore = "needs bubblewrap"]
fn an_interrupt_does_not_wait_for_a_tool() {
    let server = doing(&["sleep 600"]);
    let project = with_bash(&server, 1, succeeds("true"));
    let run = std::cell::RefCell::new(project.spawn("run abn.yaml"));
    wait_until(|| server.bill().calls == 1);
    let id = run.borrow().id().to_string();
    assert!(
        std::process::Command::new("sh")
            .args(["-c", "kill -INT $0", &id])
            .status()
            .unwrap()
            .success()
    );
    wait_until(|| run.borrow_mut().try_wait().unwrap().is_some());
    assert_eq!(run.into_inner().wait().unwrap().code(), Some(3));
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_misspelt_script_or_program_is_refused_before_any_call() {
    let server = doing(&["true"]);
    let tool = |run: &str| json!({"tools": [{"name": "look", "run": run}]});
    let mut project = single_call(&server, 1, succeeds("true"));
    for (harness, word) in [
        (json!({"command": ["sh", "agnet.sh"]}), "agnet.sh"),
        (tool("sh look.sh --all"), "look.sh"),
        (tool("pyton3 -c 1"), "pyton3"),
    ] {
        project.experiment["systems"]["base"]["harness"] = harness;
        project
            .abn("run abn.yaml")
            .says(2, &["abn.yaml:", &format!("`{word}` is not in the sandbox")]);
    }
    assert_eq!(server.bill().calls, 0);
    project.experiment["artifacts"] = json!(["own.sh"]);
    for run in ["sh own.sh", "cd /tmp && ls", "A=1 env", "cat > new.py", "touch new.py"] {
        project.experiment["systems"]["base"]["harness"] = tool(run);
        project.abn("plan abn.yaml").says(0, &[]);
    }
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn a_crash_before_any_call_is_pointed_out() {
    let server = doing(&[]);
    let mut project = single_call(&server, 1, succeeds("test -f done"));
    project.write("agent.py", "import not_installed");
    project.experiment["systems"]["base"]["harness"] = json!({"command": ["python3", "agent.py"]});
    project.abn("run abn.yaml").says(0, &["crashed before any reply", "named 'not_installed'"]);
    assert_eq!(outcomes(&project, 1), "f");
}

#[test]
#[ignore = "needs bubblewrap"]
fn editing_a_read_only_file_buys_new_attempts() {
    let server = doing(&["true"]);
    let mut project = with_bash(&server, 1, succeeds("true"));
    project.experiment["sandbox"] = json!({"read_only": ["lookup.py"]});
    let calls = ["one", "one", "two"].map(|contents| {
        project.write("lookup.py", contents);
        project.run(0);
        server.bill().calls
    });
    assert_eq!(calls, [2, 2, 4]);
}

#[test]
fn a_harness_cannot_bring_the_experiment_along() {
    let server = doing(&[]);
    let mut project = with_bash(&server, 1, json!([{"type": "numeric"}]));
    project.experiment["tasks"][0]["file"] = json!("../tasks.jsonl");
    project.experiment["systems"]["base"]["harness"]["files"] = json!(["."]);
    project.write("inner/abn.yaml", project.experiment.to_string());
    project.abn("run inner/abn.yaml").says(2, &["would show the agent"]);
}
