//! Writes a request's JSON straight to bytes, with the user's parameters.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use abn_core::{Message, Model, Protocol, Provider, Request, Role};
use serde::Serialize;
use serde_json::{Map, Value};

/// Chat's two spellings of the cap on output.
pub const CHAT_CAPS: [&str; 2] = ["max_tokens", "max_completion_tokens"];

/// All that a request's body takes from the model.
#[derive(Debug)]
pub struct Dialect {
    pub protocol: Protocol,
    pub vendor: Option<Provider>,
    pub name: String,
    pub stream: bool,
    params: Map<String, Value>,
    output_cap: Option<u64>,
    /// Which of [`CHAT_CAPS`] are sent.
    caps: [AtomicBool; 2],
}

impl Dialect {
    pub fn new(model: &Model, protocol: Protocol) -> Self {
        use Provider::*;
        let vendor = model.vendor().map(|vendor| vendor.provider);
        let caps = match vendor {
            Some(Openai | Azure | Groq) => [false, true],
            Some(Openrouter | Deepseek | Together | Fireworks) => [true, false],
            // A server that ignores a spelling does not say so, while one that rejects it does.
            _ => [true, true],
        };
        Self {
            protocol,
            vendor,
            name: model.sent_name().to_owned(),
            stream: model.stream,
            params: model.sent_params(),
            output_cap: model.output_cap(),
            caps: caps.map(AtomicBool::new),
        }
    }

    pub fn output_cap(&self, request: &Request) -> Option<u64> {
        request.max_output_tokens.or(self.output_cap)
    }

    pub fn chat_caps(&self) -> [bool; 2] {
        self.caps.each_ref().map(|sent| sent.load(Relaxed))
    }

    /// Stops sending one of [`CHAT_CAPS`], unless it is the last.
    pub fn drop_chat_cap(&self, index: usize) {
        if self.chat_caps() == [true, true] {
            self.caps[index].store(false, Relaxed);
        }
    }

    /// The conversation as one flat list. `add` writes the messages that are not sent verbatim.
    pub fn items<'a>(
        &self,
        request: &'a Request,
        add: fn(&'a Message, &mut Vec<Item<'a>>),
    ) -> Vec<Item<'a>> {
        let mut items = Vec::with_capacity(request.messages.len());
        for message in &request.messages {
            match self.verbatim(message) {
                Some(turn) => items.extend(turn.iter().map(Item::Verbatim)),
                None => add(message, &mut items),
            }
        }
        items
    }

    /// The items of a turn that this protocol wrote.
    pub fn verbatim<'a>(&self, message: &'a Message) -> Option<&'a [Value]> {
        let turn = message.verbatim.as_ref()?;
        (turn.protocol == self.protocol).then_some(&turn.items)
    }
}

/// An element of a conversation. The common kinds borrow their text.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Item<'a> {
    Text { role: Role, content: &'a str },
    Blocks { role: Role, content: &'a [Value] },
    Verbatim(&'a Value),
    Built(Value),
}

impl<'a> Item<'a> {
    pub fn text(message: &'a Message) -> Self {
        Self::Text { role: message.role, content: &message.text }
    }
}

pub struct Body<'a> {
    bytes: Vec<u8>,
    params: &'a Map<String, Value>,
    merged: Vec<&'static str>,
}

impl<'a> Body<'a> {
    pub fn new(dialect: &'a Dialect, request: &Request) -> Self {
        let text: usize = request.messages.iter().map(|turn| turn.text.len()).sum();
        Self {
            bytes: Vec::with_capacity(text + text / 8 + 256),
            params: &dialect.params,
            merged: Vec::new(),
        }
    }

    /// For a key that `Model::check` keeps out of the user's parameters.
    pub fn set(&mut self, key: &str, value: impl Serialize) {
        self.bytes.push(if self.bytes.is_empty() { b'{' } else { b',' });
        serde_json::to_writer(&mut self.bytes, key).expect("a key is a string");
        self.bytes.push(b':');
        serde_json::to_writer(&mut self.bytes, &value).expect("a request is plain data");
    }

    /// For a key that the user may have set too. `edit` gets their value, or null.
    pub fn edit(&mut self, key: &'static str, edit: impl FnOnce(&mut Value)) {
        let mut value = self.params.get(key).cloned().unwrap_or_default();
        edit(&mut value);
        self.merged.push(key);
        self.set(key, value);
    }

    /// Sets one key inside an object that the user may have set too.
    pub fn set_inside(&mut self, key: &'static str, inner: &str, value: impl Into<Value>) {
        self.edit(key, |outer| object(outer)[inner] = value.into());
    }

    pub fn finish(mut self) -> Vec<u8> {
        for (key, value) in self.params {
            if !self.merged.contains(&key.as_str()) {
                self.set(key, value);
            }
        }
        self.bytes.push(b'}');
        self.bytes
    }
}

/// Makes the value an object if it is not one, so that keys can be set in it.
pub fn object(value: &mut Value) -> &mut Value {
    if !value.is_object() {
        *value = Map::new().into();
    }
    value
}

/// The system prompt, for the protocols that keep it apart from the conversation.
pub fn system_prompt(request: &Request) -> Option<String> {
    let system = request.messages.iter();
    let system = system.filter(|message| message.role == Role::System);
    let texts: Vec<_> = system.map(|message| message.text.as_str()).collect();
    Some(texts.join("\n\n")).filter(|prompt| !prompt.is_empty())
}
