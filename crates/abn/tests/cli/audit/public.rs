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

fn suspects(results: &str) -> Vec<String> {
    let project = crate::figures::folder();
    let ran = project.command("audit --json").arg(data(results)).output().unwrap();
    let audit = crate::project::Ran::from(ran).json(0);
    let tasks = audit["tasks"].as_array().unwrap();
    tasks.iter().map(|it| it["task"].as_str().unwrap().to_owned()).collect()
}

/// How many of the audit's `top` suspects are flawed.
fn hits(results: &str, flawed: &HashSet<String>, top: usize) -> usize {
    let suspects = suspects(results);
    let among = |first: usize| {
        let hits = suspects.iter().take(first).filter(|task| flawed.contains(*task)).count();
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

#[test]
#[ignore = "needs the public data"]
fn keys_that_refuse_other_spellings_are_found_and_a_hard_exam_raises_nothing() {
    // Model-labelled: under a tenth of the trials pass, as the key is spelt otherwise.
    let unfair = [25, 96, 99, 127, 176, 284, 352, 408, 420, 422, 433];
    let math = suspects("best-of-infinity/math500.csv.gz");
    println!("{} suspects", math.len());
    assert!(unfair.iter().all(|task| math.contains(&format!("math500-{task}"))), "{math:?}");
    assert!(math.len() <= 25, "{math:?}");
    assert_eq!(suspects("best-of-infinity/aime2025.csv.gz"), [""; 0]);
}
