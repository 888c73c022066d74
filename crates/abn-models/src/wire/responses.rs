//! OpenAI's Responses.

use abn_core::{Message, Protocol, Reply, Request, Role, Stop, ToolCall};
use serde::Deserialize;
use serde_json::{Value, json};

use super::body::{Body, Dialect, Item};
use super::{Ending, Progress, Stream, arguments, list, text, usage, verbatim};

pub fn write(dialect: &Dialect, request: &Request) -> Vec<u8> {
    let mut body = Body::new(dialect, request);
    body.set("model", &dialect.name);
    body.set("input", dialect.items(request, add_message));
    if !request.tools.is_empty() {
        // Strict is the default here, and would make every argument a required one.
        let tools = request.tools.iter().map(|tool| {
            json!({"type": "function", "name": tool.name, "description": tool.description,
                "parameters": tool.parameters, "strict": false})
        });
        body.set("tools", tools.collect::<Value>());
    }
    if let Some(cap) = dialect.output_cap(request) {
        body.set("max_output_tokens", cap);
    }
    if let Some(effort) = request.effort.as_deref() {
        body.set_inside("reasoning", "effort", effort);
    }
    if dialect.stream {
        body.set("stream", true);
    }
    body.finish()
}

fn add_message<'a>(message: &'a Message, items: &mut Vec<Item<'a>>) {
    items.extend(message.tool_results.iter().map(|result| {
        let (id, output) = (&result.id, &result.text);
        Item::Built(json!({"type": "function_call_output", "call_id": id, "output": output}))
    }));
    let only_text = message.tool_calls.is_empty() && message.tool_results.is_empty();
    if !message.images.is_empty() {
        let images = message.images.iter();
        let images =
            images.map(|url| json!({"type": "input_image", "image_url": url, "detail": "auto"}));
        let text =
            (!message.text.is_empty()).then(|| json!({"type": "input_text", "text": message.text}));
        let content: Value = images.chain(text).collect();
        items.push(Item::Built(json!({"role": message.role, "content": content})));
    } else if only_text || !message.text.is_empty() {
        items.push(match message.role {
            // The type is optional, but llama.cpp needs it here.
            Role::Assistant => Item::Built(
                json!({"type": "message", "role": "assistant", "content": message.text}),
            ),
            _ => Item::text(message),
        });
    }
    // With an `id`, a call would need the reasoning item that came with it.
    items.extend(message.tool_calls.iter().map(|call| {
        Item::Built(json!({"type": "function_call", "call_id": call.id, "name": call.name,
            "arguments": call.arguments}))
    }));
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Response {
    model: Option<String>,
    status: Option<String>,
    output: Option<Vec<Value>>,
    incomplete_details: Value,
    error: Value,
    usage: Value,
    service_tier: Value,
    input_transformations: Option<Vec<Value>>,
}

pub fn read(body: &str) -> serde_json::Result<Ending> {
    serde_json::from_str(body).map(Response::ending)
}

impl Response {
    fn ending(self) -> Ending {
        if !self.error.is_null() {
            return Ending::Error(self.error);
        }
        let mut reply = Reply {
            served_model: self.model,
            service: usage::service(text(&self.service_tier)),
            reasoning_retained: (self.input_transformations)
                .map(|changes| changes.iter().all(|change| change["type"] != "reasoning")),
            ..Reply::default()
        };
        reply.stop = match self.status.as_deref() {
            Some("incomplete") if self.incomplete_details["reason"] == "content_filter" => {
                Stop::Refused
            }
            Some("incomplete") => Stop::Length,
            Some("completed") => Stop::Finished,
            None if self.output.is_some() => Stop::Finished,
            _ => return Ending::Cut(reply),
        };
        usage::meter(Protocol::Responses, self.usage, &mut reply);
        let output = self.output.unwrap_or_default();
        // Commentary is what the model says on its way to the answer.
        let answered = output.iter().any(|item| item["phase"] == "final_answer");
        for item in &output {
            match text(&item["type"]) {
                "message" if answered && item["phase"] == "commentary" => {}
                "message" => {
                    for part in list(&item["content"]) {
                        reply.text.extend([text(&part["text"]), text(&part["refusal"])]);
                        if part["type"] == "refusal" {
                            reply.stop = Stop::Refused;
                        }
                    }
                }
                "reasoning" => {
                    let parts = list(&item["summary"]).iter().chain(list(&item["content"]));
                    reply.reasoning.extend(parts.map(|part| text(&part["text"])));
                }
                "function_call" => reply.tool_calls.push(ToolCall {
                    id: text(&item["call_id"]).to_owned(),
                    name: text(&item["name"]).to_owned(),
                    arguments: arguments(&item["arguments"]),
                }),
                "custom_tool_call" => reply.tool_calls.push(ToolCall {
                    id: text(&item["call_id"]).to_owned(),
                    name: text(&item["name"]).to_owned(),
                    arguments: text(&item["input"]).to_owned(),
                }),
                _ => {}
            }
        }
        let plain = |item: &Value| {
            item["phase"].is_null() && matches!(text(&item["type"]), "message" | "function_call")
        };
        if !output.iter().all(plain) {
            reply.verbatim = verbatim(Protocol::Responses, output, &reply);
        }
        Ending::Whole(reply)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    r#type: String,
    delta: Value,
    item: Value,
    response: Option<Response>,
    error: Value,
}

#[derive(Default)]
pub struct Parts {
    /// Shown only if the stream breaks off.
    so_far: Reply,
    items: Vec<Value>,
    ending: Option<Ending>,
}

impl Stream for Parts {
    fn event(&mut self, data: &str) -> serde_json::Result<Progress> {
        if data == "[DONE]" {
            return Ok(Progress::End);
        }
        let event: Event = serde_json::from_str(data)?;
        if event.r#type == "error" || !event.error.is_null() {
            self.ending = Some(Ending::Error(serde_json::from_str(data)?));
            return Ok(Progress::End);
        }
        match event.r#type.trim_start_matches("response.") {
            "output_text.delta" => self.so_far.text += text(&event.delta),
            "output_item.done" => self.items.push(event.item),
            "completed" | "incomplete" | "failed" => {
                let mut response = event.response.unwrap_or_default();
                // Encrypted reasoning is final in the item's own event.
                if self.items.len() >= response.output.as_ref().map_or(0, Vec::len) {
                    response.output = Some(std::mem::take(&mut self.items));
                }
                self.ending = Some(response.ending());
                return Ok(Progress::End);
            }
            other if other.ends_with(".delta") => {}
            _ => return Ok(Progress::Nothing),
        }
        Ok(Progress::Output)
    }

    fn finish(self: Box<Self>) -> Ending {
        self.ending.unwrap_or(Ending::Cut(self.so_far))
    }
}
