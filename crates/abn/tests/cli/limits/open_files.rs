use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use abn_mock::{Act, Scripted};
use serde_json::json;

use crate::project::{Project, Ran, right};

/// A command of abn's, after `ulimit` has been given `limit`.
fn limited(project: &Project, limit: &str, arguments: &str) -> Command {
    let abn = project.command(arguments);
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("ulimit {limit} && exec \"$0\" \"$@\"")]);
    shell.arg(abn.get_program()).args(abn.get_args()).current_dir(project.path(""));
    shell.env_remove("ABN_STORE");
    shell
}

fn run(project: &Project, limit: &str) -> Ran {
    limited(project, limit, "run abn.yaml --concurrency 200").output().unwrap().into()
}

fn slow_server() -> Scripted {
    Scripted::start(|asked| Act { delay: Duration::from_millis(100), ..right(asked) })
}

#[test]
fn a_low_soft_limit_is_raised_in_silence() {
    let server = slow_server();
    let ran = run(&Project::new(&server.base_url, 200), "-Sn 40");
    assert!(!ran.says(0, &[]).stderr.contains("may be open"));
    assert_eq!(server.bill().requests, 200);
}

#[test]
fn a_low_hard_limit_lowers_concurrency_and_loses_nothing() {
    let server = slow_server();
    let ran = run(&Project::new(&server.base_url, 200), "-n 160");
    ran.says(0, &["Only 160 files may be open, so concurrency is 32", "(`ulimit -Hn`) to 328"]);
    assert_eq!(server.bill().requests, 200);
}

#[test]
#[ignore = "needs bubblewrap"]
fn sandboxes_are_allowed_for() {
    let server = slow_server();
    let mut project = Project::new(&server.base_url, 60);
    project.experiment["systems"]["base"]["harness"] = json!({"tools": ["bash"]});
    run(&project, "-n 200").says(0, &["concurrency is 6."]);
    assert_eq!(server.bill().requests, 60);
}

#[test]
fn the_proxy_says_that_its_limit_is_low() {
    let project = super::project();
    let arguments = "proxy --listen 127.0.0.1:0 --upstream http://127.0.0.1:1/v1";
    let mut proxy = limited(&project, "-n 100", arguments).stderr(Stdio::piped()).spawn().unwrap();
    let first = BufReader::new(proxy.stderr.take().unwrap()).lines().next();
    proxy.kill().unwrap();
    proxy.wait().unwrap();
    assert!(first.unwrap().unwrap().contains("only 100 files may be open"));
}
