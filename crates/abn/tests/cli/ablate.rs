//! Ablations of abn's own loop and of outside systems, against a scripted model.

use abn_mock::{Act, Asked, Scripted};
use serde_json::{Value, json};

use crate::project::{Project, model, number, right};

const TASKS: u64 = 30;

/// The factors, interactions and parts of an upgrade that are shown to change quality.
fn shown(found: &Value) -> Vec<String> {
    shown_at(&found["cells"][0])
}

fn shown_at(found: &Value) -> Vec<String> {
    let kinds = ["alone", "interaction", "model", "harness"];
    let effects = found["effects"].as_array().unwrap().iter();
    let effects = effects.filter(|effect| kinds.iter().any(|kind| effect["kind"] == *kind));
    let effects = effects.filter(|effect| effect["quality"]["direction"] != "undecided");
    let words = |it: &Value| format!("{} {} {}", it["kind"], it["of"], it["quality"]["direction"]);
    effects.map(|effect| words(effect).replace('"', "")).collect()
}

/// An agent that talks with a user, and so has a loop but needs no sandbox.
fn talking(agent: &Scripted, user: &Scripted) -> Project {
    let mut project = Project::new(&agent.base_url, 0);
    project.tasks((0..TASKS).map(|n| json!({"input": format!("Task {n}."), "target": 7})));
    project.experiment["systems"]["base"]["harness"] = json!({
        "user": {"model": model(&user.base_url), "prompt": "You want a number."},
        "context_limit": 1000,
        "compaction": "summary",
    });
    project.experiment["grid"] = json!({});
    project.experiment["ablate"] = json!({});
    project
}

/// Asks the user before it answers. It may need its reasoning back, or a summary, or both in turn.
fn agent(needs_state: bool, needs_compaction: bool) -> Scripted {
    Scripted::start(move |asked| {
        let has = |text: &str| asked.body.to_string().contains(text);
        let mut act = if has("Write that summary") {
            Act::say("Half done.")
        } else if needs_compaction && asked.turn() == 0 {
            Act::say("Let me see. ".repeat(600) + "Shall I?").tokens(1800)
        } else if asked.turn() == 0 || asked.text() == "Go on from there." {
            Act::say("Shall I?")
        } else {
            Act::say(if needs_state && !has("signed") { 0 } else { 7 })
        };
        act.message["reasoning_details"] =
            json!([{"type": "reasoning.encrypted", "data": "signed"}]);
        act
    })
}

fn user() -> Scripted {
    Scripted::start(|asked| {
        Act::say(if asked.text().ends_with("Shall I?") { "Yes." } else { "###END###" })
    })
}

#[test]
fn the_built_in_design_finds_what_helps() {
    for (state, compaction, expected) in [
        (true, false, &["alone [state] higher"][..]),
        (false, true, &["alone [compaction] higher"]),
        (true, true, &["interaction [state,compaction] higher"]),
        (false, false, &[]),
    ] {
        let (agent, user) = (agent(state, compaction), user());
        let found = talking(&agent, &user).abn("ablate abn.yaml --json").json(0);
        assert_eq!(shown(&found), expected, "{found:#}");
        let arms = found["cells"][0]["arms"].as_array().unwrap().iter();
        assert_eq!(
            Vec::from_iter(arms.map(|arm| arm["system"].as_str().unwrap())).join(" "),
            "base/plain base/state-only base/compaction-only base base/default base/stateless"
        );
        assert_eq!(found["cells"][0]["inseparable"][0]["factors"], json!(["state", "compaction"]));
    }
}

fn with_headers(server: &Scripted) -> Project {
    let mut project = Project::new(&server.base_url, TASKS);
    let factor = |name: &str| json!({"with": {"headers": {name: "on"}}});
    project.experiment["ablate"] =
        json!({"factors": {"cache": factor("x-cache"), "memory": factor("x-memory")}});
    project
}

fn needs_memory(asked: &Asked) -> Act {
    if asked.headers.contains_key("x-memory") { right(asked) } else { Act::say(-1) }
}

