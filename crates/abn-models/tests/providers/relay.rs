//! Requests that someone else's client wrote.

use abn_models::{Relay, Route};
use reqwest::header::HeaderMap;

use super::*;

const CHAT: &str = "/chat/completions";
const GEMINI: &str = "/models/any:generateContent";

fn relay(path: &str, body: &Value) -> Result<Relay, String> {
    let mut headers = HeaderMap::new();
    for (name, value) in
        [("anthropic-beta", "theirs"), ("x-api-key", "token"), ("openai-project", "other")]
    {
        headers.insert(name, value.parse().unwrap());
    }
    Relay::new(Route::of(path, "").unwrap(), &headers, body.to_string().as_bytes())
}

#[test]
fn only_what_has_a_bound_goes_through() {
    let turn = |part: Value| json!({"messages": [{"role": "user", "content": [part]}]});
    let part = |part: Value| json!({"contents": [{"parts": [part]}]});
    #[rustfmt::skip]
    let cases = [
        (CHAT, json!({"n": 1, "audio": null, "modalities": ["text"]}), true),
        (CHAT, json!({"n": "2"}), false),
        (CHAT, json!({"models": ["dearer"]}), false),
        (CHAT, json!({"prediction": {"content": "x"}}), false),
        (CHAT, turn(json!({"type": "file", "file": {"file_id": "f"}})), false),
        ("/responses", json!({"background": false, "tools": [{"type": "apply_patch"}]}), true),
        ("/responses", json!({"background": true}), false),
        ("/responses", json!({"previous_response_id": "r"}), false),
        ("/responses", json!({"prompt": {"id": "p"}}), false),
        ("/responses", json!({"input": [{"id": "msg_1"}]}), false),
        ("/responses", json!({"context_management": [{"type": "compaction"}]}), false),
        ("/responses", json!({"tools": [{"type": "namespace", "tools": [{"type": "web_search"}]}]}), false),
        ("/responses", json!({"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]}), false),
        ("/messages", json!({"tools": [{"type": "bash_20250124"}, {"name": "own"}]}), true),
        ("/messages", json!({"tools": [{"type": "advisor_20260301"}]}), false),
        ("/messages", json!({"context_management": {"edits": [{"type": "clear_thinking_20251015"}]}}), true),
        ("/messages", json!({"context_management": {"edits": [{"type": "compact_20260112"}]}}), false),
        ("/messages", turn(json!({"type": "tool_use", "input": {"type": "file"}})), true),
        ("/messages", turn(json!({"type": "document", "source": {"type": "text", "data": "x"}})), true),
        ("/messages", turn(json!({"type": "document", "source": {"type": "url"}})), false),
        (GEMINI, json!({"generation_config": {"candidate_count": 2}}), false),
        (GEMINI, json!({"cached_content": "c"}), false),
        (GEMINI, json!({"tools": {"google_search": {}}}), false),
        (GEMINI, part(json!({"inline_data": {"mime_type": "image/png", "data": ""}})), true),
        (GEMINI, part(json!({"inlineData": {"mimeType": "application/pdf", "data": ""}})), false),
        (GEMINI, part(json!({"fileData": {"fileUri": "u"}})), false),
    ];
    for (path, body, passes) in cases {
        assert_eq!(relay(path, &body).is_ok(), passes, "{body}");
    }
}

#[test]
fn the_bound_covers_every_byte_and_every_image() {
    let bound = |content: Value| {
        let body = json!({"messages": [{"role": "user", "content": content}]});
        relay(CHAT, &body).unwrap().input_bound(&model(json!({"provider": "openai-chat"})))
    };
    assert!(bound("字".repeat(100_000).into()) > 300_000);
    assert!(bound(json!([{"type": "image_url", "image_url": {"url": "u"}}])) > 48_169);
}

#[tokio::test]
async fn the_systems_terms_replace_the_clients() {
    let vendor = Vendor::start(|_| Answer::text("Yes."));
    let terms =
        Request { max_output_tokens: Some(2000), effort: Some("low".into()), ..Request::default() };
    let send = async |keys: Value, path, body| {
        let client = client(&vendor.url(), keys).await;
        let (exchange, raw) = client.relay(&relay(path, &body).unwrap(), &terms).await;
        assert_eq!((exchange.result.unwrap().text.as_str(), raw.unwrap().status), ("Yes.", 200));
        vendor.prompts().pop().unwrap()
    };

    let config =
        json!({"max_output_tokens": 9999, "top_k": 3, "thinking_config": {"thinking_budget": 5}});
    let sent =
        send(json!({"provider": "gemini"}), GEMINI, json!({"generation_config": config})).await;
    let config =
        json!({"topK": 3, "maxOutputTokens": 2000, "thinkingConfig": {"thinkingLevel": "LOW"}});
    assert_eq!(sent.body, json!({"generationConfig": config}));

    let keys = json!({"provider": "anthropic", "headers": {"anthropic-beta": "ours"}});
    let body = json!({"max_tokens": 9999, "speed": "fast", "thinking": {"type": "enabled", "budget_tokens": 5000}});
    let sent = send(keys, "/messages", body).await;
    assert_eq!(
        (sent.cap(), &sent.body["thinking"]["budget_tokens"], sent.body.get("speed")),
        (Some(2000), &json!(1999), None)
    );
    assert_eq!(sent.headers["anthropic-beta"], "ours,theirs");
    assert!(
        !sent.headers.contains_key("x-api-key") && !sent.headers.contains_key("openai-project")
    );
}
