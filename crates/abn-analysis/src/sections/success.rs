//! What a success costs.

use std::collections::BTreeMap;

use abn_stats::{Estimate, Sample};
use rustc_hash::FxHashMap;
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
    /// That choice, for each task that some cell passes.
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
        let mut cheapest: FxHashMap<u32, (Point, usize)> = FxHashMap::default();
        let mut cells = Vec::new();
        for cell in self.scored() {
            let cost = data.cost(cell, self.unit).ok_or_else(|| self.unknown_cost());
            let passes = data.rate(cell, |slot| slot.passed);
            let cost_of_pass = cost.clone().map(|cost| {
                let series = cost.join(&passes, AMOUNT, |cost, rate| {
                    if rate > 0.0 { cost / rate } else { f64::INFINITY }
                });
                for point in &series.points {
                    let best = cheapest.entry(point.task).or_insert((*point, cell));
                    if point.value < best.0.value {
                        *best = (*point, cell);
                    }
                }
                data.cost_of_pass(series)
            });
            let loaded = data.loaded(cell, prices);
            let mean = |series: Series| {
                data.estimate(&series).ok_or_else(|| "there is no score".to_owned())
            };
            cells.push(SuccessCost {
                cell,
                per_success: cost.and_then(|cost| data.per_success(cell, &cost)).into(),
                cost_of_pass: cost_of_pass.into(),
                loaded: loaded.clone().and_then(mean).into(),
                loaded_per_success: loaded.and_then(|cost| data.per_success(cell, &cost)).into(),
            });
        }

        let is_known =
            !cells.is_empty() && cells.iter().all(|cell| cell.cost_of_pass.known().is_some());
        let mut cheapest: Vec<(Point, usize)> =
            cheapest.into_values().filter(|_| is_known).collect();
        cheapest.sort_unstable_by_key(|(point, _)| point.task);
        let series = Series {
            points: cheapest.iter().map(|(point, _)| *point).collect(),
            range: AMOUNT,
            ..Series::default()
        };
        let named = |(point, cell): &(Point, usize)| CheapestPass {
            task: data.task(point.task).id.clone(),
            cell: *cell,
            cost_of_pass: point.value,
        };
        Success {
            cells,
            frontier: Measure::or(
                is_known.then(|| data.cost_of_pass(series)),
                format!("the {} of some cell are unknown", self.unit),
            ),
            tasks: cheapest
                .iter()
                .filter(|(point, _)| point.value.is_finite())
                .map(named)
                .collect(),
        }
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

    /// `cost` is that of one trial.
    fn per_success(&self, cell: usize, cost: &Series) -> Result<Estimate, String> {
        // Dividing by the most trials of any task keeps the passes between 0 and 1.
        let most = f64::from(self.slots(cell).map(|(_, slot)| slot.scored()).max().unwrap_or(1));
        let weights = self
            .series(cell, AMOUNT, |_, slot| Some(Point::plain(f64::from(slot.scored()) / most)));
        let passes = self
            .series(cell, (0.0, 1.0), |_, slot| Some(Point::plain(f64::from(slot.passed) / most)));
        let spend = Series {
            unseen: cost.unseen,
            ..cost.join(&weights, AMOUNT, |cost, weight| cost * weight)
        };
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
        for ((slot, outcome, category), count) in &self.sums(cell).categories {
            if let Some(own) = prices.get(&**category) {
                surcharges[*slot as usize] += f64::from(*count) * (own - price(outcome));
            }
        }
        let (failed, refused, limit) = (price("failed"), price("refused"), price("limit"));
        let failures = self.series(cell, AMOUNT, |index, slot| {
            let by_outcome = f64::from(slot.failed) * failed
                + f64::from(slot.refused) * refused
                + f64::from(slot.limit) * limit;
            Some(Point::plain((by_outcome + surcharges[index]) / f64::from(slot.scored())))
        });
        // The dearest failure is allowed for even where none was seen.
        let dearest = prices.values().copied().fold(0.0, f64::max);
        Ok(Series { unseen: dollars.mean().map(|mean| mean + dearest), ..dollars.plus(&failures) })
    }
}
