use abn_race::{Contest, Course, Outcome, Policy, Race, Replay, Row, Table, Verdict};
use rand::SeedableRng;

use crate::world::*;

const REPLAY: Replay = Replay { rules: NO_MARGIN, runs: 300, seed: 1, limit: None };

#[test]
fn uniform_is_the_stated_baseline_to_the_last_draw() {
    let course = Course::Uniform(TASKS);
    for seed in 0..50 {
        let (mut race, mut rng) =
            (Race::new(NO_MARGIN, 2, &course, seed), Rng::seed_from_u64(seed));
        let (mut wealth, mut sum, mut squares, mut t) = ([1.0_f64; 2], 0.0, 0.0, 4.0);
        while race.verdict() == Verdict::Undecided {
            assert!(wealth[0].max(wealth[1]) < 40.0);
            let draw = race.draw();
            let pair = [0.4, 0.55].map(|chance| toss(chance, 0, draw.task, &mut rng));
            race.settle(&draw, &pair.map(Some));
            let d = pair[1].score.unwrap() - pair[0].score.unwrap();
            let v: f64 = (squares + 1.0) / t;
            for (wealth, sign) in wealth.iter_mut().zip([1.0, -1.0]) {
                let e = (sign * sum / t + (v / t).sqrt() / 2.0).max(0.0);
                *wealth *= 1.0 + (e / (v + e * e)).min(0.75) * sign * d;
            }
            (sum, squares, t) = (sum + d, squares + d * d, t + 1.0);
        }
        assert!(wealth[0].max(wealth[1]) >= 40.0);
    }
}

#[test]
fn the_default_saves_with_a_history_and_is_uniform_without() {
    let spends = |abilities: &[f64]| {
        let contest = Contest::new(&table(abilities, 1000, 1), &[0, 1]).unwrap();
        [Policy::CostAware, Policy::Uniform].map(|p| contest.replay(p, &REPLAY).mean_usd.unwrap())
    };
    let [aware, uniform] = spends(&[0.0, 1.0, -1.0, -0.5, 0.0, 0.3, 0.6, 1.0, 1.5, 2.0]);
    assert!(aware < 0.85 * uniform, "{aware} {uniform}");
    let [aware, uniform] = spends(&[0.0, 1.0]);
    assert_eq!(aware, uniform);
}

#[test]
fn near_copies_end_up_in_plain_pairs_and_strangers_do_not() {
    let course = cost_aware();
    let share_paired = |are_copies: bool| {
        let is_paired = |&seed: &u64| {
            let (mut race, mut rng) =
                (Race::new(NO_MARGIN, 2, &course, seed), Rng::seed_from_u64(seed));
            let trials = |entrant: usize, task: usize, _: &mut Rng| {
                let own = seed * 2 + u64::from(entrant == 1 && !are_copies);
                let mut rng = Rng::seed_from_u64(own * 1000 + task as u64);
                toss(chance(0.0, task), entrant, task, &mut rng)
            };
            let mut both = |_: &usize| {
                let draw = race.draw();
                race.settle(&draw, &play(&draw, 2, &trials, &mut rng));
                draw.openers().count() == 2
            };
            (0..100).filter(|turn| both(turn) && *turn >= 80).count() == 20
        };
        (0..100).filter(is_paired).count()
    };
    assert!(share_paired(true) > 90 && share_paired(false) < 10);
}

#[test]
fn a_tie_stops_at_a_full_run_and_unknown_costs_stay_unknown() {
    for (usd, expected) in [(Some(0.5), Some(100.0)), (None, None)] {
        let rows: Vec<_> = (0..100).map(|task| Row { task, score: Some(1.0), usd }).collect();
        let table = Table::new(100, vec![(0, rows.clone()), (1, rows)]);
        for policy in Policy::ALL {
            let replayed = Contest::new(&table, &[0, 1]).unwrap().replay(policy, &REPLAY);
            assert_eq!((replayed.mean_usd, replayed.full_run_usd), (expected, expected));
            assert_eq!((replayed.verdicts.undecided, replayed.mean_trials), (REPLAY.runs, 200.0));
        }
    }
}

#[test]
fn the_likely_length_of_the_rest_is_about_right() {
    let course = Course::Uniform(TASKS);
    let mut race = Race::new(NO_MARGIN, 2, &course, 0);
    let (mut draws, mut foretold) = (0, 0.0);
    while race.verdict() == Verdict::Undecided {
        // Of each 20 draws, the candidate wins 4 and loses 3.
        let scores =
            [[1, 7, 13].as_slice(), &[0, 5, 10, 15]].map(|wins| wins.contains(&(draws % 20)));
        let draw = race.draw();
        race.settle(&draw, &scores.map(|won| Some(Outcome { score: Some(won.into()), cost: 1.0 })));
        draws += 1;
        if draws == 400 {
            foretold = race.standing().draws_to_go.unwrap();
        }
    }
    assert!((0.8..1.25).contains(&(foretold / f64::from(draws - 400))), "{foretold} {draws}");
}

#[test]
fn a_trace_rises_from_one_to_the_goal() {
    let contest = Contest::new(&table(&[0.0, 2.0, 1.0], 400, 2), &[0, 1]).unwrap();
    for policy in Policy::ALL {
        let points = contest.trace(policy, &REPLAY).points;
        assert_eq!((points[0], points[points.len() - 1][1]), ([0.0, 1.0], 40.0));
    }
}
