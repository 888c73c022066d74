//! Finds the attempts and labels behind each trial that did not pass.

use std::collections::HashMap;

use abn_analysis::{Attribution, Attributions, Circumstances};
use abn_core::{Cell, Ending, Outcome, Provider, SandboxKind, Says, Subject, Task, Trial};
use abn_logs::Collection;
use abn_run::{Plan, Reader, Seat};
use abn_sources::{Filing, Source};
use anyhow::Result;

use crate::Global;

pub struct Failure<'a> {
    pub trial: &'a Trial,
    /// The task's id in its own source, which labels go by.
    pub task: &'a str,
    pub attribution: Attribution,
    /// The one that the evidence is from.
    pub attempt: Option<Subject>,
}

pub fn is_failure(trial: &Trial) -> bool {
    trial.outcome != Outcome::Passed
}

/// Attributes `trials`, which are failures in `found`. That was read from the sources of these
/// `names`, of which some are `experiments`. `decided` gets each attempt that made one fail.
pub fn each<'a>(
    found: &'a Collection,
    (names, experiments): (&[String], &'a [Option<Source>]),
    trials: impl Iterator<Item = &'a Trial> + Clone,
    global: &Global,
    mut decided: impl FnMut(&Subject),
    mut visit: impl FnMut(Failure<'a>),
) -> Result<()> {
    for (place, (name, experiment)) in names.iter().zip(experiments).enumerate() {
        let mut labels: HashMap<_, Vec<_>> = HashMap::new();
        for label in Filing::of(name, global)?.labels()? {
            if matches!(label.says, Says::Cause { .. }) {
                labels.entry(label.task.clone()).or_default().push(label);
            }
        }
        let traces = experiment.as_ref().map(Traces::new).transpose()?;
        let own =
            Vec::from_iter(trials.clone().filter(|it| found.origins[it.cell].source == place));
        for (trial, logged) in own.iter().copied().zip(of_logs(found, &own)?) {
            let (system, task) = (&found.origins[trial.cell].name, &found.study.tasks[trial.task]);
            let cell = Cell { system: system.clone(), ..found.study.cells[trial.cell].clone() };
            let traced =
                traces.as_ref().and_then(|traces| Some((traces, traces.find(&cell, task)?)));
            let id = traced.map_or(&task.id, |(traces, (_, at))| &traces.plan.roster.tasks[at].id);
            let mut all = Attributions::default();
            let mut settle = |subject: Subject, ruled: Attribution| {
                let said = Attribution::labelled(labels.get(id).into_iter().flatten(), &subject);
                decided(&subject);
                all.add(subject, said.unwrap_or(ruled));
            };
            match traced {
                Some((traces, (cell, task))) => traces.judge(trial, cell, task, settle)?,
                None if cell.agents == 1 => settle(
                    Subject { system: cell.system, sample: trial.number, transcript: None },
                    logged,
                ),
                // A vote over a table's answers is no one attempt.
                None => {}
            }
            let (attempt, attribution) = all.merged();
            visit(Failure { trial, task: id, attribution, attempt });
        }
    }
    Ok(())
}

/// For each trial, what its transcript in another tool's log shows, if it has one.
fn of_logs(found: &Collection, trials: &[&Trial]) -> Result<Vec<Attribution>> {
    let record = |trial: &Trial| found.origins[trial.cell].record(trial.task, trial.number);
    let recorded = trials.iter().enumerate().filter_map(|(at, trial)| Some((at, record(trial)?)));
    let (places, records): (Vec<_>, Vec<_>) = recorded.unzip();
    let mut all = vec![Attribution::untraced(); trials.len()];
    abn_logs::each_transcript(&records, |record, logged| {
        all[places[record]] = Attribution::of_log(&logged.transcript, logged.target.as_deref());
    })?;
    Ok(all)
}

struct Traces<'a> {
    plan: &'a Plan,
    reader: Reader<'a>,
    tasks: HashMap<&'a str, usize>,
}

impl<'a> Traces<'a> {
    fn new(Source { plan, store, edition, .. }: &'a Source) -> Result<Self> {
        let tasks = plan.roster.tasks.iter().map(|task| task.id.as_str()).zip(0..).collect();
        Ok(Self { plan, reader: Reader::new(plan, store, *edition)?, tasks })
    }

    /// The places in the plan. Where suites share an id, a collection puts the suite before it.
    fn find(&self, cell: &Cell, task: &Task) -> Option<(usize, usize)> {
        let bare = || task.id.strip_prefix(task.suite.as_deref()?)?.strip_prefix('/');
        let task = self.tasks.get(task.id.as_str()).or_else(|| self.tasks.get(bare()?))?;
        Some((self.plan.cells.iter().position(|own| own == cell)?, *task))
    }

    fn judge(
        &self,
        trial: &Trial,
        cell: usize,
        task: usize,
        mut visit: impl FnMut(Subject, Attribution),
    ) -> Result<()> {
        let experiment = &self.plan.experiment;
        let system = &experiment.systems[&self.plan.cells[cell].system];
        let is_open = [&experiment.sandbox, &system.harness.sandbox]
            .iter()
            .any(|sandbox| sandbox.network || sandbox.kind == Some(SandboxKind::Host));
        let task_of = &self.plan.roster.tasks[task];
        // To a negated grader, the target is what must not be said.
        let graders = experiment.graders_of(&experiment.tasks[task_of.file]);
        let target = task_of.target.as_ref().filter(|_| !graders.iter().any(|it| it.not));
        let target = target.map(|it| it.as_str().map_or_else(|| it.to_string(), str::to_owned));
        let circumstances = Circumstances {
            target: target.as_deref(),
            is_opaque: system.model.provider == Provider::Http
                || system.harness.is_outside() && is_open,
        };
        // A labelled category has replaced the one that says how the trial ended.
        let own = match trial.outcome {
            Outcome::Limit => self.reader.trial(cell, task, trial.number)?,
            _ => None,
        };
        let trial = own.as_ref().unwrap_or(trial);
        // One attempt at a time, as a trial can have a million.
        let ballot = |seat: &Seat| Some(seat.grade.as_ref()?.answer.as_ref()?.ballot);
        let decided = |seat: &Seat| match trial.outcome {
            Outcome::Error => matches!(seat.ending, Ending::Error | Ending::Diverged),
            // Its artifact is the ballot of a seat, unless none had an answer.
            _ => trial.artifact.is_none() || ballot(seat) == trial.artifact,
        };
        let mut read = Ok(());
        self.reader.each_seat(cell, task, trial.number, |seat| {
            if read.is_ok() && decided(&seat) {
                read = self.reader.of_seat(task, &seat).map(|found| {
                    let Some(it) = found else { return };
                    let (found, key) = (Attribution::of(trial, &it, circumstances), it.key());
                    let (system, sample) = (it.system, it.sample);
                    visit(Subject { system, sample, transcript: Some(key) }, found);
                });
            }
        })?;
        Ok(read?)
    }
}
