//! Puts each task's rows in an order that does not depend on how the table was sorted.

use abn_core::{Cost, Outcome, Trial, mix};

/// One row. It is kept until the table ends, so it holds less than a trial does.
pub struct Held {
    cell: usize,
    task: usize,
    order: u64,
    outcome: Outcome,
    score: Option<f64>,
    artifact: Option<u64>,
    output_tokens: Option<u64>,
}

impl Held {
    /// Rows go by `order`, which also seeds the shuffle of those that share one.
    pub fn new(trial: &Trial, order: u64) -> Self {
        let &Trial { cell, task, outcome, score, artifact, .. } = trial;
        let output_tokens = trial.cost.output_tokens;
        Self { cell, task, order, outcome, score, artifact, output_tokens }
    }

    fn place(&self) -> (usize, usize, u64) {
        (self.cell, self.task, self.order)
    }
}

pub fn trials(mut rows: Vec<Held>) -> impl Iterator<Item = Trial> {
    rows.sort_unstable_by_key(|it| {
        (it.place(), it.outcome as u8, it.score.map(f64::to_bits), it.artifact, it.output_tokens)
    });
    for tied in rows.chunk_by_mut(|a, b| a.place() == b.place()) {
        tied.iter_mut().zip(0..).for_each(|(it, rank)| it.order = mix(it.order, rank));
        tied.sort_unstable_by_key(|it| it.order);
    }
    rows.into_iter().map(|Held { cell, task, outcome, score, artifact, output_tokens, .. }| {
        let cost = Cost { output_tokens, ..Cost::default() };
        Trial { cell, task, outcome, score, artifact, cost, ..Trial::default() }
    })
}
