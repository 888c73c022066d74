//! The providers, against servers on loopback.

mod batches;
mod conformance;
mod connections;
mod errors;
mod model;
mod quirks;
mod real;
mod relay;
mod secrets;

use std::path::Path;

use abn_core::{Message, Model, Reply, Request, Role, Tool};
use abn_mock::vendors::{Answer, Vendor};
use abn_models::{Client, Failure};
use serde_json::{Value, json};

const PROVIDERS: [&str; 4] = ["openai-chat", "openai-responses", "anthropic", "gemini"];
const KEY: &str = "sk-test/0123456789abcdefghij";
const IMAGE: &str = "data:image/png;base64,iVBORw0KGgo=";

/// The keys of a model for each protocol, plain and streamed.
fn every_way() -> impl Iterator<Item = Value> {
    let ways =
        |provider| [false, true].map(|stream| json!({"provider": provider, "stream": stream}));
    // The last line printed says which one a test failed on.
    PROVIDERS.into_iter().flat_map(ways).inspect(|way| println!("{way}"))
}

fn with(mut keys: Value, more: Value) -> Value {
    let more = more.as_object().unwrap().clone();
    keys.as_object_mut().unwrap().extend(more);
    keys
}

fn model(keys: Value) -> Model {
    serde_json::from_value(with(json!({"provider": "openai-chat", "name": "m"}), keys)).unwrap()
}

/// Every variable is set, and all but `PLACEHOLDER` hold the key.
async fn client(url: &str, keys: Value) -> Client {
    let env = |name: &str| Some(if name == "PLACEHOLDER" { "EMPTY" } else { KEY }.to_owned());
    let model = model(with(json!({"base_url": url}), keys));
    Client::with_environment(&model, Path::new("."), &env).await.unwrap()
}

fn always(answer: Answer) -> Vendor {
    Vendor::start(move |_| answer.clone())
}

fn ask(text: &str) -> Request {
    Request { messages: vec![Message::new(Role::User, text)], ..Request::default() }
}

fn capped(text: &str, cap: u64) -> Request {
    Request { max_output_tokens: Some(cap), ..ask(text) }
}

/// Sends one request to a server with one answer, and checks that it was sent once.
async fn once(keys: Value, answer: Answer, request: &Request) -> Result<Reply, Failure> {
    let vendor = always(answer);
    let result = client(&vendor.url(), keys).await.send(request).await.result;
    assert_eq!(vendor.prompts().len(), 1);
    result
}

/// A request with a system prompt, images, a tool, a cap and an effort.
fn rich_request() -> Request {
    let mut question = Message::new(Role::User, "Look these up.");
    question.images = vec![IMAGE.into(), "https://example.com/b.png".into()];
    Request {
        messages: vec![Message::new(Role::System, "Be brief."), question],
        tools: vec![lookup()],
        max_output_tokens: Some(500),
        effort: Some("high".into()),
        ..Request::default()
    }
}

fn lookup() -> Tool {
    Tool {
        name: "lookup".into(),
        description: "Finds a city.".into(),
        parameters: json!({"type": "object", "properties": {"city": {"type": "string"}}}),
    }
}

fn thoughtful_calls() -> Answer {
    let call = |city| ("lookup".to_owned(), json!({"city": city}));
    Answer {
        reasoning: Some("Two cities, so two calls.".into()),
        tool_calls: vec![call("Zürich"), call("東京")],
        ..Answer::text("Looking.")
    }
}

/// The request that follows a reply with tool calls, of which the second fails.
fn follow_up(mut request: Request, reply: &Reply, keep_reasoning: bool) -> Request {
    // A resumed attempt gets the reply from the store.
    let stored: Reply = serde_json::from_str(&serde_json::to_string(reply).unwrap()).unwrap();
    let mut turn = stored.to_message();
    turn.verbatim.take_if(|_| !keep_reasoning);
    let calls = reply.tool_calls.iter().enumerate();
    let results = calls.map(|(index, call)| call.result(format!("result {index}"), index == 1));
    request.messages.extend([turn, Message::from_results(results.collect())]);
    request
}
