//! Variants against their twins, and scores split at a training cut-off.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::figures::{exactly, folder};
use crate::project::{Project, number};

/// 40 clean tasks, which both systems pass. `new` fails half of them when a field is missing, and
/// at 64,000 tokens it fails half and errs on a quarter.
fn twins() -> Project {
    let mut rows =
        "model,task,score,outcome,seconds,output_tokens,variant_of,variant,variant_length\n"
            .to_owned();
    for (model, n) in ["old", "new"].into_iter().flat_map(|it| (0..40).map(move |n| (it, n))) {
        let weak = u8::from(model == "old" || n % 2 == 0);
        writeln!(rows, "{model},t{n},1,,1,10,,,").unwrap();
        for copy in 0..3 {
            writeln!(rows, "{model},t{n}-m{copy},{weak},,1,10,t{n},missing-field,").unwrap();
        }
        writeln!(rows, "{model},t{n}-8k,1,,2,20,t{n},long-context,8000").unwrap();
        let long = if model == "new" && n % 4 == 0 { ",error".into() } else { format!("{weak},") };
        writeln!(rows, "{model},t{n}-64k,{long},9,50,t{n},long-context,64000").unwrap();
    }
    let project = folder();
    project.write("r.csv", rows);
    project
}

fn find<'a>(rows: &'a Value, cell: u64, kind: &str) -> &'a Value {
    rows.as_array().unwrap().iter().find(|row| row["cell"] == cell && row["kind"] == kind).unwrap()
}

#[test]
fn variants_stay_out_of_scores_and_are_set_against_their_twins() {
    let project = twins();
    let report = project.abn("report r.csv --json --section dimensions --html r.html").json(3);
    assert_eq!((&report["tasks"], &report["cells"][1]["trials"]), (&json!(40), &json!(40)));
    exactly(&report["cells"][1]["quality"]["mean"], 1.0);
    exactly(&report["cells"][1]["per_trial"]["seconds"], 1.0);
    exactly(&report["dimensions"][1]["scores"]["robust"]["mean"], 0.5);

    let missing = find(&report["variants"]["kinds"], 1, "missing-field");
    assert_eq!((&missing["variants"], &missing["twins"]), (&json!(120), &json!(40)));
    exactly(&missing["difference"]["mean"], -0.5);
    // 120 independent tasks would give a width under 0.2.
    assert!(number(&missing["difference"]["high"]) - number(&missing["difference"]["low"]) > 0.3);

    let lengths = &find(&report["variants"]["sweeps"], 1, "long-context")["lengths"];
    assert_eq!([0, 1, 2].map(|at| lengths[at]["length"].as_u64()), [None, Some(8000), Some(64000)]);
    for (figure, value) in
        [("failures", 2.0 / 3.0), ("errors", 0.25), ("seconds", 9.0), ("output_tokens", 50.0)]
    {
        exactly(&lengths[2][figure]["mean"], value);
    }
    project
        .abn("report r.csv")
        .says(3, &["new loses 0.500 on `missing-field`", "Context length", "64,000"]);
    let page = std::fs::read_to_string(project.path("r.html")).unwrap();
    assert!(page.contains("Against the length of the context"));

    let compared =
        project.abn("compare r.csv --baseline old --candidate new --margin 0.2 --json").json(0);
    assert_eq!((&compared["tasks"], &compared["verdict"]), (&json!(40), &json!("equivalent")));
    let raced = project.abn("race r.csv --baseline old --candidate new --runs 5 --json").json(0);
    assert_eq!(raced["verdicts"]["worse"], 0);
    assert!(raced["notices"].to_string().contains("leave out 200 variants"));
}

#[test]
fn an_export_keeps_variants_and_failures_go_by_category_and_severity() {
    let project = twins();
    project.abn("export r.csv --trials out.jsonl").says(0, &[]);
    let report =
        |file: &str| project.abn(&format!("report {file} --json")).json(3)["variants"].take();
    assert_eq!(report("out.jsonl"), report("r.csv"));

    let rows = std::fs::read_to_string(project.path("out.jsonl")).unwrap();
    let rated = rows.lines().map(|line| {
        let mut row: Value = serde_json::from_str(line).unwrap();
        if row["outcome"] == "failed" && row["task"].as_str().unwrap().ends_with("m0") {
            (row["failure_category"], row["severity"]) = (json!("double-charge"), json!("high"));
        }
        format!("{row}\n")
    });
    project.write("rated.jsonl", String::from_iter(rated));
    let found = report("rated.jsonl");
    let missing = find(&found["kinds"], 1, "missing-field");
    for (way, name, share) in [
        (&missing["categories"][0], "double-charge", 1.0 / 6.0),
        (&missing["categories"][1], "failed", 1.0 / 3.0),
        (&missing["severities"][0], "high", 1.0 / 6.0),
    ] {
        assert_eq!(way["name"], name);
        exactly(&way["difference"]["mean"], share);
    }
    project.abn("report rated.jsonl").says(3, &["by category", "double-charge", "by severity"]);
}

#[test]
fn variants_without_twins_have_no_difference_and_one_without_a_kind_is_refused() {
    let project = folder();
    project.write("r.csv", "task,score,variant_of,variant\na1,1,a,held-out\na2,0,a,held-out\n");
    let kind = &project.abn("report r.csv --json").json(0)["variants"]["kinds"][0];
    exactly(&kind["varied"]["mean"], 0.5);
    assert!(kind["twins"] == 0 && kind["difference"]["missing"].is_string());
    project.abn("report r.csv").says(0, &["quarantined or a variant"]);
    project.write("r.csv", "task,score,variant_of\na,1,\na1,1,a\n");
    project.abn("report r.csv").says(2, &["r.csv:3", "name the kind"]);
}

#[test]
fn scores_split_at_each_models_cutoff() {
    let mut rows = "model,task,score,created\n".to_owned();
    for (model, n) in ["seen", "fair"].into_iter().flat_map(|it| (0..210).map(move |n| (it, n))) {
        let created = ["2024-06-30", "2024-07-01", ""][n / 100];
        let score = u8::from(n % 2 == 0 || model == "seen" && n < 100);
        writeln!(rows, "{model},t{n},{score},{created}").unwrap();
    }
    let project = folder();
    project.write("r.csv", rows);
    assert!(project.abn("report r.csv --json").json(0)["cutoff"].is_null());
    let split = &project.abn("report r.csv --label cutoff=2024-06-30 --json").json(0)["cutoff"];
    assert_eq!((&split[0]["before"]["tasks"], &split[0]["undated"]), (&json!(100), &json!(10)));
    exactly(&split[0]["difference"]["mean"], -0.5);
    assert!(
        number(&split[1]["difference"]["low"]) < 0.0
            && number(&split[1]["difference"]["high"]) > 0.0
    );
    let ran = project.abn("report r.csv --label cutoff=2024-06-30");
    assert!(
        !ran.says(0, &["seen scores lower on tasks written after"])
            .stdout
            .contains("fair scores lower")
    );
    project.abn("report r.csv --label seen,cutoff=2025-01-01").says(0, &["date after the cut-off"]);
    project.abn("report r.csv --label cutoff=June").says(2, &["is not a date"]);
}
