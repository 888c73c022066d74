use super::*;

const RUNS: u64 = 400;

/// A grader that passes `passes` of the attempts, and is wrong on these shares of its failures
/// and of its passes.
fn binary(attempts: u64, passes: f64, wrong: [f64; 2], seed: u64) -> World {
    let attempt = |n: u64| {
        let passed = luck(seed, 2 * n) < passes;
        let is_wrong = luck(seed, 2 * n + 1) < wrong[usize::from(passed)];
        (n, f64::from(passed), f64::from(passed != is_wrong))
    };
    World::new((0..attempts).map(attempt), Scale::PASS_OR_FAIL)
}

/// The shares of samples in which our interval misses, and the textbook's.
fn misses(world: &World, size: usize) -> (f64, f64) {
    let (truth, mut missed) = (world.truth(), (0.0, 0.0));
    for seed in 0..RUNS {
        let found = world.calibrate(size, seed);
        missed.0 += f64::from(!holds(&found, truth)) / RUNS as f64;
        missed.1 += f64::from(!textbook_holds(&found, truth)) / RUNS as f64;
    }
    missed
}

#[test]
fn it_covers_where_the_sample_often_shows_no_disagreement() {
    let (ours, textbook) = misses(&binary(300, 0.8, [0.0, 0.05], 1), 20);
    assert!(ours <= allowed(RUNS) && textbook > allowed(RUNS), "{ours} {textbook}");
}

#[test]
fn it_covers_where_the_rare_verdict_is_the_wrong_one() {
    let (ours, textbook) = misses(&binary(300, 0.92, [0.8, 0.02], 2), 60);
    assert!(ours <= allowed(RUNS) && textbook > allowed(RUNS), "{ours} {textbook}");
}

#[test]
fn it_covers_with_four_labels_and_with_nearly_all() {
    for size in [4, 70, 96] {
        let (ours, _) = misses(&binary(100, 0.6, [0.1, 0.05], 3), size);
        assert!(ours <= allowed(RUNS), "{size}: {ours}");
    }
}

#[test]
fn it_covers_part_scores_on_tasks_with_unequal_attempts() {
    // The grader is far too kind to the tasks with one attempt, which weigh the most.
    let attempt = |n: u64| {
        let grader = (luck(4, n) * 10.0).round() / 10.0;
        if n < 20 { (n, grader, 0.0) } else { (20 + n / 10, grader, (grader + 0.1).min(1.0)) }
    };
    let scale = Scale { top: 10.0, pass: 0.7, is_pairwise: false };
    let (ours, textbook) = misses(&World::new((0..220).map(attempt), scale), 50);
    assert!(ours <= allowed(RUNS) && textbook > allowed(RUNS), "{ours} {textbook}");
}

#[test]
fn it_covers_tasks_like_these_where_the_graders_mistakes_go_by_task() {
    let (mut ours, mut fixed) = (0.0, 0.0);
    for seed in 0..RUNS {
        // The grader passes everything, and people pass 70% of tasks.
        let attempt = |n: u64| (n / 5, 1.0, f64::from(luck(seed, n / 5) < 0.7));
        let found = World::new((0..100).map(attempt), Scale::PASS_OR_FAIL).calibrate(80, seed);
        ours += f64::from(!found.systems[0].corrected.unwrap().contains(0.7)) / RUNS as f64;
        fixed += f64::from(!holds(&found, 0.7)) / RUNS as f64;
    }
    assert!(ours <= allowed(RUNS) && fixed > allowed(RUNS), "{ours} {fixed}");
}

#[test]
fn it_covers_when_people_pass_over_the_hard_rows_and_pick_out_others() {
    let world = binary(200, 0.6, [0.0, 0.3], 5);
    let (truth, mut ours, mut trusting) = (world.truth(), 0.0, 0.0);
    let is_wrong =
        |it: &&Judged| Some(world.people[&(it.task.clone(), it.attempt.sample)]) != it.score;
    let wrong = Vec::from_iter(world.verdicts.attempts.iter().filter(is_wrong));
    for seed in 0..RUNS {
        let sample = [Sample::draw(&world.verdicts, &[], 60, seed)];
        let drawn = sample[0].attempts();
        let labels = match seed % 2 {
            0 => Vec::from_iter(drawn.filter(|(task, _)| wrong.iter().all(|it| it.task != *task))),
            _ => drawn.take(30).chain(wrong.iter().map(|it| (&*it.task, &it.attempt))).collect(),
        };
        let labels = Vec::from_iter(labels.into_iter().map(|it| world.label(it)));
        let missed = |is_random| {
            let found = Calibration::new(&world.verdicts, &labels, &sample, is_random);
            f64::from(found.systems[0].bias.is_some() && !holds(&found, truth)) / RUNS as f64
        };
        (ours, trusting) = (ours + missed(false), trusting + missed(true));
    }
    assert!(ours <= allowed(RUNS) && trusting > allowed(RUNS), "{ours} {trusting}");
}

#[test]
fn a_good_grader_makes_labels_go_further_and_a_biased_one_is_caught() {
    let good = binary(2000, 0.5, [0.03, 0.03], 6);
    let width = |seed| good.calibrate(100, seed).systems[0].corrected.unwrap().width();
    // A hundred labels alone leave 0.203.
    assert!((0..20).map(width).sum::<f64>() / 20.0 < 0.17);
    let lenient = binary(500, 0.7, [0.0, 0.3], 7);
    let is_caught = |seed: &u64| lenient.calibrate(100, *seed).systems[0].bias.unwrap().low > 0.0;
    assert!((0..50).filter(is_caught).count() >= 45);
}

#[test]
fn drift_is_rarely_found_where_there_is_none() {
    let world = binary(300, 0.6, [0.2, 0.2], 8);
    let (mut ours, mut overlapping) = (0.0, 0.0);
    for seed in 0..RUNS {
        let mut samples = vec![Sample::draw(&world.verdicts, &[], 40, seed)];
        samples.push(Sample::draw(&world.verdicts, &samples, 40, seed));
        let labels =
            Vec::from_iter(samples.iter().flat_map(Sample::attempts).map(|it| world.label(it)));
        let found = Calibration::new(&world.verdicts, &labels, &samples, false);
        assert_eq!(found.systems[0].labelled, 80);
        ours += f64::from(!found.drift[1].change.unwrap().contains(0.0)) / RUNS as f64;
        // As if the first sample were exact.
        let [first, second] = [0, 1].map(|round| found.drift[round].agreement);
        overlapping += f64::from(!second.contains(first.mean)) / RUNS as f64;
    }
    assert!(ours <= allowed(RUNS) && overlapping > allowed(RUNS), "{ours} {overlapping}");
}

#[test]
fn a_rows_place_and_id_tell_nothing_of_its_verdict() {
    let world = binary(300, 0.9, [0.0, 0.0], 9);
    let mut failures = [0.0_f64; 2];
    for seed in 0..200 {
        let sample = Sample::draw(&world.verdicts, &[], 40, seed);
        for (place, (_, attempt)) in sample.attempts().enumerate() {
            failures[place / 20] +=
                f64::from(!world.verdicts.attempts[attempt.sample as usize].passed);
        }
    }
    // The rows are in the order of their ids.
    let [early, late] = failures;
    assert!(early > 0.0 && (early - late).abs() < 3.0 * (early + late).sqrt(), "{failures:?}");
}
