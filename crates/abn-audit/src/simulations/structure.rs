//! Whether relatives and fields earn their place in the model. No test here reads which tasks are
//! flawed in the public data.

use std::collections::HashMap;
use std::fs::File;

use abn_core::Key;

use super::*;
use crate::ability::add;
use crate::kin::Kin;
use crate::latent::{Pattern, fields, fit, fit_in};

const WAYS: [fn(&[Pattern], usize) -> Kin; 2] = [Kin::new, Kin::strangers];

/// Three of the systems are each run three times more, and repeat nine answers in ten.
fn with_relatives(world: World) -> Exam<'static> {
    let (mut all, mut dice) = (exam(11, world), Dice(12, 0));
    let first = all.tries.clone();
    for (series, original) in [1, 3, 4].repeat(3).into_iter().enumerate() {
        let series = series + ABILITIES.len();
        all.series.push(Series { system: format!("s{series}"), agents: 1 });
        for tries in first.chunks(ABILITIES.len()) {
            let like = if dice.share() < 0.9 { original } else { (6.0 * dice.share()) as usize };
            all.tries.push(Try { series, ..tries[like].clone() });
        }
    }
    all
}

#[test]
fn relatives_raise_next_to_no_alarm_unless_they_are_taken_for_strangers() {
    let sitting =
        Sitting::new(with_relatives(World { tasks: 1000, repeats: 1, ..World::default() }));
    let (_, patterns) = answers::patterns(&sitting);
    let [ours, twin] = WAYS.map(|way| {
        let (_, doubts) = fit(&patterns, &way(&patterns, sitting.scores.len()));
        doubts.iter().filter(|doubt| doubt.odds > 0.0).count()
    });
    println!("false alarms: {ours}, and as strangers {twin}");
    assert!(ours <= MOST_ALARMS && twin > MOST_ALARMS);
}

/// A thousand tasks, in groups of a hundred.
fn with_groups(seed: u64, wrong_keys: usize) -> Exam<'static> {
    let mut all = exam(seed, World { tasks: 1000, repeats: 1, wrong_keys, ..World::default() });
    for (place, task) in all.tasks.iter_mut().enumerate() {
        task.group = Some((place / 100).to_string());
    }
    all
}

#[test]
fn systems_that_break_down_in_one_field_raise_under_half_the_alarms_that_they_would_without_fields()
{
    let mut alarms = [0.0; 2];
    for seed in 13..18 {
        let mut all = with_groups(seed, 0);
        all.tries.iter_mut().filter(|it| it.task < 100 && it.series >= 3).for_each(fail);
        let (_, patterns) = answers::patterns(&Sitting::new(all));
        let kin = Kin::new(&patterns, ABILITIES.len());
        let own = [fields(&patterns), vec![0; 10]].map(|fields| {
            fit_in(fields, &patterns, &kin).1.iter().filter(|doubt| doubt.odds > 0.0).count() as f64
        });
        add(&mut alarms, &own);
    }
    let [ours, twin] = alarms;
    println!("false alarms: {ours}, and without fields {twin}");
    assert!(2.0 * ours < twin);
}

#[test]
fn a_group_full_of_wrong_keys_is_not_taken_for_a_hard_one() {
    let tasks = audit(with_groups(19, 40)).tasks;
    let found = tasks.iter().filter(|it| it.task.parse::<usize>().unwrap() < 40).count();
    println!("{found} of 40, among {} suspects", tasks.len());
    assert!(found >= 20 && 2 * found > tasks.len());
}

#[test]
fn groups_of_a_few_tasks_hide_no_wrong_keys() {
    let suspects = |size: usize| {
        let world = World { tasks: 600, repeats: 3, has_choices: true, wrong_keys: 30 };
        let mut all = exam(20, world);
        for (place, task) in all.tasks.iter_mut().enumerate() {
            task.group = Some((place % (world.tasks / size)).to_string());
        }
        Vec::from_iter(audit(all).tasks.into_iter().map(|it| it.task))
    };
    let whole = suspects(600);
    assert!(whole.len() >= 10 && suspects(1) == whole && suspects(5) == whole);
}

