//! Harbor task folders. Each becomes a record like a task file's, and then brings its own world.

mod access;
mod config;
mod steps;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use abn_core::{FileEntry, Files, Grader, SandboxConfig, Time};
use serde_json::{Value, json};

use super::files::{Reader, Shelf, misplaced};
use super::world::{World, overlay};
use crate::error::{Error, Flaw, Place, quote};
use crate::records::{Datum, Lines, Record};
pub use access::Access;
use config::{Config, is_root};

const MAX_TEXT: u64 = 16 << 20;
const DEFAULT_TEST_TIME: Time = Time(Duration::from_secs(600));
const IGNORE_FILE: &str = ".harborignore";

pub struct Folder {
    /// Its `task.toml`.
    pub path: Arc<Path>,
    root: PathBuf,
    id: String,
    config: Config,
}

/// `top` is a task's folder, or holds such folders. Record N is that of folder N.
pub fn open(top: &Path) -> Result<(Vec<Record>, Vec<Folder>), Error> {
    let is_task =
        |path: &Path| ["task.toml", "instruction.md"].iter().any(|name| path.join(name).exists());
    let mut paths = vec![top.to_owned()];
    if !is_task(top) {
        let listed =
            top.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        paths = listed.map_err(|error| unreadable(top, error).of(top))?;
        paths.retain(|path| is_task(path));
        paths.sort_unstable();
    }
    if paths.is_empty() {
        let fix = "name a task file, a Harbor task's folder, or the folder just above such folders";
        return Err(Flaw::new("neither this folder nor one in it has a task.toml", fix).of(top));
    }
    let open = |(path, number): (&PathBuf, u64)| {
        let toml = path.join("task.toml");
        let folder = Folder::new(path, &toml, top).map_err(|flaw| flaw.of(&toml))?;
        let first = folder.config.steps.first().map(|step| step.path("instruction.md"));
        let name = first.as_deref().unwrap_or("instruction.md");
        let fields = folder.fields(name).map_err(|flaw| flaw.of(&path.join(name)))?;
        Ok((Record { place: Place::Record(number), fields }, folder))
    };
    paths.iter().zip(1..).map(open).collect()
}

impl Folder {
    fn new(path: &Path, toml: &Path, top: &Path) -> Result<Self, Flaw> {
        let real = |path: &Path| path.canonicalize().map_err(|error| unreadable(path, error));
        let root = real(path)?;
        let name = path.file_name().or(root.file_name()).unwrap_or(top.as_os_str());
        let id = name.to_string_lossy().into_owned();
        let mut folder = Self { path: toml.into(), root, id, config: Config::default() };
        folder.config = Config::parse(&folder.text("task.toml")?)?;
        folder.id = folder.config.task.name.take().unwrap_or(folder.id);
        Ok(folder)
    }

    fn fields(&self, instruction: &str) -> Result<Datum, Flaw> {
        let Config { task, metadata, .. } = &self.config;
        // A task that cannot run may yet be left out by a filter.
        let input = match self.config.unsupported() {
            Some(_) => self.id.clone(),
            None => without_canary(&self.text(instruction)?),
        };
        let number = |key: &str| metadata.get(key)?.as_f64().filter(|number| *number > 0.0);
        let minutes = number("expert_time_estimate_min")
            .or(number("expert_time_estimate_hours").map(|hours| hours * 60.0));
        let tags = metadata.get("tags").and_then(Value::as_array).into_iter().flatten();
        let tags = tags.chain(metadata.get("difficulty")).filter_map(Value::as_str);
        Ok(Datum::from(&json!({
            "id": self.id,
            "input": input,
            "group": metadata.get("category").and_then(Value::as_str),
            "tags": tags.chain(task.keywords.iter().map(String::as_str)).collect::<Vec<_>>(),
            "human_minutes": minutes,
            "metadata": metadata,
        })))
    }

    /// Adds the task's sandbox, tests and solution, or says why it cannot run as Harbor runs it.
    pub fn complete(
        &self,
        world: &mut World,
        access: &Access,
        shelf: &mut Shelf,
    ) -> Result<(), Flaw> {
        let Config { agent, verifier, environment, .. } = &self.config;
        let dockerfile = self.find("environment/Dockerfile")?;
        self.refuse(self.config.unsupported())?;
        self.refuse(self.unsupported_files()?)?;
        access.check_systems(&environment.mcp_servers)?;

        let image = environment.docker_image.clone().filter(|image| !image.is_empty());
        if image.is_none() && dockerfile.is_none() {
            let fix = "add environment/Dockerfile, or `docker_image` under `[environment]`";
            return Err(Flaw::new("nothing says what this task runs in", fix));
        }
        let own = SandboxConfig {
            build: self.find("environment")?.filter(|_| image.is_none()),
            image,
            workdir: environment.workdir.clone(),
            env: access.env(&environment.env)?,
            memory: environment.memory(),
            disk: environment.storage(),
            ..SandboxConfig::default()
        };
        let setting = &mut world.setting;
        setting.sandbox = overlay(own, &access.entry.sandbox);
        setting.sandbox.network = access.network(self.config.has_network(agent))?;
        setting.sandbox.check().map_err(|problem| Flaw::new(problem.cause, problem.fix))?;
        if dockerfile.is_none() {
            let files = self.files("environment", Reader::Agent, shelf)?;
            setting.files.insert_all("", &files).map_err(misplaced)?;
        }
        setting.setup = environment.healthcheck.as_ref().map(|check| check.script());
        if !self.config.steps.is_empty() {
            return self.add_steps(world, access, shelf);
        }
        setting.time_limit = agent.timeout()?;

        let tests = self.files("tests", Reader::Graders, shelf)?;
        if tests.get("test.sh").is_none() {
            return Err(Flaw::new("this task has no tests/test.sh", "add it"));
        }
        let hidden = &mut world.hidden;
        let timeout = verifier.timeout()?.unwrap_or(DEFAULT_TEST_TIME);
        hidden.graders = vec![grader(&run_tests(access, &verifier.env)?, timeout)];
        hidden.graders.extend(access.entry.graders.iter().cloned());
        hidden.files.insert_all("", &tests).map_err(misplaced)?;

        hidden.solution.script = self.solution("solution", access, shelf)?;
        Ok(())
    }

