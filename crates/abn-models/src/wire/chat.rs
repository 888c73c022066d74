//! OpenAI's Chat Completions, and the many servers that copy it.

use abn_core::{Message, Protocol, Provider, Reply, Request, Stop, ToolCall};
use serde::Deserialize;
use serde_json::{Value, json};

use super::body::{Body, CHAT_CAPS, Dialect, Item, object};
use super::{Ending, Progress, Stream, append, arguments, list, text, usage, verbatim};

pub fn write(dialect: &Dialect, request: &Request) -> Vec<u8> {
    let mut body = Body::new(dialect, request);
    body.set("model", &dialect.name);
    body.set("messages", dialect.items(request, add_message));
    if !request.tools.is_empty() {
        let tools = request.tools.iter();
        let tools = tools.map(|tool| json!({"type": "function", "function": tool}));
        body.set("tools", tools.collect::<Value>());
    }
    if let Some(cap) = dialect.output_cap(request) {
        for (key, sent) in CHAT_CAPS.into_iter().zip(dialect.chat_caps()) {
            if sent {
                body.set(key, cap);
            }
        }
    }
    match (request.effort.as_deref(), dialect.vendor) {
        (None, _) => {}
        (Some(effort), Some(Provider::Openrouter)) => {
            body.set_inside("reasoning", "effort", effort)
        }
        (Some(effort), _) => body.edit("reasoning_effort", |value| *value = effort.into()),
    }
    if dialect.stream {
        body.set("stream", true);
        body.set_inside("stream_options", "include_usage", true);
    }
    body.finish()
}

pub fn add_message<'a>(message: &'a Message, items: &mut Vec<Item<'a>>) {
    items.extend(message.tool_results.iter().map(|result| {
        Item::Built(json!({"role": "tool", "tool_call_id": result.id, "content": result.text}))
    }));
    if !message.tool_calls.is_empty() {
        let calls = message.tool_calls.iter().map(|call| {
            let function = json!({"name": call.name, "arguments": call.arguments});
            json!({"id": call.id, "type": "function", "function": function})
        });
        let calls: Value = calls.collect();
        let turn = json!({"role": "assistant", "content": message.text, "tool_calls": calls});
        items.push(Item::Built(turn));
    } else if !message.images.is_empty() {
        let images = message.images.iter();
        let images = images.map(|url| json!({"type": "image_url", "image_url": {"url": url}}));
        let text =
            (!message.text.is_empty()).then(|| json!({"type": "text", "text": message.text}));
        let content: Value = images.chain(text).collect();
        items.push(Item::Built(json!({"role": message.role, "content": content})));
    } else if !message.text.is_empty() || message.tool_results.is_empty() {
        items.push(Item::text(message));
    }
}

