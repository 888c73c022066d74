//! Tables and transcripts, out.

use std::fs;
use std::path::Path;
use std::process::Command;

use abn_mock::{Act, Scripted};
use serde_json::{Value, json};

use crate::project::{Project, Ran, luck, number, right, wanted};

const HOSTILE: [&str; 5] = ["=HYPERLINK(\"x\",\"y\")", "+1", "@SUM(A1)", "-2", "a,\"b\"\n=c"];

/// Passes two times in three, at a cost that varies. Task 0 has only errors.
fn noisy() -> Scripted {
    Scripted::start(|asked| match wanted(asked) {
        0 => Act::error(400, "broken", "=1+1"),
        n => Act::say(n + u64::from(luck(asked, 1) < 0.33))
            .tokens(5 + (luck(asked, 2) * 60.0) as u64),
    })
}

fn sweep(server: &Scripted) -> Project {
    let mut project = Project::new(&server.base_url, 0);
    project.tasks((0..24).map(|n| {
        let tier = ["easy", "novel"][n % 2];
        json!({"id": format!("t{n}"), "input": format!("Say {n}."), "target": n, "tier": tier})
    }));
    project.experiment["grid"] =
        json!({"agents": [1, 3], "output_tokens": [40, 100], "repeats": 2});
    project
}

