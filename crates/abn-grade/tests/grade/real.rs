//! Checks against public data and another grader.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Read};
use std::process::{Command, Stdio};

use flate2::read::GzDecoder;

use super::*;

fn open(name: &str) -> File {
    let path = format!("{}/../../../shared/data/{name}", env!("CARGO_MANIFEST_DIR"));
    File::open(&path).unwrap_or_else(|error| panic!("{path}: {error}"))
}

fn rows(file: impl Read) -> Vec<Value> {
    let rows = serde_json::Deserializer::from_reader(BufReader::new(file)).into_iter();
    rows.map(Result::unwrap).collect()
}

#[test]
#[ignore = "needs ../shared/data"]
fn agrees_with_zeroeval_on_gsm8k() {
    let rows = rows(GzDecoder::new(open("zeroeval/gsm8k_replies.jsonl.gz")));
    let rubric = of_type("numeric");
    let agrees = |row: &&Value| {
        // A few targets keep a piece of the `####` that they were cut from.
        let task = task(row["target"].as_str().unwrap().trim_start_matches("# "));
        rubric.check(&task).unwrap();
        let grade = rubric.grade(&task, row["output"].as_str().unwrap());
        let agrees = grade.passed == (row["score"] == 1);
        if !agrees {
            println!(
                "target {}, theirs {}, ours {:?}",
                row["target"],
                row["extracted"],
                answer(&grade)
            );
        }
        agrees
    };
    let agreed = rows.iter().filter(agrees).count();
    println!("{agreed} of {} agree", rows.len());
    assert_eq!(rows.len(), 3957);
    assert!(agreed * 100 >= rows.len() * 99);
}

#[test]
#[ignore = "needs ../shared/data"]
fn math500_reference_solutions_pass() {
    let rows = rows(open("tasks/math500/test.jsonl"));
    let cases = rows.iter().flat_map(|row| {
        let solution = row["solution"].as_str().unwrap();
        [(&row["answer"], solution, true), (&row["answer"], "", false)]
    });
    let cases: Vec<_> =
        cases.map(|(target, reply, right)| (target.clone(), reply, right)).collect();
    assert_eq!(cases.len(), 1000);
    assert_verdicts(&of_type("math"), &cases);
}

const MATH_VERIFY: &str = r#"
import json, sys
from math_verify import parse, verify
pairs: list[list[str]] = json.load(sys.stdin)
print(json.dumps([verify(parse("\\boxed{%s}" % gold), parse("\\boxed{%s}" % given)) for gold, given in pairs]))
"#;

/// Each sampled answer to a benchmark, as its problem's number, whether the source counted it
/// right, and its text.
fn samples(benchmark: &str) -> Vec<(usize, bool, String)> {
    let file = GzDecoder::new(open(&format!("best-of-infinity/{benchmark}.csv.gz")));
    let sample = |row: csv::StringRecord| {
        let problem = row[0].rsplit('-').next().unwrap().parse().unwrap();
        (problem, &row[3] == "1", row[8].to_owned())
    };
    csv::Reader::from_reader(file).into_records().map(|row| sample(row.unwrap())).collect()
}

/// Takes pairs of a target and an answer.
fn assert_agreement<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>) {
    let mut counts = BTreeMap::<_, usize>::new();
    pairs.for_each(|pair| *counts.entry(pair).or_default() += 1);

    let mut python = Command::new(std::env::var("ABN_PYTHON").expect("ABN_PYTHON names a Python"))
        .args(["-c", MATH_VERIFY])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    serde_json::to_writer(python.stdin.take().unwrap(), &Vec::from_iter(counts.keys())).unwrap();
    let theirs: Vec<bool> =
        serde_json::from_slice(&python.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(theirs.len(), counts.len());

    let rubric = of_type("math");
    let (mut agreed, mut distinct, mut right) = (0, 0, 0);
    for ((&(target, given), &count), theirs) in counts.iter().zip(theirs) {
        right += count * usize::from(theirs);
        if rubric.grade(&task(target), &format!("\\boxed{{{given}}}")).passed == theirs {
            agreed += count;
            distinct += 1;
        } else {
            println!("{count} times, math-verify says {theirs}: {target}  against  {given}");
        }
    }
    let all: usize = counts.values().sum();
    println!("{agreed} of {all} answers agree, and {distinct} of {} distinct ones", counts.len());
    // Passing everything, or nothing, must not be enough.
    assert!(right * 100 < all * 98 && right * 100 > all * 2);
    assert!(agreed * 100 >= all * 99);
}

#[test]
#[ignore = "needs ../shared/data, and math-verify in the Python named by ABN_PYTHON"]
fn agrees_with_math_verify_on_math500() {
    let problems = rows(open("tasks/math500/test.jsonl"));
    let target = |problem: usize| problems[problem]["answer"].as_str().unwrap();
    let samples = samples("math500");
    let pairs = samples.iter().map(|(problem, _, given)| (target(*problem), given.as_str()));
    assert_agreement(pairs);
}

#[test]
#[ignore = "needs ../shared/data, and math-verify in the Python named by ABN_PYTHON"]
fn agrees_with_math_verify_on_aime() {
    let samples = samples("aime2025");
    let right = samples.iter().filter(|sample| sample.1);
    let targets: BTreeMap<_, _> =
        right.map(|(problem, _, given)| (problem, given.as_str())).collect();
    assert_agreement(samples.iter().map(|(problem, _, given)| (targets[problem], given.as_str())));
}
