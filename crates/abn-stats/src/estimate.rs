use serde::{Deserialize, Serialize};

/// The chance that a 95% interval misses on one given side.
pub const TAIL: f64 = 0.025;

/// A figure and its 95% interval. An end that the data leaves open is infinite, and null in JSON.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    pub mean: f64,
    pub low: f64,
    pub high: f64,
}

impl Estimate {
    pub fn contains(self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }

    pub fn width(self) -> f64 {
        self.high - self.low
    }

    /// The difference from an independent estimate. The distances to their ends add as squares, as
    /// in Newcombe's interval for two proportions.
    pub fn less_independent(self, other: Self) -> Self {
        let mean = self.mean - other.mean;
        Self {
            mean,
            low: mean - (self.mean - self.low).hypot(other.high - other.mean),
            high: mean + (self.high - self.mean).hypot(other.mean - other.low),
        }
    }

    /// The difference from an estimate that may err together with it, in either direction.
    pub fn less(self, other: Self) -> Self {
        Self {
            mean: self.mean - other.mean,
            low: self.low - other.high,
            high: self.high - other.low,
        }
    }

    /// The estimate of `f` of the figure, where `f` only rises or only falls.
    pub fn map(self, f: impl Fn(f64) -> f64) -> Self {
        let (a, b) = (f(self.low), f(self.high));
        Self { mean: f(self.mean), low: a.min(b), high: a.max(b) }
    }
}

/// Drops the last bits, so that sums which are equal but for the order of adding compare equal.
pub fn tidy(value: f64) -> f64 {
    const DROPPED: u64 = (1 << 16) - 1;
    if value.is_finite() {
        f64::from_bits((value.to_bits() + DROPPED / 2) & !DROPPED)
    } else {
        value
    }
}

/// The least of the ascending `values` with at least `share` of them at or below it.
pub fn quantile(values: &[f64], share: f64) -> f64 {
    let rank = (share * values.len() as f64 - 1e-9).ceil() as usize;
    values[rank.clamp(1, values.len()) - 1]
}
