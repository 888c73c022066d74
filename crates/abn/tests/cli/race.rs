//! Races, live and simulated.

use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use abn_core::mix;
use abn_mock::{Act, Asked, Scripted};
use serde_json::{Value, json};

use crate::project::{Project, luck, model, number, right, wait_until, wanted};

const PAIR: &str = "race abn.yaml --baseline a --candidate b";

/// A model called `m60` gets 60 of every 100 tasks right, mostly those that the others do.
fn passes(percent: u64, task: u64) -> bool {
    (mix(percent, task) % 30 + mix(0, task) % 100) % 100 < percent
}

fn able(asked: &Asked) -> Act {
    let percent = asked.body["model"].as_str().unwrap()[1..].parse().unwrap();
    if passes(percent, wanted(asked)) { right(asked) } else { Act::say(-1) }
}

/// Systems `a`, `b` and so on, which get these shares right.
fn field(server: &Scripted, percents: &[u64], tasks: u64) -> Project {
    let mut project = Project::new(&server.base_url, tasks);
    project.experiment["systems"] = json!({});
    for (name, percent) in ('a'..).zip(percents) {
        enter(&mut project, server, name, *percent);
    }
    project
}

fn enter(project: &mut Project, server: &Scripted, name: char, percent: u64) {
    let mut model = model(&server.base_url);
    model["name"] = json!(format!("m{percent}"));
    project.experiment["systems"][name.to_string()] = json!({"model": model});
}

fn race(project: &Project, more: &str, status: i32) -> Value {
    project.abn(&format!("{PAIR} --json {more}")).json(status)
}

fn course(raced: &Value) -> [&Value; 4] {
    ["verdict", "draws", "trials", "gaps"].map(|key| &raced[key])
}

#[test]
fn a_race_is_cheap_is_no_dearer_when_run_again_and_leaves_its_attempts_to_a_run() {
    let server = Scripted::start(able);
    let project = field(&server, &[50, 80], 400);
    let raced = race(&project, "", 0);
    let bill = server.bill();
    assert_eq!((&raced["verdict"], &raced["spent_usd"]), (&json!("better"), &json!(bill.usd())));
    assert!(bill.calls < 200 && number(&raced["difference"]["low"]) >= 0.0, "{raced}");

    assert_eq!(course(&race(&project, "", 0)), course(&raced));
    project.abn(PAIR).says(0, &["Better: b scores higher than a", "is no confirmation"]);
    assert_eq!(server.bill().calls, bill.calls);

    project.run(0);
    // Only a task that was drawn twice has attempts that the run has no use for.
    assert!(server.bill().calls < 800 + bill.calls / 4);

    let before = server.bill().calls;
    let fresh = race(&project, "--fresh", 0);
    assert_eq!((&fresh["stored_trials"], &fresh["resumed_draws"]), (&json!([0, 0]), &json!(0)));
    assert!((server.bill().calls - before) as f64 >= 2.0 * number(&fresh["draws"]));
}

#[test]
fn a_fresh_race_draws_anew_resumes_and_leaves_a_finished_run_alone() {
    let server = Scripted::start(able);
    let project = field(&server, &[40, 80], 60);
    let cells = project.run(0)["cells"].clone();
    assert!(cells.is_array());
    let stored = race(&project, "--max-cost 9", 0);

    let stopped = race(&project, "--fresh --max-cost 0.003", 3);
    assert!(number(&stopped["draws"]) > 0.0, "{stopped}");
    assert_eq!(stopped["stored_trials"], json!([0, 0]));
    let resumed = race(&project, "--max-cost 9", 0);
    assert_eq!(resumed["resumed_draws"], stopped["draws"]);
    // Only the draws that the limit cut short have left anything behind.
    assert!(number(&resumed["stored_trials"][0]) <= 8.0, "{resumed}");
    // These models always answer alike, so the same draws would give the same range.
    assert_ne!(resumed["gaps"], stored["gaps"]);

    let calls = server.bill().calls;
    assert_eq!(project.abn("report test --json").json(0)["cells"], cells);
    project.run(0);
    assert_eq!(server.bill().calls, calls);
}

#[test]
fn a_dear_stored_incumbent_does_not_raise_the_default_limit() {
    let server = Scripted::start(able);
    let mut project = field(&server, &[60], 60);
    project.experiment["systems"]["a"]["model"]["price"] = json!({"input": 6, "output": 30});
    let usd = |cell: &Value| number(&cell["spent"]["usd"]);
    let incumbent = usd(&project.run(0));
    enter(&mut project, &server, 'b', 61);
    // A run would pay a third of that, for the candidate alone.
    let spent = number(&race(&project, "--margin 0", 3)["spent_usd"]) / incumbent;
    assert!((0.25..0.5).contains(&spent), "{spent}");
}

