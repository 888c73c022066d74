//! Runs a grader's command, and tells the agent's failures from the rig's.

use std::path::Path;
use std::time::Instant;

use abn_core::{Files, Key, Rating};
use abn_grade::Verdict;
use abn_sandbox::{Command, Ending, Output, Refusal, Sandbox};

use super::reward::{self, STDOUT};
use super::{CommandCheck, words};
use crate::grading::scheme::Case;
use crate::halt::Lost;
use crate::tools::shorten;

/// Linux starts no program that has a variable of 128 KB.
const VARIABLE_BYTES: usize = 120_000;

impl CommandCheck {
    pub async fn apply(
        &self,
        case: &Case<'_>,
        key_in_place: Option<Key>,
        cost: &mut Rating,
    ) -> Result<Verdict, Lost> {
        let Case { shop, evidence, known, .. } = case;
        if let Some(grader) = key_in_place {
            let Some(world) = evidence.world else {
                let cause = "it works in place, and did not run while the agent's sandbox was \
                             there; `abn run --fresh` makes new attempts for it";
                let found = evidence.verdicts.iter().find(|(own, _)| *own == grader);
                let &(_, key) = found.ok_or_else(|| Lost::Error(cause.into()))?;
                shop.road.recall(key).await?;
                let lost =
                    |error| Lost::Error(format!("its stored verdict cannot be read: {error}"));
                return shop.road.store.content(key).map_err(lost);
            };
            let verdict = match world.verdict.get().filter(|_| self.place == 0 && !known.is_blind) {
                Some(verdict) => verdict.clone(),
                None => shop.road.halt.unless(self.run_in(&world.sandbox, case)).await??,
            };
            // The sandbox does not last, so the verdict is kept for when other graders change.
            let key = Key::of(&verdict);
            shop.road.keep(key, verdict.clone());
            world.verdicts.borrow_mut().insert(grader, key);
            return Ok(verdict);
        }
        let files = match (evidence.state, known.answer) {
            (Some(_), _) => case.state.disarmed().await?,
            (None, Some(_)) => known.row.setting().files.clone(),
            (None, None) => return Ok(Verdict::void("there is no answer")),
        };
        let sandbox = shop.inputs.sandboxes.start(known.row, &self.sandbox, &files).await?;
        let start = Instant::now();
        let verdict = shop.road.halt.unless(self.run_in(&sandbox, case)).await?;
        cost.checks += 1;
        cost.seconds += start.elapsed().as_secs_f64();
        verdict
    }

    async fn run_in(&self, sandbox: &Sandbox, case: &Case<'_>) -> Result<Verdict, Lost> {
        let render =
            |template: &str| case.templates.text(template, &case.known).map_err(Lost::Error);
        let hidden = case.known.row.hidden.as_ref().filter(|_| !case.known.is_blind);
        let mut files = hidden.map(|hidden| hidden.files.clone()).unwrap_or_default();
        let clash = |clash: abn_core::BadPath| Lost::Error(clash.to_string());
        files.insert_all("", &self.files).map_err(clash)?;
        for (path, template) in &self.write {
            files.insert_text(path, &render(template)?).map_err(clash)?;
        }
        let mut env = Vec::new();
        for (name, template) in &self.env {
            let value = render(template)?;
            if value.len() > VARIABLE_BYTES || value.contains('\0') {
                let cause = format!("`{name}` is too long for a variable, or holds a NUL");
                return if case.templates.use_the_answer() {
                    Ok(Verdict::void(cause))
                } else {
                    Err(Lost::Error(cause))
                };
            }
            env.push((name.clone(), value));
        }

        match self.furnish(sandbox, &files).await? {
            Err(Refusal::Other(_, cause)) if self.in_place && cause.contains("No space left") => {
                return Ok(Verdict::void("the agent left no disk space for the grader's files"));
            }
            placed => placed.map_err(|why| {
                Lost::Error(format!("its files could not be put in place: {why}"))
            })?,
        }
        let stdin = case.known.answer.unwrap_or_default().into();
        let output = sandbox
            .run(Command { stdin, env, time_limit: Some(self.timeout), ..Command::bash(&self.run) })
            .await?;
        self.read(sandbox, &files, &output).await
    }

