//! Simulated races over a table. Its rows are drawn again and again and paid for each time, so this
//! measures spend, and is no verdict on the systems.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use serde::Serialize;

use crate::strata::mean;
use crate::table::Column;
use crate::trace::median;
use crate::{Course, Policy, Race, Rules, Table, Trace, Verdict};

/// A chart is the median of no more races than this.
const MOST_TRACED: usize = 201;
/// Rows that cost nothing never reach a limit, so a race also ends after this many draws a task.
const MOST_DRAWS_A_TASK: usize = 1000;

#[derive(Clone, Copy, Debug)]
pub struct Replay {
    pub rules: Rules,
    pub runs: usize,
    pub seed: u64,
    /// In dollars. By default, the cost of one full run.
    pub limit: Option<f64>,
}

/// Some cells of a table, on the tasks that they share.
pub struct Contest {
    columns: Vec<Column>,
    cost_aware: Course,
    /// How many other cells the default policy learns from.
    pub history: usize,
    pub tasks: usize,
    /// If not, costs count trials.
    pub is_priced: bool,
    /// Of every entrant on every task, once.
    pub full_run: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Verdicts {
    pub better: usize,
    pub worse: usize,
    pub equivalent: usize,
    pub undecided: usize,
}

/// Many races under one policy. Dollars are `None` unless every row has a cost.
#[derive(Clone, Debug, Serialize)]
pub struct Replayed {
    pub policy: Policy,
    pub guarantee: &'static str,
    pub runs: usize,
    pub verdicts: Verdicts,
    /// By entrant, the races that it won outright.
    pub wins: Vec<usize>,
    pub mean_usd: Option<f64>,
    pub full_run_usd: Option<f64>,
    pub mean_trials: f64,
    /// In dollars or else in trials.
    pub share_of_full_run: f64,
}

impl Replayed {
    /// One less its mean spend over that of `other`.
    pub fn saving(&self, other: &Self) -> f64 {
        if other.share_of_full_run == 0.0 {
            return 0.0;
        }
        1.0 - self.share_of_full_run / other.share_of_full_run
    }
}

impl Contest {
    /// The first of `entrants` is the baseline. `None` if they share no task.
    pub fn new(table: &Table, entrants: &[usize]) -> Option<Self> {
        let (tasks, is_priced) = (table.shared(entrants), table.is_priced(entrants));
        let columns: Vec<_> =
            entrants.iter().map(|&cell| table.column(cell, &tasks, is_priced)).collect();
        let history = table.history(entrants, &tasks);
        let cost_aware = Course::cost_aware(&history, tasks.len(), false);
        let (history, tasks) = (history.len(), tasks.len());
        let mut contest = Self { columns, cost_aware, history, tasks, is_priced, full_run: 0.0 };
        contest.full_run = (0..contest.tasks).map(|task| contest.cost(task)).sum();
        (contest.tasks > 0).then_some(contest)
    }

    /// Each entrant's mean score in the table, without its errors.
    pub fn scores(&self) -> Vec<Option<f64>> {
        let score = |column: &Column| mean((0..self.tasks).filter_map(|task| column.score(task)));
        self.columns.iter().map(score).collect()
    }

    pub fn replay(&self, policy: Policy, replay: &Replay) -> Replayed {
        let course = self.course(policy, replay.rules);
        let (mut verdicts, mut wins) = (Verdicts::default(), vec![0; self.columns.len()]);
        let (mut cost, mut trials) = (0.0, 0);
        for seed in seeds(replay) {
            let (race, spent, used) = self.run(&course, replay, seed, |_, _| {});
            (cost, trials) = (cost + spent, trials + used);
            *match race.verdict() {
                Verdict::Better => &mut verdicts.better,
                Verdict::Worse => &mut verdicts.worse,
                Verdict::Equivalent => &mut verdicts.equivalent,
                Verdict::Undecided => &mut verdicts.undecided,
            } += 1;
            let is_won = replay.rules.threshold.is_none() || race.verdict() == Verdict::Better;
            if is_won && race.leaders().count() == 1 {
                race.leaders().for_each(|winner| wins[winner] += 1);
            }
        }
        let runs = replay.runs as f64;
        Replayed {
            policy,
            guarantee: policy.guarantee(),
            runs: replay.runs,
            verdicts,
            wins,
            mean_usd: self.is_priced.then_some(cost / runs),
            full_run_usd: self.is_priced.then_some(self.full_run),
            mean_trials: trials as f64 / runs,
            share_of_full_run: cost / runs / self.full_run,
        }
    }

    pub fn trace(&self, policy: Policy, replay: &Replay) -> Trace {
        let course = self.course(policy, replay.rules);
        let path = |seed| {
            let mut points = Vec::new();
            self.run(&course, replay, seed, |race, spent| points.push([spent, race.evidence()]));
            Trace::of(policy, &points).points
        };
        Trace::median(policy, &Vec::from_iter(seeds(replay).take(MOST_TRACED).map(path)))
    }

