use abn_stats::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{differences, draws, scores};

fn score() -> impl Strategy<Value = f64> {
    prop_oneof![Just(0.0), Just(1.0), Just(1e-300), 0.0..=1.0]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn an_interval_holds_its_mean_has_width_and_mirrors(values in vec(score(), 1..60)) {
        let found = scores(&values).estimate();
        prop_assert!(0.0 <= found.low && found.contains(found.mean) && found.high <= 1.0);
        prop_assert!(found.width() > 1.0 / values.len() as f64 - 0.03);
        let mirrored: Vec<f64> = values.iter().map(|value| 1.0 - value).collect();
        prop_assert!((1.0 - scores(&mirrored).high(TAIL) - found.low).abs() < 1e-5);
    }

    #[test]
    fn the_p_value_and_the_interval_agree(pairs in vec((score(), score()), 1..40), lift in 0.0..1.0) {
        let values: Vec<f64> = pairs.iter().map(|(a, b)| a - lift * b).collect();
        let sample = differences(&values);
        prop_assert_eq!(sample.p_value(0.0) < 0.05, !sample.estimate().contains(0.0));
    }

    #[test]
    fn a_cost_interval_scales_with_its_unit(values in vec(0.0..100.0, 2..30), power in -12..18) {
        let of = |factor: f64| {
            let scaled: Vec<f64> = values.iter().map(|value| value * factor).collect();
            Sample::unbounded(draws(&scaled), 0.0).unwrap().estimate().map(|cost| cost / factor)
        };
        let (plain, scaled) = (of(1.0), of(10_f64.powi(power)));
        prop_assert!(plain.low >= 0.0 && plain.contains(plain.mean));
        prop_assert!((plain.low - scaled.low).abs() + (plain.high - scaled.high).abs() < 1e-3);
    }

    #[test]
    fn the_pareto_set_is_what_nothing_beats(grid in vec([0..4_u8, 0..4, 0..4, 0..4], 0..30)) {
        let beats = |a: &[u8; 4], b: &[u8; 4]| a != b && a.iter().zip(b).all(|(a, b)| a <= b);
        let expected: Vec<bool> = grid.iter().map(|b| !grid.iter().any(|a| beats(a, b))).collect();
        let points: Vec<[f64; 4]> = grid.iter().map(|point| point.map(f64::from)).collect();
        prop_assert_eq!(pareto(&points), expected);
    }

    #[test]
    fn pass_rates_are_means_over_subsets(hits in 0..8_u64, misses in 0..4_u64, k in 1..8_u64) {
        let trials = hits + misses;
        prop_assume!(k <= trials);
        let subsets: Vec<u64> = (0..1_u64 << trials).filter(|set| u64::from(set.count_ones()) == k).collect();
        let share = |is: &dyn Fn(u64) -> bool| subsets.iter().filter(|set| is(**set)).count() as f64 / subsets.len() as f64;
        prop_assert!((pass_all(hits, trials, k).unwrap() - share(&|set| set >> hits == 0)).abs() < 1e-12);
        prop_assert!((pass_at(hits, trials, k).unwrap() - share(&|set| set % (1 << hits) != 0)).abs() < 1e-12);
    }
}
