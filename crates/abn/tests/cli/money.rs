//! The cap holds, and the bill is the server's.

use abn_mock::{Act, Asked, Scripted};
use serde_json::json;

use crate::project::{Project, luck, number, right, wait_until};

fn varied(asked: &Asked) -> Act {
    right(asked).tokens((luck(asked, 0) * 100.0) as u64).after_ms((luck(asked, 1) * 20.0) as u64)
}

#[test]
fn the_cap_holds_is_used_and_can_be_raised() {
    let server = Scripted::start(varied);
    let mut project = Project::new(&server.base_url, 500);
    for cap in [0.05, 0.1] {
        project.experiment["max_cost"] = json!(cap);
        let run = project.abn("run abn.yaml --json --concurrency 1000");
        let report = run.says(3, &["cap", "max_cost"]).json(3);
        assert!((0.9 * cap..=cap).contains(&server.bill().usd()), "{:?}", server.bill());
        assert_eq!(report["spent"]["usd"], server.bill().usd());
        assert_eq!(report["cells"][0]["outcomes"]["passed"], server.bill().calls);
    }
    project.experiment["max_cost"] = json!(1);
    project.run(0);
    assert_eq!(server.bill().calls, 500);
}

#[test]
fn calls_lost_in_a_kill_stay_on_the_bill_and_under_the_cap() {
    let server = Scripted::start(|asked| {
        right(asked).tokens(100).after_ms(if (3..13).contains(&asked.serial) { 600_000 } else { 0 })
    });
    let mut project = Project::new(&server.base_url, 100);
    project.experiment["max_cost"] = json!(0.05);
    let mut run = project.spawn("run abn.yaml --concurrency 10");
    wait_until(|| server.bill().calls == 13);
    run.kill().unwrap();
    run.wait().unwrap();

    let spent = &project.run(3)["spent"];
    let bill = server.bill();
    assert_eq!(
        (number(&spent["calls"]), number(&spent["unconfirmed_calls"])),
        (bill.calls as f64 - 10.0, 10.0)
    );
    assert!(number(&spent["usd"]) + number(&spent["unconfirmed_usd"]) >= bill.usd());
    assert!(bill.usd() <= 0.05 && bill.calls > 30);
}

#[test]
fn parts_of_a_total_are_not_added_to_it() {
    let usage = json!({"usage": {
        "prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 600},
        "completion_tokens": 200, "completion_tokens_details": {"reasoning_tokens": 150},
    }});
    let server = Scripted::start(move |asked| right(asked).with(usage.clone()));
    let mut project = Project::new(&server.base_url, 1);
    project.experiment["grid"]["output_tokens"] = json!(500);
    let report = project.run(0);
    let spent = ["input_tokens", "cached_input_tokens", "output_tokens", "usd"]
        .map(|key| number(&report["spent"][key]));
    assert_eq!(spent, [1000.0, 600.0, 200.0, 0.0031]);
    // Deployed alone, it would have found no cache.
    assert_eq!(report["cells"][0]["per_trial"]["usd"], 0.004);
}

#[test]
fn nothing_that_can_cost_money_starts_without_a_cap_that_can_hold() {
    let server = Scripted::start(right);
    let mut project = Project::new(&server.base_url, 2);
    let cap = project.experiment["max_cost"].take();
    project.abn("run abn.yaml").says(2, &["no spending cap", "max_cost"]);
    project.model()["price"].take();
    project.experiment["max_cost"] = cap;
    project.abn("run abn.yaml").says(2, &["no known price", "price: free"]);
    assert_eq!(server.bill().requests, 0);

    project.experiment["max_cost"].take();
    let report = project.run(0);
    assert!(report["spent"]["usd"].is_null() && report["cells"][0]["per_trial"]["usd"].is_null());
    project.model()["price"] = json!("free");
    assert_eq!(project.run(0)["spent"]["usd"], 0.0);
}

