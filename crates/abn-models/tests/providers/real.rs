//! Checks against the vendors' own SDKs, and against a real server.

use std::io::Write;
use std::process::{Command, Stdio};

use abn_core::Stop;
use abn_mock::vendors::Phase;
use abn_models::input_bound;

use super::*;

/// What `sdk_types.py` objects to.
fn objections(samples: &[Value]) -> String {
    let mut python = Command::new(std::env::var("ABN_PYTHON").expect("ABN_PYTHON is set"))
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/providers/sdk_types.py"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let input = json!(samples).to_string();
    python.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = python.wait_with_output().unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

fn traffic(vendor: &Vendor) -> impl Iterator<Item = Value> + use<> {
    let requests = vendor.prompts().into_iter();
    let requests = requests
        .map(|prompt| json!({"kind": format!("{:?} request", prompt.api), "value": prompt.body}));
    requests.chain(vendor.sent())
}

#[tokio::test]
#[ignore = "needs ABN_PYTHON, a Python with .ci/requirements.txt installed"]
async fn both_sides_of_the_wire_fit_the_sdks_types() {
    let mut samples = Vec::new();
    for way in every_way() {
        let vendor = Vendor::start(|prompt| match prompt.text().as_str() {
            "Look these up." => thoughtful_calls(),
            text => Answer { refuses: text == "no", ..Answer::text("A few words.") },
        });
        let client = client(&vendor.url(), way).await;
        let mut reply = client.send(&rich_request()).await.result.unwrap();
        // Reasoning in Chat is other servers' addition, which OpenAI's types lack.
        reply.verbatim.take_if(|turn| turn.protocol == abn_core::Protocol::Chat);
        let [kept, dropped] = [true, false].map(|keep| follow_up(rich_request(), &reply, keep));
        let effortless = Request { effort: Some("none".into()), ..ask("no") };
        for request in [kept, dropped, effortless, capped("Go.", 1)] {
            client.send(&request).await.result.unwrap();
        }
        samples.extend(traffic(&vendor));
    }
    for provider in batches::SELLERS {
        let (vendor, client) = batches::start(provider).await;
        for phase in [Phase::Ended, Phase::Expiring, Phase::Refusing] {
            vendor.set_batches(phase);
            let id = client.submit_batch("one", &batches::requests()).await.unwrap();
            client.poll_batch(&id).await.unwrap();
        }
        samples.extend(traffic(&vendor));
    }
    assert_eq!(objections(&samples), "");

    // The same check catches a wrong key deep inside a request of each protocol.
    samples.retain(|sample| sample["kind"].as_str().unwrap().ends_with("request"));
    samples.retain(|sample| sample.to_string().contains("\"description\""));
    let misspelt = json!(samples).to_string().replace("\"description\"", "\"descriptoin\"");
    let caught = objections(&serde_json::from_str::<Vec<_>>(&misspelt).unwrap());
    assert_eq!((caught.lines().count(), samples.len()), (24, 24));
}

#[tokio::test]
#[ignore = "needs ABN_PYTHON, a Python with .ci/requirements.txt installed"]
async fn requests_for_a_compaction_fit_the_sdks_types() {
    let vendor = always(Answer::text("In short."));
    for (provider, params) in
        [("openai-responses", json!({"store": false})), ("anthropic", json!({}))]
    {
        let keys = json!({"provider": provider, "stream": true, "params": params});
        let request = Request { compacts: true, ..rich_request() };
        let reply = client(&vendor.url(), keys).await.send(&request).await.result.unwrap();
        assert_eq!(reply.verbatim.unwrap().items[0]["type"], "compaction");
    }
    let requests = vendor.prompts().into_iter();
    let samples = requests.map(
        |prompt| json!({"kind": format!("{:?} compaction", prompt.api), "value": prompt.body}),
    );
    assert_eq!(objections(&Vec::from_iter(samples)), "");
}

#[tokio::test]
#[ignore = "needs ABN_LLAMA_URL, the base URL of a llama-server"]
async fn three_protocols_agree_on_a_real_server() {
    let url = std::env::var("ABN_LLAMA_URL").expect("ABN_LLAMA_URL is set");
    let mut request = capped("Count from one to fifty.", 8);
    request.messages.insert(0, Message::new(Role::System, "Be thorough."));
    let mut counts = Vec::new();
    for way in every_way().filter(|way| way["provider"] != "gemini") {
        let keys = with(way.clone(), json!({"params": {"temperature": 0}}));
        let client = client(&url, keys.clone()).await;
        let reply = client.send(&request).await.result.unwrap();
        let usage = reply.usage.unwrap();
        assert!(!reply.text.is_empty());
        assert_eq!((reply.stop, usage.output), (Stop::Length, 8));
        assert!(usage.input <= input_bound(&model(keys.clone()), &request));
        counts.push(usage.input);

        let mut talk = capped("Say hello.", 16);
        talk.tools = vec![lookup()];
        let call = abn_core::ToolCall {
            id: "call_1".into(),
            name: "lookup".into(),
            arguments: r#"{"city":"Oslo"}"#.into(),
        };
        let talk = follow_up(talk, &Reply { tool_calls: vec![call], ..reply }, true);
        let usage = client.send(&talk).await.result.unwrap().usage.unwrap();
        assert!(usage.input <= input_bound(&model(keys), &talk));

        let overflow = client.send(&capped(&"7 ".repeat(50_000), 8)).await;
        assert_eq!(overflow.result.unwrap().stop, Stop::Context);
    }
    // All but the first find the prompt in the cache, which each protocol counts in its own way.
    assert_eq!(counts, [counts[0]; 6]);
}

#[cfg(feature = "local")]
#[tokio::test]
#[ignore = "needs SmolLM2-135M-Instruct from Hugging Face"]
async fn the_embedded_model_resolves_and_keeps_the_models_cap() {
    let keys = json!({"provider": "local", "name": "HuggingFaceTB/SmolLM2-135M-Instruct",
        "version": "mine", "params": {"max_tokens": 1, "temperature": 0}});
    let (mut resolved, here) = (model(keys.clone()), Path::new("."));
    abn_models::resolve(&mut resolved, here, &|_| {}).await.unwrap();
    assert_eq!(resolved.weights.map(|weights| (weights / 1e6).round()), Some(135.0));
    assert_ne!(resolved.identity(), model(keys).identity());
    let mut again = resolved.clone();
    abn_models::resolve(&mut again, here, &|_| {}).await.unwrap();
    assert_eq!(again, resolved);

    let client = Client::new(&resolved, here).await.unwrap();
    let reply = client.send(&ask("Hi")).await.result.unwrap();
    assert_eq!((reply.stop, reply.usage.unwrap().output), (Stop::Length, 1));
}
