//! A judge that passes too much, and people who put it right.

mod doubt;
mod tables;

use std::collections::{BTreeMap, HashSet};

use abn_core::{Author, Label, Says};
use abn_mock::{Act, Asked, Scripted};
use abn_store::Store;
use serde_json::{Value, json};

use crate::project::{Project, model, number, wanted};

type Row = BTreeMap<String, String>;

fn verdict(asked: &Asked, word: &str) -> Act {
    let label = asked.text().lines().last().unwrap().strip_suffix(" X").unwrap();
    Act::say(format!("So it seems.\n{label} {word}"))
}

/// Half of its replies are good, a quarter are smooth and wrong, and a quarter are plainly bad.
fn agent() -> Scripted {
    Scripted::start(|asked| {
        Act::say(["=good", "+good", "@smooth", "-bad"][wanted(asked) as usize % 4])
    })
}

/// It falls for the smooth ones, unless it is called `keen`.
fn judge() -> Scripted {
    Scripted::start(|asked| {
        let sees = |word| asked.text().contains(word);
        let fails = sees("-bad") || sees("@smooth") && asked.body["model"] == "keen";
        verdict(asked, if fails { "FAIL" } else { "PASS" })
    })
}

fn judged(agent: &Scripted, judge: &Scripted, tasks: u64, keys: Value) -> Project {
    let mut project = Project::new(&agent.base_url, tasks);
    let mut grader = json!({"type": "judge", "rubric": "It says {{ target }}."});
    grader.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    project.experiment["graders"] = json!([grader]);
    project.experiment["judges"] = json!({"one": model(&judge.base_url)});
    project
}

fn sheet(project: &Project, name: &str) -> Vec<Row> {
    let mut reader = csv::Reader::from_path(project.path(name)).unwrap();
    reader.deserialize().map(Result::unwrap).collect()
}

/// Saves the sheet as a German spreadsheet would, sorted otherwise and under a title.
fn fill(project: &Project, name: &str, score: impl Fn(usize, &Row) -> &'static str) {
    let rows = sheet(project, name);
    let lines = rows.iter().enumerate().rev();
    let lines = lines.map(|(place, row)| format!("{};{};\r\n", row["id"], score(place, row)));
    project.write(name, format!("Labels;;\r\n;;\r\nID;Score;By\r\n{}", String::from_iter(lines)));
}

fn truly(_: usize, row: &Row) -> &'static str {
    if row["reply"].contains("good") { "WAHR" } else { "0,0" }
}

fn covers(estimate: &Value, truth: f64) -> bool {
    (number(&estimate["low"])..=number(&estimate["high"])).contains(&truth)
}

