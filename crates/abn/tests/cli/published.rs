//! Published figures, worked out again from their per-task data.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::figures::{cell, cells, exactly, folder, outcomes, within};
use crate::project::{Ran, number};

fn data(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data").join(name)
}

fn abn(name: &str, flags: &str) -> Ran {
    assert!(data(name).exists(), "{name} is missing");
    let project = folder();
    project.command(&format!("report --json {flags}")).arg(data(name)).output().unwrap().into()
}

/// The rows of a small CSV without quotes, by model: each column's numbers.
fn reference(name: &str) -> BTreeMap<String, BTreeMap<String, Vec<f64>>> {
    let text = std::fs::read_to_string(data(name)).unwrap();
    let mut lines = text.lines().map(|line| line.split(',').collect::<Vec<_>>());
    let header = lines.next().unwrap();
    let mut models: BTreeMap<_, BTreeMap<_, Vec<_>>> = BTreeMap::new();
    for line in lines {
        let model = models.entry(line[0].to_owned()).or_default();
        for (column, text) in header.iter().zip(line) {
            model.entry(column.to_string()).or_default().extend(text.parse::<f64>());
        }
    }
    assert!(!models.is_empty());
    models
}

#[test]
#[ignore = "needs the public data"]
fn tau_bench_and_cruxeval() {
    let tau = &abn("tau-bench/gpt-4o-airline.csv", "--k 1,2,3,4").json(0)["cells"][0];
    for (k, all, any) in
        [("1", 0.42, 0.42), ("2", 0.273, 0.5667), ("3", 0.22, 0.66), ("4", 0.2, 0.72)]
    {
        within(&tau["pass_all"][k], all, 5e-4);
        within(&tau["pass_at"][k], any, 5e-5);
    }
    let crux =
        &abn("cruxeval-samples/codellama-7b_temp0.2_output.csv", "--k 1,5").json(0)["cells"][0];
    exactly(&crux["pass_at"]["1"], 0.342125);
    within(&crux["pass_at"]["5"], 0.40286706, 1e-8);
}

#[test]
#[ignore = "needs the public data"]
fn swe_bench_rates_costs_and_frontier() {
    let report = abn("swe-bench-verified/results.csv", "").json(0);
    assert_eq!(cells(&report).len(), 18);
    for (model, listed) in reference("swe-bench-verified/reference.csv") {
        let found = cell(&report, &model, 1);
        // Two of the listed rates are over 499 of the 500 tasks.
        let is_short =
            ["claude-sonnet-4-2", "Llama-4-Maverick"].iter().any(|name| model.contains(name));
        let rate = listed["published_resolved_pct"][0] / 100.0 * if is_short { 0.998 } else { 1.0 };
        within(&found["quality"]["mean"], rate, 5e-5);
        within(&found["per_trial"]["usd"], listed["published_total_cost_usd"][0] / 500.0, 2e-7);
    }
    let frontier = cells(&report).iter().filter(|cell| cell["pareto"] == true);
    let mut cents: Vec<_> =
        frontier.map(|cell| (number(&cell["per_trial"]["usd"]) * 5e4).round() as u64).collect();
    cents.sort();
    assert_eq!(cents, [1404, 14019, 15308, 22998, 36062]);
}

#[test]
#[ignore = "needs the public data"]
fn ai_agents_that_matter() {
    let report = abn("agents-that-matter/humaneval_0409.csv", "").json(0);
    assert_eq!(cells(&report).len(), 7);
    for (model, runs) in reference("agents-that-matter/reference_0409.csv") {
        let mean = |column: &str| runs[column].iter().sum::<f64>() / 5.0;
        let found = cell(&report, &model, 1);
        within(&found["quality"]["mean"], mean("published_accuracy"), 1e-6);
        within(&found["per_trial"]["usd"], mean("published_cost_usd") / 164.0, 1e-8);
    }
}

#[test]
#[ignore = "needs the public data"]
fn majority_votes() {
    // In each of these, one task of MATH ends in a tie, which the source gives to the first answer.
    let tied = ["MetaStone-S1-32B", "Phi-4-reasoning", "Qwen3-30B-A3B-Thinking-2507"];
    for (set, agents) in [("aime2025", "1,80,85,160"), ("math500", "1,80")] {
        // The source lets "no answer" win a vote, where ours abstains. Spelt out, it is an answer.
        let file = std::fs::File::open(data(&format!("best-of-infinity/{set}.csv.gz"))).unwrap();
        let table = std::io::read_to_string(flate2::read::GzDecoder::new(file)).unwrap();
        let project = folder();
        project.write("t.csv", table.replace('\r', "").replace(",\n", ",no answer\n"));
        let report = project.abn(&format!("report t.csv --json --agents {agents}")).json(0);
        for (model, listed) in reference(&format!("best-of-infinity/{set}.reference.csv")) {
            let all = (listed["samples"][0] / listed["tasks"][0]) as u64;
            let tie = if set == "math500" && tied.contains(&&*model) { 0.002 } else { 0.0 };
            within(&cell(&report, &model, 1)["quality"]["mean"], listed["pass_at_1"][0], 1e-4);
            let vote = listed["majority_vote_from_source_field"][0];
            within(&cell(&report, &model, all)["quality"]["mean"], vote, 1e-4 + tie);
        }
    }
}

