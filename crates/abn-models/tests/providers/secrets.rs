//! Keys go to their own server and nowhere else.

use abn_models::FailureKind;

use super::*;

#[tokio::test]
async fn an_echoed_key_is_in_nothing_that_comes_back() {
    let echo = json!({"error": {"message": format!("{} bad key {KEY}\u{1b}[2J", "x".repeat(965))}});
    let answers = [
        Answer::raw(401, &[], echo.to_string().replace('/', "\\/")),
        Answer::raw(500, &[], KEY),
        Answer::raw(200, &[], format!("data: {KEY}\n\n")),
        Answer {
            reasoning: Some(KEY.into()),
            tool_calls: vec![(KEY.into(), json!({"key": KEY}))],
            ..Answer::text(KEY)
        },
    ];
    for way in every_way() {
        for keys in [json!({"api_key_env": "K"}), json!({"headers": {"X-Api-Key": "Key ${K}"}})] {
            for answer in &answers {
                let vendor = always(answer.clone());
                let client = client(&vendor.url(), with(way.clone(), keys.clone())).await;
                let shown = format!("{:?} {client:?}", client.send(&ask("Go.")).await);
                assert!(!shown.contains("sk-test") && !shown.contains("u{1b}"), "{shown}");
                assert!(shown.contains("[redacted]"), "{shown}");
            }
        }
    }
}

#[tokio::test]
async fn a_placeholder_key_leaves_replies_alone() {
    let keys = json!({"api_key_env": "PLACEHOLDER"});
    let reply = once(keys, Answer::text("The set is EMPTY."), &ask("Go.")).await;
    assert_eq!(reply.unwrap().text, "The set is EMPTY.");
}

#[tokio::test]
async fn a_vendors_usual_key_is_for_its_own_host() {
    for provider in PROVIDERS.into_iter().chain(["openai", "azure", "openrouter", "xai"]) {
        let vendor = always(Answer::text("ok"));
        let client = client(&vendor.url(), json!({"provider": provider})).await;
        client.send(&ask("Go.")).await.result.unwrap();
        assert!(!format!("{:?}", vendor.prompts()).contains(KEY));
    }
    for (url, variable) in [
        ("https://api.openai.com/v1", Some("OPENAI_API_KEY")),
        ("https://OpenRouter.ai:443/api/v1/", Some("OPENROUTER_API_KEY")),
        ("https://mine.openai.azure.com", Some("AZURE_OPENAI_API_KEY")),
        ("http://api.openai.com/v1", None),
        ("https://api.openai.com.example.com/v1", None),
        ("https://example.com/api.openai.com", None),
    ] {
        let vendor = model(json!({"base_url": url})).vendor();
        assert_eq!(vendor.and_then(|vendor| vendor.key_env), variable, "{url}");
    }
}

#[tokio::test]
async fn a_missing_or_broken_key_is_found_before_any_call() {
    let cases = [
        (
            json!({"provider": "anthropic"}),
            None,
            "api_key_env: the environment variable ANTHROPIC_API_KEY",
        ),
        (json!({"api_key_env": "MINE"}), Some(" "), "api_key_env: the environment variable MINE"),
        (
            json!({"headers": {"api-key": "${MINE}"}}),
            None,
            "headers.api-key: the environment variable MINE",
        ),
        (json!({}), Some("sk-a\nb"), "api_key_env: the value holds a line break"),
    ];
    for (keys, value, start) in cases {
        let env = |_: &str| value.map(str::to_owned);
        let problem =
            Client::with_environment(&model(keys), Path::new("."), &env).await.unwrap_err();
        assert!(problem.to_string().starts_with(start), "{problem}");
    }
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let elsewhere = always(Answer::text("ok"));
    let location = format!("{}/chat/completions", elsewhere.url());
    let redirect = Answer::raw(307, &[("location", &location)], "");
    let failure = once(json!({"api_key_env": "K"}), redirect, &ask("Go.")).await.unwrap_err();
    assert_eq!((failure.kind, elsewhere.prompts().len()), (FailureKind::Fatal, 0));
}

/// Runs another test of this binary, as a process's environment is not safe to change.
#[test]
fn loopback_goes_through_no_proxy() {
    let proxy = always(Answer::raw(500, &[], "the proxy"));
    let output = std::process::Command::new(std::env::current_exe().unwrap())
        .arg("a_placeholder_key_leaves_replies_alone")
        .env_clear()
        .env("http_proxy", proxy.url())
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"), "{output:?}");
    assert!(proxy.prompts().is_empty());
}
