//! Known values, properties, and seeded simulations that each reject an invalid twin.

mod coverage;
mod exact;
mod properties;

use abn_stats::{Draw, Sample};

fn draws(values: &[f64]) -> Vec<Draw> {
    values.iter().copied().map(Draw::one).collect()
}

fn scores(values: &[f64]) -> Sample {
    Sample::bounded(draws(values), 0.0, 1.0).unwrap()
}

fn differences(values: &[f64]) -> Sample {
    Sample::bounded(draws(values), -1.0, 1.0).unwrap()
}

/// Each value, as many times as it says.
fn runs(parts: &[(f64, usize)]) -> Vec<f64> {
    parts.iter().flat_map(|&(value, count)| vec![value; count]).collect()
}
