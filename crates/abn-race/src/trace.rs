//! Evidence against spend, for a chart.

use serde::Serialize;

use crate::Policy;

/// Enough points for a line.
pub(crate) const POINTS: usize = 200;

#[derive(Clone, Debug, Serialize)]
pub struct Trace {
    pub policy: Policy,
    /// What had been spent, and the wealth by then.
    pub points: Vec<[f64; 2]>,
}

impl Trace {
    /// One race, thinned.
    pub fn of(policy: Policy, points: &[[f64; 2]]) -> Self {
        let kept = points.rchunks(points.len().div_ceil(POINTS).max(1)).rev();
        let kept = kept.map(|chunk| chunk[chunk.len() - 1]);
        Self { policy, points: [[0.0, 1.0]].into_iter().chain(kept).collect() }
    }

    /// The median of many races at each spend, until half of them are over.
    pub(crate) fn median(policy: Policy, races: &[Vec<[f64; 2]>]) -> Self {
        let end = median(races.iter().filter_map(|race| Some(race.last()?[0])).collect());
        let at = |step: usize| {
            let spent = end.unwrap_or(0.0) * (step as f64 / POINTS as f64);
            let wealth = races.iter().map(|race| {
                race[..race.partition_point(|point| point[0] <= spent)].last().map_or(1.0, |p| p[1])
            });
            // The upper median of wealth, to go with the lower one of spend.
            [spent, -median(wealth.map(|wealth| -wealth).collect()).unwrap_or(-1.0)]
        };
        Self { policy, points: (0..=POINTS).map(at).collect() }
    }
}

/// The lower one, where there are two.
pub(crate) fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    values.get(values.len().checked_sub(1)? / 2).copied()
}
