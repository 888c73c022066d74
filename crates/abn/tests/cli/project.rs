use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use abn_mock::{Act, Asked};
use serde_json::{Value, json};
use tempfile::TempDir;

/// A folder with an experiment in it. Task `tN` asks for N.
pub struct Project {
    folder: TempDir,
    pub experiment: Value,
    pub env: Vec<(String, String)>,
}

pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn model(base_url: &str) -> Value {
    let price = json!({"input": 2, "cached_input": 0.5, "output": 10});
    json!({"provider": "openai-chat", "name": "scripted", "base_url": base_url, "price": price})
}

/// The number that a task asks for.
pub fn wanted(asked: &Asked) -> u64 {
    let digits = asked.text().split(|c: char| !c.is_ascii_digit()).find(|word| !word.is_empty());
    digits.unwrap().parse().unwrap()
}

pub fn right(asked: &Asked) -> Act {
    Act::say(wanted(asked))
}

/// A seeded number from 0 to 1, the `draw`th for this request.
pub fn luck(asked: &Asked, draw: u64) -> f64 {
    abn_core::mix(draw, asked.serial) as f64 / u64::MAX as f64
}

pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

pub fn wait_until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(120), "waited in vain");
        std::thread::sleep(Duration::from_millis(5));
    }
}

impl Project {
    pub fn new(base_url: &str, tasks: u64) -> Self {
        let experiment = json!({
            "name": "test",
            "tasks": [{"file": "tasks.jsonl"}],
            "graders": [{"type": "numeric"}],
            "systems": {"base": {"model": model(base_url)}},
            "grid": {"output_tokens": [100]},
            "max_cost": 100,
        });
        let project = Self { folder: TempDir::new().unwrap(), experiment, env: Vec::new() };
        project
            .tasks((0..tasks).map(
                |n| json!({"id": format!("t{n}"), "input": format!("Say {n}."), "target": n}),
            ));
        project
    }

    pub fn tasks(&self, rows: impl IntoIterator<Item = Value>) {
        self.write(
            "tasks.jsonl",
            rows.into_iter().map(|row| format!("{row}\n")).collect::<String>(),
        );
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn model(&mut self) -> &mut Value {
        &mut self.experiment["systems"]["base"]["model"]
    }

    /// Saves the experiment as `abn.yaml`, and prepares a command in its folder.
    pub fn command(&self, arguments: &str) -> Command {
        self.write("abn.yaml.new", format!("{:#}", self.experiment));
        fs::rename(self.path("abn.yaml.new"), self.path("abn.yaml")).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_abn"));
        command.args(arguments.split_whitespace()).current_dir(self.folder.path());
        command.env_remove("ABN_STORE").envs(self.env.clone());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn spawn(&self, arguments: &str) -> Child {
        self.command(arguments).spawn().unwrap()
    }

    pub fn abn(&self, arguments: &str) -> Ran {
        self.command(arguments).output().unwrap().into()
    }

    /// The report of a run that must end with `status`.
    #[track_caller]
    pub fn run(&self, status: i32) -> Value {
        self.abn("run abn.yaml --json").json(status)
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn json(&self, status: i32) -> Value {
        assert_eq!(self.status, status, "{}{}", self.stdout, self.stderr);
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// Checks the status, and that stdout or stderr holds each phrase, however lines were wrapped.
    #[track_caller]
    pub fn says(&self, status: i32, phrases: &[&str]) -> &Self {
        let all = format!("{}{}", self.stdout, self.stderr);
        assert_eq!(self.status, status, "{all}");
        let flat = all.split_whitespace().collect::<Vec<_>>().join(" ");
        for phrase in phrases {
            assert!(flat.contains(phrase), "`{phrase}` is not in:\n{all}");
        }
        self
    }
}
