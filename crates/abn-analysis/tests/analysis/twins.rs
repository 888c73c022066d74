//! Coverage of the gap between variants and their twins, and across a training cut-off.

use abn_analysis::*;
use abn_core::Variant;
use jiff::civil::date;
use rand::RngExt;

use crate::world::*;

const RUNS: u64 = 300;

/// Checks that the interval holds the truth often enough, and that its invalid twin does not.
fn coverage(truth: f64, run: impl Fn(u64) -> [Estimate; 2]) {
    let all = Vec::from_iter((0..RUNS).map(run));
    let [valid, twin] = [0, 1]
        .map(|at| all.iter().filter(|it| it[at].contains(truth)).count() as f64 / RUNS as f64);
    println!("covered {valid}, twin {twin}");
    assert!(valid >= 0.93 && twin < 0.93);
}

#[test]
fn many_variants_of_one_twin_are_one_draw() {
    const COPIES: usize = 6;
    for twins in [20, 50] {
        coverage(-0.3, |seed| {
            let mut world = World::new(twins * (1 + COPIES), seed);
            let brittle = Vec::from_iter((0..twins).map(|_| world.random.random_bool(0.3)));
            world.run(cell("a", 1), 1, |task, _, _| {
                scored((task < twins || !brittle[task % twins]).into())
            });
            for (at, task) in world.study.tasks.iter_mut().enumerate().skip(twins) {
                let variant =
                    Variant { of: format!("t{}", at % twins), kind: "x".into(), length: None };
                task.variant = Some(Box::new(variant));
            }
            let found = *known(&world.at(0.5).sections.variants.unwrap().kinds[0].difference);
            // As if each variant were a task of its own.
            let narrow = |end: f64| found.mean + (end - found.mean) / (COPIES as f64).sqrt();
            [found, Estimate { low: narrow(found.low), high: narrow(found.high), ..found }]
        });
    }
}

#[test]
fn the_gap_at_a_cutoff_allows_for_the_noise_of_both_sides() {
    for (before, after, seen, unseen) in
        [(10, 40, 0.7, 0.4), (20, 200, 0.5, 0.5), (10, 100, 0.85, 0.97)]
    {
        coverage(unseen - seen, |seed| {
            let mut world = World::new(before + after, seed);
            for (at, task) in world.study.tasks.iter_mut().enumerate() {
                task.created = Some(date(if at < before { 2024 } else { 2026 }, 1, 1));
            }
            world.run(cell("a", 1), 1, |task, _, random| {
                scored(random.random_bool(if task < before { seen } else { unseen }).into())
            });
            world.system("a").cutoff = Some(date(2025, 1, 1));
            let split = world.at(0.5).sections.cutoff.unwrap().remove(0);
            // As if the earlier score were exact.
            let one_sided =
                known(&split.after.quality).map(|it| it - known(&split.before.quality).mean);
            [*known(&split.difference), one_sided]
        });
    }
}
