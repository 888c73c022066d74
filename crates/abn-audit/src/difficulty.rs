//! How hard tasks tend to be: normally distributed, with a mean for each group.
//!
//! All groups have one variance. With its own, a group full of wrong keys would pass for one whose
//! tasks are either very easy or very hard.

use std::array::from_fn;

use crate::ability::add;
use crate::latent::log_sum;

/// Difficulties are summed over this many points, [`STEP`] logits apart.
pub const POINTS: usize = 41;
const STEP: f64 = 0.5;

pub type Curve = [f64; POINTS];

pub struct Difficulties {
    /// By group.
    means: Vec<f64>,
    /// The variance within groups, and between them.
    within: f64,
    between: f64,
}

/// What is expected of a group's tasks, and how its sound ones depart from that.
pub struct Prior {
    /// The log chance of each difficulty.
    pub curve: Curve,
    mean: f64,
    /// The first two moments about the mean. They are not the normal's, as the scale has ends.
    expected: [f64; 2],
    /// Over tasks: 1, and how far each moment is from that.
    sums: [f64; 3],
}

pub fn difficulty(at: usize) -> f64 {
    (at as f64 - (POINTS / 2) as f64) * STEP
}

fn moments(chances: &Curve, mean: f64) -> [f64; 2] {
    let term = |at: usize, power| chances[at] * (difficulty(at) - mean).powi(power);
    [1, 2].map(|power| (0..POINTS).map(|at| term(at, power)).sum())
}

impl Prior {
    /// Counts so many tasks, each with these chances of each difficulty.
    pub fn observe(&mut self, tasks: f64, chances: &Curve) {
        let moments = moments(chances, self.mean);
        let [first, second] = from_fn(|at| moments[at] - self.expected[at]);
        add(&mut self.sums, &[1.0, first, second].map(|it| tasks * it));
    }
}

impl Difficulties {
    pub fn first(groups: usize) -> Self {
        Self { means: vec![0.0; groups], within: 2.0, between: 1.0 }
    }

    /// By group.
    pub fn priors(&self) -> Vec<Prior> {
        let prior = |&mean: &f64| {
            let curve: Curve = from_fn(|at| -(difficulty(at) - mean).powi(2) / (2.0 * self.within));
            let total = log_sum(&curve);
            let curve = curve.map(|point| point - total);
            Prior { curve, mean, expected: moments(&curve.map(f64::exp), mean), sums: [0.0; 3] }
        };
        self.means.iter().map(prior).collect()
    }

    pub fn refit(&mut self, priors: &[Prior]) {
        let (mut all, mut within, mut between) = (1.0, 1.0, 1.0);
        for (mean, &Prior { sums: [tasks, first, second], .. }) in self.means.iter_mut().zip(priors)
        {
            let variance = 1.0 / (tasks / self.within + 1.0 / self.between);
            let step = variance * (first / self.within - *mean / self.between);
            *mean += step;
            all += tasks;
            within += second - 2.0 * step * first + tasks * (self.within + step * step + variance);
            between += mean.powi(2) + variance;
        }
        self.within = (within / all).max(STEP * STEP);
        self.between = between / (priors.len() as f64 + 1.0);
    }
}
