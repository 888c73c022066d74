use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::syntax::{is_default, one_or_many, short_or_long};
use crate::{Model, Problem, Protocol, Provider, SandboxConfig, Time};

/// All that surrounds the model. By default the input goes to it as it is, once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Harness {
    /// A system prompt, sent before the task's own messages.
    #[serde(skip_serializing_if = "is_default")]
    pub system: Option<String>,
    /// Wraps the task's last user message, which stands where `{{input}}` does.
    #[serde(skip_serializing_if = "is_default")]
    pub prompt: Option<String>,
    /// What the agent can do in its sandbox. An outside agent calls them through `ABN_TOOLS_URL`.
    #[serde(deserialize_with = "one_or_many", skip_serializing_if = "is_default")]
    pub tools: Vec<ToolSpec>,
    /// An outside agent, which gets the input on stdin and answers on stdout.
    #[serde(skip_serializing_if = "is_default")]
    pub command: Vec<String>,
    /// Files and folders to put in the sandbox, besides those that its commands name.
    #[serde(deserialize_with = "one_or_many", skip_serializing_if = "is_default")]
    pub files: Vec<PathBuf>,
    /// Replaces keys of the experiment's and the task's `sandbox`.
    #[serde(skip_serializing_if = "is_default")]
    pub sandbox: SandboxConfig,
    /// A model that plays the user, and answers whenever the agent ends its turn.
    #[serde(skip_serializing_if = "is_default")]
    pub user: Option<User>,
    /// The most replies that an agent may give. By default 50.
    #[serde(skip_serializing_if = "is_default")]
    pub max_turns: Option<u64>,
    /// How long one tool call may take. By default 5m.
    #[serde(skip_serializing_if = "is_default")]
    pub tool_timeout: Option<Time>,
    /// How much of the conversation each call is given.
    #[serde(skip_serializing_if = "is_default")]
    pub state: State,
    /// Whether the model's reasoning state goes back to it on later turns.
    #[serde(skip_serializing_if = "is_default")]
    pub reasoning: Reasoning,
    /// How long stored reasoning state can be resumed from. By default 24h.
    #[serde(skip_serializing_if = "is_default")]
    pub reasoning_ttl: Option<Time>,
    /// What happens to a conversation that outgrows `context_limit`.
    #[serde(skip_serializing_if = "is_default")]
    pub compaction: Compaction,
    /// The most tokens that a call may be given.
    #[serde(skip_serializing_if = "is_default")]
    pub context_limit: Option<u64>,
    /// Change it to stop old attempts from being reused.
    #[serde(skip_serializing_if = "is_default")]
    pub version: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct User {
    pub model: Model,
    /// Who the user is and what they want. A task's `user` field is added to it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prompt: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    /// All of it.
    #[default]
    MultiTurn,
    /// Only the task, the agent's last turn and what came of that.
    Stateless,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Reasoning {
    #[default]
    Keep,
    Drop,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Compaction {
    /// The attempt ends at its limit.
    #[default]
    Off,
    /// The oldest turns are dropped.
    Trim,
    /// The model writes a summary that replaces the turns so far.
    Summary,
    /// The provider compacts it in its own way.
    Provider,
}

/// A built-in tool's name, a command, or an MCP server.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum ToolSpec {
    BuiltIn(BuiltIn),
    Own(OwnTool),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BuiltIn {
    Bash,
    ReadFile,
    WriteFile,
    EditFile,
}

/// Has either `run` or `mcp`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OwnTool {
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub description: String,
    /// A JSON Schema of its arguments, which are checked against it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parameters: Option<Value>,
    /// A shell command, which gets the arguments as JSON on stdin and answers on stdout.
    #[serde(default, skip_serializing_if = "is_default")]
    pub run: Option<String>,
    /// A shell command that starts an MCP server on stdio. The agent gets all its tools.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mcp: Option<String>,
    /// A shell command like `run`, which answers in a replay where the recording cannot.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stub: Option<String>,
}

impl Harness {
    /// The user message that the model gets for `input`.
    pub fn wrap(&self, input: &str) -> String {
        match &self.prompt {
            Some(prompt) => prompt.replace("{{ input }}", "{{input}}").replace("{{input}}", input),
            None => input.to_owned(),
        }
    }

    pub fn is_outside(&self) -> bool {
        !self.command.is_empty()
    }

    pub fn needs_sandbox(&self) -> bool {
        self.is_outside() || !self.tools.is_empty()
    }

    pub fn is_single_call(&self) -> bool {
        !self.needs_sandbox() && self.user.is_none()
    }

    /// The words of all its commands, some of which may name its files.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        let scripts = self.tools.iter().filter_map(|tool| match tool {
            ToolSpec::Own(own) => Some(own.run.iter().chain(&own.mcp).chain(&own.stub)),
            ToolSpec::BuiltIn(_) => None,
        });
        let scripts = scripts.flatten();
        let is_gap = |c: char| c.is_whitespace() || "\"';|&<>()=".contains(c);
        let whole = self.command.iter().map(String::as_str);
        whole.chain(self.command.iter().chain(scripts).flat_map(move |script| script.split(is_gap)))
    }

    pub(crate) fn check(&self, model: &Model) -> Result<(), Problem> {
        let wrong = |key, cause: &str, fix: &str| Err(Problem::new(key, cause, fix));
        if self.wrap("a") == self.wrap("b") {
            return wrong(
                "prompt",
                "the prompt leaves out the task",
                "put `{{input}}` where the task should go",
            );
        }
        for (key, value) in [("max_turns", self.max_turns), ("context_limit", self.context_limit)] {
            if value == Some(0) {
                return wrong(
                    key,
                    "0 leaves the agent no room",
                    "give a larger number, or remove the key",
                );
            }
        }
        if self.compaction != Compaction::Off && self.context_limit.is_none() {
            return wrong(
                "compaction",
                "nothing says when to compact",
                "add `context_limit`, in tokens",
            );
        }
        if model.batch && !self.is_single_call() {
            let key = if self.user.is_some() {
                "user"
            } else if self.is_outside() {
                "command"
            } else {
                "tools"
            };
            return wrong(
                key,
                "a batch API serves only attempts of a single call",
                "remove the model's `batch`",
            );
        }
        if self.compaction == Compaction::Provider
            && !matches!(model.protocol(), Some(Protocol::Responses | Protocol::Anthropic))
        {
            return wrong(
                "compaction",
                "only Responses and Anthropic have a compaction of their own",
                "use `summary` or `trim`, or a model with `provider: openai` or `anthropic`",
            );
        }
        if self.is_outside() && model.protocol().is_none() {
            return wrong(
                "command",
                "an outside agent needs a model that its SDK can call",
                "name a provider with an API, such as `openai-chat` or `llama-cpp`",
            );
        }
        if !self.tools.is_empty() && model.provider == Provider::Http {
            return wrong("tools", "an endpoint runs its own tools", "remove `tools`");
        }
        let keys = serde_json::json!(self);
        let own_loop = ["user", "state", "reasoning", "compaction", "context_limit"];
        if let Some(key) =
            own_loop.into_iter().find(|key| self.is_outside() && keys.get(key).is_some())
        {
            return wrong(
                key,
                &format!("an outside agent has a loop of its own, so `{key}` would do nothing"),
                "remove it",
            );
        }
        for (place, tool) in self.tools.iter().enumerate() {
            let is_repeated =
                self.tools[..place].iter().any(|earlier| earlier.to_string() == tool.to_string());
            let checked = if is_repeated {
                wrong("name", &format!("there are two tools called `{tool}`"), "keep one of them")
            } else {
                tool.check()
            };
            checked.map_err(|problem| problem.under(&["tools", &place.to_string()]))?;
        }
        self.sandbox.check().map_err(|problem| problem.under(&["sandbox"]))
    }
}

