use std::collections::BTreeSet;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use abn_mock::{Act, Asked, Scripted};
use serde_json::{Value, json};

use super::rig::{ROOM, Rig, keyed, sender};
use crate::project::{Project, number, right, wait_until, wanted};

const TASKS: u64 = 24;
/// Two for each task.
const ATTEMPTS: u64 = 48;
const NEVER: u64 = 3_600_000;
const QUICK: &str = "--worker-timeout 15s";

/// Right on two tasks in three, whoever asks.
fn uneven(asked: &Asked) -> Act {
    Act::say(wanted(asked) + u64::from(wanted(asked).is_multiple_of(3))).tokens(1 + wanted(asked))
}

fn sweep(server: &Scripted) -> Project {
    let mut project = keyed(&server.base_url, TASKS);
    project.experiment["grid"] = json!({"agents": [1, 2], "output_tokens": [20, 100]});
    project
}

/// Checks that each attempt is stored once, with the scores and costs of a local run, and that the
/// bill covers all that the server charged. Returns how many calls are unconfirmed.
#[track_caller]
fn check(report: &Value, server: &Scripted) -> u64 {
    let other = Scripted::start(uneven);
    let mut local = sweep(&other);
    local.env.push(("MODEL_KEY".into(), "local".into()));
    let local = local.run(0);
    let figures = |report: &Value| -> Vec<Value> {
        let cells = report["cells"].as_array().unwrap().iter();
        cells.map(|it| json!([it["outcomes"], it["quality"], it["per_trial"]["usd"]])).collect()
    };
    assert_eq!((figures(report), figures(&local).len()), (figures(&local), 4));
    let spent = &report["spent"];
    assert_eq!((&spent["calls"], &spent["usd"]), (&json!(ATTEMPTS), &local["spent"]["usd"]));
    let unconfirmed = spent["unconfirmed_calls"].as_u64().unwrap_or(0);
    assert!(server.bill().calls <= ATTEMPTS + unconfirmed);
    assert!(
        server.bill().usd() <= number(&spent["usd"]) + number(&spent["unconfirmed_usd"]) + 1e-12
    );
    unconfirmed
}

fn signal(name: &str, process: &super::rig::Process) {
    let kill = format!("kill -{name} {}", process.child.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}

#[test]
#[ignore = "needs Temporal"]
fn a_killed_workers_attempts_go_to_others_and_its_leases_stay_on_the_bill() {
    let server =
        Scripted::start(|asked| uneven(asked).after_ms(NEVER * u64::from(sender(asked) == "one")));
    let (rig, project) = (Rig::start(), sweep(&server));
    let (doomed, run) = (rig.worker("one"), rig.run(&project, QUICK));
    wait_until(|| server.bill().calls == ROOM);
    let _others = [rig.worker("two"), rig.worker("three")];
    drop(doomed);
    let ran = run.finish();
    ran.says(0, &["Worker one is lost"]);
    assert_eq!((check(&ran.json(0), &server), server.bill().calls), (ROOM, ATTEMPTS + ROOM));
}

#[test]
#[ignore = "needs Temporal"]
fn a_worker_that_wakes_after_it_was_replaced_adds_nothing() {
    let server = Scripted::start(|asked| match sender(asked) {
        "one" if asked.serial < ROOM => Act::say(999).after_ms(10_000),
        _ => uneven(asked).after_ms(500),
    });
    let (rig, project) = (Rig::start(), sweep(&server));
    let (frozen, run) = (rig.worker("one"), rig.run(&project, QUICK));
    wait_until(|| server.bill().calls == ROOM);
    signal("STOP", &frozen);
    run.wait_for("Worker one is lost", 1);
    let _others = [rig.worker("two"), rig.worker("three")];
    signal("CONT", &frozen);
    assert_eq!(check(&run.finish().json(0), &server), ROOM);
}

#[test]
#[ignore = "needs Temporal"]
fn a_worker_that_is_asked_to_stop_hands_in_its_calls_first() {
    let server =
        Scripted::start(|asked| uneven(asked).after_ms(if asked.serial < ROOM { 2000 } else { 0 }));
    let (rig, project) = (Rig::start(), sweep(&server));
    let (leaving, run) = (rig.worker("one"), rig.run(&project, ""));
    wait_until(|| server.bill().calls >= ROOM);
    signal("TERM", &leaving);
    leaving.finish().says(0, &[]);
    let _other = rig.worker("two");
    assert_eq!(check(&run.finish().json(0), &server), 0);
}

#[test]
#[ignore = "needs Temporal"]
fn killing_the_server_loses_not_even_a_call() {
    let server = Scripted::start(|asked| uneven(asked).after_ms(1000));
    let (mut rig, project) = (Rig::start(), sweep(&server));
    let (_workers, run) = (rig.workers(), rig.run(&project, "--worker-timeout 2m"));
    wait_until(|| server.bill().calls >= 16);
    rig.kill_server();
    assert!(server.bill().calls < ATTEMPTS);
    rig.start_server();
    assert_eq!(check(&run.finish().json(0), &server), 0);
}

#[test]
#[ignore = "needs Temporal"]
fn a_killed_coordinator_resumes_with_the_same_workers() {
    let stalled = 20..20 + 3 * ROOM;
    let end = stalled.end;
    let server = Scripted::start(move |asked| {
        uneven(asked).after_ms(NEVER * u64::from(stalled.contains(&asked.serial)))
    });
    let (rig, project) = (Rig::start(), sweep(&server));
    let (_workers, run) = (rig.workers(), rig.run(&project, QUICK));
    wait_until(|| server.bill().calls == end);
    drop(run);
    let ran = rig.run(&project, QUICK).finish();
    ran.says(0, &["Reusing 20 of 48"]);
    assert_eq!(check(&ran.json(0), &server), 3 * ROOM);
}

#[test]
#[ignore = "needs Temporal"]
fn the_cap_and_a_rate_limit_hold_across_workers() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let kept = seen.clone();
    let server = Scripted::start(move |asked| {
        kept.lock().unwrap().push((sender(asked).to_owned(), Instant::now()));
        right(asked).tokens(100)
    });
    let (rig, mut project) = (Rig::start(), keyed(&server.base_url, 100));
    project.experiment["max_cost"] = json!(0.03);
    project.model()["requests_per_minute"] = json!(120);
    let (_workers, start) = (rig.workers(), Instant::now());
    let ran = rig.run(&project, "").finish();
    ran.says(3, &["the cap of $0.03"]);
    assert!((0.025..=0.03).contains(&server.bill().usd()), "{:?}", server.bill());
    assert!((number(&ran.json(3)["spent"]["usd"]) - server.bill().usd()).abs() < 1e-12);

    // A slow machine can only make calls later, so this holds on any.
    let seen = seen.lock().unwrap();
    for (before, (_, at)) in seen.iter().enumerate() {
        assert!(
            before as f64 <= 2.0 + 2.0 * (*at - start).as_secs_f64(),
            "call {before} came early"
        );
    }
    assert_eq!(seen.iter().map(|(name, _)| name).collect::<BTreeSet<_>>().len(), 3);
}