#[test]
fn a_limit_that_cannot_be_enforced_is_refused() {
    let server = Scripted::start(able);
    let mut project = field(&server, &[20, 90], 100);
    project.experiment.as_object_mut().unwrap().remove("max_cost");
    for system in ["a", "b"] {
        project.experiment["systems"][system]["model"].as_object_mut().unwrap().remove("price");
    }
    project.abn(&format!("{PAIR} --max-cost 1")).says(2, &["--max-cost cannot be enforced"]);
    assert_eq!(server.bill().calls, 0);
    project.abn(PAIR).says(0, &["has cost an unknown amount."]);
}

#[test]
fn against_a_stored_incumbent_it_pays_for_little_but_the_candidate() {
    let server = Scripted::start(able);
    let mut project = field(&server, &[50], 300);
    enter(&mut project, &server, 'h', 60);
    project.run(0);
    enter(&mut project, &server, 'b', 85);
    let raced = race(&project, "", 0);
    let (bought, used) = ((server.bill().calls - 600) as f64, number(&raced["trials"][1]));
    assert_eq!((&raced["verdict"], &raced["history"]), (&json!("better"), &json!(1)));
    assert!(
        number(&raced["stored_trials"][0]) > 0.75 * used && bought < 1.25 * used + 8.0,
        "{raced}"
    );
    project.abn(PAIR).says(0, &["only --fresh keeps the guarantee"]);
}

/// With a history, and a candidate so dear that it is often left out.
fn tilted(server: &Scripted) -> Project {
    let mut project = field(server, &[], 60);
    project.experiment["grid"]["output_tokens"] = json!([10]);
    enter(&mut project, server, 'h', 55);
    enter(&mut project, server, 'i', 70);
    project.run(0);
    enter(&mut project, server, 'a', 50);
    enter(&mut project, server, 'b', 75);
    project.experiment["systems"]["b"]["model"]["price"] = json!({"input": 40, "output": 200});
    project
}

#[test]
fn neither_timing_nor_limits_nor_a_kill_nor_a_growing_store_change_the_race() {
    let quick = Scripted::start(able);
    let whole = race(&tilted(&quick), "--max-cost 9 --concurrency 1", 0);
    assert!(number(&whole["trials"][1]) < number(&whole["trials"][0]), "{whole}");

    let hangs = Arc::new(AtomicBool::new(false));
    let flag = hangs.clone();
    let server = Scripted::start(move |asked| {
        let hang = if flag.load(Ordering::SeqCst) { 600_000 } else { 0 };
        able(asked).after_ms(hang + (luck(asked, 0) * 10.0) as u64)
    });
    let mut project = tilted(&server);
    let before = server.bill();
    let stopped = project.abn(&format!("{PAIR} --json --max-cost 0.03"));
    let stopped = stopped.says(3, &["limit of $0.03", "raise --max-cost"]).json(3);
    assert!(number(&stopped["draws"]) > 0.0 && server.bill().usd() - before.usd() <= 0.03);
    assert_eq!(course(&race(&project, "--max-cost 0.03", 3)), course(&stopped));

    hangs.store(true, Ordering::SeqCst);
    let calls = server.bill().calls;
    let mut killed = project.spawn(&format!("{PAIR} --max-cost 9"));
    wait_until(|| server.bill().calls > calls);
    killed.kill().unwrap();
    killed.wait().unwrap();
    hangs.store(false, Ordering::SeqCst);

    // Another system's results arrive in between.
    let systems = project.experiment["systems"].take();
    project.experiment["systems"] = json!({});
    enter(&mut project, &server, 'j', 30);
    project.run(0);
    project.experiment["systems"] = systems;
    enter(&mut project, &server, 'j', 30);
    assert_eq!(course(&race(&project, "--max-cost 9", 0)), course(&whole));
}

#[test]
fn a_tie_stops_at_a_full_run_or_the_cap_and_can_go_on_to_equivalence() {
    let server = Scripted::start(able);
    let mut project = field(&server, &[60, 60], 20);
    let tied = project.abn(&format!("{PAIR} --json"));
    let tied = tied.says(3, &["as much as a full run"]).json(3);
    assert_eq!((&tied["verdict"], &tied["draws"]), (&json!("undecided"), &json!(20)));
    assert_eq!(server.bill().calls, 40);
    assert!(number(&tied["usd_to_finish"]) > 0.0 && number(&tied["difference"]["high"]) > 0.02);

    project.experiment["max_cost"] = json!(0.01);
    project.abn(&format!("{PAIR} --max-cost 5")).says(3, &["Undecided", "cap of $0.01"]);
    assert!(server.bill().usd() <= 0.01);
    project.experiment["max_cost"] = json!(5);
    let raced = race(&project, "--max-cost 5 --margin 0.1", 0);
    assert_eq!(raced["verdict"], "equivalent");
    assert!(
        number(&raced["difference"]["low"]) >= -0.1 && number(&raced["difference"]["high"]) <= 0.1
    );
}

