use abn_sandbox::{Mcp, McpError};

use crate::*;

async fn serve(sandbox: &Sandbox, script: &str) -> Mcp {
    Mcp::start(sandbox, Command::new(["python3", "-c", script])).await.unwrap()
}

pub async fn tools_are_paged_and_called(kind: &str) {
    let sandbox = start(kind).await;
    let mut server = serve(&sandbox, include_str!("paged_server.py")).await;
    let tools = server.tools().await.unwrap();
    assert_eq!(tools.iter().map(|tool| &tool.name).collect::<Vec<_>>(), ["t0", "t1", "t2"]);
    let nothing = json!({});
    let unknown = server.call("unknown", &nothing).await;
    assert!(matches!(unknown, Err(McpError::Refused { code: -32602, .. })));
    let slow = tokio::time::timeout(Duration::from_millis(20), server.call("slow", &nothing));
    assert!(slow.await.is_err());
    let text = "two\nlines ".repeat(50_000);
    assert!(server.call("echo", &json!({"text": text})).await.unwrap().text() == text);
}

pub async fn a_broken_server_is_explained(kind: &str) {
    let sandbox = start(kind).await;
    for (tool, cause) in [("crash", "status 1\nlost my database"), ("huge", "more than 16 MB")] {
        let mut server = serve(&sandbox, include_str!("paged_server.py")).await;
        for _ in 0..2 {
            let error = server.call(tool, &json!({})).await.unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
    let missing = Mcp::start(&sandbox, Command::new(["no-such-server"])).await;
    assert!(missing.err().unwrap().to_string().contains("no-such-server"));
}

#[tokio::test]
#[ignore = "needs bubblewrap, and ABN_PYTHON: the python of a venv with the `mcp` package"]
async fn the_official_server_works_from_a_venv() {
    let python = env::var("ABN_PYTHON").expect("ABN_PYTHON");
    let venv = Path::new(&python).ancestors().nth(2);
    let sandbox = start_with("bubblewrap", json!({"read_only": venv})).await;
    let mut server = serve(&sandbox, include_str!("official_server.py")).await;
    let tools = server.tools().await.unwrap();
    assert_eq!(tools[0].input_schema["required"], json!(["a", "b"]));
    let result = server.call("divide", &json!({"a": 3, "b": 2})).await.unwrap();
    assert_eq!((&*result.text(), result.is_error), ("1.5", false));
    assert_eq!(sandbox.read("result").await.unwrap().unwrap(), b"1.5");
    assert!(server.call("divide", &json!({"a": 3, "b": 0})).await.unwrap().is_error);
}
