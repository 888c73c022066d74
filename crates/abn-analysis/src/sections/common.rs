//! The ground that generations have in common: a date each, one version of the harness, and the
//! same tasks with the same content.

use std::collections::{BTreeMap, BTreeSet};

use jiff::civil::Date;
use serde::Serialize;

use crate::data::Data;

/// Past this many different sets of tasks, what two of them share is not tried as the common one.
const MOST_CROSSED: usize = 16;

/// A system of which some cells, or all, cannot be set against the others.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SetAside {
    pub system: String,
    pub reason: String,
}

pub(super) struct Common<'a> {
    pub cells: Vec<usize>,
    /// In order.
    pub tasks: Vec<u32>,
    pub edition: Option<&'a str>,
    pub set_aside: Vec<SetAside>,
}

/// Tasks in order, each with the hash of its content if that is known.
type Exam = Vec<(u32, Option<u64>)>;

fn shared(a: &Exam, b: &Exam) -> Exam {
    let both = |&(task, own): &(u32, Option<u64>)| {
        let other = b[b.binary_search_by_key(&task, |(task, _)| *task).ok()?].1;
        own.zip(other).is_none_or(|(own, other)| own == other).then_some((task, own.or(other)))
    };
    a.iter().filter_map(both).collect()
}

impl<'a> Common<'a> {
    pub fn of(data: &Data<'a>) -> Self {
        let cells = data.cells().collect();
        let mut common = Self { cells, tasks: Vec::new(), edition: None, set_aside: Vec::new() };
        common.keep(data, |cell| {
            let is_scored = data.slots(cell).any(|(_, slot)| slot.scored() > 0);
            (!is_scored).then(|| "it has no score".to_owned())
        });
        let dated = data.cells().filter(|&cell| data.conditions(cell).released.is_some());
        let dated = BTreeSet::from_iter(dated.map(|cell| data.generation(cell)));
        common.keep(data, |cell| {
            (!dated.contains(data.generation(cell))).then(|| "it has no release date".to_owned())
        });
        common.choose_edition(data);
        common.choose_tasks(data);
        common
    }

    /// Keeps the cells that `objection` has nothing against.
    fn keep(&mut self, data: &Data, objection: impl Fn(usize) -> Option<String>) {
        self.cells.retain(|&cell| {
            let Some(reason) = objection(cell) else { return true };
            let aside = SetAside { system: data.study.cells[cell].system.clone(), reason };
            if !self.set_aside.contains(&aside) {
                self.set_aside.push(aside);
            }
            false
        });
    }

    /// That which most generations ran in; in a tie, the newest's.
    fn choose_edition(&mut self, data: &Data<'a>) {
        let all = BTreeSet::from_iter(self.cells.iter().filter_map(|&cell| data.edition(cell)));
        let chosen = all.into_iter().max_by_key(|&edition| {
            reach(data, self.cells.iter().copied().filter(|&it| data.edition(it) == Some(edition)))
        });
        self.edition = chosen;
        self.keep(data, |cell| {
            let (own, chosen) = data.edition(cell).zip(chosen).filter(|(own, it)| own != it)?;
            Some(format!("its version of the harness is `{own}`, and the others' is `{chosen}`"))
        });
    }

    /// The set that spans two generations, if any does, and gives the most results: its size times
    /// the generations that ran all of it. A smoke test then cannot displace a full run.
    fn choose_tasks(&mut self, data: &Data) {
        let mut exams: BTreeMap<Exam, Vec<usize>> = BTreeMap::new();
        for &cell in &self.cells {
            let hashes = &data.conditions(cell).task_hashes;
            let hash = |task: u32| hashes.get(task as usize).copied().flatten();
            let exam = data.slots(cell).map(|(_, slot)| (slot.task, hash(slot.task)));
            exams.entry(exam.collect()).or_default().push(cell);
        }
        let mut choices = BTreeSet::from_iter(exams.keys().cloned());
        if exams.len() <= MOST_CROSSED {
            choices.extend(exams.keys().flat_map(|a| exams.keys().map(|b| shared(a, b))));
        }
        choices.extend(exams.keys().cloned().reduce(|all, exam| shared(&all, &exam)));
        let takers = |choice: &Exam| {
            let whole = exams.iter().filter(|(exam, _)| shared(choice, exam).len() == choice.len());
            BTreeSet::from_iter(whole.flat_map(|(_, cells)| cells.iter().copied()))
        };
        let merit = |choice: &&Exam| {
            let (generations, newest) = reach(data, takers(choice).into_iter());
            (generations > 1, generations * choice.len(), newest)
        };
        // A task with no hash must not join two versions of it that have one.
        let is_sound = |choice: &&Exam| {
            let taken = takers(choice);
            let mut own = exams.iter().filter(|(_, cells)| taken.contains(&cells[0]));
            own.try_fold((*choice).clone(), |all, (exam, _)| {
                Some(shared(&all, exam)).filter(|all| !all.is_empty() && all.len() == choice.len())
            })
            .is_some()
        };
        let Some(chosen) = choices.iter().filter(is_sound).max_by_key(merit) else { return };

        let mut objections = BTreeMap::new();
        for (exam, cells) in &exams {
            let (same, all) = (shared(chosen, exam).len(), chosen.len());
            let has = |task: &u32| exam.binary_search_by_key(task, |(task, _)| *task).is_ok();
            let reason = match chosen.iter().filter(|(task, _)| has(task)).count() - same {
                _ if same == all => continue,
                0 => format!("it ran {same} of the {all} tasks that the others share"),
                changed => format!(
                    "it saw other content in {changed} of the {all} tasks that the others share"
                ),
            };
            objections.extend(cells.iter().map(|&cell| (cell, reason.clone())));
        }
        self.tasks = chosen.iter().map(|(task, _)| *task).collect();
        self.keep(data, |cell| objections.get(&cell).cloned());
    }
}

/// How many generations these cells are of, and the latest release among them.
fn reach(data: &Data, cells: impl Iterator<Item = usize>) -> (usize, Option<Date>) {
    let cells = Vec::from_iter(cells);
    let generations = BTreeSet::from_iter(cells.iter().map(|&cell| data.generation(cell)));
    (generations.len(), cells.iter().filter_map(|&cell| data.conditions(cell).released).max())
}
