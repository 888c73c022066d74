//! A request that someone else's client wrote, on its way to the system's model. No IO here.

mod bounds;
mod results;

use abn_core::params::{CAPS, camel_case, is_any};
use abn_core::{Key, Model, Protocol, Request};
use reqwest::header::HeaderMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::wire::{self, Dialect, object};
use crate::{Failure, compaction};

/// The client's headers that say how to read its request. No other goes on.
const HEADERS: [&str; 3] = ["anthropic-version", "anthropic-beta", "openai-beta"];
/// These decide the price, so only the system may set them.
const TARIFF: [&str; 4] = ["model", "servicetier", "speed", "inferencegeo"];
/// Anthropic takes no smaller budget for thinking.
const LEAST_THINKING: u64 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Work {
    Reply,
    Stream,
    /// Responses' own route for it.
    Compaction,
    /// Counting the input, which is free.
    Count,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Route {
    pub protocol: Protocol,
    pub work: Work,
}

/// A provider's response as it came, but for any key that it echoed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Raw {
    pub status: u16,
    pub is_stream: bool,
    pub body: String,
}

pub struct Relay {
    pub route: Route,
    /// An object.
    pub body: Value,
    pub(crate) headers: HeaderMap,
    size: bounds::Size,
}

impl Route {
    /// Goes by the end of the path, as clients differ in the version that they put before it.
    pub fn of(path: &str, query: &str) -> Option<Self> {
        use Protocol::*;
        let routes = [
            ("/chat/completions", Chat, Work::Reply),
            ("/responses", Responses, Work::Reply),
            ("/responses/compact", Responses, Work::Compaction),
            ("/responses/input_tokens", Responses, Work::Count),
            ("/messages", Anthropic, Work::Reply),
            ("/messages/count_tokens", Anthropic, Work::Count),
            (":generateContent", Gemini, Work::Reply),
            (":streamGenerateContent", Gemini, Work::Stream),
            (":countTokens", Gemini, Work::Count),
        ];
        let (_, protocol, work) = routes.into_iter().find(|(end, ..)| path.ends_with(end))?;
        let is_readable = work != Work::Stream || query.split('&').any(|pair| pair == "alt=sse");
        is_readable.then_some(Self { protocol, work })
    }
}

impl Relay {
    /// Refuses, with the reason, a request whose cost has no bound.
    pub fn new(mut route: Route, headers: &HeaderMap, body: &[u8]) -> Result<Self, String> {
        let mut body: Map<String, Value> = serde_json::from_slice(body)
            .map_err(|error| format!("the request is not a JSON object: {error}"))?;
        // Gemini takes two spellings, and the one that abn does not write must not win.
        if route.protocol == Protocol::Gemini {
            body = body.into_iter().map(camel_case).collect();
            if let Some(Value::Object(config)) = body.get_mut("generationConfig") {
                *config = std::mem::take(config).into_iter().map(camel_case).collect();
            }
        }
        let body = Value::Object(body);
        if route.work == Work::Reply && body["stream"] == true {
            route.work = Work::Stream;
        }
        let size = match route.work {
            Work::Count => bounds::Size::default(),
            _ => bounds::measure(route.protocol, &body)?,
        };
        let passed = headers.iter().filter(|(name, _)| HEADERS.contains(&name.as_str()));
        let headers = passed.map(|(name, value)| (name.clone(), value.clone())).collect();
        Ok(Self { route, body, headers, size })
    }

    /// Equal for requests that ask the same.
    pub fn key(&self) -> Key {
        Key::of(&(self.route, &self.body))
    }

    /// The client's own cap on output.
    pub fn cap(&self) -> Option<u64> {
        let caps = bounds::settings(&self.body).filter(|(key, _)| is_any(key, &CAPS));
        caps.filter_map(|(_, cap)| cap.as_u64()).min()
    }

    /// At least the input that it is billed for, but for what encrypted parts hide.
    pub fn input_bound(&self, model: &Model) -> u64 {
        self.size.bound(model)
    }

    pub fn input_estimate(&self) -> u64 {
        self.size.estimate()
    }

