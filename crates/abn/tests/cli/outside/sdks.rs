//! The vendors' own clients, and an agent that others wrote.

use std::path::Path;

use abn_mock::vendors::{Delivery, Tokens};

use super::*;

/// Runs `command` with the packages of `ABN_PYTHON`.
fn with_packages(vendor: &Vendor, command: Value) -> Project {
    let python = std::env::var("ABN_PYTHON").expect("ABN_PYTHON is set");
    let mut project = agent(&vendor.url(), 1, "");
    project.experiment["sandbox"] = json!({"read_only": [Path::new(&python).ancestors().nth(2)]});
    project.experiment["systems"]["base"]["harness"]["command"] = command;
    project
}

#[track_caller]
fn assert_metered_as_billed(report: &Value, vendor: &Vendor) {
    let bill = vendor.bill();
    let billed = [bill.input_tokens, bill.output_tokens].map(|tokens| Some(tokens as f64));
    for metered in [&report["spent"], &report["cells"][0]["per_trial"]] {
        assert_eq!(["input_tokens", "output_tokens"].map(|key| metered[key].as_f64()), billed);
    }
    assert_eq!(report["spent"]["calls"], bill.calls);
}

#[test]
#[ignore = "needs bubblewrap, and ABN_PYTHON: a venv with .ci/requirements.txt"]
fn the_official_clients_work_plain_and_streamed() {
    for provider in ["openai-chat", "openai-responses", "anthropic", "gemini"] {
        let vendor = Vendor::start(|prompt| {
            let tokens = Some(Tokens { input: 1000, cached: 600, output: 90, reasoning: 40 });
            let answer =
                Answer { tokens, reasoning: Some("Hm.".into()), ..Answer::text("Él dijo: 0") };
            let tool_calls = prompt.body.get("tools").map(|_| ("look".to_owned(), json!({})));
            Answer { tool_calls: tool_calls.into_iter().collect(), ..answer }
        });
        let mut project = with_packages(&vendor, json!(["python3", "sdks.py", provider]));
        project.write("sdks.py", include_str!("sdks.py"));
        project.model()["provider"] = json!(provider);
        assert_metered_as_billed(&assert_passes(&project), &vendor);
        let (_, attempt) = shown(&project, "t0");
        let results =
            events(&attempt, "tool").into_iter().map(|run| run["result"]["text"].to_string());
        assert_eq!(
            Vec::from_iter(results.map(|text| text.contains("found"))),
            [true],
            "{provider}"
        );
        let is_ours = |prompt: &abn_mock::vendors::Prompt| {
            prompt.body["model"] == "scripted" || prompt.path.contains("/scripted:")
        };
        assert!(vendor.prompts().iter().all(is_ours));
    }
}

#[test]
#[ignore = "needs bubblewrap, and ABN_PYTHON: a venv with .ci/requirements.txt"]
fn a_stream_that_breaks_is_sent_again_before_the_agent_sees_it() {
    let mut deliveries = [Delivery::Cut, Delivery::Whole].into_iter();
    let vendor = Vendor::start(move |_| Answer {
        delivery: deliveries.next().unwrap(),
        ..Answer::text("abc")
    });
    let script = "import openai
stream = openai.OpenAI().chat.completions.create(model='m', messages=[], stream=True, stream_options={'include_usage': True})
*chunks, last = stream
print(int(''.join(it.choices[0].delta.content or '' for it in chunks) != 'abc' or last.usage.completion_tokens != 1))";
    let project = with_packages(&vendor, json!(["python3", "-c", script]));
    assert_eq!(assert_passes(&project)["spent"]["unconfirmed_calls"], 1);
}

#[test]
#[ignore = "needs bubblewrap, and ABN_PYTHON: a venv with .ci/requirements.txt"]
fn mini_swe_agent_works_unchanged() {
    let vendor = Vendor::start(|prompt| {
        let command = match prompt.turns().len() {
            2 => "echo 0 > answer",
            _ => "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT",
        };
        Answer {
            tool_calls: vec![("bash".into(), json!({"command": command}))],
            ..Answer::text("Next.")
        }
    });
    let mini = r#"mini --yolo --exit-immediately --model "openai/$ABN_MODEL" --task "$(cat)" >&2 && cat answer"#;
    let mut project = with_packages(&vendor, json!(["sh", "-c", mini]));
    project.experiment["sandbox"]["env"] = json!({"MSWEA_CONFIGURED": "true",
        "MSWEA_COST_TRACKING": "ignore_errors", "LITELLM_LOCAL_MODEL_COST_MAP": "True"});
    assert_metered_as_billed(&assert_passes(&project), &vendor);
    assert_eq!((vendor.bill().calls, &shown(&project, "t0").0["tool_calls"]), (2, &json!(2)));
}

#[test]
#[ignore = "needs bubblewrap, and ABN_PYTHON: a venv with .ci/requirements.txt"]
fn the_example_runs() {
    let vendor = Vendor::start(|prompt| {
        let code = match prompt.text() {
            text if text.contains("digits") => "print(sum(map(int, str(2**1000))))",
            text if text.contains("primes") => {
                "print(sum(all(n % d for d in range(2, min(n, 101))) for n in range(2, 10000)))"
            }
            text if text.contains("cards") => "import math; print(math.comb(52, 13))",
            output => return Answer::text(output),
        };
        Answer { tool_calls: vec![("python".into(), json!({"code": code}))], ..Answer::default() }
    });
    let mut project = with_packages(&vendor, Value::Null);
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/outside-agent");
    let read = |name| std::fs::read_to_string(example.join(name)).unwrap();
    ["agent.py", "tasks.jsonl"].into_iter().for_each(|name| project.write(name, read(name)));
    let mut experiment: Value = serde_saphyr::from_str(&read("abn.yaml")).unwrap();
    experiment["name"] = json!("test");
    experiment["systems"]["agent"]["model"] = project.model().take();
    experiment["sandbox"] = project.experiment["sandbox"].take();
    project.experiment = experiment;
    assert_eq!(assert_passes(&project)["spent"]["calls"], 6);
}
