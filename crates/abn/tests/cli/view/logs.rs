//! The transcripts in other tools' logs.

use std::path::Path;

use serde_json::{Value, json};

use super::Viewer;
use crate::project::Project;

fn project() -> Project {
    Project::new("http://127.0.0.1:1/v1", 0)
}

/// That of each trial, in the order of the list.
fn readings(project: &Project, source: &str) -> Vec<Value> {
    let viewer = Viewer::start(project, source);
    viewer.study();
    let read = |(link, _): (Value, _)| viewer.ask("trial", json!({"link": link}))["reading"].take();
    viewer.trials(json!({})).into_iter().map(read).collect()
}

fn texts(reading: &Value) -> Value {
    reading["steps"].as_array().unwrap().iter().map(|step| step["text"].clone()).collect()
}

#[test]
fn each_epoch_of_an_inspect_sample_has_its_own_transcript() {
    let sample = |epoch: u64, reply: &str, value: &str| {
        let call = json!({"id": "c", "function": "add", "arguments": {"a": 1}});
        let usage = json!({"input_tokens": 7, "output_tokens": epoch, "total_tokens": 7 + epoch});
        let output = json!({"choices": [{"message": {"id": "last"}}], "usage": usage, "time": 2.0});
        json!({
            "id": 1, "epoch": epoch, "input": "Add.", "target": "2",
            "messages": [
                {"role": "user", "content": "attachment://long"},
                {"id": "first", "role": "assistant", "content": "", "tool_calls": [call]},
                {"role": "tool", "tool_call_id": "c", "content": "two"},
                {"id": "last", "role": "assistant", "content": [{"type": "text", "text": reply}]},
            ],
            "events": [{"event": "model", "output": output}],
            "scores": {"match": {"value": value, "explanation": "As it stands."}},
            "attachments": {"long": "Add."},
        })
    };
    let samples = [sample(1, "2", "C"), sample(2, "3", "I")];
    let eval = json!({"task": "sums", "model": "m"});
    let project = project();
    project.write(
        "log.json",
        json!({"version": 2, "status": "success", "eval": eval, "samples": samples}).to_string(),
    );
    let [first, second] = &readings(&project, "log.json")[..] else { panic!() };
    assert_eq!(texts(first), json!(["Add.", null, "{\"a\":1}", "2"]));
    assert_eq!(second["steps"][2]["output"], "two");
    assert_eq!(second["steps"][3]["usage"], json!({"input": 7, "output": 2}));
    assert_eq!(
        second["findings"][0],
        json!({"grader": "match", "score": 0.0, "passed": false, "reason": "As it stands."})
    );
    project.abn("show log.json --cell m").says(0, &["target | 2", "reply | 3", "match: failed"]);
}

#[test]
fn promptfoo_and_lm_eval_rows_find_their_own_lines() {
    let result = |provider: &str, word: &str| {
        let part =
            json!({"pass": false, "score": 0, "reason": "No.", "assertion": {"type": "contains"}});
        json!({
            "provider": {"id": provider}, "prompt": {"raw": word, "label": "p"}, "vars": {"word": word},
            "response": {"output": format!("{provider} on {word}")}, "success": false,
            "gradingResult": {"componentResults": [part]},
        })
    };
    let results = [result("b", "x"), result("a", "x"), result("b", "y"), result("a", "y")];
    let project = project();
    project.write("foo.json", json!({"evalId": "e", "results": {"results": results}}).to_string());
    let all = readings(&project, "foo.json");
    let replies = Value::from_iter(all.iter().map(|it| texts(it)[1].take()));
    assert_eq!(replies, json!(["a on x", "b on x", "a on y", "b on y"]));
    assert_eq!(all[0]["findings"][0]["reason"], "No.");

    let line = |id: u64| {
        json!({
            "doc_id": id, "filtered_resps": ["r"], "target": "t", "metrics": ["acc"], "acc": 1.0,
            "arguments": {"gen_args_0": {"arg_0": format!("Q{id}")}}, "resps": [[format!("A{id}")]],
        })
    };
    project.write("samples_quiz_1.jsonl", format!("{}\n{}\n", line(1), line(0)));
    let all = readings(&project, "samples_quiz_1.jsonl");
    assert_eq!(Value::from_iter(all.iter().map(texts)), json!([["Q0", "A0"], ["Q1", "A1"]]));
}

#[test]
#[cfg(unix)]
fn a_harbor_trial_shows_its_own_files_and_none_that_they_link_to() {
    let project = project();
    for task in ["a", "b"] {
        let verdict = json!({"rewards": {"reward": 1}});
        let result = json!({"task_name": task, "trial_name": task, "agent_info": {"name": "x"}, "verifier_result": verdict});
        project.write(&format!("job/{task}/result.json"), result.to_string());
    }
    let steps =
        json!([{"source": "user", "message": "Go."}, {"source": "agent", "message": "Done."}]);
    project.write(
        "job/a/agent/trajectory.json",
        json!({"agent": {"name": "x"}, "steps": steps}).to_string(),
    );
    project.write("job/a/verifier/test-stdout.txt", "3 passed");
    project.write("private/test-stdout.txt", "not for the viewer");
    std::os::unix::fs::symlink(project.path("private"), project.path("job/b/verifier")).unwrap();
    let [own, linked] = &readings(&project, "job")[..] else { panic!() };
    assert_eq!(
        (texts(own), &own["findings"][0]["reason"]),
        (json!(["Go.", "Done."]), &json!("3 passed"))
    );
    assert_eq!(linked["findings"], json!([{"grader": "reward", "score": 1.0, "passed": true}]));
}

#[test]
#[ignore = "needs ../shared/data"]
fn every_trial_of_the_real_logs_has_a_prompt_and_a_reply() {
    let logs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data/logs");
    for tool in ["inspect", "lm-eval", "promptfoo", "atif"] {
        let all = readings(&project(), logs.join(tool).to_str().unwrap());
        assert!(!all.is_empty());
        for reading in all {
            let steps = reading["steps"].as_array().unwrap();
            let has = |kind: &str| steps.iter().any(|step| step["kind"] == kind);
            assert!((has("user") || has("system")) && has("reply"), "{tool}: {reading}");
            assert!(!reading.to_string().contains("attachment://"));
        }
    }
}
