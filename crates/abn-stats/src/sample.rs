//! One interval for every mean and ratio of means.
//!
//! It is Gaffke's bound: give each draw a random exponential weight, add one unseen draw that is as
//! bad as a draw can be, and ask how often the weighted mean falls short of a value. The weighted
//! sums above and below the value are each matched to a gamma variable, so nothing is simulated.
//! On passes and failures this is exactly the Clopper-Pearson interval, and on paired ones its
//! p-value is exactly McNemar's. Draws must be independent, and their number fixed beforehand.

use crate::distributions::{Gamma, normal_cdf};
use crate::{Estimate, TAIL};

/// One independent observation. A sample estimates the sum of totals over the sum of sizes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Draw {
    pub total: f64,
    pub size: f64,
}

impl Draw {
    pub fn one(total: f64) -> Self {
        Self { total, size: 1.0 }
    }

    fn excess(self, value: f64) -> f64 {
        self.total - value * self.size
    }
}

#[derive(Clone, Debug)]
pub struct Sample {
    draws: Vec<Draw>,
    sum: Draw,
    /// Draws that could have come up. Each bound allows for the one that is worst for it.
    unseen: Vec<Draw>,
    /// What the true figure cannot be below or above.
    limits: (f64, f64),
    repeats: Option<Repeats>,
}

/// How the mean would vary if the same draws were measured again.
#[derive(Clone, Copy, Debug)]
pub struct Repeats {
    pub variance: f64,
    /// The most that one measurement can move the mean.
    pub step: f64,
}

impl Sample {
    /// For values that cannot leave `low..=high`. `None` if the sizes come to nothing.
    pub fn bounded(draws: Vec<Draw>, low: f64, high: f64) -> Option<Self> {
        let mut sample = Self::new(draws, (low, high))?;
        let size =
            sample.draws.iter().map(|draw| draw.size * draw.size).sum::<f64>() / sample.sum.size;
        sample.unseen = [low, high].map(|end| Draw { total: end * size, size }).into();
        Some(sample)
    }

    /// For values with no ceiling, such as costs, and for ratios. No interval can be sure of those:
    /// this one allows for a draw somewhat further out than any seen, and covers up to about the
    /// skew of a log-normal with sigma 1. `None` unless the sizes come to more than nothing.
    pub fn unbounded(draws: Vec<Draw>, floor: f64) -> Option<Self> {
        let mut sample = Self::new(draws, (floor, f64::INFINITY))?;
        let (mean, count) = (sample.mean(), sample.draws.len() as f64);
        if count > 1.0 {
            // The second term follows Student's t, which is very wide for a handful of draws.
            let reach = 2.0 + 14.0 / (count - 1.0).powi(2);
            let size = sample.sum.size / count;
            let excesses = sample.draws.iter().map(|draw| draw.excess(mean));
            let (least, most) = excesses.fold((0.0, 0.0), |(a, b), x| (x.min(a), x.max(b)));
            let beyond = |excess: f64| Draw {
                total: (mean * size + reach * excess).max(floor * size),
                size,
            };
            sample.unseen = vec![beyond(least), beyond(most)];
        }
        Some(sample)
    }

    fn new(draws: Vec<Draw>, limits: (f64, f64)) -> Option<Self> {
        let sum = draws.iter().fold(Draw::default(), |sum, draw| Draw {
            total: sum.total + draw.total,
            size: sum.size + draw.size,
        });
        (sum.size > 0.0).then_some(Self { draws, sum, unseen: Vec::new(), limits, repeats: None })
    }

    /// Also allows for an unseen draw like this one.
    pub fn admitting(mut self, draw: Draw) -> Self {
        // With one draw nothing is known of the spread, and the interval stays open.
        if !self.unseen.is_empty() {
            self.unseen.push(draw);
        }
        self
    }

    /// Speaks of exactly these draws, so that only the noise in measuring them counts.
    pub fn fixed(self, repeats: Repeats) -> Self {
        Self { repeats: Some(repeats), ..self }
    }

    pub fn mean(&self) -> f64 {
        self.sum.total / self.sum.size
    }

    pub fn draws(&self) -> usize {
        self.draws.len()
    }

    pub fn standard_error(&self) -> f64 {
        self.repeats.map_or_else(|| self.spread(), |repeats| repeats.variance.sqrt())
    }

