use std::fmt::Write;

use abn_core::Problem;
use abn_formats::Error;

use crate::{Folder, gzip, load};

const EXPERIMENT: &str = "\
name: upgrade
tasks:
  - file: sums.jsonl
graders:
  - type: exact
  - type: numeric
    tolerance: 0.5
    weight: 2
systems:
  base:
    model:
      provider: openai-chat
      name: stand-in
      base_url: http://127.0.0.1:8400/v1
      price: {input: 2, output: 10}
grid:
  agents: [1, 2]
  time: 5m
";

#[test]
fn mistakes_in_an_experiment() {
    let folder = Folder::new();
    folder.read(EXPERIMENT).unwrap();
    let mut messages = String::new();
    for (right, wrong) in [
        ("graders:", "grader:"),
        ("- file:", "- path:"),
        ("type: numeric", "type: numerci"),
        ("type: numeric", "typ: numeric"),
        ("- type: exact", "- exact"),
        ("tolerance:", "tolerence:"),
        ("0.5", "half"),
        ("openai-chat", "opnai-chat"),
        ("base_url:", "baseUrl:"),
        ("name: stand-in", "name: stand-in\n      api_key: sk-12345"),
        ("name: stand-in", "name: stand-in\n      stream: maybe"),
        ("      name: stand-in\n", ""),
        ("output: 10", "output: ten"),
        ("agents: [1, 2]", "agents:\n    - 1\n    - -2"),
        ("[1, 2]", "[0, 2]"),
        ("[1, 2]", "[1, 2"),
        ("5m", "5"),
        ("time: 5m", "regime: totl"),
        ("time: 5m", "agents: 3"),
        ("  time: 5m", "answer: boxd"),
        ("  time: 5m", "\ttime: 5m"),
        ("  time: 5m", "---\nname: second"),
        ("time: 5m", "\"\\e[2Jtime\\n\": 5m # \u{202e}"),
        ("upgrade", ""),
        ("sums.jsonl", "sums.jsonl\n    prompt: {{ question }}"),
        ("sums.jsonl", "sums.jsonl\n    sample: all"),
        ("sums.jsonl", "sums.jsonl\n    fields: question"),
        (EXPERIMENT, "# nothing yet"),
        ("\n  - file: sums.jsonl", " My Sums.csv"),
        ("  base:", "  base:\n    harness:\n      command: sh agent.sh"),
        ("name: stand-in", "name: stand-in\n      temperature: 0"),
        ("time: 5m", "merge: [vote, synthesis]"),
        ("time: 5m", "repeats: [1, 2]"),
        ("time: 5m", "tell_budget:\n    - true\n    - false"),
        ("  base:", "  base:\n    released: 27.08.2025"),
        ("  base:", "  base:\n    released: 2025/08/27"),
        ("  base:", "  base:\n    released: 2025-02-30"),
    ] {
        let Err(error) = folder.read(&EXPERIMENT.replace(right, wrong)) else {
            panic!("{wrong} was accepted")
        };
        writeln!(messages, "{}\n", folder.message(&error)).unwrap();
    }
    insta::assert_snapshot!(messages);
}

#[test]
fn a_problem_points_at_its_key_or_the_nearest_parent() {
    let file = Folder::new().read(EXPERIMENT).unwrap();
    let line = |key, parents: &[&str]| {
        file.explain(Problem::new(key, "cause", "fix").under(parents)).place.number()
    };
    assert_eq!(line("weight", &["graders", "1"]), 8);
    assert_eq!(line("api_key_env", &["systems", "base", "model"]), 11);
    assert_eq!(line("max_cost", &[]), 1);
}

#[test]
fn a_folder_is_not_taken_for_an_unreadable_experiment() {
    let folder = Folder::new();
    let error = abn_formats::ExperimentFile::read(folder.0.path()).unwrap_err();
    assert!(error.cause.contains("is a folder") && error.fix.ends_with("abn.yaml"), "{error}");
}

#[test]
fn a_missing_target_can_be_refused_by_its_row() {
    let folder = Folder::new().with("t.jsonl", "\n{\"input\": \"q\", \"target\": null}");
    let rows = folder.tasks("{file: t.jsonl}").unwrap();
    assert_eq!(rows[0].task.target, None);
    assert_eq!(
        folder.message(&Error::in_task(&rows[0], "no target", "add one")),
        "t.jsonl:2: no target\nhelp: add one"
    );
}

