//! Gathers the trials of many sources under one list of tasks and one of cells.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::path::Path;
use std::sync::Arc;

use abn_core::{Cell, Conditions, Spent, Study, Task, Trial};
use abn_stats::Bias;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::find::{Format, stem};
use crate::tasks::Tasks;
use crate::{Earlier, Label, Labels, Record, left_out, listed};

/// Where a system came from.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// What its source calls it.
    pub name: String,
    /// The ways to name its source, best first.
    pub(crate) aliases: Vec<String>,
    /// Counts the sources from 0.
    pub source: usize,
    pub earlier: Option<Earlier>,
    /// Whether all of its planned trials are there.
    pub is_complete: bool,
    pub bias: Bias,
    /// Where a log has its transcripts, by task and then by trial.
    pub(crate) records: Arc<[Record]>,
}

impl Origin {
    pub(crate) fn answers_to(&self, text: &str) -> bool {
        // Paths are equal with or without a last separator, and on Windows with either kind.
        let is_alias = |text: &str| self.aliases.iter().any(|it| Path::new(it) == Path::new(text));
        let after_name = text.strip_prefix(&self.name);
        text.is_empty()
            || text == self.name
            || is_alias(text)
            || after_name.is_some_and(|rest| rest.strip_prefix('@').is_some_and(is_alias))
    }
}

pub struct Collection {
    pub study: Study,
    /// For each of the study's cells.
    pub origins: Vec<Origin>,
}

impl Collection {
    /// For each of the study's cells.
    pub fn biases(&self) -> impl Iterator<Item = &Bias> {
        self.origins.iter().map(|origin| &origin.bias)
    }
}

pub(crate) struct System {
    pub origin: Origin,
    pub conditions: Conditions,
    /// `None` for an experiment.
    pub format: Option<Format>,
    /// By task.
    pub hashes: FxHashMap<usize, u64>,
}

pub struct Collector<'a> {
    emit: &'a mut dyn FnMut(&Trial),
    pub(crate) tasks: Tasks,
    pub(crate) systems: Vec<System>,
    /// Each cell's system, and its number of trials on each task.
    cells: Vec<(usize, Cell, FxHashMap<u32, u32>)>,
    pub(crate) sources: Vec<String>,
    /// By source: its labels, and the tasks that it has.
    labels: BTreeMap<usize, (Labels, FxHashSet<usize>)>,
    /// By cell.
    biases: FxHashMap<usize, Bias>,
    /// See [`Self::expect`].
    inputs: Vec<u64>,
    spent: Option<Spent>,
    /// The seed, the notices and the counts.
    study: Study,
}

impl<'a> Collector<'a> {
    /// `emit` gets every trial, with its positions in the final study.
    pub fn new(emit: &'a mut dyn FnMut(&Trial)) -> Self {
        Self {
            emit,
            tasks: Tasks::default(),
            systems: Vec::new(),
            cells: Vec::new(),
            sources: Vec::new(),
            labels: BTreeMap::new(),
            biases: FxHashMap::default(),
            inputs: Vec::new(),
            spent: None,
            study: Study::default(),
        }
    }

    /// Takes note of each source's labels, before any is added.
    pub fn foresee(&mut self, all: &[Labels]) {
        let mut holders = FxHashMap::<&str, usize>::default();
        for (id, _) in all.iter().flat_map(Labels::quarantined) {
            *holders.entry(id).or_default() += 1;
        }
        let disputed = holders.into_iter().filter(|(_, holders)| *holders < all.len());
        self.tasks.disputed = disputed.map(|(id, _)| id.to_owned()).collect();
    }

    /// Applies `labels` to the next source that is added.
    pub fn heed(&mut self, labels: Labels) {
        if !labels.is_empty() {
            self.tasks.moved.extend(labels.moved().cloned());
            self.tasks.held.extend(labels.quarantined().into_iter().map(|(id, _)| id.to_owned()));
            self.labels.insert(self.sources.len(), (labels, FxHashSet::default()));
        }
    }

    /// Gives a hash of each input of the next experiment, by which an unrelated one is known.
    pub fn expect(&mut self, inputs: Vec<u64>) {
        self.inputs = inputs;
    }

