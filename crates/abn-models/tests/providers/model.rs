//! How a model is written, checked and identified.

use abn_core::{Provider, Service};

use super::*;

fn parse(value: Value) -> Result<Model, String> {
    serde_json::from_value(value).map_err(|error| error.to_string())
}

#[test]
fn the_short_form_round_trips() {
    let short = parse(json!("openrouter/meta/llama:free")).unwrap();
    assert_eq!((short.provider, short.name.as_str()), (Provider::Openrouter, "meta/llama:free"));
    assert_eq!(json!(short), json!({"provider": "openrouter", "name": "meta/llama:free"}));
    let long = model(json!({"timeout": "90s", "params": {"b": 1, "a": 2}, "max_output_tokens": 5}));
    for model in [short, long] {
        assert_eq!(parse(json!(model)), Ok(model));
    }
}

#[test]
fn mistakes_in_either_form_are_named() {
    for (value, start) in [
        (json!("gpt"), "`gpt` names no provider"),
        (json!("opnai/gpt"), "unknown variant `opnai`, expected one of"),
        (json!({"provider": "openai", "nme": "gpt"}), "unknown field `nme`, expected one of"),
        (json!({"provider": "openai"}), "missing field `name`"),
    ] {
        let error = parse(value).unwrap_err();
        assert!(error.starts_with(start), "{error}");
    }
}

#[test]
fn the_schema_has_both_forms_and_every_provider_an_address() {
    let schema = json!(schemars::schema_for!(Model));
    assert_eq!(schema["anyOf"][1]["required"], json!(["provider", "name"]));
    assert_eq!(schema["anyOf"][1]["additionalProperties"], false);
    let pattern = schema["anyOf"][0]["pattern"].as_str().unwrap();
    let names: Vec<_> = pattern[2..pattern.len() - 4].split('|').collect();
    assert_eq!(json!(names), schema["$defs"]["Provider"]["enum"]);
    for name in names {
        let model = parse(json!(format!("{name}/m"))).unwrap();
        assert_eq!(model.check().is_ok(), !["azure", "http"].contains(&name), "{name}");
        assert_eq!(model.protocol().is_some(), !["local", "http"].contains(&name), "{name}");
    }
}

#[test]
fn check_refuses_with_the_key_and_never_quotes_a_credential() {
    #[rustfmt::skip]
    let cases = [
        (json!({"name": " "}), "name"),
        (json!({"params": {"n": 4}}), "params.n"),
        (json!({"params": {"tools": [{"type": "web_search"}]}}), "params.tools"),
        (json!({"params": {"previous_response_id": "r"}}), "params.previous_response_id"),
        (json!({"params": {"stream": true}}), "params.stream"),
        (json!({"params": {"max_tokens": -1}}), "params.max_tokens"),
        (json!({"params": {"max_tokens": 5}, "max_output_tokens": 6}), "params.max_tokens"),
        (json!({"params": {"max_tokens": 5, "n_predict": 6}}), "params.n_predict"),
        (json!({"params": {"inference_geo": "us"}}), "params.inference_geo"),
        (json!({"provider": "gemini", "params": {"generation_config": {"candidate_count": 2}}}), "params"),
        (json!({"max_output_tokens": 0}), "max_output_tokens"),
        (json!({"provider": "gemini", "batch": true}), "batch"),
        (json!({"base_url": "https://openrouter.ai/api/v1", "batch": true}), "batch"),
        (json!({"batch": true, "stream": true}), "stream"),
        (json!({"provider": "local", "base_url": "http://localhost"}), "base_url"),
        (json!({"base_url": "localhost:8000/v1"}), "base_url"),
        (json!({"base_url": "http://me:hunter2@localhost/v1"}), "base_url"),
        (json!({"base_url": "http://localhost/v1?api_key=hunter2"}), "base_url"),
        (json!({"headers": {"Authorization": "Bearer hunter2"}}), "headers.Authorization"),
        (json!({"headers": {"X-Other": "sk-hunter2hunter2hunter2"}}), "headers.X-Other"),
        (json!({"headers": {"X-Other": "${OPEN"}}), "headers.X-Other"),
        (json!({"params": {"api_key": "hunter2"}}), "params.api_key"),
        (json!({"api_key_env": "sk-hunter2"}), "api_key_env"),
        (json!({"api_key_env": "hunter2hunter2hunter2hunter2"}), "api_key_env"),
    ];
    for (keys, path) in cases {
        let problem = model(keys.clone()).check().expect_err(path);
        assert_eq!(problem.path.join("."), path, "{keys}");
        assert!(!problem.to_string().contains("hunter2"));
    }
    let fine = json!({"params": {"n": 1, "prompt_cache_key": "a", "max_tokens": 5}, "max_output_tokens": 5,
        "headers": {"Authorization": "Bearer ${T}"}, "base_url": "https://a.openai.azure.com/x?api-version=1"});
    assert_eq!(model(fine).check(), Ok(()));
}

