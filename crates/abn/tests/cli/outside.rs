//! Outside agents behind the metering proxy, endpoints, and the provider's own compaction.

mod compaction;
mod endpoints;
mod limits;
mod sdks;

use std::sync::{Arc, Mutex};

use abn_mock::vendors::{Answer, Vendor};
use abn_mock::{Act, Scripted};
use serde_json::{Value, json};

use crate::project::{Project, wait_until};

const KEY: &str = "real-key-0123456789";

/// An agent whose `script` has the functions of `agent.py`.
fn agent(base_url: &str, tasks: u64, script: &str) -> Project {
    let mut project = Project::new(base_url, tasks);
    project.write("agent.py", format!("{}\n{script}\n", include_str!("outside/agent.py")));
    project.experiment["systems"]["base"]["harness"] = json!({"command": ["python3", "agent.py"]});
    project.experiment["grid"] = json!({});
    project.model()["api_key_env"] = json!("TEST_KEY");
    project.env.push(("TEST_KEY".into(), KEY.into()));
    project
}

/// The first trial and the first attempt on a task.
fn shown(project: &Project, task: &str) -> (Value, Value) {
    let mut shown = project.abn(&format!("show test {task} --json")).json(0);
    (shown["trials"][0].take(), shown["attempts"][0].take())
}

fn events<'a>(attempt: &'a Value, kind: &str) -> Vec<&'a Value> {
    attempt["events"].as_array().unwrap().iter().filter_map(|event| event.get(kind)).collect()
}

