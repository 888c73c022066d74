//! Who may use the queue, and what a run refuses.

use std::process::Command;

use abn_mock::Scripted;
use serde_json::json;

use super::rig::{Process, Rig, keyed};
use crate::project::{Project, right};

#[test]
fn nothing_starts_without_a_cluster_key() {
    let mut project = Project::new("http://127.0.0.1:1/v1", 1);
    project.env.push(("ABN_CLUSTER_KEY".into(), "password".into()));
    for command in ["worker", "run abn.yaml"] {
        project
            .abn(&format!("{command} --temporal 127.0.0.1:1"))
            .says(2, &["ABN_CLUSTER_KEY", "openssl rand"]);
    }
}

#[test]
#[ignore = "needs Temporal"]
fn a_worker_does_nothing_for_a_run_with_another_key() {
    let server = Scripted::start(right);
    let (mut rig, project) = (Rig::start(), keyed(&server.base_url, 3));
    let worker = rig.worker("one");
    rig.env[0].1 = "another key, of at least 32 characters".into();
    let run = rig.run(&project, "");
    for process in [&worker, &run] {
        process.wait_for("another ABN_CLUSTER_KEY was turned away", 1);
    }
    assert_eq!(server.bill().requests, 0);
    let _fellow = rig.worker("two");
    assert!(!run.finish().says(0, &["Worker two has joined"]).stderr.contains("Worker one"));
}

#[test]
#[ignore = "needs Temporal"]
fn what_workers_cannot_do_stops_the_run_with_the_cause() {
    let server = Scripted::start(|_| abn_mock::Act::error(401, "invalid_api_key", "no"));
    let (mut rig, mut project) = (Rig::start(), keyed(&server.base_url, 3));
    let _worker = rig.worker("one");
    rig.run(&project, "").finish().says(3, &["on worker one", "HTTP 401"]);
    project.model()["api_key_env"] = json!("ABSENT_KEY");
    rig.run(&project, "").finish().says(3, &["on worker one", "ABSENT_KEY is not set"]);
    project.experiment["sandbox"] = json!({"read_only": "venv"});
    rig.run(&project, "").finish().says(2, &["venv is relative"]);
    rig.env.push(("TEMPORAL_NAMESPACE".into(), "absent".into()));
    rig.run(&project, "").finish().says(2, &["absent", "TEMPORAL_NAMESPACE"]);
}

#[test]
#[ignore = "needs Temporal, node and openssl"]
fn tls_certificates_and_the_api_key_are_all_used() {
    let server = Scripted::start(right);
    let (mut rig, project) = (Rig::start(), keyed(&server.base_url, 3));
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1";
    let leaf = "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false";
    for (name, more) in [("ca", ""), ("other", ""), ("leaf", leaf)] {
        let arguments =
            format!("{request} -subj /CN={name} -keyout {name}.key -out {name}.pem {more}");
        let made = Command::new("openssl")
            .args(arguments.split_whitespace())
            .current_dir(rig.path(""))
            .output();
        assert!(made.unwrap().status.success());
    }
    std::fs::write(rig.path("gateway.mjs"), include_str!("gateway.mjs")).unwrap();
    let arguments = ["gateway.mjs", &rig.port.to_string(), "open-sesame"];
    let gateway = Process::start(Command::new("node").args(arguments).current_dir(rig.path("")));
    gateway.wait_for("is open", 1);
    rig.address = format!("127.0.0.1:{}", gateway.read("out").split(' ').next().unwrap());

    let [ca, other, cert, key] = ["ca.pem", "other.pem", "leaf.pem", "leaf.key"]
        .map(|name| rig.path(name).display().to_string());
    let mut set = |name: &str, value: &str| {
        rig.env.push((format!("TEMPORAL_{name}"), value.into()));
        rig.run(&project, "")
    };
    set("API_KEY", "wrong").finish().says(2, &["https://127.0.0.1", "UnknownIssuer"]);
    set("TLS_SERVER_CA_CERT_PATH", &other).finish().says(2, &["UnknownIssuer"]);
    let anonymous = set("TLS_SERVER_CA_CERT_PATH", &ca).finish();
    assert!(!anonymous.says(2, &["cannot use Temporal"]).stderr.contains("unauthorized"));
    set("TLS_CLIENT_CERT_PATH", &cert).finish().says(2, &["TEMPORAL_TLS_CLIENT_KEY_PATH"]);
    set("TLS_CLIENT_KEY_PATH", &key)
        .finish()
        .says(2, &["Request unauthorized.", "TEMPORAL_API_KEY"]);
    let run = set("API_KEY", "open-sesame");
    let _worker = rig.worker("one");
    assert_eq!(run.finish().json(0)["cells"][0]["outcomes"]["passed"], 3);
}
