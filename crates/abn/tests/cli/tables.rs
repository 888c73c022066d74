//! Results tables, as programs and spreadsheets save them.

use std::io::Write;

use serde_json::{Value, json};

use crate::figures::{cell, cells, exactly, folder, outcomes, systems, within};

const CLEAN: &str = "task,model,score,input_tokens,cost_usd
a,m,1,1250,0.5
b,m,0,300,1.125
c,m,0.5,2000,1000.25
";

fn report(name: &str, table: impl AsRef<[u8]>, flags: &str, status: i32) -> Value {
    let project = folder();
    project.write(name, table);
    project.abn(&format!("report {name} --json {flags}")).json(status)
}

#[test]
fn every_spelling_gives_the_same_figures() {
    let clean = report("t.csv", CLEAN, "", 0);
    exactly(&clean["cells"][0]["quality"]["mean"], 0.5);
    exactly(&clean["spent"]["usd"], 1001.875);
    assert_eq!(clean["spent"]["input_tokens"], 3550);

    let mut zipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    zipped.write_all(CLEAN.as_bytes()).unwrap();
    assert_eq!(report("t.csv.gz", zipped.finish().unwrap(), "", 0), clean);
    for (name, table) in [
        ("t.tsv", &*CLEAN.replace(',', "\t")),
        (
            "t.csv",
            "task;model;score;input_tokens;cost_usd\r\na;m;WAHR;1.250;0,5\r\nb;m;FALSCH;300;1,125\r\nc;m;0,5;2.000;1.000,25\r\n",
        ),
        (
            "t.csv",
            "\u{feff}Results\n\nTask,Model,Score,Input Tokens,Cost USD\na,m,TRUE,\"1,250\",$0.50\nb ,m,FALSE,300,$1.125\nc,m,50%,\"2,000\",\"$1,000.25\"\n,,,,\n",
        ),
        (
            "t.csv",
            "task;model;score;input_tokens;cost_usd\na;m;100 %;1 250;0,50 $\nb;m;0 %;300;1,125 $\nc;m;50,0 %;2\u{a0}000;1 000,25 $\n",
        ),
        (
            "t.jsonl",
            r#"{"task":"a","model":"m","score":true,"input_tokens":1250,"cost_usd":0.5}
{"score":0,"task":"b","model":"m","input_tokens":300.0,"cost_usd":1.125}
{"task":"c","model":"m","score":"0.5","input_tokens":2e3,"cost_usd":1000.25}"#,
        ),
    ] {
        assert_eq!(report(name, table, "", 0), clean, "{table}");
    }
}

#[test]
fn a_time_may_have_its_unit() {
    let table = |rows| format!("task;score;seconds;human_minutes\n{rows}");
    let plain = report("t.csv", table("a;1;90;120\nb;0;1,5;0,5\n"), "--unit seconds", 0);
    let rows = "a;1;1,5 min;2 h\nb;0;1500ms;30 s\n";
    assert_eq!(report("t.csv", table(rows), "--unit seconds", 0), plain);
}

#[test]
fn what_cannot_be_read_is_refused_with_its_cause() {
    for (table, flags, phrases) in [
        ("task;score;cost_usd\na;1;1,250\n", "", &["t.csv:2", "could be 1250 or 1.25"][..]),
        ("task,score\na,1\nb,85\n", "", &["t.csv:3", "`85`", "from 0 to 1"]),
        ("task,score\na,good\n", "", &["`good`", "not a number"]),
        ("task,score,cost_usd\na,1,€2\n", "", &["currency"]),
        ("task,score,cost_usd\na,1,-2\n", "", &["negative"]),
        ("task,score\na,1\nb,0\nAverage,0.5\n", "", &["t.csv:4", "totals"]),
        ("task,model,score\na,m,1\nb,,1\n", "", &["no model"]),
        ("task,score,trial\na,1,0\na,0,0\n", "", &["t.csv:3", "twice"]),
        ("task,correct\na,1\n", "", &["no column `score`", "--column score=NAME", "`correct`"]),
        ("task,score\na,1\n", "--column cost_usd=price", &["no column `price`"]),
        ("task,score\na,1\n", "--agents 3", &["no column `answer`"]),
        ("task,score,answer\na,1,x\n", "--agents 1,3", &["3 agents"]),
        ("task,score,answer\na,1,\na,0,\n", "--agents 2", &["t.csv:2", "no answer"]),
        ("task,score,outcome\na,0,passed\n", "", &["t.csv:2", "passed with a score of 0"]),
        ("task,score,budget_told,time_limit_seconds\na,1,false,1e30\n", "", &["too large"]),
        ("task,System,score\na,m,1\na,n,0\n", "", &["--column model=System"]),
        ("task,score,input_tokens,cached_input_tokens\na,1,10,500\n", "", &["t.csv:2", "cached"]),
        ("task,score\n", "", &["no results"]),
        ("task,score\na,1\n", "--label n,generation=2", &["no system `n`"]),
    ] {
        let project = folder();
        project.write("t.csv", table);
        project.abn(&format!("report t.csv {flags}")).says(2, phrases);
    }
}

