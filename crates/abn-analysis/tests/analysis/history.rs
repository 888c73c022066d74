//! The chronology, on generations whose true efficiency is known.

use abn_analysis::*;
use jiff::civil::date;
use rand::RngExt;

use crate::world::*;

const RUNS: u64 = 40;

/// Each generation has an efficiency, and a number of budgets that grow fourfold from `1 / scale`.
/// Quality is one curve of efficiency times budget, and a task is mostly as hard for all.
fn history(tasks: usize, seed: u64, generations: &[(f64, f64, i32)]) -> History {
    let mut world = World::new(tasks, seed);
    let hardness: Vec<f64> = (0..tasks).map(|_| world.random.random()).collect();
    for (year, &(efficiency, scale, budgets)) in (2025..).zip(generations) {
        let name = format!("g{year}");
        for step in 0..budgets {
            let dollars = 4f64.powi(step) / scale;
            let rate = 1.0 / (1.0 + 2.0 / (efficiency * dollars));
            world.run(cell(&name, 1 + step as u64), 1, |task, _, random| {
                let draw = if random.random_bool(0.7) { hardness[task] } else { random.random() };
                paid(draw < rate, dollars * random.random_range(0.5..1.5))
            });
        }
        world.system(&name).released = Some(date(year, 1, 1));
    }
    let options = Options { quality: vec![0.5], ..Options::default() };
    History::new(&world.study, &world.tally, &options).unwrap()
}

fn share<T>(all: &[T], holds: impl Fn(&T) -> bool) -> f64 {
    all.iter().filter(|it| holds(it)).count() as f64 / all.len() as f64
}

#[test]
fn the_halving_time_is_recovered_and_covered() {
    // Each year the same quality takes a quarter of the compute.
    let generations = [(1.0, 1.0, 3), (4.0, 4.0, 3), (16.0, 16.0, 3)];
    for tasks in [50, 200] {
        let halving = |seed| {
            let found = history(tasks, seed, &generations).report.sections.generations?;
            found.chronology.known()?.halving_days[0].value.known().copied()
        };
        let found = Vec::from_iter((0..RUNS).filter_map(halving));
        let covered = share(&found, |days| days.contains(182.5));
        let near = share(&found, |days| (days.mean / 182.5 - 1.0).abs() < 0.05);
        // The invalid twin takes the estimate as good to the day.
        let narrow = share(&found, |days| (days.mean - 182.5).abs() <= 1.0);
        println!(
            "{tasks} tasks: {} of {RUNS} given, {covered} covered, {near} within 5%, twin {narrow}",
            found.len()
        );
        assert!(covered >= 0.93 && narrow < 0.93 && near >= 0.85);
        assert!(tasks < 200 || found.len() as u64 == RUNS);
    }
}

#[test]
fn real_progress_is_told_from_more_compute() {
    for tasks in [50, 200] {
        let runs =
            |new| {
                Vec::from_iter((0..RUNS).map(|seed| {
                    known(&history(tasks, seed, &[(1.0, 1.0, 2), new]).overall).clone()
                }))
            };
        // Both raise the ceiling from 0.67 to 0.97.
        let (real, bought) = (runs((16.0, 1.0, 2)), runs((1.0, 1.0, 4)));
        let called = |all: &[Progress], gain| share(all, |step| step.verdict == gain);
        // The invalid twin takes any higher ceiling for progress.
        let fooled = share(&bought, |step| known(&step.ceiling).low > 0.0);
        let shares =
            [&real, &bought].map(|all| [Gain::Real, Gain::Bought].map(|gain| called(all, gain)));
        println!("{tasks} tasks: real, bought as {shares:?}; twin {fooled}");
        assert!(shares[0][1] <= 0.05 && shares[1][0] <= 0.05 && fooled > 0.5);
        assert!(tasks < 200 || shares[0][0] >= 0.9 && shares[1][1] >= 0.9);
    }
}

#[test]
fn smaller_budgets_in_the_grid_are_no_progress_and_a_lower_price_is() {
    for tasks in [50, 200] {
        let all = Vec::from_iter(
            (0..RUNS).map(|seed| history(tasks, seed, &[(1.0, 0.25, 2), (1.0, 1.0, 3)])),
        );
        let real = share(&all, |found| known(&found.overall).verdict == Gain::Real);
        // The invalid twin takes any fall in C*(q) for progress.
        let fooled = share(&all, |found| {
            let steps = known(&found.report.sections.generations.as_ref().unwrap().successions);
            steps[0].cost_ratios.iter().any(|at| at.value.high < 1.0)
        });
        println!("{tasks} tasks: a wider grid is called real in {real}; twin {fooled}");
        assert!(real <= 0.05 && fooled > 0.5);
    }
    let mut world = World::new(100, 0);
    for (name, year, dollars) in [("old", 2025, 4.0), ("new", 2026, 1.0)] {
        world.exact(cell(name, 1), 0.8, dollars);
        world.system(name).released = Some(date(year, 1, 1));
    }
    let found = History::new(&world.study, &world.tally, &Options::default()).unwrap();
    assert_eq!(known(&found.overall).verdict, Gain::Real);
}