    /// The 95% interval.
    pub fn estimate(&self) -> Estimate {
        self.interval(TAIL)
    }

    /// The interval that misses on each side with a chance of at most `tail`.
    pub fn interval(&self, tail: f64) -> Estimate {
        Estimate { mean: self.mean(), low: self.low(tail), high: self.high(tail) }
    }

    pub fn low(&self, tail: f64) -> f64 {
        self.bound(-1.0, self.limits.0, tail)
    }

    pub fn high(&self, tail: f64) -> f64 {
        self.bound(1.0, self.limits.1, tail)
    }

    /// The p-value of the claim that the true figure is at most `value`.
    pub fn p_at_most(&self, value: f64) -> f64 {
        self.p_beyond(-1.0, value)
    }

    pub fn p_at_least(&self, value: f64) -> f64 {
        self.p_beyond(1.0, value)
    }

    /// The two-sided p-value of the claim that the true figure is `value`.
    pub fn p_value(&self, value: f64) -> f64 {
        (2.0 * self.p_at_most(value).min(self.p_at_least(value))).min(1.0)
    }

    /// Roughly the share of resamples whose mean would be `value` or more.
    pub fn share_reaching(&self, value: f64) -> f64 {
        normal_cdf((self.mean() - value + 1e-9) / self.standard_error().max(1e-12))
    }

    fn spread(&self) -> f64 {
        let (mean, count) = (self.mean(), self.draws.len() as f64);
        let squares: f64 = self.draws.iter().map(|draw| draw.excess(mean).powi(2)).sum();
        (squares * count / (count - 1.0).max(1.0)).sqrt() / self.sum.size
    }

    /// How far the worst unseen draw lies beyond `value`, upwards if `side` is 1.
    fn worst(&self, side: f64, value: f64) -> f64 {
        self.unseen.iter().map(|draw| side * draw.excess(value)).fold(0.0, f64::max)
    }

    fn p_beyond(&self, side: f64, value: f64) -> f64 {
        if self.unseen.is_empty() {
            return 1.0;
        }
        let (mut short, mut beyond) = (Gamma::default(), Gamma::default());
        beyond.add(self.worst(side, value));
        for draw in &self.draws {
            let excess = side * draw.excess(value);
            beyond.add(excess.max(0.0));
            short.add((-excess).max(0.0));
        }
        let sampled = short.at_most(beyond);
        // Noise is most skewed when it is a count of rare full steps: this is the Poisson bound.
        self.repeats.map_or(sampled, |Repeats { variance, step }| {
            let mut noise = Gamma { mean: variance / step, variance };
            noise.add(step);
            sampled.min(noise.above(variance / step + side * (value - self.mean())))
        })
    }

    fn bound(&self, side: f64, limit: f64, tail: f64) -> f64 {
        let mean = self.mean();
        let room = side * (limit - mean);
        if self.unseen.is_empty() || room <= 0.0 {
            return limit;
        }
        let guess = 2.0 * self.standard_error() + 2.0 * self.worst(side, mean) / self.sum.size;
        if guess <= 1e-9 * mean.abs() {
            return mean;
        }
        // On this scale a p-value is nearly linear in the distance, so few steps are needed.
        let depth = |p: f64| (-2.0 * p.clamp(1e-300, 1.0).ln()).sqrt();
        let gap = |distance: f64| depth(self.p_beyond(side, mean + side * distance)) - depth(tail);
        root(gap, guess, room).map_or(limit, |distance| mean + side * distance)
    }
}

/// Where the rising `f` crosses zero between 0 and `most`, by the Illinois method.
fn root(f: impl Fn(f64) -> f64, guess: f64, most: f64) -> Option<f64> {
    let at = |x: f64| (x, f(x));
    let (mut a, mut b) = (at(0.0), at(guess.min(most)));
    if a.1 >= 0.0 {
        return Some(0.0);
    }
    while b.1 < 0.0 {
        if b.0 >= most.min(guess * 1e9) {
            return None;
        }
        (a, b) = (b, at((b.0 * 2.0).min(most)));
    }
    for _ in 0..60 {
        if b.1.abs() < 1e-7 {
            break;
        }
        let next = at(b.0 - b.1 * (b.0 - a.0) / (b.1 - a.1));
        a = if next.1 * b.1 < 0.0 { b } else { (a.0, a.1 / 2.0) };
        b = next;
    }
    Some(b.0)
}
