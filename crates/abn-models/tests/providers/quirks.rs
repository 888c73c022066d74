//! Where servers differ, in their documented formats.

use abn_core::{Protocol, Service, Stop, Usage, Usd};
use abn_models::wire;
use proptest::prelude::*;

use super::*;

fn read(protocol: Protocol, body: Value) -> Reply {
    let finished = match protocol {
        Protocol::Chat => json!({"choices": [{"message": {}}]}),
        Protocol::Responses => json!({"status": "completed"}),
        Protocol::Anthropic => json!({"stop_reason": "end_turn"}),
        Protocol::Gemini => json!({"candidates": [{"finishReason": "STOP"}]}),
    };
    let ending = wire::read(protocol, &with(finished, body).to_string());
    ending.unwrap().outcome(None).unwrap()
}

fn metered(protocol: Protocol, usage: Value) -> Reply {
    read(protocol, json!({"usage": usage, "usageMetadata": usage}))
}

#[test]
fn usage_is_normalised() {
    use Protocol::*;
    // Input, cached, written for a short and a long time, output, reasoning.
    #[rustfmt::skip]
    let cases = [
        (Chat, json!({"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 45,
            "completion_tokens_details": {"reasoning_tokens": 30}}), Some([10, 0, 0, 0, 35, 30])),
        (Chat, json!({"prompt_tokens": 10, "completion_tokens": 5, "prompt_cache_hit_tokens": 8}), Some([10, 8, 0, 0, 5, 0])),
        (Chat, json!({"prompt_tokens": 10, "completion_tokens": 5, "completion_tokens_details": null,
            "prompt_tokens_details": {"cached_tokens": 6, "cache_write_tokens": 9}}), Some([10, 6, 4, 0, 5, 0])),
        (Chat, json!({"prompt_tokens": 0, "completion_tokens": 0}), None),
        (Chat, json!({"prompt_tokens": 10}), None),
        (Chat, json!({"prompt_tokens": 10, "completion_tokens": -1}), None),
        (Responses, json!({"input_tokens": 100, "output_tokens": 5, "input_tokens_details": {"cached_tokens": 60,
            "cache_write_tokens": 30, "cache_write_tokens_details": {"ttl_12h_tokens": 10}}}), Some([100, 60, 20, 10, 5, 0])),
        (Anthropic, json!({"input_tokens": 10, "output_tokens": 5, "cache_read_input_tokens": 60,
            "cache_creation_input_tokens": 30, "cache_creation": {"ephemeral_1h_input_tokens": 10}}), Some([100, 60, 20, 10, 5, 0])),
        (Anthropic, json!({"input_tokens": 10, "output_tokens": 5, "iterations": [
            {"input_tokens": 90, "output_tokens": 20}, {"input_tokens": 10, "output_tokens": 5}]}), Some([100, 0, 0, 0, 25, 0])),
        (Gemini, json!({"promptTokenCount": 10, "candidatesTokenCount": 35, "thoughtsTokenCount": 30,
            "totalTokenCount": 45}), Some([10, 0, 0, 0, 35, 30])),
        (Gemini, json!({"promptTokenCount": 10, "toolUsePromptTokenCount": 2, "thoughtsTokenCount": 30,
            "totalTokenCount": 42}), Some([12, 0, 0, 0, 30, 30])),
    ];
    for (protocol, raw, expected) in cases {
        let reply = metered(protocol, raw.clone());
        let counts = |u: Usage| {
            [u.input, u.cached_input, u.cache_write, u.cache_write_long, u.output, u.reasoning]
        };
        assert_eq!(reply.usage.map(counts), expected, "{raw}");
        assert_eq!(reply.raw_usage, raw);
    }
}

#[test]
fn the_providers_figure_and_tier_are_kept() {
    let billed = |usage| metered(Protocol::Chat, usage).billed;
    let upstream = json!({"cost": 0.25, "cost_details": {"upstream_inference_cost": 1.0}});
    assert_eq!(billed(upstream.clone()), Usd::from_dollars(0.25));
    assert_eq!(billed(with(upstream, json!({"is_byok": true}))), Usd::from_dollars(1.25));
    assert_eq!(billed(json!({"cost_in_usd_ticks": 200_000_000})), Usd::from_dollars(0.02));
    assert_eq!(billed(json!({})), None);

    assert_eq!(read(Protocol::Chat, json!({"service_tier": "flex"})).service, Service::Flex);
    assert_eq!(
        read(Protocol::Responses, json!({"service_tier": "fast"})).service,
        Service::Priority
    );
    let fast = json!({"service_tier": "standard", "speed": "fast"});
    assert_eq!(metered(Protocol::Anthropic, fast).service, Service::Priority);
    assert_eq!(metered(Protocol::Gemini, json!({"serviceTier": "flex"})).service, Service::Flex);
}

