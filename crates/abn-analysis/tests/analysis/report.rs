use abn_analysis::*;
use abn_core::{Cost, Trial};
use rand::RngExt;
use rand::seq::SliceRandom;
use serde_json::json;

use crate::world::*;

#[test]
fn the_json_has_the_fixed_names() {
    let mut world = World::new(20, 1);
    world.exact(cell("base", 1), 1.0, 0.5);
    let report =
        json!(world.report(Options { k: vec![1, 5], quality: vec![0.7], ..Options::default() }));
    let cell = &report["cells"][0];
    assert_eq!(cell["system"], "base");
    assert_eq!(
        cell["outcomes"],
        json!({"passed": 20, "failed": 0, "refused": 0, "limit": 0, "error": 0})
    );
    assert_near(cell["quality"]["low"].as_f64().unwrap(), 0.8316, 1e-4);
    assert_eq!(
        (&cell["per_trial"]["usd"], &cell["per_trial"]["input_tokens"]),
        (&json!(0.5), &json!(null))
    );
    assert_eq!(cell["pass_at"], json!({"1": 1.0, "5": null}));
    assert_eq!(cell["pass_all"], cell["pass_at"]);
    assert_eq!(cell["pareto"], true);
    let cce = &report["cce"][0];
    assert_eq!((&cce["unit"], &cce["status"]), (&json!("usd"), &json!("reached")));
    for key in ["min_cost", "low", "high", "assured_cost"] {
        assert_eq!(cce[key], 0.5, "{key}");
    }
    assert_eq!(report["horizons"], json!([]));
    assert!(report["notices"][0].as_str().unwrap().contains("pass@5"));
    assert!(report.get("spread").is_none());
}

#[test]
fn tasks_count_equally_and_errors_leave_a_range() {
    let mut world = World::new(3, 1);
    world.run(cell("a", 1), 4, |task, number, _| match (task, number) {
        (0, _) => paid(true, 1.0),
        (1, 0) => paid(false, 3.0),
        _ => error(),
    });
    let cell = &world.at(0.5).cells[0];
    assert_eq!((cell.tasks, cell.trials, cell.outcomes.error), (2, 12, 7));
    assert_eq!((cell.quality.unwrap().mean, cell.per_trial.usd), (0.5, Some(2.0)));
    assert_eq!(cell.error_range, Some(Range { low: 1.0 / 3.0, high: 2.75 / 3.0 }));
}

#[test]
fn errors_count_against_an_assured_cost() {
    let mut world = World::new(200, 1);
    world.run(cell("a", 1), 1, |task, _, _| if task % 2 == 0 { paid(true, 1.0) } else { error() });
    let cce = &world.at(0.9).cce[0];
    assert_eq!((cce.min_cost, cce.assured_cost, cce.high), (Some(1.0), None, None));
}

#[test]
fn nothing_scored_is_unknown_in_every_section() {
    for (tasks, cells) in [(0, 0), (0, 2), (1, 1), (3, 2)] {
        let mut world = World::new(tasks, 1);
        for agents in 1..=cells {
            world.run(cell("a", agents), 1, |_, _, _| error());
        }
        let report =
            world.report(Options { quality: vec![0.5], k: vec![1], ..asking(Section::All) });
        assert!(report.finding.is_none() && report.cells.iter().all(|cell| cell.quality.is_none()));
        assert!(report.cce.iter().all(|cce| cce.status == Status::Unknown));
        assert!(report.sections.claims.unwrap().iter().all(|claim| claim.status == Support::Open));
    }
}

#[test]
fn an_unknown_cost_is_never_zero() {
    let cost_with_blanks = |blanks: usize| {
        let mut world = World::new(200, 1);
        world.run(
            cell("a", 1),
            1,
            |task, _, _| {
                if task < blanks { scored(1.0) } else { paid(true, 2.0) }
            },
        );
        let report = world.report(Options { unit: Some(Unit::Usd), ..Options::default() });
        (report.cells[0].per_trial.usd, report.cells[0].per_trial.estimated, report.cce[0].status)
    };
    assert_eq!(cost_with_blanks(0), (Some(2.0), false, Status::Reached));
    assert_eq!(cost_with_blanks(2), (Some(2.0), true, Status::Reached));
    assert_eq!(cost_with_blanks(3), (None, false, Status::Unknown));
}

