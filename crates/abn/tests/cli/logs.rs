//! Small logs in the formats of other tools.

use std::io::Write;

use serde_json::{Value, json};

use crate::figures::{cell, exactly, folder, outcomes, systems};
use crate::project::number;

const DEFLATE: u16 = 8;
const ZSTD: u16 = 93;

/// A zip as Inspect writes them: names may repeat, and a member may hold several frames.
fn zip(method: u16, members: &[(&str, String)]) -> Vec<u8> {
    let (mut body, mut directory) = (Vec::new(), Vec::new());
    let long = |number: usize| (number as u32).to_le_bytes();
    for (name, text) in members {
        let (head, tail) = text.as_bytes().split_at(text.len() / 2);
        let packed = if method == ZSTD {
            [head, tail].map(|half| zstd::encode_all(half, 1).unwrap()).concat()
        } else {
            let mut packer =
                flate2::write::DeflateEncoder::new(Vec::new(), flate2::Compression::fast());
            packer.write_all(text.as_bytes()).unwrap();
            packer.finish().unwrap()
        };
        let mut crc = flate2::Crc::new();
        crc.update(text.as_bytes());
        let sizes =
            [crc.sum().to_le_bytes(), long(packed.len()), long(text.len()), long(name.len())];
        let entry =
            [&[20, 0, 0, 0][..], &method.to_le_bytes(), &[0, 0, 33, 0], &sizes.concat()].concat();
        directory.extend(
            [&b"PK\x01\x02\x14\0"[..], &entry, &[0; 10], &long(body.len()), name.as_bytes()]
                .concat(),
        );
        body.extend([&b"PK\x03\x04"[..], &entry, name.as_bytes(), &packed].concat());
    }
    let count = (members.len() as u16).to_le_bytes();
    let end = [
        &b"PK\x05\x06\0\0\0\0"[..],
        &count,
        &count,
        &long(directory.len()),
        &long(body.len()),
        &[0; 2],
    ]
    .concat();
    [body, directory, end].concat()
}

fn header(task: &str, model: &str) -> Value {
    let eval = json!({"task": task, "model": model, "dataset": {"sample_ids": [1, 2, 3]}});
    json!({"version": 2, "status": "success", "eval": eval})
}

fn sample(id: u64, input: &str, value: Value) -> Value {
    let usage = json!({"input_tokens": 60, "input_tokens_cache_read": 40, "output_tokens": 5, "total_tokens": 105});
    json!({"id": id, "epoch": 1, "input": input, "target": "t", "scores": {"match": {"value": value}},
           "model_usage": {"openai/gpt-4o-mini": usage}, "total_time": 3, "working_time": 2})
}

fn inspect(task: &str, samples: Value) -> String {
    let mut log = header(task, "m");
    log["samples"] = samples;
    log.to_string()
}

/// An `.eval` file of 50 samples, of which every `step`th passes.
pub fn eval(model: &str, step: u64) -> Vec<u8> {
    let grade = |id: u64| json!(if id.is_multiple_of(step) { "C" } else { "I" });
    let samples = Vec::from_iter((1..=50).map(|id| sample(id, "q", grade(id))));
    let names = Vec::from_iter((1..=50).map(|id| format!("samples/{id}_epoch_1.json")));
    let mut members = vec![
        ("header.json", header("sums", model).to_string()),
        ("summaries.json", json!(samples).to_string()),
    ];
    members.extend(names.iter().zip(&samples).map(|(name, it)| (name.as_str(), it.to_string())));
    zip(DEFLATE, &members)
}

#[test]
fn inspect_logs_read_alike_in_every_form() {
    let values = [json!("C"), json!("P"), json!("no"), json!("?"), json!("I"), json!("C")];
    let mut samples: Vec<_> = (1..).zip(values).map(|(id, value)| sample(id, "q", value)).collect();
    samples[4]["limit"] = json!("token");
    samples[5]["error"] = json!("the sandbox died");
    let bare = |text: String| text.replace("\"?\"", "NaN");
    let members = [
        ("header.json", header("sums", "stale").to_string()),
        ("summaries.json", bare(json!(samples).to_string())),
        ("header.json", header("sums", "m").to_string()),
    ];
    let project = folder();
    project.write("a.json", bare(inspect("sums", json!(samples))));
    project.write("b.eval", zip(DEFLATE, &members));
    project.write("c.eval", zip(ZSTD, &members));
    for name in ["a.json", "b.eval", "c.eval"] {
        let found = project.abn(&format!("report {name} --json")).json(3);
        let (only, cost) = (cell(&found, "m", 1), &cell(&found, "m", 1)["per_trial"]);
        assert_eq!(outcomes(only), [1, 2, 0, 1, 2], "{name}");
        exactly(&only["quality"]["mean"], 0.375);
        exactly(&cost["input_tokens"], 100.0);
        exactly(&cost["seconds"], 2.0);
        assert!(number(&cost["usd"]) > 0.0 && cost["estimated"] == true);
        assert_eq!(found["spent"]["usd"], Value::Null);
    }

    let whole = zip(ZSTD, &members);
    project.write("cut.eval", &whole[..whole.len() / 2]);
    project.abn("report cut.eval").says(2, &["cut.eval", "cannot be read"]);
    project.write("cut.json", &inspect("sums", json!(samples))[..300]);
    project.abn("report cut.json").says(2, &["cut.json", "cut short"]);
}