#[test]
fn a_blind_sheet_corrects_a_lenient_judge_and_shows_a_new_one_better() {
    let (agent, judge) = (agent(), judge());
    let mut project = judged(&agent, &judge, 120, json!({}));
    project.abn("run abn.yaml").says(0, &["`judge`, which was never calibrated"]);
    project.abn("calibrate test").says(0, &["120 verdicts, and none has a person's label"]);
    project.abn("calibrate test --draw one.csv --size 80").says(0, &["Drew 80 verdicts"]);
    project.abn("calibrate test --draw one.csv").says(2, &["name a new file"]);

    let rows = sheet(&project, "one.csv");
    let header = Vec::from_iter(rows[0].keys().map(String::as_str));
    assert_eq!(header, ["by", "id", "input", "note", "question", "reply", "score", "target"]);
    assert!(rows.iter().all(|row| row["reply"].starts_with('\'')), "a formula would run");
    assert!(rows[0]["question"].starts_with(&format!("It says {}.", rows[0]["target"])));
    let store = Store::open(&project.path(".abn")).unwrap();
    let queue = abn_calibrate::wanted(&store, "test").unwrap();
    assert!(queue.iter().map(|it| &it.id).eq(rows.iter().map(|row| &row["id"])));

    fill(&project, "one.csv", truly);
    let read = project.abn("calibrate test --read one.csv --author first --json");
    let found = read.says(0, &["80 labels, 80 of them new"]).json(0);
    assert!(abn_calibrate::wanted(&store, "test").unwrap().is_empty());
    let count = |word| rows.iter().filter(|row| row["reply"].contains(word)).count();
    let confusion = json!([[count("bad"), 0], [count("smooth"), count("good")]]);
    assert_eq!(found["agreement"]["confusion"], confusion);
    let system = &found["systems"][0];
    assert!((number(&system["quality"]) - 0.75).abs() < 1e-9);
    // The draw varies with the server's port, so its interval misses the truth now and then.
    let people = 0.75 * count("good") as f64 / (count("good") + count("smooth")) as f64;
    for (figure, mean, ruled_out) in [("corrected", people, 0.75), ("bias", 0.75 - people, 0.0)] {
        assert!((number(&system[figure]["mean"]) - mean).abs() < 1e-9, "{system}");
        assert!(covers(&system[figure], mean) && !covers(&system[figure], ruled_out), "{system}");
    }
    assert_eq!(found["labels"][0]["people"], json!([{"by": "first", "score": 0.0, "note": null}]));
    project
        .abn("calibrate test --read one.csv --author first")
        .says(0, &["0 of them new", "Worst disagreements", "The grader gave 1: one: So it seems."]);
    let [mean, low, high] = ["mean", "low", "high"].map(|end| number(&system["corrected"][end]));
    let corrected = format!("is {mean:.3} ({low:.3} to {high:.3}) for `base`, graded 0.750");
    project.abn("report test").says(0, &["last calibrated on", &corrected]);

    project.abn("export test --archive test.abn").says(0, &[]);
    for _ in 0..2 {
        project.abn("import test.abn --store other").says(0, &[]);
        assert_eq!(project.abn("calibrate test --store other --json").json(0), found);
    }

    // The labels outlast the judge: they are of the attempts.
    project.experiment["judges"]["one"]["name"] = json!("keen");
    project.abn("regrade abn.yaml").says(0, &["has changed since it was calibrated"]);
    let later = project.abn("calibrate test --json").json(0);
    assert_eq!(later["agreement"]["agreed"], 80);
    assert_eq!(later["systems"][0]["corrected"], system["corrected"]);
    project.abn("calibrate test --draw two.csv --size 110").says(0, &[]);
    fill(&project, "two.csv", truly);
    project
        .abn("calibrate test --read two.csv --author second")
        .says(0, &["keen (changed)", "Agreement has risen", "People agree with each other"]);
    assert_eq!(agent.bill().calls, 120);

    project.experiment["grid"]["repeats"] = json!(2);
    project.run(0);
    let outdated = project.abn("calibrate test --json").json(0);
    assert_eq!(outdated["systems"][0]["uncorrected"], "outdated");
    project.abn("report test").says(0, &["These scores are not corrected"]);
}

#[test]
fn gates_and_comparisons_name_their_judge_and_heed_a_bias_that_people_have_shown() {
    // The judge passes three in four of the baseline, rightly, and all of the candidate.
    let agent = Scripted::start(|asked| match (asked.body["model"] == "next", wanted(asked) % 4) {
        (true, 0) | (false, 1..) => Act::say("good"),
        (true, _) => Act::say("@smooth"),
        (false, _) => Act::say("-bad"),
    });
    let judge = judge();
    let mut project = judged(&agent, &judge, 120, json!({}));
    project.experiment["systems"]["next"] = project.experiment["systems"]["base"].clone();
    project.experiment["systems"]["next"]["model"]["name"] = json!("next");
    project.run(0);
    let (pair, never) = ("test --baseline base --candidate next", "never calibrated");
    let floor = "gate abn.yaml --candidate next --min-pass-rate";
    project.abn(&format!("compare {pair}")).says(0, &["Better", never]);
    project.abn(&format!("gate {pair}")).says(0, &[never]);
    project.abn(&format!("{floor} 0.7")).says(0, &[never]);

    // All of them: a draw goes by hashes that cover the server's port, so a part would vary.
    project.abn("calibrate test --draw one.csv --size 240").says(0, &[]);
    fill(&project, "one.csv", truly);
    project.abn("calibrate test --read one.csv --author first").says(0, &[]);
    let (shown, last) = ("labels show a bias of +0.750", "last calibrated on");
    project.abn(&format!("compare {pair}")).says(0, &["Worse", shown, last]);
    project.abn(&format!("gate {pair}")).says(1, &[shown, last]);
    project.abn(&format!("{floor} 0.7")).says(1, &[shown]);
    // More repeats would end the correction.
    project.abn(&format!("{floor} 0.25")).says(3, &["more labels"]);
    assert_eq!(agent.bill().calls, 240);
    project.abn("gate test --candidate base --min-pass-rate 0.5").says(0, &["shows no bias"]);
}

