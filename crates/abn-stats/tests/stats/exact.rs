use abn_stats::*;
use statrs::distribution::{Binomial, DiscreteCDF};

use crate::{differences, draws, runs, scores};

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found} is not {expected}");
}

#[test]
fn passes_and_failures_get_the_clopper_pearson_interval() {
    let perfect = scores(&[1.0; 20]).estimate();
    assert_near(perfect.low, 0.8316, 1e-4);
    assert_eq!(perfect.high, 1.0);
    for (hits, count) in
        [(1, 2), (1, 20), (7, 20), (49, 50), (250, 500), (15_000, 20_000), (3, 20_000)]
    {
        let found = scores(&runs(&[(1.0, hits), (0.0, count - hits)])).estimate();
        let at = |rate| Binomial::new(rate, count as u64).unwrap();
        assert_near(at(found.low).sf(hits as u64 - 1), TAIL, 1e-5);
        assert_near(at(found.high).cdf(hits as u64), TAIL, 1e-5);
    }
}

#[test]
fn a_million_draws_get_the_normal_interval() {
    let found = scores(&runs(&[(1.0, 500_000), (0.0, 500_000)])).estimate();
    assert_near(found.width(), 2.0 * 1.96 * 0.0005, 2e-6);
}

#[test]
fn paired_passes_get_mcnemars_exact_p_value() {
    for (wins, losses, p) in
        [(8, 0, 0.0078125), (0, 8, 0.0078125), (9, 1, 22.0 / 1024.0), (0, 0, 1.0), (4, 4, 1.0)]
    {
        let sample = differences(&runs(&[(1.0, wins), (-1.0, losses), (0.0, 90)]));
        assert_near(sample.p_value(0.0), p, 1e-12);
    }
}

#[test]
fn runs_with_no_flipped_task_still_have_an_interval() {
    let found = differences(&[0.0; 20]).estimate();
    assert_near(found.low, -0.1684, 1e-4);
    assert_near(found.high, 0.1684, 1e-4);
}

#[test]
fn one_cost_says_nothing_of_the_spread() {
    let found = Sample::unbounded(draws(&[3.0]), 0.0).unwrap().estimate();
    assert_eq!((found.mean, found.low, found.high), (3.0, 0.0, f64::INFINITY));
    assert!(Sample::unbounded(Vec::new(), 0.0).is_none());
}

#[test]
fn pass_rates_are_drawn_without_replacement() {
    assert_near(pass_all(3, 4, 3).unwrap(), 0.25, 1e-15);
    assert_near(pass_at(1, 4, 2).unwrap(), 0.5, 1e-15);
    assert_eq!((pass_at(2, 2, 5), pass_all(2, 2, 5)), (None, None));
    // For k = 1 the jackknife is the usual variance of a share.
    assert_near(pass_variance(pass_all, 3, 10, 1).unwrap(), 0.3 * 0.7 / 9.0, 1e-15);
    assert_eq!(pass_variance(pass_at, 3, 4, 4), None);
}

#[test]
fn percentiles_get_the_interval_between_order_statistics() {
    let first = |count: usize| (0..count).map(|i| (i, i as f64 + 1.0)).collect::<Vec<_>>();
    assert_eq!(percentile(&first(100), 0.5), Some(Estimate { mean: 50.0, low: 40.0, high: 61.0 }));
    assert_eq!(percentile(&first(367), 0.99).unwrap().high, f64::INFINITY);
    assert_eq!(percentile(&first(368), 0.99).unwrap().high, 368.0);
    assert_eq!(percentile(&[], 0.5), None);
}

fn observations(rates: &[f64]) -> Vec<Observation> {
    rates
        .iter()
        .enumerate()
        .map(|(unit, &rate)| Observation { unit, x: unit as f64, rate, weight: 1.0 })
        .collect()
}

#[test]
fn a_logistic_fit_recovers_its_curve() {
    let rates: Vec<f64> = (0..12).map(|x| 1.0 / (1.0 + (0.5 * f64::from(x) - 3.0).exp())).collect();
    let fit = Logistic::fit(&observations(&rates), 0.0, 50, 1).unwrap();
    assert_near(fit.curve.slope, -0.5, 1e-7);
    assert_near(fit.crossing(0.5).mean, 6.0, 1e-6);
    assert_near(fit.crossing(0.8).mean, 6.0 - 2.0 * 4_f64.ln(), 1e-6);

    // At the penalised maximum, the likelihood's pull on the slope equals the penalty's.
    let Curve { intercept, slope } = Logistic::fit(&observations(&rates), 0.1, 1, 1).unwrap().curve;
    let pull = |o: &Observation| o.x * (o.rate - 1.0 / (1.0 + (-intercept - slope * o.x).exp()));
    assert_near(observations(&rates).iter().map(pull).sum(), 0.1 * slope, 1e-6);
}

#[test]
fn no_curve_is_fitted_where_none_falls() {
    for rates in [[1.0; 4], [0.0; 4], [1.0, 1.0, 0.0, 0.0], [0.2, 0.4, 0.6, 0.8], [0.5; 4]] {
        assert!(Logistic::fit(&observations(&rates), 0.0, 10, 1).is_none(), "{rates:?}");
    }
}

#[test]
fn a_slope_allows_for_its_points_intervals_and_their_scatter() {
    let at =
        |x: f64, y: f64, margin: f64| (x, Estimate { mean: y, low: y - margin, high: y + margin });
    assert_eq!(
        slope(&[at(0.0, 0.0, 1.0), at(2.0, 8.0, 1.0)]),
        Some(Estimate { mean: 4.0, low: 3.0, high: 5.0 })
    );
    assert!(
        slope(&[at(0.0, 0.0, 0.0), at(1.0, 9.0, 0.0), at(2.0, 2.0, 0.0)]).unwrap().contains(0.0)
    );
    assert_eq!(slope(&[at(1.0, 0.0, 0.0), at(1.0, 1.0, 0.0)]), None);
}
