//! Public results, against labels that the audit never sees.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

fn data(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data").join(name)
}

/// The tasks whose `column` is anything but `sound`.
fn flawed(labels: impl Read, column: &str, sound: &str) -> HashSet<String> {
    let mut labels = csv::Reader::from_reader(labels);
    let column = labels.headers().unwrap().iter().position(|name| name == column).unwrap();
    let rows = labels.records().map(Result::unwrap);
    rows.filter(|row| &row[column] != sound).map(|row| row[0].to_owned()).collect()
}

/// How many of the audit's `top` suspects are flawed.
fn hits(results: &str, flawed: &HashSet<String>, top: usize) -> usize {
    let project = crate::figures::folder();
    let ran = project.command("audit --json").arg(data(results)).output().unwrap();
    let audit = crate::project::Ran::from(ran).json(0);
    let suspects = audit["tasks"].as_array().unwrap();
    let among = |first: usize| {
        let tasks = suspects.iter().take(first).map(|it| it["task"].as_str().unwrap());
        let hits = tasks.filter(|task| flawed.contains(*task)).count();
        let (precision, recall) = (hits as f64 / first as f64, hits as f64 / flawed.len() as f64);
        println!("{results}: {hits} of {first}, precision {precision:.3}, recall {recall:.3}");
        hits
    };
    among(suspects.len());
    among(top)
}

#[test]
#[ignore = "needs the public data"]
fn gsm8k_platinum() {
    let flawed = flawed(File::open(data("gsm8k-platinum/labels.csv")).unwrap(), "status", "kept");
    assert!(hits("zeroeval/gsm8k.csv.gz", &flawed, 20) >= 18);
}

#[test]
#[ignore = "needs the public data"]
fn mmlu_redux() {
    let items = flate2::read::GzDecoder::new(File::open(data("mmlu-redux/items.csv.gz")).unwrap());
    // Ranking by failure rate gives 49, and by agreement on a wrong answer 55.
    assert!(hits("mmlu-redux/results.csv.gz", &flawed(items, "error_type", "ok"), 100) > 55);
}
