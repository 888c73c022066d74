//! Exams that are graded on the answer.

use std::collections::HashMap;

use abn_core::{Key, mix};

use super::*;

const SYSTEMS: u64 = 6;
const REPEATS: u64 = 4;
const FAIR: u64 = 60;

/// Fair tasks run from easy to so hard that hardly anyone passes. Higher systems are stronger.
fn examinees() -> Scripted {
    let mut asked_before = HashMap::new();
    Scripted::start(move |asked| {
        let (id, name) = (id_of(asked), asked.body["model"].as_str().unwrap());
        let system: u64 = name[1..].parse().unwrap();
        let turn = asked_before.entry((asked.text().to_owned(), system)).or_insert(0);
        *turn += 1;
        let draw = mix(Key::of(&(&id, system)).short(), *turn);
        let (luck, stray) = (draw as f64 / u64::MAX as f64, 1000 + draw % 900);
        let knows = |difficulty: f64| luck < 1.0 / (1.0 + (difficulty - 0.6 * system as f64).exp());
        match id.as_str() {
            "wrong-key" if system > 0 => Act::say(43),
            "backwards" if system < 2 => Act::say(7),
            "impossible" | "backwards" | "wrong-key" | "leaked-v" => Act::say(stray),
            "rounding" => Act::say("96.12"),
            "units" => Act::say("0.35"),
            "long" => Act::say(7).tokens(if system == 5 { 50 } else { 500 }),
            "leaked" | "shown" => Act::say(7),
            "cached" => Act::say(format!("{}So it is 7.", "Let me think this through. ".repeat(9))),
            _ => {
                let rank = id.strip_prefix('f').map_or(20, |it| it.parse::<u64>().unwrap());
                let difficulty = 6.0 * rank as f64 / FAIR as f64 - 2.5;
                Act::say(if knows(difficulty) { 7 } else { stray })
            }
        }
    })
}

fn task(id: &str, target: Value) -> Value {
    json!({"id": id, "input": format!("{id}: what is it?"), "target": target})
}

fn exam(server: &Scripted, more: Vec<Value>) -> Project {
    let mut project = Project::new(&server.base_url, 0);
    project.tasks((0..FAIR).map(|rank| task(&format!("f{rank}"), json!(7))).chain(more));
    project.experiment["systems"] = json!({});
    for system in (0..SYSTEMS).map(|number| format!("s{number}")) {
        let mut model = model(&server.base_url);
        model["name"] = json!(system);
        project.experiment["systems"][&system] = json!({"model": model});
    }
    project.experiment["grid"]["repeats"] = json!(REPEATS);
    project
}

fn with(mut task: Value, key: &str, value: Value) -> Value {
    task[key] = value;
    task
}

fn planted() -> Vec<Value> {
    let seven = |id| task(id, json!(7));

    let variant = |task, of: &str, kind: &str| {
        with(with(task, "variant_of", json!(of)), "variant", json!(kind))
    };
    vec![
        task("wrong-key", json!(34)),
        seven("impossible"),
        seven("backwards"),
        task("rounding", json!(96.124991)),
        task("units", json!(35)),
        seven("long"),
        with(seven("bad-reference"), "solution", json!("It is 8.")),
        with(seven("shown"), "input", json!("shown: what is it? The answer is 7.")),
        with(seven("copy"), "input", json!("f10:  What is it")),
        seven("cached"),
        seven("leaked"),
        variant(seven("leaked-v"), "leaked", "held-out"),
        variant(with(seven("ugly"), "input", json!("f3: what is it?")), "f3", "missing-field"),
    ]
}

