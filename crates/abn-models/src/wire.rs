//! The four protocols: requests to bytes, and bytes to replies. Nothing here does IO.

mod anthropic;
mod body;
mod chat;
mod gemini;
mod responses;
mod usage;

use abn_core::{Message, Protocol, Reply, Request, Verbatim};
use serde_json::Value;

pub(crate) use body::{Body, CHAT_CAPS, Dialect, object, system_prompt};

pub use crate::failure::Complaint;
use crate::{Failure, FailureKind};

/// How a response that began as a success turned out.
pub enum Ending {
    Whole(Reply),
    /// What had come when it broke off.
    Cut(Reply),
    Error(Value),
}

impl Ending {
    pub fn outcome(self, output_cap: Option<u64>) -> Result<Reply, Failure> {
        match self {
            Self::Whole(reply) => Ok(reply),
            Self::Cut(_) => Err(Failure::lost("the response ended before the reply did")),
            Self::Error(error) => Complaint::new(None, error).outcome(output_cap),
        }
    }
}

/// What an event of a stream brought.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Nothing,
    Output,
    End,
}

/// Builds a reply from a protocol's events.
pub trait Stream: Send {
    /// Takes the `data` of one server-sent event.
    fn event(&mut self, data: &str) -> serde_json::Result<Progress>;
    fn finish(self: Box<Self>) -> Ending;
}

pub fn stream(protocol: Protocol) -> Box<dyn Stream> {
    match protocol {
        Protocol::Chat => Box::<chat::Parts>::default(),
        Protocol::Responses => Box::<responses::Parts>::default(),
        Protocol::Anthropic => Box::<anthropic::Parts>::default(),
        Protocol::Gemini => Box::<gemini::Parts>::default(),
    }
}

/// Reads the body of a plain response whose status was a success.
pub fn read(protocol: Protocol, body: &str) -> Result<Ending, Failure> {
    match protocol {
        Protocol::Chat => chat::read(body),
        Protocol::Responses => responses::read(body),
        Protocol::Anthropic => anthropic::read(body),
        Protocol::Gemini => gemini::read(body),
    }
    .map_err(|error| unreadable(&error, body))
}

pub(crate) fn unreadable(error: &serde_json::Error, text: &str) -> Failure {
    Failure::lost(format!("the response is not in the provider's format ({error}): {text}"))
}

pub(crate) fn write(dialect: &Dialect, request: &Request) -> Result<Vec<u8>, Failure> {
    match dialect.protocol {
        Protocol::Chat => Ok(chat::write(dialect, request)),
        Protocol::Responses => Ok(responses::write(dialect, request)),
        Protocol::Anthropic => anthropic::write(dialect, request),
        Protocol::Gemini => gemini::write(dialect, request),
    }
}

/// [`write`], for a body that is to be changed before it is sent.
pub(crate) fn write_value(dialect: &Dialect, request: &Request) -> Result<Value, Failure> {
    Ok(serde_json::from_slice(&write(dialect, request)?).expect("abn writes JSON"))
}

/// A conversation in Chat's form, which most programs know.
pub fn chat_messages(messages: &[Message]) -> Value {
    let mut items = Vec::new();
    messages.iter().for_each(|message| chat::add_message(message, &mut items));
    serde_json::json!(items)
}

fn verbatim(protocol: Protocol, items: Vec<Value>, reply: &Reply) -> Option<Verbatim> {
    Some(Verbatim { protocol, items, tokens: reply.usage.map(|usage| usage.output) })
}

/// A string, or nothing for any other value: servers differ in what they leave null or out.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Tool arguments as text, whether they came as a string of JSON or as an object.
fn arguments(value: &Value) -> String {
    match value {
        Value::String(text) if !text.is_empty() => text.clone(),
        Value::String(_) | Value::Null => "{}".to_owned(),
        object => object.to_string(),
    }
}

/// Tool arguments for a protocol that takes only an object.
fn argument_object(arguments: &str) -> Value {
    Value::Object(serde_json::from_str(arguments).unwrap_or_default())
}

/// Adds a streamed piece to a string.
fn append(whole: &mut Value, piece: &str) {
    match whole {
        Value::String(text) => text.push_str(piece),
        _ => *whole = piece.into(),
    }
}

/// The media type and base64 data of a `data:` URL, or `None` for a link.
fn inline_image(url: &str) -> Result<Option<(&str, &str)>, Failure> {
    let Some(rest) = url.strip_prefix("data:") else {
        return Ok(None);
    };
    let invalid = || Failure::new(FailureKind::Rejected, "an image's data: URL is not base64");
    rest.split_once(";base64,").map(Some).ok_or_else(invalid)
}
