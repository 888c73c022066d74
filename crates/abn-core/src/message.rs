use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Protocol;
use crate::syntax::is_default;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub role: Role,
    pub text: String,
    /// `data:` or `https:` URLs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub images: Vec<String>,
    /// In an assistant's message.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tool_calls: Vec<ToolCall>,
    /// In a user's message: one for each call in the message before it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tool_results: Vec<ToolResult>,
    /// Sent in place of `text` and `tool_calls`. Set it to `None` to drop the reasoning state.
    #[serde(default, skip_serializing_if = "is_default")]
    pub verbatim: Option<Verbatim>,
}

impl Message {
    pub fn new(role: Role, text: impl Into<String>) -> Self {
        Self {
            role,
            text: text.into(),
            images: Vec::new(),
            tool_calls: Vec::new(),
            tool_results: Vec::new(),
            verbatim: None,
        }
    }

    pub fn from_results(tool_results: Vec<ToolResult>) -> Self {
        Self { tool_results, ..Self::new(Role::User, "") }
    }
}

/// An assistant's turn as the provider wrote it. Its reasoning is signed or encrypted, so the turn
/// goes back unchanged or not at all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verbatim {
    pub protocol: Protocol,
    /// Chat's message, Responses' output items, Anthropic's content blocks or Gemini's parts.
    pub items: Vec<Value>,
    /// The output tokens that it was billed as, which its opaque parts hide.
    pub tokens: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// A JSON Schema of an object.
    pub parameters: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Empty if the provider gave none.
    pub id: String,
    pub name: String,
    /// What the model wrote, which need not be valid JSON.
    pub arguments: String,
}

impl ToolCall {
    pub fn result(&self, text: impl Into<String>, is_error: bool) -> ToolResult {
        ToolResult { id: self.id.clone(), name: self.name.clone(), text: text.into(), is_error }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub id: String,
    pub name: String,
    pub text: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_error: bool,
}

/// A conversation that ends with the assistant asks the model to go on with that turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    System,
    User,
    Assistant,
}
