use abn_stats::*;
use rand::rngs::Xoshiro256PlusPlus as Random;
use rand::{RngExt, SeedableRng};

use crate::{differences, draws, scores};

const SIZES: [usize; 3] = [20, 50, 500];
const RUNS: usize = 2000;
const LEAST_COVERAGE: f64 = 0.93;

type Draws = Box<dyn Fn(&mut Random) -> f64>;
/// A name, a true mean, and how one task's value comes about.
type World = (String, f64, Draws);
type Method = fn(&[f64]) -> Estimate;

fn coin(random: &mut Random, rate: f64) -> f64 {
    random.random_bool(rate).into()
}

fn normal(random: &mut Random) -> f64 {
    normal_quantile(random.random_range(1e-12..1.0))
}

/// A task's own pass rate, from a skewed distribution with this mean.
fn difficulty(random: &mut Random, mean: f64) -> f64 {
    let near_zero = random.random::<f64>().powf(1.0 / mean.min(1.0 - mean) - 1.0);
    if mean <= 0.5 { near_zero } else { 1.0 - near_zero }
}

fn repeated(random: &mut Random, rate: f64, repeats: usize) -> f64 {
    (0..repeats).map(|_| coin(random, rate)).sum::<f64>() / repeats as f64
}

fn quality_worlds() -> Vec<World> {
    let mut worlds: Vec<World> = Vec::new();
    for q in [0.005, 0.02, 0.1, 0.5, 0.85, 0.95, 0.99] {
        worlds.push((format!("passes at {q}"), q, Box::new(move |r| coin(r, q))));
        worlds.push((format!("fractions at {q}"), q, Box::new(move |r| difficulty(r, q))));
        let correlated = move |r: &mut Random| {
            let rate = difficulty(r, q);
            repeated(r, rate, 5)
        };
        worlds.push((format!("correlated repeats at {q}"), q, Box::new(correlated)));
    }
    for dead in [0.005, 0.05, 0.15] {
        let draw = move |r: &mut Random| coin(r, 1.0 - dead) * r.random_range(0.85..0.95);
        worlds.push((format!("{dead} dead tasks"), 0.9 * (1.0 - dead), Box::new(draw)));
    }
    worlds
}

/// The share of runs that cover, and the mean width.
fn simulate((_, truth, draw): &World, size: usize, method: Method) -> (f64, f64) {
    let mut random = Random::seed_from_u64(size as u64);
    let (mut covered, mut width) = (0.0, 0.0);
    for _ in 0..RUNS {
        let found = method(&(0..size).map(|_| draw(&mut random)).collect::<Vec<_>>());
        covered += f64::from(found.contains(*truth));
        width += found.width();
    }
    (covered / RUNS as f64, width / RUNS as f64)
}

/// The first world and size at which the method covers too little.
fn failure(worlds: &[World], method: Method) -> Option<String> {
    let mut least: f64 = 1.0;
    for (size, world) in
        SIZES.iter().flat_map(|size| worlds.iter().map(move |world| (*size, world)))
    {
        let (coverage, _) = simulate(world, size, method);
        if coverage < LEAST_COVERAGE {
            return Some(format!("{}, {size} tasks: {coverage}", world.0));
        }
        least = least.min(coverage);
    }
    println!("least coverage: {least}");
    None
}

fn student(values: &[f64]) -> Estimate {
    let sample = scores(values);
    let (mean, margin) =
        (sample.mean(), (1.96 + 2.5 / values.len() as f64) * sample.standard_error());
    Estimate { mean, low: mean - margin, high: mean + margin }
}

fn wilson(values: &[f64]) -> Estimate {
    let (count, z) = (values.len() as f64, 1.96_f64);
    let mean = values.iter().sum::<f64>() / count;
    let margin = z * (count * mean * (1.0 - mean) + z * z / 4.0).sqrt();
    let end = |side: f64| (count * mean + z * z / 2.0 + side * margin) / (count + z * z);
    Estimate { mean, low: end(-1.0), high: end(1.0) }
}

#[test]
fn quality_intervals_cover() {
    assert_eq!(failure(&quality_worlds(), |values| scores(values).estimate()), None);
    assert!(failure(&quality_worlds(), student).is_some());
    assert!(failure(&quality_worlds(), wilson).is_some());
}

#[test]
fn quality_intervals_are_not_needlessly_wide() {
    // Where scores are spread evenly, Student's interval is as narrow as a valid one can be.
    let worlds: Vec<World> = quality_worlds().into_iter().filter(|world| world.1 == 0.5).collect();
    let is_tight = |method: Method| {
        [(20, 1.2), (50, 1.15), (500, 1.05)].iter().all(|&(size, most)| {
            worlds.iter().all(|world| {
                let ratio = simulate(world, size, method).1 / simulate(world, size, student).1;
                println!("{}, {size} tasks: {ratio:.3} times Student's width", world.0);
                ratio <= most
            })
        })
    };
    let hoeffding: Method = |values| {
        let margin = (-TAIL.ln() / (2.0 * values.len() as f64)).sqrt();
        Estimate { low: 0.5 - margin, high: 0.5 + margin, mean: 0.5 }
    };
    assert!(is_tight(|values| scores(values).estimate()));
    assert!(!is_tight(hoeffding));
}