#[test]
fn mistakes_in_a_task_file() {
    let deep = format!("{{\"input\": {}{}}}", "[".repeat(100), "]".repeat(100));
    let aliases: String = (0..30).map(|n| format!("a{0}: &a{0} [*a{n}, *a{n}]\n", n + 1)).collect();
    let aliases = format!("a0: &a0 {}\n{aliases}", "x".repeat(10_000));
    let sums = "input,target,topic\n1 + 1,2,algebra\n";
    let mut messages = String::new();
    let mut add = |name, content: &[u8], keys| {
        writeln!(messages, "{}\n", load(name, content, keys).unwrap_err()).unwrap()
    };
    for (name, text, keys) in [
        ("t.jsonl", "\n", ""),
        ("t.csv", "input,target\n", ""),
        ("t.xlsx", "", ""),
        ("t.jsonl", "{\"input\": \"a\"}\n{\"input\": \"b\"", ""),
        ("t.jsonl", "{\"input\": \"a\"}\n{\"target\": 1}", ""),
        ("t.jsonl", "[{\"input\": \"a\"}]", ""),
        ("t.jsonl", r#"{"input": "a", "input": "b"}"#, ""),
        ("t.jsonl", r#"{"text": "a"}"#, ""),
        ("t.jsonl", r#"{"prompt": "a", "question": "b"}"#, ""),
        ("t.jsonl", r#"{"question": "a", "context": "b"}"#, ""),
        ("t.jsonl", r#"{"input": {"text": "a"}}"#, ""),
        ("t.jsonl", r#"{"input": [{"role": "usr", "content": "a"}]}"#, ""),
        ("t.jsonl", r#"{"input": "a", "hint": null}"#, "prompt: '{{ input }} {{ hint }}'"),
        (
            "t.jsonl",
            "{\"input\": \"a\", \"hint\": 1}\n{\"input\": \"b\"}",
            "prompt: '{{ input }} {{ hint }}'",
        ),
        ("t.jsonl", r#"{"input": "a", "choices": [2, 1], "target": 2}"#, ""),
        ("t.jsonl", r#"{"input": "a", "choices": ["x", "y"], "target": "C"}"#, ""),
        (
            "t.jsonl",
            r#"{"input": "a", "target": [123456789012345678901234567891]}"#,
            "graders: {type: json}",
        ),
        ("t.jsonl", &deep, ""),
        ("t.json", r#"[{"input": "a"}, {"input": " "}]"#, ""),
        ("t.json", "[\n{\"input\": \"a\"},\n]", ""),
        ("t.json", r#"{"train": [{}], "test": [{}]}"#, ""),
        ("t.yaml", "- input: a\n  target: 1\n  input: b", ""),
        ("t.yaml", &aliases, ""),
        ("t.parquet", "version https://git-lfs", ""),
        ("t.csv", "id,input\n1,a\n\n1,b", ""),
        ("t.csv", "input,target\na,1\nb, c,2", ""),
        ("t.csv", "input,target\na\nb,2", ""),
        ("t.csv", "input,target\n\"a,1\nb,2", ""),
        ("t.csv", "input,target\n\"a,1\n\"b\",2", ""),
        ("t.csv", "input,target,target\na,1,2", ""),
        ("t.csv", "1 + 1,2\n2 + 2,4", ""),
        ("t.csv", "input;target\na;1,250", ""),
        ("t.csv", "input,human_minutes\na,5 days", ""),
        ("t.csv", sums, "fields: {group: topik}"),
        ("t.csv", sums, "prompt: '{{ topik }}'"),
        ("t.csv", sums, "prompt: '{input}'"),
        ("t.csv", sums, "prompt: '{{ input'"),
        ("t.csv", sums, "target_pattern: '('"),
        ("t.csv", sums, "target_pattern: '= (.*)'"),
        ("t.csv", sums, "filter: {topic: Algebra}"),
        ("t.csv", sums, "exclude: {topic: algebra}"),
        ("t.csv", sums, "sample: 0"),
    ] {
        add(name, text.as_bytes(), keys);
    }
    add("t.csv", b"input\ncaf\xe9", "");
    add("t.csv.gz", &gzip(sums)[..30], "");
    add("t.jsonl", &vec![b' '; (64 << 20) + 1], "");
    writeln!(messages, "{}", Folder::new().tasks("{file: gone.csv}").unwrap_err()).unwrap();
    insta::assert_snapshot!(messages);
}
