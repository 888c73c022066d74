//! Calls under TLS, and through a proxy.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use abn_mock::Scripted;
use serde_json::json;

use crate::project::{Project, right};

#[test]
#[ignore = "needs Python and openssl"]
fn calls_go_under_tls_and_through_proxies_and_a_strangers_certificate_is_refused() {
    let server = Scripted::start(right);
    let mut project = Project::new("", 20);
    for name in ["own", "other"] {
        let arguments = format!(
            "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN={name} -keyout {name}.key \
             -out {name}.pem -addext subjectAltName=DNS:model.test,IP:127.0.0.1 \
             -addext basicConstraints=CA:FALSE"
        );
        let mut openssl = Command::new("openssl");
        openssl.args(arguments.split_whitespace()).current_dir(project.path(""));
        assert!(openssl.output().unwrap().status.success());
    }
    let port = server.base_url.trim_end_matches("/v1").rsplit(':').next().unwrap();
    let mut front = Command::new("python3")
        .args(["-c", include_str!("network.py"), port, "own.pem", "own.key"])
        .current_dir(project.path(""))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let ports = BufReader::new(front.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let (secure, proxy) = ports.split_once(' ').unwrap();

    let mut run = |url: &str, trusted: &str, password: &str| {
        let proxy = format!("http://user:{password}@127.0.0.1:{proxy}");
        let variables = [
            ("SSL_CERT_FILE", trusted),
            ("SSL_CERT_DIR", ""),
            ("HTTP_PROXY", &proxy),
            ("HTTPS_PROXY", &proxy),
            ("NO_PROXY", "none.test"),
        ];
        project.env = variables.map(|(name, value)| (name.into(), value.into())).into();
        project.model()["base_url"] = json!(url);
        project.abn("run abn.yaml --fresh --json")
    };
    let direct = format!("https://127.0.0.1:{secure}/v1");
    for url in [&direct, "https://model.test/v1", "http://model.test/v1"] {
        assert_eq!(run(url, "own.pem", "secret").json(0)["cells"][0]["outcomes"]["passed"], 20);
    }
    run(&direct, "other.pem", "secret").says(3, &["cannot connect", "certificate"]);
    run("https://model.test/v1", "own.pem", "wrong").says(3, &["cannot connect", "proxy auth"]);
    drop(front.stdin.take());
    front.wait().unwrap();
}