#[test]
fn reasoning_that_was_sent_need_not_be_retained() {
    for (protocol, change, retained) in [
        (Protocol::Responses, "reasoning", false),
        (Protocol::Anthropic, "thinking_dropped", false),
        (Protocol::Anthropic, "thinking_mismatch_allowed", true),
    ] {
        let reply = read(protocol, json!({"input_transformations": [{"type": change}]}));
        assert_eq!(reply.reasoning_retained, Some(retained));
    }
}

#[test]
fn filters_are_refusals() {
    #[rustfmt::skip]
    let cases = [
        (Protocol::Chat, json!({"choices": [{"message": {"content": null}, "finish_reason": "content_filter"}]})),
        (Protocol::Responses, json!({"status": "incomplete", "incomplete_details": {"reason": "content_filter"}})),
        (Protocol::Gemini, json!({"candidates": null, "promptFeedback": {"blockReason": "OTHER"}})),
    ];
    for (protocol, body) in cases {
        assert_eq!(read(protocol, body).stop, Stop::Refused);
    }
}

#[test]
fn commentary_is_not_part_of_the_answer() {
    let message =
        |phase, text| json!({"type": "message", "phase": phase, "content": [{"text": text}]});
    let output = [message("commentary", "Maybe 3."), message("final_answer", "4")];
    let reply = read(Protocol::Responses, json!({"output": output}));
    assert_eq!(reply.text, "4");
    assert_eq!(reply.verbatim.unwrap().items, output);
}

#[tokio::test]
async fn a_server_that_will_not_stream_is_understood() {
    let body = json!({"choices": [{"message": {"content": "4"}}]});
    let answer = Answer::raw(200, &[("content-type", "application/json")], body);
    assert_eq!(once(json!({"stream": true}), answer, &ask("Go.")).await.unwrap().text, "4");
}

#[tokio::test]
async fn a_response_that_fills_the_cap_is_cut_whatever_its_status() {
    let body = json!({"status": "completed", "usage": {"input_tokens": 5, "output_tokens": 8}});
    for (cap, stop) in [(8, Stop::Length), (9, Stop::Finished)] {
        let keys = json!({"provider": "openai-responses"});
        let reply = once(keys, Answer::raw(200, &[], &body), &capped("Go.", cap)).await;
        assert_eq!(reply.unwrap().stop, stop);
    }
}

#[tokio::test]
async fn streams_share_connections_except_with_llama_cpp() {
    for (server, closes) in [("llama.cpp", true), ("uvicorn", false)] {
        let vendor = always(Answer::raw(200, &[("server", server)], "data: [DONE]\n\n"));
        let client = client(&vendor.url(), json!({"stream": true})).await;
        for _ in 0..2 {
            client.send(&ask("Go.")).await;
        }
        assert_eq!(vendor.prompts()[1].headers.contains_key("connection"), closes);
    }
}

fn any_body() -> impl Strategy<Value = Value> {
    let words = "type choices message delta content tool_calls function index usage output response \
        content_block_delta content_block_start message_delta text_delta text candidates parts \
        error details reasoning_details stop_reason finishReason prompt_tokens completion_tokens";
    let word = prop::sample::select(words.split(' ').collect::<Vec<_>>());
    let leaf = prop_oneof![
        word.clone().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        Just(json!(0))
    ];
    leaf.prop_recursive(5, 40, 4, move |inner| {
        prop_oneof![
            1 => prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            3 => prop::collection::vec((word.clone(), inner), 0..5).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_shape_of_response_panics(events in prop::collection::vec(any_body(), 1..6)) {
        for protocol in [Protocol::Chat, Protocol::Responses, Protocol::Anthropic, Protocol::Gemini] {
            let mut stream = wire::stream(protocol);
            for event in events.iter().map(Value::to_string) {
                let _ = stream.event(&event);
                let _ = wire::read(protocol, &event).map(|ending| ending.outcome(None));
            }
            let _ = stream.finish().outcome(None);
        }
    }
}
