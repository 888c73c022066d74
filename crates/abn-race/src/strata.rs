//! Tasks grouped by how hard and how dear other systems found them.

use serde::{Deserialize, Serialize};

/// How wide a level of difficulty is, in log-odds.
const LEVEL: f64 = 0.7;
/// How many bands of cost a level is cut into.
const BANDS: usize = 4;
/// The fewest tasks that are worth a stratum.
const FEWEST: usize = 5;
/// The systems' worth of belief that a task is of average difficulty.
const PRIOR_SYSTEMS: f64 = 0.7;

/// How one system did on each task: its mean score and its mean cost, where known.
#[derive(Clone, Debug, Default)]
pub struct Record {
    pub scores: Vec<Option<f64>>,
    pub costs: Vec<Option<f64>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Strata {
    pub(crate) strata: Vec<Stratum>,
    /// For each level of difficulty, the log-odds that other systems passed.
    pub(crate) levels: Vec<f64>,
    pub(crate) tasks: usize,
    /// How many systems it was learnt from.
    pub(crate) history: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Stratum {
    pub tasks: Vec<usize>,
    pub level: usize,
    /// As a multiple of the average task's.
    pub cost: f64,
}

impl Strata {
    pub(crate) fn new(history: &[Record], tasks: usize) -> Self {
        let (ease, costs) = (ease(history, tasks), Record::relative_costs(history, tasks));
        let mut order: Vec<_> = (0..tasks).collect();
        order.sort_by(|&a, &b| ease[a].total_cmp(&ease[b]));

        let mut this =
            Self { strata: Vec::new(), levels: Vec::new(), tasks, history: history.len() };
        let level = |task: usize| (log_odds(ease[task]) / LEVEL).floor();
        for tasks in order.chunk_by_mut(|&a, &b| level(a) == level(b)) {
            let passed = mean(tasks.iter().map(|&task| ease[task])).unwrap_or(0.5);
            tasks.sort_by(|&a, &b| costs[a].total_cmp(&costs[b]));
            let bands = (tasks.len() / FEWEST).clamp(1, BANDS);
            for band in tasks.chunks(tasks.len().div_ceil(bands)) {
                let cost = mean(band.iter().map(|&task| costs[task])).unwrap_or(1.0);
                this.strata.push(Stratum { tasks: band.to_vec(), level: this.levels.len(), cost });
            }
            this.levels.push(log_odds(passed));
        }
        this
    }
}

impl Record {
    /// Each task's cost as a multiple of the average, with every system counting alike.
    pub fn relative_costs(history: &[Self], tasks: usize) -> Vec<f64> {
        // A tenth of an average system keeps a task that was free from looking free to all.
        let mut sums = vec![(0.1, 0.1); tasks];
        for record in history {
            let average = mean(record.costs.iter().flatten().copied()).filter(|mean| *mean > 0.0);
            for (sum, cost) in sums.iter_mut().zip(&record.costs) {
                if let Some((cost, average)) = cost.zip(average) {
                    *sum = (sum.0 + cost / average, sum.1 + 1.0);
                }
            }
        }
        sums.into_iter().map(|(total, count)| total / count).collect()
    }
}

/// Each task's mean score, drawn towards the mean of all, and so never 0 or 1.
fn ease(history: &[Record], tasks: usize) -> Vec<f64> {
    let all = mean(history.iter().flat_map(|record| record.scores.iter().flatten().copied()));
    let mut sums = vec![(PRIOR_SYSTEMS * all.unwrap_or(0.5).clamp(0.1, 0.9), PRIOR_SYSTEMS); tasks];
    for record in history {
        for (sum, score) in sums.iter_mut().zip(&record.scores) {
            *sum = score.map_or(*sum, |score| (sum.0 + score, sum.1 + 1.0));
        }
    }
    sums.into_iter().map(|(total, count)| total / count).collect()
}

fn log_odds(chance: f64) -> f64 {
    (chance / (1.0 - chance)).ln()
}

pub(crate) fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (total, count) = values.fold((0.0, 0.0), |sum, value| (sum.0 + value, sum.1 + 1.0));
    (count > 0.0).then(|| total / count)
}