#[test]
fn errors_count_against_a_verdict() {
    // Dropping its errors would leave `b` with every task right.
    let server = Scripted::start(|asked| {
        match asked.body["model"] == "m100" && wanted(asked).is_multiple_of(3) {
            true => Act::error(400, "invalid_request_error", "no"),
            false => able(asked),
        }
    });
    let raced = race(&field(&server, &[70, 100], 90), "", 3);
    assert!(number(&raced["errors"]) > 10.0 && raced["verdict"] == "undecided", "{raced}");
}

#[test]
fn cells_that_share_a_pool_never_see_an_attempt_twice() {
    // Wrong answers differ, so a vote of five is nearly always right.
    let server = Scripted::start(|asked| match luck(asked, 0) < 0.55 {
        true => right(asked),
        false => Act::say(1000 + asked.serial),
    });
    for merge in ["vote", "synthesis"] {
        let mut project = Project::new(&server.base_url, 3);
        project.experiment["grid"] =
            json!({"agents": [1, 5], "output_tokens": [100], "merge": merge});
        let before = server.bill().calls;
        let arguments =
            "race abn.yaml --baseline agents=1 --candidate agents=5 --json --concurrency 1";
        let raced = project.abn(&format!("{arguments} --max-cost 5 --margin 0.3")).json(0);
        let each = if merge == "vote" { 5.0 } else { 6.0 };
        let calls = (server.bill().calls - before) as f64 / each;
        let draws = number(&raced["draws"]);
        assert!((draws..draws + 10.0).contains(&calls), "{calls} {raced}");
        assert!(merge != "vote" || raced["verdict"] != "worse");
    }
}

