//! A rate that may be looked at after every round of trials, and still holds.
//!
//! The evidence against a rate is a mixture of likelihood ratios (Robbins, 1970), which by Ville's
//! inequality ever reaches 1 / `tail` with a chance of at most `tail`. The trials of a round need not
//! share a rate: by the inequality of means, unequal rates only lower its expectation. They must be
//! independent, and every round must hold the same tasks.

use crate::Estimate;

/// The rates that are bet on, as shares of the way from the tested rate to 1.
const BETS: [f64; 12] = [0.01, 0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.99];

/// Whether the rate is shown to be above `floor`.
pub fn is_shown_above(hits: u64, trials: u64, floor: f64, tail: f64) -> bool {
    let (hits, misses) = (hits as f64, (trials - hits) as f64);
    let ratio = |bet: &f64| {
        let gain = bet * (1.0 - floor) / floor;
        (hits * gain.ln_1p() + misses * (-bet).ln_1p()).exp()
    };
    hits > 0.0 && BETS.iter().map(ratio).sum::<f64>() * tail >= BETS.len() as f64
}

/// Whether the rate is shown to be below `ceiling`.
pub fn is_shown_below(hits: u64, trials: u64, ceiling: f64, tail: f64) -> bool {
    is_shown_above(trials - hits, trials, 1.0 - ceiling, tail)
}

/// The rates that are not ruled out. `None` without a trial.
pub fn running_rate(hits: u64, trials: u64, tail: f64) -> Option<Estimate> {
    let low = |hits: u64| {
        let (mut shown, mut open) = (0.0, 1.0);
        for _ in 0..32 {
            let middle = f64::midpoint(shown, open);
            *if is_shown_above(hits, trials, middle, tail) { &mut shown } else { &mut open } =
                middle;
        }
        shown
    };
    (trials > 0).then(|| Estimate {
        mean: hits as f64 / trials as f64,
        low: low(hits),
        high: 1.0 - low(trials - hits),
    })
}
