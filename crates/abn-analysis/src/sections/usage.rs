//! Tokens and time, trial by trial.

use abn_stats::{Estimate, Sample, percentile};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::Measure;
use crate::Scope;
use crate::data::{Cluster, Data, MOST_UNMETERED, SHARE};
use crate::series::Series;
use crate::sketch::Kept;
use crate::tally::Meter;

const UNRECORDED: &str = "the trials do not record it";

#[derive(Clone, Debug, Serialize)]
pub struct Usage {
    pub cell: usize,
    pub input_tokens: Measure<Percentiles>,
    pub output_tokens: Measure<Percentiles>,
    pub seconds: Measure<Percentiles>,
    /// With the waiting that queues and rate limits caused.
    pub wall_seconds: Measure<Percentiles>,
    pub first_token_seconds: Measure<Percentiles>,
    /// The share of input tokens that came from a cache.
    pub cache_hit_rate: Measure,
    /// These four are means for one trial.
    pub turns: Measure,
    pub tool_calls: Measure,
    pub duplicated_search: Measure,
    pub human_interventions: Measure,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Percentiles {
    pub p50: Estimate,
    pub p95: Estimate,
    pub p99: Estimate,
}

impl Data<'_> {
    pub(super) fn usage(&self, cell: usize) -> Usage {
        let mut units: FxHashMap<Cluster, usize> = FxHashMap::default();
        let mut rows = Vec::new();
        for kept in &self.sums(cell).sketch.kept {
            let task = self.sums(cell).slots[kept.slot as usize].task;
            if !self.has(cell, task) {
                continue;
            }
            let next = units.len();
            let unit = match self.scope {
                Scope::Fixed => rows.len(),
                _ => *units.entry(self.cluster(task)).or_insert(next),
            };
            rows.push((unit, kept));
        }
        let of = |value: fn(&Kept) -> f32| Measure::or(percentiles(&rows, value), UNRECORDED);
        let mean = |series: Option<Series>| {
            Measure::or(series.and_then(|series| self.estimate(&series)), UNRECORDED)
        };
        let cached =
            self.meter(cell, Meter::CachedInputTokens).zip(self.meter(cell, Meter::InputTokens));
        let hit_rate = cached
            .and_then(|(cached, all)| self.ratio(&cached, &all))
            .as_ref()
            .map(Sample::estimate);
        Usage {
            cell,
            input_tokens: of(|kept| kept.input_tokens),
            output_tokens: of(|kept| kept.output_tokens),
            seconds: of(|kept| kept.seconds),
            wall_seconds: of(|kept| kept.seconds + kept.waited_seconds),
            first_token_seconds: of(|kept| kept.first_token_seconds),
            cache_hit_rate: Measure::or(
                hit_rate.map(|rate| rate.map(|rate| rate.min(1.0))),
                UNRECORDED,
            ),
            turns: mean(self.meter(cell, Meter::Turns)),
            tool_calls: mean(self.meter(cell, Meter::ToolCalls)),
            duplicated_search: mean(Some(self.column(
                cell,
                &self.sums(cell).meters[Meter::DuplicatedSearch as usize],
                SHARE,
            ))),
            human_interventions: mean(self.meter(cell, Meter::HumanInterventions)),
        }
    }
}

/// `None` unless nearly every trial has a value, as the missing ones may be the slowest.
fn percentiles(rows: &[(usize, &Kept)], value: fn(&Kept) -> f32) -> Option<Percentiles> {
    let values = rows.iter().map(|(unit, kept)| (*unit, f64::from(value(kept))));
    let mut values: Vec<(usize, f64)> = values.filter(|(_, value)| !value.is_nan()).collect();
    if (rows.len() - values.len()) as f64 > MOST_UNMETERED * rows.len() as f64 {
        return None;
    }
    values.sort_unstable_by(|a, b| a.1.total_cmp(&b.1));
    let at = |share| Some(percentile(&values, share)?.map(|value| value.max(0.0)));
    Some(Percentiles { p50: at(0.5)?, p95: at(0.95)?, p99: at(0.99)? })
}