#[test]
fn the_default_unit_is_the_first_that_every_cell_has() {
    let unit = |costs: &[Cost]| {
        let mut world = World::new(2, 1);
        for (cost, agents) in costs.iter().zip(1..) {
            world.run(cell("a", agents), 1, |_, _, _| using(true, *cost));
        }
        world.at(0.5).unit
    };
    let output = Cost { output_tokens: Some(3), ..Cost::default() };
    let tokens = Cost { input_tokens: Some(2), ..output };
    let free = Cost { flops: Some(1e9), usd: "0".parse().ok(), ..tokens };
    let priced = Cost { usd: "1".parse().ok(), ..tokens };
    assert_eq!(unit(&[priced, free]), Unit::Usd);
    assert_eq!(unit(&[free, free]), Unit::Flops);
    assert_eq!(unit(&[priced, tokens]), Unit::Tokens);
    assert_eq!(unit(&[tokens, output]), Unit::OutputTokens);
    assert_eq!(unit(&[output, output, priced, Cost::default()]), Unit::OutputTokens);
    assert_eq!(unit(&[priced, Cost::default()]), Unit::Usd);
    assert_eq!(unit(&[Cost { usd: free.usd, ..Cost::default() }]), Unit::Usd);
}

#[test]
fn names_parse_or_list_the_choices() {
    assert_eq!("Output-Tokens".parse(), Ok(Unit::OutputTokens));
    assert_eq!("usd".parse(), Ok(Unit::Usd));
    assert_eq!("flops".parse(), Ok(Unit::Flops));
    assert_eq!(" Claims".parse(), Ok(Section::Claims));
    assert!("watts".parse::<Unit>().unwrap_err().contains("joules"));
    assert!("tiers".parse::<Facet>().unwrap_err().contains("tier, group, suite, tag"));
}

fn ladder() -> World {
    let mut world = World::new(1000, 1);
    world.exact(cell("small", 1), 0.5, 1.0);
    world.exact(cell("small", 4), 0.71, 4.0);
    world.exact(cell("small", 16), 0.8, 16.0);
    world.exact(cell("large", 1), 0.85, 8.0);
    world.exact(cell("large", 4), 0.92, 32.0);
    world
}

#[test]
fn the_frontier_and_the_leaders_are_found() {
    let report = ladder().at(0.7);
    let frontiers: Vec<Frontiers> =
        report.cells.iter().map(|cell| cell.frontiers.unwrap()).collect();
    assert_eq!(Vec::from_iter(frontiers.iter().map(|f| f.pooled.share)), [1.0, 1.0, 0.0, 1.0, 1.0]);
    assert!(frontiers[2].system.on && !frontiers[2].pooled.on && !frontiers[2].pooled_all_axes.on);
    assert_eq!(report.systems[0].frontier, [0, 1, 2]);
    assert_eq!(report.systems[1].curves, [[3, 4]]);
    let finding = report.finding.unwrap();
    assert_eq!((finding.best, finding.efficient), (4, Some(1)));
    assert_finds(&finding.gain.unwrap(), 0.21, 0.1);
    assert_finds(&finding.cost_ratio.unwrap(), 8.0, 1e-6);
}

#[test]
fn a_faster_cell_is_on_the_frontier_of_all_axes() {
    let mut world = World::new(10, 1);
    for (system, dollars, seconds) in [("cheap", "1", 9.0), ("fast", "2", 1.0)] {
        let cost = Cost { usd: dollars.parse().ok(), seconds: Some(seconds), ..Cost::default() };
        world.run(cell(system, 1), 1, |_, _, _| using(true, cost));
    }
    let fast = world.at(0.5).cells[1].frontiers.unwrap();
    assert!(!fast.pooled.on && fast.pooled_all_axes.on);
}

#[test]
fn least_costs_are_picked_and_never_extrapolated() {
    let options = Options {
        quality: vec![0.9, 0.7],
        baseline: Some("small".to_owned()),
        ..Options::default()
    };
    let cce = ladder().report(options).cce;
    let small = &cce[0];
    assert_eq!(
        (small.min_cost, small.efficiency, small.assured_cost),
        (Some(4.0), Some(0.25), Some(16.0))
    );
    assert_eq!((small.low, small.high), (Some(4.0), Some(16.0)));
    assert_eq!(
        (cce[1].status, cce[1].min_cost, cce[1].low, cce[1].reached_share),
        (Status::NotReached, None, None, 0.0)
    );
    assert_eq!(cce[2].relative, Some(Estimate { mean: 0.5, low: 0.5, high: 2.0 }));
    assert_eq!(cce[3].relative, None);
}

#[test]
fn the_default_levels_span_the_data() {
    let report = ladder().report(Options::default());
    assert_eq!(Vec::from_iter(report.cce[..3].iter().map(|cce| cce.quality)), [0.5, 0.7, 0.9]);
    assert_eq!(report.finding.unwrap().quality, Some(0.7));
}