#[test]
fn an_unfinished_inspect_log_is_read_from_its_journal() {
    let start = json!({"version": 2, "eval": header("sums", "m")["eval"]});
    let members = [
        ("_journal/start.json", start.to_string()),
        ("_journal/summaries/10.json", json!([sample(1, "q", json!("C"))]).to_string()),
        (
            "_journal/summaries/9.json",
            json!([sample(1, "q", json!("I")), sample(2, "r", json!("I"))]).to_string(),
        ),
    ];
    let project = folder();
    project.write("a.eval", zip(ZSTD, &members));
    assert_eq!(outcomes(&project.abn("report a.eval --json").json(3)["cells"][0]), [1, 1, 0, 0, 0]);
    project.abn("report a.eval").says(3, &["only 2 of its 3 samples"]);
}

#[test]
fn a_change_that_a_summary_cuts_off_still_shows() {
    let project = folder();
    for (name, ending) in [("a.eval", "one"), ("b.eval", "two")] {
        let summaries =
            json!([sample(1, "q", json!(1)), sample(2, "long...\n(content truncated)", json!(1))]);
        let members = [
            ("header.json", header("sums", "m").to_string()),
            ("summaries.json", summaries.to_string()),
            ("samples/2_epoch_1.json", sample(2, &format!("long {ending}"), json!(1)).to_string()),
        ];
        project.write(name, zip(DEFLATE, &members));
    }
    let found = project.abn("compare a.eval b.eval --json").json(3);
    assert_eq!((&found["tasks"], &found["unpaired"]["changed"]), (&json!(1), &json!(["2"])));
}

#[test]
fn several_scorers_need_a_choice() {
    let project = folder();
    project.write(
        "a.json",
        inspect("sums", json!([sample(1, "q", json!({"right": "C", "brief": 0.25, "stars": 4}))])),
    );
    project.abn("report a.json").says(2, &["--scorer", "`match.brief`, `match.right`"]);
    project.abn("report a.json --scorer stars").says(2, &["task `1` 4", "from 0 to 1"]);
    project.abn("report a.json --scorer f1").says(2, &["no scorer `f1`"]);
    exactly(
        &project.abn("report a.json --scorer brief --json").json(0)["cells"][0]["quality"]["mean"],
        0.25,
    );
}

#[test]
fn a_folder_joins_suites_and_keeps_runs_apart() {
    let project = folder();
    project.write("logs/1.json", inspect("sums", json!([sample(1, "1 + 1", json!("C"))])));
    project.write("logs/2.json", inspect("maps", json!([sample(1, "Peru", json!("I"))])));
    project.write("logs/prices.csv", "item,price\ntea,2\n");
    let found = project.abn("report logs --by suite --json").json(0);
    assert_eq!((systems(&found), &found["tasks"]), (vec!["m"], &json!(2)));
    assert_eq!(found["slices"][0]["label"], "maps");
    project.abn("report logs").says(0, &["No results were found in `logs/prices.csv`"]);

    project.write("logs/3.json", inspect("sums", json!([sample(1, "1 + 1", json!("I"))])));
    assert_eq!(systems(&project.abn("report logs --json").json(0)), ["m@1", "m@maps", "m@3"]);
    let found = project.abn("compare logs --baseline m@1 --candidate maps --json").json(3);
    assert_eq!(found["unpaired"]["baseline_only"], json!(["sums/1"]));
}

#[test]
fn lm_eval_is_read_from_any_of_its_files() {
    let line = |doc: u64, filter: &str, score: f64| {
        let line = json!({"doc_id": doc, "filtered_resps": [""], "filter": filter, "metrics": ["exact_match"], "doc_hash": doc.to_string(), "exact_match": score});
        format!("{line}\n")
    };
    let project = folder();
    let results = json!({"results": {}, "configs": {"gsm_8k": {}}, "model_name": "m", "n-samples": {"gsm_8k": {"effective": 2}},
                         "config": {"model_args": "api_key=hunter2"}});
    project.write("out/m/results_2026-01-01T00-00.json", results.to_string());
    project.abn("report out/m/results_2026-01-01T00-00.json").says(2, &["--log_samples"]);
    let lines = [
        line(0, "strict", 0.0),
        line(1, "strict", 1.0),
        line(0, "loose", 1.0),
        line(1, "loose", 1.0),
    ];
    project.write("out/m/samples_gsm_8k_2026-01-01T00-00.jsonl", lines.concat());
    project.abn("report out").says(2, &["`exact_match,loose`, `exact_match,strict`"]);
    project
        .abn("import out/m/results_2026-01-01T00-00.json --name kept --scorer strict")
        .says(0, &["2 files"]);
    for source in [
        "out",
        "kept",
        "out/m/results_2026-01-01T00-00.json",
        "out/m/samples_gsm_8k_2026-01-01T00-00.jsonl",
    ] {
        let found = project.abn(&format!("report {source} --scorer strict --json")).json(0);
        assert_eq!(outcomes(cell(&found, "m", 1)), [1, 1, 0, 0, 0], "{source}");
        assert_eq!(found["cells"][0]["per_trial"]["output_tokens"], Value::Null);
        assert!(!found.to_string().contains("hunter2"));
    }
}

