use std::cell::RefCell;

use abn_analysis::{Estimate, Horizon, Report};
use abn_core::{Outcome, Spent};
use abn_report::terminal;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::worlds::{cell, passes, single, spent, used, world};

fn words(report: &Report) -> String {
    Vec::from_iter(terminal(report).split_whitespace()).join(" ")
}

/// `new` passes nine tasks in ten; `old` does as it is told.
fn duel(tasks: usize, old: impl Fn(f64) -> Outcome) -> String {
    let cells = vec![cell("old", 1), cell("new", 1)];
    words(&world("duel", cells, tasks, |cell, luck| {
        let outcome = if cell.system == "old" { old(luck) } else { passes(luck, 0.9) };
        (outcome, used(100.0, None))
    }))
}

#[test]
fn a_winner_needs_intervals_that_are_apart() {
    assert!(duel(300, |luck| passes(luck, 0.6)).contains("new is best"));
    assert!(duel(12, |luck| passes(luck, 0.6)).contains("No system is clearly best"));
    assert!(duel(300, |luck| passes(luck, 0.9)).contains("No system is clearly best"));
}

#[test]
fn errors_that_could_change_the_order_leave_no_winner() {
    for erring in [0.7, 1.0] {
        let said =
            duel(300, |luck| if luck < erring { Outcome::Error } else { passes(luck, 0.87) });
        assert!(said.starts_with("duel Errors leave the result open"), "{said}");
        assert!(said.contains("No system is clearly best"), "{said}");
    }
}

#[test]
fn the_opening_says_why_there_is_no_result() {
    let all = |outcome| world("x", vec![cell("base", 1)], 9, |_, _| (outcome, used(9.0, None)));
    assert!(words(&all(Outcome::Limit)).starts_with("x Every trial was cut off"));
    assert!(words(&all(Outcome::Error)).starts_with("x There is no score: 9 of 9 trials"));
    assert!(words(&Report::default()).starts_with("No trial has finished yet"));
    let stopped = Report { planned: 100, ..single() };
    assert!(words(&stopped).starts_with("smoke The run is incomplete"));
}

#[test]
fn unknown_spend_is_not_zero_and_unconfirmed_spend_stands_apart() {
    let said = |spent| words(&Report { spent, ..Report::default() });
    assert!(said(spent()).contains("Spend: $16.40 (the cap is $25.00)"));
    assert!(
        said(spent()).contains("Unconfirmed: 12 more calls may have been billed, for up to $1.20")
    );
    let unknown = said(Spent { calls: Some(3), unconfirmed_calls: 1, ..Spent::default() });
    assert!(unknown.contains("unknown") && !unknown.contains(['$', '0']), "{unknown}");
}

/// Of 200 contests between copies of one system, how many `names_winner` decides.
fn false_winners(names_winner: impl Fn(&Report) -> bool) -> usize {
    let random = RefCell::new(Xoshiro256PlusPlus::seed_from_u64(3));
    let contest = |_| {
        world("twins", vec![cell("a", 1), cell("b", 1)], 30, |cell, _| {
            let tokens = if cell.system == "a" { 100.0 } else { 200.0 };
            (passes(random.borrow_mut().random(), 0.6), used(tokens, None))
        })
    };
    (0..200).map(contest).filter(names_winner).count()
}

#[test]
fn copies_of_one_system_seldom_get_a_winner() {
    const LIMIT: usize = 10; // 5%
    assert!(false_winners(|report| words(report).contains(" is best")) <= LIMIT);
    assert!(false_winners(|report| report.cells[0].quality != report.cells[1].quality) > LIMIT);
}

#[test]
fn models_reliability_and_horizons_are_shown_when_known() {
    let mut report = single();
    let estimate = |mean, low, high| Estimate { mean, low, high };
    report.systems[0].conditions.model = Some("stand-in".into());
    let row = &mut report.cells[0];
    row.pass_at.extend([(2, Some(0.9)), (5, None)]);
    row.pass_at_intervals.insert(2, estimate(0.9, 0.8, 0.95));
    row.pass_all_intervals.insert(2, estimate(0.6, 0.5, 0.7));
    report.horizons.push(Horizon {
        system: "base".into(),
        p50: Some(estimate(42.0, 20.0, f64::INFINITY)),
        ..Horizon::default()
    });
    let said = words(&report);
    for part in [
        "base is stand-in",
        "2 0.900 (0.800–0.950) 0.600 (0.500–0.700) 5 too few trials",
        "base 42 (20 or more)",
        "Not measured (80%): there is no fit.",
    ] {
        assert!(said.contains(part), "{said}");
    }
}
