//! A production request, in any of the four protocols, as a task's input and its tool calls.

use abn_core::{Message, Role, TapedCall, ToolCall, ToolResult};
use serde_json::Value;

/// The conversation up to its last user message, and the tool calls that were answered since.
/// `None` if it has no such message, or holds anything but text and tool calls.
pub fn exchange(body: &Value) -> Option<(Vec<Message>, Vec<TapedCall>)> {
    let mut messages = Vec::new();
    for key in ["system", "instructions", "systemInstruction", "system_instruction"] {
        add(&mut messages, Role::System, &body[key])?;
    }
    for turn in ["messages", "input", "contents"].into_iter().flat_map(|key| items(&body[key])) {
        let role = match turn["role"].as_str() {
            Some("system" | "developer") => Role::System,
            Some("assistant" | "model") => Role::Assistant,
            _ => Role::User,
        };
        add(&mut messages, role, turn)?;
    }

    let is_request =
        |message: &Message| message.role == Role::User && message.tool_results.is_empty();
    let since = messages.split_off(messages.iter().rposition(is_request)? + 1);
    let mut calls = Vec::new();
    for pair in since.windows(2) {
        let mut results: Vec<_> = pair[1].tool_results.iter().collect();
        for call in &pair[0].tool_calls {
            // Gemini may give no ids, and then answers in order.
            let is_its =
                |it: &&ToolResult| it.id == call.id && (!it.id.is_empty() || it.name == call.name);
            let result = results.remove(results.iter().position(is_its)?);
            calls.push(TapedCall {
                name: call.name.clone(),
                arguments: call.arguments.clone(),
                output: result.text.clone(),
                is_error: result.is_error,
            });
        }
    }
    Some((messages, calls))
}

fn items(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

/// Text as it is, the texts of a list of parts, or else JSON.
fn text(value: &Value) -> String {
    let texts = items(value)
        .iter()
        .map(|part| part.as_str().or(part["text"].as_str().filter(|_| value.is_array())));
    texts.collect::<Option<Vec<_>>>().map_or_else(|| value.to_string(), |texts| texts.join("\n"))
}

/// Adds a turn, or any part of one.
fn add(messages: &mut Vec<Message>, role: Role, part: &Value) -> Option<()> {
    let (kind, own) = (part["type"].as_str().unwrap_or_default(), |key: &str| &part[key]);
    let call = |id: &Value, of: &Value, arguments: &str| ToolCall {
        id: text(id),
        name: text(&of["name"]),
        arguments: text(&of[arguments]),
    };
    let result = |id: &Value, name: &Value, output: &Value| ToolResult {
        id: text(id),
        name: text(name),
        text: text(output),
        is_error: part["is_error"] == true,
    };
    let (asked, answered) = (own("functionCall"), own("functionResponse"));
    let called = match kind {
        "function" => Some(call(own("id"), own("function"), "arguments")),
        "function_call" => Some(call(own("call_id"), part, "arguments")),
        "tool_use" => Some(call(own("id"), part, "input")),
        _ => asked.is_object().then(|| call(&asked["id"], asked, "args")),
    };
    let returned = match kind {
        "function_call_output" => Some(result(own("call_id"), own("name"), own("output"))),
        "tool_result" => Some(result(own("tool_use_id"), own("name"), own("content"))),
        _ if part["role"] == "tool" => {
            Some(result(own("tool_call_id"), own("name"), own("content")))
        }
        _ => answered
            .is_object()
            .then(|| result(&answered["id"], &answered["name"], &answered["response"])),
    };

    if let Some(call) = called {
        turn(messages, Role::Assistant, false).tool_calls.push(call);
    } else if let Some(mut result) = returned {
        let mut calls = messages.iter().rev().flat_map(|message| &message.tool_calls);
        if let Some(call) = calls.find(|call| result.name.is_empty() && call.id == result.id) {
            result.name.clone_from(&call.name);
        }
        turn(messages, Role::User, true).tool_results.push(result);
    } else if matches!(kind, "reasoning" | "thinking" | "redacted_thinking")
        || part["thought"] == true
    {
        // It belongs to the recorded model, and to that one conversation.
    } else if let Some(said) = part.as_str().or(part["text"].as_str()) {
        let text = &mut turn(messages, role, false).text;
        text.extend([if text.is_empty() { "" } else { "\n" }, said]);
    } else if part.is_object() {
        let inner = ["content", "parts", "tool_calls"].map(own);
        inner.iter().any(|parts| !parts.is_null()).then_some(())?;
        inner.into_iter().try_for_each(|parts| add(messages, role, parts))?;
    } else if let Value::Array(parts) = part {
        parts.iter().try_for_each(|part| add(messages, role, part))?;
    }
    Some(())
}

/// The last message if more of this sort can join it, or else a new one.
fn turn(messages: &mut Vec<Message>, role: Role, of_results: bool) -> &mut Message {
    let fits = |last: &Message| last.role == role && last.tool_results.is_empty() != of_results;
    if !messages.last().is_some_and(fits) {
        messages.push(Message::new(role, ""));
    }
    messages.last_mut().expect("there is one now")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_protocol_gives_the_same_case() {
        let (arguments, output) = (json!({"order": 7}), json!({"status": "sent"}));
        let (written, said) = (arguments.to_string(), output.to_string());
        let bodies = [
            json!({"messages": [
                {"role": "system", "content": "Be brief."},
                {"role": "user", "content": [{"type": "text", "text": "Where?"}]},
                {"role": "assistant", "content": null, "tool_calls": [
                    {"id": "a", "type": "function", "function": {"name": "find", "arguments": written}}]},
                {"role": "tool", "tool_call_id": "a", "content": said}]}),
            json!({"instructions": "Be brief.", "input": [
                {"role": "user", "content": "Where?"},
                {"type": "reasoning", "encrypted_content": "x"},
                {"type": "function_call", "call_id": "a", "name": "find", "arguments": written},
                {"type": "function_call_output", "call_id": "a", "output": said}]}),
            json!({"system": [{"type": "text", "text": "Be brief."}], "messages": [
                {"role": "user", "content": "Where?"},
                {"role": "assistant", "content": [
                    {"type": "thinking", "thinking": "Hm.", "signature": "x"},
                    {"type": "tool_use", "id": "a", "name": "find", "input": arguments}]},
                {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": said}]}]}),
            json!({"systemInstruction": {"parts": [{"text": "Be brief."}]}, "contents": [
                {"role": "user", "parts": [{"text": "Where?"}]},
                {"role": "model", "parts": [{"functionCall": {"name": "find", "args": arguments}}]},
                {"role": "user", "parts": [{"functionResponse": {"name": "find", "response": output}}]}]}),
        ];
        let input =
            vec![Message::new(Role::System, "Be brief."), Message::new(Role::User, "Where?")];
        let call =
            TapedCall { name: "find".into(), arguments: written, output: said, is_error: false };
        for body in bodies {
            assert_eq!(exchange(&body), Some((input.clone(), vec![call.clone()])), "{body}");
        }
    }

    #[test]
    fn a_request_with_an_image_is_not_frozen_without_it() {
        let parts =
            json!([{"type": "text", "text": "What?"}, {"type": "image_url", "image_url": {}}]);
        assert_eq!(exchange(&json!({"messages": [{"role": "user", "content": parts}]})), None);
    }
}
