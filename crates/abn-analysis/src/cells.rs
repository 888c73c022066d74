//! The figures of one cell on its own.

use std::collections::BTreeMap;

use abn_stats::{Estimate, pass_all, pass_at, pass_variance};

use crate::data::{Data, SHARE};
use crate::series::Point;
use crate::tally::{Meter, Slot};
use crate::{CellReport, PerTrial, Range, Unit, is_upper_bound};

const COST_METERS: [Meter; 4] =
    [Meter::Picodollars, Meter::InputTokens, Meter::OutputTokens, Meter::Seconds];

impl Data<'_> {
    /// All but its place among the other cells.
    pub fn cell_report(&self, cell: usize, tasks: usize, unit: Unit, ks: &[u64]) -> CellReport {
        let outcomes = self.outcomes(cell);

        let known = |unit| Some((unit, self.estimate(&self.cost(cell, unit)?)?));
        let costs: BTreeMap<Unit, Estimate> = Unit::ALL.into_iter().filter_map(known).collect();
        let by_k = |estimator| -> BTreeMap<u64, Estimate> {
            ks.iter().filter_map(|&k| Some((k, self.passes(cell, estimator, k)?))).collect()
        };
        let means = |known: &BTreeMap<u64, Estimate>| {
            ks.iter().map(|k| (*k, known.get(k).map(|e| e.mean))).collect()
        };
        let (pass_at_intervals, pass_all_intervals) = (by_k(pass_at), by_k(pass_all));
        CellReport {
            cell: self.study.cells[cell].clone(),
            upper_bound: is_upper_bound(&self.study.cells[cell]),
            tasks: self.slots(cell).filter(|(_, slot)| slot.scored() > 0).count(),
            unshared_tasks: tasks - self.slots(cell).count() + self.changed_tasks(cell),
            trials: outcomes.passed
                + outcomes.failed
                + outcomes.refused
                + outcomes.limit
                + outcomes.error,
            outcomes,
            quality: self.estimate(&self.quality(cell)),
            error_range: (outcomes.error > 0).then(|| self.error_range(cell)).flatten(),
            cost: costs.get(&unit).copied(),
            per_trial: self.per_trial(cell, &costs),
            costs,
            pass_at: means(&pass_at_intervals),
            pass_all: means(&pass_all_intervals),
            pass_at_intervals,
            pass_all_intervals,
            pareto: None,
            frontiers: None,
        }
    }

    /// How many of its tasks had other content than in the first cell.
    pub fn changed_tasks(&self, cell: usize) -> usize {
        let (own, first) = (&self.conditions(cell).task_hashes, &self.conditions(0).task_hashes);
        let hashes = |task: usize| own.get(task).copied()?.zip(first.get(task).copied()?);
        let both = self.slots(cell).filter_map(|(_, slot)| hashes(slot.task as usize));
        both.filter(|(own, first)| own != first).count()
    }

    pub fn is_estimated(&self, cell: usize) -> bool {
        self.sums(cell).estimated || self.is_partly_metered(cell)
    }

    /// Whether a known cost leaves out a few trials that have none.
    pub fn is_partly_metered(&self, cell: usize) -> bool {
        COST_METERS
            .iter()
            .any(|meter| self.unmetered(cell, *meter).is_some_and(|share| share > 0.0))
    }

    fn error_range(&self, cell: usize) -> Option<Range> {
        Some(Range {
            low: self.quality_if(cell, 0.0).mean()?,
            high: self.quality_if(cell, 1.0).mean()?,
        })
    }

    fn per_trial(&self, cell: usize, costs: &BTreeMap<Unit, Estimate>) -> PerTrial {
        let cost = |unit| costs.get(&unit).map(|cost| cost.mean);
        let meter = |meter| self.meter(cell, meter)?.mean();
        PerTrial {
            usd: cost(Unit::Usd),
            input_tokens: cost(Unit::InputTokens),
            cached_input_tokens: meter(Meter::CachedInputTokens),
            output_tokens: cost(Unit::OutputTokens),
            seconds: cost(Unit::Seconds),
            waited_seconds: meter(Meter::WaitedSeconds),
            tool_calls: cost(Unit::ToolCalls),
            flops: cost(Unit::Flops),
            joules: cost(Unit::Joules),
            estimated: self.is_estimated(cell),
        }
    }

    fn passes(
        &self,
        cell: usize,
        estimator: fn(u64, u64, u64) -> Option<f64>,
        k: u64,
    ) -> Option<Estimate> {
        let is_short = |(_, slot): (usize, &Slot)| (1..k).contains(&slot.scored().into());
        if k == 0 || self.slots(cell).any(is_short) {
            return None;
        }
        self.estimate(&self.series(cell, SHARE, |_, slot| {
            let (hits, trials) = (slot.passed.into(), slot.scored().into());
            Some(Point {
                task: slot.task,
                step: k as f32 / trials as f32,
                value: estimator(hits, trials, k)?,
                variance: pass_variance(estimator, hits, trials, k).unwrap_or(f64::NAN),
            })
        }))
    }
}
