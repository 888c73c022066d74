//! False alarms and power, on seeded exams of thousands of tasks.

mod structure;

use std::collections::BTreeMap;

use abn_core::{Outcome, Task, Variant, mix};

use crate::ability::{add, logistic};
use crate::sitting::Sitting;
use crate::{Audit, Check, Exam, Series, Try, answers, audit};

const ABILITIES: [f64; 6] = [-1.5, -0.8, 0.0, 0.6, 1.2, 2.0];

struct Dice(u64, u64);

impl Dice {
    fn share(&mut self) -> f64 {
        self.1 += 1;
        (mix(self.0, self.1) >> 11) as f64 / (1_u64 << 53) as f64
    }

    fn normal(&mut self) -> f64 {
        (0..12).map(|_| self.share()).sum::<f64>() - 6.0
    }
}

#[derive(Clone, Copy, Default)]
struct World {
    tasks: usize,
    repeats: u64,
    /// Four choices, so that a guess may pass and wrong answers often agree.
    has_choices: bool,
    /// The first so many tasks have a wrong key.
    wrong_keys: usize,
}

/// It departs from the audit's model: tasks differ in how well they tell systems apart, each
/// system has tasks that suit it, and many tasks have a lure.
fn exam(seed: u64, world: World) -> Exam<'static> {
    let (mut dice, mut tries) = (Dice(mix(seed, 0), 0), Vec::new());
    for task in 0..world.tasks {
        let (difficulty, sharpness) = (1.7 * dice.normal(), (0.3 * dice.normal()).exp());
        let (lure, at) = (0.6 * dice.share(), (1000.0 * dice.share()) as i64);
        let key = if task < world.wrong_keys { 2 } else { 0 };
        for (series, ability) in ABILITIES.into_iter().enumerate() {
            let knows = logistic(sharpness * (ability - difficulty) + 0.5 * dice.normal());
            for sample in 0..world.repeats {
                let answer = match (dice.share() < knows, dice.share() < lure) {
                    (true, _) => 0,
                    (false, true) => 1,
                    _ if world.has_choices => (4.0 * dice.share()) as u64,
                    _ => 2 + (50.0 * dice.share()) as u64,
                };
                tries.push(Try {
                    task,
                    series,
                    sample,
                    outcome: if answer == key { Outcome::Passed } else { Outcome::Failed },
                    score: f64::from(answer == key),
                    answer: Some(if world.has_choices { answer } else { mix(task as u64, answer) }),
                    at: Some(at),
                    worker: Some(format!("w{}", (8.0 * dice.share()) as u8).into()),
                    ..Try::default()
                });
            }
        }
    }
    let series = |number| Series { system: format!("s{number}"), agents: 1 };
    Exam {
        tasks: (0..world.tasks).map(|id| Task { id: id.to_string(), ..Task::default() }).collect(),
        series: (0..ABILITIES.len()).map(series).collect(),
        tries,
        ..Exam::default()
    }
}

fn sound_exams() -> impl Iterator<Item = Exam<'static>> {
    let kinds =
        [(1, false, true), (1, true, true), (3, false, true), (3, true, true), (3, false, false)];
    (0..).zip(kinds).map(|(seed, (repeats, has_choices, has_answers))| {
        let mut exam = exam(seed, World { tasks: 2000, repeats, has_choices, ..World::default() });
        exam.tries.iter_mut().filter(|_| !has_answers).for_each(|it| it.answer = None);
        exam
    })
}

/// Of 10,000 sound tasks, one in a thousand.
const MOST_ALARMS: usize = 10;

fn fail(it: &mut Try) {
    (it.outcome, it.score, it.answer) = (Outcome::Failed, 0.0, None);
}

fn raised(audit: &Audit, check: Check) -> usize {
    audit.exam.iter().filter(|finding| finding.check == check).count()
}

#[test]
fn thousands_of_hard_but_fair_tasks_raise_next_to_no_alarm() {
    let alarms = |audit: Audit| audit.tasks.len() + audit.exam.len();
    let alarms: Vec<_> = sound_exams().map(audit).map(alarms).collect();
    println!("false alarms: {alarms:?}");
    assert!(alarms.iter().sum::<usize>() <= MOST_ALARMS);
}