    /// Returns the race, its cost and its trials.
    fn run<'a>(
        &self,
        course: &'a Course,
        replay: &Replay,
        seed: u64,
        mut watch: impl FnMut(&Race<'_>, f64),
    ) -> (Race<'a>, f64, u64) {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut race = Race::new(replay.rules, self.columns.len(), course, rng.random());
        let (mut spent, mut trials) = (0.0, 0);
        let mut outcomes = vec![None; self.columns.len()];
        // The slack keeps rounding from adding a draw to a pass over all the tasks.
        let limit = replay.limit.unwrap_or(self.full_run) * (1.0 - 1e-9);
        for _ in 0..self.tasks * MOST_DRAWS_A_TASK {
            if race.verdict() != Verdict::Undecided || spent >= limit {
                break;
            }
            let draw = race.draw();
            let mut buy = |entrant: usize| {
                let outcome = match self.columns[entrant].on(draw.task) {
                    [only] => *only,
                    rows => rows[rng.random_range(0..rows.len())],
                };
                (spent, trials) = (spent + outcome.cost, trials + 1);
                Some(outcome)
            };
            outcomes.fill(None);
            draw.openers().for_each(|entrant| outcomes[entrant] = buy(entrant));
            if let Some(entrant) = draw.follower(&outcomes) {
                outcomes[entrant] = buy(entrant);
            }
            race.settle(&draw, &outcomes);
            watch(&race, spent);
        }
        (race, spent, trials)
    }

    /// Only the two policies without a guarantee are shown the entrants' own rows.
    fn course(&self, policy: Policy, rules: Rules) -> Course {
        let tasks = 0..self.tasks;
        match policy {
            Policy::CostAware => self.cost_aware.clone(),
            Policy::Uniform => Course::Uniform(self.tasks),
            Policy::CheapestFirst => {
                Course::by_rising(&Vec::from_iter(tasks.map(|t| self.cost(t))))
            }
            Policy::Oracle => {
                let mut ranked: Vec<_> = self.scores().into_iter().zip(&self.columns).collect();
                ranked.sort_by(|a, b| b.0.unwrap_or(0.0).total_cmp(&a.0.unwrap_or(0.0)));
                let (mean, best) = ranked[0];
                let lead = |task: usize| match rules.threshold {
                    Some(bar) => Some((best.score(task)? - bar) * (mean? - bar).signum()),
                    None => Some(best.score(task)? - ranked[1].1.score(task)?),
                };
                let worth = |task| lead(task).unwrap_or(-1.0) / self.cost(task).max(f64::EPSILON);
                Course::by_rising(&Vec::from_iter(tasks.map(|task| -worth(task))))
            }
        }
    }

    fn cost(&self, task: usize) -> f64 {
        self.columns.iter().map(|column| column.cost(task)).sum()
    }
}

fn seeds(replay: &Replay) -> impl Iterator<Item = u64> {
    Xoshiro256PlusPlus::seed_from_u64(replay.seed).random_iter().take(replay.runs)
}

/// One policy against `uniform`, on pair after pair.
#[derive(Clone, Debug, Serialize)]
pub struct League {
    pub policy: Policy,
    pub guarantee: &'static str,
    pub runs: usize,
    /// Medians over the pairs.
    pub saving: Option<f64>,
    pub share_of_full_run: Option<f64>,
    pub uniform_share_of_full_run: Option<f64>,
    /// How many pairs cost more than under `uniform`.
    pub losses: usize,
    /// From the least saving to the greatest.
    pub pairs: Vec<Match>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Match {
    /// Cells of the table.
    pub baseline: usize,
    pub candidate: usize,
    /// In the table.
    pub difference: Option<f64>,
    pub saving: f64,
    #[serde(flatten)]
    pub replayed: Replayed,
    pub uniform: Replayed,
}

impl League {
    /// Pairs that share no task are left out.
    pub fn new(table: &Table, pairs: &[[usize; 2]], policy: Policy, replay: &Replay) -> Self {
        let play = |pair: &[usize; 2]| {
            let contest = Contest::new(table, pair)?;
            let (replayed, scores) = (contest.replay(policy, replay), contest.scores());
            let uniform = match policy {
                Policy::Uniform => replayed.clone(),
                _ => contest.replay(Policy::Uniform, replay),
            };
            Some(Match {
                baseline: pair[0],
                candidate: pair[1],
                difference: scores[1].zip(scores[0]).map(|(b, a)| b - a),
                saving: replayed.saving(&uniform),
                replayed,
                uniform,
            })
        };
        let mut pairs: Vec<_> = pairs.par_iter().filter_map(play).collect();
        pairs.sort_by(|a, b| a.saving.total_cmp(&b.saving));
        let middle = |figure: fn(&Match) -> f64| median(pairs.iter().map(figure).collect());
        Self {
            policy,
            guarantee: policy.guarantee(),
            runs: replay.runs,
            saving: middle(|pair| pair.saving),
            share_of_full_run: middle(|pair| pair.replayed.share_of_full_run),
            uniform_share_of_full_run: middle(|pair| pair.uniform.share_of_full_run),
            losses: pairs.iter().filter(|pair| pair.saving < 0.0).count(),
            pairs,
        }
    }
}
