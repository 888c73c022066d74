//! One list of graders, compiled: a task's, or the verifier's.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use abn_core::{Check, Experiment, Extraction, Grade, Grader, Key, Problem, Rating, Task, TaskRow};
use abn_grade::{Bounds, CallCheck, Conduct, FileCheck, Known, Rubric, Templates, Verdict};

use super::Evidence;
use super::command::CommandCheck;
use super::judge::{self, JudgeCheck};
use super::sql::SqlCheck;
use super::state::State;
use crate::halt::Lost;
use crate::job::Workshop;
use crate::tools::shorten;
use crate::world::Sandboxes;
use crate::{Error, Result};

pub const VERIFIER: &str = "verifier";
/// What is kept of a grader's reasoning or output.
pub const REASON_BYTES: usize = 2000;

pub struct Scheme {
    pub rubric: Rubric,
    /// The graders that are not of the answer alone, in order.
    pub probes: Vec<Probe>,
    /// Whether a grader is known to check the answer, and not just the work.
    pub checks_answer: bool,
    answer: Option<Extraction>,
    /// Where the list is in the experiment file. Empty if a task brought it.
    path: Vec<String>,
}

pub struct Probe {
    /// Its position in the list.
    pub place: usize,
    pub label: String,
    pub test: Test,
    templates: Templates,
}

pub enum Test {
    Command(Box<CommandCheck>),
    File(Box<FileCheck>),
    Sql(SqlCheck),
    Calls(CallCheck),
    Bounds(Bounds),
    Judge(JudgeCheck),
}

/// What one grader has to go on.
pub struct Case<'a> {
    pub shop: &'a Workshop,
    pub evidence: &'a Evidence<'a>,
    pub state: &'a State<'a>,
    pub templates: &'a Templates,
    pub known: Known<'a>,
}

impl Scheme {
    pub fn new(
        experiment: &Experiment,
        folder: &Path,
        answer: Option<&Extraction>,
        graders: &[Grader],
        path: Vec<String>,
    ) -> Result<Self, Problem> {
        let place = |mut problem: Problem| {
            if problem.path[0] == "graders" && !path.is_empty() {
                problem.path.splice(..1, path.iter().cloned());
            }
            problem
        };
        let rubric = Rubric::new(answer, graders).map_err(place)?;
        let probe = |(at, grader): (usize, _)| {
            Probe::new(at, grader, experiment, folder)
                .map_err(|problem| place(problem.under(&["graders", &at.to_string()])))
        };
        let others = graders.iter().enumerate().filter(|(_, grader)| !grader.check.is_of_answer());
        let probes: Vec<_> = others.map(probe).collect::<Result<_, _>>()?;
        let checks_answer = answer.is_some()
            || probes.len() < graders.len()
            || probes.iter().any(|probe| probe.templates.use_the_answer() || !probe.reads_work());
        Ok(Self { rubric, probes, checks_answer, answer: answer.cloned(), path })
    }

    pub fn is_verifier(&self) -> bool {
        self.path == [VERIFIER]
    }

    pub fn commands(&self) -> impl Iterator<Item = &CommandCheck> {
        self.probes.iter().filter_map(Probe::command)
    }

    /// The real paths of its files.
    pub fn sources(&self) -> impl Iterator<Item = &PathBuf> {
        self.commands().flat_map(|command| &command.sources)
    }

    /// Moves a problem whose path starts at a grader's position to where that grader is written.
    pub fn blame(&self, row: &TaskRow, error: Error) -> Error {
        match error {
            Error::Experiment(Problem { cause, fix, .. }) if self.path.is_empty() => {
                Error::in_task(row, format!("{cause}\nhelp: {fix}"))
            }
            Error::Experiment(problem) if problem.path[0].parse::<usize>().is_ok() => {
                problem.under(&self.path.iter().map(String::as_str).collect::<Vec<_>>()).into()
            }
            other => other,
        }
    }

    /// Refuses a task that lacks what the graders need.
    pub fn check(&self, row: &TaskRow) -> Result<()> {
        let blind = |place: usize, cause: &str| {
            Problem::new(
                &place.to_string(),
                format!("a verifier never sees the target or a task's fields, and {cause}"),
                "let it use only `input`, `answer`, `reply`, the state and files of its own",
            )
            .under(&[VERIFIER])
        };
        self.rubric.check(&self.task(row)).map_err(|cause| match self.is_verifier() {
            true => blind(0, "this one compares with the target").into(),
            false => Error::in_task(row, cause),
        })?;
        for probe in &self.probes {
            let known = self.known(row, Some("1"), Some("1"));
            probe.templates.check(&known).map_err(|cause| match self.is_verifier() {
                true => blind(probe.place, &cause).into(),
                false => {
                    let fix = "correct the grader, or fill in the field";
                    Error::in_task(row, format!("grader `{}`: {cause}\nhelp: {fix}", probe.label))
                }
            })?;
        }
        Ok(())
    }

    pub fn key(&self, row: &TaskRow, sandboxes: &Sandboxes) -> u64 {
        let known = self.known(row, None, None);
        let used: Vec<_> = self.probes.iter().map(|it| it.templates.context(&known)).collect();
        let worlds: Vec<_> = self.commands().map(|command| command.key(row, sandboxes)).collect();
        let hidden = row.hidden.as_ref().filter(|_| !worlds.is_empty()).map(|it| it.files.key());
        Key::of(&(self.rubric.key(&row.task), used, worlds, hidden, judge::keys(self))).short()
    }

