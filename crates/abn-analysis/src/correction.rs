//! A judge's figure, put right by people's labels.
//!
//! A sample of labels leaves far more doubt than a margin allows. So a verdict goes by the corrected
//! figure only where the labels show a bias: calibrating a fair judge must not end all verdicts.

use abn_stats::{Bias, Estimate};
use serde::Serialize;

use crate::data::Data;

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Correction {
    /// What the judges add to the figure.
    pub bias: Estimate,
    /// The figure that people would give.
    pub corrected: Estimate,
    /// The bias is shown not to be zero, so the verdict goes by `corrected`.
    pub decides: bool,
}

impl Correction {
    /// Of a figure from `least` to 1.
    pub(crate) fn new(figure: Estimate, bias: Estimate, least: f64) -> Self {
        let corrected = figure.less(bias).map(|value| value.clamp(least, 1.0));
        Self { bias, corrected, decides: !bias.contains(0.0) }
    }

    /// The figure that the verdict goes by, if it is not the judges'.
    pub fn decisive(self) -> Option<Estimate> {
        self.decides.then_some(self.corrected)
    }
}

impl Data<'_> {
    /// For the cell's quality on the chosen tasks.
    pub fn bias(&self, cell: usize) -> Bias {
        self.sums(cell).bias.on(self.slots(cell).filter(|(_, slot)| slot.scored() > 0).count())
    }

    /// For the difference between two cells, which is on the tasks that both have.
    pub fn biases(&self, a: usize, b: usize) -> [Bias; 2] {
        [(a, b), (b, a)].map(|(cell, other)| {
            let slots = self.slots(cell).map(|(_, slot)| slot);
            let paired = slots.filter(|slot| slot.scored() > 0 && self.has(other, slot.task));
            self.sums(cell).bias.on(paired.count())
        })
    }

    /// A shown bias that `a` could owe its lead on `b` to, unless the lead stands once corrected.
    pub fn doubt(&self, a: usize, b: usize) -> Option<Estimate> {
        if [a, b].iter().all(|&cell| self.sums(cell).bias.estimates.is_empty()) {
            return None;
        }
        let [own, other] = self.biases(a, b);
        let bias = own.favour_over(&other)?;
        let correction = self.gain(a, b).and_then(|gain| self.correction(gain.estimate(), a, b));
        correction.is_none_or(|it| it.corrected.low <= 0.0).then_some(bias)
    }

    /// Of `gain`, the candidate's quality less the baseline's. It takes labels on both.
    pub fn correction(
        &self,
        gain: Estimate,
        candidate: usize,
        baseline: usize,
    ) -> Option<Correction> {
        let [new, old] = self.biases(candidate, baseline);
        Some(Correction::new(gain, new.own()?.less_independent(old.own()?), -1.0))
    }
}