#[test]
fn every_planted_fault_is_found() {
    let server = examinees();
    let project = exam(&server, planted());
    let before = audit(&project, "abn.yaml");
    let unrun = ["bad-reference reference-fails", "shown target-visible", "copy duplicate"];
    expect(&before, &unrun);
    assert_eq!(needs(&before, "nobody-passes"), "results");
    project.abn("report test").says(2, &["no experiment called `test`"]);

    project.run(0);
    let (calls, mut after) = (server.bill().requests, audit(&project, "abn.yaml"));
    let run = [
        "wrong-key agreed-answer",
        "impossible nobody-passes",
        "backwards weak-beat-strong",
        "rounding near-miss",
        "units near-miss",
        "long limits",
        "leaked held-out-drop",
        "* dependent-trials",
    ];
    // Where so many tasks are flawed, one of the hardest that a weak system got lucky on is doubted too.
    let suspects = after["tasks"].as_array_mut().unwrap();
    let is_hardest = |it: &mut Value| (FAIR - 5..FAIR).any(|rank| it["task"] == format!("f{rank}"));
    assert!(suspects.extract_if(.., is_hardest).count() <= 1);
    expect(&after, &[&unrun[..], &run].concat());
    assert_eq!((server.bill().requests, &after["exam"][0]["tasks"]), (calls, &json!(["cached"])));

    let key = finding(&after, "wrong-key", "agreed-answer");
    assert!((number(&key["shift"]["by"]) - 1.0 / 71.0).abs() < 1e-9, "{key}");
    let show = key["transcripts"][0].as_str().unwrap();
    project.abn(show.strip_prefix("abn ").unwrap()).says(0, &["s5", "43"]);

    project.abn("export test --trials trials.csv").says(0, &[]);
    assert!(found(&audit(&project, "trials.csv")).contains("wrong-key agreed-answer"));

    let printed = project.abn("audit test --top 20");
    printed.says(0, &["give `43`", "Not checked without the experiment's file: the reference"]);
    assert!(printed.stdout.lines().all(|line| line.chars().count() <= 80), "{}", printed.stdout);

    let quarantine = key["quarantine"].as_str().unwrap().replacen("abn", "\"$0\"", 1);
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", &quarantine, env!("CARGO_BIN_EXE_abn")]).current_dir(project.path(""));
    assert!(shell.env("USER", "tester").output().unwrap().status.success(), "{quarantine}");
    assert!(!found(&audit(&project, "abn.yaml")).contains("wrong-key agreed-answer"));
}

#[test]
fn a_hard_but_fair_exam_raises_nothing() {
    let server = examinees();
    let project = exam(&server, Vec::new());
    project.run(0);
    expect(&audit(&project, "abn.yaml"), &[]);
    project.abn("audit test").says(0, &["found nothing wrong"]);
}

#[test]
fn an_over_precise_key_is_found_fixed_and_regraded_with_no_model_call() {
    let server = Scripted::start(|_| Act::say("96.12"));
    let mut project = Project::new(&server.base_url, 0);
    project.tasks([task("mean", json!(96.124991))]);
    assert_eq!(project.run(0)["cells"][0]["quality"]["mean"], 0.0);
    let before = audit(&project, "abn.yaml");
    let miss = finding(&before, "mean", "near-miss");
    assert_eq!(miss["shift"], json!({"system": "base", "by": 1.0}));

    let fix = miss["fix"].as_str().unwrap();
    let tolerance = fix.split("tolerance: ").nth(1).unwrap().split('`').next().unwrap();
    project.experiment["graders"][0]["tolerance"] = tolerance.parse::<f64>().unwrap().into();
    project.abn("audit abn.yaml").says(0, &["1 attempt that `abn regrade` has yet to grade"]);
    let regraded = project.abn("regrade abn.yaml --json").json(0);
    assert_eq!(
        (number(&regraded["cells"][0]["quality"]["mean"]), server.bill().requests),
        (1.0, 1)
    );
    expect(&audit(&project, "abn.yaml"), &[]);
}

#[test]
fn failures_are_traced_to_a_time_and_to_a_worker() {
    let server = Scripted::start(|asked| Act::say(if asked.serial % 4 == 0 { 0 } else { 7 }));
    let project = Project::new(&server.base_url, 0);
    project.tasks((0..80).map(|rank| task(&format!("f{rank}"), json!(7))));
    project.run(0);
    let store = rusqlite::Connection::open(project.path(".abn/abn.sqlite")).unwrap();
    let failed = "task IN (SELECT task FROM marks WHERE NOT body ->> '$.whole.passed')";
    // Spread over a minute and two workers by the order of their hashes, or else by their results.
    let rank = "(SELECT count(*) FROM attempts other WHERE other.task < attempts.task)";
    for (at, worker, expected) in [
        (format!("{rank} * 37 % 60"), format!("{rank} / 4 % 2"), &[][..]),
        (
            format!("iif({failed}, 30, {rank} * 37 % 60)"),
            format!("{rank} / 4 % 2"),
            &["* time-cluster"],
        ),
        (format!("{rank} * 37 % 60"), failed.to_owned(), &["* worker-cluster"]),
    ] {
        let body = format!("json_set(body, '$.worker', 'w' || ({worker}), '$.seconds', 0.1)");
        store.execute(&format!("UPDATE attempts SET at = {at}, body = {body}"), []).unwrap();
        expect(&audit(&project, "test"), expected);
    }
}

#[test]
fn a_reader_that_gives_no_verdict_leaves_the_audit_incomplete() {
    let (agent, judge) =
        (Scripted::start(|_| Act::say(7)), Scripted::start(|_| Act::say("Hello.")));
    let mut project = Project::new(&agent.base_url, 0);
    project.tasks([task("plain", json!(7))]);
    project.experiment["judges"] = json!({"reader": model(&judge.base_url)});
    project.run(0);
    project.abn("audit abn.yaml --read reader").says(3, &["was not read", "Hello."]);
}

