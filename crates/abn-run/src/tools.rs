//! What an agent can do in its sandbox. Whatever goes wrong there is told to the agent.

pub(crate) mod tape;

use std::time::Duration;

use abn_core::{BuiltIn, OwnTool, Problem, TapedCall, Tool, ToolCall, ToolResult, ToolSpec};
use abn_sandbox::{Command, Mcp, McpError, Output, Refusal, Sandbox};
use jsonschema::Validator;
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::halt::Lost;
use tape::{Player, UNRECORDED};

/// The most of a result that a model is shown: its start and its end.
const MOST_BYTES: usize = 20_000;
const MCP_START: Duration = Duration::from_secs(120);

/// A harness's tools, compiled once.
pub(crate) struct Toolbox {
    fixed: Vec<(Tool, Validator, Action, Stub)>,
    servers: Vec<(String, Stub)>,
}

/// The command that answers where a recording cannot.
type Stub = Option<String>;

enum Action {
    BuiltIn(BuiltIn),
    Run(String),
}

/// The tools of one attempt, with its MCP servers running.
pub(crate) struct Tools<'a> {
    toolbox: &'a Toolbox,
    sandbox: &'a Sandbox,
    servers: Vec<(Mcp, Vec<Tool>)>,
    /// While there is one, no tool is ever run.
    player: Option<Player<'a>>,
}

/// What a recording has to say to a call.
pub(crate) struct Played {
    pub result: ToolResult,
    pub has_diverged: bool,
}

/// What the agent is told: `Err` is a failure of the call, not of the rig.
type Told = Result<String, String>;

impl Toolbox {
    pub fn new(specs: &[ToolSpec]) -> Result<Self, Problem> {
        let mut toolbox = Self { fixed: Vec::new(), servers: Vec::new() };
        for (place, spec) in specs.iter().enumerate() {
            let stub = if let ToolSpec::Own(own) = spec { own.stub.clone() } else { None };
            let (description, parameters, action) = match spec {
                ToolSpec::BuiltIn(tool) => {
                    let (description, parameters) = describe(*tool);
                    (description.to_owned(), parameters, Action::BuiltIn(*tool))
                }
                ToolSpec::Own(OwnTool { run: Some(script), description, parameters, .. }) => (
                    description.clone(),
                    parameters.clone().unwrap_or_else(|| strings(&[])),
                    Action::Run(script.clone()),
                ),
                ToolSpec::Own(own) => {
                    toolbox.servers.extend(own.mcp.clone().map(|server| (server, stub)));
                    continue;
                }
            };
            let validator = jsonschema::validator_for(&parameters).map_err(|error| {
                Problem::new(
                    "parameters",
                    format!("this is not a JSON Schema: {error}"),
                    "write one such as `{type: object, properties: {id: {type: string}}}`",
                )
                .under(&["tools", &place.to_string()])
            })?;
            toolbox.fixed.push((
                Tool { name: spec.to_string(), description, parameters },
                validator,
                action,
                stub,
            ));
        }
        Ok(toolbox)
    }

    pub async fn open<'a>(
        &'a self,
        sandbox: &'a Sandbox,
        tape: Option<&'a [TapedCall]>,
    ) -> Result<Tools<'a>, Lost> {
        let mut tools =
            Tools { toolbox: self, sandbox, servers: Vec::new(), player: tape.map(Player::new) };
        for (script, _) in &self.servers {
            let start = async {
                let mut server = Mcp::start(sandbox, Command::bash(script)).await?;
                Ok::<_, McpError>((server.tools().await?, server))
            };
            let started = timeout(MCP_START, start)
                .await
                .map_err(|_| Lost::Error(format!("the MCP server `{script}` did not answer")))?;
            let (listed, server) = started.map_err(|error| Lost::Error(error.to_string()))?;
            if let Some(twice) =
                listed.iter().find(|new| tools.list().iter().any(|tool| tool.name == new.name))
            {
                return Err(Lost::Error(format!("there are two tools called `{}`", twice.name)));
            }
            let listed = listed.into_iter().map(|tool| Tool {
                name: tool.name,
                description: tool.description.unwrap_or_default(),
                parameters: tool.input_schema,
            });
            tools.servers.push((server, listed.collect()));
        }
        Ok(tools)
    }
}

