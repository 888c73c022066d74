//! The agent loop, its switches, and teams, against a scripted model.

use std::sync::{Arc, Mutex};

use abn_mock::{Act, Asked, Scripted};
use serde_json::{Value, json};

use crate::project::{Project, model, number, right, wait_until, wanted};

fn bash(command: &str) -> Act {
    Act::call("bash", json!({"command": command}))
}

fn with_harness(server: &Scripted, tasks: u64, harness: Value) -> Project {
    let mut project = Project::new(&server.base_url, tasks);
    project.experiment["systems"]["base"]["harness"] = harness;
    project.experiment["grid"] = json!({});
    project
}

/// A server that also keeps what it was asked.
fn watched(
    mut script: impl FnMut(&Asked) -> Act + Send + 'static,
) -> (Scripted, Arc<Mutex<Vec<Asked>>>) {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let kept = seen.clone();
    let server = Scripted::start(move |asked| {
        kept.lock().unwrap().push(asked.clone());
        script(asked)
    });
    (server, seen)
}

fn first_trial(project: &Project) -> Value {
    project.abn("show test t0 --json").json(0)["trials"][0].take()
}

#[test]
#[ignore = "needs bubblewrap"]
fn tools_work_and_their_mistakes_are_told_to_the_agent() {
    let (server, seen) = watched(|asked| match asked.turn() {
        0 => Act::call("write_file", json!({"path": "a/b.txt", "content": "one\ntwo\n"})),
        1 => Act::call("edit_file", json!({"path": "a/b.txt", "old": "two", "new": "0"})),
        2 => Act::call("read_file", json!({"path": "a/b.txt", "first_line": 2})),
        3 => Act::call("echo", json!({"text": "$(touch x); `id`"})),
        4 => Act::call("echo", json!({"text": 5})),
        5 => Act::call("nothing", json!({})),
        6 => bash("ls; exit 3"),
        _ => Act::say(0),
    });
    let echo = json!({"name": "echo", "run": "sh echo.sh", "parameters": {"type": "object", "properties": {"text": {"type": "string"}}}});
    let project = with_harness(
        &server,
        1,
        json!({"tools": ["bash", "read_file", "write_file", "edit_file", echo]}),
    );
    project.write("echo.sh", "cat");
    assert_eq!(project.run(0)["cells"][0]["outcomes"]["passed"], 1);
    let told: Vec<_> =
        seen.lock().unwrap()[3..].iter().map(|asked| asked.text().to_owned()).collect();
    assert_eq!(told[..2], ["0\n", r#"{"text":"$(touch x); `id`"}"#]);
    assert!(told[2].contains("not valid") && told[3].contains("no tool called"), "{told:?}");
    assert!(told[4].contains("a\necho.sh\n\n[The command exited with status 3"), "{told:?}");
    assert_eq!(first_trial(&project)["tool_calls"], 7);

    project.run(0);
    project.write("echo.sh", "cat # edited");
    project.run(0);
    assert_eq!(server.bill().calls, 16);
}

#[test]
#[ignore = "needs bubblewrap"]
fn every_attempt_starts_clean_and_sees_nothing_of_the_host() {
    let project_folder = Arc::new(Mutex::new(String::new()));
    let folder = project_folder.clone();
    let server = Scripted::start(move |asked| match asked.turn() {
        0 => bash(&format!(
            "ls -A . /tmp ~ | grep -v -e : -e '^$'; cat {0}/tasks.jsonl {0}/.abn/* 2>/dev/null; echo -n $TEST_SECRET; touch left /tmp/left ~/left",
            folder.lock().unwrap()
        )),
        _ => Act::say(if asked.text().trim().is_empty() { "0" } else { "1" }),
    });
    let mut project = with_harness(&server, 1, json!({"tools": ["bash"]}));
    *project_folder.lock().unwrap() = project.path("").display().to_string();
    project.env.push(("TEST_SECRET".into(), "secret".into()));
    project.experiment["grid"]["repeats"] = json!(3);
    assert_eq!(
        project.abn("run abn.yaml --json --concurrency 1").json(0)["cells"][0]["outcomes"]["passed"],
        3
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn hogs_and_endless_loops_end_as_outcomes() {
    let server = Scripted::start(|asked| {
        match (asked.messages()[0]["content"].as_str().unwrap(), asked.turn()) {
            ("Say 0.", 0) => bash("yes"),
            ("Say 1.", 0) => bash("head -c 400M /dev/zero | tail"),
            ("Say 2.", _) => bash("true"),
            _ => Act::say("I give up."),
        }
    });
    let project = with_harness(
        &server,
        3,
        json!({"tools": ["bash"], "max_turns": 4, "sandbox": {"memory": "100MB", "output": "1MB"}}),
    );
    let outcomes = &project.run(0)["cells"][0]["outcomes"];
    assert_eq!((&outcomes["failed"], &outcomes["limit"]), (&json!(2), &json!(1)));
    project.abn("show test t0").says(0, &["bytes are left out", "[The command"]);
    project.abn("show test t1").says(0, &["memory"]);
    project.abn("show test t2").says(0, &["out of turns"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_resumed_attempt_buys_no_call_again_and_finds_its_world_as_it_was() {
    let server = Scripted::start(|asked| match asked.turn() {
        0 => bash("echo $RANDOM$RANDOM | tee number; echo 0 > /tmp/answer"),
        1 if asked.serial == 1 => bash("true").after_ms(600_000),
        1 => bash("cat number /tmp/answer"),
        _ => Act::say(
            asked
                .text()
                .strip_prefix(asked.messages()[2]["content"].as_str().unwrap())
                .unwrap_or("1"),
        ),
    });
    let project = with_harness(&server, 1, json!({"tools": ["bash"]}));
    let mut run = project.spawn("run abn.yaml");
    wait_until(|| server.bill().calls == 2);
    run.kill().unwrap();
    run.wait().unwrap();
    assert_eq!(
        (&project.run(0)["cells"][0]["outcomes"]["passed"], server.bill().calls),
        (&json!(1), 4)
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn state_and_compaction_decide_what_each_call_is_given() {
    for (switches, sizes, category) in [
        (json!({}), vec![1, 3, 5, 7, 9], None),
        (json!({"state": "stateless"}), vec![1, 3, 3, 3, 3], None),
        (json!({"context_limit": 1400}), vec![1, 3, 5], Some("out of context")),
        (json!({"context_limit": 1400, "compaction": "trim"}), vec![1, 3, 5, 3, 5], None),
        (json!({"context_limit": 1400, "compaction": "summary"}), vec![1, 3, 5, 2, 3], None),
    ] {
        let (server, seen) = watched(|asked| {
            let act = match asked.serial {
                _ if asked.text().contains("Write that summary") => Act::say("I printed zeros."),
                4 => Act::say(0),
                _ => bash("printf %02000d 0"),
            };
            let input = asked.body["messages"].to_string().len() / 4;
            act.with(json!({"usage": {"prompt_tokens": input, "completion_tokens": 5}}))
        });
        let mut harness = switches.clone();
        harness["tools"] = json!(["bash"]);
        let project = with_harness(&server, 1, harness);
        project.run(0);
        let sent: Vec<_> =
            seen.lock().unwrap().iter().map(|asked| asked.messages().len()).collect();
        assert_eq!(
            (sent, first_trial(&project)["failure_category"].as_str()),
            (sizes, category),
            "{switches}"
        );
        let shown = project.abn("show test t0 --json").json(0)["attempts"][0]["events"].to_string();
        assert_eq!(
            shown.contains(r#"{"compaction":{"method""#),
            switches.get("compaction").is_some()
        );
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn reasoning_goes_back_unchanged_or_not_at_all() {
    for (switches, carried) in [
        (json!({}), vec![0, 1, 2, 3]),
        (json!({"reasoning": "drop"}), vec![0, 0, 0, 0]),
        (json!({"context_limit": 700, "compaction": "trim"}), vec![0, 1, 0, 0]),
    ] {
        let (server, seen) = watched(|asked| {
            let mut act = if asked.serial < 3 { bash("printf %02000d 0") } else { Act::say(0) };
            act.message["reasoning_details"] =
                json!([{"type": "reasoning.encrypted", "data": "signed"}]);
            act.with(json!({"usage": {"prompt_tokens": asked.body["messages"].to_string().len() / 4, "completion_tokens": 5}}))
        });
        let mut harness = switches.clone();
        harness["tools"] = json!(["bash"]);
        with_harness(&server, 1, harness).run(0);
        let block = r#"[{"type":"reasoning.encrypted","data":"signed"}]"#;
        let sent: Vec<_> = seen
            .lock()
            .unwrap()
            .iter()
            .map(|asked| asked.body.to_string().matches(block).count())
            .collect();
        assert_eq!(sent, carried, "{switches}");
    }
}

#[test]
fn a_simulated_user_counts_as_spend_but_not_as_the_systems_cost() {
    let user = Scripted::start(|asked| {
        assert!(asked.messages()[0]["content"].as_str().unwrap().contains("You want a zero."));
        Act::say(if asked.text() == "Which?" { "Zero." } else { "###END###" })
    });
    let agent =
        Scripted::start(|asked| Act::say(if asked.text() == "Zero." { "0" } else { "Which?" }));
    let project = with_harness(
        &agent,
        1,
        json!({"user": {"model": model(&user.base_url), "prompt": "You want a zero."}}),
    );
    let report = project.run(0);
    assert_eq!(
        (&report["cells"][0]["outcomes"]["passed"], &report["spent"]["calls"]),
        (&json!(1), &json!(4))
    );
    assert_eq!(report["cells"][0]["per_trial"]["usd"], agent.bill().usd());
}

#[test]
fn a_lead_briefs_its_workers_and_merges_and_the_trial_pays_for_both() {
    let server = Scripted::start(|asked| match asked.text() {
        text if text.contains("You lead a team") => Act::say("Add one."),
        text if text.contains("From 3 of the workers") => Act::say(wanted(asked)),
        text if text.contains("brief:\nAdd one.") => Act::say(wanted(asked) + 1),
        _ => Act::say("No brief."),
    });
    let mut project = Project::new(&server.base_url, 4);
    project.experiment["grid"] =
        json!({"agents": [1, 3], "topology": "hierarchical", "repeats": 2});
    let cells = &project.run(0)["cells"];
    let seen =
        |cell: &Value| ["passed", "failed"].map(|outcome| number(&cell["outcomes"][outcome]));
    assert_eq!((seen(&cells[0]), seen(&cells[1])), ([0.0, 8.0], [8.0, 0.0]));
    assert_eq!(
        [0, 1].map(|cell| number(&cells[cell]["per_trial"]["output_tokens"])),
        [2.0 * 5.0, 5.0 * 5.0]
    );
    project.run(0);
    assert_eq!(server.bill().calls, 8 * 5);
}

#[test]
fn a_thousand_answers_are_merged_without_a_long_call() {
    let (server, seen) = watched(|asked| match asked.text().contains("of the workers") {
        true => right(asked),
        false => Act::say(format!("{} So: {}", "Let me think. ".repeat(100), asked.serial + 1)),
    });
    let mut project = Project::new(&server.base_url, 1);
    project.experiment["grid"] = json!({"agents": [1000], "merge": "synthesis"});
    let cell = &project.run(0)["cells"][0];
    let seen = seen.lock().unwrap();
    assert_eq!(
        (&cell["outcomes"]["passed"], number(&cell["per_trial"]["output_tokens"])),
        (&json!(1), 5.0 * seen.len() as f64)
    );
    assert!(seen.len() > 1040 && seen.iter().all(|asked| asked.text().len() < 33_000));
    let read: usize = seen.iter().map(|asked| asked.text().matches("From 1 of").count()).sum();
    assert_eq!(read, 1000);
}

#[test]
fn any_passes_is_labelled_and_reuses_the_pool() {
    let server = Scripted::start(|asked| Act::say(u64::from(asked.serial != 2)));
    let mut project = Project::new(&server.base_url, 1);
    project.experiment["grid"]["agents"] = json!(5);
    assert_eq!(project.run(0)["cells"][0]["outcomes"]["failed"], 1);
    project.experiment["grid"]["merge"] = json!("any");
    assert_eq!(
        (&project.run(0)["cells"][0]["outcomes"]["passed"], server.bill().calls),
        (&json!(1), 5)
    );
    project.abn("report test").says(0, &["upper bound"]);
}

#[test]
fn a_harness_cannot_bring_the_targets_along() {
    let server = Scripted::start(right);
    for harness in
        [json!({"tools": "bash", "files": "."}), json!({"command": ["cat", "tasks.jsonl"]})]
    {
        with_harness(&server, 1, harness)
            .abn("run abn.yaml")
            .says(2, &["would show the agent", "tasks.jsonl"]);
    }
    let project = with_harness(&server, 1, json!({"tools": "bash", "files": "abn.yaml"}));
    project.abn("run abn.yaml").says(2, &["would show the agent"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_large_build_does_not_end_an_attempt_that_is_graded_in_place() {
    let server = Scripted::start(|asked| match asked.turn() {
        0 => bash("head -c 2M /dev/zero > build"),
        1 => bash("touch done"),
        _ => Act::say("Done."),
    });
    let mut project =
        with_harness(&server, 1, json!({"tools": "bash", "sandbox": {"snapshot": "1MB"}}));
    for (in_place, outcome) in [(true, "passed"), (false, "limit")] {
        project.experiment["graders"] =
            json!([{"type": "command", "run": "test -f done", "in_place": in_place}]);
        assert_eq!(project.run(0)["cells"][0]["outcomes"][outcome], 1);
    }
}
