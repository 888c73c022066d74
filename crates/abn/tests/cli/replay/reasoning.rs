//! The reasoning state that abn itself stores, for attempts that are resumed.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};

use abn_mock::{Act, Scripted};
use serde_json::{Value, json};

use super::consistency::thinking;
use crate::project::Project;

/// Two attempts on one task are broken off after a reply that has reasoning state. Returns the
/// conversations that the next run sends.
fn resumed(harness: Value, meanwhile: impl Fn(&mut Project)) -> Vec<Vec<Value>> {
    let (is_down, (sender, sent)) = (Arc::new(AtomicBool::new(true)), mpsc::channel());
    let was_down = is_down.clone();
    let server = Scripted::start(move |asked| {
        if !was_down.load(SeqCst) {
            sender.send(asked.messages().to_vec()).unwrap();
        }
        match asked.turn() {
            0 => thinking(Act::call("bash", json!({"command": "true"})), asked.serial),
            _ if was_down.load(SeqCst) => Act::error(503, "down", "down"),
            _ => Act::say(0),
        }
    });
    let mut project = Project::new(&server.base_url, 1);
    project.model()["retries"] = json!(0);
    project.experiment["systems"]["base"]["harness"] = harness;
    project.experiment["grid"]["repeats"] = json!(2);
    assert_eq!(project.run(3)["cells"][0]["outcomes"]["error"], 2);
    is_down.store(false, SeqCst);
    meanwhile(&mut project);
    assert_eq!(project.run(0)["cells"][0]["outcomes"]["passed"], 2);
    sent.try_iter().collect()
}

fn expire(project: &mut Project) {
    project.experiment["systems"]["base"]["harness"]["reasoning_ttl"] = json!("1ms");
}

fn states(conversations: &[Vec<Value>]) -> Vec<String> {
    let messages = conversations.iter().flatten();
    let mut all: Vec<_> =
        messages.filter_map(|it| it.get("reasoning_details")).map(Value::to_string).collect();
    all.sort();
    all
}

fn first_states() -> Vec<String> {
    states(&[Vec::from([0, 1].map(|serial| thinking(Act::say(""), serial).message))])
}

#[test]
#[ignore = "needs bubblewrap"]
fn young_state_comes_back_whole_to_its_own_attempt() {
    let sent = resumed(json!({"tools": "bash"}), |_| {});
    assert_eq!((sent.len(), states(&sent)), (2, first_states()));
}

#[test]
#[ignore = "needs bubblewrap"]
fn expired_or_misfiled_state_is_never_sent_and_the_attempt_starts_again() {
    let swap = |project: &mut Project| {
        let store = rusqlite::Connection::open(project.path(".abn/abn.sqlite")).unwrap();
        assert!(store.execute("UPDATE events SET sample = 1 - sample", []).unwrap() > 0);
    };
    for meanwhile in [expire, swap] {
        let sent = resumed(json!({"tools": "bash"}), meanwhile);
        assert_eq!(sent.len(), 4);
        assert!(states(&sent).iter().all(|state| !first_states().contains(state)));
    }
}

#[test]
#[ignore = "needs bubblewrap and curl"]
fn an_outside_agent_is_not_given_an_expired_reply_again() {
    let ask = |role| {
        let body = json!({"model": "m", "messages": [{"role": role, "content": "Go."}]});
        format!(
            "curl -s -H \"Authorization: Bearer $OPENAI_API_KEY\" -d '{body}' $OPENAI_BASE_URL/chat/completions"
        )
    };
    let harness = json!({"command": ["sh", "-c", format!("{}; {}; echo Answer: 0", ask("user"), ask("assistant"))]});
    assert_eq!(resumed(harness.clone(), |_| {}).len(), 2);
    assert_eq!(resumed(harness, expire).len(), 4);
}