    /// Clears away what the agent left where the grader's files and rewards go, and adds the files.
    async fn furnish(&self, sandbox: &Sandbox, files: &Files) -> Result<Result<(), Refusal>, Lost> {
        if let Some(folder) =
            self.folder.as_ref().filter(|it| Path::new(sandbox.workdir()).starts_with(it))
        {
            return Err(Lost::Error(format!("emptying {folder} would delete the agent's work")));
        }
        let rewards = || self.reward.iter().filter(|path| *path != STDOUT);
        for path in self
            .folder
            .iter()
            .chain(self.folders.iter().filter(|_| self.folder.is_none()))
            .chain(rewards())
        {
            if let Err(refusal) = sandbox.remove(path).await? {
                return Ok(Err(refusal));
            }
        }
        let (none, above) =
            (Files::default(), rewards().filter_map(|path| Some(path.rsplit_once('/')?.0)));
        let own = (self.folder.as_deref().unwrap_or("."), files);
        for (folder, files) in above.filter(|it| !it.is_empty()).map(|it| (it, &none)).chain([own])
        {
            if let Err(refusal) = sandbox.put(folder, files).await? {
                return Ok(Err(refusal));
            }
        }
        Ok(Ok(()))
    }

    async fn read(
        &self,
        sandbox: &Sandbox,
        files: &Files,
        output: &Output,
    ) -> Result<Verdict, Lost> {
        let (stdout, stderr) =
            (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        let said = format!("it {}\n{stdout}{stderr}", output.ending);
        let broken = |cause: &str| Lost::Error(format!("{cause}: {}", shorten(said.trim(), 600)));
        // A hang or a hog is the doing of the code under test.
        if !matches!(output.ending, Ending::Exited(_)) {
            return Ok(Verdict::void(said));
        }
        let mut written = None;
        for path in &self.reward {
            written = match path.as_str() {
                STDOUT => output.succeeded().then(|| reward::printed(&stdout).to_owned()),
                _ => sandbox
                    .read(path)
                    .await?
                    .ok()
                    .map(|bytes| String::from_utf8_lossy(&bytes).into_owned()),
            };
            if written.is_some() {
                break;
            }
        }
        match written {
            Some(written) => {
                let (score, dimensions) = reward::read(&written).map_err(|cause| broken(&cause))?;
                Ok(Verdict {
                    score: Some(score),
                    passed: score >= self.threshold,
                    reason: said,
                    dimensions,
                    ..Verdict::default()
                })
            }
            None if self.reward.iter().any(|path| path != STDOUT) => {
                Err(broken("it left no reward"))
            }
            None if matches!(output.ending, Ending::Exited(126 | 127))
                && self.lacks_program(sandbox, files, &stderr).await? =>
            {
                Err(broken("a program that it needs cannot be run"))
            }
            None => Ok(Verdict::of(output.succeeded(), said)),
        }
    }

    /// The shell's status is the same for a program that the agent was to write, and the agent's
    /// code can print or return anything. So the program must be one that the grader itself names.
    async fn lacks_program(
        &self,
        sandbox: &Sandbox,
        files: &Files,
        stderr: &str,
    ) -> Result<bool, Lost> {
        let scripts = files
            .contents()
            .filter_map(|content| str::from_utf8(content.bytes()).ok())
            .filter(|text| text.starts_with("#!"));
        let shell_files = files
            .iter()
            .filter(|(path, _)| path.ends_with(".sh"))
            .filter_map(|(path, _)| str::from_utf8(files.read(path)?).ok());
        let named: Vec<_> =
            scripts.chain(shell_files).chain([&*self.run]).flat_map(words).collect();
        for program in
            stderr.lines().rev().take(5).filter_map(unrunnable).filter(|it| named.contains(it))
        {
            let inside =
                self.folder.as_ref().and_then(|folder| program.strip_prefix(folder.as_str()));
            let is_own = files.read(inside.unwrap_or(program).trim_start_matches('/')).is_some();
            let is_installed = !program.contains('/')
                || program.starts_with('/') && !Path::new(program).starts_with(sandbox.workdir());
            let find = Command::new(["bash", "-c", "command -v -- \"$0\"", program]);
            if is_own || is_installed && !sandbox.run(find).await?.succeeded() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The program that a line from a shell or `env` says could not be started.
fn unrunnable(line: &str) -> Option<&str> {
    let causes = [
        ": command not found",
        ": not found",
        ": cannot execute",
        ": bad interpreter",
        ": Permission denied",
        ": No such file",
    ];
    let before = causes.iter().find_map(|cause| Some(line.split_once(cause)?.0))?;
    Some(before.rsplit(": ").next()?.trim_matches(['\'', '‘', '’']))
}
