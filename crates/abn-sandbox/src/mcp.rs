//! A client for the tools of a Model Context Protocol server that runs in a sandbox, over stdio.

use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::time::timeout;

use crate::{Command, Error, Process, Running, Sandbox};

/// Listing and calling tools is the same in all of these. The first is offered.
const VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
const LARGEST_MESSAGE: usize = 16 << 20;
const MOST_PAGES: usize = 1000;

/// A running server. Dropping this kills it.
///
/// Calls wait as long as the server takes. One that is dropped, as by a timeout, leaves the client
/// fit for the next.
pub struct Mcp {
    stdin: DuplexStream,
    stdout: BufReader<DuplexStream>,
    /// Once the server has gone, why.
    running: Result<Running, McpError>,
    unsent: Vec<u8>,
    line: Vec<u8>,
    requests: u64,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct McpTool {
    pub name: String,
    pub description: Option<String>,
    pub input_schema: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct McpResult {
    /// Blocks of text, images and resources, as the server sent them.
    pub content: Vec<Value>,
    pub structured_content: Option<Value>,
    /// The tool ran and failed; the content says how.
    pub is_error: bool,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum McpError {
    #[error(transparent)]
    Sandbox(#[from] Error),
    /// The server is well, but turned the request down, as for an unknown tool.
    #[error("the MCP server refused: {message}")]
    Refused { code: i64, message: String },
    /// It ended or broke the protocol.
    #[error("the MCP server {0}")]
    Failed(String),
}

impl McpResult {
    /// What to show a model. A block that is not text leaves a note of its type.
    pub fn text(&self) -> String {
        if let (true, Some(data)) = (self.content.is_empty(), &self.structured_content) {
            return data.to_string();
        }
        let show =
            |block: &Value| match block["text"].as_str().or(block["resource"]["text"].as_str()) {
                Some(text) => text.to_owned(),
                None => format!(
                    "[{}]",
                    block["uri"].as_str().or(block["type"].as_str()).unwrap_or("unknown")
                ),
            };
        self.content.iter().map(show).collect::<Vec<_>>().join("\n")
    }
}

impl Mcp {
    pub async fn start(sandbox: &Sandbox, command: Command) -> Result<Self, McpError> {
        let Process { stdin, stdout, running } = sandbox.spawn(command);
        let stdout = BufReader::new(stdout);
        let mut server =
            Self { stdin, stdout, running: Ok(running), unsent: vec![], line: vec![], requests: 0 };
        let client = json!({"name": "abn", "version": env!("CARGO_PKG_VERSION")});
        let offer =
            json!({"protocolVersion": VERSIONS[0], "capabilities": {}, "clientInfo": client});
        let version = &server.request::<Value>("initialize", offer).await?["protocolVersion"];
        if !VERSIONS.iter().any(|known| version == known) {
            return Err(McpError::Failed(format!(
                "speaks version {version}, and abn speaks {}",
                VERSIONS.join(", ")
            )));
        }
        server.queue(json!({"method": "notifications/initialized"}));
        Ok(server)
    }

    pub async fn tools(&mut self) -> Result<Vec<McpTool>, McpError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Page {
            tools: Vec<McpTool>,
            next_cursor: Option<String>,
        }
        let (mut tools, mut params) = (vec![], json!({}));
        for _ in 0..MOST_PAGES {
            let page: Page = self.request("tools/list", params).await?;
            tools.extend(page.tools);
            match page.next_cursor {
                Some(cursor) => params = json!({"cursor": cursor}),
                None => return Ok(tools),
            }
        }
        Err(McpError::Failed(format!("lists more than {MOST_PAGES} pages of tools")))
    }

    pub async fn call(&mut self, tool: &str, arguments: &Value) -> Result<McpResult, McpError> {
        self.request("tools/call", json!({"name": tool, "arguments": arguments})).await
    }

    async fn request<T: DeserializeOwned>(
        &mut self,
        method: &str,
        params: Value,
    ) -> Result<T, McpError> {
        self.running.as_ref().map_err(Clone::clone)?;
        self.requests += 1;
        self.queue(json!({"id": self.requests, "method": method, "params": params}));
        loop {
            let mut message = self.receive().await?;
            let id = &message["id"];
            // A server that cannot parse a request answers it with a null id.
            let ours = *id == self.requests || message.get("id") == Some(&Value::Null);
            if let Some(asked) = message["method"].as_str() {
                // abn declares no capabilities, so a ping is all that it has to answer.
                match asked {
                    _ if id.is_null() => {}
                    "ping" => self.queue(json!({"id": id, "result": {}})),
                    _ => self.queue(
                        json!({"id": id, "error": {"code": -32601, "message": "Method not found"}}),
                    ),
                }
            } else if ours && let Some(error @ Value::Object(_)) = message.get("error") {
                return Err(McpError::Refused {
                    code: error["code"].as_i64().unwrap_or_default(),
                    message: error["message"].as_str().unwrap_or_default().to_owned(),
                });
            } else if *id == self.requests {
                return serde_json::from_value(message["result"].take()).map_err(|error| {
                    McpError::Failed(format!("gave a bad answer to {method}: {error}"))
                });
            }
        }
    }

    fn queue(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.unsent.extend(format!("{message}\n").bytes());
    }

    /// The next message. It writes and reads together, as a server may do either first.
    async fn receive(&mut self) -> Result<Value, McpError> {
        loop {
            if self.line.len() > LARGEST_MESSAGE || self.unsent.len() > LARGEST_MESSAGE {
                let error = McpError::Failed("exchanged a message of more than 16 MB".into());
                self.running = Err(error.clone());
                return Err(error);
            }
            let mut bounded =
                (&mut self.stdout).take((LARGEST_MESSAGE + 1 - self.line.len()) as u64);
            tokio::select! {
                written = self.stdin.write(&self.unsent), if !self.unsent.is_empty() => {
                    self.unsent.drain(..written.unwrap_or(self.unsent.len()));
                }
                read = bounded.read_until(b'\n', &mut self.line) => {
                    if self.line.ends_with(b"\n") {
                        // Servers do print stray lines, and other clients pass over them too.
                        if let Ok(message) = serde_json::from_slice(&std::mem::take(&mut self.line)) {
                            return Ok(message);
                        }
                    } else if !matches!(read, Ok(1..)) {
                        return Err(self.post_mortem().await);
                    }
                }
            }
        }
    }

    async fn post_mortem(&mut self) -> McpError {
        let closed = McpError::Failed("closed its output".into());
        let error = match std::mem::replace(&mut self.running, Err(closed.clone())) {
            Ok(running) => match timeout(Duration::from_secs(5), running.wait()).await {
                Ok(Ok(output)) => {
                    let last = &output.stderr[output.stderr.len().saturating_sub(2000)..];
                    McpError::Failed(
                        format!("{}\n{}", output.ending, String::from_utf8_lossy(last))
                            .trim()
                            .into(),
                    )
                }
                Ok(Err(error)) => error.into(),
                Err(_) => closed,
            },
            Err(error) => error,
        };
        self.running = Err(error.clone());
        error
    }
}