    /// Adds an experiment, as the user named it. `derive` gives its trials on `tasks`, of which
    /// those in the cells that are `Some` are kept.
    pub fn experiment<E>(
        &mut self,
        (source, earlier): (&str, Option<&Earlier>),
        tasks: &[Task],
        cells: &[Option<&Cell>],
        derive: impl FnOnce(&mut dyn FnMut(&Trial)) -> Result<Study, E>,
    ) -> Result<(), E> {
        let tasks = self.tasks.add_exam(tasks, &std::mem::take(&mut self.inputs));
        if let Some((_, own)) = self.labels.get_mut(&self.sources.len()) {
            own.extend(&tasks);
        }
        let mut next = self.cells.len()..;
        let places: Vec<_> = (cells.iter().map(|cell| cell.and_then(|_| next.next()))).collect();
        let study = derive(&mut |trial| {
            if let Some((cell, own)) = places[trial.cell].zip(cells[trial.cell]) {
                let mut trial = Trial { cell, task: tasks[trial.task], ..trial.clone() };
                if let Some((labels, _)) = self.labels.get(&self.sources.len()) {
                    categorise(labels, &mut trial, &self.tasks, &own.system, own.agents);
                }
                (self.emit)(&trial);
            }
        })?;

        let mut systems = BTreeMap::new();
        for &cell in cells.iter().flatten() {
            let system = *systems.entry(&cell.system).or_insert_with(|| {
                let conditions = study.systems[&cell.system].clone();
                let hashes = tasks.iter().zip(conditions.task_hashes.iter());
                let hashes = hashes.filter_map(|(task, hash)| Some((*task, (*hash)?)));
                self.add_system(System {
                    origin: Origin {
                        name: cell.system.clone(),
                        aliases: vec![study.name.clone(), stem(source), source.to_owned()],
                        source: self.sources.len(),
                        earlier: earlier.cloned(),
                        is_complete: study.settled >= study.planned,
                        bias: Bias::unjudged(),
                        ..Origin::default()
                    },
                    format: None,
                    hashes: hashes.collect(),
                    conditions,
                })
            });
            self.add_cell(system, cell.clone());
        }
        if self.sources.is_empty() {
            self.study.seed = study.seed;
        }
        self.study.settled += study.settled;
        self.study.planned += study.planned;
        // Runs of one experiment share their bill.
        if !self.sources.contains(&study.name) {
            self.spend(study.spent);
        }
        (study.notices.into_iter()).for_each(|notice| self.note(notice));
        self.sources.push(study.name);
        self.tasks.end_source();
        Ok(())
    }

    /// Sets the [`Origin::bias`] of a cell of the last experiment, if it was kept.
    pub fn calibrate(&mut self, cell: &Cell, bias: Bias) {
        let is_last = |system: usize| self.systems[system].origin.source + 1 == self.sources.len();
        let place = self.cells.iter().position(|(system, own, _)| own == cell && is_last(*system));
        self.biases.extend(place.map(|place| (place, bias)));
    }

    pub fn note(&mut self, notice: String) {
        if !self.study.notices.contains(&notice) {
            self.study.notices.push(notice);
        }
    }

    pub(crate) fn add_system(&mut self, system: System) -> usize {
        self.systems.push(system);
        self.systems.len() - 1
    }

    pub(crate) fn add_cell(&mut self, system: usize, cell: Cell) -> usize {
        self.cells.push((system, cell, FxHashMap::default()));
        self.cells.len() - 1
    }

    /// Numbers a trial whose cell and task are set, and passes it on.
    pub(crate) fn add_trial(&mut self, trial: &mut Trial) {
        let count = self.cells[trial.cell].2.entry(trial.task as u32);
        let count = count.or_default();
        trial.number = u64::from(*count);
        *count += 1;
        if let Some((labels, own)) = self.labels.get_mut(&self.sources.len()) {
            let (system, cell, _) = &self.cells[trial.cell];
            categorise(labels, trial, &self.tasks, &self.systems[*system].origin.name, cell.agents);
            own.insert(trial.task);
        }
        (self.emit)(trial);
    }

    pub(crate) fn spend(&mut self, more: Spent) {
        self.spent = Some(self.spent.map_or(more, |spent| together(spent, more)));
    }