    pub fn keys_in_place(&self, row: &TaskRow) -> impl Iterator<Item = Key> {
        self.probes.iter().filter_map(|probe| self.key_in_place(probe, row))
    }

    /// How a grader counts is left out, so that its weight can change with no new attempts.
    fn key_in_place(&self, probe: &Probe, row: &TaskRow) -> Option<Key> {
        let command = probe.command().filter(|command| command.in_place)?;
        let used = probe.templates.context(&self.known(row, None, None));
        let hidden = row.hidden.as_ref().map(|hidden| hidden.files.key());
        Some(Key::of(&(command.own_key, &self.answer, used, hidden)))
    }

    /// The grade, and what it cost to make.
    pub async fn apply(
        &self,
        shop: &Workshop,
        row: &TaskRow,
        evidence: &Evidence<'_>,
        state: &State<'_>,
    ) -> Result<(Grade, Rating), Lost> {
        let (task, written) = (self.task(row), evidence.answer.unwrap_or_default());
        let (reply, answer) = (abn_grade::visible(written), self.rubric.answer(&task, written));
        let reply = Some(&*reply).filter(|reply| !reply.trim().is_empty());
        let known = self.known(row, reply, answer.as_deref());

        let (mut verdicts, mut cost) = (Vec::new(), Rating::default());
        for probe in &self.probes {
            let case = Case { shop, evidence, state, templates: &probe.templates, known };
            let verdict = probe.apply(&case, self.key_in_place(probe, row), &mut cost).await;
            verdicts.push(verdict.map_err(|lost| match lost {
                Lost::Error(cause) => {
                    let role = if self.is_verifier() { VERIFIER } else { "grader" };
                    Lost::Error(format!("{role} `{}`: {cause}", probe.label))
                }
                halted => halted,
            })?);
        }
        Ok((self.rubric.grade_with(&task, written, &verdicts), cost))
    }

    fn task<'a>(&self, row: &'a TaskRow) -> Cow<'a, Task> {
        match self.is_verifier() {
            true => Cow::Owned(Task { choices: row.task.choices.clone(), ..Task::default() }),
            false => Cow::Borrowed(&row.task),
        }
    }

    fn known<'a>(
        &self,
        row: &'a TaskRow,
        reply: Option<&'a str>,
        answer: Option<&'a str>,
    ) -> Known<'a> {
        Known { row, is_blind: self.is_verifier(), reply, answer }
    }
}

impl Probe {
    fn new(
        place: usize,
        grader: &Grader,
        experiment: &Experiment,
        folder: &Path,
    ) -> Result<Self, Problem> {
        let (check, mut templates) = (&grader.check, Templates::default());
        let test = match check {
            Check::Command { .. } => {
                Test::Command(CommandCheck::new(place, check, folder, &mut templates)?.into())
            }
            Check::File { .. } => Test::File(FileCheck::new(check, &mut templates)?.into()),
            Check::Sql { .. } => Test::Sql(SqlCheck::new(check, &mut templates)?),
            Check::ToolCalls { .. } => Test::Calls(CallCheck::new(check, &mut templates)?),
            Check::Transcript { .. } => Test::Bounds(Bounds::new(check)?),
            _ => Test::Judge(JudgeCheck::new(check, experiment, &mut templates)?),
        };
        Ok(Self { place, label: abn_grade::label(grader), test, templates })
    }

    pub fn command(&self) -> Option<&CommandCheck> {
        if let Test::Command(command) = &self.test { Some(command) } else { None }
    }

    pub fn reads_state(&self) -> bool {
        match &self.test {
            Test::Command(_) | Test::File(_) | Test::Sql(_) => true,
            Test::Calls(_) | Test::Bounds(_) => false,
            Test::Judge(judge) => !judge.paths.is_empty(),
        }
    }

    pub fn reads_work(&self) -> bool {
        !matches!(&self.test, Test::Judge(judge) if !judge.reads_work())
    }

    async fn apply(
        &self,
        case: &Case<'_>,
        key_in_place: Option<Key>,
        cost: &mut Rating,
    ) -> Result<Verdict, Lost> {
        let Case { evidence, state, templates, known, .. } = case;
        if templates.lack_the_answer(known) {
            return Ok(Verdict::void("there is no answer"));
        }
        let conduct = Conduct { events: evidence.events, is_outside: evidence.is_outside };
        let verdict = match &self.test {
            Test::Command(command) => Ok(command.apply(case, key_in_place, cost).await?),
            Test::File(file) => file.apply(state.files().await?, templates, known),
            Test::Sql(sql) => sql.apply(state.files().await?, templates, known).await,
            Test::Calls(calls) => calls.apply(conduct, templates, known),
            Test::Bounds(bounds) => bounds.apply(conduct),
            Test::Judge(judge) => return judge.apply(case, conduct, cost).await,
        };
        let verdict = verdict.map_err(Lost::Error)?;
        Ok(Verdict { reason: shorten(verdict.reason.trim(), REASON_BYTES), ..verdict })
    }
}
