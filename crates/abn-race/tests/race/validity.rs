//! The two-sided procedure keeps its promises, and each check catches a twin that does not.

use std::panic::Location;

use abn_race::{Course, Outcome, Race, Rules, Verdict};
use rand::{RngExt, SeedableRng};

use crate::world::*;

const ALPHA: f64 = 0.05;

#[track_caller]
fn holds(share: f64) {
    println!("{}: valid, {share}", Location::caller());
    assert!(share <= ALPHA, "{share}");
}

#[track_caller]
fn is_caught(share: f64) {
    println!("{}: twin, {share}", Location::caller());
    assert!(share > 2.0 * ALPHA, "{share}");
}

fn valid() -> [Setup; 3] {
    let Course::Tilted { strata, .. } = cost_aware() else { unreachable!() };
    [cost_aware(), Course::Tilted { strata, stored: true }, Course::Uniform(TASKS)].map(Setup::pair)
}

fn equal(entrant: usize, task: usize, rng: &mut Rng) -> Outcome {
    toss(chance(0.5, task), entrant, task, rng)
}

/// The candidate wins every cheap task, and loses every dear one.
fn skewed(entrant: usize, task: usize, rng: &mut Rng) -> Outcome {
    toss(f64::from(is_cheap(task) == (entrant == 1)), entrant, task, rng)
}

fn apart(entrant: usize, task: usize, rng: &mut Rng) -> Outcome {
    toss(chance(entrant as f64 * 1.5, task), entrant, task, rng)
}

/// The share of plain races with a winner, when a broken driver chooses the tasks. `tasks` is called
/// once a race.
fn winners_when_fed<I: Iterator<Item = usize>>(
    trials: impl Trials,
    tasks: impl Fn(u64) -> I,
) -> f64 {
    let course = Course::Uniform(TASKS);
    let race = |seed: u64| {
        let (mut race, mut rng) =
            (Race::new(NO_MARGIN, 2, &course, seed), Rng::seed_from_u64(seed));
        for task in tasks(seed).take(DRAWS) {
            let draw = race.draw();
            race.settle(&draw, &[0, 1].map(|entrant| Some(trials(entrant, task, &mut rng))));
        }
        has_winner(&race)
    };
    (0..200).filter(|&seed| race(seed)).count() as f64 / 200.0
}

fn fair_tasks(seed: u64) -> impl Iterator<Item = usize> {
    let mut rng = Rng::seed_from_u64(!seed);
    std::iter::repeat_with(move || rng.random_range(0..TASKS))
}

#[test]
fn equal_systems_seldom_get_a_winner() {
    valid().iter().for_each(|setup| holds(setup.winners(equal)));
}

#[test]
fn a_policy_that_peeks_is_caught_on_equal_systems() {
    let race = |seed: u64| {
        let mut rng = Rng::seed_from_u64(seed);
        let seen: Vec<_> =
            (0..TASKS).map(|task| [0, 1].map(|e| equal(e, task, &mut rng))).collect();
        let keys: Vec<_> = seen.iter().map(|[a, b]| a.score.unwrap() - b.score.unwrap()).collect();
        let setup = Setup { races: 1, ..Setup::pair(Course::by_rising(&keys)) };
        setup.winners(|entrant: usize, task: usize, _: &mut Rng| seen[task][entrant])
    };
    is_caught((0..100).map(race).sum::<f64>() / 100.0);
}

#[test]
fn a_real_difference_is_found() {
    for setup in valid() {
        assert!(setup.share(apart, |race| race.verdict() == Verdict::Better) > 0.97);
    }
}

#[test]
fn winning_every_cheap_task_wins_nothing_except_under_cheapest_first() {
    valid().iter().for_each(|setup| holds(setup.winners(skewed)));
    is_caught(Setup::pair(cheapest_first()).winners(skewed));
}

