use super::*;

/// Answers each task with the status and the body that `script` gives for its number.
fn endpoint(
    tasks: u64,
    mut script: impl FnMut(u64) -> (u16, Value) + Send + 'static,
) -> (Vendor, Project) {
    let vendor = Vendor::start(move |prompt| {
        assert_eq!(prompt.body["input"], prompt.turns()[0]["content"]);
        let (status, body) = script(
            prompt.body["input"].as_str().unwrap()[4..].trim_end_matches('.').parse().unwrap(),
        );
        Answer::raw(status, &[], body)
    });
    let mut project = Project::new("", tasks);
    *project.model() = json!({"provider": "http", "name": "desk", "price": "free", "retries": 1,
        "base_url": format!("{}/responses", vendor.url())});
    project.experiment["grid"] = json!({});
    (vendor, project)
}

#[test]
fn usage_cost_and_events_are_taken_as_told_or_are_unknown() {
    let (_vendor, project) = endpoint(3, |task| {
        let usage = json!({"input_tokens": 70, "output_tokens": 30});
        let events = json!([{"type": "tool", "name": "refund"}, {"type": "intervention"}]);
        (
            200,
            match task {
                0 => json!({"output": "0", "usage": usage, "cost_usd": 0.25, "events": events}),
                1 => json!({"output": "1", "cost_usd": 0.5}),
                _ => json!({"output": "2"}),
            },
        )
    });
    let spent = &assert_passes(&project)["spent"];
    assert_eq!((&spent["usd"], &spent["unconfirmed_usd"]), (&json!(0.75), &json!(0.0)));
    let seen = |task| {
        let (trial, _) = shown(&project, task);
        json!(["usd", "output_tokens", "tool_calls", "human_interventions"].map(|key| &trial[key]))
    };
    assert_eq!(
        json!(["t0", "t1", "t2"].map(seen)),
        json!([[0.25, 30, 1, 1], [0.5, null, 0, null], [null, null, 0, null]])
    );
}

#[test]
fn reported_tool_calls_are_graded() {
    let (_vendor, mut project) = endpoint(3, |task| {
        let refund = json!({"type": "tool", "name": "refund", "arguments": {"amount": task * 100}});
        (
            200,
            json!({"output": "Refunded.", "events": Vec::from_iter((task > 0).then_some(refund))}),
        )
    });
    let required = json!([{"tool": "refund", "where": ["amount <= 100"]}]);
    project.experiment["graders"] = json!([{"type": "tool_calls", "required": required}]);
    project.run(0);
    let outcomes = ["t0", "t1", "t2"].map(|task| shown(&project, task).0["outcome"].take());
    assert_eq!(outcomes, ["failed", "passed", "failed"]);
}

#[test]
fn a_crash_is_a_failure_and_being_out_of_reach_is_an_error() {
    let (vendor, mut project) = endpoint(3, |task| match task {
        0 => (500, json!({"detail": "division by zero"})),
        1 => (200, json!({"outptu": "1"})),
        _ => (503, json!("no healthy upstream")),
    });
    let outcomes = &project.run(3)["cells"][0]["outcomes"];
    assert_eq!(
        (&outcomes["failed"], &outcomes["error"], vendor.prompts().len()),
        (&json!(2), &json!(1), 4)
    );
    project.abn("show test t0").says(0, &["division by zero", "crashed"]);
    project.abn("show test t1").says(0, &["missing field `output`", "crashed"]);

    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    project.model()["base_url"] = json!(format!("http://{closed}/run"));
    let ran = project.abn("run abn.yaml --json");
    assert_eq!(ran.says(3, &["cannot connect"]).json(3)["cells"][0]["outcomes"]["failed"], 0);
}

#[test]
fn reported_costs_stop_at_the_cap() {
    let (vendor, mut project) =
        endpoint(20, |task| (200, json!({"output": task.to_string(), "cost_usd": 0.3})));
    project.experiment["max_cost"] = json!(1);
    project.abn("run abn.yaml --concurrency 1").says(3, &["the cap of $1"]);
    assert_eq!(vendor.prompts().len(), 3);
}

#[test]
fn what_it_did_before_it_crashed_keeps_its_severity() {
    let mut deliveries = 0;
    let (_vendor, mut project) = endpoint(1, move |_| {
        deliveries += 1;
        match deliveries {
            ..=3 => (200, json!({"output": "0", "events": [{"type": "tool", "name": "charge"}]})),
            _ => (500, json!({"detail": "division by zero"})),
        }
    });
    let twice = json!({"tool": "charge", "after": {"tool": "charge"}});
    project.experiment["graders"] = json!([
        {"type": "numeric", "severity": "low"},
        {"type": "tool_calls", "forbidden": twice, "severity": "critical"},
    ]);
    project.run(0);
    project.experiment["tasks"][0]["perturb"] = json!({"kinds": "repeated-request", "cases": 1});
    project.run(0);
    project
        .abn("gate test --no-new-perturbed-failures high")
        .says(1, &["critical severity, crashed"]);
}
