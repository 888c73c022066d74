//! Whether a newer generation's gain is its own, or was bought with more compute.

use abn_stats::{Estimate, TAIL};
use serde::Serialize;

use super::generations::ROUNDING;
use super::lineage::Generation;
use super::{Measure, Shift, Succession};
use crate::picks::Picker;

/// A cheaper cell that measures as well must also be shown to lose less quality than this.
const MOST_LOSS: f64 = 0.1;

#[derive(Clone, Debug, Serialize)]
pub struct Progress {
    pub old: String,
    pub new: String,
    pub verdict: Gain,
    /// A shown bias that leaves the verdict open.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uncorrected_bias: Option<Estimate>,
    /// The best quality of the new less the best of the old. The next two add up to it.
    pub ceiling: Measure,
    /// The part that the new reaches for no more than the old's best cell costs.
    pub at_equal_cost: Measure,
    /// The part that takes dearer cells.
    pub from_more_compute: Measure,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Gain {
    /// More quality for the same cost, or the same quality for less.
    Real,
    /// A higher ceiling, which the newer is shown to need more compute for.
    Bought,
    /// A lower ceiling, or none higher at a greater cost.
    Worse,
    Open,
}

impl Picker<'_> {
    pub(super) fn progress(
        &self,
        old: &Generation,
        new: &Generation,
        step: &Succession,
    ) -> Progress {
        let data = self.data;
        let parts = self.affordable(old, new).and_then(|cheap| {
            let [old, all, cheap] = [&old.cells, &new.cells, &cheap].map(|it| data.qualities(it));
            // With no dearer cell there is nothing to estimate.
            let none = (all.len() == cheap.len()).then(Estimate::default);
            let parts = data.lead(&cheap, &old).zip(none.or_else(|| data.lead(&all, &cheap)));
            parts.ok_or_else(|| "the two share no task".to_owned())
        });
        let is_higher = step.ceiling.known().is_some_and(|ceiling| ceiling.low > 0.0);
        let verdict = match (step.shift, &parts) {
            _ if step.uncorrected_bias.is_some() => Gain::Open,
            (_, Ok((own, _))) if own.low > 0.0 => Gain::Real,
            (Shift::MoreCapableLessEfficient, _) => Gain::Bought,
            (Shift::Worse, _) => Gain::Worse,
            (Shift::Outward | Shift::MoreEfficient | Shift::NotDistinguishable, _)
                if self.beats_a_cell(old, new) =>
            {
                Gain::Real
            }
            // Too little evidence of an own gain does not show that the gain was bought.
            (_, Ok((own, dear))) if is_higher && dear.low > own.high.max(0.0) => Gain::Bought,
            _ => Gain::Open,
        };
        Progress {
            old: step.old.clone(),
            new: step.new.clone(),
            verdict,
            uncorrected_bias: step.uncorrected_bias,
            ceiling: step.ceiling.clone(),
            at_equal_cost: parts.clone().map(|(own, _)| own).into(),
            from_more_compute: parts.map(|(_, dear)| dear).into(),
        }
    }

    /// Whether a cell on the old frontier is beaten outright: in quality at no greater cost, or in
    /// cost with no loss to speak of. A lower C*(q) would not do, as a finer grid alone gives that.
    fn beats_a_cell(&self, old: &Generation, new: &Generation) -> bool {
        let (old, new) = (self.frontier_of(old), self.frontier_of(new));
        let tail = TAIL / (old.len() * new.len()) as f64;
        let beats = |new: usize, old: usize| {
            let gain = self.data.gain(new, old)?.interval(tail);
            let ratio = self.data.cost_ratio(new, old, self.unit)?;
            let is_better = gain.low > 0.0 && ratio.low(TAIL) <= 1.0 + ROUNDING;
            let keeps_up = gain.mean > -ROUNDING && gain.low > -MOST_LOSS;
            Some(is_better || keeps_up && ratio.high(tail) < 1.0 - ROUNDING)
        };
        new.iter().any(|&new| old.iter().any(|&old| beats(new, old) == Some(true)))
    }

    /// The new generation's cells that are not shown to cost more than the old one's best.
    fn affordable(&self, old: &Generation, new: &Generation) -> Result<Vec<usize>, String> {
        let best = self.best(old.cells.iter().copied()).ok_or("the older has no score")?;
        let mut cheap = Vec::new();
        for &cell in &new.cells {
            let ratio = self.data.cost_ratio(cell, best, self.unit);
            if ratio.ok_or_else(|| self.unknown_cost())?.low(TAIL) <= 1.0 + ROUNDING {
                cheap.push(cell);
            }
        }
        match cheap.is_empty() {
            true => Err("every cell of the newer costs more than the older's best".to_owned()),
            false => Ok(cheap),
        }
    }
}