#[test]
fn slipped_keys_are_a_fault_of_their_group_or_of_the_exam() {
    // Three systems, which know four answers in five, have keys that belong to other tasks.
    let evidence = |choices: u64, slipped: usize, knows: f64| {
        let (mut all, mut dice) = (with_groups(21, 0), Dice(22, choices));
        all.tries.retain(|it| it.series < 3);
        for it in &mut all.tries {
            let truth = |task: usize| mix(23, task as u64) % choices;
            let guess = (dice.share() * choices as f64) as u64;
            let answer = if dice.share() < knows { truth(it.task) } else { guess };
            fail(it);
            it.answer = Some(answer);
            if answer == truth(it.task + usize::from(it.task < slipped)) {
                (it.outcome, it.score) = (Outcome::Passed, 1.0);
            }
        }
        let found = crate::slipped::check(&Sitting::new(all)).into_iter();
        Vec::from_iter(found.map(|(_, it)| it.evidence.split(',').next().unwrap().to_owned()))
    };
    for choices in [4, 1000] {
        assert_eq!(evidence(choices, 100, 0.8), ["On 100 tasks of `0`"]);
        assert_eq!(evidence(choices, 1000, 0.8), ["On 1000 tasks"]);
        assert!([0.0, 0.3, 0.8].iter().all(|knows| evidence(choices, 0, *knows).is_empty()));
    }
}

fn public(name: &str) -> Exam<'static> {
    let path = format!("{}/../../../shared/data/{name}", env!("CARGO_MANIFEST_DIR"));
    let mut table =
        csv::Reader::from_reader(flate2::read::GzDecoder::new(File::open(path).unwrap()));
    let (mut exam, mut tasks, mut systems) = (Exam::default(), HashMap::new(), HashMap::new());
    for row in table.deserialize::<HashMap<String, String>>().map(Result::unwrap) {
        let task = *tasks.entry(row["task"].clone()).or_insert_with(|| {
            exam.tasks.push(Task { group: Some(row["group"].clone()), ..Task::default() });
            exam.tasks.len() - 1
        });
        let series = *systems.entry(row["model"].clone()).or_insert_with(|| {
            exam.series.push(Series { system: row["model"].clone(), agents: 1 });
            exam.series.len() - 1
        });
        let outcome = if row["score"] == "1" { Outcome::Passed } else { Outcome::Failed };
        let answer = row.get("answer").filter(|it| !it.is_empty()).map(|it| Key::of(it).short());
        let score = row["score"].parse().unwrap();
        exam.tries.push(Try { task, series, outcome, score, answer, ..Try::default() });
    }
    exam
}

#[test]
#[ignore = "needs the public data"]
fn relatives_and_fields_predict_the_other_half_of_public_results_better() {
    for name in ["mmlu-redux/results.csv.gz", "zeroeval/gsm8k.csv.gz"] {
        let sitting = Sitting::new(public(name));
        let (_, patterns) = answers::patterns(&sitting);
        let halves =
            [0, 1].map(|first| Vec::from_iter(patterns[first..].iter().step_by(2).cloned()));
        let predict = |way: fn(&[Pattern], usize) -> Kin, fields: &[usize]| {
            let other = |seen: usize| {
                let kin = way(&halves[seen], sitting.scores.len());
                fit_in(fields.to_vec(), &halves[seen], &kin).0.predicts(&halves[1 - seen], &kin)
            };
            (other(0) + other(1)) / patterns.len() as f64
        };
        let fields = fields(&patterns);
        let [ours, strangers] = WAYS.map(|way| predict(way, &fields));
        let uniform = predict(Kin::new, &vec![0; fields.len()]);
        println!(
            "{name}: log chance of a task {ours:.3}, as strangers {strangers:.3}, without fields {uniform:.3}"
        );
        assert!(ours > strangers && (ours > uniform || fields.len() == 1));
    }
}
