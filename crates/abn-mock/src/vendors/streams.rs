//! Takes a whole reply apart into each vendor's events.

use serde_json::{Value, json};

use super::Api;

/// The events that carry the content, and those that end the stream.
type Events = (Vec<Value>, Vec<Value>);

pub(super) fn events(api: Api, reply: &Value, chat_usage: bool) -> Events {
    match api {
        Api::Chat => chat(reply, chat_usage),
        Api::Responses => responses(reply),
        Api::Anthropic => anthropic(reply),
        Api::Gemini => gemini(reply),
    }
}

fn pieces(text: &Value) -> Vec<String> {
    let letters: Vec<_> = text.as_str().unwrap_or_default().chars().collect();
    letters.chunks(3).map(String::from_iter).collect()
}

fn each(list: &Value) -> impl Iterator<Item = (usize, &Value)> {
    list.as_array().into_iter().flatten().enumerate()
}

/// A copy of an object with some keys replaced.
fn with(object: &Value, changes: Value) -> Value {
    let pairs = [object, &changes].into_iter().filter_map(Value::as_object).flatten();
    pairs.map(|(key, value)| (key.clone(), value.clone())).collect()
}

fn chat(reply: &Value, with_usage: bool) -> Events {
    let message = &reply["choices"][0]["message"];
    let mut deltas = vec![json!({"role": "assistant", "content": ""})];
    let detail = |keys| json!([with(&json!({"type": "reasoning.text", "index": 0}), keys)]);
    for piece in pieces(&message["reasoning"]) {
        deltas
            .push(json!({"reasoning": piece, "reasoning_details": detail(json!({"text": piece}))}));
    }
    for (_, signed) in each(&message["reasoning_details"]) {
        deltas
            .push(json!({"reasoning_details": detail(json!({"signature": signed["signature"]}))}));
    }
    for key in ["content", "refusal"] {
        deltas.extend(pieces(&message[key]).iter().map(|piece| json!({key: piece})));
    }
    for (index, call) in each(&message["tool_calls"]) {
        let function = with(&call["function"], json!({"arguments": ""}));
        deltas.push(
            json!({"tool_calls": [with(call, json!({"index": index, "function": function}))]}),
        );
    }
    for (index, call) in each(&message["tool_calls"]) {
        for piece in pieces(&call["function"]["arguments"]) {
            deltas
                .push(json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]}));
        }
    }
    let chunk = |choices: Value, usage: &Value| {
        with(reply, json!({"object": "chat.completion.chunk", "choices": choices, "usage": usage}))
    };
    let choice = |delta: Value, stop: &Value| {
        chunk(json!([{"index": 0, "delta": delta, "finish_reason": stop}]), &Value::Null)
    };
    let mut last = vec![choice(json!({}), &reply["choices"][0]["finish_reason"])];
    last.extend(reply.get("usage").filter(|_| with_usage).map(|usage| chunk(json!([]), usage)));
    (deltas.into_iter().map(|delta| choice(delta, &Value::Null)).collect(), last)
}

fn responses(reply: &Value) -> Events {
    let started = with(reply, json!({"status": "in_progress", "output": [], "usage": null}));
    let mut events = vec![json!({"type": "response.created", "response": started})];
    for (index, item) in each(&reply["output"]) {
        let part = &item["content"][0];
        let deltas = [
            ("output_text", &part["text"]),
            ("refusal", &part["refusal"]),
            ("function_call_arguments", &item["arguments"]),
        ];
        for (kind, text) in deltas {
            events.extend(pieces(text).iter().map(|piece| {
                json!({"type": format!("response.{kind}.delta"), "item_id": item["id"],
                    "output_index": index, "content_index": 0, "delta": piece, "logprobs": []})
            }));
        }
        events.push(
            json!({"type": "response.output_item.done", "output_index": index, "item": item}),
        );
    }
    let status = reply["status"].as_str().unwrap_or_default();
    events.push(json!({"type": format!("response.{status}"), "response": reply}));
    for (number, event) in events.iter_mut().enumerate() {
        event["sequence_number"] = number.into();
    }
    let last = events.split_off(events.len() - 1);
    (events, last)
}

fn anthropic(reply: &Value) -> Events {
    let usage = reply.get("usage");
    let early =
        usage.map(|usage| with(usage, json!({"output_tokens": 1, "output_tokens_details": null})));
    let started = with(reply, json!({"content": [], "stop_reason": null, "usage": early}));
    let mut events = vec![json!({"type": "message_start", "message": started})];
    for (index, block) in each(&reply["content"]) {
        let (empty, kind, key, text) = match block["type"].as_str() {
            Some("text") => (json!({"text": ""}), "text_delta", "text", block["text"].clone()),
            Some("thinking") => {
                let empty = json!({"thinking": "", "signature": ""});
                (empty, "thinking_delta", "thinking", block["thinking"].clone())
            }
            _ => (
                json!({"input": {}}),
                "input_json_delta",
                "partial_json",
                block["input"].to_string().into(),
            ),
        };
        events.push(json!({"type": "content_block_start", "index": index, "content_block": with(block, empty)}));
        let deltas = pieces(&text).into_iter().map(|piece| json!({"type": kind, key: piece}));
        let signature = block
            .get("signature")
            .map(|signature| json!({"type": "signature_delta", "signature": signature}));
        for delta in deltas.chain(signature) {
            events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        }
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let late = usage
        .map(|usage| with(usage, json!({"input_tokens": null, "cache_read_input_tokens": null})));
    let end = json!({"type": "message_delta", "delta": {"stop_reason": reply["stop_reason"]}, "usage": late});
    (events, vec![end, json!({"type": "message_stop"})])
}

fn gemini(reply: &Value) -> Events {
    let candidate = &reply["candidates"][0];
    let mut parts = Vec::new();
    for (_, part) in each(&candidate["content"]["parts"]) {
        match pieces(&part["text"]).as_slice() {
            [] => parts.push(part.clone()),
            texts => parts.extend(texts.iter().map(|text| with(part, json!({"text": text})))),
        }
    }
    let early = reply
        .get("usageMetadata")
        .map(|usage| json!({"promptTokenCount": usage["promptTokenCount"]}));
    let events = parts.into_iter().map(|part| {
        let candidates = json!([{"content": {"role": "model", "parts": [part]}}]);
        with(reply, json!({"candidates": candidates, "usageMetadata": early}))
    });
    let last = with(reply, json!({"candidates": [{"finishReason": candidate["finishReason"]}]}));
    (events.collect(), vec![last])
}
