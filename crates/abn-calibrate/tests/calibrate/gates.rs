//! A gate on two systems whose judge was calibrated.

use abn_analysis::{Case, Evidence, Found, Gate, Rule, Ruling};
use abn_core::{Cell, Outcome, Study, Task, Trial};
use abn_stats::Bias;

use super::*;

const RUNS: u64 = 200;
const MARGIN: f64 = 0.1;

/// The margin's check with the labels, and without. `attempt` takes a side, 1 for the candidate, and
/// two numbers from 0 to 1 that go with the task. It gives whether the judge and people pass it.
fn gate(
    sizes: (u64, usize),
    seed: u64,
    attempt: impl Fn(usize, [f64; 2]) -> (bool, bool),
) -> [Found; 2] {
    gate_of_suite(sizes, seed, |_| true, attempt)
}

/// The same on the tasks whose second number is `in_suite`. The labels are drawn from all.
fn gate_of_suite(
    (tasks, labels): (u64, usize),
    seed: u64,
    in_suite: impl Fn(f64) -> bool,
    attempt: impl Fn(usize, [f64; 2]) -> (bool, bool),
) -> [Found; 2] {
    let study = Study {
        tasks: (0..tasks).map(|n| Task { id: n.to_string(), ..Task::default() }).collect(),
        cells: ["old", "new"].map(|name| Cell { system: name.into(), ..Cell::default() }).into(),
        ..Study::default()
    };
    let (mut trusting, mut biases) = (Evidence::default(), Vec::new());
    for cell in 0..2 {
        let rows =
            (0..tasks).map(|n| (n, attempt(cell, [2 * n, 2 * n + 1].map(|it| luck(seed, it)))));
        for (task, (passed, _)) in rows.clone().filter(|(n, _)| in_suite(luck(seed, 2 * n + 1))) {
            let outcome = if passed { Outcome::Passed } else { Outcome::Failed };
            let (task, score) = (task as usize, Some(passed.into()));
            trusting.add(&Trial { cell, task, outcome, score, ..Trial::default() });
        }
        let rows = rows.map(|(task, (judge, people))| (task, judge.into(), people.into()));
        let found = World::new(rows, Scale::PASS_OR_FAIL).calibrate(labels, 2 * seed + cell as u64);
        let estimates = Vec::from_iter(found.systems[0].bias_on_tasks_like_these);
        biases.push(Bias { estimates, tasks: Some(tasks as usize), ..Bias::default() });
    }
    let mut heeding = trusting.clone();
    heeding.calibrate(&biases);
    let case = Case { baseline: Some(0), candidate: 1, ..Case::default() };
    let rules = [Rule::Margin { margin: MARGIN }];
    [heeding, trusting].map(|it| Gate::new(&study, &it, case, &rules).checks.remove(1).found)
}

fn share(runs: &[[Found; 2]], holds: impl Fn(&[Found; 2]) -> bool) -> f64 {
    runs.iter().filter(|run| holds(run)).count() as f64 / runs.len() as f64
}

#[test]
fn a_judge_that_flatters_the_candidate_does_not_pass_it() {
    // It is worse by 0.3, and the judge sees none of that.
    let attempt = |side, [ease, _]: [f64; 2]| (ease < 0.8, ease < [0.8, 0.5][side]);
    let runs = Vec::from_iter((0..RUNS).map(|seed| gate((200, 100), seed, attempt)));
    let [ours, trusting] = [0, 1].map(|at| share(&runs, |run| run[at].verdict == Ruling::Pass));
    println!("passes: {ours}, without the labels {trusting}");
    assert!(ours <= 0.05 && trusting > allowed(RUNS));
}

#[test]
fn a_bias_that_lies_all_in_one_suite_does_not_pass_it() {
    // In the suite, the candidate seems better by 0.5 and is worse by 0.2. Elsewhere the judge is right.
    let attempt = |side, [ease, kind]: [f64; 2]| match (side, kind < 0.3) {
        (1, true) => (true, ease < 0.3),
        _ => (ease < 0.5, ease < 0.5),
    };
    let run = |seed| gate_of_suite((400, 100), seed, |kind| kind < 0.3, attempt);
    let runs = Vec::from_iter((0..RUNS).map(run));
    let [ours, trusting] = [0, 1].map(|at| share(&runs, |run| run[at].verdict == Ruling::Pass));
    // As if the bias over all tasks were the suite's.
    let shifted = share(&runs, |[ours, trusting]| {
        trusting.figure.unwrap().less(ours.uncorrected_bias.unwrap_or_default()).low > -MARGIN
    });
    println!("passes: {ours}, without the labels {trusting}, by the whole exam's bias {shifted}");
    assert!(ours <= 0.05 && trusting.min(shifted) > allowed(RUNS));
}

#[test]
fn a_fair_judge_is_rarely_doubted() {
    let attempt = |side: usize, [ease, slip]: [f64; 2]| {
        let slips = [slip < 0.1, (0.4..0.5).contains(&slip)][side];
        ((ease < 0.5) != slips, ease < 0.5)
    };
    let run = |seed| gate_of_suite((300, 100), seed, |slip| slip < 0.9, attempt);
    let runs = Vec::from_iter((0..RUNS).map(run));
    let doubted = share(&runs, |[ours, _]| ours.uncorrected_bias.is_some());
    let passed = share(&runs, |[ours, _]| ours.verdict == Ruling::Pass);
    // As if any lean in the labels were a bias.
    let whole = Vec::from_iter((0..RUNS).map(|seed| gate((300, 100), seed, attempt)));
    let leaning = share(&whole, |[ours, _]| ours.correction.unwrap().bias.mean > 0.0);
    println!("doubted: {doubted}, passed {passed}, by the labels' lean {leaning}");
    assert!(doubted <= 0.05 && passed > 0.5 && leaning > allowed(RUNS));
}

#[test]
fn the_corrected_difference_covers() {
    // The judge is kind to one on just the tasks where it is harsh to the other.
    let attempt = |side: usize, [ease, slip]: [f64; 2]| {
        let people = ease < [0.6, 0.5][side];
        (if slip < 0.3 { side == 1 } else { people }, people)
    };
    for sizes in [(20, 10), (50, 50), (500, 30)] {
        let runs = Vec::from_iter((0..RUNS).map(|seed| gate(sizes, seed, attempt)));
        let ours = share(&runs, |[found, _]| found.correction.unwrap().corrected.contains(-0.1));
        // As if the bias were known exactly.
        let shifted = share(&runs, |[found, _]| {
            found.figure.unwrap().contains(found.correction.unwrap().bias.mean - 0.1)
        });
        println!("{sizes:?} covers: {ours}, a shift alone {shifted}");
        assert!(1.0 - ours <= 0.05 && (sizes.0 < 500 || 1.0 - shifted > allowed(RUNS)));
    }
}

#[test]
fn calibrating_a_fair_judge_rarely_changes_a_verdict() {
    let attempt = |side: usize, [ease, slip]: [f64; 2]| {
        let slips = [slip < 0.05, slip > 0.95][side];
        ((ease < 0.7) != slips, ease < 0.7)
    };
    let runs = Vec::from_iter((0..RUNS).map(|seed| gate((300, 50), seed, attempt)));
    let changed = share(&runs, |[ours, trusting]| ours.verdict != trusting.verdict);
    let always = share(&runs, |[ours, trusting]| {
        trusting.verdict == Ruling::Pass && ours.correction.unwrap().corrected.low <= -MARGIN
    });
    println!("changed: {changed}, were it always corrected {always}");
    assert!(changed <= 0.05 && always > allowed(RUNS));
}
