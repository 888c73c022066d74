//! Anthropic's Messages.

use abn_core::{Message, Protocol, Reply, Request, Role, Stop, ToolCall};
use serde::Deserialize;
use serde_json::{Value, json};

use super::body::{Body, Dialect, Item, object, system_prompt};
use super::{
    Ending, Progress, Stream, append, argument_object, arguments, inline_image, text, usage,
    verbatim,
};
use crate::Failure;

/// The protocol requires a cap.
const DEFAULT_CAP: u64 = 32_000;

pub fn write(dialect: &Dialect, request: &Request) -> Result<Vec<u8>, Failure> {
    let mut body = Body::new(dialect, request);
    body.set("model", &dialect.name);
    body.set("max_tokens", dialect.output_cap(request).unwrap_or(DEFAULT_CAP));
    if let Some(system) = system_prompt(request) {
        body.set("system", system);
    }
    let mut items = Vec::with_capacity(request.messages.len());
    for message in request.messages.iter().filter(|message| message.role != Role::System) {
        let role = message.role;
        let only_text = message.images.is_empty()
            && message.tool_calls.is_empty()
            && message.tool_results.is_empty();
        items.push(match dialect.verbatim(message) {
            Some(content) => Item::Blocks { role, content },
            // An empty turn is an error here, and the turns around it are joined.
            None if only_text && role == Role::Assistant && message.text.is_empty() => continue,
            None if only_text => Item::text(message),
            None => Item::Built(json!({"role": role, "content": blocks(message)?})),
        });
    }
    body.set("messages", items);
    if !request.tools.is_empty() {
        let tools = request.tools.iter().map(|tool| {
            json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters})
        });
        body.set("tools", tools.collect::<Value>());
    }
    match request.effort.as_deref() {
        None => {}
        Some("none") => body.edit("thinking", |value| *value = json!({"type": "disabled"})),
        Some(effort) => body.set_inside("output_config", "effort", effort),
    }
    if dialect.stream {
        body.set("stream", true);
    }
    Ok(body.finish())
}

fn blocks(message: &Message) -> Result<Vec<Value>, Failure> {
    let results = message.tool_results.iter().map(|result| {
        json!({"type": "tool_result", "tool_use_id": result.id, "content": result.text,
            "is_error": result.is_error})
    });
    let mut blocks: Vec<_> = results.collect();
    for url in &message.images {
        let source = match inline_image(url)? {
            Some((media, data)) => json!({"type": "base64", "media_type": media, "data": data}),
            None => json!({"type": "url", "url": url}),
        };
        blocks.push(json!({"type": "image", "source": source}));
    }
    if !message.text.trim().is_empty() {
        blocks.push(json!({"type": "text", "text": message.text}));
    }
    blocks.extend(message.tool_calls.iter().map(|call| {
        let input = argument_object(&call.arguments);
        json!({"type": "tool_use", "id": call.id, "name": call.name, "input": input})
    }));
    Ok(blocks)
}

/// A whole message, or as much of one as has been streamed.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Parts {
    model: Option<String>,
    content: Option<Vec<Value>>,
    stop_reason: Option<String>,
    usage: Value,
    input_transformations: Option<Vec<Value>>,
    error: Value,
}

pub fn read(body: &str) -> serde_json::Result<Ending> {
    serde_json::from_str(body).map(Parts::ending)
}

impl Parts {
    fn ending(self) -> Ending {
        if !self.error.is_null() {
            return Ending::Error(self.error);
        }
        let mut reply = Reply {
            served_model: self.model,
            service: usage::service_in(&self.usage),
            reasoning_retained: (self.input_transformations)
                .map(|changes| changes.iter().all(|change| change["type"] != "thinking_dropped")),
            ..Reply::default()
        };
        let mut content = self.content.unwrap_or_default();
        for block in &mut content {
            match text(&block["type"]) {
                "text" => reply.text += text(&block["text"]),
                "thinking" => reply.reasoning += text(&block["thinking"]),
                "tool_use" => {
                    let arguments = arguments(&block["input"]);
                    // A stream gives the input as pieces of text.
                    if !block["input"].is_object() {
                        block["input"] = argument_object(&arguments);
                    }
                    reply.tool_calls.push(ToolCall {
                        id: text(&block["id"]).to_owned(),
                        name: text(&block["name"]).to_owned(),
                        arguments,
                    });
                }
                _ => {}
            }
        }
        reply.stop = match self.stop_reason.as_deref() {
            None | Some("server_timeout") => return Ending::Cut(reply),
            Some("max_tokens" | "pause_turn") => Stop::Length,
            Some("model_context_window_exceeded") => Stop::Context,
            Some("refusal") => Stop::Refused,
            Some(_) => Stop::Finished,
        };
        usage::meter(Protocol::Anthropic, self.usage, &mut reply);
        let plain = |block: &Value| matches!(text(&block["type"]), "text" | "tool_use");
        if !content.iter().all(plain) {
            reply.verbatim = verbatim(Protocol::Anthropic, content, &reply);
        }
        Ending::Whole(reply)
    }

    fn add_delta(&mut self, index: usize, delta: &Value) {
        let Some(block) = self.content.as_mut().and_then(|all| all.get_mut(index)) else {
            return;
        };
        let (from, to) = match text(&delta["type"]) {
            "text_delta" => ("text", "text"),
            "thinking_delta" => ("thinking", "thinking"),
            "signature_delta" => ("signature", "signature"),
            "input_json_delta" => ("partial_json", "input"),
            _ => return,
        };
        append(&mut object(block)[to], text(&delta[from]));
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    r#type: String,
    message: Option<Parts>,
    index: usize,
    content_block: Value,
    delta: Value,
    usage: Value,
    input_transformations: Option<Vec<Value>>,
    error: Value,
}

impl Stream for Parts {
    fn event(&mut self, data: &str) -> serde_json::Result<Progress> {
        let event: Event = serde_json::from_str(data)?;
        if !event.error.is_null() {
            self.error = event.error;
            return Ok(Progress::End);
        }
        match event.r#type.as_str() {
            "message_start" => *self = event.message.unwrap_or_default(),
            "content_block_start" => self.content.get_or_insert_default().push(event.content_block),
            "content_block_delta" => {
                self.add_delta(event.index, &event.delta);
                return Ok(Progress::Output);
            }
            "message_delta" => {
                if let Some(reason) = event.delta["stop_reason"].as_str() {
                    self.stop_reason = Some(reason.to_owned());
                }
                if event.input_transformations.is_some() {
                    self.input_transformations = event.input_transformations;
                }
                // The count of output at the start is a placeholder. The others are running totals.
                if let Some(usage) = self.usage.as_object_mut() {
                    usage.shift_remove("output_tokens");
                }
                let counts = event.usage.as_object().into_iter().flatten();
                for (key, count) in counts.filter(|(_, count)| !count.is_null()) {
                    object(&mut self.usage)[key] = count.clone();
                }
            }
            "message_stop" => return Ok(Progress::End),
            _ => {}
        }
        Ok(Progress::Nothing)
    }

    fn finish(self: Box<Self>) -> Ending {
        self.ending()
    }
}
