//! A whole reply in each vendor's format.

use serde_json::{Value, json};

use super::{Answer, Api, Tokens};

pub(super) struct Draft<'a> {
    pub answer: &'a Answer,
    pub model: &'a str,
    pub number: u64,
    pub tokens: Tokens,
    /// The text reached the cap.
    pub cut: bool,
}

impl Draft<'_> {
    pub fn write(&self, api: Api, compacts: bool) -> Value {
        let mut reply = match api {
            Api::Responses if compacts => {
                json!({"id": "resp_1", "object": "response.compaction", "created_at": 1,
                "output": [{"type": "compaction", "id": "cmp_1", "encrypted_content": self.signature()}]})
            }
            Api::Anthropic if compacts => return self.anthropic_compaction(),
            Api::Chat => self.chat(),
            Api::Responses => self.responses(),
            Api::Anthropic => self.anthropic(),
            Api::Gemini => self.gemini(),
        };
        if !self.answer.hides_usage {
            let (key, usage) = usage(api, self.tokens);
            reply[key] = usage;
        }
        reply
    }

    /// Valid base64, as Gemini's must be.
    fn signature(&self) -> String {
        format!("c2ln{:08}", self.number)
    }

    fn text(&self) -> Option<&str> {
        Some(self.answer.text.as_str()).filter(|text| !text.is_empty())
    }

    fn calls(&self) -> impl Iterator<Item = (String, &str, &Value)> {
        let calls = self.answer.tool_calls.iter().enumerate();
        calls.map(|(i, (name, input))| (format!("call_{}_{i}", self.number), name.as_str(), input))
    }

    /// Picks from the vendor's words for a refusal, the cap, tool calls and a finished turn.
    fn stop(&self, words: [&'static str; 4]) -> &'static str {
        let cases = [self.answer.refuses, self.cut, !self.answer.tool_calls.is_empty()];
        words[cases.iter().position(|holds| *holds).unwrap_or(3)]
    }

    fn chat(&self) -> Value {
        let mut message = json!({"role": "assistant", "content": null});
        message[if self.answer.refuses { "refusal" } else { "content" }] = json!(self.text());
        if let Some(reasoning) = &self.answer.reasoning {
            message["reasoning"] = json!(reasoning);
            message["reasoning_details"] = json!([{"type": "reasoning.text", "index": 0,
                "text": reasoning, "signature": self.signature()}]);
        }
        if !self.answer.tool_calls.is_empty() {
            let calls = self.calls().map(|(id, name, input)| {
                let function = json!({"name": name, "arguments": input.to_string()});
                json!({"id": id, "type": "function", "function": function})
            });
            message["tool_calls"] = calls.collect();
        }
        let stop = self.stop(["stop", "length", "tool_calls", "stop"]);
        json!({"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": self.model,
            "choices": [{"index": 0, "message": message, "finish_reason": stop}]})
    }

    fn responses(&self) -> Value {
        let reasoning = self.answer.reasoning.iter().map(|text| {
            json!({"type": "reasoning", "id": "rs_1", "encrypted_content": self.signature(),
                "summary": [{"type": "summary_text", "text": text}]})
        });
        let message = self.text().map(|text| {
            let part = match self.answer.refuses {
                true => json!({"type": "refusal", "refusal": text}),
                false => json!({"type": "output_text", "text": text, "annotations": []}),
            };
            json!({"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [part]})
        });
        let calls = self.calls().map(|(id, name, input)| {
            json!({"type": "function_call", "id": format!("fc_{id}"), "call_id": id, "name": name,
                "arguments": input.to_string()})
        });
        let items: Value = reasoning.chain(message).chain(calls).collect();
        json!({"id": "resp_1", "object": "response", "created_at": 1, "model": self.model,
            "status": if self.cut { "incomplete" } else { "completed" },
            "incomplete_details": self.cut.then(|| json!({"reason": "max_output_tokens"})),
            "output": items, "error": null, "input_transformations": [],
            "parallel_tool_calls": true, "tool_choice": "auto", "tools": []})
    }

    fn anthropic(&self) -> Value {
        let thinking = self.answer.reasoning.iter();
        let thinking = thinking.map(
            |text| json!({"type": "thinking", "thinking": text, "signature": self.signature()}),
        );
        let text = self.text().map(|text| json!({"type": "text", "text": text}));
        let calls = self.calls().map(
            |(id, name, input)| json!({"type": "tool_use", "id": id, "name": name, "input": input}),
        );
        let content: Value = thinking.chain(text).chain(calls).collect();
        json!({"id": "msg_1", "type": "message", "role": "assistant", "model": self.model,
            "content": content, "stop_reason": self.stop(["refusal", "max_tokens", "tool_use", "end_turn"])})
    }

    /// Its usage is in `iterations` alone.
    fn anthropic_compaction(&self) -> Value {
        let (_, mut step) = usage(Api::Anthropic, self.tokens);
        (step["type"], step["cache_creation_input_tokens"]) = (json!("compaction"), json!(0));
        let mut reply = self.anthropic();
        reply["content"] = json!([{"type": "compaction", "content": self.answer.text, "signature": self.signature()}]);
        reply["stop_reason"] = json!("compaction");
        reply["usage"] = json!({"input_tokens": 0, "output_tokens": 0, "iterations": [step]});
        reply
    }

    fn gemini(&self) -> Value {
        let text = self.text().map(|text| json!({"text": text}));
        let calls = self.calls().map(
            |(id, name, input)| json!({"functionCall": {"id": id, "name": name, "args": input}}),
        );
        let mut parts: Vec<_> = text.into_iter().chain(calls).collect();
        if let Some(thought) = &self.answer.reasoning {
            // The first call carries the signature or, with no call, an empty part at the end.
            match parts.iter_mut().find(|part| part.get("functionCall").is_some()) {
                Some(call) => call["thoughtSignature"] = self.signature().into(),
                None => parts.push(json!({"text": "", "thoughtSignature": self.signature()})),
            }
            parts.insert(0, json!({"text": thought, "thought": true}));
        }
        json!({"modelVersion": self.model, "candidates": [{
            "content": {"role": "model", "parts": parts},
            "finishReason": self.stop(["SAFETY", "MAX_TOKENS", "STOP", "STOP"])}]})
    }
}

fn usage(api: Api, tokens: Tokens) -> (&'static str, Value) {
    let Tokens { input, cached, output, reasoning } = tokens;
    match api {
        Api::Chat => (
            "usage",
            json!({"prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output,
                "prompt_tokens_details": {"cached_tokens": cached},
                "completion_tokens_details": {"reasoning_tokens": reasoning}}),
        ),
        Api::Responses => (
            "usage",
            json!({"input_tokens": input, "output_tokens": output, "total_tokens": input + output,
                "input_tokens_details": {"cached_tokens": cached, "cache_write_tokens": 0},
                "output_tokens_details": {"reasoning_tokens": reasoning}}),
        ),
        Api::Anthropic => (
            "usage",
            json!({"input_tokens": input - cached, "cache_read_input_tokens": cached,
                "output_tokens": output, "output_tokens_details": {"thinking_tokens": reasoning}}),
        ),
        Api::Gemini => (
            "usageMetadata",
            json!({"promptTokenCount": input, "cachedContentTokenCount": cached,
                "candidatesTokenCount": output - reasoning, "thoughtsTokenCount": reasoning,
                "totalTokenCount": input + output}),
        ),
    }
}
