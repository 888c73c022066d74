use abn_analysis::Report;
use abn_core::{Outcome, Spent};
use abn_report::terminal;

use crate::worlds::{cell, passes, single, spent, used, world};

fn words(report: &Report) -> String {
    Vec::from_iter(terminal(report).split_whitespace()).join(" ")
}

/// `new` passes nine tasks in ten; `old` does as it is told.
fn duel(tasks: usize, old: impl Fn(f64) -> Outcome) -> String {
    let cells = vec![cell("old", 1), cell("new", 1)];
    words(&world("duel", cells, tasks, |cell, luck| {
        let outcome = if cell.system == "old" {
            old(luck)
        } else {
            passes(luck, 0.9)
        };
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
        let said = duel(300, |luck| {
            if luck < erring {
                Outcome::Error
            } else {
                passes(luck, 0.87)
            }
        });
        assert!(
            said.starts_with("duel Errors leave the result open"),
            "{said}"
        );
        assert!(said.contains("No system is clearly best"), "{said}");
    }
}

#[test]
fn the_opening_says_why_there_is_no_result() {
    let all = |outcome| {
        world("x", vec![cell("base", 1)], 9, |_, _| {
            (outcome, used(9.0, None))
        })
    };
    assert!(words(&all(Outcome::Limit)).starts_with("x Every trial was cut off"));
    assert!(words(&all(Outcome::Error)).starts_with("x There is no score: 9 of 9 trials"));
    assert!(words(&Report::default()).starts_with("No trial has finished yet"));
    let stopped = Report {
        planned: 100,
        ..single()
    };
    assert!(words(&stopped).starts_with("smoke The run is incomplete"));
}

#[test]
fn unknown_spend_is_not_zero_and_unconfirmed_spend_stands_apart() {
    let said = |spent| {
        words(&Report {
            spent,
            ..Report::default()
        })
    };
    assert!(said(spent()).contains("Spent $16.40 of a $25.00 cap"));
    assert!(
        said(spent()).contains("Unconfirmed: 12 more calls may have been billed, for up to $1.20")
    );
    let unknown = said(Spent {
        calls: 3,
        unconfirmed_calls: 1,
        ..Spent::default()
    });
    assert!(
        unknown.contains("unknown") && !unknown.contains(['$', '0']),
        "{unknown}"
    );
}
