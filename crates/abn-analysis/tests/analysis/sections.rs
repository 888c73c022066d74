use abn_analysis::*;
use abn_core::{Budget, Cell, Cost, Outcome, Track, Trial};
use rand::RngExt;

use crate::world::*;

#[test]
fn pass_rates_follow_the_tasks_own_rates() {
    let mut world = World::new(2000, 1);
    world.run(cell("a", 1), 6, |task, _, random| {
        paid(random.random_bool([0.2, 0.9][task % 2]), 1.0)
    });
    let cell = &world.report(Options { k: vec![3], ..Options::default() }).cells[0];
    assert_finds(&cell.pass_at_intervals[&3], 1.0 - (0.512 + 0.001) / 2.0, 0.04);
    assert_finds(&cell.pass_all_intervals[&3], (0.008 + 0.729) / 2.0, 0.04);
}

#[test]
fn spread_is_across_repeats_not_tasks() {
    let mut world = World::new(400, 1);
    world.tally = Tally::with_thresholds(Thresholds { catastrophic: 0.2, high_quality: 0.6 });
    world.run(cell("a", 1), 20, |task, _, random| {
        scored([0.0, 0.5][task % 2] + random.random_range(0.0..0.5))
    });
    world.exact(cell("once", 1), 0.5, 1.0);
    let spread = world.section(Section::Spread).spread.unwrap();
    let deviation = 0.5 / 12_f64.sqrt();
    assert_finds(known(&spread[0].task_deviation), deviation, 0.02);
    assert_finds(known(&spread[0].run_deviation), deviation / 20.0, 0.001);
    assert_finds(known(&spread[0].catastrophic), 0.2, 0.06);
    assert_finds(known(&spread[0].high_quality), 0.4, 0.1);
    assert_lacks(&spread[1].run_deviation, "two or more");
}

#[test]
fn dimensions_are_reported_alone() {
    let mut world = World::new(1000, 1);
    world.run(cell("a", 1), 3, |_, _, random| Trial {
        dimensions: vec![("complete".into(), random.random_range(0.2..0.4))],
        ..paid(random.random_bool(0.8), 1.0)
    });
    let scores = &world.section(Section::Dimensions).dimensions.unwrap()[0].scores;
    assert_finds(&scores["complete"], 0.3, 0.01);
    assert_finds(&scores["robust"], 0.512, 0.07);
}

#[test]
fn a_success_bears_the_cost_of_the_failures() {
    let mut world = World::new(1000, 1);
    world.run(cell("a", 1), 1, |task, _, _| match task {
        0..10 => Trial { failure_category: Some("missed fraud".into()), ..paid(false, 0.08) },
        10..50 => Trial { failure_category: Some("typo".into()), ..paid(false, 0.08) },
        50..100 => Trial { outcome: Outcome::Refused, ..paid(false, 0.08) },
        _ => paid(true, 0.08),
    });
    world.exact(cell("hopeless", 1), 0.0, 1.0);
    let prices = [("missed fraud", 100.0), ("failed", 5.0), ("refused", 2.0)]
        .map(|(kind, price)| (kind.to_owned(), price));
    let cells = world
        .report(Options { failure_prices: prices.into(), ..asking(Section::Success) })
        .sections
        .success
        .unwrap()
        .cells;
    assert_near(known(&cells[0].per_success).mean, 0.0889, 5e-5);
    assert_finds(known(&cells[0].per_success), 0.08 / 0.9, 0.005);
    assert_near(known(&cells[0].loaded).mean, 0.08 + 1.0 + 0.2 + 0.1, 1e-9);
    assert_near(known(&cells[0].loaded_per_success).mean, 1.38 / 0.9, 1e-9);
    assert_lacks(&cells[1].per_success, "no trial passed");
    assert_lacks(&world.section(Section::Success).success.unwrap().cells[0].loaded, "price");
}

#[test]
fn a_flawless_run_still_allows_for_a_dear_failure() {
    let mut world = World::new(20, 1);
    world.exact(cell("a", 1), 1.0, 1.0);
    let options = Options {
        failure_prices: [("failed".to_owned(), 100.0)].into(),
        ..asking(Section::Success)
    };
    let cost = &world.report(options).sections.success.unwrap().cells[0];
    assert_near(known(&cost.per_success).high, 1.0 / 0.8316, 1e-3);
    assert_near(known(&cost.loaded).high, 1.0 + 100.0 * 0.1684, 0.01);
}

