//! Turns a prompt into a billed reply, and sends it.

use std::convert::Infallible;

use axum::Json;
use axum::body::Body;
use axum::extract::State as Extract;
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{Router, post};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use super::formats::Draft;
use super::{Answer, Api, Delivery, Prompt, Shared, State, Tokens, streams};

/// `skip_thought_signature_validator` in base64.
const GEMINI_PLACEHOLDER: &str = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=";

pub(super) fn routes() -> Router<Shared> {
    let handler = |api| {
        post(async move |Extract(state): Extract<Shared>, uri: Uri, headers, Json(body)| {
            respond(&mut state.lock(), api, uri.to_string(), headers, body)
        })
    };
    Router::new()
        .route("/v1/chat/completions", handler(Api::Chat))
        .route("/v1/responses", handler(Api::Responses))
        .route("/v1/responses/compact", handler(Api::Responses))
        .route("/v1/responses/input_tokens", handler(Api::Responses))
        .route("/v1/messages", handler(Api::Anthropic))
        .route("/v1/messages/count_tokens", handler(Api::Anthropic))
        .route("/v1/models/{call}", handler(Api::Gemini))
}

impl Prompt {
    pub fn turns(&self) -> &[Value] {
        let keys = ["messages", "input", "contents"];
        let turns = keys.iter().find_map(|key| self.body[key].as_array());
        turns.map_or(&[], Vec::as_slice)
    }

    /// The text of the last message.
    pub fn text(&self) -> String {
        let last = self.turns().last().unwrap_or(&Value::Null);
        let content = last.get("parts").unwrap_or(&last["content"]);
        let parts = content.as_array().into_iter().flatten();
        let texts = parts.filter_map(|part| part["text"].as_str());
        texts.chain(content.as_str()).chain(self.body["input"].as_str()).collect()
    }

    /// Whether it asks for a compaction, whose summary is then the answer's text.
    pub fn compacts(&self) -> bool {
        self.path.ends_with("/compact") || self.body["compaction"]["type"] == "summarize"
    }

    pub fn cap(&self) -> Option<u64> {
        let body = &self.body;
        match self.api {
            Api::Chat => body.get("max_completion_tokens").unwrap_or(&body["max_tokens"]),
            Api::Responses => &body["max_output_tokens"],
            Api::Anthropic => &body["max_tokens"],
            Api::Gemini => &body["generationConfig"]["maxOutputTokens"],
        }
        .as_u64()
    }
}

/// Every object within `value` that carries a signature or encrypted reasoning.
fn signed_blocks(value: &Value) -> Vec<&Value> {
    let keys = ["signature", "encrypted_content", "thoughtSignature"];
    match value {
        Value::Object(map) if keys.iter().any(|key| map.contains_key(*key)) => vec![value],
        Value::Object(map) => map.values().flat_map(signed_blocks).collect(),
        Value::Array(items) => items.iter().flat_map(signed_blocks).collect(),
        _ => Vec::new(),
    }
}

impl State {
    /// Runs the script. There is no reply if the delivery is a raw response.
    pub(super) fn answer(&mut self, prompt: Prompt) -> (Value, Delivery) {
        let mut blocks = prompt.turns().iter().flat_map(signed_blocks);
        let ours = |block: &Value| {
            self.signed.contains(block) || block["thoughtSignature"] == GEMINI_PLACEHOLDER
        };
        let mut answer = if blocks.all(ours) {
            (self.script)(&prompt)
        } else {
            Answer::raw(400, &[], json!({"error": {"message": "invalid signature"}}))
        };
        self.prompts.push(prompt.clone());
        if matches!(answer.delivery, Delivery::Raw { .. }) {
            return (Value::Null, answer.delivery);
        }
        let room = prompt.cap().map_or(usize::MAX, |cap| (cap as usize).saturating_mul(4));
        let cut = answer.text.len() > room;
        answer.text.truncate(answer.text.floor_char_boundary(room));
        let count = |text: &str| text.len().div_ceil(4) as u64;
        let tokens = answer.tokens.unwrap_or(Tokens {
            input: count(&prompt.text()).max(1),
            output: count(&answer.text),
            ..Tokens::default()
        });
        self.bill.calls += 1;
        self.bill.input_tokens += tokens.input;
        self.bill.output_tokens += tokens.output;
        let draft = Draft {
            answer: &answer,
            model: prompt.body["model"].as_str().unwrap_or("gemini"),
            number: self.bill.calls,
            tokens,
            cut,
        };
        let reply = draft.write(prompt.api, prompt.compacts());
        self.signed.extend(signed_blocks(&reply).into_iter().cloned());
        self.record(&format!("{:?} reply", prompt.api), &reply);
        (reply, answer.delivery)
    }
}

fn respond(state: &mut State, api: Api, path: String, headers: HeaderMap, body: Value) -> Response {
    // Counting is free, and the script does not see it.
    if ["_tokens", ":countTokens"].iter().any(|end| path.ends_with(end)) {
        let tokens = Prompt { api, path, headers, body }.text().len().div_ceil(4);
        let key = if api == Api::Gemini { "totalTokens" } else { "input_tokens" };
        return Json(json!({key: tokens})).into_response();
    }
    let streamed = body["stream"] == true || path.ends_with(":streamGenerateContent?alt=sse");
    let with_usage = body["stream_options"]["include_usage"] == true;
    let (reply, delivery) = state.answer(Prompt { api, path, headers, body });
    if let Delivery::Raw { status, headers, body } = delivery {
        let response = headers
            .into_iter()
            .fold(Response::builder(), |response, (name, value)| response.header(name, value));
        return response.status(status).body(body.into()).expect("the script's response is valid");
    }
    let whole = matches!(delivery, Delivery::Whole);
    let (kind, bytes) = if streamed {
        let (mut events, last) = streams::events(api, &reply, with_usage);
        events.extend(last.into_iter().filter(|_| whole));
        let mut text = String::from(": a comment\n\n");
        for event in &events {
            state.record(&format!("{api:?} event"), event);
            if let Some(name) = event["type"].as_str() {
                text += &format!("event: {name}\r\n");
            }
            text += &format!("data: {event}\r\n\r\n");
        }
        if whole && api == Api::Chat {
            text += "data: [DONE]\n\n";
        }
        ("text/event-stream", text.into_bytes())
    } else {
        let mut bytes = reply.to_string().into_bytes();
        bytes.truncate(if whole { bytes.len() } else { bytes.len() / 2 });
        ("application/json", bytes)
    };
    // Chunks that end anywhere, even inside a character.
    let chunks: Vec<_> =
        bytes.chunks(61).map(|chunk| Ok::<_, Infallible>(chunk.to_vec())).collect();
    let body = match delivery {
        Delivery::Stalled => Body::from_stream(stream::iter(chunks).chain(stream::pending())),
        _ => Body::from_stream(stream::iter(chunks)),
    };
    let response = Response::builder().header("content-type", kind).body(body);
    response.expect("the response is valid")
}
