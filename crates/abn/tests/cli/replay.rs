//! Corpora, replays, perturbations and consistency checks.

mod consistency;
mod corpus;
mod perturb;
mod reasoning;

use std::fs;

use abn_mock::{Act, Asked, Scripted};
use serde_json::{Value, json};

use crate::project::{Project, wanted};

/// The number that the conversation began by asking for.
fn first_wanted(asked: &Asked) -> u64 {
    let mut opening = asked.clone();
    opening.body["messages"] = json!([asked.messages()[0]]);
    wanted(&opening)
}

/// Looks the number up, and says what the tool gave. The model `curious` looks up another one on
/// odd tasks, `clumsy` first calls a tool that is not there, and `twice` looks twice.
fn looker() -> Scripted {
    Scripted::start(|asked| {
        let (n, name) = (first_wanted(asked), asked.body["model"].as_str().unwrap());
        match (name, asked.turn()) {
            ("curious", 0) if n % 2 == 1 => Act::call("look", json!({"n": n + 100})),
            ("clumsy", 0) => Act::call("peek", json!({})),
            (_, 0) | ("clumsy" | "twice", 1) => Act::call("look", json!({"n": n})),
            _ => Act::say(asked.text()),
        }
    })
}

fn tool(project: &mut Project) -> &mut Value {
    &mut project.experiment["systems"]["base"]["harness"]["tools"][0]
}

/// Four tasks, run once and frozen. The live tool has broken since, and gives 99.
fn recorded(server: &Scripted) -> Project {
    let mut project = Project::new(&server.base_url, 4);
    let look = json!({"name": "look", "run": "tr -dc 0-9"});
    project.experiment["systems"]["base"]["harness"] = json!({"tools": [look]});
    project.run(0);
    project.abn("corpus freeze abn.yaml a.corpus --system base").says(0, &["4 tool calls"]);
    project.experiment["tasks"] = json!([{"file": "a.corpus"}]);
    tool(&mut project)["run"] = json!("echo 99");
    project
}

fn counts(replayed: &Value) -> [u64; 5] {
    let of = |key| replayed["systems"]["base"][key].as_u64().unwrap();
    ["same", "departed", "diverged", "errors", "passed"].map(of)
}

#[test]
#[ignore = "needs bubblewrap"]
fn recorded_results_stand_in_for_the_tools_and_live_ones_show_what_changed() {
    let server = looker();
    let project = recorded(&server);
    assert_eq!(counts(&project.abn("replay abn.yaml --json").json(0)), [4, 0, 0, 0, 4]);
    assert_eq!(server.bill().calls, 16, "a replay is bought, and is not the recording again");

    let live = project.abn("replay abn.yaml a.corpus --live --json").json(0);
    assert_eq!(counts(&live), [0, 4, 0, 0, 0]);
    let first = &live["systems"]["base"]["departures"][0];
    assert_eq!((&first["kind"], &first["recorded"]), (&json!("result"), &json!("look gave 0")));
    project.abn("replay abn.yaml --live").says(0, &["`t0` departed at step 1", "look gave 99"]);
    assert_eq!(
        project.abn("report test-replay --json").json(0)["cells"][0]["outcomes"]["failed"],
        4
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn an_unrecorded_call_diverges_which_is_no_failure_no_pass_and_bought_once() {
    let server = looker();
    let mut project = recorded(&server);
    project.experiment["systems"]["old"] = project.experiment["systems"]["base"].clone();
    project.model()["name"] = json!("curious");
    let cell = project.run(3)["cells"][0].take();
    assert_eq!(
        cell["outcomes"],
        json!({"passed": 2, "failed": 0, "refused": 0, "limit": 0, "error": 2})
    );
    assert_eq!(cell["quality"]["mean"], 1.0);

    let bill = server.bill();
    project.abn("run abn.yaml").says(3, &["2 of the attempts diverged"]);
    let replayed = project.abn("replay abn.yaml --json").json(3);
    assert_eq!((counts(&replayed), server.bill()), ([2, 0, 2, 0, 2], bill));
    assert_eq!(replayed["systems"]["base"]["departures"][0]["replayed"], r#"look {"n":101}"#);
    for check in ["--baseline old --margin 0.3", "--no-new-failures high", "--min-pass-rate 0.6"] {
        project.abn(&format!("gate test --candidate base {check}")).says(3, &[]);
    }

    tool(&mut project)["stub"] = json!("echo $(( $(tr -dc 0-9) - 100 ))");
    assert_eq!(counts(&project.abn("replay abn.yaml --json").json(0)), [2, 2, 0, 0, 4]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_malformed_or_repeated_call_is_the_agents_own_doing() {
    let server = looker();
    let mut project = recorded(&server);
    for name in ["clumsy", "twice"] {
        project.model()["name"] = json!(name);
        assert_eq!(
            counts(&project.abn("replay abn.yaml --json").json(0)),
            [0, 4, 0, 0, 4],
            "{name}"
        );
    }
}

#[test]
#[ignore = "needs bubblewrap and curl"]
fn an_outside_agent_gets_the_recorded_results_seed_and_time() {
    let server = Scripted::start(|_| Act::say(""));
    let mut project = Project::new(&server.base_url, 2);
    let agent = |arguments: &str| {
        let call = format!(r#"{{"name": "draw", "arguments": {arguments}}}"#);
        format!("echo $ABN_SEED $ABN_TIME; curl -sd '{call}' \"$ABN_TOOLS_URL\"")
    };
    project.write("agent.sh", agent("{}"));
    let tools = json!([{"name": "draw", "run": "date +%N"}]);
    project.experiment["systems"]["base"]["harness"] =
        json!({"command": ["sh", "agent.sh"], "tools": tools});
    project.experiment["graders"] =
        json!({"type": "regex", "pattern": r#"^\d+ 2\S+Z\s.*"output":"\d+"#});
    assert_eq!(project.run(0)["cells"][0]["outcomes"]["passed"], 2);
    project.abn("corpus freeze abn.yaml a.corpus --system base").says(0, &["2 tool calls"]);
    std::thread::sleep(std::time::Duration::from_secs(1));

    assert_eq!(counts(&project.abn("replay abn.yaml a.corpus --json").json(0)), [2, 0, 0, 0, 2]);
    // A repeat with the same seed would be a copy.
    project.experiment["grid"]["repeats"] = json!(2);
    assert_eq!(counts(&project.abn("replay abn.yaml a.corpus --json").json(0)), [2, 2, 0, 0, 4]);
    project.write("agent.sh", agent(r#"{"again": true}"#));
    assert_eq!(counts(&project.abn("replay abn.yaml a.corpus --json").json(3)), [0, 0, 4, 0, 0]);

    project.experiment["systems"]["base"]["harness"]["tools"] = json!([]);
    project.abn("replay abn.yaml a.corpus").says(2, &["runs its own tools", "ABN_TOOLS_URL"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_replay_that_could_not_be_fair_is_refused() {
    let server = looker();
    let mut project = recorded(&server);
    project.abn("replay abn.yaml tasks.jsonl").says(2, &["has a recording to replay"]);
    project.abn("replay abn.yaml --system other").says(2, &["no system `other`", "it has: base"]);
    project.experiment["graders"] = json!({"type": "file", "path": "out"});
    project.abn("run abn.yaml").says(2, &["recorded tool results do not change"]);
    project.experiment["tasks"][0]["tool_results"] = json!("live");
    project.run(0);
    assert!(fs::read_to_string(project.path("a.corpus")).unwrap().contains(r#""output":"3""#));
}
