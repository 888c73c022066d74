//! What each kind of error means for a run.

use std::time::Duration;

use abn_core::{Stop, Usage};
use abn_models::FailureKind::*;
use abn_models::{MAX_REPLY_BYTES, Quota, Window};

use super::*;

#[tokio::test]
async fn errors_are_told_apart() {
    let quota = |id| json!({"error": {"code": 429, "message": "You exceeded your current quota.", "details": [{"violations": [{"quotaId": id}]}]}});
    #[rustfmt::skip]
    let cases = [
        (429, json!({"error": {"code": "rate_limit_exceeded", "message": "Slow down."}}), Err(Throttled)),
        (429, json!({"error": {"type": "insufficient_quota", "message": "No."}}), Err(Fatal)),
        (429, json!({"error": {"code": "project_spend_limit_exceeded", "message": "No."}}), Err(Fatal)),
        (429, json!({"error": {"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}}}), Err(Fatal)),
        (429, quota("RequestsPerMinutePerProject"), Err(Throttled)),
        (429, json!([quota("RequestsPerDayPerProject")]), Err(Fatal)),
        (429, json!({"error": {"message": "Request too large for m on tokens per min"}}), Err(Rejected)),
        (401, json!("no"), Err(Fatal)),
        (402, json!({}), Err(Fatal)),
        (404, json!({"error": "model not found"}), Err(Fatal)),
        (400, json!({"error": {"message": "No.", "details": [{"reason": "API_KEY_INVALID"}]}}), Err(Fatal)),
        (400, json!({"error": {"message": "temperature is too high"}}), Err(Rejected)),
        (422, json!({"detail": [{"input": "Why is my prompt is too long?"}]}), Err(Rejected)),
        (500, json!("<html>"), Err(Transient)),
        (529, json!({"error": {"type": "overloaded_error"}}), Err(Transient)),
        (400, json!({"error": {"code": "context_length_exceeded"}}), Ok(Stop::Context)),
        (400, json!({"error": {"message": "prompt is too long: 9 tokens > 8 maximum"}}), Ok(Stop::Context)),
        (400, json!({"message": "This model's maximum context length is 4096 tokens."}), Ok(Stop::Context)),
        // The cap of 100 is what does not fit.
        (400, json!({"message": "This model's maximum context length is 128 tokens."}), Err(Crowded)),
        (400, json!({"message": "The maximum context length is 4096 tokens. You asked for 4100 (4000 in the messages)."}), Err(Crowded)),
        (400, json!({"message": "The maximum context length is 4096 tokens. You asked for 5100 (5000 in the messages)."}), Ok(Stop::Context)),
        (400, json!({"error": {"code": "content_filter", "message": "No."}}), Ok(Stop::Refused)),
        (200, json!({"error": {"code": 429, "message": "Busy."}}), Err(Throttled)),
        (200, json!({"error": {"code": "server_error", "message": "Sorry."}}), Err(Transient)),
        (200, json!({"error": {"code": "context_length_exceeded"}}), Ok(Stop::Context)),
        (200, json!({"hello": "there"}), Err(Transient)),
    ];
    for way in every_way() {
        for (status, body, expected) in &cases {
            let answer = match *status == 200 && way["stream"] == true {
                true => Answer::raw(
                    200,
                    &[("content-type", "text/event-stream")],
                    format!("data: {body}\n\n"),
                ),
                false => Answer::raw(*status, &[], body),
            };
            let result = once(way.clone(), answer, &capped("Go.", 100)).await;
            let found = result.as_ref().map(|reply| reply.stop).map_err(|failure| failure.kind);
            assert_eq!(found, *expected, "{body}");
            match result {
                Ok(reply) => {
                    assert_eq!(reply.usage, (reply.stop == Stop::Context).then(Usage::default))
                }
                Err(failure) => {
                    assert_eq!(failure.maybe_billed, *status == 200, "{body}");
                    assert!(failure.kind != Fatal || failure.message.contains("\nhelp: "));
                }
            }
        }
    }
}

#[tokio::test]
async fn the_servers_advice_is_taken() {
    let delay = json!({"error": {"details": [{"retryDelay": "2.5s"}]}});
    let cases: [(&[_], _, _); 6] = [
        (&[("retry-after", "7")], Throttled, 7000),
        (&[("retry-after", "7"), ("retry-after-ms", "250")], Throttled, 250),
        (&[("retry-after", "Wed, 21 Oct 2015 07:28:00 GMT")], Throttled, 0),
        (&[("retry-after", "-1")], Throttled, 2500),
        (&[], Throttled, 2500),
        (&[("x-should-retry", "false")], Rejected, 2500),
    ];
    for (headers, kind, wait) in cases {
        let failure =
            once(json!({}), Answer::raw(429, headers, &delay), &ask("Go.")).await.unwrap_err();
        assert_eq!((failure.kind, failure.retry_after), (kind, Some(Duration::from_millis(wait))));
    }
}

#[tokio::test]
async fn a_success_with_no_quota_left_is_kept() {
    let headers = [
        ("x-ratelimit-limit-requests", "60"),
        ("x-ratelimit-remaining-requests", "0"),
        ("x-ratelimit-reset-requests", "1m2.5s"),
        ("anthropic-ratelimit-tokens-remaining", "900"),
        ("anthropic-ratelimit-tokens-reset", "2020-01-01T00:00:00Z"),
    ];
    let vendor =
        always(Answer::raw(200, &headers, json!({"choices": [{"message": {"content": "4"}}]})));
    let exchange = client(&vendor.url(), json!({})).await.send(&ask("Go.")).await;
    assert_eq!(exchange.result.unwrap().text, "4");
    let window = |limit, remaining, reset| {
        Some(Window {
            limit,
            remaining: Some(remaining),
            reset: Some(Duration::from_millis(reset)),
        })
    };
    assert_eq!(
        exchange.quota,
        Quota { requests: window(Some(60), 0, 62_500), tokens: window(None, 900, 0) }
    );
}

#[tokio::test]
async fn a_closed_port_bills_nothing() {
    // Bound and not listening, so that it stays ours.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap();
    let client = client(&format!("http://{address}/v1"), json!({})).await;
    let failure = client.send(&ask("Go.")).await.result.unwrap_err();
    assert_eq!((failure.kind, failure.maybe_billed), (Unreachable, false));
    assert!(failure.message.contains(&address.to_string()), "{failure}");
}

#[tokio::test]
async fn an_endless_reply_is_given_up() {
    let vendor = Vendor::start(|_| Answer::raw(200, &[], ":".repeat(MAX_REPLY_BYTES + 1)));
    for stream in [false, true] {
        let client = client(&vendor.url(), json!({"stream": stream})).await;
        let failure = client.send(&ask("Go.")).await.result.unwrap_err();
        assert_eq!((failure.kind, failure.maybe_billed), (Rejected, true), "{failure}");
    }
}

#[tokio::test]
async fn the_cap_reaches_a_server_that_rejects_one_spelling() {
    let cases = [
        (
            "max_tokens",
            "max_completion_tokens",
            json!({"error": {"message": "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."}}),
        ),
        (
            "max_completion_tokens",
            "max_tokens",
            json!({"detail": [{"loc": ["body", "max_completion_tokens"], "msg": "Extra inputs are not permitted"}]}),
        ),
    ];
    for (rejected, taken, error) in cases {
        let vendor = Vendor::start(move |prompt| match prompt.body.get(rejected) {
            Some(_) => Answer::raw(400, &[], &error),
            None => Answer::text("ok"),
        });
        let (client, request) = (client(&vendor.url(), json!({})).await, capped("Go.", 9));
        let (first, second) = tokio::join!(client.send(&request), client.send(&request));
        for failure in [first.result.unwrap_err(), second.result.unwrap_err()] {
            assert_eq!((failure.kind, failure.maybe_billed), (Transient, false));
        }
        assert_eq!(client.send(&request).await.result.unwrap().text, "ok");
        assert_eq!(vendor.prompts()[2].body[taken], 9);
    }
}

#[tokio::test]
async fn a_complaint_about_the_caps_value_drops_neither_spelling() {
    let vendor = always(Answer::raw(400, &[], json!({"error": "max_tokens is too large"})));
    let client = client(&vendor.url(), json!({})).await;
    for sent in 0..2 {
        assert_eq!(client.send(&capped("Go.", 9)).await.result.unwrap_err().kind, Rejected);
        let body = &vendor.prompts()[sent].body;
        assert!(body["max_tokens"] == 9 && body["max_completion_tokens"] == 9);
    }
}
