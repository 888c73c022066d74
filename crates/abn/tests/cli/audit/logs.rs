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