#[test]
fn it_stops_at_the_cap_resumes_and_shares_its_arms_with_other_commands() {
    let server = Scripted::start(needs_memory);
    let mut project = with_headers(&server);
    project.experiment["max_cost"] = json!(0.005);
    project.abn("ablate abn.yaml --json").json(3);
    assert!(server.bill().calls > 0 && server.bill().usd() <= 0.005, "{:?}", server.bill());

    project.experiment["max_cost"] = json!(1);
    assert_eq!(shown(&project.abn("ablate abn.yaml --json").json(0)), ["alone [memory] higher"]);
    project.abn("ablate abn.yaml").says(0, &["On its own, memory raises quality by 1.000."]);
    let compared = project.abn("compare abn.yaml --baseline base --candidate base/all --json");
    assert_eq!(compared.json(0)["verdict"], "better");
    assert_eq!(server.bill().calls, 4 * TASKS);
}

#[test]
fn a_gain_that_the_old_model_gets_too_is_the_harnesss() {
    let server = Scripted::start(needs_memory);
    let mut project = with_headers(&server);
    let mut old = model(&server.base_url);
    old["name"] = json!("old");
    project.experiment["ablate"]["baseline_model"] = old;
    let found = project.abn("ablate abn.yaml --json").json(0);
    assert_eq!(shown(&found), ["alone [memory] higher", "harness [] higher"]);
    assert_eq!(number(&found["spent"]["calls"]), 6.0 * TASKS as f64);
}

#[test]
#[ignore = "needs bubblewrap"]
fn variables_and_arguments_reach_an_outside_agent() {
    let server = Scripted::start(right);
    let mut project = Project::new(&server.base_url, TASKS);
    project.write("agent.sh", r#"[ "$MEMORY$1" = 1--plan ] && tr -dc 0-9 || echo -1"#);
    project.experiment["systems"]["base"]["harness"] = json!({"command": ["sh", "agent.sh"]});
    project.experiment["ablate"] = json!({"factors": {
        "memory": {"with": {"env": {"MEMORY": "1"}}},
        "plan": {"with": {"args": ["--plan"]}},
    }});
    let found = project.abn("ablate abn.yaml --json --concurrency 4").json(0);
    assert_eq!(shown(&found), ["interaction [memory,plan] higher"]);
}

#[test]
fn a_mistaken_declaration_is_refused_before_any_call() {
    let server = Scripted::start(right);
    let mut project = Project::new(&server.base_url, 1);
    let with = |switches: Value| json!({"factors": {"a": {"with": switches}}});
    let header = json!({"with": {"headers": {"x-a": "1"}}});
    let mut warmer = model(&server.base_url);
    warmer["params"] = json!({"temperature": 1});
    for (ablate, phrase) in [
        (Value::Null, "declares no ablation"),
        (json!({}), "needs abn's own agent loop"),
        (json!({"system": "bass"}), "no system called `bass`"),
        (with(json!({"prompt": "Try harder. {{input}}"})), "unknown key `prompt`"),
        (with(json!({})), "the same with this factor and without"),
        (with(json!({"args": ["-v"]})), "`args` does nothing without a `command`"),
        (with(json!({"reasoning": "drop"})), "`reasoning` does nothing"),
        (with(json!({"tools": "bash", "compaction": "trim"})), "in the arm `base/all`"),
        (json!({"factors": {"a": header, "b": header}}), "`a` sets `headers.x-a` too"),
        (json!({"factors": {"a": header}, "baseline_model": warmer}), "which are locked"),
    ] {
        project.experiment["ablate"] = ablate;
        project.abn("ablate abn.yaml").says(2, &["abn.yaml:", phrase]);
    }
    assert_eq!(server.bill().requests, 0);
}

#[test]
fn each_cell_of_a_grid_is_ablated_at_its_own_budget() {
    let server = Scripted::start(|asked| needs_memory(asked).tokens(50));
    let mut project = with_headers(&server);
    project.experiment["name"] = json!("</script><b>");
    project.experiment["grid"] = json!({"output_tokens": [20, 100]});
    let found = project.abn("ablate abn.yaml --json --html a.html").json(0);
    assert!(shown_at(&found["cells"][0]).is_empty());
    assert_eq!(shown_at(&found["cells"][1]), ["alone [memory] higher"]);
    // Six effects, on three measures, in two cells.
    assert_eq!(found["cells"][1]["comparisons"], 36);
    assert_eq!(server.bill().calls, 4 * TASKS);
    project.abn("report abn.yaml --html report.html").says(0, &[]);
    for name in ["a.html", "report.html"] {
        let page = std::fs::read_to_string(project.path(name)).unwrap();
        assert!(page.contains(r#""label":"memory alone""#) && !page.contains("</script><b>"));
    }
}