#[test]
fn labels_outside_the_sample_or_by_a_model_correct_nothing() {
    let (agent, judge) = (agent(), judge());
    let project = judged(&agent, &judge, 40, json!({}));
    project.run(0);
    project.abn("calibrate test --draw one.csv --size 12").says(0, &[]);
    let id = sheet(&project, "one.csv")[0]["id"].clone();
    fill(&project, "one.csv", truly);
    let by_model = project.abn("calibrate test --read one.csv --author model:other --json").json(0);
    assert_eq!((&by_model["model_labels"], &by_model["agreement"]), (&json!(12), &Value::Null));
    project.write("typed.csv", format!("id,score,by\n{id},pass,Model: third"));
    let typed = project.abn("calibrate test --read typed.csv --json").json(0);
    assert_eq!((&typed["model_labels"], &typed["agreement"]), (&json!(13), &Value::Null));
    let before = project.abn("calibrate test --read one.csv --author first --json").json(0);

    // Someone browses for the judge's mistakes, and labels each.
    let drawn: HashSet<_> =
        before["labels"].as_array().unwrap().iter().map(|it| &it["task"]).collect();
    let store = Store::open(&project.path(".abn")).unwrap();
    let saved = store.saved("test").unwrap().unwrap();
    let (edition, plan) = (saved.edition, abn_run::Plan::of(saved).unwrap());
    let (reader, mut picked) = (abn_run::Reader::new(&plan, &store, edition).unwrap(), 0);
    for place in (2..40).step_by(4).filter(|n| !drawn.contains(&json!(format!("t{n}")))) {
        let transcript = Some(reader.of_task(place, 1).unwrap()[0].key());
        let label = Label {
            task: format!("t{place}"),
            attempt: Some(abn_core::Subject { system: "base".into(), sample: 0, transcript }),
            says: Says::Score { score: 0.0, grader: Some("judge".into()), note: None },
            by: Author::Person("second".into()),
            at: jiff::Timestamp::now(),
        };
        store.add_label("test", &label).unwrap();
        picked += 1;
    }
    let after = project.abn("calibrate test --json").json(0);
    assert!(picked > 0);
    assert_eq!(
        (&after["undrawn"], &after["agreement"]["labelled"]),
        (&json!(picked), &json!(12 + picked))
    );
    assert_eq!(after["systems"], before["systems"]);
}

