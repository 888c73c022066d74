mod files;
mod network;
mod real;
mod replies;
mod tiny;

use abn_core::{Message, Request, Role};
use serde_json::{Map, Value};

fn ask(text: &str, seed: u64) -> Request {
    Request {
        messages: vec![Message::new(Role::User, text)],
        max_output_tokens: Some(12),
        seed,
        ..Request::default()
    }
}

fn params(json: Value) -> Map<String, Value> {
    serde_json::from_value(json).unwrap()
}

#[track_caller]
fn assert_fails<T>(outcome: Result<T, crate::Error>, cause: &str) {
    let error = outcome.err().expect("an error").to_string();
    assert!(error.contains(cause), "{error:?} lacks {cause:?}");
}
