//! Finds the trials that an experiment's name or file stands for.

use std::path::Path;
use std::sync::Arc;

use abn_calibrate::{Checkup, Graded};
use abn_core::syntax::in_shell;
use abn_core::{Study, Trial};
use abn_formats::ExperimentFile;
use abn_logs::{Collector, Earlier, Labels, left_out};
use abn_run::{Bought, Plan, Reader};
use abn_store::{Edition, PastRun, Saved, Store};
use anyhow::{Result, anyhow, bail};

use crate::Stores;
use crate::edits::Edits;

/// How many of an experiment's runs an error lists.
const RUNS_SHOWN: usize = 20;

/// An experiment as it was run.
pub struct Source {
    pub plan: Arc<Plan>,
    pub store: Store,
    pub edition: Edition,
    /// Whether this process has just run all of it.
    pub is_finished: bool,
    /// Which earlier run it is, in words.
    recalled: Option<String>,
    edits: Option<Edits>,
}

pub fn is_experiment_file(source: &str) -> bool {
    Path::new(source).extension().is_some_and(|end| end == "yaml" || end == "yml")
}

impl Source {
    pub fn new(plan: Arc<Plan>, store: Store, edition: Edition) -> Self {
        Self { plan, store, edition, is_finished: false, recalled: None, edits: None }
    }

    /// `source` is an experiment's name, or its file, whose prices then replace the stored ones.
    /// It is the last run, unless `source` ends in `,run=N` or `,commit=HASH`.
    pub fn find(source: &str, stores: &impl Stores) -> Result<Self> {
        let (source, earlier) = Earlier::split(source).map_err(anyhow::Error::msg)?;
        let path = Path::new(source);
        let is_file = path.is_file() || is_experiment_file(source);
        let file = is_file.then(|| ExperimentFile::read(path)).transpose()?;
        let (name, folder) = file
            .as_ref()
            .map_or((source, Path::new("")), |file| (&file.experiment.name, file.folder()));
        let home = stores.store(folder);
        let store = Store::open(&home)?;
        let Some(mut saved) = store.saved(name)? else {
            if is_file {
                bail!("`{name}` has not been run\nhelp: `abn run {}` does that", in_shell(source));
            }
            let names = [store.names()?, store.import_names()?].concat().join(", ");
            bail!("the store has no experiment called `{name}`\nhelp: it has: {names}");
        };

        let mut recalled = None;
        if let Some(earlier) = &earlier {
            let run;
            (run, saved) = recall(&store, name, earlier)?;
            recalled = Some(format!("`{name},{earlier}` is {run}."));
        }
        let (edition, then) = (saved.edition, saved.record.fingerprint.take());
        let mut plan = Plan::of(saved)?;
        file.iter().for_each(|file| plan.reprice(&file.experiment));
        let edits = file.filter(|_| earlier.is_none()).map(|file| Edits::new(file, home, then));
        Ok(Self { recalled, edits, ..Self::new(plan.into(), store, edition) })
    }

    /// Says which run it is, and whether its file has moved on.
    pub fn notices(&self) -> Vec<String> {
        self.recalled.iter().chain(self.edited()).cloned().collect()
    }

    /// Has the search for edits spare no time, as a verdict rests on it. Call it before reading.
    pub fn scrutinise(&mut self) {
        self.edits.iter_mut().for_each(|edits| edits.is_thorough = true);
    }

    /// Whether its file, or anything that the file names, is not what was run.
    pub fn is_outdated(&self) -> bool {
        self.edited().is_some()
    }

    fn edited(&self) -> Option<&String> {
        self.edits.as_ref()?.notice(&self.plan)
    }

    /// Adds its trials under `name`: those of the cells with one of `agents`, or with none, all.
    pub fn collect(&self, name: &str, agents: &[u64], collector: &mut Collector<'_>) -> Result<()> {
        let (name, earlier) = Earlier::split(name).map_err(anyhow::Error::msg)?;
        let cells = self.plan.cells.iter();
        let cells: Vec<_> = cells
            .map(|cell| (agents.is_empty() || agents.contains(&cell.agents)).then_some(cell))
            .collect();
        let (tasks, labels) = (&self.plan.roster.tasks, self.labels()?);
        collector.heed(labels.clone());
        collector.expect(self.plan.roster.inputs.iter().map(|input| input.short()).collect());
        let mut biases = Vec::new();
        collector.experiment((name, earlier.as_ref()), tasks, &cells, |emit| {
            self.derive(&labels, emit).map(|(study, found)| {
                biases = found.biases;
                study
            })
        })?;
        for (cell, bias) in self.plan.cells.iter().zip(biases) {
            collector.calibrate(cell, bias);
        }
        Ok(())
    }

