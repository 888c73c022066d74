//! Asks Responses or Anthropic to compact a conversation, in a call of its own.

use abn_core::{Message, Protocol, Reply, Request, Role};
use serde_json::{Value, json};

use crate::Failure;
use crate::relay::retain;
use crate::wire::{self, Dialect, system_prompt, text};

/// Anthropic wants it on the call that makes a compaction, and on each call that carries one.
pub const BETA: &str = "compact-2026-09-04";

pub fn write(dialect: &Dialect, request: &Request) -> Result<Vec<u8>, Failure> {
    let mut body = wire::write_value(dialect, request)?;
    if dialect.protocol == Protocol::Anthropic {
        keep_what_anthropic_takes(&mut body);
        body["compaction"] = json!({"type": "summarize"});
    } else {
        keep_what_responses_takes(&mut body);
        // As instructions it stays out of the result, so it can go before that unchanged.
        if let Some((prompt, input)) = system_prompt(request).zip(body["input"].as_array_mut()) {
            input.retain(|item| item["role"] != json!(Role::System));
            body["instructions"] = prompt.into();
        }
    }
    Ok(body.to_string().into_bytes())
}

/// Leaves only `verbatim`, and that only if it holds a compaction.
pub fn read(reply: &mut Reply) {
    let is_summary = |item: &Value| {
        item["type"] == "compaction"
            && [&item["content"], &item["encrypted_content"]]
                .iter()
                .any(|part| !text(part).is_empty())
            && item.get("content") != Some(&Value::Null)
    };
    reply.verbatim.take_if(|turn| !turn.items.iter().any(is_summary));
    reply.text.clear();
    reply.tool_calls.clear();
}

pub fn is_carried_by(message: &Message) -> bool {
    message.verbatim.iter().flat_map(|turn| &turn.items).any(|item| item["type"] == "compaction")
}

pub fn keep_what_responses_takes(body: &mut Value) {
    let taken = ["model", "input", "tools", "reasoning", "service_tier", "safety_identifier"];
    retain(body, |key| taken.contains(&key.as_str()) || key.starts_with("prompt_cache_"));
}

/// It refuses the parameters that only shape a reply.
pub fn keep_what_anthropic_takes(body: &mut Value) {
    retain(body, |key| {
        !["stream", "stop_sequences", "tool_choice", "output_format"].contains(&key.as_str())
    });
    if let Some(config) = body.get_mut("output_config") {
        retain(config, |key| key != "format");
    }
}
