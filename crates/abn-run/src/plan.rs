//! What an experiment asks for: its tasks in the order of work, its cells, and their pools.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use abn_core::{Cell, Experiment, Key, Message, Model, Price, Problem, TaskRow, mix};
use abn_grade::Rubric;
use abn_models::prices;
use abn_store::{Roster, Saved};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::pool::{self, Pool};
use crate::{Error, Result};

pub struct Plan {
    pub experiment: Experiment,
    pub roster: Roster,
    pub cells: Vec<Cell>,
    /// Positions in the roster, in a seeded random order.
    pub(crate) order: Vec<usize>,
    pub(crate) pools: Vec<Pool>,
    /// Today's price of each system that has one.
    pub(crate) prices: BTreeMap<String, Price>,
}

/// What it takes to make attempts, beyond the plan.
pub struct Inputs {
    /// The experiment file's folder.
    pub(crate) folder: PathBuf,
    /// In the order of the roster.
    pub(crate) messages: Vec<Vec<Message>>,
    /// One for each task file.
    pub(crate) rubrics: Vec<Rubric>,
}

impl Plan {
    /// Checks all that the experiment file alone could not show, and fetches local models.
    pub async fn new(
        mut experiment: Experiment,
        rows: Vec<TaskRow>,
        folder: &Path,
        notify: &(dyn Fn(&str) + Send + Sync),
    ) -> Result<(Self, Inputs)> {
        let rubrics = rubrics(&experiment)?;
        for row in &rows {
            rubrics[row.task.file]
                .check(&row.task)
                .map_err(|cause| Error::Task {
                    path: row.path.to_path_buf(),
                    line: row.line,
                    id: row.task.id.clone(),
                    cause,
                })?;
        }
        for (name, system) in &mut experiment.systems {
            let resolved = abn_models::resolve(&mut system.model, folder, notify).await;
            resolved.map_err(|problem| problem.under(&["systems", name, "model"]))?;
        }
        let inputs = input_keys(&rows);
        let keys = rows
            .iter()
            .map(|row| rubrics[row.task.file].key(&row.task))
            .collect();
        let (tasks, messages) = rows.into_iter().map(|row| (row.task, row.input)).unzip();
        let plan = Self::assemble(
            experiment,
            Roster {
                tasks,
                inputs,
                rubrics: keys,
            },
        )?;
        Ok((
            plan,
            Inputs {
                folder: folder.to_owned(),
                messages,
                rubrics,
            },
        ))
    }

    /// The plan of an experiment's last run.
    pub fn of(saved: Saved) -> Result<Self> {
        Self::assemble(saved.record.experiment, saved.roster)
    }

    fn assemble(experiment: Experiment, roster: Roster) -> Result<Self> {
        let now = Timestamp::now();
        let priced = |(name, system): (&String, &abn_core::System)| {
            Some((name.clone(), price(&system.model, now)?))
        };
        let prices = experiment.systems.iter().filter_map(priced).collect();
        let mut cells = Vec::new();
        for name in experiment.systems.keys() {
            cells.extend(experiment.cells_of(name)?);
        }
        let pools = pool::gather(&experiment, &cells, &prices)?;

        // Keys are hashes, so their order is already random; the seed picks where it starts.
        // Following it also keeps the store's writes next to each other.
        let start = u128::from(mix(experiment.seed, 0)) << 64;
        let mut order: Vec<_> = (0..roster.tasks.len()).collect();
        order.sort_unstable_by_key(|&task| roster.inputs[task].0.wrapping_add(start));
        Ok(Self {
            experiment,
            roster,
            cells,
            order,
            pools,
            prices,
        })
    }

    pub(crate) fn repeats(&self) -> u64 {
        self.pools
            .iter()
            .map(|pool| pool.repeats)
            .max()
            .unwrap_or(0)
    }

    /// Refuses to buy from `system` unless the cap can hold.
    pub(crate) fn check_cap(&self, system: &str) -> Result<(), Problem> {
        let model = &self.experiment.systems[system].model;
        match (self.prices.get(system), self.experiment.max_cost) {
            (Some(price), None) if !price.is_free() => Err(Problem::new(
                "max_cost",
                format!("system `{system}` costs money, and the experiment has no spending cap"),
                "add `max_cost: DOLLARS` at the top level; `abn plan` shows what to expect",
            )),
            (None, cap) if cap.is_some() || !model.is_on_this_machine() => Err(Problem::new(
                "model",
                format!("`{}` has no known price, so a spending cap cannot be enforced", model.name),
                "add `price: {input: 2, output: 10}` in dollars per million tokens, or `price: free`",
            )
            .under(&["systems", system])),
            _ => Ok(()),
        }
    }
}

/// The file's price or else the table's, as it stood at `time`.
pub(crate) fn price(model: &Model, time: Timestamp) -> Option<Price> {
    model
        .price
        .clone()
        .or_else(|| prices::lookup(model, TimeZone::UTC.to_datetime(time).date()))
}

fn rubrics(experiment: &Experiment) -> Result<Vec<Rubric>, Problem> {
    let rubric = |(place, file): (usize, &abn_core::TaskFile)| {
        let answer = file.answer.as_ref().or(experiment.answer.as_ref());
        Rubric::new(answer, experiment.graders_of(file)).map_err(|problem| {
            let is_own = match problem.path[0].as_str() {
                "answer" => file.answer.is_some(),
                _ => !file.graders.is_empty(),
            };
            if is_own {
                problem.under(&["tasks", &place.to_string()])
            } else {
                problem
            }
        })
    };
    experiment.tasks.iter().enumerate().map(rubric).collect()
}

/// Tasks with equal inputs get different keys, or one attempt would count as two.
fn input_keys(rows: &[TaskRow]) -> Vec<Key> {
    let mut keys: Vec<_> = rows.iter().map(|row| Key::of(&row.input)).collect();
    let mut sorted: Vec<_> = (0..rows.len())
        .map(|row| (keys[row], &rows[row].task.id, row))
        .collect();
    sorted.sort_unstable();
    for equal in sorted.chunk_by(|a, b| a.0 == b.0) {
        for (copy, &(key, _, row)) in equal.iter().enumerate().skip(1) {
            keys[row] = Key::of(&(key, copy));
        }
    }
    keys
}