#[test]
fn a_blank_is_unknown_and_not_zero() {
    let found =
        report("t.csv", "task,model,score,cost_usd\na,m,1,2\nb,m,,2\nc,m,1,\nd,m,#N/A,2\n", "", 3);
    let only = cell(&found, "m", 1);
    assert_eq!(outcomes(only), [2, 0, 0, 0, 2]);
    exactly(&only["quality"]["mean"], 1.0);
    assert_eq!([&only["per_trial"]["usd"], &found["spent"]["usd"]], [&Value::Null; 2]);
}

#[test]
fn columns_are_mapped_and_systems_labelled() {
    let rows = [
        json!({"id": 1, "by": "x", "grade": {"ok": true}, "tier": "hard"}),
        json!({"id": 1, "by": "y", "grade": {"ok": false}}),
    ];
    let flags = "--column task=id --column model=by --column score=grade.ok --by tier \
                 --label track=controlled --label y,generation=2,released=2025-08-07";
    let found = report("t.json", json!(rows).to_string(), flags, 0);
    assert_eq!(outcomes(cell(&found, "x", 1)), [1, 0, 0, 0, 0]);
    assert_eq!(found["slices"][0]["label"], "hard");
    let labels =
        |place: usize| ["track", "generation", "released"].map(|key| &found["systems"][place][key]);
    assert_eq!(
        json!([labels(0), labels(1)]),
        json!([["controlled", null, null], ["controlled", "2", "2025-08-07"]])
    );
}

#[test]
fn answers_vote_in_disjoint_groups() {
    // By trial: two abstain and one is right; two outvote the right one; one is left over.
    let table = "task,model,trial,answer,score,output_tokens,seconds
a,m,6,7,1,1000,1\na,m,0,,0,1,1\na,m,3,8,0,10,1\na,m,1,,0,1,5\na,m,4,7,1,10,3\na,m,2,7,1,1,1\na,m,5,8,0,10,1
b,m,0,7,1,1,1\nb,m,1,7,,1,1\nb,m,2,7,1,1,1\n";
    let found = report("t.csv", table, "--agents 1,3", 3);
    assert_eq!(outcomes(cell(&found, "m", 1)), [5, 4, 0, 0, 1]);
    let three = cell(&found, "m", 3);
    assert_eq!(outcomes(three), [1, 1, 0, 0, 1]);
    exactly(&three["per_trial"]["output_tokens"], 16.5);
    exactly(&three["per_trial"]["seconds"], 4.0);
}

#[test]
fn neither_ties_nor_sorting_favour_an_answer() {
    let table = |answers: &[u8]| {
        let rows = (0..600)
            .flat_map(|task| answers.iter().map(move |right| format!("{task},{right},{right}\n")));
        format!("task,answer,score\n{}", rows.collect::<String>())
    };
    let tied = report("t.csv", table(&[1, 0]), "--agents 2", 0);
    within(&cells(&tied)[0]["quality"]["mean"], 0.5, 0.07);
    // Three of these at random are right four times in five. In the order written, once in two.
    let sorted = report("t.csv", table(&[1, 1, 1, 1, 0, 0]), "--agents 3", 0);
    within(&cells(&sorted)[0]["quality"]["mean"], 0.8, 0.04);
}

#[test]
fn namesakes_from_two_sources_stay_apart() {
    let project = folder();
    for name in ["old.csv", "new.csv", "again/new.csv"] {
        project.write(name, CLEAN);
    }
    let found = project.abn("report old.csv new.csv --json").json(0);
    assert_eq!(systems(&found), ["m@old", "m@new"]);
    let found = project.abn("report new.csv again/new.csv --json").json(0);
    assert_eq!(systems(&found), ["m@new.csv", "m@again/new.csv"]);
    project.abn("report old.csv old.csv").says(2, &["old.csv is read twice"]);
    project.abn("report none.csv").says(2, &["none.csv"]);
}

#[test]
fn an_import_outlives_its_original() {
    let project = folder();
    project.write("data/t.csv", CLEAN.replace("score", "grade"));
    project.abn("import data/t.csv").says(2, &["no column `score`"]);
    let import = "import data/t.csv --name may --column score=grade --label m,generation=1";
    project.abn(import).says(0, &["3 trials"]);
    project.abn(import).says(2, &["--overwrite"]);
    project.abn(&format!("{import} --overwrite")).says(0, &["`may`"]);
    project.abn("import data --name ../all --column score=grade").says(0, &["1 file"]);
    std::fs::remove_dir_all(project.path("data")).unwrap();

    let found = project.abn("report may ../all --json").json(0);
    exactly(&cell(&found, "m@may", 1)["quality"]["mean"], 0.5);
    assert_eq!(project.abn("report may --json").json(0)["systems"][0]["generation"], "1");
    project.abn("report june").says(2, &["../all, may"]);
}