#[test]
fn results_may_arrive_in_any_order_if_they_are_applied_in_the_order_drawn() {
    for setup in valid() {
        holds(Setup { window: 64, ..setup }.winners(skewed));
    }
    // Of each 64 under way, the cheap tasks finish first.
    is_caught(winners_when_fed(skewed, |seed| {
        let mut tasks: Vec<_> = fair_tasks(seed).take(DRAWS).collect();
        tasks.chunks_mut(64).for_each(<[usize]>::sort_unstable);
        tasks.into_iter()
    }));
}

#[test]
#[should_panic(expected = "in the order drawn")]
fn a_race_refuses_a_result_out_of_turn() {
    let course = Course::Uniform(TASKS);
    let mut race = Race::new(NO_MARGIN, 2, &course, 0);
    let (_, second) = (race.draw(), race.draw());
    race.settle(&second, &play(&second, 2, &equal, &mut Rng::seed_from_u64(0)));
}

#[test]
fn errors_that_depend_on_the_task_make_no_winner_unless_they_are_dropped() {
    // They hide half of the tasks that the candidate loses, or for the other entrant, wins.
    let is_hidden = |task: usize| !is_cheap(task) && task.is_multiple_of(2);
    for broken in [0, 1] {
        let trials = |entrant: usize, task: usize, rng: &mut Rng| {
            let outcome = skewed(entrant, task, rng);
            Outcome {
                score: outcome.score.filter(|_| entrant != broken || !is_hidden(task)),
                ..outcome
            }
        };
        valid().iter().for_each(|setup| holds(setup.winners(trials)));
    }
    is_caught(winners_when_fed(skewed, |seed| fair_tasks(seed).filter(|&task| !is_hidden(task))));
}

#[test]
fn a_misleading_history_makes_no_winner_unless_its_tilt_goes_unweighted() {
    let extreme = |task| if is_cheap(task) { 1.0 } else { 100.0 };
    let courses = [
        taught(|task| 1.0 - chance(0.0, task), |task| 1.0 / cost(task)),
        // Sure that the tasks which the candidate loses are dear and tell nothing.
        taught(|task| if is_cheap(task) { 0.5 } else { 1.0 }, extreme),
        taught(|task| if is_cheap(task) { 0.5 } else { 0.0 }, extreme),
    ];
    let setups = courses.map(Setup::pair);
    for setup in &setups {
        holds(setup.winners(equal));
        holds(setup.winners(skewed));
    }
    is_caught(winners_when_fed(skewed, |seed| {
        let mut tilted = Race::new(NO_MARGIN, 2, &setups[1].course, seed);
        let mut rng = Rng::seed_from_u64(seed);
        std::iter::repeat_with(move || {
            let draw = tilted.draw();
            tilted.settle(&draw, &play(&draw, 2, &skewed, &mut rng));
            draw.task
        })
    }));
}

#[test]
fn equivalent_is_seldom_said_of_a_gap_as_wide_as_the_margin() {
    const RACES: u64 = 10_000;
    // Half of alpha, and two standard errors of the simulation.
    let bound = ALPHA / 2.0 + 2.0 * (ALPHA / 2.0 / RACES as f64).sqrt();
    let rules = Rules { margin: 0.1, ..NO_MARGIN };
    let is_equivalent = |race: &Race<'_>| race.verdict() == Verdict::Equivalent;
    // The whole gap is on the dear tasks.
    let edge = |entrant: usize, task: usize, rng: &mut Rng| {
        toss(if entrant == 1 && !is_cheap(task) { 0.79 } else { 0.99 }, entrant, task, rng)
    };
    for setup in valid().map(|setup| Setup { rules, ..setup }) {
        let setup = Setup { races: RACES, ..setup };
        let share = setup.share(edge, is_equivalent);
        println!("equivalent: valid, {share}");
        assert!(share <= bound, "{share}");
        let wide = Setup { rules: Rules { margin: 0.2, ..rules }, races: 200, ..setup };
        assert!(wide.share(equal, is_equivalent) > 0.9);
    }
    is_caught(Setup { rules, ..Setup::pair(cheapest_first()) }.share(edge, is_equivalent));
    let unhalved = Rules { alpha: 2.0 * ALPHA, ..rules };
    let share = Setup { rules: unhalved, ..Setup::pair(cost_aware()) }.share(edge, is_equivalent);
    assert!(share > bound, "{share}");
}

