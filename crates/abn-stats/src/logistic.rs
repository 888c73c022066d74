//! A falling logistic curve, and where it crosses a given rate.

use crate::distributions::normal_cdf;
use crate::{Estimate, Resamples, TAIL, quantile, student_quantile};

/// Past this many observations, one Newton step from the full fit is as good as a refit.
const MOST_REFITTED: usize = 2000;
/// Keeps the slope finite in a resample whose passes and failures do not overlap.
const LEAST_PENALTY: f64 = 1e-9;

#[derive(Clone, Copy, Debug)]
pub struct Observation {
    /// What it is resampled with, counted from 0.
    pub unit: usize,
    pub x: f64,
    /// From 0 to 1.
    pub rate: f64,
    pub weight: f64,
}

/// The log-odds of a pass are `intercept + slope * x`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Curve {
    pub intercept: f64,
    pub slope: f64,
}

/// A fit, and the same fit on each resample of the units.
#[derive(Clone, Debug)]
pub struct Logistic {
    pub curve: Curve,
    pub resampled: Vec<Curve>,
    units: usize,
}

/// The gradient of the log-likelihood, then the upper triangle of its information matrix.
type Derivatives = [f64; 5];

impl Logistic {
    /// Maximises the weighted log-likelihood less `penalty * slope^2 / 2`. `None` if there is no
    /// finite falling fit.
    pub fn fit(data: &[Observation], penalty: f64, resamples: usize, seed: u64) -> Option<Self> {
        let longest_pass = data.iter().filter(|o| o.rate > 0.0).map(|o| o.x).reduce(f64::max)?;
        let shortest_failure =
            data.iter().filter(|o| o.rate < 1.0).map(|o| o.x).reduce(f64::min)?;
        if penalty == 0.0 && longest_pass <= shortest_failure {
            return None;
        }
        let penalty = penalty.max(LEAST_PENALTY);
        let curve = Curve::default().climb(data, penalty);
        if curve.slope > -1e-6 {
            return None;
        }
        let units = data.iter().map(|o| o.unit + 1).max()?;
        let resamples = Resamples::new(units, resamples, seed);
        let resampled = match data.len() > MOST_REFITTED {
            true => curve.stepped(data, penalty, &resamples),
            false => curve.refitted(data, penalty, &resamples),
        };
        Some(Self { curve, resampled, units })
    }

    /// The x at which the rate is `rate`. With few units plain percentiles are too narrow, so they
    /// are moved out to where Student's t would put them.
    pub fn crossing(&self, rate: f64) -> Estimate {
        let mean = self.curve.crossing(rate);
        if self.units < 5 {
            return Estimate { mean, low: f64::NEG_INFINITY, high: f64::INFINITY };
        }
        let ends = |open: f64| {
            let crossing = |curve: &Curve| {
                if curve.slope < 0.0 { curve.crossing(rate) } else { open }
            };
            let mut crossings: Vec<f64> = self.resampled.iter().map(crossing).collect();
            crossings.sort_unstable_by(f64::total_cmp);
            crossings
        };
        let units = self.units as f64;
        let reach = student_quantile(1.0 - TAIL, self.units - 2) * (units / (units - 2.0)).sqrt();
        let tail = normal_cdf(-reach);
        Estimate {
            mean,
            low: quantile(&ends(f64::NEG_INFINITY), tail).min(mean),
            high: quantile(&ends(f64::INFINITY), 1.0 - tail).max(mean),
        }
    }
}

impl Curve {
    pub fn crossing(self, rate: f64) -> f64 {
        ((rate / (1.0 - rate)).ln() - self.intercept) / self.slope
    }

    fn derivatives(self, o: &Observation) -> Derivatives {
        let fitted = 1.0 / (1.0 + (-self.intercept - self.slope * o.x).exp());
        let (miss, spread) = (o.weight * (o.rate - fitted), o.weight * fitted * (1.0 - fitted));
        [miss, miss * o.x, spread, spread * o.x, spread * o.x * o.x]
    }

    /// The Newton step, as a change of intercept and slope.
    fn step(self, [g0, g1, h00, h01, h11]: Derivatives, penalty: f64) -> Option<(f64, f64)> {
        let (g1, h11) = (g1 - penalty * self.slope, h11 + penalty);
        let determinant = h00 * h11 - h01 * h01;
        (determinant > 0.0)
            .then(|| ((h11 * g0 - h01 * g1) / determinant, (h00 * g1 - h01 * g0) / determinant))
    }

    fn moved(self, (intercept, slope): (f64, f64), share: f64) -> Self {
        Self { intercept: self.intercept + share * intercept, slope: self.slope + share * slope }
    }

    fn climb(mut self, data: &[Observation], penalty: f64) -> Self {
        for _ in 0..60 {
            let sum = data.iter().fold([0.0; 5], |sum, o| add(sum, self.derivatives(o), 1.0));
            let Some(step) = self.step(sum, penalty) else {
                break;
            };
            // A full step can overshoot where the likelihood is flat.
            let change = data.iter().map(|o| (step.0 + step.1 * o.x).abs()).fold(0.0, f64::max);
            self = self.moved(step, (4.0 / change).min(1.0));
            if change < 1e-4 {
                break;
            }
        }
        self
    }

    fn refitted(self, data: &[Observation], penalty: f64, resamples: &Resamples) -> Vec<Self> {
        let refit = |resample| {
            let times = |o: &Observation| resamples.times(resamples.block(o.unit), resample);
            let weighted = data.iter().map(|o| Observation { weight: o.weight * times(o), ..*o });
            let held: Vec<_> = weighted.filter(|o| o.weight > 0.0).collect();
            let is_mixed = held.iter().any(|o| o.rate > 0.0) && held.iter().any(|o| o.rate < 1.0);
            if is_mixed { self.climb(&held, penalty) } else { Self::default() }
        };
        (0..resamples.count()).map(refit).collect()
    }

    fn stepped(self, data: &[Observation], penalty: f64, resamples: &Resamples) -> Vec<Self> {
        let mut blocks = vec![[0.0; 5]; resamples.blocks()];
        for o in data {
            let block = &mut blocks[resamples.block(o.unit)];
            *block = add(*block, self.derivatives(o), 1.0);
        }
        let step = |resample| {
            let held = blocks.iter().enumerate();
            let sum = held
                .fold([0.0; 5], |sum, (i, block)| add(sum, *block, resamples.times(i, resample)));
            self.step(sum, penalty).map_or(Self::default(), |step| self.moved(step, 1.0))
        };
        (0..resamples.count()).map(step).collect()
    }
}

fn add(sum: Derivatives, term: Derivatives, times: f64) -> Derivatives {
    std::array::from_fn(|i| sum[i] + times * term[i])
}
