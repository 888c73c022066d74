//! Whether the graders fit the systems, and stay out of their sight.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use abn_core::{Experiment, Files, Harness, Merge, Problem, Provider, System, TaskRow, ToolSpec};

use super::Graders;
use super::command::CommandCheck;
use super::scheme::{Probe, Test, VERIFIER};
use crate::Result;
use crate::world::Sandboxes;

impl Graders {
    /// Takes the graders' files out of a folder that a harness brings.
    pub fn conceal(&self, files: &mut Files, folder: &Path) {
        let secret =
            |(path, _): (&str, _)| self.is_secret(&folder.join(path)).then(|| path.to_owned());
        let found: Vec<_> = files.iter().filter_map(secret).collect();
        found.iter().for_each(|path| files.remove(path));
    }

    fn is_secret(&self, path: &Path) -> bool {
        !self.secrets.is_empty()
            && path
                .canonicalize()
                .is_ok_and(|real| self.secrets.iter().any(|it| real.starts_with(it)))
    }

    /// Refuses to give an agent or the verifier a grader's file by name.
    pub(super) fn check_secrets(
        &self,
        experiment: &Experiment,
        folder: &Path,
    ) -> Result<(), Problem> {
        let refuse = |key, path: &Path| {
            let cause = format!("{} is for the graders' eyes only", path.display());
            Err(Problem::new(key, cause, "make a copy of what may be seen, and name that"))
        };
        let check = |key, mut paths: std::slice::Iter<'_, PathBuf>| {
            paths
                .find(|path| self.is_secret(&folder.join(path)))
                .map_or(Ok(()), |path| refuse(key, path))
        };
        check("read_only", experiment.sandbox.read_only.iter())
            .map_err(|it| it.under(&["sandbox"]))?;
        for (name, system) in &experiment.systems {
            let Harness { files, sandbox, .. } = &system.harness;
            let named: Vec<_> = system.harness.words().map(PathBuf::from).collect();
            let key = if system.harness.is_outside() { "command" } else { "tools" };
            check("files", files.iter())
                .and(check(key, named.iter()))
                .and(check("sandbox", sandbox.read_only.iter()))
                .map_err(|problem| problem.under(&["systems", name, "harness"]))?;
        }
        let tasks =
            experiment.tasks.iter().filter_map(|it| folder.join(&it.file).canonicalize().ok());
        let hidden: Vec<_> = tasks.chain(self.secrets.iter().cloned()).collect();
        for own in self.verifier.iter().flat_map(|verifier| verifier.sources()) {
            if let Some(path) = hidden.iter().find(|it| it.starts_with(own) || own.starts_with(it))
            {
                return refuse(VERIFIER, path);
            }
        }
        Ok(())
    }

    /// Refuses a grader whose verdict on some system could say nothing of that system.
    pub(super) fn check_systems(
        &self,
        experiment: &Experiment,
        rows: &[TaskRow],
        folder: &Path,
        sandboxes: &Sandboxes,
    ) -> Result<()> {
        let mut seen = HashSet::new();
        for row in rows.iter().filter(|row| seen.insert(std::ptr::from_ref(self.scheme(row)))) {
            for scheme in [self.scheme(row)].into_iter().chain(&self.verifier) {
                let systems = experiment.systems.iter().filter(|(name, _)| {
                    !scheme.is_verifier() || experiment.grid_of(name).merge == Some(Merge::Best)
                });
                let systems: Vec<_> = systems.collect();
                let check = |probe: &Probe| {
                    check_needs(probe, &systems, scheme.is_verifier())?;
                    let Some(command) = probe.command() else { return Ok(()) };
                    for (_, system) in systems.iter().filter(|_| command.in_place) {
                        command.check_host(&sandboxes.config(row, &system.harness.sandbox))?;
                    }
                    self.check_words(command, experiment, rows, folder)
                };
                scheme
                    .probes
                    .iter()
                    .try_for_each(check)
                    .map_err(|it| scheme.blame(row, it.into()))?;
            }
        }
        Ok(())
    }

    /// A script that is not brought in would fail every attempt. It cannot be brought in unasked,
    /// as a file of the same name may be the very thing that the agent is to write.
    fn check_words(
        &self,
        command: &CommandCheck,
        experiment: &Experiment,
        rows: &[TaskRow],
        folder: &Path,
    ) -> Result<(), Problem> {
        let is_there = |word: &str| {
            let path = Path::new(word.trim_start_matches("./"));
            let covers = |top: &Path| path.starts_with(top.strip_prefix(".").unwrap_or(top));
            let in_harness = |harness: &Harness| {
                harness.files.iter().any(|top| covers(top))
                    || harness.words().any(|it| it.trim_start_matches("./") == path)
            };
            let in_task = |row: &TaskRow| {
                let hidden = row.hidden.iter().map(|hidden| &hidden.files);
                hidden.chain([&row.setting().files]).any(|files| files.get(word).is_some())
            };
            command.brings(word)
                || self.artifacts.iter().any(|top| covers(Path::new(top)))
                || experiment.systems.values().any(|system| in_harness(&system.harness))
                || rows.iter().any(in_task)
        };
        let is_beside = |word: &&str| !word.starts_with('/') && folder.join(word).is_file();
        match command.words().filter(is_beside).find(|word| !is_there(word)) {
            Some(word) => Err(command.problem(
                "run",
                format!("{word} lies beside the experiment, but will not be in the sandbox"),
                "add it to the grader's `files` or, if the agent is to write it, to `artifacts`",
            )),
            None => Ok(()),
        }
    }
}

fn check_needs(
    probe: &Probe,
    systems: &[(&String, &System)],
    is_verifier: bool,
) -> Result<(), Problem> {
    let wrong = |key, cause: String, fix: &str| {
        Err(Problem::new(key, cause, fix).under(&[&probe.place.to_string()]))
    };
    let needs_sandbox = match &probe.test {
        Test::Command(command) if command.in_place && is_verifier => {
            return wrong(
                "in_place",
                "a verifier could change what the graders see".into(),
                "remove `in_place`",
            );
        }
        Test::Command(command) => command.in_place,
        Test::Calls(_) => true,
        _ => probe.reads_state(),
    };
    // An endpoint reports its tool calls.
    let is_endpoint = |system: &System| system.model.provider == Provider::Http;
    let can_show = |system: &System| {
        system.harness.needs_sandbox()
            || is_endpoint(system) && matches!(probe.test, Test::Calls(_))
    };
    if let Some((name, _)) = systems.iter().find(|(_, system)| needs_sandbox && !can_show(system)) {
        let cause =
            format!("this looks at what an agent did in its sandbox, and `{name}` has none");
        return wrong(
            "type",
            cause,
            "give its harness `tools` or a `command`, or grade the answer",
        );
    }
    // A misspelt name would forbid nothing.
    let may_have = |system: &System, tool: &str| {
        let is_served = |spec: &ToolSpec| matches!(spec, ToolSpec::Own(own) if own.mcp.is_some());
        system.harness.is_outside()
            || is_endpoint(system)
            || system.harness.tools.iter().any(|spec| is_served(spec) || spec.to_string() == tool)
    };
    if let Test::Calls(calls) = &probe.test
        && let Some(tool) = calls
            .tools()
            .find(|tool| !systems.is_empty() && !systems.iter().any(|(_, it)| may_have(it, tool)))
    {
        return wrong("type", format!("no system has a tool called `{tool}`"), "correct the name");
    }
    Ok(())
}