#[test]
fn cost_of_pass_takes_each_tasks_cheapest_cell() {
    let mut world = World::new(3, 1);
    world.run(cell("cheap", 1), 4, |task, number, _| paid(task == 0 && number == 0, 1.0));
    world.run(cell("dear", 1), 4, |task, _, _| paid(task < 2, 10.0));
    let success = world.section(Section::Success).success.unwrap();
    let summary = |cost: &Measure<CostOfPass>| {
        (known(cost).passed_tasks.unwrap().mean, known(cost).never_passed)
    };
    assert_eq!(summary(&success.cells[0].cost_of_pass), (4.0, 2));
    assert_eq!(summary(&success.frontier), (7.0, 1));
    assert_eq!(Vec::from_iter(success.tasks.iter().map(|task| task.cell)), [0, 1]);
}

#[test]
fn usage_has_percentiles_and_says_what_is_not_recorded() {
    let mut world = World::new(2000, 1);
    world.run(cell("a", 1), 1, |_, _, random| {
        using(
            true,
            Cost {
                seconds: Some(random.random_range(0.0..100.0)),
                waited_seconds: Some(10.0),
                input_tokens: Some(200),
                cached_input_tokens: Some(random.random_range(0..=100)),
                turns: Some(random.random_range(1..=5)),
                ..Cost::default()
            },
        )
    });
    let usage = &world.section(Section::Usage).usage.unwrap()[0];
    assert_finds(&known(&usage.seconds).p50, 50.0, 6.0);
    assert_finds(&known(&usage.seconds).p99, 99.0, 2.0);
    assert_finds(&known(&usage.wall_seconds).p95, 105.0, 3.0);
    assert_finds(known(&usage.cache_hit_rate), 0.25, 0.02);
    assert_finds(known(&usage.turns), 3.0, 0.2);
    assert_lacks(&usage.first_token_seconds, "do not record");
}

#[test]
fn each_resource_has_its_own_cheapest_cell() {
    let mut world = World::new(200, 1);
    for (agents, dollars, seconds, rate) in
        [(1, 1.0, 1.0, 0.3), (2, 9.0, 60.0, 0.9), (4, 3.0, 50.0, 0.9), (8, 5.0, 20.0, 0.9)]
    {
        let cost = Cost { seconds: Some(seconds), ..paid(true, dollars).cost };
        world.run(cell("a", agents), 1, |_, _, random| using(random.random_bool(rate), cost));
    }
    let efficiency = world
        .report(Options { quality: vec![0.7], ..asking(Section::Efficiency) })
        .sections
        .efficiency
        .unwrap();
    let least = Vec::from_iter(
        efficiency
            .least
            .iter()
            .map(|least| (least.cce.unit, least.cce.min_cost.unwrap(), least.cost.unwrap())),
    );
    assert_eq!(
        least,
        [(Unit::Usd, 3.0, 3.0), (Unit::Seconds, 20.0, 5.0), (Unit::Agents, 2.0, 9.0)]
    );
    assert_eq!(efficiency.least[2].cce.efficiency, Some(0.5));
    assert_eq!(efficiency.reliable[0].status, Status::Unknown);
}

#[test]
fn a_reliable_cell_clears_the_level_in_most_reruns() {
    // Both score 0.72. A rerun of the first reaches 0.7 about seven times in ten; the second always does.
    let mut world = World::new(100, 1);
    world.run(cell("a", 1), 25, |_, number, _| paid(number < 18, 1.0));
    world.run(cell("a", 2), 25, |task, _, _| paid(task < 72, 2.0));
    let least = |reliability| {
        let options = Options { quality: vec![0.7], reliability, ..asking(Section::Efficiency) };
        world.report(options).sections.efficiency.unwrap().reliable[0].min_cost
    };
    assert_eq!((least(0.6), least(0.8)), (Some(1.0), Some(2.0)));
}

