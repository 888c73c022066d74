//! What two entrants are likely to score and cost on each stratum, learnt as the race goes.
//!
//! Given the other's score x, the log-odds that an entrant passes are its ability, plus a slope
//! times the log-odds that other systems passed, plus a kinship times x - 1/2. The four parameters
//! are tracked by an extended Kalman filter.

use std::array;

use crate::{Outcome, Strata};

const SLOPE: usize = 2;
const KINSHIP: usize = 3;

/// The priors' means and variances, as they suited SWE-bench Verified and GSM8K.
const PRIORS: [(f64, f64); 4] = [(0.0, 0.5), (0.0, 0.5), (0.95, 0.06), (0.1, 0.3)];
/// What a short history leaves unexplained of a task's difficulty shows up as more kinship.
const UNEXPLAINED: f64 = 4.5;
/// The trials' worth of trust in what the history says a stratum costs.
const PRIOR_TRIALS: f64 = 25.0;

/// How often a near copy of a system just repeats its result, and the odds that make us think so.
const COPYING: f64 = 0.7;
const CONVINCING: f64 = 12.0;

pub(crate) struct Forecast<'a> {
    pub strata: &'a Strata,
    parameters: [f64; 4],
    covariance: [[f64; 4]; 4],
    /// For each entrant, what it has cost, and what an average of 1 a task would have.
    spent: [(f64, f64); 2],
    /// For each stratum, the sum and the count of its costs as multiples of the average.
    costs: Vec<(f64, f64)>,
    /// The likelihood that the two are near copies, over that of this forecast.
    copies: f64,
}

/// The chances on one level of difficulty, with one of the two run first.
#[derive(Clone, Copy)]
pub(crate) struct Chances {
    pub opener: f64,
    /// After the opener fails, and after it passes.
    pub follower: [f64; 2],
}

impl<'a> Forecast<'a> {
    pub fn new(strata: &'a Strata) -> Self {
        let mut parameters = PRIORS.map(|(mean, _)| mean);
        parameters[KINSHIP] += UNEXPLAINED / (3.0 + strata.history as f64);
        let prior = |cost: f64| (PRIOR_TRIALS * cost, PRIOR_TRIALS);
        Self {
            strata,
            parameters,
            covariance: array::from_fn(|i| array::from_fn(|j| f64::from(i == j) * PRIORS[i].1)),
            spent: [(0.0, 0.0); 2],
            copies: 1.0,
            costs: strata.strata.iter().map(|stratum| prior(stratum.cost)).collect(),
        }
    }

    pub fn chances(&self, level: usize, opener: usize) -> Chances {
        let shared = self.parameters[SLOPE] * self.strata.levels[level];
        let alone =
            [0, 1].map(|entrant| (self.parameters[entrant] + shared).clamp(-9.0, 9.0).exp());
        let neither = (self.parameters[KINSHIP] / 2.0).clamp(-9.0, 9.0).exp();
        let both = alone[0] * alone[1] * neither;
        let (passed, failed) = (both + alone[opener], neither + alone[1 - opener]);
        let follower = [alone[1 - opener] / failed, both / passed];
        Chances { opener: passed / (passed + failed), follower }
    }

    /// Two versions of one system agree far more than the filter would soon believe, and nothing
    /// then beats plain pairs.
    pub fn is_of_near_copies(&self) -> bool {
        self.copies >= CONVINCING
    }

    /// What each entrant costs on an average task.
    pub fn prices(&self) -> [f64; 2] {
        self.spent.map(|(cost, tasks)| if tasks > 0.0 { cost / tasks } else { 0.0 })
    }

    /// As a multiple of the average.
    pub fn cost(&self, stratum: usize) -> f64 {
        self.costs[stratum].0 / self.costs[stratum].1
    }

    pub fn learn(&mut self, stratum: usize, opener: usize, outcomes: [Option<Outcome>; 2]) {
        for (entrant, outcome) in outcomes.iter().enumerate() {
            if let Some(Outcome { score: Some(_), cost }) = *outcome {
                let (relative, spent) = (self.cost(stratum), &mut self.spent[entrant]);
                *spent = (spent.0 + cost, spent.1 + relative);
                if spent.0 > 0.0 {
                    let costs = &mut self.costs[stratum];
                    *costs = (costs.0 + cost * spent.1 / spent.0, costs.1 + 1.0);
                }
            }
        }

        let score = |entrant: usize| outcomes[entrant].and_then(|outcome| outcome.score);
        let Some(x) = score(opener) else { return };
        let level = self.strata.strata[stratum].level;
        let (ease, before) = (self.strata.levels[level], self.parameters);
        let Chances { opener: chance, follower: [low, high] } = self.chances(level, opener);
        let mut gradient =
            [high - low, high - low, ease * (1.0 + high - low), (high + low - 1.0) / 2.0];
        gradient[opener] = 1.0;
        self.update(gradient, chance, x, before);
        if let Some(y) = score(1 - opener) {
            let mut gradient = [1.0, 1.0, ease, x - 0.5];
            gradient[opener] = 0.0;
            let chance = low + x * (high - low);
            self.update(gradient, chance, y, before);
            let likelihood = if y == 1.0 { chance } else { 1.0 - chance };
            self.copies *= 1.0 - COPYING + COPYING * f64::from(x == y) / likelihood;
        }
    }

    /// `chance`, and the `gradient` of its log-odds, are as they stood at the parameters `before`.
    fn update(&mut self, gradient: [f64; 4], chance: f64, score: f64, before: [f64; 4]) {
        let along = |vector: [f64; 4]| (0..4).map(|i| vector[i] * gradient[i]).sum::<f64>();
        let (direction, information) = (self.covariance.map(along), chance * (1.0 - chance));
        let gain = 1.0 / (1.0 + information * along(direction));
        let surprise = score - chance - information * (along(self.parameters) - along(before));
        for (i, row) in self.covariance.iter_mut().enumerate() {
            self.parameters[i] += direction[i] * gain * surprise;
            for (entry, other) in row.iter_mut().zip(direction) {
                *entry -= direction[i] * other * gain * information;
            }
        }
    }
}
