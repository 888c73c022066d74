//! Reading Harbor task folders.

use std::os::unix::fs::symlink;

use abn_core::TaskRow;
use serde_json::json;

use crate::Folder;
use crate::worlds::texts;

const OFFLINE: &str = "[environment]\nnetwork_mode = 'no-network'\n";

fn with_task(folder: Folder, name: &str, toml: &str) -> Folder {
    let path = |file: &str| format!("set/{name}/{file}");
    folder
        .with(&path("task.toml"), toml)
        .with(&path("instruction.md"), "<!-- a CANARY -->\n# canary 2\n\n# Do it\n{{ now }}\n")
        .with(&path("environment/Dockerfile"), "FROM one\nUSER builder\nFROM two\n")
        .with(&path("tests/test.sh"), "test")
}

fn task(toml: &str) -> Folder {
    with_task(Folder::new(), "a", toml)
}

/// `keys` go in the entry, and `top` at the top level.
fn read(folder: &Folder, keys: &str, top: &str) -> Result<Vec<TaskRow>, String> {
    let system =
        "{model: {provider: openai, name: m}, harness: {tools: [bash, {mcp: \"serve 'a b'\"}]}}";
    let experiment =
        format!("name: t\ntasks: [{{file: set, {keys}}}]\nsystems: {{s: {system}}}\n{top}");
    folder.read(&experiment).and_then(|file| file.tasks()).map_err(|error| folder.message(&error))
}

#[test]
fn old_and_new_keys_give_the_same_task() {
    let common = "[agent]\ntimeout_sec = 90\n[metadata]\ncategory = 'files'\ntags = ['x']\ndifficulty = 'easy'\n\
        expert_time_estimate_min = 7.5\nmade = 2026-01-01\n[environment]\nworkdir = '/app'\ncpus = 1\ngpus = 0\ndocker_image = 'img'";
    let old = format!(
        "version = '1.0'\n{common}\nmemory = '2G'\nstorage = '10G'\nallow_internet = false"
    );
    let new = format!(
        "\u{feff}schema_version = '1.4'\r\n{common}\nmemory_mb = 2048\nstorage_mb = 10240\nnetwork_mode = 'no-network'"
    );
    for toml in [old, new] {
        let row =
            read(&task(&toml).with("set/a/solution/solve.sh", "solve"), "", "").unwrap().remove(0);
        assert_eq!(
            json!(row.task),
            json!({"id": "a", "group": "files", "tags": ["easy", "x"], "human_minutes": 7.5})
        );
        assert_eq!(row.input[0].text, "# Do it\n{{ now }}\n");
        assert_eq!(
            json!((&row.setting().sandbox, row.setting().time_limit)),
            json!([{"image": "img", "workdir": "/app", "memory": "2GB", "disk": "10GB"}, "1m 30s"])
        );
        assert!(row.setting().files.is_empty());
        assert_eq!(
            texts(&row.hidden.unwrap().solution.script.unwrap().0),
            json!({"solve.sh": "solve"})
        );
    }
}

#[test]
fn what_is_not_supported_is_refused_by_name_and_can_be_left_out() {
    let toml = |more: &str| ("task.toml", format!("{OFFLINE}{more}"));
    let file = |name, text: &str| (name, text.to_owned());
    for ((name, text), feature) in [
        (toml("gpus = 1"), "`environment.gpus`"),
        (toml("os = 'windows'"), "`environment.os`"),
        (toml("new_key = 'x'"), "`environment.new_key`"),
        (toml("mcp_servers = [{name = 'far', url = 'x'}]"), "not on stdio (`far`)"),
        (toml("[agent]\nuser = 1000"), "`agent.user`"),
        (toml("[agent]\nnetwork_mode = 'allowlist'"), "allowed hosts"),
        (toml("[verifier]\nnetwork_mode = 'public'"), "another `network_mode`"),
        (toml("[verifier]\nenvironment_mode = 'separate'"), "`verifier.environment_mode`"),
        (toml("[verifier.environment]"), "`verifier.environment`"),
        (toml("[[steps]]\nname = 'one'\nagent.user = 'app'"), "`steps.agent.user`"),
        (toml("[[steps]]\nname = 'one'\nverifier.network_mode = 'public'"), "for a step"),
        (file("environment/docker-compose.yaml", ""), "docker-compose.yaml"),
        (file("environment/Dockerfile", "FROM a\nUSER app"), "`USER`"),
        (file("environment/Dockerfile", "FROM a\nENTRYPOINT [\"up\"]"), "`ENTRYPOINT`"),
        (file("tests/.harborignore", "*"), ".harborignore"),
    ] {
        let folder = with_task(task(OFFLINE), "b", OFFLINE).with(&format!("set/b/{name}"), text);
        let message = read(&folder, "", "").unwrap_err();
        assert!(
            message.starts_with("set/b/task.toml: this task uses") && message.contains(feature),
            "{message}"
        );
        let fix = message.rsplit('`').nth(1).unwrap();
        assert_eq!(read(&folder, fix, "").unwrap().len(), 1);
    }
}