/// A whole completion or a chunk of one.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Chunk {
    model: Option<String>,
    choices: Option<Vec<Choice>>,
    usage: Value,
    service_tier: Value,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Choice {
    message: Option<Turn>,
    delta: Option<Turn>,
    finish_reason: Option<String>,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Turn {
    content: Value,
    refusal: Option<String>,
    reasoning_content: Option<String>,
    reasoning: Value,
    reasoning_details: Option<Vec<Value>>,
    tool_calls: Option<Vec<Value>>,
}

#[derive(Default)]
pub struct Parts {
    reply: Reply,
    /// The key that the server gives reasoning under, and wants it back under.
    reasoning_key: Option<&'static str>,
    reasoning_details: Vec<Value>,
    /// With the index that their pieces come under.
    tool_calls: Vec<(Value, Value)>,
    refused: bool,
    usage: Value,
    error: Value,
    ended: bool,
}

pub fn read(body: &str) -> serde_json::Result<Ending> {
    let chunk: Chunk = serde_json::from_str(body)?;
    let first = chunk.choices.as_deref().and_then(<[_]>::first);
    let mut parts =
        Parts { ended: first.is_some_and(|choice| choice.message.is_some()), ..Parts::default() };
    parts.add(chunk);
    Ok(parts.ending())
}

impl Parts {
    fn add(&mut self, chunk: Chunk) -> Progress {
        // Azure's first chunk names no model.
        if self.reply.served_model.is_none() {
            self.reply.served_model = chunk.model.filter(|model| !model.is_empty());
        }
        if let Some(tier) = chunk.service_tier.as_str() {
            self.reply.service = usage::service(tier);
        }
        // Usage that comes with every chunk is a running total.
        if chunk.usage.is_object() {
            self.usage = chunk.usage;
        }
        let choice = chunk.choices.into_iter().flatten().next().unwrap_or_default();
        if let Some(error) = [chunk.error, choice.error].into_iter().find(|e| !e.is_null()) {
            self.error = error;
            return Progress::End;
        }
        if let Some(reason) = choice.finish_reason.filter(|reason| !reason.is_empty()) {
            self.ended = true;
            match reason.as_str() {
                "length" | "max_tokens" => self.reply.stop = Stop::Length,
                "model_length" => self.reply.stop = Stop::Context,
                "content_filter" => self.refused = true,
                "error" | "abort" | "insufficient_system_resource" => {
                    self.error = format!("the reply ended with `{reason}`").into();
                }
                _ => {}
            }
        }
        match (choice.delta, choice.message) {
            (Some(delta), None) => self.add_turn(delta, true),
            (_, message) => self.add_turn(message.unwrap_or_default(), false),
        }
        let (text, reasoning) = (&self.reply.text, &self.reply.reasoning);
        match text.is_empty() && reasoning.is_empty() && self.tool_calls.is_empty() {
            true => Progress::Nothing,
            false => Progress::Output,
        }
    }

    fn add_turn(&mut self, turn: Turn, streamed: bool) {
        let reply = &mut self.reply;
        match turn.content {
            Value::String(piece) if reply.text.is_empty() => reply.text = piece,
            Value::String(piece) => reply.text += &piece,
            parts => reply.text.extend(list(&parts).iter().map(|part| text(&part["text"]))),
        }
        if let Some(refusal) = turn.refusal.filter(|refusal| !refusal.is_empty()) {
            reply.text += &refusal;
            self.refused = true;
        }
        // Some servers send the same text under both keys.
        let reasoning = [
            ("reasoning_content", turn.reasoning_content.as_deref().unwrap_or_default()),
            ("reasoning", text(&turn.reasoning)),
        ];
        if let Some((key, piece)) = reasoning.into_iter().find(|(_, piece)| !piece.is_empty()) {
            reply.reasoning += piece;
            self.reasoning_key = Some(key);
        }
        for detail in turn.reasoning_details.into_iter().flatten() {
            let continued = self.reasoning_details.last_mut().filter(|last| {
                let same = |key: &str| last[key] == detail[key];
                streamed && same("type") && same("index") && last["type"] != "reasoning.encrypted"
            });
            match continued {
                Some(last) => join(last, detail, &["text", "summary"]),
                None => self.reasoning_details.push(detail),
            }
        }
        for mut call in turn.tool_calls.into_iter().flatten() {
            let index = call.as_object_mut().and_then(|call| call.shift_remove("index"));
            let index = index.unwrap_or_default();
            // Some servers give every call the same index, or none, but a new id.
            let id = text(&call["id"]);
            let continued = self.tool_calls.iter_mut().rev().find(|(known, whole)| {
                streamed && *known == index && (id.is_empty() || whole["id"] == id)
            });
            match continued {
                Some((_, whole)) => join(whole, call, &["arguments"]),
                None => self.tool_calls.push((index, call)),
            }
        }
    }

    fn ending(self) -> Ending {
        if !self.error.is_null() {
            return Ending::Error(self.error);
        }
        let mut reply = self.reply;
        if self.refused {
            reply.stop = Stop::Refused;
        }
        usage::meter(Protocol::Chat, self.usage, &mut reply);
        if !self.ended {
            return Ending::Cut(reply);
        }
        let calls: Vec<_> = self.tool_calls.into_iter().map(|(_, call)| call).collect();
        reply.tool_calls.extend(calls.iter().map(|call| ToolCall {
            id: text(&call["id"]).to_owned(),
            name: text(&call["function"]["name"]).to_owned(),
            arguments: arguments(&call["function"]["arguments"]),
        }));
        // Gemini's Chat endpoint signs its tool calls.
        let signed = calls.iter().any(|call| call.get("extra_content").is_some());
        if signed || self.reasoning_key.is_some() || !self.reasoning_details.is_empty() {
            let mut turn = json!({"role": "assistant", "content": reply.text});
            if let Some(key) = self.reasoning_key {
                turn[key] = reply.reasoning.as_str().into();
            }
            for (key, items) in
                [("reasoning_details", self.reasoning_details), ("tool_calls", calls)]
            {
                if !items.is_empty() {
                    turn[key] = items.into();
                }
            }
            reply.verbatim = verbatim(Protocol::Chat, vec![turn], &reply);
        }
        Ending::Whole(reply)
    }
}

/// Adds a streamed piece to an object: strings under the `growing` keys are appended.
fn join(whole: &mut Value, piece: Value, growing: &[&str]) {
    let Value::Object(piece) = piece else { return };
    for (key, value) in piece {
        let known = &mut object(whole)[&key];
        match value {
            Value::String(more) if growing.contains(&key.as_str()) => append(known, &more),
            Value::Object(_) => join(known, value, growing),
            _ if value.is_null() || value == "" => {}
            _ => *known = value,
        }
    }
}

impl Stream for Parts {
    fn event(&mut self, data: &str) -> serde_json::Result<Progress> {
        if data == "[DONE]" {
            // Some servers give no finish reason, but then there must be something to show.
            self.ended |= !self.reply.text.is_empty() || !self.tool_calls.is_empty();
            return Ok(Progress::End);
        }
        Ok(self.add(serde_json::from_str(data)?))
    }

    fn finish(self: Box<Self>) -> Ending {
        self.ending()
    }
}