#[test]
fn intervals_of_differences_cover() {
    let mut worlds: Vec<World> = Vec::new();
    for (wins, losses) in [(0.0, 0.02), (0.025, 0.025), (0.0, 0.15), (0.3, 0.2), (0.9, 0.01)] {
        let draw = move |r: &mut Random| {
            if r.random_bool(wins) { 1.0 } else { -coin(r, losses / (1.0 - wins)) }
        };
        worlds.push((format!("{wins} wins, {losses} losses"), wins - losses, Box::new(draw)));
    }
    for gain in [0.02, 0.1] {
        let draw = move |r: &mut Random| {
            if r.random_bool(gain / (1.0 + gain)) { -1.0 } else { r.random_range(0.0..2.0 * gain) }
        };
        worlds.push((format!("gains of {gain}, undone by rare losses"), 0.0, Box::new(draw)));
    }
    assert_eq!(failure(&worlds, |values| differences(values).estimate()), None);
    assert!(failure(&worlds, student).is_some());
}

#[test]
fn cost_intervals_cover() {
    let log_normal = |sigma: f64| -> World {
        (
            format!("log-normal {sigma}"),
            (sigma * sigma / 2.0).exp(),
            Box::new(move |r| (sigma * normal(r)).exp()),
        )
    };
    let worlds = [
        log_normal(0.2),
        log_normal(1.0),
        ("exponential".to_owned(), 1.0, Box::new(|r| -r.random_range(1e-12..1.0_f64).ln())),
        ("cut at a limit".to_owned(), 0.75, Box::new(|r| r.random_range(0.0..2.0_f64).min(1.0))),
    ];
    let method: Method = |values| Sample::unbounded(draws(values), 0.0).unwrap().estimate();
    assert_eq!(failure(&worlds, method), None);
    assert!(failure(&worlds, student).is_some());
    for size in [2, 3, 5, 10] {
        let (coverage, _) = simulate(&worlds[0], size, method);
        assert!(coverage >= LEAST_COVERAGE, "{size} tasks: {coverage}");
    }
}

#[test]
fn percentile_intervals_cover_with_correlated_repeats() {
    let coverage = |tasks: usize, is_clustered: bool| {
        let mut random = Random::seed_from_u64(5);
        let covers = |_: &usize| {
            let levels: Vec<f64> = (0..tasks).map(|_| 0.96 * normal(&mut random)).collect();
            let trial = |i: usize| {
                (if is_clustered { i / 4 } else { i }, levels[i / 4] + 0.28 * normal(&mut random))
            };
            let mut values: Vec<(usize, f64)> = (0..4 * tasks).map(trial).collect();
            values.sort_by(|a, b| a.1.total_cmp(&b.1));
            percentile(&values, 0.95).unwrap().contains(normal_quantile(0.95))
        };
        (0..400).filter(covers).count() as f64 / 400.0
    };
    for tasks in SIZES {
        assert!(coverage(tasks, true) >= LEAST_COVERAGE, "{tasks} tasks");
    }
    assert!(coverage(50, false) < LEAST_COVERAGE);
}

#[test]
fn horizon_intervals_cover() {
    // Tasks of equal length differ in difficulty. By symmetry, the rate is still a half at x = 5.
    let coverage = |tasks: usize, runs: usize, is_clustered: bool| {
        let mut random = Random::seed_from_u64(9);
        let covers = |seed: &usize| {
            let task = |unit: usize| {
                let x = random.random_range(0.0..10.0);
                let rate = 1.0 / (1.0 + (0.7 * (x - 5.0) + 1.5 * normal(&mut random)).exp());
                Observation { unit, x, rate: repeated(&mut random, rate, 6), weight: 1.0 }
            };
            let mut data: Vec<Observation> = (0..tasks).map(task).collect();
            if !is_clustered {
                let trial = |o: &Observation, i: usize| Observation {
                    unit: 6 * o.unit + i,
                    rate: (o.rate * 6.0 > i as f64 + 0.5).into(),
                    ..*o
                };
                data = data.iter().flat_map(|o| (0..6).map(|i| trial(o, i))).collect();
            }
            Logistic::fit(&data, 0.0, 200, *seed as u64)
                .is_none_or(|fit| fit.crossing(0.5).contains(5.0))
        };
        (0..runs).filter(covers).count() as f64 / runs as f64
    };
    for (tasks, runs) in [(20, 600), (50, 600), (500, 150), (2500, 300)] {
        let found = coverage(tasks, runs, true);
        println!("{tasks} tasks: {found}");
        assert!(found >= LEAST_COVERAGE, "{tasks} tasks: {found}");
    }
    assert!(coverage(20, 100, false) < LEAST_COVERAGE);
}

#[test]
fn blocks_keep_the_spread_of_a_mean() {
    // Sorted values would show it if the blocks were not dealt at random.
    for units in [100, 20_000] {
        let values: Vec<(usize, f64)> =
            (0..units).map(|unit| (unit, f64::from(unit < units / 2))).collect();
        let means = Resamples::new(units, 1000, 3).means(values.iter().copied());
        let deviation =
            (means.iter().map(|mean| (mean - 0.5).powi(2)).sum::<f64>() / 1000.0).sqrt();
        assert!((deviation / (0.25 / units as f64).sqrt() - 1.0).abs() < 0.1, "{units} units");
    }
}