#[test]
fn a_step_takes_the_tasks_agent_time_but_not_its_test_time() {
    let toml = format!(
        "{OFFLINE}[agent]\ntimeout_sec = 9\n[verifier]\ntimeout_sec = 8\n[[steps]]\nname = 'x'\nmin_reward = {{style = 1}}\n[[steps]]\nname = 'y'"
    );
    let folder = task(&toml).with("set/a/steps/x/instruction.md", "First.");
    assert!(read(&folder, "", "").unwrap_err().contains("no `steps/y/instruction.md`"));
    let folder = folder.with("set/a/steps/y/instruction.md", "Second.");
    assert!(read(&folder, "prompt: 'Do {{ input }}'", "").unwrap_err().contains("first step"));
    let row = read(&folder, "", "").unwrap().remove(0);
    let leg = &row.setting().course.as_ref().unwrap().legs[0];
    assert_eq!(
        json!([
            row.input[0].text,
            row.setting().time_limit,
            leg.time_limit,
            leg.test_time,
            leg.min_rewards
        ]),
        json!(["First.", null, "9s", "10m", {"style": 1.0}])
    );
}

#[test]
fn the_network_needs_both_the_task_and_the_user() {
    let network = |toml, keys, top| {
        read(&task(toml), keys, top).map(|rows| rows[0].setting().sandbox.network)
    };
    let allowed = "sandbox: {network: true}";
    assert!(network("", "", "").unwrap_err().contains("expects the network"));
    assert_eq!(network("", allowed, ""), Ok(true));
    assert_eq!(network("", "sandbox: {network: false}", ""), Ok(false));
    assert_eq!(network(OFFLINE, allowed, ""), Ok(false));
    assert!(network(OFFLINE, "", allowed).unwrap_err().contains("must run without the network"));
}

#[test]
fn a_host_variable_is_given_only_if_it_is_listed() {
    let folder = task(&format!("{OFFLINE}env = {{A = '${{PATH:-none}}', B = 'x${{PATH}}'}}"));
    let env = |top| read(&folder, "", top).map(|rows| json!(rows[0].setting().sandbox.env));
    assert_eq!(env(""), Ok(json!({"A": "none", "B": "x${PATH}"})));
    assert_eq!(env("sandbox: {pass_env: PATH}").unwrap()["A"], std::env::var("PATH").unwrap());
    for table in ["environment", "verifier"] {
        let folder = task(&format!("{OFFLINE}[{table}.env]\nA = '${{PATH}}'"));
        assert!(read(&folder, "", "").unwrap_err().contains("asks for your variable `PATH`"));
    }
}

#[test]
fn every_system_must_start_the_tasks_servers() {
    let with_server = |argument: &str| {
        let server = format!(
            "{{name = 'm', transport = 'stdio', command = 'serve', args = ['{argument}']}}"
        );
        read(&task(&format!("{OFFLINE}mcp_servers = [{server}]")), "", "")
    };
    assert!(with_server("a b").is_ok());
    assert!(with_server("$(c)").unwrap_err().contains(r#"add `{mcp: "serve '$(c)'"}`"#));
}

#[test]
fn no_link_leads_out_of_a_task() {
    for name in ["instruction.md", "solution", "tests/key"] {
        let folder = task(OFFLINE).with("private", "secret");
        let link = folder.0.path().join("set/a").join(name);
        let _ = std::fs::remove_file(&link);
        symlink(folder.0.path().join("private"), link).unwrap();
        assert!(read(&folder, "", "").unwrap_err().contains(" out of "), "{name}");
    }
}

#[test]
fn mistakes_name_their_file_and_line() {
    let message = |folder: Folder| read(&folder, "", "").unwrap_err();
    assert!(message(task("\n[agent]\ntimeout_sec = 'long'")).starts_with("set/a/task.toml:3: "));
    assert!(message(task(&format!("{OFFLINE}[agent]\ntimeout_sec = -1"))).contains("above 0"));
    assert!(
        message(Folder::new().with("set/a/task.toml", "")).starts_with("set/a/instruction.md: ")
    );
    assert!(message(Folder::new().with("set/notes.md", "")).contains("has a task.toml"));
    assert!(message(Folder::new()).contains("there is no file set"));
}

#[test]
fn filters_and_fields_read_the_metadata() {
    let level = |level: &str| {
        format!("[task]\nname = 'org/{level}'\n[metadata]\ndifficulty = '{level}'\n{OFFLINE}")
    };
    let folder = with_task(task(&level("easy")), "b", &level("hard"));
    let keys = "filter: {metadata.difficulty: hard}, fields: {tier: metadata.difficulty}";
    let rows = read(&folder, keys, "").unwrap();
    assert_eq!(
        json!([&rows[0].task.id, &rows[0].task.tier, rows.len()]),
        json!(["org/hard", "hard", 1])
    );
    assert!(rows[0].setting().sandbox.build.as_ref().unwrap().ends_with("set/b/environment"));
}