/// The terminal view, on one line.
fn words(table: &str, status: i32) -> String {
    let project = folder();
    project.write("t.csv", table);
    let ran = project.command("report t.csv").output().unwrap();
    assert_eq!(ran.status.code(), Some(status));
    Vec::from_iter(String::from_utf8(ran.stdout).unwrap().split_whitespace()).join(" ")
}

#[test]
fn skipping_or_changing_the_hard_tasks_wins_nothing() {
    // Both pass the first 40 tasks. `b` fails the other 60, and `a` does as it is told.
    let said = |hard: &dyn Fn(u32) -> String| {
        let easy = (0..40).map(|task| format!("{task},b,1,same\n{task},a,1,same\n"));
        let hard = (40..100).map(|task| format!("{task},b,0,same\n{}", hard(task)));
        words(&format!("task,model,score,task_hash\n{}", String::from_iter(easy.chain(hard))), 0)
    };
    for unfair in [said(&|_| String::new()), said(&|task| format!("{task},a,1,easier\n"))] {
        assert!(unfair.starts_with("t The cells did not all run the same tasks"), "{unfair}");
        assert!(unfair.contains("No system is clearly best"), "{unfair}");
    }
    let passed = |task| format!("{task},a,1,same\n");
    assert!(said(&passed).starts_with("t a is best"));
    let all_but_one = said(&|task| if task == 99 { String::new() } else { passed(task) });
    assert!(all_but_one.contains("a is best") && all_but_one.contains("a 99 of 100"));
}

#[test]
fn a_report_says_only_what_the_table_recorded() {
    let tokens = "task,score,output_tokens\na,1,70\n";
    assert_eq!(report("t.csv", tokens, "", 0)["spent"]["calls"], Value::Null);
    assert!(words(tokens, 0).contains("calls unknown; input tokens unknown; 70 output tokens"));
    let priced = "task,score,cost\na,1,2\n";
    assert!(words(priced, 0).contains("add --column cost_usd=cost"));
    assert_eq!(report("t.csv", priced, "--column cost_usd=cost", 0)["notices"], json!([]));
    let bare = words("task,model,score\na,m,1\na,n,0\n", 0);
    assert!(bare.ends_with("no Pareto set or least cost. Spend: unknown."), "{bare}");
    let unscored = words("task,score,group\na,,g\n", 3);
    assert!(unscored.contains("never scored") && !unscored.contains("abn run"), "{unscored}");
}

#[test]
fn a_rare_blank_does_not_hide_the_cost_of_a_vote() {
    let team = |blanks: u32| {
        let row = |row: u32| {
            let task = row / 50;
            let tokens = if row < blanks { String::new() } else { (10 + 20 * task).to_string() };
            format!("{task},1,x,{tokens}\n")
        };
        let table =
            format!("task,score,answer,output_tokens\n{}", String::from_iter((0..200).map(row)));
        cells(&report("t.csv", table, "--agents 50", 0))[0]["per_trial"].clone()
    };
    let rare = team(2);
    exactly(&rare["output_tokens"], 2000.0);
    assert_eq!([&team(0)["estimated"], &rare["estimated"]], [false, true]);
    assert_eq!(team(3)["output_tokens"], Value::Null);
}

#[test]
fn too_many_cells_are_refused() {
    let project = folder();
    let rows = (1..=10_001).map(|budget| format!("a,1,{budget}\n"));
    project.write("t.csv", format!("task,score,budget\n{}", String::from_iter(rows)));
    project.abn("report t.csv").says(2, &["t.csv:10002", "more than 10000 cells"]);
}

#[test]
fn an_exported_severity_is_read_back() {
    let project = folder();
    project.write("t.csv", "task,score,budget_told,severity\na,0,false,critical\n");
    assert_eq!(project.abn("export t.csv --json").json(0)["severity"], "critical");
}

#[test]
fn what_holds_for_many_files_is_said_once() {
    let project = folder();
    for number in 0..5 {
        let agent = json!({"name": format!("agent-{number}")});
        let trajectory = json!({"schema_version": "ATIF-v1.7", "agent": agent, "steps": []});
        project.write(&format!("logs/{number}.json"), trajectory.to_string());
    }
    let notices = project.abn("report logs --json").json(3)["notices"].take();
    assert!(notices[0].as_str().unwrap().contains("0.json, like 4 more files, is"), "{notices}");
    assert_eq!(notices[1], Value::Null);
}

#[test]
fn a_date_may_be_as_a_spreadsheet_saves_it() {
    let table = |date| format!("task,score,released\na,1,{date}\n");
    for date in ["27.08.2025", "8/27/2025", "2025/08/27", "27 Aug 2025"] {
        assert_eq!(report("t.csv", table(date), "", 0)["systems"][0]["released"], "2025-08-27");
    }
    let project = folder();
    project.write("t.csv", table("03/04/2025"));
    project.abn("report t.csv").says(2, &["t.csv:2", "could be 2025-04-03 or 2025-03-04"]);
}
