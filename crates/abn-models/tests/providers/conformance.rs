//! What holds for every protocol, plain and streamed.

use std::time::Duration;

use abn_core::{Stop, Usage};
use abn_mock::vendors::{Api, Delivery, Tokens};
use abn_models::{FailureKind, input_bound};

use super::*;

#[tokio::test]
async fn text_arrives_intact_and_no_token_is_counted_twice() {
    let text = "naïve \"quotes\"\n\ndata: 日本語 🦀";
    let answer = Answer {
        tokens: Some(Tokens { input: 1000, cached: 600, output: 200, reasoning: 150 }),
        ..Answer::text(text)
    };
    let usage = Usage { cached_input: 600, reasoning: 150, ..Usage::plain(1000, 200) };
    for way in every_way() {
        let vendor = always(answer.clone());
        let client = client(&vendor.url(), way.clone()).await;
        let reply = client.send(&ask(text)).await.result.unwrap();
        assert_eq!(vendor.prompts()[0].text(), text);
        assert_eq!((reply.text.as_str(), reply.stop), (text, Stop::Finished));
        assert_eq!(reply.usage, Some(usage));
        assert_eq!(way["stream"], reply.first_token.is_some());
        let stored = json!(Reply { first_token: None, ..reply });
        let keys: Vec<_> = stored.as_object().unwrap().keys().collect();
        assert_eq!(keys, ["text", "stop", "usage", "raw_usage", "served_model", "time"]);
    }
}

#[tokio::test]
async fn missing_usage_is_unknown() {
    for way in every_way() {
        let answer = Answer { hides_usage: true, ..Answer::text("4") };
        let reply = once(way, answer, &ask("2 + 2?")).await.unwrap();
        assert_eq!((reply.text.as_str(), reply.usage), ("4", None));
    }
}

#[tokio::test]
async fn null_content_is_an_empty_reply() {
    for way in every_way() {
        let reply = once(way, Answer::default(), &ask("Well?")).await.unwrap();
        assert_eq!((reply.text.as_str(), reply.stop), ("", Stop::Finished));
        assert_eq!(reply.usage, Some(Usage::plain(2, 0)));
    }
}

#[tokio::test]
async fn a_refusal_is_a_reply() {
    for way in every_way() {
        let answer = Answer { refuses: true, ..Answer::text("I will not.") };
        let reply = once(way, answer, &ask("Do it.")).await.unwrap();
        assert_eq!((reply.text.as_str(), reply.stop), ("I will not.", Stop::Refused));
    }
}

#[tokio::test]
async fn the_cap_is_the_requests_or_else_the_models() {
    for way in every_way() {
        for cap in [json!({"max_output_tokens": 3}), json!({"params": {"max_tokens": 3}})] {
            for (request, tokens) in [(ask("Go."), 3), (capped("Go.", 5), 5)] {
                let keys = with(way.clone(), cap.clone());
                let reply = once(keys, Answer::text("x".repeat(99)), &request).await.unwrap();
                assert_eq!((reply.stop, reply.usage.unwrap().output), (Stop::Length, tokens));
            }
        }
    }
}

#[tokio::test]
async fn parameters_headers_images_and_effort_reach_the_server() {
    for way in every_way() {
        let vendor = always(Answer::text("ok"));
        let own = json!({"temperature": 0.5, "reasoning": {"summary": "auto"}, "thinking_config": {"thinking_budget": 9}});
        let keys =
            json!({"api_key_env": "K", "params": own, "headers": {"X-Team": "a ${PLACEHOLDER} b"}});
        let client = client(&vendor.url(), with(way, keys)).await;
        client.send(&rich_request()).await.result.unwrap();
        let prompt = vendor.prompts().remove(0);
        #[rustfmt::skip]
        let expected = match prompt.api {
            Api::Chat => json!({"/temperature": 0.5, "/reasoning_effort": "high", "/messages/0/content": "Be brief.",
                "/messages/1/content/0/image_url/url": IMAGE, "/tools/0/function/name": "lookup"}),
            Api::Responses => json!({"/temperature": 0.5, "/reasoning": {"summary": "auto", "effort": "high"},
                "/input/0/content": "Be brief.", "/input/1/content/0/image_url": IMAGE, "/tools/0/name": "lookup"}),
            Api::Anthropic => json!({"/temperature": 0.5, "/output_config/effort": "high", "/system": "Be brief.",
                "/messages/0/content/0/source/data": "iVBORw0KGgo=", "/tools/0/name": "lookup"}),
            Api::Gemini => json!({"/generationConfig/temperature": 0.5, "/systemInstruction/parts/0/text": "Be brief.",
                "/generationConfig/thinkingConfig": {"thinkingLevel": "HIGH"},
                "/contents/0/parts/0/inlineData/mimeType": "image/png", "/tools/0/functionDeclarations/0/name": "lookup"}),
        };
        for (path, value) in expected.as_object().unwrap() {
            assert_eq!(prompt.body.pointer(path), Some(value), "{path}");
        }
        assert_eq!(prompt.headers["x-team"], "a EMPTY b");
        match prompt.api {
            Api::Gemini => assert_eq!(prompt.headers["x-goog-api-key"], KEY),
            _ => assert_eq!(prompt.headers["authorization"], format!("Bearer {KEY}")),
        }
    }
}