    /// Its trials, tasks and cells' biases, at their positions in the plan.
    pub fn trials(&self, emit: impl FnMut(&Trial)) -> Result<(Study, Checkup)> {
        let labels = self.labels()?;
        let (mut study, checkup) = self.derive(&labels, emit)?;
        study.tasks.clone_from(&self.plan.roster.tasks);
        study.tasks.iter_mut().for_each(|task| labels.apply(task));
        study.notices.extend(left_out(&study.tasks));
        Ok((study, checkup))
    }

    pub fn labels(&self) -> Result<Labels> {
        Ok(Labels::new(self.store.labels(&self.plan.experiment.name)?))
    }

    fn derive(&self, labels: &Labels, mut emit: impl FnMut(&Trial)) -> Result<(Study, Checkup)> {
        let (plan, mut read) = (&*self.plan, Ok(()));
        let reader = labels.has_categories().then(|| Reader::new(plan, &self.store, self.edition));
        let reader = reader.transpose()?;
        let mut study =
            abn_run::derive(plan, &self.store, self.edition, self.is_finished, |trial| {
                let (cell, task) = (&plan.cells[trial.cell], &plan.roster.tasks[trial.task]);
                // One agent's failure is not that of its team.
                let Some(reader) = reader.as_ref().filter(|_| cell.agents == 1 && read.is_ok())
                else {
                    return emit(trial);
                };
                let mut labelled = trial.clone();
                read = labels.categorise(&mut labelled, (task, &cell.system), || {
                    let found = reader.of_trial(trial.cell, trial.task, trial.number, 1);
                    found.map(|found| found.first().map(|it| (it.sample, Some(it.key()))))
                });
                emit(&labelled);
            })?;
        read?;
        // Past the settled part of a stopped run are the attempts that happened to end first.
        let counts = |it: &Bought| {
            let mut task = it.task.clone();
            labels.apply(&mut task);
            task.counts() && study.settled >= study.planned
        };
        let graded = Graded { plan, store: &self.store, edition: self.edition };
        let checkup = Checkup::of(&graded, counts)?;
        study.notices.extend(checkup.notices.iter().cloned().chain(self.notices()));
        Ok((study, checkup))
    }
}

/// An earlier run, in words and as it was saved.
fn recall(store: &Store, name: &str, earlier: &Earlier) -> Result<(String, Saved)> {
    let mut runs = store.history(name)?;
    let describe = |place: usize, run: &PastRun| {
        let commit = run.record.git_commit.as_ref();
        let commit = commit.map_or(String::new(), |hash| format!(", at commit {hash:.12}"));
        format!("run {}, started {:.0}{commit}", place + 1, run.record.started)
    };
    let found = match earlier {
        Earlier::Previous => runs.iter().rposition(|run| !run.continues(&runs[runs.len() - 1])),
        Earlier::Run(number) => number.checked_sub(1).filter(|place| *place < runs.len()),
        Earlier::Commit(start) => {
            let at = |run: &PastRun| {
                run.record.git_commit.clone().filter(|hash| hash.starts_with(start))
            };
            let last = runs.iter().rposition(|run| at(run).is_some());
            last.filter(|&last| {
                runs.iter().filter_map(at).all(|hash| Some(hash) == at(&runs[last]))
            })
        }
    };
    let place = found.ok_or_else(|| {
        let latest = runs.iter().enumerate().rev().take(RUNS_SHOWN);
        let lines: String =
            latest.map(|(place, run)| format!("\n  {}", describe(place, run))).collect();
        anyhow!(
            "`{earlier}` does not name one earlier run of `{name}`\nhelp: choose with run=N:{lines}"
        )
    })?;
    Ok((describe(place, &runs[place]), store.restore(runs.swap_remove(place))?))
}
