use abn_calibrate::suites::{Bar, Counts, EXPECTED, Passes, Review};
use abn_core::{Cell, Outcome, Study, Task, Trial};

use super::*;

const RUNS: u64 = 1000;
const BAR: Bar = Bar { k: 3, least: 0.7 };

/// The share of tasks with this pass rate that `proposes` takes at any of 150 looks.
fn ever(rate: f64, proposes: impl Fn(Counts) -> bool) -> f64 {
    let is_proposed = |seed: &u64| {
        let mut counts = Counts::default();
        (0..150).any(|trial| {
            *if luck(*seed, trial) < rate { &mut counts.passed } else { &mut counts.failed } += 1;
            proposes(counts)
        })
    };
    (0..RUNS).filter(is_proposed).count() as f64 / RUNS as f64
}

#[test]
fn a_task_at_the_bar_rarely_graduates_however_often_one_looks() {
    assert!(ever(BAR.rate(), |counts| BAR.is_cleared(counts)) <= allowed(RUNS));
    assert!(ever(0.99, |counts| BAR.is_cleared(counts)) > 0.95);
}

#[test]
fn a_fixed_sample_bound_is_caught_graduating_it() {
    // Wilson's one-sided 95% bound.
    let is_above = |Counts { passed, failed, .. }| {
        let (trials, rate) = ((passed + failed) as f64, BAR.rate());
        passed as f64 - trials * rate > 1.645 * (trials * rate * (1.0 - rate)).sqrt()
    };
    assert!(ever(BAR.rate(), is_above) > allowed(RUNS));
}

/// The shares of suites that are said to have slipped, and whose plain pass rate is too low, at
/// any of ten looks.
fn slips(rate: impl Fn(usize) -> f64, runs: u64) -> (f64, f64) {
    let task =
        |n| Task { id: format!("t{n}"), suite: Some("regression".into()), ..Task::default() };
    let study = Study {
        tasks: (0..20).map(task).collect(),
        cells: vec![Cell::default()],
        ..Study::default()
    };
    let mut shares = (0.0, 0.0);
    for seed in 0..runs {
        let (mut passes, mut flagged) = (Passes::default(), (false, false));
        for look in 0..10 {
            for task in 0..20 {
                let passed = luck(seed, 20 * look + task as u64) < rate(task);
                let outcome = if passed { Outcome::Passed } else { Outcome::Failed };
                passes.add(&Trial { task, outcome, ..Trial::default() });
            }
            let suite = Review::new(&study, &passes, 0, &[], BAR).suites.remove(0);
            flagged.0 |= suite.has_slipped;
            flagged.1 |= suite.pass_rate.unwrap().mean < EXPECTED - 1e-9;
        }
        shares.0 += f64::from(flagged.0) / runs as f64;
        shares.1 += f64::from(flagged.1) / runs as f64;
    }
    shares
}

#[test]
fn a_sound_regression_suite_rarely_slips_and_one_dead_task_does_it() {
    let (ours, plain) = slips(|_| EXPECTED, 300);
    assert!(ours <= allowed(300) && plain > allowed(300), "{ours} {plain}");
    assert!(slips(|task| f64::from(task > 0), 1).0 == 1.0);
}

/// The shares of capability suites, with this mean pass rate, that are said to be
/// saturated, and whose plain pass rate is 0.9 or more. Each task always or never passes.
fn saturates(rate: f64, tasks: usize) -> (f64, f64) {
    let task = |n| Task { id: format!("t{n}"), ..Task::default() };
    let (tasks, cells) = ((0..tasks).map(task).collect(), vec![Cell::default()]);
    let (study, mut shares) = (Study { tasks, cells, ..Study::default() }, (0.0, 0.0));
    for seed in 0..300 {
        let mut passes = Passes::default();
        for task in (0..5).flat_map(|_| 0..study.tasks.len()) {
            let passed = luck(seed, task as u64) < rate;
            let outcome = if passed { Outcome::Passed } else { Outcome::Failed };
            passes.add(&Trial { task, outcome, ..Trial::default() });
        }
        let suite = Review::new(&study, &passes, 0, &[], BAR).suites.remove(0);
        shares.0 += f64::from(suite.is_saturated) / 300.0;
        shares.1 += f64::from(suite.pass_rate.unwrap().mean >= 0.9 - 1e-9) / 300.0;
    }
    shares
}

#[test]
fn a_suite_with_a_fifth_left_to_solve_is_rarely_called_saturated() {
    let (ours, plain) = saturates(0.8, 20);
    assert!(ours <= allowed(300) && plain > allowed(300), "{ours} {plain}");
    assert!(saturates(0.97, 100).0 > 0.95);
}