fn lines(project: &Project, name: &str) -> Vec<Value> {
    let text = fs::read_to_string(project.path(name)).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn sum(rows: &[Value], column: &str) -> f64 {
    rows.iter().filter_map(|row| row[column].as_f64()).sum()
}

/// Equal but for the order in which sums were added.
#[track_caller]
fn assert_alike(found: &Value, expected: &Value, at: &str) {
    match (found, expected) {
        (Value::Number(_), Value::Number(_)) => {
            let (a, b) = (number(found), number(expected));
            assert!((a - b).abs() <= 1e-6 * b.abs().max(1e-6), "{at}: {a} is not {b}");
        }
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => (a.iter().zip(b).zip(0..))
            .for_each(|((a, b), i)| assert_alike(a, b, &format!("{at}.{i}"))),
        (Value::Object(a), Value::Object(b)) if a.len() == b.len() => {
            b.iter().for_each(|(key, b)| assert_alike(&found[key], b, &format!("{at}.{key}")))
        }
        _ => assert_eq!(found, expected, "{at}"),
    }
}

#[test]
fn a_table_of_trials_gives_the_experiments_figures_in_every_format() {
    let server = noisy();
    let project = sweep(&server);
    project.run(3);
    let report = |source| project.abn(&format!("report {source} --json --k 2")).json(3);
    let own = report("test");
    for name in ["t.csv", "t.jsonl", "t.parquet"] {
        project.abn(&format!("export test --trials {name}")).says(0, &["Wrote 384 trials"]);
        let table = report(name);
        for part in ["finding", "cce"] {
            assert_alike(&table[part], &own[part], part);
        }
        for cell in 0..4 {
            for part in
                ["agents", "output_tokens", "outcomes", "quality", "costs", "pass_at", "frontiers"]
            {
                assert_alike(&table["cells"][cell][part], &own["cells"][cell][part], part);
            }
        }
    }
}

#[test]
fn attempts_and_calls_add_up_to_the_bill_and_unknown_is_null() {
    let server = noisy();
    let project = sweep(&server);
    let spent = project.run(3)["spent"].take();
    let all = "--trials t.jsonl --attempts a.jsonl --calls c.jsonl --transcripts atif";
    let written = project.abn(&format!("export abn.yaml {all} --json")).json(0);
    let (trials, attempts, calls) =
        (lines(&project, "t.jsonl"), lines(&project, "a.jsonl"), lines(&project, "c.jsonl"));
    assert_eq!((attempts.len(), &written[3]["count"]), (24 * 6, &json!(24 * 6)));
    for rows in [&attempts, &calls] {
        assert_eq!(sum(rows, "output_tokens"), number(&spent["output_tokens"]));
        assert!((sum(rows, "cost_usd") - server.bill().usd()).abs() < 1e-9);
    }
    for call in &calls {
        let attempt = attempts.iter().find(|row| row["attempt"] == call["attempt"]).unwrap();
        assert_eq!(
            (&attempt["task"], &attempt["output_tokens"]),
            (&call["task"], &call["output_tokens"])
        );
    }
    for rows in [&trials, &attempts] {
        let lost = rows.iter().find(|row| row["task"] == "t0").unwrap();
        assert!(
            ["score", "cost_usd", "output_tokens"]
                .iter()
                .all(|name| lost.get(name) == Some(&Value::Null)),
            "{lost}"
        );
    }
}

#[test]
fn text_stays_text_in_a_spreadsheet_and_numbers_stay_numbers() {
    let project = Project::new("http://127.0.0.1:1/v1", 0);
    let rows = HOSTILE.map(|id| format!("{}\n", json!({"task": id, "model": "=m", "score": 0.5})));
    project.write("in.jsonl", rows.concat());
    let csv = project.abn("export in.jsonl").says(0, &[]).stdout.clone();
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    let header = reader.headers().unwrap().clone();
    for (row, id) in reader.records().zip(HOSTILE) {
        let row = row.unwrap();
        let field = |name| &row[header.iter().position(|own| own == name).unwrap()];
        let marked = if id.starts_with('a') { id.to_owned() } else { format!("'{id}") };
        assert_eq!(["task", "model", "score", "cost_usd"].map(field), [&marked, "'=m", "0.5", ""]);
    }
    assert!(!csv.contains(",=") && csv.contains("'-2"));
    let jsonl = project.abn("export in.jsonl --json").stdout;
    let first: Value = serde_json::from_str(jsonl.lines().next().unwrap()).unwrap();
    assert_eq!(first["task"], HOSTILE[0]);
}

#[test]
fn nothing_is_overwritten_unasked_or_by_a_failure() {
    let server = Scripted::start(right);
    let project = Project::new(&server.base_url, 2);
    project.run(0);
    project.write("kept.csv", "mine");
    project.write("folder/notes", "mine");
    for (arguments, said) in [
        ("test --trials new.csv --calls kept.csv", "kept.csv exists"),
        ("test --archive kept.csv", "--overwrite"),
        ("test --trials new.csv --transcripts folder", "folder exists"),
        ("test --trials new.csv --calls ./new.csv --overwrite", "named twice"),
        ("test --trials new.csv --calls new.xlsx", ".parquet"),
        ("test --trials nowhere/new.csv", "cannot write nowhere"),
        ("kept.csv --attempts new.csv", "one experiment"),
        ("absent --trials kept.csv --overwrite", "no experiment"),
    ] {
        project.abn(&format!("export {arguments}")).says(2, &[said]);
        assert_eq!(fs::read_to_string(project.path("kept.csv")).unwrap(), "mine");
        assert!(!project.path("new.csv").exists(), "{arguments}");
    }
    project.abn("export test --calls kept.csv --overwrite").says(0, &["2 calls"]);
    let names = fs::read_dir(project.path("")).unwrap().map(|entry| entry.unwrap().file_name());
    assert!(names.into_iter().all(|name| !name.to_string_lossy().starts_with(".tmp")));
}

#[test]
#[ignore = "needs bubblewrap, and ABN_EXPORT_PYTHON: the Python that .ci/export/install leaves"]
fn harbor_pyarrow_and_duckdb_read_what_is_written() {
    let server = Scripted::start(|asked| match asked.turn() {
        _ if asked.text().contains("You lead") => Act::say("Be brief."),
        0 if wanted(asked) == 0 => Act::error(400, "broken", "no"),
        0 => Act::call("bash", json!({"command": "echo 1"})),
        1 => Act::call("bash", json!(["not", "an", "object"])),
        _ => Act::say("=1"),
    });
    let mut project = Project::new(&server.base_url, 0);
    project.tasks(
        (0..5).map(|n| json!({"id": HOSTILE[n], "input": format!("Say {n}."), "target": 1})),
    );
    project.experiment["systems"]["base"]["harness"] =
        json!({"tools": ["bash"], "system": "Work."});
    project.experiment["grid"] =
        json!({"agents": [1, 2], "topology": ["independent", "hierarchical"]});
    project.write("report.json", project.run(3).to_string());
    for end in ["csv", "jsonl", "parquet"] {
        let tables = format!("--trials trials.{end} --attempts attempts.{end} --calls calls.{end}");
        project.abn(&format!("export test {tables}")).says(0, &[]);
    }
    project.abn("export test --transcripts atif").says(0, &[]);
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/read_exports.py");
    let python = std::env::var("ABN_EXPORT_PYTHON").expect("ABN_EXPORT_PYTHON is set");
    let output = Command::new(python).arg(script).current_dir(project.path("")).output().unwrap();
    Ran::from(output).says(0, &["20 trajectories"]);
}

#[test]
fn every_axis_and_every_section_comes_back_from_a_table() {
    let server = noisy();
    let mut project = sweep(&server);
    let model = project.model().clone();
    project.experiment["systems"]["=any"] =
        json!({"model": model, "grid": {"merge": "any", "usd": [0.001]}});
    project.experiment["systems"]["base"]["grid"] = json!({
        "topology": ["independent", "hierarchical"], "regime": ["per-agent", "total"], "time": ["1m", "1h"],
    });
    project.run(3);
    let report =
        |source| project.abn(&format!("report {source} --json --section all --by tier")).json(3);
    let own = report("test");
    for name in ["t.csv", "t.jsonl", "t.parquet"] {
        project.abn(&format!("export test --trials {name}")).says(0, &[]);
        let table = report(name);
        for part in [
            "cells",
            "finding",
            "cce",
            "spread",
            "dimensions",
            "usage",
            "efficiency",
            "scaling",
            "claims",
        ] {
            assert_alike(&table[part], &own[part], part);
        }
        assert_alike(
            &table["slices"][1]["report"]["cells"],
            &own["slices"][1]["report"]["cells"],
            "novel",
        );
    }
}