#[test]
fn promptfoo_errors_are_not_failures_and_repeats_are_not_tasks() {
    let row = |test: u64, prompt: u64, question: &str, reason: u64| {
        let response = json!({"tokenUsage": {"prompt": 9, "completion": 2}, "cost": 0});
        json!({"testIdx": test, "promptIdx": prompt, "provider": {"id": "openai:x", "label": ""}, "prompt": {"label": format!("p{prompt}")},
               "vars": {"q": question}, "response": response, "success": reason == 0, "score": 0.5, "failureReason": reason, "latencyMs": 500})
    };
    let rows = [
        row(0, 0, "a", 0),
        row(1, 0, "a", 1),
        row(2, 0, "b", 2),
        row(3, 0, "b", 0),
        row(0, 1, "a", 0),
    ];
    let project = folder();
    project.write(
        "out.json",
        json!({"evalId": "e", "results": {"version": 3, "results": rows}}).to_string(),
    );
    let found = project.abn("report out.json --json").json(3);
    assert_eq!(systems(&found), ["openai:x/prompt-1", "openai:x/prompt-2"]);
    let first = &found["cells"][0];
    assert_eq!((outcomes(first), &first["tasks"]), ([2, 1, 0, 0, 1], &json!(2)));
    assert_eq!(first["per_trial"]["usd"], Value::Null);
    project.abn("report out.json").says(3, &["own pass rate for openai:x/prompt-1 is 0.500"]);
}

#[test]
fn harbor_tells_the_agents_failures_from_the_rigs() {
    let project = folder();
    let trajectory = |tokens: u64, next: Value| {
        let totals = json!({"total_prompt_tokens": tokens, "total_completion_tokens": 10, "total_cost_usd": 0.5});
        json!({"schema_version": "ATIF-v1.7", "agent": {"name": "terminus"}, "steps": [], "final_metrics": totals, "continued_trajectory_ref": next}).to_string()
    };
    for (task, reward, exception) in [
        ("a", json!(1), None),
        ("b", json!(0), Some("AgentTimeoutError")),
        ("c", json!(0), Some("ApiRateLimitError")),
        ("d", json!(null), Some("RewardFileNotFoundError")),
    ] {
        let used = (task == "a").then(|| json!({"n_input_tokens": 100, "n_cache_tokens": 40, "n_output_tokens": 10, "cost_usd": 0.25}));
        let result = json!({
            "task_name": task, "trial_name": task, "agent_info": {"name": "terminus", "version": "2", "model_info": {"name": "m"}},
            "agent_result": used, "verifier_result": {"rewards": {"reward": reward}},
            "exception_info": exception.map(|name| json!({"exception_type": name})),
            "agent_execution": {"started_at": "2026-01-01T00:00:00", "finished_at": "2026-01-01T00:01:00Z"},
        });
        project.write(&format!("jobs/one/{task}/result.json"), result.to_string());
    }
    project.write("jobs/one/b/agent/trajectory.json", trajectory(50, json!("more.json")));
    project.write("jobs/one/b/agent/more.json", trajectory(300, json!(null)));
    project.write("jobs/one/result.json", json!({"n_total_trials": 5, "stats": {}}).to_string());
    project
        .abn("import jobs/one/result.json --name kept")
        .says(0, &["7 files", "only 4 of its 5 trials"]);
    for source in ["jobs", "jobs/one", "jobs/one/result.json", "kept"] {
        let found = project.abn(&format!("report {source} --json")).json(3);
        let only = cell(&found, "terminus/m", 1);
        assert_eq!(outcomes(only), [1, 0, 0, 1, 2], "{source}");
        exactly(&only["per_trial"]["input_tokens"], 200.0);
        exactly(&only["per_trial"]["seconds"], 60.0);
        exactly(&found["spent"]["usd"], 0.75);
    }
    // A result that was never written out is missed, even with no word from the job.
    std::fs::remove_file(project.path("jobs/one/result.json")).unwrap();
    project.write("jobs/one/e/result.json", "");
    project.abn("report jobs/one").says(3, &["only 4 of its 5 trials"]);
    let alone = project.abn("report jobs/one/b/agent --json").json(3);
    assert_eq!(
        (outcomes(&alone["cells"][0]), &alone["spent"]["input_tokens"]),
        ([0, 0, 0, 0, 1], &json!(300))
    );
}