    /// Chat's last chunk has usage and no choices, which a client that did not ask may trip over.
    pub(crate) fn is_unwanted(&self, data: &str) -> bool {
        let is_usage = |chunk: Value| chunk["choices"] == json!([]) && chunk["usage"].is_object();
        self.route.protocol == Protocol::Chat
            && self.body["stream_options"]["include_usage"] != true
            && serde_json::from_str(data).is_ok_and(is_usage)
    }

    /// The body under the system's model and parameters, and the cap and effort of `terms`.
    pub(crate) fn write(&self, dialect: &Dialect, terms: &Request) -> Result<Vec<u8>, Failure> {
        let mut body = self.body.clone();
        let ours = |key: &String| is_any(key, &CAPS) || is_any(key, &TARIFF);
        retain(&mut body, |key| !ours(key));
        if let Some(config) = body.get_mut("generationConfig") {
            retain(config, |key| !ours(key));
        }
        // All that abn would add to a conversation of its own.
        let mut added = wire::write_value(dialect, terms)?;
        let is_clients = ["messages", "input", "contents", "stream", "stream_options"];
        retain(&mut added, |key| !is_clients.contains(&key.as_str()));
        match (self.route.protocol, self.route.work) {
            (_, Work::Count) => {
                retain(&mut added, |key| key == "model");
                if let Some(inner) = body.get_mut("generateContentRequest") {
                    object(inner)["model"] = format!("models/{}", dialect.name).into();
                }
            }
            (_, Work::Compaction) => compaction::keep_what_responses_takes(&mut added),
            (Protocol::Anthropic, _) if !body["compaction"].is_null() => {
                compaction::keep_what_anthropic_takes(&mut added)
            }
            (Protocol::Chat, Work::Stream) => {
                added["stream_options"] = json!({"include_usage": true})
            }
            _ => {}
        }
        overlay(&mut body, added);
        if self.route.protocol == Protocol::Anthropic {
            fit_thinking(&mut body);
        }
        Ok(body.to_string().into_bytes())
    }
}

pub(crate) fn retain(object: &mut Value, keep: impl Fn(&String) -> bool) {
    if let Some(keys) = object.as_object_mut() {
        keys.retain(|key, _| keep(key));
    }
}

/// Objects are merged key by key, unless they are one of several kinds.
fn overlay(under: &mut Value, over: Value) {
    let amounts = ["thinkingBudget", "thinkingLevel"];
    match over {
        Value::Object(over) if under.is_object() && !over.contains_key("type") => {
            // Gemini refuses both at once.
            if amounts.iter().any(|key| over.contains_key(*key)) {
                retain(under, |key| !amounts.contains(&key.as_str()));
            }
            over.into_iter().for_each(|(key, value)| overlay(&mut under[key], value));
        }
        over => *under = over,
    }
}

/// Anthropic refuses a budget for thinking that is not below the cap, which abn may have lowered.
fn fit_thinking(body: &mut Value) {
    let counts = body["thinking"]["budget_tokens"].as_u64().zip(body["max_tokens"].as_u64());
    match counts.filter(|(budget, cap)| budget >= cap) {
        Some((_, cap)) if cap > LEAST_THINKING => {
            body["thinking"]["budget_tokens"] = (cap - 1).into()
        }
        Some(_) => body["thinking"] = json!({"type": "disabled"}),
        None => {}
    }
}

/// The system's model alone, as a list or as one entry that every protocol's SDK can read.
pub fn describe_models(path: &str, model: &Model) -> Option<Raw> {
    let name = model.sent_name();
    let entry = json!({"id": name, "name": format!("models/{name}"), "display_name": name,
        "object": "model", "type": "model", "owned_by": "abn", "created": 0,
        "created_at": "1970-01-01T00:00:00Z"});
    let body = match path.ends_with("/models") {
        true => json!({"object": "list", "data": [entry], "models": [entry], "has_more": false}),
        false => path.contains("/models/").then_some(entry)?,
    };
    Some(Raw { status: 200, is_stream: false, body: body.to_string() })
}