#[test]
fn small_exams_raise_few_alarms() {
    let alarms = |seed: u64| {
        let mut exam = exam(100 + seed, World { tasks: 30, repeats: 4, ..World::default() });
        exam.tries.retain(|it| it.series % 2 == 1);
        audit(exam).tasks.len()
    };
    let alarms: Vec<_> = (0..40).map(alarms).collect();
    println!("false alarms: {alarms:?}");
    // Of 1,200 sound tasks, one in fifty.
    assert!(alarms.iter().sum::<usize>() <= 24);
}

#[test]
fn one_wrong_key_among_a_thousand_is_at_least_named() {
    let mut exam = exam(5, World { tasks: 1000, repeats: 1, ..World::default() });
    exam.tries.retain(|it| it.series >= 3);
    for it in exam.tries.iter_mut().filter(|it| it.task == 0) {
        fail(it);
        it.answer = Some(99);
    }
    exam.tries[10].outcome = Outcome::Error;
    let Audit { tasks, notices, .. } = audit(exam);
    assert!(tasks.is_empty() && notices[0].ends_with("no score are left out: 1."), "{notices:?}");
    assert!(notices[1].contains("`0`"), "{notices:?}");
}

#[test]
fn judging_each_task_on_its_own_is_caught_raising_alarms() {
    let alarms = |exam| {
        let doubts = answers::weigh(&Sitting::new(exam));
        doubts.iter().filter(|(.., doubt)| doubt.surprise > 20_f64.ln()).count()
    };
    let alarms: Vec<_> = sound_exams().map(alarms).collect();
    println!("false alarms: {alarms:?}");
    assert!(alarms.iter().sum::<usize>() > MOST_ALARMS);
}

#[test]
fn wrong_keys_are_found_among_thousands() {
    let exam = exam(7, World { tasks: 2000, repeats: 3, wrong_keys: 60, ..World::default() });
    // Nothing in the results tells a wrong key from a hard task, unless systems solve it.
    let is_solved = |tries: &&[Try]| {
        2 * tries.iter().filter(|it| it.answer == Some(mix(it.task as u64, 0))).count()
            > tries.len()
    };
    let solved = exam.tries.chunk_by(|a, b| a.task == b.task).take(60).filter(is_solved);
    let solved = Vec::from_iter(solved.map(|tries| tries[0].task.to_string()));
    let audit = audit(exam);
    let missed = solved.iter().filter(|id| audit.tasks.iter().all(|it| it.task != **id)).count();
    println!("{missed} missed of the {} that most trials solve", solved.len());
    assert!(solved.len() >= 20 && 10 * missed <= solved.len());
    let found = audit.tasks.iter().filter(|it| it.task.parse::<usize>().unwrap() < 60).count();
    println!("{found} of 60, among {} suspects", audit.tasks.len());
    assert!(found >= 30 && 2 * found > audit.tasks.len());
}

#[test]
fn chances_add_up_to_the_flaws_found_unless_each_task_is_judged_on_its_own() {
    // How many tasks have a chance of a quarter or more and are flawed, and how many should be.
    let mut counts = [[0.0; 2]; 2];
    for seed in 0..8 {
        let (repeats, has_choices) = (2 + seed % 2, seed < 4);
        let exam = exam(20 + seed, World { tasks: 1000, repeats, has_choices, wrong_keys: 50 });
        for (task, _, doubt) in answers::weigh(&Sitting::new(exam)) {
            for (count, odds) in counts.iter_mut().zip([doubt.odds, doubt.surprise]) {
                if logistic(odds) >= 0.25 {
                    add(count, &[f64::from(task < 50), logistic(odds)]);
                }
            }
        }
    }
    println!("flawed and expected: {counts:.0?}");
    let is_true = |[flawed, expected]: [f64; 2]| (0.8..1.25).contains(&(flawed / expected));
    assert_eq!(counts.map(is_true), [true, false]);
}

const RUNS: u64 = 40;
/// Of those, how many may raise an alarm: there are six kinds of test, at 1% each.
const MOST_RUNS: usize = 2;

/// Each task after the first half is a held-out variant, as hard as its twin.
fn with_variants(seed: u64) -> Exam<'static> {
    let mut exam = exam(seed, World { tasks: 100, repeats: 8, ..World::default() });
    for twin in 0..100 {
        let variant = Variant { of: twin.to_string(), kind: "held-out".into(), length: None };
        let id = format!("{twin}v");
        exam.tasks.push(Task { id, variant: Some(variant.into()), ..Task::default() });
    }
    exam.tries.iter_mut().filter(|it| it.sample >= 4).for_each(|it| it.task += 100);
    exam
}