#[test]
fn identity_is_what_shapes_replies() {
    let schema = |order: [&str; 2]| json!({"params": {"format": {"properties": {order[0]: {}, order[1]: {}}}}});
    // Those in a row are equal, and no two rows are.
    #[rustfmt::skip]
    let rows = [
        vec![json!({}), json!({"base_url": "HTTPS://API.openai.com:443/v1/chat/completions/"}),
            json!({"base_url": "https://api.openai.com"}), json!({"params": {"max_tokens": 5, "user": "a"}}),
            json!({"stream": true, "batch": true, "api_key_env": "K", "max_output_tokens": 9, "timeout": "1s", "retries": 1,
                "price": {"input": 1, "output": 2}, "headers": {"Api-Key": "${K}", "X-Title": "t"}})],
        vec![json!({"provider": "openai"}), json!({"provider": "openai-responses"})],
        vec![json!({"provider": "vllm"}), json!({"provider": "vllm", "base_url": "http://0.0.0.0:8000"}),
            json!({"base_url": "http://localhost:8000/v1/"})],
        vec![json!({"provider": "anthropic"}), json!({"provider": "anthropic", "base_url": "https://api.anthropic.com"})],
        vec![json!({"provider": "gemini", "params": {"top_p": 0.5}}),
            json!({"provider": "gemini", "name": "models/m", "params": {"generationConfig": {"topP": 0.5, "maxOutputTokens": 5}}})],
        vec![json!({"params": {"a": 1, "b": {"c": 2, "d": 3}}}), json!({"params": {"b": {"d": 3, "c": 2}, "a": 1.0}})],
        vec![json!({"headers": {"X-Beta": "a"}}), json!({"headers": {"x-beta": "a"}})],
        vec![json!({"headers": {"X-Beta": "b"}})],
        vec![json!({"params": {"a": 1.5}})],
        vec![schema(["why", "answer"])],
        vec![schema(["answer", "why"])],
        vec![json!({"name": "other"})],
        vec![json!({"version": "2"})],
        vec![json!({"provider": "local"})],
    ];
    let mut seen = std::collections::HashSet::new();
    for row in rows {
        let identity = model(row[0].clone()).identity();
        assert!(seen.insert(identity), "{}", row[0]);
        for keys in row {
            assert_eq!(model(keys.clone()).identity(), identity, "{keys}");
        }
    }
}

#[test]
fn only_loopback_is_this_machine() {
    for (host, here) in [
        ("localhost", true),
        ("127.0.0.2", true),
        ("[::1]", true),
        ("localhost.example.com", false),
        ("192.0.2.1", false),
    ] {
        assert_eq!(
            model(json!({"base_url": format!("http://{host}:80")})).is_on_this_machine(),
            here,
            "{host}"
        );
    }
    assert!(model(json!({"provider": "local"})).is_on_this_machine());
    assert!(!model(json!({})).is_on_this_machine());
}

#[test]
fn the_worst_case_knows_of_a_dearer_tier() {
    let service = |params| model(json!({"params": params})).dearest_service();
    assert_eq!(service(json!({"service_tier": "priority"})), Service::Priority);
    assert_eq!(service(json!({"speed": "fast"})), Service::Priority);
    assert_eq!(service(json!({"service_tier": "flex"})), Service::Standard);
}