    /// The files of the folder `name`, and the command that runs them, if they have a script.
    fn solution(
        &self,
        name: &str,
        access: &Access,
        shelf: &mut Shelf,
    ) -> Result<Option<(Files, String)>, Flaw> {
        let files = self.files(name, Reader::Graders, shelf)?;
        // A run does not use the solution, so it need not have the variables that this asks for.
        let run = access.command("/solution/solve.sh", &self.config.solution.env).ok();
        Ok(run.filter(|_| files.get("solve.sh").is_some()).map(|run| (files, run)))
    }

    fn refuse(&self, unsupported: Option<String>) -> Result<(), Flaw> {
        let Some(feature) = unsupported else { return Ok(()) };
        Err(Flaw::new(
            format!("this task uses {feature}, which abn does not support"),
            format!("leave it out with `exclude: {{id: [{}]}}`", json!(self.id)),
        ))
    }

    fn unsupported_files(&self) -> Result<Option<String>, Flaw> {
        for name in ["environment/docker-compose.yaml", IGNORE_FILE] {
            if self.find(name)?.is_some() {
                return Ok(Some(name.into()));
            }
        }
        if self.find("environment/Dockerfile")?.is_none() {
            return Ok(None);
        }
        // Harbor runs the image's entry point, and works as its user. abn does neither.
        let (mut user, mut entry_point) = (None, None);
        let text = self.text("environment/Dockerfile")?;
        for (word, rest) in text.lines().filter_map(|line| line.trim().split_once([' ', '\t'])) {
            match (word, rest.trim()) {
                ("FROM", _) => (user, entry_point) = (None, None),
                ("USER", name) => user = (!is_root(name)).then_some("a `USER` other than root"),
                ("ENTRYPOINT", list) => entry_point = (list != "[]").then_some("an `ENTRYPOINT`"),
                _ => {}
            }
        }
        Ok(user.or(entry_point).map(|feature| format!("{feature} in its Dockerfile")))
    }

    /// A task may come from anyone, so no link leads out of its folder.
    fn find(&self, name: &str) -> Result<Option<PathBuf>, Flaw> {
        match self.root.join(name).canonicalize() {
            Ok(path) if !path.starts_with(&self.root) => Err(Flaw::new(
                format!("{} leads out of the task's folder", quote(name)),
                "replace the link with a copy",
            )),
            found => Ok(found.ok()),
        }
    }

    fn text(&self, name: &str) -> Result<String, Flaw> {
        let path = self.find(name)?.filter(|path| path.is_file());
        let path = path.ok_or_else(|| Flaw::new("there is no such file", "add it"))?;
        Lines::open(&path, MAX_TEXT)?.into_text()
    }

    fn files(&self, name: &str, reader: Reader, shelf: &mut Shelf) -> Result<Files, Flaw> {
        let Some(folder) = self.find(name)? else { return Ok(Files::default()) };
        let (files, _) = shelf.read(&folder, reader)?;
        // In the sandbox, a link to another part of the task would lead nowhere.
        let is_lost = |path: &str| {
            !folder.join(path).canonicalize().is_ok_and(|end| end.starts_with(&folder))
        };
        let odd = files.iter().find_map(|(path, entry)| match entry {
            FileEntry::Symlink(_) if is_lost(path) => {
                Some(format!("a link out of {name}/ ({})", quote(path)))
            }
            _ => path.ends_with(IGNORE_FILE).then(|| IGNORE_FILE.to_owned()),
        });
        self.refuse(odd)?;
        Ok(files)
    }
}

/// Opening comments that mark a benchmark's files for trainers are not shown to the agent.
fn without_canary(text: &str) -> String {
    let is_canary = |line: &&str| {
        let line = line.trim().to_lowercase();
        let is_comment = line.starts_with('#') || line.starts_with("<!--") && line.ends_with("-->");
        is_comment && line.contains("canary")
    };
    let lines = text.split_inclusive('\n').skip_while(is_canary);
    lines.skip_while(|line| line.trim().is_empty()).collect()
}

fn unreadable(path: &Path, error: std::io::Error) -> Flaw {
    Flaw::new(
        format!("{} cannot be read: {}", path.display(), error.kind()),
        "check its permissions",
    )
}

fn run_tests(access: &Access, env: &BTreeMap<String, String>) -> Result<String, Flaw> {
    let run = access.command("/tests/test.sh", env)?;
    Ok(format!("mkdir -p /logs/verifier /logs/agent /logs/artifacts && {run}"))
}

/// The exit status does not count. Of the two reward files, Harbor prefers the JSON.
fn grader(run: &str, timeout: Time) -> Grader {
    let grader = json!({
        "type": "command",
        "name": "tests",
        "run": run,
        "folder": "/tests",
        "reward": ["/logs/verifier/reward.json", "/logs/verifier/reward.txt"],
        "timeout": timeout,
        "in_place": true,
    });
    serde_json::from_value(grader).expect("these are a command grader's keys")
}
