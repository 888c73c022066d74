//! What a success costs.

use std::collections::{BTreeMap, BTreeSet};

use abn_stats::{Estimate, Sample};
use serde::Serialize;

use super::Measure;
use crate::Unit;
use crate::data::{AMOUNT, Data};
use crate::picks::Picker;
use crate::series::{Point, Series};

#[derive(Clone, Debug, Serialize)]
pub struct Success {
    pub cells: Vec<SuccessCost>,
    /// Cost-of-pass where each task goes to the cell that passes it most cheaply. Chosen in
    /// hindsight, it is less than a router could achieve.
    pub frontier: Measure<CostOfPass>,
    /// That choice, for each task that some cell passes. Empty unless there are cells to choose from.
    pub tasks: Vec<CheapestPass>,
}

#[derive(Clone, Debug, Serialize)]
pub struct SuccessCost {
    pub cell: usize,
    /// The cost of all scored trials over the number that passed, in the report's unit.
    pub per_success: Measure,
    pub cost_of_pass: Measure<CostOfPass>,
    /// Dollars for one trial, with the price of its failure added.
    pub loaded: Measure,
    pub loaded_per_success: Measure,
}

/// A task's cost-of-pass is the mean cost of a try over its pass rate.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct CostOfPass {
    /// The mean over the tasks that were passed at least once.
    pub passed_tasks: Option<Estimate>,
    /// The tasks whose cost-of-pass is infinite.
    pub never_passed: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct CheapestPass {
    pub task: String,
    pub cell: usize,
    pub cost_of_pass: f64,
}

impl Picker<'_> {
    pub(super) fn success(&self, prices: &BTreeMap<String, f64>) -> Success {
        let data = self.data;
        let choices = self.contenders().count();
        let tasks = if choices > 1 { data.tasks() } else { Vec::new() };
        // For each of those tasks, its least cost-of-pass so far and the cell that has it.
        let mut cheapest = vec![(f64::NAN, 0); tasks.len()];
        let mut cells = Vec::new();
        for cell in self.scored() {
            let cost = || data.cost(cell, self.unit).ok_or_else(|| self.unknown_cost());
            let cost_of_pass = cost().map(|mut series| {
                data.update(cell, &mut series, |cost, slot| match slot.passed {
                    0 => f64::INFINITY,
                    passed => cost * f64::from(slot.scored()) / f64::from(passed),
                });
                for point in series.points.iter().filter(|_| choices > 1 && self.may_pick(cell)) {
                    let best = &mut cheapest[tasks.partition_point(|task| *task < point.task)];
                    if best.0.is_nan() || point.value < best.0 {
                        *best = (point.value, cell);
                    }
                }
                data.cost_of_pass(series)
            });
            let per_success = cost().and_then(|cost| data.per_success(cell, cost));
            let loaded = data.loaded(cell, prices);
            let mean = |series| data.estimate(series).ok_or_else(|| "there is no score".to_owned());
            cells.push(SuccessCost {
                cell,
                per_success: per_success.into(),
                cost_of_pass: cost_of_pass.into(),
                loaded: loaded.as_ref().map_err(String::clone).and_then(mean).into(),
                loaded_per_success: loaded.and_then(|cost| data.per_success(cell, cost)).into(),
            });
        }

        let tried = || tasks.iter().zip(&cheapest).filter(|(_, (cost, _))| !cost.is_nan());
        let frontier = if choices == 0 {
            Err("no cell has a score, other than an upper bound".to_owned())
        } else if self.contenders().any(|cell| self.cells[cell].cost.is_none()) {
            Err(format!("the {} of some cell are unknown", self.unit))
        } else if let (1, Some(only)) = (choices, cells.iter().find(|row| self.may_pick(row.cell)))
        {
            only.cost_of_pass.result().copied()
        } else {
            let points = tried().map(|(&task, &(cost, _))| Point { task, ..Point::plain(cost) });
            Ok(data.cost_of_pass(Series {
                points: points.collect(),
                range: AMOUNT,
                ..Series::default()
            }))
        };
        let named = |(&task, &(cost_of_pass, cell)): (&u32, &(f64, usize))| CheapestPass {
            task: data.task(task).id.clone(),
            cell,
            cost_of_pass,
        };
        let chosen = tried().filter(|(_, (cost, _))| frontier.is_ok() && cost.is_finite());
        Success { cells, tasks: chosen.map(named).collect(), frontier: frontier.into() }
    }
}

impl Data<'_> {
    fn cost_of_pass(&self, mut series: Series) -> CostOfPass {
        let tasks = series.points.len();
        series.points.retain(|point| point.value.is_finite());
        CostOfPass {
            passed_tasks: self.estimate(&series),
            never_passed: tasks - series.points.len(),
        }
    }

    /// `spend` is that of one trial.
    pub(super) fn per_success(&self, cell: usize, mut spend: Series) -> Result<Estimate, String> {
        // Dividing by the most trials of any task keeps the passes between 0 and 1.
        let most = f64::from(self.slots(cell).map(|(_, slot)| slot.scored()).max().unwrap_or(1));
        self.update(cell, &mut spend, |cost, slot| cost * f64::from(slot.scored()) / most);
        let passes = self
            .series(cell, (0.0, 1.0), |_, slot| Some(Point::plain(f64::from(slot.passed) / most)));
        let ratio = self.ratio(&spend, &passes);
        ratio.as_ref().map(Sample::estimate).ok_or_else(|| "no trial passed".to_owned())
    }

    fn loaded(&self, cell: usize, prices: &BTreeMap<String, f64>) -> Result<Series, String> {
        if prices.is_empty() {
            return Err("no kind of failure was given a price".to_owned());
        }
        let dollars = self.cost(cell, Unit::Usd).ok_or("the dollars are unknown")?;
        let price = |outcome: &str| prices.get(outcome).copied().unwrap_or(0.0);
        let mut surcharges = vec![0.0; self.sums(cell).slots.len()];
        for ((slot, outcome, category), others, count) in self.sums(cell).failures() {
            let others = others.iter().map(|other| &*other.category);
            let names = BTreeSet::from_iter(others.chain([&**category]));
            let parts = names.into_iter().filter_map(|name| prices.get(name).copied());
            if let Some(own) = parts.reduce(|sum, part| sum + part) {
                surcharges[*slot as usize] += f64::from(count) * (own - price(outcome));
            }
        }
        let (failed, refused, limit) = (price("failed"), price("refused"), price("limit"));
        let penalties = self.series(cell, AMOUNT, |index, slot| {
            let by_outcome = f64::from(slot.failed) * failed
                + f64::from(slot.refused) * refused
                + f64::from(slot.limit) * limit;
            Some(Point::plain((by_outcome + surcharges[index]) / f64::from(slot.scored())))
        });
        // The dearest failure is allowed for even where none was seen.
        let dearest = prices.values().copied().fold(0.0, f64::max);
        let unseen = dollars.mean().map(|mean| mean + dearest);
        Ok(Series { unseen, ..dollars.plus(&penalties) })
    }
}