    /// `labels` are laid over those of the sources.
    pub fn finish(mut self, labels: &[Label]) -> Result<Collection, String> {
        self.label(0, labels)?;
        let names = self.names()?;
        let formats: FxHashSet<_> = self.systems.iter().map(|system| system.format).collect();
        if formats.len() > 1 {
            self.note("Tasks from different tools are paired by id alone: nothing shows that their content is the same.".into());
        }
        if self.tasks.has_apart() {
            self.note("A quarantine holds only in its own source where nothing but an id shows that another has the same task.".into());
        }
        let tasks = self.tasks.finish(self.labels.values());
        self.study.notices.extend(left_out(&tasks));
        // Each tool hashes in its own way. Relative to the first hash that the same tool gave a
        // task, a change still shows, and a difference between tools does not. Unchanged, a task
        // keeps its very first hash, which tells it from other tasks.
        let (mut firsts, mut earliest) = (FxHashMap::default(), FxHashMap::default());
        let mut systems = BTreeMap::new();
        for (system, name) in self.systems.iter_mut().zip(&names) {
            let mut hashes = vec![None; system.hashes.keys().max().map_or(0, |last| last + 1)];
            for (&task, &hash) in &system.hashes {
                hashes[task] = Some(match formats.len() {
                    1 => hash,
                    _ => {
                        let own = *firsts.entry((system.format, task)).or_insert(hash);
                        hash ^ own ^ *earliest.entry(task).or_insert(hash)
                    }
                });
            }
            system.conditions.task_hashes = hashes.into();
            systems.insert(name.clone(), std::mem::take(&mut system.conditions));
        }
        let named = |(place, (system, cell, _)): (usize, (usize, Cell, _))| {
            let origin = self.systems[system].origin.clone();
            let origin =
                Origin { bias: self.biases.remove(&place).unwrap_or(origin.bias), ..origin };
            let system = names[system].clone();
            (Cell { system, ..cell }, origin)
        };
        let (cells, origins) = self.cells.into_iter().enumerate().map(named).unzip();
        self.sources.dedup();
        let study = Study {
            name: self.sources.join(", "),
            systems,
            cells,
            tasks,
            spent: self.spent.unwrap_or_default(),
            ..self.study
        };
        Ok(Collection { study, origins })
    }

    /// Labels the systems from position `first` on.
    pub(crate) fn label(&mut self, first: usize, labels: &[Label]) -> Result<(), String> {
        let systems = &mut self.systems[first..];
        for label in labels {
            let is_meant = |system: &System| system.origin.answers_to(&label.system);
            if !systems.iter().any(is_meant) {
                return Err(format!(
                    "there is no system `{}` to label\nhelp: the systems are {}",
                    label.system,
                    listed(systems.iter().map(|system| &system.origin.name))
                ));
            }
            for system in systems.iter_mut().filter(|system| is_meant(system)) {
                label.apply(&mut system.conditions);
            }
        }
        Ok(())
    }

    /// Systems of one name are never merged: each is called `NAME@SOURCE`.
    fn names(&self) -> Result<Vec<String>, String> {
        let origins = || self.systems.iter().map(|system| &system.origin);
        let full = |origin: &Origin, alias: Option<&String>| {
            let at = alias.map_or(String::new(), |alias| format!("@{alias}"));
            let run = (origin.earlier.as_ref()).map_or(String::new(), |run| format!(",{run}"));
            format!("{}{at}{run}", origin.name)
        };
        let choices = |origin: &Origin| -> Vec<String> {
            let aliases = [None].into_iter().chain(origin.aliases.iter().map(Some));
            aliases.map(|alias| full(origin, alias)).collect()
        };
        let mut claims: FxHashMap<String, usize> = FxHashMap::default();
        for origin in origins() {
            for choice in choices(origin).into_iter().collect::<FxHashSet<_>>() {
                *claims.entry(choice).or_default() += 1;
            }
        }
        let name = |origin: &Origin| {
            let own = choices(origin).into_iter().find(|name| claims[name] == 1);
            own.ok_or_else(|| {
                let source = origin.aliases.last().unwrap_or(&origin.name);
                format!("{source} is read twice\nhelp: give each source once")
            })
        };
        origins().map(name).collect()
    }
}

/// Where there are no transcripts, an attempt is known by its trial's number.
fn categorise(labels: &Labels, trial: &mut Trial, tasks: &Tasks, system: &str, agents: u64) {
    let attempt = (agents == 1).then_some((trial.number, None));
    let task = tasks.get(trial.task);
    let Ok(()) = labels.categorise(trial, (task, system), || Ok::<_, Infallible>(attempt));
}

/// A total with an unknown part is unknown.
pub(crate) fn together(a: Spent, b: Spent) -> Spent {
    Spent {
        calls: plus(a.calls, b.calls),
        input_tokens: plus(a.input_tokens, b.input_tokens),
        cached_input_tokens: plus(a.cached_input_tokens, b.cached_input_tokens),
        output_tokens: plus(a.output_tokens, b.output_tokens),
        usd: a.usd.zip(b.usd).map(|(a, b)| a + b),
        unconfirmed_calls: a.unconfirmed_calls + b.unconfirmed_calls,
        unconfirmed_usd: a.unconfirmed_usd.zip(b.unconfirmed_usd).map(|(a, b)| a + b),
        max_cost: None,
    }
}

pub(crate) fn plus(a: Option<u64>, b: Option<u64>) -> Option<u64> {
    a?.checked_add(b?)
}
