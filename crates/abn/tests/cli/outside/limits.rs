use super::*;
use crate::project::number;

const SWARM: &str =
    "list(ThreadPoolExecutor(8).map(lambda n: ask(str(n), max_tokens=30), range(400)))";

#[test]
#[ignore = "needs bubblewrap and python3"]
fn parallel_calls_cannot_overdraw_a_limit() {
    // Each call takes 10 tokens in and 30 out, which is $0.00032.
    for (key, limit, calls, output, category) in [
        ("output_tokens", json!(100), 4, 100, "out of budget"),
        ("total_tokens", json!(200), 5, 150, "out of budget"),
        ("usd", json!(0.00096), 3, 90, "out of budget"),
        ("max_turns", json!(5), 5, 150, "out of turns"),
    ] {
        let server = Scripted::start(|_| Act::say(0).tokens(30).after_ms(50));
        let mut project = agent(&server.base_url, 1, SWARM);
        match key {
            "max_turns" => project.experiment["systems"]["base"]["harness"][key] = limit,
            _ => project.experiment["grid"][key] = limit,
        }
        assert_eq!(project.run(0)["cells"][0]["outcomes"]["limit"], 1, "{key}");
        let (trial, bill) = (shown(&project, "t0").0, server.bill());
        assert_eq!((bill.calls, bill.output_tokens), (calls, output), "{key}");
        assert_eq!(
            (&trial["failure_category"], &trial["output_tokens"]),
            (&json!(category), &json!(output))
        );
    }
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn the_cap_holds_and_halts_the_run_without_a_score() {
    let server = Scripted::start(|_| Act::say(0).tokens(1_000_000).after_ms(20));
    let script = "list(ThreadPoolExecutor(8).map(lambda n: chat(str(n), max_tokens=16_000), range(8)))\nprint(TASK)";
    let mut project = agent(&server.base_url, 3, script);
    project.experiment["max_cost"] = json!(1);
    let ran = project.abn("run abn.yaml --json");
    let report = ran.says(3, &["the cap of $1"]).json(3);
    assert!((0.8..=1.0).contains(&server.bill().usd()), "{:?}", server.bill());
    assert_eq!(
        (number(&report["spent"]["usd"]), &report["settled"]),
        (server.bill().usd(), &json!(0))
    );

    project.experiment["max_cost"] = json!(10);
    assert_passes(&project);
    assert_eq!(server.bill().calls, 24);
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn its_own_faults_are_outcomes_and_are_never_retried() {
    let server = Scripted::start(|asked| match asked.text() {
        "Say 4." => Act::error(400, "context_length_exceeded", "Too long."),
        "Say 5." => Act::error(400, "invalid_request_error", "No such role."),
        _ => Act::say(0),
    });
    let script = r#"
print(ask(TASK), flush=True)
if "0" in TASK: sys.exit(3)
if "1" in TASK: time.sleep(600)
if "2" in TASK: hog = b"x" * 400_000_000; time.sleep(600)
if "3" in TASK: print("x" * 2_000_000); time.sleep(600)"#;
    let mut project = agent(&server.base_url, 6, script);
    project.experiment["sandbox"] = json!({"memory": "100MB", "output": "1MB"});
    project.experiment["grid"]["time"] = json!("15s");
    project.run(0);
    project.run(0);
    let categories = (0..6).map(|n| shown(&project, &format!("t{n}")).0["failure_category"].take());
    let expected =
        ["crashed", "out of time", "out of memory", "out of space", "out of context", "crashed"];
    assert_eq!((Value::from_iter(categories), server.bill().requests), (json!(expected), 6));
    assert_eq!(shown(&project, "t1").0["seconds"], 15.0);
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn its_state_is_graded_after_a_crash() {
    let server = Scripted::start(|_| Act::say(0));
    let mut project = agent(&server.base_url, 1, "open('done', 'w').close()\nsys.exit(1)");
    project.experiment["graders"] = json!([{"type": "command", "run": "test -f done"}]);
    assert_passes(&project);
    assert_eq!(shown(&project, "t0").0["failure_category"], "crashed");
}
