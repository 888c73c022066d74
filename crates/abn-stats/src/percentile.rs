use std::cell::RefCell;
use std::collections::BTreeMap;

use crate::{Draw, Estimate, Sample, TAIL, quantile};

thread_local! {
    /// With one value a unit, the interval's ranks follow from their number and the share alone.
    /// A report asks for the same few many thousands of times.
    static RANKS: RefCell<BTreeMap<(usize, u64), (usize, usize)>> = RefCell::default();
}

/// The percentile of (unit, value) pairs, sorted by value, whose units are counted from 0. Values
/// of one unit may be correlated. The interval holds every value at which the share at or below it
/// could be `share`; with one value a unit that is the exact interval between order statistics.
/// It is open above where the units are too few, as they are for p99 below 368.
pub fn percentile(sorted: &[(usize, f64)], share: f64) -> Option<Estimate> {
    let mut sizes = vec![Draw::default(); sorted.iter().map(|(unit, _)| unit + 1).max()?];
    for (unit, _) in sorted {
        sizes[*unit].size += 1.0;
    }
    let values: Vec<f64> = sorted.iter().map(|(_, value)| *value).collect();
    // The share of the first `rank` values.
    let first = |rank: usize| {
        let mut draws = sizes.clone();
        sorted[..rank].iter().for_each(|(unit, _)| draws[*unit].total += 1.0);
        Sample::bounded(draws, 0.0, 1.0).expect("there is a value")
    };
    let search = || {
        let ranks: Vec<usize> = (0..=sorted.len()).collect();
        let low = ranks.partition_point(|&rank| first(rank).p_at_least(share) <= TAIL);
        (low, ranks.partition_point(|&rank| first(rank).p_at_most(share) > TAIL))
    };
    let key = (sorted.len(), share.to_bits());
    let (low, high) = match sizes.iter().all(|unit| unit.size == 1.0) {
        true => RANKS.with_borrow_mut(|known| *known.entry(key).or_insert_with(search)),
        false => search(),
    };
    let at = |rank: usize| match rank.checked_sub(1) {
        Some(index) => values.get(index).copied().unwrap_or(f64::INFINITY),
        None => f64::NEG_INFINITY,
    };
    let mean = quantile(&values, share);
    Some(Estimate { mean, low: at(low).min(mean), high: at(high).max(mean) })
}