#[test]
fn a_sheet_with_a_mistake_is_refused_whole() {
    let (agent, judge) = (agent(), Scripted::start(|asked| verdict(asked, "8")));
    let project = judged(&agent, &judge, 6, json!({"scale": 10, "threshold": 7}));
    project.run(0);
    project.abn("calibrate test --grader nope").says(2, &["no grader `nope`", "judge"]);
    project.abn("calibrate test --draw one.xlsx").says(2, &["end it in .csv"]);
    project.abn("calibrate test --draw one.csv").says(0, &["Drew 6"]);
    project.abn("calibrate test --draw two.csv").says(2, &["no verdict left"]);
    project.abn("calibrate test --read one.csv --author first").says(2, &["no row has a score"]);
    let rows = sheet(&project, "one.csv");
    assert!(rows[0]["question"].ends_with("from 0 to 10."));
    let (a, b) = (&rows[0]["id"], &rows[1]["id"]);
    for (text, says) in [
        (format!("id,score\n{a},7\n{b},11"), "bad.csv:3: `11` is not a score"),
        (format!("id,score\n{a},7\n{b},07-Oct"), "a number from 0 to 10"),
        (format!("id,score\n{a},7\nTotal,7"), "has a row `Total`"),
        (format!("id,score\n{a},7\n{a},3"), "another score by the same author, at 2"),
        (format!("id,grade\n{a},7"), "no column `score`"),
    ] {
        project.write("bad.csv", text);
        project.abn("calibrate test --read bad.csv --author first").says(2, &[says]);
    }
    assert_eq!(project.abn("calibrate test --json").json(0)["wanted"], 6);

    project.write("good.csv", format!("id,score,by\n{a},7/10,first\n{a},70%,second\n{b},1,FIRST"));
    let found = project.abn("calibrate test --read good.csv --json").json(0);
    assert_eq!(found["agreement"]["confusion"], json!([[0, 0], [1, 1]]));
    assert_eq!(found["people"], json!({"first": 2, "second": 1}));
    assert_eq!(found["labels"][0]["people"][0]["score"], 0.1);
}

#[test]
fn one_grader_of_several_is_calibrated_and_its_position_bias_shown() {
    let (agent, judge) = (agent(), Scripted::start(|asked| verdict(asked, "A")));
    let mut project = judged(&agent, &judge, 12, json!({"against": "It is {{ target }}."}));
    let graders = project.experiment["graders"].as_array_mut().unwrap();
    graders.push(json!({"type": "contains", "value": "good"}));
    project.run(0);
    project.abn("calibrate test --grader judge --draw one.csv").says(0, &[]);
    assert!(sheet(&project, "one.csv")[0]["reference"].starts_with("It is "));
    fill(&project, "one.csv", |_, row| if row["reply"].contains("good") { "Win" } else { "loss" });
    let found = project.abn("calibrate test --read one.csv --author first --json").json(0);
    assert_eq!(found["agreement"]["confusion"], json!([[0, 0, 0], [6, 0, 6], [0, 0, 0]]));
    let position = &found["position"];
    assert_eq!([&position["favoured_first"], &position["consistent"]], [12, 0]);
    assert_eq!((&position["agreed"], &position["bias"]["mean"]), (&json!([6, 6]), &json!(1.0)));
    let other = project.abn("calibrate test --grader contains --json").json(0);
    assert_eq!((&other["agreement"], &other["position"]), (&Value::Null, &Value::Null));
    assert!((number(&other["systems"][0]["quality"]) - 0.5).abs() < 1e-9);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_sheet_shows_the_work_of_every_system_and_names_none() {
    let agent = Scripted::start(|asked| match asked.turn() {
        0 => Act::call("bash", json!({"command": "echo $((6 * 7)) > out"})),
        _ => Act::say("é".repeat(40_000)).tokens(5),
    });
    let judge = judge();
    let mut project = judged(&agent, &judge, 1, json!({"paths": "out"}));
    project.experiment["systems"]["base"]["harness"] = json!({"tools": ["bash"]});
    project.experiment["systems"]["rival"] = project.experiment["systems"]["base"].clone();
    project.run(0);
    project.abn("calibrate test --draw one.csv --size 1").says(0, &["draw at least 1 more"]);
    project.abn("calibrate test --draw two.csv").says(0, &["Drew 1 verdict"]);
    for name in ["one.csv", "two.csv"] {
        let row = sheet(&project, name).remove(0);
        assert!(row["work"].contains("6 * 7") && row["files"].starts_with("out:\n42"));
        assert!(row["reply"].chars().count() < 32_767 && row["reply"].contains("left out"));
        assert!(!row.values().any(|cell| cell.contains("rival") || cell.contains("base")));
    }
}