impl<'a> Tools<'a> {
    pub fn list(&self) -> Vec<Tool> {
        let served = self.servers.iter().flat_map(|(_, tools)| tools);
        self.toolbox.fixed.iter().map(|(tool, ..)| tool).chain(served).cloned().collect()
    }

    /// `None` if the call is to be made: the tools are live, it has a stub, or it is malformed,
    /// which is the agent's own fault with or without a recording.
    pub fn play(&mut self, call: &ToolCall) -> Option<Played> {
        if let Some(result) = self.player.as_mut()?.play(call) {
            return Some(Played { result, has_diverged: false });
        }
        let (_, stub) = self.check(call).ok()?;
        stub.is_none().then(|| Played { result: call.result(UNRECORDED, true), has_diverged: true })
    }

    /// For a model, which is shown only so much.
    pub async fn call(&mut self, call: &ToolCall, limit: Duration) -> Result<ToolResult, Lost> {
        let result = self.call_whole(call, limit).await?;
        Ok(ToolResult { text: shorten(&result.text, MOST_BYTES), ..result })
    }

    pub async fn call_whole(
        &mut self,
        call: &ToolCall,
        limit: Duration,
    ) -> Result<ToolResult, Lost> {
        let told = match (self.check(call), &self.player) {
            (Err(why), _) => Err(why),
            (Ok((arguments, _)), None) => self.dispatch(&call.name, &arguments, limit).await?,
            (Ok((_, None)), Some(_)) => Err(UNRECORDED.into()),
            (Ok((arguments, Some(stub))), Some(_)) => {
                let command = Command {
                    stdin: arguments.to_string().into_bytes(),
                    env: vec![("ABN_TOOL".into(), call.name.clone())],
                    time_limit: Some(limit),
                    ..Command::bash(stub)
                };
                printed(&self.sandbox.run(command).await?)
            }
        };
        let (Ok(text) | Err(text)) = &told;
        Ok(call.result(&**text, told.is_err()))
    }

    /// A sound call's arguments, and its tool's stub.
    fn check(&self, call: &ToolCall) -> Result<(Value, Option<&'a str>), String> {
        let (toolbox, name) = (self.toolbox, &call.name);
        let written = if call.arguments.trim().is_empty() { "{}" } else { &call.arguments };
        let arguments = serde_json::from_str(written)
            .map_err(|error| format!("The arguments are not JSON: {error}"))?;
        let stub = match toolbox.fixed.iter().find(|(tool, ..)| tool.name == *name) {
            Some((_, validator, _, stub)) => {
                let valid = validator.validate(&arguments);
                valid.map_err(|error| format!("The arguments are not valid: {error}"))?;
                stub
            }
            None => {
                let unknown = || format!("There is no tool called `{name}`.");
                &toolbox.servers[self.server_of(name).ok_or_else(unknown)?].1
            }
        };
        Ok((arguments, stub.as_deref()))
    }

    fn server_of(&self, name: &str) -> Option<usize> {
        self.servers.iter().position(|(_, tools)| tools.iter().any(|tool| tool.name == name))
    }

    async fn dispatch(
        &mut self,
        name: &str,
        arguments: &Value,
        limit: Duration,
    ) -> Result<Told, Lost> {
        if let Some((_, _, action, _)) =
            self.toolbox.fixed.iter().find(|(tool, ..)| tool.name == name)
        {
            return act(self.sandbox, action, arguments, limit).await;
        }
        let server = self.server_of(name).expect("the call was checked");
        let (server, _) = &mut self.servers[server];
        Ok(match timeout(limit, server.call(name, arguments)).await {
            Ok(Ok(result)) if result.is_error => Err(result.text()),
            Ok(Ok(result)) => Ok(result.text()),
            Ok(Err(McpError::Sandbox(broken))) => return Err(broken.into()),
            Ok(Err(error)) => Err(error.to_string()),
            Err(_) => Err("The tool ran out of time.".into()),
        })
    }
}

