//! Experiments on real models.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;

use crate::project::{Project, number};

/// One of llama-server's own counters.
fn counter(base_url: &str, name: &str) -> f64 {
    let host = base_url.trim_start_matches("http://").trim_end_matches("/v1");
    let mut connection = TcpStream::connect(host).unwrap();
    write!(connection, "GET /metrics HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n")
        .unwrap();
    let mut metrics = String::new();
    connection.read_to_string(&mut metrics).unwrap();
    let line = metrics.lines().find_map(|line| line.strip_prefix(&format!("llamacpp:{name} ")));
    line.unwrap_or_else(|| panic!("no {name} in {metrics}")).parse().unwrap()
}

#[test]
#[ignore = "needs llama-server with --metrics at ABN_LLAMA_URL, to itself"]
fn tokens_equal_llama_servers_own_count() {
    let base_url = std::env::var("ABN_LLAMA_URL").expect("ABN_LLAMA_URL");
    let counters =
        || ["prompt_tokens_total", "tokens_predicted_total"].map(|name| counter(&base_url, name));
    for stream in [false, true] {
        let mut project = Project::new(&base_url, 6);
        project.model()["stream"] = json!(stream);
        project.experiment["grid"] = json!({"agents": [1, 2], "output_tokens": [8, 24]});
        let before = counters();
        let spent = &project.abn("run abn.yaml --json --concurrency 4").json(0)["spent"];
        let after = counters();
        // The server counts only the input that it had to evaluate.
        let fresh_input = number(&spent["input_tokens"]) - number(&spent["cached_input_tokens"]);
        assert_eq!(
            [fresh_input, number(&spent["output_tokens"])],
            [after[0] - before[0], after[1] - before[1]]
        );
        assert!(spent["calls"] == 12 && fresh_input > 0.0);
    }
}

#[test]
#[ignore = "needs two models from Hugging Face"]
fn the_demo_shows_what_voting_buys() {
    let project = Project::new("", 0);
    let report = project.abn("demo --json").json(0);
    let cells = report["cells"].as_array().unwrap();
    let total = |agents: u64| -> f64 {
        cells
            .iter()
            .filter(|cell| cell["agents"] == agents)
            .map(|cell| number(&cell["quality"]["mean"]))
            .sum()
    };
    assert!(cells.len() == 8 && total(1) > 0.5 && total(10) > total(1), "{report}");
    assert!(cells.iter().all(|cell| number(&cell["per_trial"]["flops"]) > 0.0));
    assert!(project.path("abn-demo/report.html").exists());
    project.abn("demo").says(0, &["FLOPs", "Reusing"]);
}
