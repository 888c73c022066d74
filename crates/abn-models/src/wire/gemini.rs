//! Google's generateContent.

use abn_core::{Message, Protocol, Reply, Request, Role, Stop, ToolCall};
use serde::Deserialize;
use serde_json::{Value, json};

use super::body::{Body, Dialect, object, system_prompt};
use super::{
    Ending, Progress, Stream, append, argument_object, arguments, inline_image, text, usage,
    verbatim,
};
use crate::Failure;

/// `skip_thought_signature_validator` in base64. A call with no signature at all is refused.
const NO_SIGNATURE: &str = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=";

pub fn write(dialect: &Dialect, request: &Request) -> Result<Vec<u8>, Failure> {
    let mut body = Body::new(dialect, request);
    if let Some(system) = system_prompt(request) {
        body.set("systemInstruction", json!({"parts": [{"text": system}]}));
    }
    let mut contents = Vec::with_capacity(request.messages.len());
    for message in &request.messages {
        let role = match message.role {
            Role::System => continue,
            Role::User => "user",
            Role::Assistant => "model",
        };
        let parts = match dialect.verbatim(message) {
            Some(parts) => parts.to_vec(),
            None => parts(message)?,
        };
        if !parts.is_empty() {
            let mut content = json!({"role": role});
            content["parts"] = parts.into();
            contents.push(content);
        }
    }
    body.set("contents", contents);
    if !request.tools.is_empty() {
        let tools = request.tools.iter().map(|tool| {
            json!({"name": tool.name, "description": tool.description,
                "parametersJsonSchema": tool.parameters})
        });
        body.set("tools", json!([{"functionDeclarations": tools.collect::<Value>()}]));
    }
    body.edit("generationConfig", |config| {
        let config = object(config);
        if let Some(cap) = dialect.output_cap(request) {
            config["maxOutputTokens"] = cap.into();
        }
        if let Some(effort) = request.effort.as_deref() {
            set_effort(object(&mut config["thinkingConfig"]), effort);
        }
    });
    Ok(body.finish())
}

/// A level and a budget cannot both be given.
fn set_effort(thinking: &mut Value, effort: &str) {
    if let Some(keys) = thinking.as_object_mut() {
        keys.retain(|key, _| key != "thinkingBudget" && key != "thinkingLevel");
    }
    match effort {
        "none" => thinking["thinkingBudget"] = 0.into(),
        level => thinking["thinkingLevel"] = level.to_uppercase().into(),
    }
}

fn parts(message: &Message) -> Result<Vec<Value>, Failure> {
    let with_id = |id: &str, mut function: Value| {
        if !id.is_empty() {
            function["id"] = id.into();
        }
        function
    };
    let results = message.tool_results.iter().map(|result| {
        let key = if result.is_error { "error" } else { "output" };
        let response = json!({"name": result.name, "response": {key: result.text}});
        json!({"functionResponse": with_id(&result.id, response)})
    });
    let mut parts: Vec<_> = results.collect();
    for url in &message.images {
        parts.push(match inline_image(url)? {
            Some((media, data)) => json!({"inlineData": {"mimeType": media, "data": data}}),
            None => json!({"fileData": {"fileUri": url}}),
        });
    }
    if !message.text.is_empty() {
        parts.push(json!({"text": message.text}));
    }
    for (index, call) in message.tool_calls.iter().enumerate() {
        let function = json!({"name": call.name, "args": argument_object(&call.arguments)});
        let mut part = json!({"functionCall": with_id(&call.id, function)});
        if index == 0 {
            part["thoughtSignature"] = NO_SIGNATURE.into();
        }
        parts.push(part);
    }
    Ok(parts)
}

/// A whole response or a chunk of one.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Chunk {
    candidates: Option<Vec<Candidate>>,
    prompt_feedback: Value,
    usage_metadata: Value,
    model_version: Option<String>,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Candidate {
    content: Option<Content>,
    finish_reason: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Content {
    parts: Option<Vec<Value>>,
}

#[derive(Default)]
pub struct Parts {
    parts: Vec<Value>,
    stop: Option<Stop>,
    usage: Value,
    model: Option<String>,
    error: Value,
}

pub fn read(body: &str) -> serde_json::Result<Ending> {
    let mut parts = Box::<Parts>::default();
    parts.event(body)?;
    Ok(parts.finish())
}

fn stop(reason: &str) -> Option<Stop> {
    Some(match reason.trim_start_matches("IMAGE_") {
        "" | "FINISH_REASON_UNSPECIFIED" => return None,
        // Going on with a continuation would be a second billed call.
        "MAX_TOKENS" | "CONTINUATION" => Stop::Length,
        "SAFETY" | "RECITATION" | "LANGUAGE" | "BLOCKLIST" | "PROHIBITED_CONTENT" | "SPII"
        | "ESCALATION" | "MODEL_ARMOR" => Stop::Refused,
        _ => Stop::Finished,
    })
}

/// Text with no signature, which can be joined to its like.
fn is_bare_text(part: &Value) -> bool {
    let bare = |key: &String| key == "text" || key == "thought";
    part["text"].is_string() && part.as_object().is_some_and(|part| part.keys().all(bare))
}

impl Stream for Parts {
    fn event(&mut self, data: &str) -> serde_json::Result<Progress> {
        let chunk: Chunk = serde_json::from_str(data)?;
        if !chunk.error.is_null() {
            self.error = chunk.error;
            return Ok(Progress::End);
        }
        // Usage is a running total, so only one that comes with the stop or after it is final.
        let candidate = chunk.candidates.into_iter().flatten().next().unwrap_or_default();
        let blocked = chunk.prompt_feedback["blockReason"].as_str().map(|_| Stop::Refused);
        self.stop = blocked.or(candidate.finish_reason.as_deref().and_then(stop)).or(self.stop);
        if self.stop.is_some() && chunk.usage_metadata.is_object() {
            self.usage = chunk.usage_metadata;
        }
        self.model = chunk.model_version.or(self.model.take());
        for part in candidate.content.and_then(|content| content.parts).into_iter().flatten() {
            let continued = self.parts.last_mut().filter(|last| {
                is_bare_text(last) && is_bare_text(&part) && last["thought"] == part["thought"]
            });
            match continued {
                Some(last) => append(&mut last["text"], text(&part["text"])),
                None => self.parts.push(part),
            }
        }
        Ok(match self.parts.is_empty() {
            true => Progress::Nothing,
            false => Progress::Output,
        })
    }

    fn finish(self: Box<Self>) -> Ending {
        if !self.error.is_null() {
            return Ending::Error(self.error);
        }
        let mut reply = Reply {
            served_model: self.model,
            service: usage::service_in(&self.usage),
            ..Reply::default()
        };
        for part in &self.parts {
            match part.get("functionCall") {
                Some(call) => reply.tool_calls.push(ToolCall {
                    id: text(&call["id"]).to_owned(),
                    name: text(&call["name"]).to_owned(),
                    arguments: arguments(&call["args"]),
                }),
                None if part["thought"] == true => reply.reasoning += text(&part["text"]),
                None => reply.text += text(&part["text"]),
            }
        }
        let Some(stop) = self.stop else {
            return Ending::Cut(reply);
        };
        reply.stop = stop;
        usage::meter(Protocol::Gemini, self.usage, &mut reply);
        if self.parts.iter().any(|part| part.get("thoughtSignature").is_some()) {
            reply.verbatim = verbatim(Protocol::Gemini, self.parts, &reply);
        }
        Ending::Whole(reply)
    }
}
