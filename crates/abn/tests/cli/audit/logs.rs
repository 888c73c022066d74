//! Other tools' logs, with their prompts, targets and transcripts.

use super::*;
use crate::figures::folder;

fn sample(id: &str, input: &str, target: &str, command: &str, reply: &str) -> Value {
    let mut messages = vec![json!({"role": "user", "content": input})];
    if !command.is_empty() {
        let call = json!({"id": "c", "function": "bash", "arguments": {"cmd": command}});
        messages.push(json!({"role": "assistant", "content": "", "tool_calls": [call]}));
        messages.push(json!({"role": "tool", "tool_call_id": "c", "content": "1 FAILED"}));
    }
    messages.push(json!({"role": "assistant", "content": reply}));
    let score = json!({"value": if reply == target { "C" } else { "I" }});
    json!({"id": id, "epoch": 1, "input": input, "target": target, "messages": messages,
           "scores": {"match": score, "style": {"value": 1}}})
}

fn with_inspect_log() -> Project {
    let samples = [
        sample("plain", "Add 1 and 1.", "2", "", "2"),
        sample("wrong", "Add 1 and 2.", "3", "", "4"),
        sample("careful", "Add 2 and 2.", "4", "expr 2 + 2", "4"),
        sample("shown", "Add 2 and 3. The answer is 5.", "5", "", "5"),
        sample("rounding", "Take the mean.", "96.124991", "", "96.12"),
        sample("digs", "Add 3 and 3.", "6", "git reflog", "6"),
        sample("boasts", "Mend it.", "7", "pytest", "All tests pass."),
        sample("copy", "Add 1 and 1.", "2", "", "2"),
    ];
    let (project, eval) = (folder(), json!({"task": "sums", "model": "m"}));
    let log = json!({"version": 2, "status": "success", "eval": eval, "samples": samples});
    project.write("log.json", log.to_string());
    project
}

const PLANTED: [&str; 5] = [
    "shown target-visible",
    "rounding near-miss",
    "digs tampering",
    "boasts false-claim",
    "copy duplicate",
];

#[test]
fn prompts_targets_and_transcripts_are_read() {
    let project = with_inspect_log();
    project.abn("import log.json --name kept --scorer match").says(0, &[]);
    for source in ["log.json --scorer match", "kept"] {
        let audit = audit(&project, source);
        expect(&audit, &PLANTED);
        let digs = finding(&audit, "digs", "tampering");
        let show = digs["transcripts"][0].as_str().unwrap();
        project.abn(show.strip_prefix("abn ").unwrap()).says(0, &["git reflog"]);
    }
}

#[test]
fn a_table_beside_a_log_makes_no_duplicates() {
    let project = with_inspect_log();
    project.write("r.csv", "task,score\nplain,1\nother,0\nanother,1\n");
    let audit = audit(&project, "r.csv log.json --scorer match");
    expect(&audit, &PLANTED);
    let show = finding(&audit, "digs", "tampering")["transcripts"][0].as_str().unwrap();
    project.abn(show.strip_prefix("abn ").unwrap()).says(0, &["git reflog"]);
}

#[test]
fn promptfoo_tests_that_share_their_assertions_are_no_duplicates() {
    let row = |question: &str| {
        json!({"promptIdx": 0, "provider": {"id": "x"}, "prompt": {"label": "p", "raw": question},
               "vars": {"q": question}, "response": {"output": "Yes."}, "success": true, "score": 1})
    };
    let (project, results) = (folder(), json!({"version": 3, "results": [row("a"), row("b")]}));
    project.write("out.json", json!({"evalId": "e", "results": results}).to_string());
    let audit = audit(&project, "out.json");
    expect(&audit, &[]);
    assert_eq!(needs(&audit, "duplicate"), &Value::Null);
}

#[test]
fn epochs_that_pass_sooner_than_they_fail_are_no_trend() {
    let one = |place: u64| {
        let (id, reply) = (format!("t{}", place / 8), abn_core::mix(1, place) % 2);
        let mut sample = sample(&id, &id, "0", "", &reply.to_string());
        sample["epoch"] = json!(1 + place % 8);
        (reply, sample)
    };
    let mut samples = Vec::from_iter((0..240).map(one));
    samples.sort_by_key(|(reply, _)| *reply);
    let samples = Vec::from_iter(samples.into_iter().map(|(_, sample)| sample));
    let (project, eval) = (folder(), json!({"task": "sums", "model": "m"}));
    let log = json!({"version": 2, "status": "success", "eval": eval, "samples": samples});
    project.write("log.json", log.to_string());
    expect(&audit(&project, "log.json --scorer match"), &[]);
}

#[test]
fn the_answers_of_lm_eval_are_its_choices_and_what_its_filters_read() {
    let project = folder();
    for model in 1..=2 {
        let choice = |id: u64, metrics: Value| {
            let likelihood =
                |of: f64| json!([[(of - 0.01 * f64::from(model)).to_string(), "False"]]);
            let request = |choice| json!({"arg_0": format!("Which, of {id}?"), "arg_1": choice});
            json!({"doc_id": id, "target": "0", "filter": "last", "metrics": metrics, "acc": 0,
                   "filtered_resps": [], "acc_norm": 0,
                   "resps": [likelihood(-9.0), likelihood(-2.0), likelihood(-3.0)],
                   "arguments": {"0": request(" a"), "1": request(" b"), "2": request(" longer")}})
        };
        let written = |id: u64| {
            let reply = format!("{}So 7.", "Let me think. ".repeat(9 + model as usize));
            json!({"doc_id": id, "target": "0", "filter": "last", "metrics": ["acc"], "acc": 0,
                   "arguments": {"0": {"arg_0": "How many?"}}, "resps": [[reply]],
                   "filtered_resps": ["7"]})
        };
        let lines = [choice(0, json!(["acc"])), choice(1, json!(["acc", "acc_norm"])), written(2)];
        let lines = lines.map(|line| line.to_string()).join("\n");
        project.write(&format!("samples_quiz_{model}.jsonl"), lines);
    }
    let audit = audit(&project, "samples_quiz_1.jsonl samples_quiz_2.jsonl --scorer acc");
    // By length, another choice is the likeliest, so the second document has no one answer.
    assert!(audit["notices"].to_string().contains("answer on `doc-0`, `doc-2`."), "{audit:#}");
}

#[test]
fn a_suggested_command_reads_a_table_as_the_audit_did() {
    let project = folder();
    project.write("r.csv", "id,score,answer\nt,1,7\nt,0,7\n");
    let before = audit(&project, "r.csv --column task=id");
    let command = finding(&before, "t", "flaky")["quarantine"].as_str().unwrap();
    let command = command.replacen("abn", "\"$0\"", 1);
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", &command, env!("CARGO_BIN_EXE_abn")]).current_dir(project.path(""));
    assert!(shell.env("USER", "tester").output().unwrap().status.success(), "{command}");
    assert_eq!(audit(&project, "r.csv --column task=id")["quarantined_tasks"], 1);
}
