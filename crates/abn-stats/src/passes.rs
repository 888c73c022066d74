/// The chance that `k` trials drawn from `trials` without replacement are all among the `hits`:
/// C(hits, k) / C(trials, k). `None` if there are fewer than `k` trials.
pub fn pass_all(hits: u64, trials: u64, k: u64) -> Option<f64> {
    (k <= trials).then(|| match k <= hits {
        true => (0..k).map(|i| (hits - i) as f64 / (trials - i) as f64).product(),
        false => 0.0,
    })
}

/// The chance that at least one of them is.
pub fn pass_at(hits: u64, trials: u64, k: u64) -> Option<f64> {
    pass_all(trials - hits, trials, k).map(|none| 1.0 - none)
}

/// The jackknife variance of `estimator`, which is [`pass_at`] or [`pass_all`]. `None` unless
/// there are more than `k` trials.
pub fn pass_variance(
    estimator: fn(u64, u64, u64) -> Option<f64>,
    hits: u64,
    trials: u64,
    k: u64,
) -> Option<f64> {
    let rest = trials.checked_sub(1)?;
    let change = estimator(hits.min(rest), rest, k)? - estimator(hits.saturating_sub(1), rest, k)?;
    let rate = hits as f64 / trials as f64;
    Some(rest as f64 * rate * (1.0 - rate) * change * change)
}