#[test]
fn part_scores_tie_with_passes_of_the_same_mean_and_can_win() {
    let trials = |lift: f64| {
        move |entrant: usize, task: usize, rng: &mut Rng| match entrant {
            // Whole scores come often enough for a design to be under way when a part score does.
            0 if rng.random_bool(0.2) => Outcome { score: Some(0.1 + lift * 5.0), cost: 1.0 },
            _ => toss(0.1, entrant, task, rng),
        }
    };
    for setup in valid() {
        holds(setup.winners(trials(0.0)));
        assert!(setup.share(trials(0.15), |race| race.verdict() == Verdict::Worse) > 0.95);
    }
}

#[test]
fn among_many_equals_nobody_is_dropped_unless_alpha_is_not_shared() {
    let setup = Setup { entrants: 5, races: 500, ..Setup::pair(cost_aware()) };
    let has_dropped = |race: &Race<'_>| race.leaders().count() < 5;
    holds(setup.share(equal, has_dropped));
    // Each of the ten pairs gets all of alpha.
    let unshared = Setup { rules: Rules { alpha: 10.0 * ALPHA, ..NO_MARGIN }, ..setup };
    is_caught(unshared.share(equal, has_dropped));
}

#[test]
fn losers_are_dropped_and_two_equal_leaders_are_kept() {
    let setup = Setup { entrants: 4, races: 500, window: 8, ..Setup::pair(cost_aware()) };
    let field = |abilities: [f64; 4]| {
        move |e: usize, task: usize, rng: &mut Rng| toss(chance(abilities[e], task), e, task, rng)
    };
    let is_won = |race: &Race<'_>| race.verdict() == Verdict::Better && race.leaders().eq([2]);
    assert!(setup.share(field([0.0, -2.0, 2.0, -1.0]), is_won) > 0.95);
    assert!(setup.share(field([-2.0, 1.0, -2.0, 1.0]), |race| race.leaders().eq([1, 3])) > 0.95);
}

#[test]
fn a_system_at_its_threshold_is_seldom_said_to_be_over_or_under() {
    let trials = |_: usize, task: usize, rng: &mut Rng| {
        toss(if is_cheap(task) { 1.0 } else { 0.8 }, 0, task, rng)
    };
    let against = |threshold: f64, course: Course| {
        let rules = Rules { threshold: Some(threshold), ..NO_MARGIN };
        Setup { rules, entrants: 1, ..Setup::pair(course) }
    };
    for course in [cost_aware(), Course::Uniform(TASKS)] {
        holds(against(0.9, course.clone()).winners(trials));
        for (threshold, verdict) in [(0.75, Verdict::Better), (0.99, Verdict::Worse)] {
            let setup = against(threshold, course.clone());
            assert!(setup.share(trials, |race| race.verdict() == verdict) > 0.95);
        }
    }
    is_caught(against(0.9, cheapest_first()).winners(trials));
}

#[test]
fn the_confidence_sequence_covers_where_the_race_stops_and_agrees_with_the_verdict() {
    // The candidate wins the cheapest 90 tasks, and loses the other 110.
    let trials = |entrant: usize, task: usize, rng: &mut Rng| {
        toss(f64::from((task < 90) == (entrant == 1)), entrant, task, rng)
    };
    let misses = |race: &Race<'_>| {
        let gap = race.standing().gaps[0].difference;
        assert!(gap.high <= 0.0 || race.verdict() != Verdict::Worse, "{gap:?}");
        !gap.contains(-0.1)
    };
    for setup in valid() {
        holds(Setup { races: 500, ..setup }.share(trials, misses));
    }
    is_caught(Setup { races: 10, ..Setup::pair(cheapest_first()) }.share(trials, misses));
}