async fn act(
    sandbox: &Sandbox,
    action: &Action,
    arguments: &Value,
    limit: Duration,
) -> Result<Told, Lost> {
    let text = |name: &str| arguments[name].as_str().unwrap_or_default();
    let run = async |script: &str, stdin: Vec<u8>| {
        Ok(printed(
            &sandbox
                .run(Command { stdin, time_limit: Some(limit), ..Command::bash(script) })
                .await?,
        ))
    };
    let refused = |refusal: Refusal| refusal.to_string();
    let write = async |contents: &str| {
        Ok(sandbox
            .write(text("path"), contents.as_bytes())
            .await?
            .map(|()| "Done.".to_owned())
            .map_err(refused))
    };
    match action {
        // On stdin, so that nothing a model writes is ever part of the command.
        Action::Run(script) => run(script, arguments.to_string().into_bytes()).await,
        Action::BuiltIn(BuiltIn::Bash) => run(text("command"), Vec::new()).await,
        Action::BuiltIn(BuiltIn::WriteFile) => write(text("content")).await,
        Action::BuiltIn(BuiltIn::ReadFile) => {
            let from = arguments["first_line"].as_u64().unwrap_or(1).saturating_sub(1) as usize;
            let lines = |bytes: Vec<u8>| {
                String::from_utf8_lossy(&bytes).split_inclusive('\n').skip(from).collect()
            };
            Ok(sandbox.read(text("path")).await?.map(lines).map_err(refused))
        }
        Action::BuiltIn(BuiltIn::EditFile) => {
            let bytes = sandbox.read(text("path")).await?.map_err(refused);
            match bytes.and_then(|bytes| replace_once(bytes, text("old"), text("new"))) {
                Ok(edited) => write(&edited).await,
                Err(why) => Ok(Err(why)),
            }
        }
    }
}

fn replace_once(file: Vec<u8>, old: &str, new: &str) -> Told {
    let file = String::from_utf8(file).map_err(|_| "The file is not UTF-8 text.")?;
    match file.matches(old).count() {
        1 => Ok(file.replacen(old, new, 1)),
        times => {
            Err(format!("`old` must be in the file exactly once, and it is there {times} times."))
        }
    }
}

fn printed(output: &Output) -> Told {
    let text = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    if output.succeeded() {
        Ok(text.into_owned())
    } else {
        Err(format!("{text}\n[The command {}.]", output.ending).trim_start().to_owned())
    }
}

/// Keeps the start and the end of a text that is longer than `most` bytes.
pub(crate) fn shorten(text: &str, most: usize) -> String {
    if text.len() <= most {
        return text.to_owned();
    }
    let (start, end) =
        (text.floor_char_boundary(most / 2), text.ceil_char_boundary(text.len() - most / 2));
    format!("{}\n[{} bytes are left out.]\n{}", &text[..start], end - start, &text[end..])
}

fn describe(tool: BuiltIn) -> (&'static str, Value) {
    match tool {
        BuiltIn::Bash => (
            "Runs a command in a new bash shell in the working folder, and returns what it printed.",
            strings(&["command"]),
        ),
        BuiltIn::WriteFile => {
            ("Writes a text file, replacing it if it exists.", strings(&["path", "content"]))
        }
        BuiltIn::EditFile => (
            "Replaces the text `old`, which must be in the file exactly once, with `new`.",
            strings(&["path", "old", "new"]),
        ),
        BuiltIn::ReadFile => {
            let mut parameters = strings(&["path"]);
            parameters["properties"]["first_line"] = json!({"type": "integer", "minimum": 1});
            ("Returns a text file, from its start or from `first_line`.", parameters)
        }
    }
}

/// The schema of an object that must have these strings.
fn strings(names: &[&str]) -> Value {
    let properties: Value = names.iter().map(|name| (*name, json!({"type": "string"}))).collect();
    json!({"type": "object", "properties": properties, "required": names})
}