#[test]
#[ignore = "needs Temporal"]
fn a_transcript_of_many_megabytes_passes_and_temporal_keeps_none_of_it() {
    let noise = |seed, length| -> String {
        (0..length).map(|n| char::from(b'a' + (abn_core::mix(seed, n) % 26) as u8)).collect()
    };
    let long = format!("{} 0", noise(1, 12_000_000));
    let reply = long.clone();
    let server = Scripted::start(move |_| Act::say(&reply));
    let (rig, mut project) = (Rig::start(), keyed(&server.base_url, 1));
    project.experiment["graders"] = json!({"type": "exact"});
    project.tasks([json!({"id": "t0", "input": noise(2, 5_000_000), "target": "0"})]);
    let _worker = rig.worker("one");
    assert_eq!(rig.run(&project, "").finish().json(0)["spent"]["calls"], 1);
    let attempt = project.abn("show test t0 --json").stdout;
    assert!(attempt.contains(&long) && attempt.contains(r#""worker": "one""#));

    let kept =
        ["db", "db-wal"].map(|name| std::fs::read(rig.path(name)).unwrap_or_default()).concat();
    assert!((1..3_000_000).contains(&kept.len()), "{}", kept.len());
    assert!(!String::from_utf8_lossy(&kept).contains("secret-0123"));
}

#[test]
#[ignore = "needs Temporal"]
fn a_team_on_several_workers_pays_for_one_brief() {
    let server = Scripted::start(|asked| match asked.text() {
        text if text.contains("You lead a team") => {
            Act::say(format!("Brief {}.", asked.serial)).after_ms(3000)
        }
        text if text.contains("From 12 of the workers") => right(asked),
        text => Act::say(text.split_once("Brief").unwrap().1),
    });
    let (rig, mut project) = (Rig::start(), keyed(&server.base_url, 2));
    project.experiment["grid"] = json!({"agents": [12], "topology": "hierarchical"});
    let _workers = rig.workers();
    let report = rig.run(&project, "").finish().json(0);
    assert_eq!(
        (&report["cells"][0]["outcomes"]["passed"], server.bill().calls),
        (&json!(2), 2 * 14)
    );
}

#[test]
#[ignore = "needs Temporal, bubblewrap and python3"]
fn files_and_sandbox_states_travel_between_machines() {
    let server = Scripted::start(|asked| match (asked.turn(), sender(asked)) {
        _ if asked.text() == "outside" => Act::say("7"),
        (0, _) => Act::call("bash", json!({"command": "kit/double < number > answer"})),
        (_, name) => Act::say("Done.").after_ms(NEVER * u64::from(name == "one")),
    });
    let (rig, mut project) = (Rig::start(), keyed(&server.base_url, 0));
    project.tasks([json!({"id": "t0", "input": "Double it.", "files": {"number": "21"}})]);
    project.write("kit/double", "#!/bin/sh\necho $((2 * $(cat)))\n");
    let runnable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
    std::fs::set_permissions(project.path("kit/double"), runnable).unwrap();
    project.write("checks/test.sh", "test $(cat answer) = 42");
    project.experiment["systems"]["base"]["harness"] = json!({"tools": "bash", "files": "kit"});
    project.experiment["grid"] = json!({});
    project.experiment["graders"] = json!([
        {"type": "command", "run": "sh checks/test.sh", "files": "checks"},
        {"type": "command", "run": "test -s answer", "in_place": true},
    ]);
    let passed = |project: &Project| -> Vec<f64> {
        let report = rig.run(project, "").finish().json(0);
        report["cells"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| number(&it["outcomes"]["passed"]))
            .collect()
    };

    // The second worker goes on from the first one's reply and working folder.
    let (doomed, run) = (rig.worker("one"), rig.run(&project, QUICK));
    wait_until(|| server.bill().calls == 2);
    drop(doomed);
    let _worker = rig.worker("two");
    assert_eq!(run.finish().json(0)["cells"][0]["outcomes"]["passed"], 1);
    assert_eq!(server.bill().calls, 3);

    // A new shift has an empty store, and fetches the state to grade it again.
    for (test, expected) in [("test $(cat answer) = 43", 0.0), ("grep -x 42 answer", 1.0)] {
        project.write("checks/test.sh", test);
        assert_eq!((passed(&project), server.bill().calls), (vec![expected], 3));
    }

    let script = "open('answer', 'w').write(str(6 * int(ask('outside'))))";
    project.write("agent.py", format!("{}\n{script}\n", include_str!("../outside/agent.py")));
    let model = project.model().clone();
    project.experiment["systems"]["outside"] =
        json!({"model": model, "harness": {"command": ["python3", "agent.py"]}});
    assert_eq!((passed(&project), server.bill().calls), (vec![1.0, 1.0], 4));

    // A local run finds all of it in the store.
    project.write("checks/test.sh", "grep 42 answer");
    assert_eq!(
        (&project.run(0)["cells"][1]["outcomes"]["passed"], server.bill().calls),
        (&json!(1), 4)
    );
}

#[test]
#[ignore = "needs Temporal, Podman and ABN_TEST_IMAGE"]
fn a_worker_gets_only_what_a_build_or_a_harness_may_copy() {
    let server = Scripted::start(|_| Act::say("0").after_ms(NEVER));
    let (rig, mut project) = (Rig::start(), keyed(&server.base_url, 1));
    let image = std::env::var("ABN_TEST_IMAGE").expect("ABN_TEST_IMAGE is set");
    project.write("Dockerfile", format!("FROM {image}\nCOPY . /app\n"));
    project.write(".dockerignore", "**/*.pem\n**/*.env\n");
    project.write("kit/.abnignore", ".env\n!test.env\n");
    ["kit/.env", "kit/test.env"].iter().for_each(|name| project.write(name, "KEY=1"));
    for name in ["app/main.sh", "app/key.pem", "old/abn.sqlite"] {
        project.write(name, "");
    }
    project.experiment["systems"]["base"]["harness"] =
        json!({"tools": "bash", "files": "kit", "sandbox": {"type": "podman", "build": "."}});
    let (_run, worker) = (rig.run(&project, ""), rig.worker("one"));
    wait_until(|| server.bill().calls == 1);

    let mut folders = std::fs::read_dir(&worker.folder).unwrap().map(|it| it.unwrap().path());
    let own = folders.find(|path| path.to_string_lossy().contains("abn-worker-")).unwrap();
    let folder = project.path("").canonicalize().unwrap();
    let there = own.join("files").join(folder.strip_prefix("/").unwrap());
    assert!(there.join("app/main.sh").exists() && there.join("kit/test.env").exists());
    for name in ["app/key.pem", "kit/.env", "old", ".abn", "tasks.jsonl", "abn.yaml"] {
        assert!(project.path(name).exists() && !there.join(name).exists(), "{name}");
    }
}
