//! Decides which tasks of different sources are the same task.

use abn_core::Task;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub(crate) struct Tasks {
    all: Vec<Task>,
    /// Many suites count their tasks from 1, so an id can stand for several. Each has a position
    /// and the first hash that it was seen with.
    by_id: FxHashMap<Box<str>, Vec<(usize, Option<u64>)>>,
}

impl Tasks {
    /// The position of a task, which is added if it is new. Tasks of one id are the same if they
    /// have the same suite or the same content, or if one does not say which suite it is in.
    pub fn place(&mut self, id: &str, suite: Option<&str>, hash: Option<u64>) -> usize {
        let namesakes = self.by_id.get(id).map_or(&[][..], Vec::as_slice);
        let suite_of = |task: usize| self.all[task].suite.as_deref();
        let same_content = |(_, known): &&(usize, _)| hash.is_some() && *known == hash;
        let found = (namesakes.iter().find(|(task, _)| suite_of(*task) == suite))
            .or_else(|| namesakes.iter().find(same_content))
            .or(match namesakes {
                [only] if suite.is_none() || suite_of(only.0).is_none() => Some(only),
                _ => None,
            });
        let task = found.map(|found| found.0).unwrap_or_else(|| {
            let task = self.all.len();
            let namesakes = self.by_id.entry(id.into());
            let room = || Vec::with_capacity(1);
            namesakes.or_insert_with(room).push((task, hash));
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
            tags: if old.tags.is_empty() { new.tags } else { old.tags },
            ..new
        };
        place
    }

    pub fn get_mut(&mut self, task: usize) -> &mut Task {
        &mut self.all[task]
    }

    /// If any id is in two suites, every task is called `SUITE/ID`.
    pub fn finish(mut self) -> Vec<Task> {
        if self.by_id.len() < self.all.len() {
            for task in &mut self.all {
                if let Some(suite) = &task.suite {
                    task.id = format!("{suite}/{}", task.id);
                }
            }
        }
        self.all
    }
}