#[tokio::test]
async fn signed_reasoning_goes_back_unchanged_or_not_at_all() {
    for way in every_way() {
        let vendor = always(thoughtful_calls());
        let client = client(&vendor.url(), way.clone()).await;
        let reply = client.send(&rich_request()).await.result.unwrap();
        assert_eq!(reply.text, "Looking.");
        assert_eq!(Some(&reply.reasoning), thoughtful_calls().reasoning.as_ref());
        assert_eq!(reply.reasoning_retained, None);
        let calls = reply.tool_calls.iter();
        let calls = calls.map(|call| (call.name.clone(), call.arguments.parse().unwrap()));
        assert_eq!(calls.collect::<Vec<_>>(), thoughtful_calls().tool_calls);

        for keep in [true, false] {
            let next = client.send(&follow_up(rich_request(), &reply, keep)).await;
            let says = keep && way["provider"] == "openai-responses";
            assert_eq!(next.result.unwrap().reasoning_retained, says.then_some(true));
            let sent = vendor.prompts().pop().unwrap().body.to_string();
            assert_eq!(sent.contains("c2ln00000001"), keep);
            assert_eq!(sent.contains("Two cities"), keep);
            assert!(["Looking.", "Zürich", "result 1"].iter().all(|text| sent.contains(text)));
            assert_eq!(sent.matches("\"call_1_1\"").count(), 2, "a call and its result");
        }

        let altered = json!(reply).to_string().replace("c2ln0", "c2ln9");
        let altered = follow_up(rich_request(), &serde_json::from_str(&altered).unwrap(), true);
        assert_eq!(client.send(&altered).await.result.unwrap_err().kind, FailureKind::Rejected);
    }
}

#[tokio::test]
async fn another_protocols_reasoning_is_dropped() {
    let first = once(json!({"provider": "anthropic"}), thoughtful_calls(), &rich_request()).await;
    let request = follow_up(rich_request(), &first.unwrap(), true);
    for way in every_way().filter(|way| way["provider"] != "anthropic") {
        assert_eq!(once(way, Answer::text("ok"), &request).await.unwrap().text, "ok");
    }
}

#[tokio::test]
async fn a_cut_response_is_no_answer_and_may_be_billed() {
    for way in every_way() {
        let answer = Answer { delivery: Delivery::Cut, ..Answer::text("The answer is 1") };
        let failure = once(way, answer, &ask("Go.")).await.unwrap_err();
        assert_eq!((failure.kind, failure.maybe_billed), (FailureKind::Transient, true));
    }
}

#[tokio::test]
async fn the_time_limit_is_a_reply_and_the_timeout_a_failure() {
    let check = async |way: Value| {
        let vendor = always(Answer { delivery: Delivery::Stalled, ..Answer::text("So far") });
        let client = client(&vendor.url(), with(way.clone(), json!({"timeout": "50ms"}))).await;
        let failure = client.send(&ask("Go.")).await.result.unwrap_err();
        // Only a stream shows that the server has stalled, and is not just writing a long reply.
        let kind =
            if way["stream"] == true { FailureKind::Transient } else { FailureKind::Rejected };
        assert_eq!((failure.kind, failure.maybe_billed), (kind, true), "{way}");

        // The shorter timeout does not undercut it.
        let request = Request { time_limit: Some(Duration::from_millis(300)), ..ask("Go.") };
        let reply = client.send(&request).await.result.unwrap();
        assert_eq!((reply.stop, reply.usage), (Stop::Time, None), "{way}");
        assert!(reply.time >= request.time_limit && "So far".starts_with(&reply.text));
    };
    futures_util::future::join_all(every_way().map(check)).await;
}

#[tokio::test]
async fn the_input_bound_covers_all_that_is_sent() {
    for way in every_way() {
        let vendor = always(thoughtful_calls());
        let keys = with(way, json!({"params": {"response_format": {"schema": "s".repeat(9000)}}}));
        let client = client(&vendor.url(), keys.clone()).await;
        let mut request = ask(&"語".repeat(3000));
        request.tools = vec![lookup(); 100];
        let reply = client.send(&request).await.result.unwrap();
        let mut request = follow_up(request, &reply, true);
        request.messages[2].tool_results[0].text = "\"".repeat(20_000);
        client.send(&request).await.result.unwrap();
        let sent = vendor.prompts()[1].body.to_string().len() as u64;
        let bound = input_bound(&model(keys), &request);
        assert!((sent..2 * sent).contains(&bound), "{bound} for {sent} bytes");
    }
}

#[test]
fn a_client_can_be_shared_between_threads() {
    fn shareable(_: impl Send + Sync) {}
    fn sendable(_: impl Send) {}
    let _ = |client: Client| {
        sendable(client.send(&ask("")));
        sendable(client.poll_batch(""));
        shareable(client);
    };
}
