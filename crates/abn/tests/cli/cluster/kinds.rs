//! Workers send the very requests that one machine does, whatever the tasks and the harness.

use std::sync::{Arc, Mutex};

use abn_mock::{Act, Scripted};
use serde_json::{Value, json};

use super::rig::{Rig, keyed};

#[test]
#[ignore = "needs Temporal and bubblewrap"]
fn corpora_perturbations_and_the_standard_harness_run_as_on_one_machine() {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let seen = requests.clone();
    let server = Scripted::start(move |asked| {
        seen.lock().unwrap().push(asked.body.to_string());
        match (asked.turn(), asked.body["tools"][0]["function"]["name"].as_str()) {
            (0, Some("look")) => Act::call("look", json!({"n": 7})),
            (0, _) => Act::call("bash", json!({"command": "echo 7$ABN_CLUSTER_KEY$MODEL_KEY"})),
            _ => Act::say(asked.text()),
        }
    });
    let (rig, mut project) = (Rig::start(), keyed(&server.base_url, 0));
    project.env.push(("MODEL_KEY".into(), "secret-0123-local".into()));
    project.tasks([json!({"id": "t0", "input": r#"{"order": 1, "city": "Oslo"}"#, "target": 7})]);
    let looker = |run: &str| json!({"tools": [{"name": "look", "run": run}]});
    project.experiment["systems"]["base"]["harness"] = looker("tr -dc 0-9");
    project.run(0);
    project.abn("corpus freeze abn.yaml a.corpus --system base").says(0, &[]);

    let _worker = rig.worker("one");
    let taken = |report: Value| {
        let mut requests = std::mem::take(&mut *requests.lock().unwrap());
        requests.sort();
        (report["cells"][0]["outcomes"].clone(), report["spent"]["usd"].clone(), requests)
    };
    taken(Value::Null);
    let perturbed =
        json!({"file": "a.corpus", "perturb": {"cases": 1, "keep": [], "lengths": 300}});
    // Only the recording still gives 7.
    let kinds = [
        ("corpus", perturbed, looker("echo 99"), 6),
        ("standard", json!({"file": "tasks.jsonl"}), json!("standard-1"), 2),
    ];
    for (name, tasks, harness, fewest_calls) in kinds {
        project.experiment["tasks"] = json!([tasks]);
        project.experiment["systems"]["base"]["harness"] = harness;
        let near = taken(project.abn(&format!("run abn.yaml --json --store {name}-near")).json(0));
        let far = taken(rig.run(&project, &format!("--store {name}-far")).finish().json(0));
        assert_eq!(far, near, "{name}");
        assert!(far.0["passed"] == 1 && far.2.len() >= fewest_calls, "{name}: {far:?}");
    }
}