#[test]
fn a_led_team_races_an_independent_one_and_is_charted() {
    // A brief leads every worker astray.
    let server = Scripted::start(|asked| match asked.body.to_string().contains("astray") {
        false if !asked.text().contains("You lead") => right(asked),
        _ => Act::say("astray"),
    });
    let mut project = Project::new(&server.base_url, 30);
    project.experiment["grid"] =
        json!({"agents": [3], "output_tokens": [100], "topology": ["independent", "hierarchical"]});
    let cells = "--baseline topology=independent --candidate topology=hierarchical";
    project.abn(&format!("race abn.yaml {cells} --html race.html")).says(0, &["Worse"]);
    let page = std::fs::read_to_string(project.path("race.html")).unwrap();
    assert!(page.contains(r#""unit":"usd""#) && page.contains(",40.0]]"));
}

#[test]
fn many_race_with_losers_dropped_and_one_races_a_threshold() {
    let server = Scripted::start(able);
    let project = field(&server, &[65, 5, 97], 500);
    let raced = project.abn("race abn.yaml --baseline a --json").json(0);
    assert_eq!((&raced["verdict"], &raced["leaders"]), (&json!("better"), &json!([2])));
    assert!(number(&raced["trials"][1]) < number(&raced["trials"][0]), "{raced}");
    project.abn("race abn.yaml --baseline a").says(0, &["c wins"]);

    let against =
        |cell: &str| project.abn(&format!("race abn.yaml --candidate {cell} --threshold 0.8"));
    against("c").says(0, &["Better: c scores higher than 0.8"]);
    against("b").says(0, &["Worse: b scores lower than 0.8"]);
}

#[test]
fn cheapest_first_says_what_it_assumes_and_bad_requests_buy_nothing() {
    let server = Scripted::start(able);
    let project = field(&server, &[20, 90], 100);
    for (arguments, phrase) in [
        ("abn.yaml --baseline a --policy oracle", "cannot race live"),
        ("abn.yaml --baseline a --policy best", "cost-aware, uniform"),
        ("abn.yaml --baseline a --candidate a", "named twice"),
        ("abn.yaml --baseline z", "no cell is called"),
        ("abn.yaml --candidate b", "--baseline"),
        ("abn.yaml --threshold 0.5", "for one cell"),
        ("abn.yaml --candidate b --threshold 90", "such as 0.9"),
        ("abn.yaml --baseline a --alpha 0", "such as 0.05"),
        ("abn.yaml --baseline a --html tasks.jsonl", "is not an HTML file"),
    ] {
        project.abn(&format!("race {arguments}")).says(2, &[phrase]);
    }
    assert_eq!(server.bill().calls, 0);
    project
        .abn(&format!("{PAIR} --policy cheapest-first"))
        .says(0, &["holds only if cheap tasks rank"]);
    // The cheapest tasks say nothing of what all would cost.
    assert_eq!(race(&project, "--policy cheapest-first", 0)["full_run_usd"], Value::Null);
    project.abn("race test --baseline a").says(2, &["--simulate"]);
    let idle = field(&server, &[20, 90], 100);
    race(&idle, "--max-cost 0", 3);
    idle.abn(&format!("{PAIR} --simulate")).says(2, &["no finished trial to replay"]);

    project.run(0);
    let calls = server.bill().calls;
    assert_eq!(race(&project, "--runs 30", 0)["verdicts"]["better"], 30);
    assert_eq!(server.bill().calls, calls);
}

/// Six models on 300 tasks. `sly` wins the cheap half, and loses overall.
fn results(cost: impl Fn(u64) -> String) -> Project {
    let mut rows = "task,model,score,cost_usd\n".to_owned();
    for task in 0..300 {
        let others =
            [35, 50, 60, 70, 85].map(|percent| (format!("m{percent}"), passes(percent, task)));
        for (model, passed) in others.into_iter().chain([("sly<b>".into(), task < 120)]) {
            writeln!(rows, "t{task},{model},{},{}", u8::from(passed), cost(task)).unwrap();
        }
    }
    let project = Project::new("http://127.0.0.1:1/v1", 1);
    project.write("results.csv", rows);
    project
}

#[test]
fn a_table_is_replayed_under_every_policy_with_its_label() {
    let project = results(|task| if task < 150 { "0.5" } else { "1.5" }.into());
    let pair = "race results.csv --baseline m60 --candidate sly<b>";
    let replayed = project.abn(&format!("{pair} --json --seed 3")).json(0);
    assert_eq!(replayed, project.abn(&format!("{pair} --json --seed 3")).json(0));
    assert_ne!(replayed["mean_usd"], project.abn(&format!("{pair} --json")).json(0)["mean_usd"]);
    assert_eq!((&replayed["runs"], &replayed["full_run_usd"]), (&json!(200), &json!(600.0)));
    assert!(
        number(&replayed["verdicts"]["worse"]) > 150.0 && number(&replayed["mean_usd"]) < 600.0
    );
    let cheapest = project.abn(&format!("{pair} --json --policy cheapest-first --runs 7")).json(0);
    assert_eq!(
        cheapest["verdicts"],
        json!({"better": 7, "worse": 0, "equivalent": 0, "undecided": 0})
    );

    let labels = ["only if cheap tasks rank", "a bound that nobody can reach", "is no verdict"];
    project.abn(&format!("{pair} --html race.html")).says(0, &labels);
    let page = std::fs::read_to_string(project.path("race.html")).unwrap();
    assert_eq!(
        (page.matches("\"dashed\":true").count(), page.matches("\"dashed\":false").count()),
        (1, 3)
    );
    assert!(!page.contains("sly<b>"));
}

#[test]
fn every_pair_is_replayed_and_those_that_lose_are_listed() {
    let project = results(|task| (1 + task % 7).to_string());
    let all = "race results.csv --runs 20 --policy cheapest-first";
    let league = project.abn(&format!("{all} --json")).json(0);
    let pairs = league["pairs"].as_array().unwrap();
    let losses = pairs
        .iter()
        .filter(|pair| number(&pair["mean_usd"]) > number(&pair["uniform"]["mean_usd"]));
    assert_eq!((pairs.len(), json!(losses.count())), (15, league["losses"].clone()));
    project.abn(all).says(0, &["Over 15 pairs", "costs more than uniform in", "Gap Spend Saving"]);
    // A race that runs out of money has saved nothing worth having.
    project.abn(&format!("{all} --max-cost 1")).says(0, &["100% of races ended undecided"]);
}

#[test]
fn a_table_without_costs_is_replayed_in_trials() {
    let project = results(|_| String::new());
    let pair = "race results.csv --baseline m35 --candidate m85";
    let replayed = project.abn(&format!("{pair} --json")).says(0, &["counted in trials"]).json(0);
    assert_eq!((&replayed["mean_usd"], &replayed["full_run_usd"]), (&Value::Null, &Value::Null));
    project.abn(&format!("{pair} --max-cost 1")).says(2, &["needs a cost for every row"]);
    let league = project.abn("race results.csv --runs 3 --policy cheapest-first");
    assert!(!league.says(0, &["Gap Spend Saving", " trials "]).stdout.contains("unknown"));
}
