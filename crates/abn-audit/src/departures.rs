//! How far each field or group lies from a value that they share.

/// The prior guess at their variance, in logits.
const VARIANCE: f64 = 0.25;

/// They are normally distributed with a fitted variance, so they shrink to zero where the data show
/// no real differences.
pub struct Departures {
    pub values: Vec<f64>,
    variance: f64,
}

impl Departures {
    pub fn zero(count: usize) -> Self {
        Self { values: vec![0.0; count], variance: VARIANCE }
    }

    /// Takes one Newton step on the slope and information of each one's log likelihood, as they were
    /// before the shared value moved by `step`.
    pub fn refit(&mut self, step: f64, evidence: impl Iterator<Item = [f64; 2]>) {
        // One alone is the shared value itself.
        if self.values.len() > 1 {
            let mut squares = VARIANCE;
            for (value, [slope, information]) in self.values.iter_mut().zip(evidence) {
                let precision = information + 1.0 / self.variance;
                let slope = slope - step * information - *value / self.variance;
                *value += (slope / precision).clamp(-1.0, 1.0);
                squares += value.powi(2) + 1.0 / precision;
            }
            self.variance = squares / (self.values.len() as f64 + 1.0);
        }
    }
}
