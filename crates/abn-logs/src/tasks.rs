//! Decides which tasks of different sources are the same task.

use std::hash::BuildHasher;
use std::iter::successors;

use abn_core::Task;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::Labels;

#[derive(Default)]
pub(crate) struct Tasks {
    all: Vec<Task>,
    /// By a hash of its id, the latest task. Many suites count their tasks from 1, so an id can
    /// stand for several.
    latest: FxHashMap<u32, u32>,
    /// For each task, the one before with that hash, and the first hash of its content.
    links: Vec<(Option<u32>, Option<u64>)>,
    has_namesakes: bool,
    /// The ids that only some of the sources have in quarantine.
    pub disputed: FxHashSet<String>,
    /// By task, the first input that an experiment gave it.
    asked: FxHashMap<usize, u64>,
    /// By namesake and input, the tasks that were set apart from it.
    apart: FxHashMap<(usize, u64), usize>,
    /// The ids that a label gave another suite. Files saved before and after disagree on it.
    pub moved: FxHashSet<String>,
}

impl Tasks {
    /// The position of a task, which is added if it is new. Tasks of one id are the same if they
    /// have the same suite or the same content, or if one does not say which suite it is in.
    pub fn place(&mut self, id: &str, suite: Option<&str>, hash: Option<u64>) -> usize {
        let key = FxBuildHasher.hash_one(id) as u32;
        let alike = successors(self.latest.get(&key).copied(), |task| self.links[*task as usize].0);
        let namesakes = alike.map(|task| task as usize).filter(|task| self.all[*task].id == id);
        let suite_of = |task: usize| self.all[task].suite.as_deref();
        let same_content = |task: &usize| hash.is_some() && self.links[*task].1 == hash;
        let count = namesakes.clone().count();
        let found = (namesakes.clone().filter(|task| suite_of(*task) == suite).last())
            .or_else(|| namesakes.clone().filter(same_content).last())
            .or_else(|| {
                let is_open = |only| suite.and(suite_of(only)).is_none() || self.moved.contains(id);
                namesakes.clone().find(|&only| count == 1 && is_open(only))
            });
        let task = found.unwrap_or_else(|| {
            let task = self.all.len();
            self.has_namesakes |= count > 0;
            self.links.push((self.latest.insert(key, task as u32), hash));
            self.all.push(Task { id: id.to_owned(), ..Task::default() });
            task
        });
        if self.all[task].suite.is_none() {
            self.all[task].suite = suite.map(str::to_owned);
        }
        task
    }

    /// Places a task, and gives it the labels that it lacks.
    pub fn add(&mut self, new: Task, hash: Option<u64>) -> usize {
        let place = self.place(&new.id, new.suite.as_deref(), hash);
        let old = std::mem::take(&mut self.all[place]);
        self.all[place] = Task {
            suite: old.suite,
            tier: old.tier.or(new.tier),
            group: old.group.or(new.group),
            human_minutes: old.human_minutes.or(new.human_minutes),
            created: old.created.or(new.created),
            variant: old.variant.or(new.variant),
            quarantine: old.quarantine.or(new.quarantine),
            tags: if old.tags.is_empty() { new.tags } else { old.tags },
            ..new
        };
        place
    }

    /// Adds an experiment's tasks. If it has no input in common with those before it, its ids are
    /// theirs by accident, and a task is set apart rather than share a quarantine.
    pub fn add_exam(&mut self, tasks: &[Task], inputs: &[u64]) -> Vec<usize> {
        let mut places = Vec::from_iter(tasks.iter().map(|task| self.add(task.clone(), None)));
        let inputs = if self.disputed.is_empty() { &[] } else { inputs };
        let is_related = places.iter().zip(inputs).any(|(at, it)| self.asked.get(at) == Some(it));
        for ((place, task), &input) in places.iter_mut().zip(tasks).zip(inputs) {
            let is_other = *self.asked.entry(*place).or_insert(input) != input && !is_related;
            let mut ids = task.variant.iter().map(|variant| &variant.of).chain([&task.id]);
            if is_other && ids.any(|id| self.disputed.contains(id)) {
                *place = *self.apart.entry((*place, input)).or_insert_with(|| {
                    self.all.push(task.clone());
                    self.links.push((None, None));
                    self.all.len() - 1
                });
            }
        }
        places
    }

    pub fn get(&self, task: usize) -> &Task {
        &self.all[task]
    }

    pub fn get_mut(&mut self, task: usize) -> &mut Task {
        &mut self.all[task]
    }

    /// Each of `labels` goes with the tasks of its source. If any id is in two suites, every task
    /// is called `SUITE/ID`.
    pub fn finish<'a>(
        mut self,
        labels: impl Iterator<Item = &'a (Labels, FxHashSet<usize>)>,
    ) -> Vec<Task> {
        let named = self.all.iter().take_while(|_| self.has_namesakes);
        let suites = Vec::from_iter(named.map(|task| task.suite.clone()));
        for (labels, tasks) in labels {
            tasks.iter().for_each(|&task| labels.apply(&mut self.all[task]));
        }
        for (task, suite) in self.all.iter_mut().zip(suites) {
            let Some(suite) = suite else { continue };
            task.id = format!("{suite}/{}", task.id);
            if let Some(variant) = &mut task.variant {
                variant.of = format!("{suite}/{}", variant.of);
            }
        }
        self.all
    }
}