impl ToolSpec {
    fn check(&self) -> Result<(), Problem> {
        let Self::Own(own) = self else { return Ok(()) };
        let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        match (&own.run, &own.mcp) {
            (Some(_), None)
                if !(1..=64).contains(&own.name.len()) || !own.name.chars().all(is_plain) =>
            {
                Err(Problem::new(
                    "name",
                    "providers would refuse this tool's name",
                    "give it a `name` of 1 to 64 letters, digits, `_` and `-`",
                ))
            }
            (Some(_), Some(_)) | (None, None) => Err(Problem::new(
                "run",
                "a tool is either a command or an MCP server",
                "give it one of `run` and `mcp`",
            )),
            _ => Ok(()),
        }
    }
}

impl fmt::Display for ToolSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BuiltIn(tool) => tool.serialize(f),
            Self::Own(OwnTool { name, mcp: Some(server), .. }) if name.is_empty() => {
                write!(f, "mcp: {server}")
            }
            Self::Own(own) => f.write_str(&own.name),
        }
    }
}

impl FromStr for ToolSpec {
    type Err = serde::de::value::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        BuiltIn::deserialize(text.into_deserializer()).map(Self::BuiltIn)
    }
}

impl<'de> Deserialize<'de> for ToolSpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        short_or_long(
            deserializer,
            "a built-in tool's name, or a mapping with `run` or `mcp`",
            Self::Own,
        )
    }
}
