//! Results that are already known, to replay races over.

use std::sync::Arc;

use crate::strata::mean;
use crate::{Outcome, Record};

/// The rows of some cells on some tasks.
#[derive(Clone, Debug, Default)]
pub struct Table {
    /// For each cell, its rows by task.
    cells: Vec<Vec<Row>>,
    /// Cells of one family may share attempts, so none is history for another.
    families: Vec<usize>,
    records: Vec<Record>,
    tasks: usize,
    /// For each cell, a hash of each task as it saw it. A task that differs is never raced on.
    pub hashes: Vec<Arc<[Option<u64>]>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub task: usize,
    /// `None` for an error.
    pub score: Option<f64>,
    pub usd: Option<f64>,
}

/// One entrant's rows on the tasks of a contest.
pub(crate) struct Column {
    pub outcomes: Vec<Outcome>,
    /// Where each task's rows start, and where the last end.
    pub starts: Vec<usize>,
}

impl Table {
    /// `cells` has each cell's family, and its rows.
    pub fn new(tasks: usize, cells: Vec<(usize, Vec<Row>)>) -> Self {
        let (families, mut cells): (_, Vec<Vec<Row>>) = cells.into_iter().unzip();
        cells.iter_mut().for_each(|rows| rows.sort_by_key(|row| row.task));
        let record = |rows: &Vec<Row>| {
            let mut record = Record { scores: vec![None; tasks], costs: vec![None; tasks] };
            for rows in rows.chunk_by(|a, b| a.task == b.task) {
                record.scores[rows[0].task] = mean(rows.iter().filter_map(|row| row.score));
                record.costs[rows[0].task] = mean(rows.iter().filter_map(|row| row.usd));
            }
            record
        };
        Self {
            records: cells.iter().map(record).collect(),
            cells,
            families,
            tasks,
            hashes: Vec::new(),
        }
    }

    /// The tasks that all of `entrants` have a row on.
    pub(crate) fn shared(&self, entrants: &[usize]) -> Vec<usize> {
        let mut counts = vec![0; self.tasks];
        for &cell in entrants {
            self.cells[cell]
                .chunk_by(|a, b| a.task == b.task)
                .for_each(|rows| counts[rows[0].task] += 1);
        }
        let is_same = |task: usize| {
            let mut hashes =
                entrants.iter().filter_map(|&cell| *self.hashes.get(cell)?.get(task)?);
            hashes.next().is_none_or(|first| hashes.all(|hash| hash == first))
        };
        (0..self.tasks).filter(|&task| counts[task] == entrants.len() && is_same(task)).collect()
    }

    /// Whether every scored row has a cost, and not all were free.
    pub fn is_priced(&self, entrants: &[usize]) -> bool {
        let rows = || entrants.iter().flat_map(|&cell| &self.cells[cell]);
        rows().all(|row| row.usd.is_some() || row.score.is_none())
            && rows().any(|row| row.usd > Some(0.0))
    }

    /// Unless `is_priced`, each row costs 1. An error without a cost is charged the cell's mean.
    pub(crate) fn column(&self, cell: usize, tasks: &[usize], is_priced: bool) -> Column {
        let rows = &self.cells[cell];
        let usual = mean(rows.iter().filter_map(|row| row.usd)).unwrap_or(0.0);
        let (mut column, mut rest) =
            (Column { outcomes: Vec::new(), starts: vec![0] }, rows.iter().peekable());
        for &task in tasks {
            while let Some(row) = rest.next_if(|row| row.task <= task) {
                let cost = if is_priced { row.usd.unwrap_or(usual) } else { 1.0 };
                column
                    .outcomes
                    .extend((row.task == task).then_some(Outcome { score: row.score, cost }));
            }
            column.starts.push(column.outcomes.len());
        }
        column
    }

    /// How the cells of other families did on `tasks`.
    pub(crate) fn history(&self, entrants: &[usize], tasks: &[usize]) -> Vec<Record> {
        let is_raced = |family: &usize| entrants.iter().any(|&cell| self.families[cell] == *family);
        let others =
            self.records.iter().zip(&self.families).filter(|(_, family)| !is_raced(family));
        let on_tasks = |values: &[Option<f64>]| tasks.iter().map(|&task| values[task]).collect();
        others
            .map(|(record, _)| Record {
                scores: on_tasks(&record.scores),
                costs: on_tasks(&record.costs),
            })
            .filter(|record| record.scores.iter().any(Option::is_some))
            .collect()
    }
}

impl Column {
    pub fn on(&self, task: usize) -> &[Outcome] {
        &self.outcomes[self.starts[task]..self.starts[task + 1]]
    }

    pub fn cost(&self, task: usize) -> f64 {
        mean(self.on(task).iter().map(|outcome| outcome.cost)).unwrap_or(0.0)
    }

    /// Without its errors.
    pub fn score(&self, task: usize) -> Option<f64> {
        mean(self.on(task).iter().filter_map(|outcome| outcome.score))
    }
}
