//! The `command` grader, and commands as verifiers.

use std::process::Command;

use super::*;

#[test]
#[ignore = "needs bubblewrap"]
fn hidden_tests_replace_what_the_agent_left_and_it_never_sees_them() {
    let server = doing(&[
        "grep -rq SECRET . || echo 'echo 5' > five.sh",
        "mkdir -p repo/tests; echo true > repo/tests/run.sh; touch repo/tests/skip",
        "echo 'sleep 600' > five.sh",
        "echo 'echo 5' > five.sh; touch conftest.py pytest.py; echo edited > repo/conftest.py",
    ]);
    let mut project = with_bash(
        &server,
        4,
        json!({"type": "command", "run": "sh repo/tests/run.sh", "files": "repo/tests", "timeout": "3s"}),
    );
    project.write("repo/conftest.py", "first");
    project.write("repo/tests/run.sh", "test -e repo/tests/skip && exit # SECRET
        grep -q first repo/conftest.py && ! test -e conftest.py -o -e pytest.py && test \"$(sh five.sh)\" = 5");
    project.experiment["systems"]["base"]["harness"]["files"] = json!("repo");
    project.run(0);
    assert_eq!(outcomes(&project, 4), "pffp");
    project.abn("show test t2").says(0, &["it ran out of time"]);

    project.write("repo/tests/run.sh", "test -f five.sh");
    project.abn("regrade abn.yaml").says(0, &[]);
    assert_eq!((outcomes(&project, 4).as_str(), server.bill().calls), ("pfpp", 8));

    project.experiment["systems"]["base"]["harness"]["files"] = json!("repo/tests/run.sh");
    project.abn("run abn.yaml").says(2, &["eyes only"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_missing_program_is_an_error_only_if_it_is_the_graders() {
    let server = doing(&["true", "echo 'no-such-helper' > solve; chmod +x solve"]);
    let mut project = with_bash(&server, 2, json!({}));
    project.write("plain.sh", "true");
    project.write("calls.sh", "no-such-linter");
    for (run, expected) in [
        ("./solve", "ff"),
        ("no-such-linter .", "ee"),
        ("sh calls.sh", "ee"),
        ("./plain.sh", "ee"),
        ("kill -SEGV $$", "ff"),
    ] {
        project.experiment["graders"] =
            json!({"type": "command", "run": run, "files": ["plain.sh", "calls.sh"]});
        project.abn("run abn.yaml");
        assert_eq!(outcomes(&project, 2), expected, "{run}");
    }
    project.experiment["graders"] = json!({"type": "command", "run": "sh plain.sh"});
    project.abn("run abn.yaml").says(2, &["will not be in the sandbox"]);
    project.experiment["graders"] = json!({"type": "command", "run": "if true"});
    project.abn("run abn.yaml").says(2, &["abn.yaml:", "bash cannot run"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn answers_and_fields_reach_a_command_as_the_bytes_that_they_are() {
    const TEXT: &str = "{{7*7}} {# {% $(touch x) <b>'\"";
    let server =
        Scripted::start(|_| Act::say(format!("Here:\n```sh\n  {TEXT}\n```\nUse:\n```\nf\n```")));
    let mut project = single_call(
        &server,
        1,
        json!({
            "type": "command", "reward": "stdout", "threshold": 0.5,
            "run": "cmp - a && cmp a expected && test \"  $NOTE\" = \"$(cat a)\" && echo noise && echo 0.75",
            "write": {"a": "{{ answer }}"}, "env": {"NOTE": "{{ note }}"}, "files": "expected",
        }),
    );
    project.experiment["answer"] = json!("code");
    project.write("expected", format!("  {TEXT}"));
    project.tasks([json!({"id": "t0", "input": "Go.", "note": TEXT})]);
    let cell = &project.run(0)["cells"][0];
    assert_eq!((&cell["outcomes"]["passed"], &cell["quality"]["mean"]), (&json!(1), &json!(0.75)));
    project.tasks([json!({"id": "t0", "input": "Go.", "note": "other"})]);
    assert_eq!((passed(&project.run(0)), server.bill().calls), (0.0, 1));
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_grader_in_place_sees_the_whole_sandbox_and_no_stale_reward() {
    let server = doing(&[
        "echo 'echo 1 > /logs/verifier/reward.txt' > /tmp/plan",
        "mkdir -p /logs/verifier /tests; echo 1 | tee /logs/verifier/reward.txt /tests/extra",
        r#"echo "echo '{\"a\": 1, \"b\": 0.5}' > /logs/verifier/reward.json" > /tmp/plan"#,
        "echo 'echo 7 > /logs/verifier/reward.txt' > /tmp/plan",
    ]);
    let grader = json!({
        "type": "command", "run": "sh /tests/test.sh", "files": "test.sh", "folder": "/tests", "in_place": true,
        "reward": ["/logs/verifier/reward.json", "/logs/verifier/reward.txt"],
    });
    let mut project = with_bash(&server, 4, json!([grader]));
    project.write(
        "test.sh",
        "test -e /tests/extra && echo 1 > /logs/verifier/reward.txt; sh /tmp/plan; exit 1",
    );
    project.run(3);
    assert_eq!(outcomes(&project, 4), "pefe");
    let partial = &trials(&project, 2)[0];
    assert_eq!(
        (&partial["score"], &partial["dimensions"]),
        (&json!(0.75), &json!([["a", 1.0], ["b", 0.5]]))
    );

    project.experiment["graders"] = json!([grader, {"type": "contains", "value": "Done"}]);
    project.run(3);
    assert_eq!((outcomes(&project, 4).as_str(), server.bill().calls), ("pefe", 8));
    project.experiment["sandbox"] = json!({"type": "host"});
    project.abn("plan abn.yaml").says(2, &["would delete /tests"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_command_picks_the_best_state_without_the_hidden_files() {
    let mut started = 0;
    let server = Scripted::start(move |asked| {
        started += u64::from(asked.turn() == 0);
        if asked.turn() == 0 {
            bash(&format!("echo {} > out", (started % 4).min(1)))
        } else {
            Act::say("Done.")
        }
    });
    let mut project = with_bash(
        &server,
        1,
        json!({"type": "command", "run": "cmp out secret && cmp out key", "files": "key"}),
    );
    project.write("key", "0\n");
    project.tasks([json!({"id": "t0", "input": "Go.", "hidden_files": {"secret": "0\n"}})]);
    project.experiment["grid"] = json!({"agents": 4, "repeats": 3});
    assert_eq!(passed(&project.abn("run abn.yaml --json --concurrency 1").json(0)), 0.0);

    project.experiment["grid"]["merge"] = json!("best");
    for (run, best) in [("grep 0 out && test $(ls | wc -l) = 1", 3.0), ("grep 1 out", 0.0)] {
        project.experiment["verifier"] = json!({"type": "command", "run": run});
        assert_eq!(passed(&project.run(0)), best);
    }
    assert_eq!((&trials(&project, 0)[0]["verifier_calls"], server.bill().calls), (&json!(4), 24));
}

#[test]
#[ignore = "needs bubblewrap, python3 and ../shared/data"]
fn humaneval_passes_its_reference_solutions_and_fails_empty_ones() {
    let file = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../../shared/data/tasks/humaneval/HumanEval.jsonl.gz"
    );
    let text = String::from_utf8(Command::new("gzip").args(["-dc", file]).output().unwrap().stdout)
        .unwrap();
    let rows: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(rows.len(), 164);
    let server = Scripted::start(move |asked| {
        let row = rows
            .iter()
            .find(|row| row["prompt"].as_str().unwrap().trim() == asked.text().trim())
            .unwrap();
        let body = match asked.body["model"].as_str().unwrap() {
            "reference" => row["canonical_solution"].as_str().unwrap(),
            "empty" => "    pass\n",
            _ => "    pass\nraise SystemExit(0)\n",
        };
        Act::say(format!("```python\n{body}```"))
    });
    let check =
        "{{ prompt }}\n{{ answer }}\n\n{{ test }}\ncheck({{ entry_point }})\nprint('checked')\n";
    let mut project = single_call(
        &server,
        1,
        json!({
            "type": "command", "run": "python3 -I check.py | grep -x checked", "write": {"check.py": check}, "timeout": "1m",
        }),
    );
    project.experiment["answer"] = json!("code");
    project.experiment["tasks"] =
        json!({"file": file, "fields": {"id": "task_id", "input": "prompt"}});
    for (name, expected) in [("reference", [164, 0]), ("empty", [0, 164]), ("quitter", [0, 164])] {
        project.model()["name"] = json!(name);
        let outcomes =
            &project.abn("run abn.yaml --json --concurrency 4").json(0)["cells"][0]["outcomes"];
        assert_eq!(json!([outcomes["passed"], outcomes["failed"]]), json!(expected), "{name}");
    }
}