#[test]
fn the_order_of_trials_does_not_matter() {
    let mut world = World::new(40, 1);
    world.study.cells = vec![cell("a", 1), cell("a", 2)];
    // The second cell has more trials than the sample for percentiles holds.
    let places = (0..200).map(|i| (0, i)).chain((0..40_000).map(|i| (1, i)));
    let mut trials: Vec<Trial> = places
        .map(|(cell, i)| {
            let mut trial = paid(world.random.random_bool(0.6), world.random.random());
            trial.cost.output_tokens = Some(world.random.random_range(0..1000));
            Trial { cell, task: i % 40, number: i as u64 / 40, ..trial }
        })
        .collect();
    let report = |trials: &[Trial]| {
        let mut tally = Tally::default();
        trials.iter().for_each(|trial| tally.add(trial));
        json!(Report::new(&world.study, &tally, &asking(Section::Usage)))
    };
    let in_order = report(&trials);
    assert_near(in_order["usage"][1]["output_tokens"]["p95"]["mean"].as_f64().unwrap(), 950.0, 6.0);
    trials.shuffle(&mut world.random);
    assert_eq!(report(&trials), in_order);
}

#[test]
fn each_label_gets_its_own_report() {
    let mut world = World::new(100, 1);
    for (i, task) in world.study.tasks.iter_mut().enumerate() {
        task.tier = Some(if i < 40 { "high-frequency" } else { "novel" }.to_owned());
        task.tags = ["all", "all", "odd"][..2 + i % 2].iter().map(|tag| tag.to_string()).collect();
    }
    world.exact(cell("a", 1), 0.55, 1.0);
    let by = |facet| world.report(Options { by: Some(facet), ..asking(Section::Success) });
    let qualities = |facet| {
        Vec::from_iter(by(facet).slices.into_iter().map(|slice| {
            (slice.label, slice.report.tasks, slice.report.cells[0].quality.unwrap().mean)
        }))
    };
    assert_eq!(
        qualities(Facet::Tier),
        [("high-frequency".to_owned(), 40, 1.0), ("novel".to_owned(), 60, 0.25)]
    );
    assert_eq!(
        qualities(Facet::Tag),
        [("all".to_owned(), 100, 0.55), ("odd".to_owned(), 50, 0.54)]
    );
    let novel = by(Facet::Tier).slices.remove(1).report;
    assert_eq!((novel.cce[0].quality, novel.cce[0].status), (0.5, Status::NotReached));
    assert_eq!(known(&novel.sections.success.unwrap().cells[0].per_success).mean, 4.0);
    assert!(by(Facet::Suite).notices[0].contains("No task has a suite"));
}

#[test]
fn a_time_horizon_is_found() {
    let mut world = World::new(300, 1);
    let minutes = |task: usize| (task as f64 / 25.0).exp2();
    for (i, task) in world.study.tasks.iter_mut().enumerate() {
        task.human_minutes = Some(minutes(i));
    }
    // The odds halve with each doubling, and are even at an hour.
    world.run(cell("a", 1), 10, |task, _, random| {
        let cost = Cost { seconds: Some(6.0 * minutes(task)), ..Cost::default() };
        using(random.random_bool(60.0 / (60.0 + minutes(task))), cost)
    });
    world.exact(cell("flawless", 1), 1.0, 1.0);
    let horizons = world.at(0.5).horizons;
    assert_finds(&horizons[0].p50.unwrap(), 60.0, 16.0);
    assert_finds(&horizons[0].p80.unwrap(), 15.0, 6.0);
    assert_finds(&horizons[0].speedup.unwrap(), 10.0, 1e-6);
    assert!(horizons[1].p50_minutes.is_none() && horizons[1].missing.is_some());
}

#[test]
fn a_family_counts_as_the_root_of_its_size() {
    let horizon = |failing: usize, weighting| {
        // Two passed tasks of one minute, and a family of failed ones of 16 minutes.
        let mut world = World::new(2 + failing, 1);
        for (i, task) in world.study.tasks.iter_mut().enumerate() {
            task.human_minutes = Some(if i < 2 { 1.0 } else { 16.0 });
            task.group = (i >= 2).then(|| "family".to_owned());
        }
        world.run(cell("a", 1), 3, |task, _, _| paid(task < 2, 1.0));
        world.report(Options { weighting, ..Options::default() }).horizons[0].p50_minutes
    };
    assert_near(horizon(4, Weighting::Families).unwrap(), 4.0, 1e-6);
    assert!(horizon(9, Weighting::Families).unwrap() < 3.9);
    assert_eq!(horizon(4, Weighting::Runs), None);
}
