use std::sync::Arc;

use abn_core::{Outcome, Trial};

/// What lists show of a trial, in a quarter of its memory.
#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub task: u32,
    pub cell: u32,
    pub number: u32,
    pub outcome: Outcome,
    pub score: Option<f32>,
    pub usd: Option<f32>,
    pub input_tokens: Option<f32>,
    pub output_tokens: Option<f32>,
    pub seconds: Option<f32>,
    pub agents_passed: Option<u32>,
    pub artifact: Option<u64>,
    pub category: Option<Arc<str>>,
}

impl Row {
    pub fn of(trial: &Trial) -> Self {
        let cost = &trial.cost;
        Self {
            task: trial.task as u32,
            cell: trial.cell as u32,
            number: trial.number as u32,
            outcome: trial.outcome,
            score: trial.score.map(|score| score as f32),
            usd: cost.usd.map(|usd| usd.dollars() as f32),
            input_tokens: cost.input_tokens.map(|tokens| tokens as f32),
            output_tokens: cost.output_tokens.map(|tokens| tokens as f32),
            seconds: cost.seconds.map(|seconds| seconds as f32),
            agents_passed: trial.agents_passed.map(|agents| agents as u32),
            artifact: trial.artifact,
            category: trial.failures_in_words(),
        }
    }

    /// Rows are kept in this order.
    pub fn place(&self) -> (u32, u32, u32) {
        (self.task, self.cell, self.number)
    }
}
