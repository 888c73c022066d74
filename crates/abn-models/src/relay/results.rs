//! Finds what a client's tools gave back, in the request that tells the model.

use abn_core::{Protocol, ToolCall, ToolResult};
use serde_json::Value;

use super::Relay;
use crate::wire::{list, text};

impl Relay {
    /// The result of each of `calls`, where this request has it.
    pub fn results(&self, calls: &[ToolCall]) -> Vec<Option<ToolResult>> {
        let (turns, parts) = match self.route.protocol {
            Protocol::Chat => ("messages", None),
            Protocol::Responses => ("input", None),
            Protocol::Anthropic => ("messages", Some("content")),
            Protocol::Gemini => ("contents", Some("parts")),
        };
        let turns = list(&self.body[turns]).iter();
        let parts =
            turns.flat_map(|turn| parts.map_or(std::slice::from_ref(turn), |key| list(&turn[key])));
        let mut given: Vec<_> = parts.filter_map(result).collect();
        // Not every provider's ids are unique, so the latest results go to the latest calls.
        let mut take = |call: &ToolCall| {
            let is_its = |given: &Given<'_>| match call.id.as_str() {
                "" => given.name == call.name,
                id => given.id == id,
            };
            let Given { output, is_error, .. } = given.remove(given.iter().rposition(is_its)?);
            Some(call.result(words(output), is_error))
        };
        let mut results: Vec<_> = calls.iter().rev().map(&mut take).collect();
        results.reverse();
        results
    }
}

struct Given<'a> {
    id: &'a str,
    name: &'a str,
    output: &'a Value,
    is_error: bool,
}

fn result(part: &Value) -> Option<Given<'_>> {
    let (holder, id, output) = match text(&part["type"]) {
        _ if part["role"] == "tool" => (part, "tool_call_id", "content"),
        "function_call_output" | "custom_tool_call_output" => (part, "call_id", "output"),
        "tool_result" => (part, "tool_use_id", "content"),
        _ => (part.get("functionResponse").or(part.get("function_response"))?, "id", "response"),
    };
    let output = &holder[output];
    let is_error = holder["is_error"] == true || output.get("error").is_some();
    Some(Given { id: text(&holder[id]), name: text(&holder["name"]), output, is_error })
}

fn words(output: &Value) -> String {
    match output {
        Value::Array(parts) => parts.iter().map(|part| text(&part["text"])).collect(),
        Value::Object(_) => output.to_string(),
        other => text(other).to_owned(),
    }
}
