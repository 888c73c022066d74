//! The `command` grader.

pub mod reward;
mod run;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use abn_core::{Check, Files, Grader, Key, Problem, SandboxConfig, SandboxKind, TaskRow};
use abn_grade::Templates;
use abn_sandbox::{Command, FromHost};

use crate::world::Sandboxes;
use crate::{Error, Result};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

pub struct CommandCheck {
    place: usize,
    run: String,
    files: Files,
    /// Those of its files that are folders. They replace the agent's as a whole.
    folders: Vec<String>,
    /// The real paths of its files.
    pub sources: Vec<PathBuf>,
    write: BTreeMap<String, String>,
    folder: Option<String>,
    env: BTreeMap<String, String>,
    reward: Vec<String>,
    threshold: f64,
    timeout: Duration,
    pub in_place: bool,
    sandbox: SandboxConfig,
    /// A hash of its keys and files.
    pub own_key: Key,
    is_parsed: OnceLock<()>,
}

impl CommandCheck {
    pub fn new(
        place: usize,
        check: &Check,
        home: &Path,
        templates: &mut Templates,
    ) -> Result<Self, Problem> {
        let Check::Command {
            run,
            files,
            write,
            folder,
            env,
            reward,
            threshold,
            timeout,
            in_place,
            sandbox,
        } = check
        else {
            unreachable!("the caller has matched the type")
        };
        let wrong = |key, cause: &str, fix: &str| Err(Problem::new(key, cause, fix));
        if run.trim().is_empty() {
            return wrong("run", "the command is empty", "write one, such as `test -f done`");
        }
        let after_braces =
            run.split("{{").skip(1).filter_map(|rest| Some(rest.split_once("}}")?.0.trim()));
        if after_braces
            .into_iter()
            .any(|name| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_'))
        {
            let fix = "add `env: {NAME: \"{{ field }}\"}`, and write \"$NAME\" in the command";
            return wrong(
                "run",
                "`run` is not a template, so that no text can become a command",
                fix,
            );
        }
        if threshold.is_some_and(|least| reward.is_empty() || !(0.0..=1.0).contains(&least)) {
            return wrong(
                "threshold",
                "this is not a reward from 0 to 1",
                "give one, and say in `reward` where to find it",
            );
        }
        if *in_place && **sandbox != SandboxConfig::default() {
            return wrong(
                "sandbox",
                "a grader that runs in place has the agent's sandbox",
                "remove `sandbox` or `in_place`",
            );
        }
        for (key, path) in
            folder.iter().map(|it| ("folder", it)).chain(reward.iter().map(|it| ("reward", it)))
        {
            abn_grade::check_path(key, path.trim_start_matches('/'))?;
        }
        for (path, template) in write {
            abn_grade::check_path("write", path)?;
            templates.add_text(path, template).map_err(|problem| problem.under(&["write"]))?;
        }
        SandboxConfig { env: env.clone(), ..SandboxConfig::default() }.check()?;
        for (name, template) in env {
            templates.add_text(name, template).map_err(|problem| problem.under(&["env"]))?;
        }

        let (mut all, mut folders, mut sources) = (Files::default(), Vec::new(), Vec::new());
        for path in files {
            let problem = |error: &dyn ToString| {
                let cause = format!("{}: {}", path.display(), error.to_string());
                Problem::new(
                    "files",
                    cause,
                    "name a file or folder; a relative path starts at the experiment's folder",
                )
            };
            let source = home.join(path).canonicalize().map_err(|error| problem(&error))?;
            if home.join(".").canonicalize().is_ok_and(|home| home.starts_with(&source)) {
                return wrong(
                    "files",
                    "this holds the whole experiment",
                    "name only what the command needs",
                );
            }
            let read = Files::from_host(&home.join(path)).map_err(|error| problem(&error))?;
            // What lies outside the experiment's folder keeps only its last name.
            let is_inside = abn_grade::check_path("", &path.to_string_lossy()).is_ok();
            let name = Path::new(if is_inside {
                path.as_os_str()
            } else {
                source.file_name().unwrap_or_default()
            });
            let top = if source.is_dir() { name } else { name.parent().unwrap_or(name) }
                .to_string_lossy();
            all.insert_all(&top, &read).map_err(|error| problem(&error))?;
            folders.extend(source.is_dir().then(|| top.into_owned()));
            sources.push(source);
        }
        Ok(Self {
            place,
            own_key: Key::of(&(Grader::from(check.clone()), all.key())),
            run: run.clone(),
            files: all,
            folders,
            sources,
            write: write.clone(),
            folder: folder.clone(),
            env: env.clone(),
            reward: reward.clone(),
            threshold: threshold.unwrap_or(1.0),
            timeout: timeout.map_or(DEFAULT_TIMEOUT, |time| time.0),
            in_place: *in_place,
            sandbox: (**sandbox).clone(),
            is_parsed: OnceLock::new(),
        })
    }

    /// Prepares its sandbox. A problem's path starts at the grader's position.
    pub async fn prepare(&self, row: &TaskRow, sandboxes: &mut Sandboxes) -> Result<()> {
        if self.in_place {
            return Ok(());
        }
        self.check_host(&sandboxes.config(row, &self.sandbox))?;
        sandboxes.prepare(row, &self.sandbox).await.map_err(|error| match error {
            Error::Experiment(problem) if self.sandbox != SandboxConfig::default() => {
                problem.under(&[&self.place.to_string()]).into()
            }
            other => other,
        })?;
        if self.is_parsed.get().is_none() && sandboxes.can_start(row, &self.sandbox) {
            let _ = self.is_parsed.set(());
            let backend = sandboxes.backend(row, &self.sandbox);
            let parse = Command::new(["bash", "-O", "extglob", "-n", "-c", "--", &self.run]);
            let output = backend.start(&Files::default()).await?.run(parse).await?;
            if !output.succeeded() {
                let cause = format!(
                    "bash cannot run this: {}",
                    String::from_utf8_lossy(&output.stderr).trim()
                );
                return Err(self.problem("run", cause, "correct the command").into());
            }
        }
        Ok(())
    }

    /// Without a sandbox, emptying such a path would destroy the user's own files.
    pub fn check_host(&self, config: &SandboxConfig) -> Result<(), Problem> {
        match self.folder.iter().chain(&self.reward).find(|path| path.starts_with('/')) {
            Some(path) if config.kind == Some(SandboxKind::Host) => {
                let cause =
                    format!("with `type: host`, the grader would delete {path} on this machine");
                Err(self.problem("type", cause, "use a real sandbox, or a relative path"))
            }
            _ => Ok(()),
        }
    }

    pub fn problem(&self, key: &str, cause: String, fix: &str) -> Problem {
        Problem::new(key, cause, fix).under(&[&self.place.to_string()])
    }

    pub fn words(&self) -> impl Iterator<Item = &str> {
        words(&self.run)
    }

    /// Whether it brings a file of this name.
    pub fn brings(&self, path: &str) -> bool {
        self.files.get(path).is_some()
            || self.write.keys().chain(&self.reward).any(|own| own == path.trim_start_matches("./"))
    }

    pub fn key(&self, row: &TaskRow, sandboxes: &Sandboxes) -> Key {
        let world = (!self.in_place).then(|| sandboxes.identity(row, &self.sandbox));
        Key::of(&(self.own_key, world))
    }
}

fn words(script: &str) -> impl Iterator<Item = &str> {
    script
        .split(|c: char| c.is_whitespace() || "\"';|&<>()=!".contains(c))
        .filter(|word| !word.is_empty())
}
