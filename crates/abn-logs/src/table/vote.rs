//! What N agents would have scored by vote, from a table with many sampled answers to each task.

use std::collections::BTreeMap;

use abn_core::{Cost, Key, Outcome, Trial, Usd, elect, mix};
use rustc_hash::FxHashMap;

use crate::log::side_by_side;

/// As in a report, a cost that more of the rows than this lack is unknown.
const MOST_BLANK: f64 = 0.01;

/// One row. It is kept until the table ends, so it holds less than a trial does.
pub struct Attempt {
    order: u64,
    ballot: Option<u64>,
    score: Option<f64>,
    outcome: Outcome,
    cost: Cost,
}

/// The attempts of one system, by task.
#[derive(Default)]
pub struct Pool(BTreeMap<usize, Vec<Attempt>>);

impl Pool {
    /// Rows go by their `number`. Those without one are shuffled, as a table that was sorted by
    /// score or by answer would otherwise seat like with like.
    pub fn add(&mut self, trial: &Trial, number: Option<u64>) {
        let attempts = self.0.entry(trial.task).or_default();
        attempts.push(Attempt {
            order: number.unwrap_or_else(|| mix(trial.task as u64, attempts.len() as u64)),
            ballot: trial.artifact,
            score: trial.score,
            outcome: trial.outcome,
            cost: trial.cost,
        });
    }

    pub fn sort(&mut self) {
        for attempts in self.0.values_mut() {
            attempts.sort_by_key(|attempt| attempt.order);
        }
    }

    /// One blank would leave its whole group without a cost, so a rare blank would hide that of
    /// every large N. It is estimated as the mean of its task's other rows instead.
    pub fn fill_costs(&mut self) {
        let (real, whole) = (|count: u64| count as f64, |mean: f64| mean.round() as u64);
        self.fill(|cost| &mut cost.input_tokens, real, whole);
        self.fill(|cost| &mut cost.output_tokens, real, whole);
        self.fill(|cost| &mut cost.usd, |usd| usd.0 as f64, |mean| Usd(mean as u128));
    }

    fn fill<T: Copy>(
        &mut self,
        field: fn(&mut Cost) -> &mut Option<T>,
        real: fn(T) -> f64,
        back: fn(f64) -> T,
    ) {
        let (mut blank, mut all) = (0.0, 0.0);
        for attempt in self.0.values_mut().flatten().filter(|attempt| attempt.score.is_some()) {
            blank += f64::from(field(&mut attempt.cost).is_none());
            all += 1.0;
        }
        if blank == 0.0 || blank / all > MOST_BLANK {
            return;
        }
        for attempts in self.0.values_mut() {
            let scored = attempts.iter_mut().filter(|attempt| attempt.score.is_some());
            let mut costs: Vec<&mut Cost> = scored.map(|attempt| &mut attempt.cost).collect();
            let known: Vec<T> = costs.iter_mut().filter_map(|cost| *field(cost)).collect();
            let mean = known.iter().copied().map(real).sum::<f64>() / known.len() as f64;
            for cost in costs {
                if field(cost).is_none() && !known.is_empty() {
                    *field(cost) = Some(back(mean));
                    cost.estimated = true;
                }
            }
        }
    }

    /// The most attempts that any task has.
    pub fn depth(&self) -> u64 {
        self.0.values().map(Vec::len).max().unwrap_or(0) as u64
    }

    /// A trial for each disjoint group of `agents` attempts. Those left over are not used.
    pub fn trials(&self, system: &str, agents: u64) -> impl Iterator<Item = Trial> {
        let seed = Key::of(system).short();
        self.0.iter().flat_map(move |(&task, attempts)| {
            let panels = attempts.chunks_exact(agents as usize).zip(0..);
            panels.map(move |(panel, number)| Trial {
                task,
                ..vote(panel, mix(mix(seed, task as u64), number))
            })
        })
    }
}

fn vote(panel: &[Attempt], seed: u64) -> Trial {
    // A trial with a lost attempt is an error, not a trial with one agent fewer.
    if panel.iter().any(|attempt| attempt.score.is_none()) {
        return Trial::default();
    }
    let mut votes: FxHashMap<u64, u64> = FxHashMap::default();
    for ballot in panel.iter().filter_map(|attempt| attempt.ballot) {
        *votes.entry(ballot).or_default() += 1;
    }
    let artifact = elect(seed, votes);
    // If all abstain, the first stands for them.
    let winner = panel.iter().find(|attempt| attempt.ballot == artifact);
    let winner = winner.expect("the winning ballot was cast");
    let passed = panel.iter().filter(|attempt| attempt.outcome == Outcome::Passed);
    let costs = panel.iter().map(|attempt| attempt.cost);
    Trial {
        outcome: winner.outcome,
        score: winner.score,
        cost: costs.reduce(side_by_side).unwrap_or_default(),
        agents_passed: Some(passed.count() as u64),
        artifact,
        ..Trial::default()
    }
}
