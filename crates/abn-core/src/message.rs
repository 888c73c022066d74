use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::syntax::is_default;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub role: Role,
    pub text: String,
    /// `data:` or `https:` URLs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub images: Vec<String>,
}

impl Message {
    pub fn new(role: Role, text: impl Into<String>) -> Self {
        Self {
            role,
            text: text.into(),
            images: Vec::new(),
        }
    }
}

/// A conversation that ends with the assistant asks the model to go on with that turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    System,
    User,
    Assistant,
}
