//! Figures that others have published, from their own results.

use std::collections::HashMap;

use abn_analysis::*;
use abn_core::{Task, Trial, Usd};

use crate::world::*;

type Row = HashMap<String, String>;

fn rows(file: &str) -> Vec<Row> {
    let path = format!("{}/../../../shared/data/{file}", env!("CARGO_MANIFEST_DIR"));
    csv::Reader::from_path(&path).expect(&path).deserialize().map(Result::unwrap).collect()
}

fn number(row: &Row, column: &str) -> Option<f64> {
    row.get(column)?.parse().ok()
}

fn load(file: &str) -> World {
    let mut world = World::new(0, 0);
    let (mut cells, mut tasks) = (HashMap::new(), HashMap::new());
    for row in rows(file) {
        let study = &mut world.study;
        let cell = *cells.entry(row["model"].clone()).or_insert_with(|| {
            study.cells.push(cell(&row["model"], 1));
            study.cells.len() - 1
        });
        let task = *tasks.entry(row["task"].clone()).or_insert_with(|| {
            let (group, human_minutes) = (row.get("group").cloned(), number(&row, "human_minutes"));
            study.tasks.push(Task {
                id: row["task"].clone(),
                group,
                human_minutes,
                ..Task::default()
            });
            study.tasks.len() - 1
        });
        let mut trial = Trial { cell, task, ..scored(number(&row, "score").unwrap()) };
        trial.cost.usd = number(&row, "cost_usd").and_then(Usd::from_dollars);
        world.tally.add(&trial);
    }
    world
}

#[test]
#[ignore = "needs the public data in ../shared/data"]
fn weirdml_time_horizons() {
    let horizons = load("weirdml/horizon_runs.csv").at(0.5).horizons;
    let reference = rows("weirdml/horizon_reference.csv");
    assert_eq!(horizons.len(), reference.len());
    for row in reference {
        let found = horizons.iter().find(|horizon| horizon.system == row["model"]).unwrap();
        let (p50, expected) = (found.p50.unwrap().map(|minutes| minutes / 60.0), |column| {
            number(&row, column).unwrap()
        });
        println!("{}: {p50:?}", row["model"]);
        assert_near(p50.mean, expected("full_fit_p50_hours"), 2e-4);
        assert_near(found.p80_minutes.unwrap() / 60.0, expected("full_fit_p80_hours"), 2e-4);
        // The published range is of plain percentiles, which 17 groups make too narrow.
        let published =
            (expected("published_p50_hours_hi") / expected("published_p50_hours_lo")).ln();
        assert!((1.0..1.4).contains(&((p50.high / p50.low).ln() / published)), "{p50:?}");
    }
}

#[test]
#[ignore = "needs the public data in ../shared/data"]
fn tau_bench_and_cruxeval_pass_rates() {
    let cell = |file| {
        load(file).report(Options { k: vec![1, 2, 3, 4, 5], ..Options::default() }).cells.remove(0)
    };
    let tau = cell("tau-bench/gpt-4o-airline.csv");
    for (k, published) in (1..).zip([0.420, 0.273, 0.220, 0.200]) {
        assert_near(tau.pass_all[&k].unwrap(), published, 5e-4);
    }
    let crux = cell("cruxeval-samples/codellama-7b_temp0.2_output.csv");
    assert_near(crux.pass_at[&1].unwrap(), 0.342125, 1e-9);
    assert_near(crux.pass_at[&5].unwrap(), 0.40286706, 1e-8);
}

#[test]
#[ignore = "needs the public data in ../shared/data"]
fn swe_bench_frontier() {
    let cells = load("swe-bench-verified/results.csv").at(0.5).cells;
    let on = cells.iter().filter(|cell| cell.pareto == Some(true));
    let mut found: Vec<String> = on
        .map(|cell| {
            format!("{:.3} {:.2}", cell.quality.unwrap().mean, 500.0 * cell.cost.unwrap().mean)
        })
        .collect();
    found.sort();
    assert_eq!(
        found,
        ["0.600 14.04", "0.650 140.19", "0.660 153.08", "0.742 229.98", "0.744 360.62"]
    );
}
