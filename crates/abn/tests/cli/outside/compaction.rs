use abn_mock::vendors::{Prompt, Tokens};

use super::*;

/// A model that runs three commands and then answers. `fits` says what its context holds.
fn project(provider: &str, harness: Value, fits: fn(&Prompt) -> bool) -> (Vendor, Project) {
    let mut turns = 0;
    let vendor = Vendor::start(move |prompt| {
        if !fits(prompt) {
            return Answer::raw(400, &[], json!({"error": {"message": "prompt is too long"}}));
        }
        let tokens = Some(Tokens {
            input: prompt.body.to_string().len() as u64 / 4,
            output: 20,
            ..Tokens::default()
        });
        turns += u32::from(!prompt.compacts() && prompt.body.get("tools").is_some());
        let call = ("bash".to_owned(), json!({"command": "printf %02000d 0"}));
        Answer {
            tokens,
            tool_calls: Vec::from_iter((turns < 4).then_some(call)),
            ..Answer::text("0")
        }
    });
    let mut project = Project::new(&vendor.url(), 1);
    project.model()["provider"] = json!(provider);
    project.experiment["grid"] = json!({});
    project.experiment["systems"]["base"]["harness"] = harness;
    (vendor, project)
}

fn harness(compaction: &str, context_limit: u64) -> Value {
    json!({"tools": ["bash"], "system": "Be brief.", "compaction": compaction, "context_limit": context_limit})
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_provider_compacts_and_is_paid_for_it() {
    for (provider, stream) in
        [("openai-responses", false), ("anthropic", false), ("anthropic", true)]
    {
        let (vendor, mut project) = project(provider, harness("provider", 1100), |_| true);
        project.model()["stream"] = json!(stream);
        let spent = &assert_passes(&project)["spent"];
        let (prompts, bill) = (vendor.prompts(), vendor.bill());
        assert_eq!(
            Vec::from_iter(prompts.iter().map(Prompt::compacts)),
            [false, false, true, false, false]
        );
        assert_eq!(
            [&spent["input_tokens"], &spent["output_tokens"]],
            [bill.input_tokens, bill.output_tokens]
        );

        // The mock takes back only blocks that it signed.
        let after = prompts[3].body.to_string();
        assert!(
            after.contains(r#""type":"compaction""#)
                && after.contains("Be brief.")
                && !after.contains("Say 0.")
        );
        let has_beta = prompts.iter().map(|prompt| prompt.headers.contains_key("anthropic-beta"));
        assert_eq!(
            has_beta.filter(|has| *has).count(),
            if provider == "anthropic" { 3 } else { 0 }
        );
        assert_eq!(events(&shown(&project, "t0").1, "compaction")[0]["method"], "provider");
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_compaction_without_a_cap_of_its_own_must_fit_under_the_runs() {
    let (vendor, mut project) = project("openai-responses", harness("provider", 1100), |_| true);
    project.experiment["max_cost"] = json!(1);
    project.abn("run abn.yaml").says(3, &["the cap of $1"]);
    assert_eq!(vendor.bill().calls, 2);
}

#[test]
#[ignore = "needs bubblewrap"]
fn an_overflow_is_compacted_and_the_agent_goes_on() {
    for method in ["trim", "summary", "provider", "off"] {
        let (_vendor, project) = project("anthropic", harness(method, 1_000_000), |prompt| {
            prompt.body.to_string().len() < 6000
        });
        let passed = project.run(0)["cells"][0]["outcomes"]["passed"] == 1;
        let compactions = events(&shown(&project, "t0").1, "compaction").len();
        assert_eq!(
            (passed, compactions),
            (method != "off", usize::from(method != "off")),
            "{method}"
        );
    }
}

#[test]
fn other_protocols_are_refused_before_any_call() {
    for provider in ["openai-chat", "gemini"] {
        let (vendor, project) = project(provider, harness("provider", 1100), |_| true);
        project.abn("run abn.yaml").says(2, &["only Responses and Anthropic"]);
        assert!(vendor.prompts().is_empty());
    }
}

#[test]
fn a_single_call_stores_no_reasoning_state() {
    let vendor = Vendor::start(|_| Answer { reasoning: Some("Hm.".into()), ..Answer::text("0") });
    let project = Project::new(&vendor.url(), 1);
    assert_passes(&project);
    let (_, attempt) = shown(&project, "t0");
    let reply = events(&attempt, "reply")[0];
    assert_eq!((&reply["reasoning"], reply.get("verbatim")), (&json!("Hm."), None));
}