#[test]
fn missing_usage_is_unknown_and_counts_at_its_worst() {
    let server = Scripted::start(|asked| right(asked).with(json!({"usage": null})));
    let report = Project::new(&server.base_url, 2).run(0);
    assert!(
        report["spent"]["output_tokens"].is_null()
            && report["cells"][0]["per_trial"]["usd"].is_null()
    );
    assert!(number(&report["spent"]["unconfirmed_usd"]) > 0.002);
}

#[test]
fn a_new_price_costs_no_call_and_frees_none_of_the_cap() {
    let server = Scripted::start(|asked| right(asked).tokens(100));
    let mut project = Project::new(&server.base_url, 100);
    project.experiment["max_cost"] = json!(0.02);
    let before = number(&project.run(3)["spent"]["usd"]);
    let calls = server.bill().calls;
    project.model()["price"] = json!({"input": 1, "output": 5});
    assert_eq!(project.abn("report abn.yaml --json").json(3)["spent"]["usd"], before / 2.0);
    project.run(3);
    assert!(server.bill().calls <= calls + 2);
}

#[test]
fn fresh_starts_new_pools_under_a_new_cap() {
    let server = Scripted::start(|asked| right(asked).tokens(100));
    let mut project = Project::new(&server.base_url, 10);
    project.experiment["max_cost"] = json!(0.015);
    project.run(0);
    assert_eq!(project.abn("run abn.yaml --fresh --json").json(0)["spent"]["calls"], 10);
    project.run(0);
    assert_eq!(server.bill().calls, 20);
}

#[test]
fn a_plan_calls_nothing_and_a_pilot_is_reused() {
    let server = Scripted::start(|asked| right(asked).tokens(40));
    let project = Project::new(&server.base_url, 50);
    let blind = project.abn("plan abn.yaml --json").json(0);
    assert!(
        blind["total"]["likely_usd"].is_null()
            && server.bill().requests == 0
            && !project.path(".abn").exists()
    );
    project.abn("plan abn.yaml").says(0, &["50 attempts", "--pilot"]);

    let total = &project.abn("plan abn.yaml --pilot --json").json(0)["total"];
    let pilot = server.bill();
    assert_eq!((pilot.calls, &total["stored"], &total["to_buy"]), (5, &json!(5), &json!(45)));
    project.run(0);
    assert_eq!(server.bill().calls, 50);
    assert!((number(&total["likely_usd"]) - (server.bill().usd() - pilot.usd())).abs() < 1e-9);
    assert!(number(&total["worst_usd"]) > 45.0 * 100.0 * 10e-6);
}

#[test]
fn a_broken_gateway_is_named_and_does_not_use_up_the_cap() {
    let server = Scripted::start(|_| Act::error(502, "bad_gateway", "no upstream"));
    Project::new(&server.base_url, 500)
        .abn("run abn.yaml")
        .says(3, &["may have been billed", "no upstream"]);
    assert!(server.bill().requests <= 9, "{:?}", server.bill());
}

#[test]
fn without_a_count_of_tokens_no_smaller_budget_is_scored() {
    let server = Scripted::start(|asked| right(asked).tokens(500).with(json!({"usage": null})));
    let mut project = Project::new(&server.base_url, 2);
    project.experiment["grid"]["output_tokens"] = json!([100, 1000]);
    let cells = &project.run(3)["cells"];
    assert_eq!(
        (&cells[0]["outcomes"]["error"], &cells[1]["outcomes"]["passed"]),
        (&json!(2), &json!(2))
    );
}

#[test]
fn repricing_keeps_the_trials() {
    let server = Scripted::start(right);
    for (grid, price) in
        [(json!({}), json!("free")), (json!({"usd": 0.01}), json!({"input": 2, "output": 8}))]
    {
        let mut project = Project::new(&server.base_url, 2);
        project.experiment["grid"] = grid;
        project.run(0);
        project.model()["price"] = price;
        assert_eq!(
            project.abn("report abn.yaml --json").json(0)["cells"][0]["outcomes"]["passed"],
            2
        );
    }
}