#[test]
fn a_model_reads_only_when_asked_and_under_the_cap() {
    let agent = Scripted::start(|asked| Act::say(if id_of(asked) == "vague" { 8 } else { 7 }));
    let judge = Scripted::start(|asked| {
        let is_flawed = asked.text().contains("vague:") || asked.text().contains("gamed:");
        Act::say(if is_flawed { "It has two readings.\nVERDICT: fail" } else { "VERDICT: pass" })
    });
    let mut project = Project::new(&agent.base_url, 0);
    project.tasks(["vague", "gamed", "plain"].map(|id| task(id, json!(7))));
    project.experiment["judges"] = json!({"reader": model(&judge.base_url)});
    project.abn("audit abn.yaml --read reader").says(2, &["has not been run"]);
    project.run(0);
    project.abn("audit abn.yaml --read nobody").says(2, &["no judge `nobody`"]);
    expect(&audit(&project, "abn.yaml"), &[]);

    project.experiment["max_cost"] = json!(0.001);
    project.abn("audit abn.yaml --read reader").says(3, &["the cap of", "0 of 3 transcripts"]);
    assert_eq!(judge.bill().requests, 0);
    project.experiment["max_cost"] = json!(100);
    for _ in 0..2 {
        let read = audit(&project, "abn.yaml --read reader");
        expect(&read, &["vague ambiguous", "gamed reward-hacking"]);
        assert_eq!(finding(&read, "vague", "ambiguous")["basis"], "model-labelled");
    }
    assert_eq!(judge.bill().requests, 3);
    assert_eq!(project.abn("report test --json").json(0)["spent"]["calls"], 6);

    project.experiment["graders"] = json!({"type": "judge", "rubric": "Is it right?"});
    project.abn("audit abn.yaml").says(0, &["The graders of 3 tasks were not tried"]);
    assert_eq!(judge.bill().requests, 3);
}

#[test]
fn a_table_of_200_000_trials_is_audited_for_what_it_can_show() {
    let mut table = String::from("task,model,score,answer\n");
    for (task, system) in (0..10_000_u64).flat_map(|task| (0..20).map(move |it| (task, it))) {
        let share = |draw: u64| draw as f64 / u64::MAX as f64;
        let difficulty: f64 = (0..4).map(|it| 2.0 * share(mix(task, 100 + it)) - 1.0).sum();
        let draw = mix(mix(task, 0), system);
        let knows = share(draw) < 1.0 / (1.0 + (difficulty - 0.15 * system as f64).exp());
        let answer = if knows { 0 } else { 1 + draw % 9 };
        let passed = answer == u64::from(task == 82);
        let (answer, passed) = if task == 78 { (0, system != 3) } else { (answer, passed) };
        table += &format!("t{task},m{system},{},{answer}\n", u8::from(passed));
    }
    let project = Project::new("http://127.0.0.1:1", 0);
    project.write("results.csv", table);
    let audit = audit(&project, "results.csv");
    expect(&audit, &["t82 agreed-answer", "t78 flaky"]);
    assert_eq!((&audit["trials"], needs(&audit, "agreed-answer")), (&json!(200_000), &Value::Null));
    assert_eq!(needs(&audit, "nothing-passes"), "the experiment's file");
}

#[test]
fn sorting_a_table_changes_nothing_and_its_trial_column_gives_the_order() {
    let project = Project::new("http://127.0.0.1:1", 0);
    let sorted = |column: &str, passes: fn(u64, u64) -> bool| {
        let row = |place: u64| {
            let (task, system, trial) = (place / 24, place / 8 % 3, place % 8);
            let answer = if passes(place, trial) { 0 } else { 1 + mix(2, place) % 5 };
            format!("{},t{task},m{system},{trial},{answer}\n", u8::from(answer == 0))
        };
        let mut rows = Vec::from_iter((0..24 * 40).map(row));
        let [plain, by_score] = [(); 2].map(|()| {
            project.write("r.csv", format!("score,task,model,{column},answer\n{}", rows.concat()));
            rows.sort();
            found(&audit(&project, "r.csv"))
        });
        assert_eq!(plain, by_score);
        plain.contains("* dependent-trials")
    };
    let fair = |place, _| mix(1, place).is_multiple_of(2);
    assert!(!sorted("trial", fair) && !sorted("other", fair));
    assert!(sorted("trial", |place, trial| mix(1, place) % 8 >= trial));
}