#[test]
#[ignore = "needs the public data"]
fn majority_votes_in_which_blanks_abstain() {
    let report = abn("best-of-infinity/aime2025.csv.gz", "--agents 80,85").json(0);
    // The first is as published. The others were counted apart from abn, leaving out the blanks.
    for (model, agents, passed) in [
        ("gpt-oss-20b", 85, 27),
        ("Datarus-R1-14B-preview", 80, 18),
        ("EXAONE-Deep-32B", 80, 23),
        ("LIMO-v2", 80, 21),
    ] {
        assert_eq!(outcomes(cell(&report, model, agents)), [passed, 30 - passed, 0, 0, 0]);
    }
}

#[test]
#[ignore = "needs the public data"]
fn time_horizons() {
    let report = abn("weirdml/horizon_runs.csv", "--scope groups").json(0);
    for (model, listed) in reference("weirdml/horizon_reference.csv") {
        let mut horizons = report["horizons"].as_array().unwrap().iter();
        let found = horizons.find(|horizon| horizon["system"] == model).unwrap();
        // The published figure is the median of resamples, and ours the fit to all rows.
        for (ours, theirs, tolerance) in [
            ("p50_minutes", "full_fit_p50_hours", 0.001),
            ("p80_minutes", "full_fit_p80_hours", 0.001),
            ("p50_minutes", "published_p50_hours_median", 0.04),
        ] {
            let minutes = listed[theirs][0] * 60.0;
            within(&found[ours], minutes, minutes * tolerance);
        }
    }
}

#[test]
#[ignore = "needs the public data"]
fn each_logs_own_accuracy_and_tokens() {
    let tokens =
        |report: &Value| json!([report["spent"]["input_tokens"], report["spent"]["output_tokens"]]);
    let totals = |report: &Value| {
        let sum = |kind: usize| cells(report).iter().map(|cell| outcomes(cell)[kind]).sum::<u64>();
        [sum(0), sum(1), sum(4)]
    };
    // The exit status; the trials passed, failed and unscored; the tokens in and out.
    #[rustfmt::skip]
    let logs = [
        ("inspect/2025-09-23T08-09-58-04-00_popularity_DN2wbX2ZvACsBpjwptzBRo.eval", 0, [63, 37, 0], json!([6055, 100])),
        ("inspect/2025-02-11T15-18-04-05-00_popularity_mj7khqpMM4GBCfVQozKgzB.eval", 0, [8, 2, 0], json!([620, 20])),
        ("inspect/2025-02-11T15-17-00-05-00_popularity_dPiJifoWeEQBrfWsAopzWr.eval", 3, [0, 0, 10], json!([620, 20])),
        ("inspect/log_streaming.eval", 0, [3, 1, 0], json!([252, 6])),
        ("inspect/2025-05-12T20-28-13-04-00_popularity.json", 0, [2, 1, 0], json!([192, 6])),
        ("inspect/2025-05-12T20-27-36-04-00_browser.json", 0, [1, 0, 0], json!([15235, 281])),
        ("inspect/data_arc_sonnet.json", 0, [5, 0, 0], json!([529, 851])),
        ("inspect/log_formats.eval", 0, [0, 1, 0], json!([66, 2])),
        ("inspect/log_formats.json", 0, [0, 1, 0], json!([66, 2])),
        ("inspect/mmlu-summary-choices.eval", 0, [0, 1, 0], json!([153, 3])),
        ("lm-eval", 3, [0, 10, 0], json!([null, null])),
        ("promptfoo/simple-cli.v3.json", 0, [8, 0, 0], json!([null, null])),
        ("promptfoo/simple-csv.v1.json", 0, [8, 0, 0], json!([null, null])),
        ("promptfoo/sample-export.v3.json", 0, [0, 4, 0], json!([156, 708])),
        ("atif/harbor_terminus2_summarization.json", 3, [0, 0, 1], json!([7802, 1030])),
        ("atif/harbor_terminus2_timeout.json", 3, [0, 0, 1], json!([982, 145])),
        ("atif/openhands_hello-world.trajectory.json", 3, [0, 0, 1], json!([220, 80])),
    ];
    for (name, status, trials, used) in logs {
        let report = abn(&format!("logs/{name}"), "").json(status);
        assert_eq!((totals(&report), tokens(&report)), (trials, used), "{name}");
    }
    abn("logs/inspect/2025-05-12T20-28-13-04-00_no-samples.json", "").says(2, &["no samples"]);
    assert_eq!(totals(&abn("logs", "").json(3)), [98, 58, 18]);
}
