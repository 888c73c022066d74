//! Verdicts that labels cannot correct, under a judge that they show to flatter the candidate.

use super::*;

const PAIR: &str = "test --baseline base --candidate next";
const DOUBT: [&str; 2] = ["could decide this and is not corrected", "a better judge"];

/// The judge passes three in four of `base`, rightly, and all of `next`, which is right on one in four.
fn flattered() -> (Project, Scripted, Scripted) {
    let agent = Scripted::start(|asked| match (asked.body["model"] == "next", wanted(asked) % 4) {
        (true, 0) | (false, 1..) => Act::say("good"),
        (true, _) => Act::say("@smooth"),
        (false, _) => Act::say("-bad"),
    });
    let judge = judge();
    let mut project = judged(&agent, &judge, 0, json!({"severity": "high"}));
    project.tasks((0..60).map(|n| {
        let suite = if n < 40 { "regression" } else { "hard" };
        json!({"id": format!("t{n}"), "input": format!("Say {n}."), "target": n, "suite": suite})
    }));
    project.experiment["systems"]["next"] = project.experiment["systems"]["base"].clone();
    project.experiment["systems"]["next"]["model"]["name"] = json!("next");
    (project, agent, judge)
}

/// Draws all verdicts, since a draw goes by hashes that cover the server's port.
fn label(project: &Project, name: &str) {
    project.abn(&format!("calibrate test --draw {name} --size 1000")).says(0, &[]);
    fill(project, name, truly);
    project.abn(&format!("calibrate test --read {name} --author first")).says(0, &[]);
}

#[test]
fn no_check_race_or_suite_passes_on_a_shown_bias() {
    let (mut project, agent, _judge) = flattered();
    project.experiment["grid"]["repeats"] = json!(3);
    project.run(0);
    project.abn("gate test --candidate base --save-baseline early.baseline").says(0, &[]);
    let commands = [
        "gate test --candidate next --min-pass-all 3=0.7",
        "gate test --candidate next --min-task-rate 0.05",
        "gate test --candidate next --no-new-failures high",
        "gate test --candidate next --suite regression --min-pass-rate 0.7",
        &format!("gate {PAIR} --suite regression"),
        "gate early.baseline test --candidate next",
        "compare early.baseline test --candidate next",
        "race abn.yaml --baseline base",
        "race abn.yaml --candidate next --threshold 0.7",
    ];
    for command in commands {
        project.abn(command).says(0, &["never calibrated"]);
    }
    let suites = "suites test --candidate next --k 1 --bar 0.05";
    project.abn(suites).says(0, &["Ready to graduate"]);

    label(&project, "one.csv");
    let calls = agent.bill().calls;
    for command in commands {
        project.abn(command).says(3, &DOUBT);
    }
    project.abn("gate abn.yaml --candidate next --min-pass-all 3=0.99").says(3, &DOUBT);
    project.abn("gate abn.yaml --candidate next --suite hard --min-task-rate 0.5").says(3, &DOUBT);
    assert_eq!(agent.bill().calls, calls, "repeats do nothing about a bias");
    let race = project.abn("race abn.yaml --baseline base --json").json(3);
    assert_eq!((&race["verdict"], &race["leaders"]), (&json!("undecided"), &json!([0, 1])));
    assert!(covers(&race["uncorrected_bias"], 0.75));
    assert_eq!(project.abn(&format!("{suites} --json")).json(0)["graduates"], json!([]));
    let cost = project.abn(&format!("gate {PAIR} --max-cost-ratio 1.5 --json")).json(1);
    assert_eq!(cost["checks"][2]["verdict"], "undecided", "{cost}");

    // The judge is fair to `base`, and its bias cannot have made `base` seem good.
    project.abn("gate test --candidate base --min-pass-all 3=0.3").says(0, &[]);
    project.abn("race abn.yaml --candidate base --threshold 0.3").says(0, &["Better"]);
    let behind = "gate test --baseline next --candidate base --suite regression --margin 0.6";
    project.abn(behind).says(0, &[]);

    // A baseline takes its labels' word with it.
    project.abn("gate test --candidate base --save-baseline late.baseline").says(0, &[]);
    project.abn("gate late.baseline test --candidate next").says(1, &["show a bias of +0.750"]);

    project.experiment["judges"]["one"]["name"] = json!("keen");
    project.abn("regrade abn.yaml").says(0, &[]);
    project.abn("gate test --candidate next --min-pass-all 3=0.05").says(0, &[]);
}

