use abn_core::Key;
use abn_mock::{Act, Scripted};
use serde_json::{Value, json};

use crate::project::{Project, right};

const ALL: &str = "consistency abn.yaml --tasks 1 --once charge --tenant tenant --ttl 1h";

/// Each reply has reasoning state of its own.
pub fn thinking(act: Act, serial: u64) -> Act {
    let signature = format!("{}{}", Key::of(&serial), Key::of(&!serial));
    let mut message = act.message;
    message["reasoning_details"] = json!([{"type": "reasoning.text", "signature": signature}]);
    Act::message(message)
}

fn service(server: &Scripted, fault: &str) -> Project {
    let mut project = Project::new(&server.base_url, 0);
    let event = |n: u64| json!({"id": format!("e{n}"), "tenant": format!("shop{}", n % 2)});
    project.tasks((0..4).map(|n| json!({"input": format!("{}\n", event(n)), "target": 1})));
    project.write("service.sh", include_str!("service.sh"));
    let tools = json!({"name": "charge", "run": "true"});
    let harness = json!({"command": ["sh", "service.sh", fault], "tools": tools});
    project.experiment["systems"]["base"]["harness"] = harness;
    project
}

fn with(verdict: &str, findings: &Value) -> Vec<String> {
    let all = findings["base"].as_array().unwrap().iter().filter(|it| it["verdict"] == verdict);
    all.map(|it| it["check"].as_str().unwrap().to_owned()).collect()
}

fn thinker() -> Scripted {
    Scripted::start(|asked| thinking(Act::say("fine"), asked.serial))
}

#[test]
#[ignore = "needs bubblewrap and curl"]
fn a_sound_service_passes_every_check() {
    let server = thinker();
    let project = service(&server, "none");
    let findings = project.abn(&format!("{ALL} --json")).json(0);
    assert_eq!(with("pass", &findings).len(), 6, "{findings:#}");
    project.abn("consistency abn.yaml --tasks 1").says(0, &["give --ttl", "give --tenant"]);
    project.abn("consistency abn.yaml --tasks 1 --tenant shop").says(3, &["no two tasks differ"]);
    project
        .abn("consistency abn.yaml --once chrage")
        .says(2, &["no system has a tool called `chrage`"]);
}

#[test]
#[ignore = "needs bubblewrap and curl"]
fn each_fault_is_caught_by_its_own_check() {
    let server = thinker();
    let faults: [(_, &[&str], _); 8] = [
        ("repeats", &["retry", "restart"], "called `charge` again"),
        ("wavers", &["retry", "restart"], "answered `1`, and then `2`"),
        ("forgets", &["restart"], "called `charge` again"),
        ("loses", &["serialisation"], "lost in a restart"),
        ("tears", &["serialisation"], "altered"),
        ("hoards", &["expiry"], "was used after its time to live"),
        ("litters", &["expiry"], "still in its files"),
        ("mixes", &["tenants"], "for another tenant"),
    ];
    for (fault, checks, reason) in faults {
        let findings = service(&server, fault).abn(&format!("{ALL} --json")).json(1);
        assert_eq!(with("fail", &findings), checks, "{fault}: {findings:#}");
        assert!(findings.to_string().contains(reason), "{fault}: {findings:#}");
    }
}

#[test]
#[ignore = "needs curl and GNU date"]
fn state_that_outlives_an_attempt_is_caught() {
    let (server, shared) = (thinker(), tempfile::tempdir().unwrap());
    let mut project = service(&server, "shares");
    let harness = &mut project.experiment["systems"]["base"]["harness"];
    harness["command"].as_array_mut().unwrap().push(json!(shared.path()));
    harness["sandbox"] = json!({"type": "host"});
    let findings = project.abn("consistency abn.yaml --tasks 1 --concurrency 1 --json").json(1);
    assert_eq!(with("fail", &findings), ["attempts"], "{findings:#}");
}

#[test]
fn a_bare_model_is_checked_by_its_answer_and_an_outage_decides_nothing() {
    let steady = Scripted::start(|asked| Act::say(format!("Try {}. Answer: 5", asked.serial)));
    let findings = Project::new(&steady.base_url, 2).abn("consistency abn.yaml --json").json(0);
    assert_eq!(with("pass", &findings), ["retry", "restart"]);
    let fickle = Scripted::start(|asked| Act::say(asked.serial));
    let findings = Project::new(&fickle.base_url, 2).abn("consistency abn.yaml --json").json(1);
    assert_eq!(with("fail", &findings), ["retry", "restart"]);
    let down = Scripted::start(|asked| match asked.serial {
        0 => Act::error(400, "invalid", "no"),
        _ => right(asked),
    });
    let project = Project::new(&down.base_url, 2);
    project.abn("consistency abn.yaml --concurrency 1").says(3, &["ended as error"]);
}

#[test]
fn a_run_its_replay_and_its_probes_spend_from_one_cap() {
    // Each call costs a little over a tenth of a cent, so ten fit and eleven do not.
    let server = Scripted::start(|asked| right(asked).tokens(100));
    let mut project = Project::new(&server.base_url, 4);
    project.model()["max_output_tokens"] = json!(100);
    project.experiment["max_cost"] = json!(0.011);
    project.run(0);
    project.abn("corpus freeze abn.yaml a.corpus --system base").says(0, &[]);
    project.abn("replay abn.yaml a.corpus").says(0, &["share the cap", "have used $0.004"]);
    project.abn("consistency abn.yaml").says(3, &["the cap of $0.011 is reached"]);
    project.experiment["grid"]["repeats"] = json!(2);
    project.abn("run abn.yaml").says(3, &["the cap of $0.011 is reached"]);
    let calls = server.bill().calls;
    assert!((9..=10).contains(&calls), "{calls}");

    project.abn("run abn.yaml --fresh").says(0, &[]);
    assert_eq!(server.bill().calls, calls + 8);
}