fn curve(shares: &[f64]) -> Curve {
    let mut world = World::new(1000, 1);
    for (share, agents) in shares.iter().zip([1, 2, 4, 8]) {
        world.exact(cell("a", agents), *share, agents as f64);
    }
    known(&world.section(Section::Scaling).scaling.unwrap().agents)[0].clone()
}

#[test]
fn gains_from_agents_level_off_rise_or_reverse() {
    let level = curve(&[0.5, 0.7, 0.8, 0.805]);
    assert_eq!(
        (level.saturation, level.sweet_spot, level.reverses),
        (Saturation::Saturated, Some(2), false)
    );
    assert_finds(known(&level.steps[1].aaf), 0.3 / 3.0, 0.025);
    assert_finds(known(&level.steps[1].marginal_aaf), 0.1 / 2.0, 0.025);
    assert_eq!(curve(&[0.5, 0.5, 0.5, 0.6]).saturation, Saturation::Rising);
    let peaked = curve(&[0.5, 0.7, 0.6]);
    assert_eq!((peaked.sweet_spot, peaked.reverses), (Some(1), true));
}

#[test]
fn a_budget_saturates_too_and_equal_costs_leave_aaf_undefined() {
    let mut world = World::new(500, 1);
    for (tokens, share, dollars) in [(1000, 0.8, 2.0), (10, 0.2, 1.0), (100, 0.8, 2.0)] {
        world.exact(
            Cell { budget: Some(Budget::OutputTokens(tokens)), ..cell("a", 1) },
            share,
            dollars,
        );
    }
    let scaling = world.section(Section::Scaling).scaling.unwrap();
    let curve = &known(&scaling.budgets)[0];
    assert_eq!((&curve.cells[..], curve.sweet_spot), (&[1, 2, 0][..], Some(2)));
    assert_lacks(&curve.steps[1].marginal_aaf, "may be zero");
    assert_lacks(&scaling.agents, "number of agents");
}

#[test]
fn correlated_agents_count_as_fewer() {
    // A task's rate is uniform, so the correlation is its variance over p (1 - p): a third.
    let mut world = World::new(2000, 1);
    for is_correlated in [true, false] {
        world.run(cell(&is_correlated.to_string(), 10), 1, |_, _, random| {
            let rate = if is_correlated { random.random() } else { 0.5 };
            Trial {
                agents_passed: Some((0..10).filter(|_| random.random_bool(rate)).count() as u64),
                ..scored(1.0)
            }
        });
    }
    world.exact(cell("unrecorded", 10), 0.5, 1.0);
    let effective = world.section(Section::Scaling).scaling.unwrap().effective_agents;
    assert_finds(known(&effective[0].agents), 2.5, 0.3);
    assert_finds(known(&effective[1].agents), 10.0, 1.5);
    assert_lacks(&effective[2].agents, "how many agents passed");
}

#[test]
fn the_harness_is_told_from_the_model() {
    let mut world = World::new(4000, 1);
    for (system, agents, rate) in
        [("bare", 1, 0.4), ("some", 1, 0.5), ("tools", 1, 0.6), ("tools", 8, 0.8), ("boss", 8, 0.7)]
    {
        world.coin(cell(system, agents), 1, rate, 1.0);
        world.system(system).model = Some("m".to_owned());
    }
    world.coin(cell("another model", 1), 1, 0.1, 1.0);
    world.system("bare").track = Some(Track::Controlled);
    world.system("tools").track = Some(Track::MaxElicited);
    for (system, count) in [("some", 1), ("tools", 2), ("boss", 2)] {
        world.system(system).tools = ["bash".to_owned(), "search".to_owned()][..count].to_vec();
    }
    world.system("boss").settings.insert("topology".to_owned(), "hierarchical".to_owned());

    let effects = world.section(Section::Harness).harness.unwrap();
    assert_finds(known(&effects.amplification[0].margin), 0.4, 0.05);
    assert_lacks(&effects.amplification[1].margin, "controlled track");
    let ([tools], [independence]) =
        (&known(&effects.tool_dependence)[..], &known(&effects.independence_gain)[..])
    else {
        panic!("{effects:?}");
    };
    assert_finds(&tools.difference, 0.2, 0.05);
    assert_finds(&independence.difference, 0.1, 0.05);
    assert_finds(&known(&effects.sensitivity)[0].variance, 0.01, 0.008);
}