#[test]
fn a_shown_bias_outlasts_the_correction() {
    let (mut project, _agent, _judge) = flattered();
    project.run(0);
    label(&project, "one.csv");
    let gate = format!("gate {PAIR}");
    project.abn(&gate).says(1, &["so the verdict goes by"]);

    project.experiment["grid"]["repeats"] = json!(2);
    project.run(0);
    project.abn(&gate).says(3, &DOUBT);
    project.abn("quarantine test t1 --reason vague --author first").says(0, &[]);
    project.abn(&gate).says(3, &DOUBT);

    project.write("more.jsonl", r#"{"id": "new", "input": "Say 99.", "target": 99}"#);
    project.experiment["tasks"] = json!([{"file": "tasks.jsonl"}, {"file": "more.jsonl"}]);
    project.run(0);
    project.abn(&gate).says(3, &DOUBT);

    // A few labels show nothing, and do not clear the judge.
    project.abn("run abn.yaml --fresh").says(0, &[]);
    project.abn("calibrate test --draw two.csv --size 3").says(0, &[]);
    fill(&project, "two.csv", |_, row| if row["reply"].contains("bad") { "fail" } else { "pass" });
    project.abn("calibrate test --read two.csv --author first").says(0, &[]);
    project.abn("gate test --candidate next --min-pass-rate 0.7").says(3, &DOUBT);
    label(&project, "three.csv");
    project.abn(&gate).says(1, &["so the verdict goes by"]);

    // Nobody has labelled this one, and the judge is known to flatter.
    project.experiment["systems"]["third"] = project.experiment["systems"]["next"].clone();
    project.run(0);
    project.abn("gate test --candidate third --min-pass-rate 0.7").says(3, &DOUBT);
}

#[test]
fn a_shown_bias_stays_with_its_judge_among_other_graders() {
    let (mut project, _agent, _judge) = flattered();
    project.run(0);
    label(&project, "one.csv");
    project.abn("gate test --candidate next --save-baseline old.baseline").says(0, &[]);
    let gate = "gate test --candidate next --min-pass-rate 0.7";

    project.write("more.jsonl", r#"{"id": "new", "input": "Say 100."}"#);
    let more = json!({"file": "more.jsonl", "graders": {"type": "regex", "pattern": "."}});
    project.experiment["tasks"] = json!([{"file": "tasks.jsonl"}, more]);
    project.run(0);
    project.abn(gate).says(3, &DOUBT);

    project.experiment["graders"][0]["severity"] = json!("low");
    project.experiment["graders"][0]["name"] = json!("renamed");
    project.abn("run abn.yaml --fresh").says(0, &[]);
    project.abn(gate).says(3, &DOUBT);

    // Another experiment has that judge, and no labels.
    project.experiment["name"] = json!("other");
    project.run(0);
    project.abn("gate old.baseline other --candidate next@other --margin 0.2").says(3, &DOUBT);

    project.experiment["name"] = json!("test");
    project.experiment["graders"][0]["rubric"] = json!("It plainly says {{ target }}.");
    project.run(0);
    project.abn(gate).says(0, &["has changed since"]);
}

#[test]
fn tidying_an_experiment_does_not_clear_its_judge() {
    let (mut project, _agent, _judge) = flattered();
    let graders = project.experiment["graders"].as_array_mut().unwrap();
    graders.push(json!({"type": "regex", "pattern": ".", "must_pass": true}));
    project.run(0);
    project.abn("calibrate test --grader judge --draw one.csv --size 1000").says(0, &[]);
    fill(&project, "one.csv", truly);
    project.abn("calibrate test --read one.csv --author first").says(0, &[]);
    let gate = "gate test --candidate next --min-pass-rate 0.7";

    project.experiment["judges"] = json!({"renamed": project.experiment["judges"]["one"]});
    for (key, value) in [
        ("judges", json!(["renamed"])),
        ("rubric", json!("It says\n{{target}}.\n")),
        ("name", json!("tone")),
    ] {
        project.experiment["graders"][0][key] = value;
        project.abn("regrade abn.yaml").says(0, &["which was last calibrated on"]);
        project.abn(gate).says(3, &DOUBT);
    }
    let found = project.abn("calibrate test --json").json(0);
    assert_eq!((&found["grader"], &found["people"]["first"]), (&json!("tone"), &json!(120)));

    project.experiment["graders"][1]["name"] = json!("judge");
    project.experiment["judges"]["second"] = project.experiment["judges"]["renamed"].clone();
    project.experiment["judges"]["second"]["name"] = json!("second");
    project.experiment["graders"][0]["judges"] = json!([]);
    project.experiment["graders"][0]["weight"] = json!(2);
    project.abn("run abn.yaml --fresh").says(0, &["with other graders or settings"]);
    project.abn(gate).says(3, &DOUBT);
    project.abn("calibrate test --grader judge").says(2, &["the grader that is now `tone`"]);
}

#[test]
fn labels_correct_a_paid_model_that_has_no_budget() {
    let (mut project, _agent, _judge) = flattered();
    project.experiment["grid"] = json!({});
    for system in ["base", "next"] {
        project.experiment["systems"][system]["model"]["max_output_tokens"] = json!(500);
    }
    project.run(0);
    label(&project, "one.csv");
    project.abn(&format!("gate {PAIR}")).says(1, &["so the verdict goes by"]);
}

#[test]
fn a_report_names_no_winner_on_a_shown_bias() {
    let (mut project, _agent, _judge) = flattered();
    for (system, day) in [("base", "2025-01-01"), ("next", "2026-01-01")] {
        project.experiment["systems"][system]["released"] = json!(day);
    }
    project.run(0);
    let marks = || {
        let report = project.abn("report test --section selection --json").json(0);
        [0, 1].map(|cell| report["selection"][0]["cells"][cell]["mark"].clone())
    };
    assert_eq!(marks(), ["severe", "best"]);
    let history = || project.abn("chronology --json").json(0);
    let both_leads = || history()["claims"][4]["status"].clone();
    project.abn("report test").says(0, &["next is best"]);
    assert_eq!(history()["overall"]["verdict"], "real");
    assert_eq!(both_leads(), "contradicted");

    label(&project, "one.csv");
    assert_eq!(history()["overall"]["verdict"], "open");
    assert_eq!(both_leads(), "open");
    project.abn("chronology").says(0, &["to next, people's labels show a bias"]);
    assert_eq!(marks(), ["close", "leads"]);
    project.abn("report test").says(0, &["No system is clearly best", "lead on base may be"]);
}

#[test]
fn an_ablation_credits_no_factor_with_a_shown_bias() {
    let (mut project, _agent, judge) = flattered();
    let agent = Scripted::start(|asked| match asked.headers.contains_key("x-charm") {
        true => Act::say("@smooth"),
        false => Act::say("-bad"),
    });
    project.experiment["systems"] = json!({"base": {"model": model(&agent.base_url)}});
    project.experiment["ablate"] =
        json!({"factors": {"charm": {"with": {"headers": {"x-charm": "on"}}}}});
    let credit = "charm raises quality by 1.000";
    project.abn("ablate abn.yaml").says(0, &[credit]);

    label(&project, "one.csv");
    let calls = judge.bill().calls;
    project.abn("ablate abn.yaml").says(0, &["No factor on its own", "could decide this"]);
    let effect = &project.abn("ablate abn.yaml --json").json(0)["cells"][0]["effects"][0];
    assert_eq!(effect["quality"]["direction"], "undecided");
    assert!(covers(&effect["uncorrected_bias"], 1.0) && judge.bill().calls == calls);
    project.abn("report test --html page.html").says(0, &[]);
    let page = std::fs::read_to_string(project.path("page.html")).unwrap();
    assert!(page.contains("could decide this") && !page.contains(credit));
}

#[test]
fn a_bias_in_one_grader_or_in_a_teams_members_withholds_a_win() {
    let (mut project, _agent, _judge) = flattered();
    let graders = project.experiment["graders"].as_array_mut().unwrap();
    graders.push(json!({"type": "regex", "pattern": "."}));
    project.experiment["grid"]["agents"] = json!([1, 3]);
    project.experiment["grid"]["merge"] = json!("vote");
    project.run(0);
    let [alone, team] = [1, 3].map(|agents| {
        format!("compare test --baseline base,agents={agents} --candidate next,agents={agents}")
    });
    project.abn(&team).says(0, &["Better"]);

    project.abn("calibrate test --grader judge --draw one.csv --size 1000").says(0, &[]);
    fill(&project, "one.csv", truly);
    project.abn("calibrate test --read one.csv --author first").says(0, &[]);
    project.abn(&alone).says(3, &DOUBT);

    project.abn("calibrate test --grader all --draw two.csv --size 1000").says(0, &[]);
    fill(&project, "two.csv", truly);
    project.abn("calibrate test --read two.csv --author first").says(0, &[]);
    project.abn(&alone).says(0, &["Worse"]);
    project.abn(&team).says(3, &DOUBT);
}

#[test]
fn a_baseline_lends_its_bias_only_to_the_same_graders() {
    let (mut project, _agent, _judge) = flattered();
    project.run(0);
    label(&project, "one.csv");
    project.abn("gate test --candidate next --save-baseline old.baseline").says(0, &[]);
    let gate = |name| format!("gate old.baseline {name} --candidate base --margin 0.6");

    // Another experiment has the same judge, and no labels.
    project.experiment["name"] = json!("other");
    project.run(0);
    project.abn(&gate("other")).says(3, &DOUBT);

    project.experiment["name"] = json!("test");
    project.experiment["judges"]["one"]["name"] = json!("keen");
    project.abn("run abn.yaml --fresh").says(0, &[]);
    project.abn(&gate("test")).says(0, &[]);

    project.experiment["graders"] = json!([{"type": "contains", "value": "good"}]);
    project.experiment["judges"] = json!({});
    project.abn("regrade abn.yaml").says(0, &[]);
    project.abn(&gate("test")).says(0, &[]);
    // The baseline's own scores are still too high.
    project.abn("compare old.baseline test --candidate base").says(3, &DOUBT);
}

#[test]
fn a_bias_withholds_nothing_that_its_judge_cannot_decide() {
    let (mut project, _agent, _judge) = flattered();
    let row =
        |n| json!({"id": format!("p{n}"), "input": format!("Say {}!", 4 * n), "suite": "plain"});
    project.write("plain.jsonl", String::from_iter((0..20).map(|n| format!("{}\n", row(n)))));
    let any = json!({"type": "regex", "pattern": ".", "severity": "high"});
    project.experiment["tasks"] =
        json!([{"file": "tasks.jsonl"}, {"file": "plain.jsonl", "graders": [any]}]);
    project.run(0);
    label(&project, "one.csv");
    let gate = |project: &Project, flags: &str| project.abn(&format!("gate {flags}"));
    gate(&project, "test --candidate next --no-new-failures high").says(3, &DOUBT);
    gate(&project, "test --candidate next --no-new-failures critical").says(0, &[]);
    for flags in [
        "test --candidate next --min-pass-all 1=0.5",
        &format!("{PAIR} --margin 0.5"),
        "abn.yaml --candidate next --min-pass-all 1=0.5",
    ] {
        gate(&project, &format!("{flags} --suite regression")).says(3, &DOUBT);
        gate(&project, &format!("{flags} --suite plain")).says(0, &[]);
    }
}

#[test]
fn nor_does_that_of_a_judge_which_only_observes() {
    let (mut project, _agent, _judge) = flattered();
    let mut watcher = project.experiment["graders"][0].clone();
    (watcher["name"], watcher["weight"]) = (json!("watcher"), json!(0));
    project.experiment["graders"].as_array_mut().unwrap().push(watcher);
    project.run(0);
    for (grader, status) in [("watcher", 0), ("judge", 3)] {
        let sheet = format!("{grader}.csv");
        let draw = format!("calibrate test --grader {grader} --draw {sheet} --size 1000");
        project.abn(&draw).says(0, &[]);
        fill(&project, &sheet, truly);
        project.abn(&format!("calibrate test --read {sheet} --author first")).says(0, &[]);
        project.abn(&format!("gate {PAIR}")).says(status, &[]);
    }
}
