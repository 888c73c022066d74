//! A whole system as the shadow.

use super::*;

fn with_system(primary: &Scripted, project: &Project, flags: &str) -> Proxy {
    Proxy::start(project, &primary.base_url, &format!("--shadow abn.yaml --sample 1 {flags}"))
}

fn records(project: &Project) -> Vec<Value> {
    let lines = project.abn("traffic --records").stdout;
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn wait_for_answers(project: &Project, count: usize) {
    wait_until(|| {
        records(project).iter().filter(|it| it["error"] != "unanswered").count() == count
    });
}

#[test]
fn a_system_gets_the_conversation_under_its_own_prompt_and_leaves_no_transcript() {
    let primary = Scripted::start(|asked| match wanted(asked) {
        9 => Act::call("pay", json!({})),
        _ => right(asked),
    });
    let shadow = Scripted::start(|asked| {
        assert_eq!(asked.messages()[0]["content"], "New rules.");
        assert_eq!(asked.messages().len(), 2);
        assert!(!format!("{asked:?}").contains("callers"));
        if wanted(asked) == 1 { Act::say("confidential") } else { right(asked) }
    });
    let mut project = Project::new(&shadow.base_url, 0);
    project.experiment["systems"]["base"]["harness"] = json!({"system": "New rules."});
    let proxy = with_system(&primary, &project, "--max-cost 1");
    for n in [9, 0, 1, 2] {
        let mut body = question(n);
        body["messages"]
            .as_array_mut()
            .unwrap()
            .insert(0, json!({"role": "system", "content": "Old."}));
        rest(send(&proxy.address, CHAT, "authorization: Bearer callers\r\n", &body.to_string()));
    }
    wait_for_answers(&project, 3);
    assert_eq!(proxy.stop(), json!({"it is a step of the caller's own tool loop": 1}));
    let summary = project.abn("traffic --json").json(0);
    assert_eq!(json!([summary["agreed"], summary["differences"]]), json!([2, {"text": 1}]));
    assert!((number(&summary["spent"]["usd"]) - shadow.bill().usd()).abs() < 1e-12);
    assert_eq!(summary["shadow"]["usd"], summary["spent"]["usd"]);
    assert!(!is_on_disk(&project, "confidential") && !is_on_disk(&project, "Say 1"));

    project.experiment["systems"]["base"]["harness"] = json!({"system": "Newer rules."});
    let again = format!(
        "proxy --listen 127.0.0.1:0 --upstream {} --shadow abn.yaml --max-cost 1",
        primary.base_url
    );
    project.abn(&again).says(2, &["start another recording"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn its_tools_reach_nothing_and_each_of_its_calls_counts() {
    let (primary, (bank, _)) = (Scripted::start(right), by_hand());
    let charge =
        format!("echo > /dev/tcp/127.0.0.1/{} || echo 0", bank.local_addr().unwrap().port());
    let shadow = Scripted::start(move |asked| match asked.turn() {
        0 => Act::call("bash", json!({"command": format!("({charge}) 2>/dev/null")})),
        _ => Act::say(asked.text()),
    });
    let mut project = Project::new(&shadow.base_url, 0);
    project.experiment["systems"]["base"]["harness"] = json!({"tools": ["bash"]});
    let proxy = with_system(&primary, &project, "--max-calls 3");
    for copies in 1..=2 {
        proxy.ask(&question(0));
        wait_for_answers(&project, copies);
    }
    proxy.ask(&question(0));
    assert_eq!(proxy.stop(), json!({"the cap was reached": 1}));

    let [whole, stopped] = &records(&project)[..] else { panic!("there are not two records") };
    assert_eq!(
        json!([whole["difference"], whole["shadow"]["turns"], whole["shadow"]["tool_calls"]]),
        json!([null, 2, 1])
    );
    assert_eq!((&stopped["error"], shadow.bill().calls), (&json!("stopped"), 3));
    bank.set_nonblocking(true).unwrap();
    assert!(bank.accept().is_err());
}

#[test]
#[ignore = "needs bubblewrap"]
fn an_outside_agent_that_hangs_or_crashes_holds_up_nobody() {
    let primary = Scripted::start(right);
    let mut project = Project::new(&primary.base_url, 0);
    project.write(
        "agent.sh",
        "n=$(tr -dc 0-9); case $n in 0) echo 0;; 1) exit 1;; *) sleep 600;; esac",
    );
    project.experiment["systems"]["base"]["harness"] = json!({"command": ["sh", "agent.sh"]});
    let proxy = with_system(&primary, &project, "--max-calls 9");
    for n in [2, 0, 1] {
        assert!(proxy.ask(&question(n)).contains(&format!(r#""content":"{n}""#)));
    }
    wait_for_answers(&project, 2);
    proxy.stop();
    let summary = project.abn("traffic --json").json(0);
    assert_eq!(json!([summary["agreed"], summary["differences"]]), json!([1, {"crash": 1}]));
    assert_eq!(summary["errors"], json!({"unanswered": 1}));
}

#[test]
fn a_system_that_could_touch_the_world_is_refused() {
    let server = Scripted::start(right);
    let command = format!(
        "proxy --listen 127.0.0.1:0 --upstream {} --shadow abn.yaml --max-calls 1",
        server.base_url
    );
    for (key, value, phrase) in [
        ("harness", json!({"tools": "bash", "sandbox": {"network": true}}), "no side effects"),
        ("harness", json!({"tools": "bash", "sandbox": {"type": "host"}}), "no side effects"),
        ("grid", json!({"agents": [1, 2]}), "one agent under one budget"),
    ] {
        let mut project = Project::new(&server.base_url, 0);
        project.experiment["systems"]["base"][key] = value;
        project.abn(&command).says(2, &["abn.yaml:", phrase]);
    }
    let project = Project::new(&server.base_url, 0);
    project.abn(&format!("{command} --shadow-system other")).says(2, &["one of: base"]);
    project.abn(&format!("{command} --shadow-model other")).says(2, &["come from its file"]);
}
