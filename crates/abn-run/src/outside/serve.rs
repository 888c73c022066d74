//! Runs the harness's tools for an outside agent, so that their results can be recorded and replayed.

use std::time::Instant;

use abn_core::{Ending, ToolCall, ToolRun};
use abn_models::Raw;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::Mutex;

use super::proxy::Proxy;
use crate::tools::{Played, Tools};

pub const TOOLS: &str = "/abn/tools";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wanted {
    name: String,
    /// That of the model's call, if it asked for this.
    #[serde(default)]
    id: String,
    #[serde(default)]
    arguments: Map<String, Value>,
}

impl Proxy<'_, '_> {
    /// `None` if the agent is being stopped.
    pub async fn run_tool(&self, body: &[u8], tools: &Mutex<&mut Tools<'_>>) -> Option<Raw> {
        let call = match serde_json::from_slice(body) {
            Ok(Wanted { name, id, arguments }) => {
                ToolCall { id, name, arguments: Value::from(arguments).to_string() }
            }
            Err(error) => {
                return Some(self.refuse(400, format!("this is not a tool call: {error}")));
            }
        };
        let mut tools = tools.lock().await;
        if self.books.borrow().is_over() {
            return None;
        }
        let start = Instant::now();
        let (result, has_diverged) = match tools.play(&call) {
            Some(Played { result, has_diverged }) => (Ok(result), has_diverged),
            None => (tools.call_whole(&call, self.scene.tool_timeout()).await, false),
        };
        self.update(|books| {
            let result = result.map_err(|lost| books.stop(lost)).ok()?;
            let body = json!({"output": result.text, "is_error": result.is_error}).to_string();
            books.grow(call.arguments.len() + body.len());
            let seconds = start.elapsed().as_micros() as f64 / 1e6;
            let run = books.tools.served(ToolRun { seconds, ..ToolRun::new(call, result) });
            books.recorder.add_tool(run);
            if has_diverged {
                books.stop(Ending::Diverged);
            }
            (!books.is_over()).then_some(Raw { status: 200, is_stream: false, body })
        })
    }
}