#[track_caller]
fn assert_passes(project: &Project) -> Value {
    let ran = project.abn("run abn.yaml --json");
    let report: Value = serde_json::from_str(&ran.stdout).unwrap_or_default();
    let why = || format!("{}{}", ran.stderr, project.abn("show test").stdout);
    assert!(ran.status == 0 && report["cells"][0]["quality"]["mean"] == 1.0, "{}", why());
    report
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn the_system_decides_the_model_its_parameters_and_the_key() {
    let vendor = Vendor::start(|_| Answer::text("0"));
    let script = "print(ask(TASK, model='dearer', temperature=1, top_p=0.5, max_tokens=7, service_tier='priority'))";
    let mut project = agent(&vendor.url(), 1, script);
    project.model()["params"] = json!({"temperature": 0});
    project.experiment["grid"]["effort"] = json!("low");
    assert_passes(&project);
    let prompt = vendor.prompts().remove(0);
    let expected = json!({"model": "scripted", "messages": [{"role": "user", "content": "Say 0."}],
        "temperature": 0, "top_p": 0.5, "max_tokens": 7, "max_completion_tokens": 7, "reasoning_effort": "low"});
    assert_eq!(prompt.body, expected);
    assert_eq!(prompt.headers["authorization"], format!("Bearer {KEY}"));
    project.abn("show test t0").says(0, &["\"model\":\"dearer\"", "exited with status 0"]);
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn the_key_stays_outside_and_a_token_dies_with_its_attempt() {
    // The model hands each attempt the token of the one before.
    let mut last = String::new();
    let vendor = Vendor::start(move |prompt| match prompt.text().as_str() {
        "echo" => Answer::raw(400, &[], json!({"error": {"message": format!("Bad: {KEY}")}})),
        token => Answer::text(std::mem::replace(&mut last, token.to_owned())),
    });
    let script = r#"
print(os.environ, open("/proc/self/environ").read(), chat("echo"), file=sys.stderr)
old = ask(os.environ["OPENAI_API_KEY"]) or "none"
assert old != os.environ["OPENAI_API_KEY"]
os.environ["OPENAI_API_KEY"] = old
assert chat("stolen")[0] == 401
print(0)"#;
    let mut project = agent(&vendor.url(), 1, script);
    project.experiment["grid"]["repeats"] = json!(2);
    let report = project.abn("run abn.yaml --json --concurrency 1").json(0);
    assert_eq!((&report["cells"][0]["outcomes"]["passed"], vendor.bill().calls), (&json!(2), 2));
    let shown = project.abn("show test t0");
    assert!(!shown.says(0, &["'TEST_KEY': 'abn-", "Bad: [redacted]"]).stdout.contains(KEY));
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn an_edited_script_is_run_again_and_an_unchanged_one_is_not() {
    let vendor = Vendor::start(|_| Answer::text("0"));
    let project = agent(&vendor.url(), 1, "print(ask(TASK))");
    assert_passes(&project);
    assert_passes(&project);
    assert_eq!(vendor.bill().calls, 1);
    let script = std::fs::read_to_string(project.path("agent.py")).unwrap();
    project.write("agent.py", script.replace("ask(TASK)", "ask(TASK) + '7'"));
    assert_eq!(
        (&project.run(0)["cells"][0]["outcomes"]["failed"], vendor.bill().calls),
        (&json!(1), 2)
    );
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn what_cannot_be_metered_is_refused_and_is_no_score() {
    let vendor = Vendor::start(|_| Answer::text("0"));
    let script = r#"
for path, body, word in [
    ("/chat/completions", {"n": 2}, "`n`"),
    ("/chat/completions", {"web_search_options": {}}, "`web_search_options`"),
    ("/embeddings", {}, "not a route"),
    ("/responses", {}, "provider: openai-responses"),
]:
    status, headers, reply = post(os.environ["OPENAI_BASE_URL"] + path, body)
    assert status >= 400 and headers["x-should-retry"] == "false" and word in reply["error"]["message"], reply
print(ask(TASK) if "0" in TASK else ask(TASK, n=2))"#;
    let project = agent(&vendor.url(), 2, script);
    let outcomes = &project.run(3)["cells"][0]["outcomes"];
    assert_eq!(
        (&outcomes["passed"], &outcomes["error"], vendor.prompts().len()),
        (&json!(1), &json!(1), 1)
    );
    project.abn("show test t1").says(0, &["request was refused: `n` buys several replies"]);
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn an_outage_is_retried_unseen_or_is_an_error() {
    let server = Scripted::start(|asked| match (asked.text(), asked.serial) {
        ("Say 0.", 1..) => Act::say(0),
        _ => Act::error(503, "overloaded", "Try later."),
    });
    // The agent would pass off a failed call as a wrong answer.
    let script = "status, _, reply = chat(TASK)\nprint(reply['choices'][0]['message']['content'] if status == 200 else 99)";
    let mut project = agent(&server.base_url, 1, script);
    project.model()["retries"] = json!(1);
    assert_passes(&project);
    assert_eq!(shown(&project, "t0").0["retries"], 1);
    project.tasks([json!({"id": "down", "input": "Say 1.", "target": 1})]);
    assert_eq!(project.run(3)["cells"][0]["outcomes"]["error"], 1);
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn giving_up_while_abn_waits_is_an_error() {
    let server = Scripted::start(|_| Act {
        headers: vec![("retry-after", "600")],
        ..Act::error(429, "rate_limit_exceeded", "Slow down.")
    });
    let project = agent(&server.base_url, 1, "socket.setdefaulttimeout(2)\nprint(ask(TASK))");
    assert_eq!(project.run(3)["cells"][0]["outcomes"]["error"], 1);
    project.abn("show test t0").says(0, &["gave up on a call"]);
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn a_resumed_attempt_gets_its_replies_back_in_order() {
    let server = Scripted::start(|asked| match asked.serial {
        serial @ (2 | 4) => Act::say(serial).after_ms(600_000),
        serial => Act::say(serial),
    });
    let script = "got = [ask('Again.') for _ in range(4)]\nprint(int(got != ['0', '1', '3', '5']))";
    let project = agent(&server.base_url, 1, script);
    for calls in [3, 5] {
        let mut run = project.spawn("run abn.yaml");
        wait_until(|| server.bill().calls == calls);
        run.kill().unwrap();
        run.wait().unwrap();
    }
    assert_passes(&project);
    let (trial, _) = shown(&project, "t0");
    assert_eq!(
        (server.bill().calls, &trial["turns"], &trial["output_tokens"]),
        (6, &json!(4), &json!(20))
    );
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn reports_are_recorded_and_each_tool_call_counts_once() {
    let vendor = Vendor::start(|prompt| {
        let calls = ["seen", "both", "late"].map(|name| (name.to_owned(), json!({"a": 1})));
        let tool_calls = match prompt.turns().len() {
            1 => calls.to_vec(),
            _ => vec![("last".into(), json!({}))],
        };
        Answer { tool_calls, ..Answer::default() }
    });
    let script = r#"
messages = [{"role": "user", "content": TASK}]
turn = chat(TASK)[2]["choices"][0]["message"]
assert report(type="tool", name="both", arguments={"a": 1}, output="told") == 200
report(type="tool", name="own", output="hidden")
results = [{"role": "tool", "tool_call_id": call["id"], "content": "sent"} for call in turn["tool_calls"]]
chat("", messages=messages + [turn] + results)
report(type="tool", name="late", id=turn["tool_calls"][2]["id"])
report(type="state", value={"phase": 2})
report(type="compaction", before=900, after=100)
report(type="retry", cause="bad JSON")
report(type="intervention", note="approved")
assert report(type="tol") == 400
print(0)"#;
    let project = agent(&vendor.url(), 1, script);
    assert_passes(&project);
    let (trial, attempt) = shown(&project, "t0");
    let runs = events(&attempt, "tool")
        .into_iter()
        .map(|run| json!([run["call"]["name"], run["result"]["text"]]));
    let expected = json!([["both", "told"], ["own", "hidden"], ["seen", "sent"], ["late", "sent"]]);
    assert_eq!(Value::from_iter(runs), expected);
    assert_eq!(["tool_calls", "retries", "human_interventions"].map(|key| &trial[key]), [5, 1, 1]);
    project.abn("show test t0").says(0, &["asks for | last {}"]);
    assert_eq!((events(&attempt, "report").len(), events(&attempt, "refusal").len()), (4, 1));
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn a_conversation_arrives_as_json_and_a_missing_program_is_an_error() {
    let seen = Arc::new(Mutex::new(String::new()));
    let kept = seen.clone();
    let server = Scripted::start(move |asked| {
        *kept.lock().unwrap() = asked.text().to_owned();
        Act::say(0)
    });
    let mut project = agent(&server.base_url, 1, "print(ask(TASK))");
    project.experiment["systems"]["base"]["harness"]["system"] = json!("Be brief.");
    assert_passes(&project);
    let messages =
        json!([{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Say 0."}]);
    assert_eq!(*seen.lock().unwrap(), messages.to_string());

    project.experiment["systems"]["base"]["harness"] = json!({"command": ["pyton3"]});
    project.abn("run abn.yaml").says(3, &["cannot be started: pyton3"]);
}