#[test]
fn tests_of_a_whole_run_keep_their_level_and_find_what_is_there() {
    type Fault = fn(&mut Try) -> bool;
    let faults: [(Check, Fault); 4] = [
        (Check::TimeCluster, |it| (400..700).contains(&it.at.unwrap())),
        (Check::WorkerCluster, |it| it.worker.as_deref() == Some("w3")),
        (Check::DependentTrials, |it| it.sample % 4 == 0),
        (Check::HeldOutDrop, |it| it.task >= 150),
    ];
    let whole_run = |exam| {
        let sitting = Sitting::new(exam);
        let checks = [crate::clusters::check, crate::repeats::check, crate::held_out::check];
        Audit::new(&sitting, checks.iter().flat_map(|check| check(&sitting)).collect())
    };
    let alarms = (0..RUNS).map(|seed| whole_run(with_variants(seed)));
    assert!(alarms.filter(|audit| audit.exam.len() + audit.tasks.len() > 0).count() <= MOST_RUNS);
    for (check, strikes) in faults {
        let mut exam = with_variants(99);
        exam.tries.iter_mut().for_each(|it| {
            if strikes(it) {
                fail(it)
            }
        });
        assert!(raised(&whole_run(exam), check) > 0, "{check:?}");
    }
}

/// Whether any part of any stratum fails more than the rest of it, by a plain test at 5%.
fn is_plainly_odd(exam: &Exam<'_>, place: fn(&Try) -> (usize, u64)) -> bool {
    let (mut parts, mut strata) = (BTreeMap::new(), BTreeMap::new());
    for it in &exam.tries {
        let place = place(it);
        for [failed, all] in
            [parts.entry(place).or_insert([0.0; 2]), strata.entry(place.0).or_insert([0.0; 2])]
        {
            (*failed, *all) = (*failed + 1.0 - it.score, *all + 1.0);
        }
    }
    parts.iter().any(|((stratum, _), &[failed, all]): (_, &[f64; 2])| {
        let (rate, total) = (strata[stratum][0] / strata[stratum][1], strata[stratum][1]);
        failed - all * rate > 1.645 * (all * rate * (1.0 - rate) * (1.0 - all / total)).sqrt()
    })
}

#[test]
fn a_plain_test_of_each_time_worker_trial_or_variant_is_caught_raising_alarms() {
    type Place = fn(&Try) -> (usize, u64);
    let places: [Place; 4] = [
        |it| (it.series, it.at.unwrap() as u64 / 100),
        |it| (it.series, it.worker.as_ref().unwrap()[1..].parse().unwrap()),
        |it| (it.series, it.sample),
        |it| (it.task % 100, u64::from(it.task >= 100)),
    ];
    let exams = Vec::from_iter((0..RUNS).map(with_variants));
    for place in places {
        assert!(exams.iter().filter(|exam| is_plainly_odd(exam, place)).count() > MOST_RUNS);
    }
}

#[test]
fn systems_with_equal_scores_may_come_in_either_order() {
    let odds = |seed, is_swapped| {
        let mut all =
            exam(seed, World { tasks: 60, repeats: 1, wrong_keys: 6, ..World::default() });
        // Two systems pass the same tasks, and differ in their mistakes.
        for tries in all.tries.chunks_mut(ABILITIES.len()) {
            let answer = if tries[4].passed() { tries[4].answer } else { tries[0].answer };
            tries[3] = Try { series: 3, answer, ..tries[4].clone() };
        }
        if is_swapped {
            all.series.reverse();
            all.tries.iter_mut().for_each(|it| it.series = ABILITIES.len() - 1 - it.series);
        }
        Vec::from_iter(answers::weigh(&Sitting::new(all)).iter().map(|(.., doubt)| doubt.odds))
    };
    assert_eq!(odds(4, false), odds(4, true));
}

#[test]
fn the_order_of_the_rows_does_not_matter() {
    let world = World { tasks: 200, repeats: 2, wrong_keys: 10, ..World::default() };
    let mut reversed = exam(3, world);
    reversed.tries.reverse();
    let [one, other] = [exam(3, world), reversed].map(|it| serde_json::json!(audit(it)));
    assert!(one == other && one["tasks"][0]["findings"][0]["chance"].as_f64() > Some(0.5));
}
