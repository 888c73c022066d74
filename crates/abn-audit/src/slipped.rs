//! Keys that are wrong wholesale, as when a column has slipped by a row.
//!
//! The model of abilities judges a task by the others of its group, so it cannot see this.

use std::collections::{BTreeMap, HashMap};

use crate::sitting::{Found, Sitting};
use crate::text::{excerpt, percent};
use crate::{Check, FALSE_ALARM, Try};

/// Lures make systems agree on a hard exam too, but by less than this over chance.
const LEAST_EXCESS: f64 = 0.25;
/// Systems that pass by more than this over luck show that most keys are right.
const MOST_SKILL: f64 = 0.1;
const FIX: &str = "Check that each target belongs to its task, and is written as the answers \
    are; then `abn regrade`. Copies of one weak model can agree like this too.";

pub fn check(sitting: &Sitting<'_>) -> Vec<Found> {
    let all = Vec::from_iter(sitting.tasks());
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for &place in &all {
        let task = &sitting.exam.tasks[place];
        groups.entry((task.file, &task.group)).or_default().push(place);
    }
    let level = FALSE_ALARM / (groups.len() + 1) as f64;
    if let Some(found) = weigh(sitting, &all, level, "") {
        return vec![found];
    }
    let weigh = |((_, group), tasks): (&(_, &Option<String>), &Vec<usize>)| {
        let like = &sitting.exam.tasks[tasks[0]].id;
        let name = group.as_ref().map(|name| format!(" of `{}`", excerpt(name)));
        weigh(sitting, tasks, level, &name.unwrap_or(format!(" like `{}`", excerpt(like))))
    };
    // An only group is the exam, which has just been weighed.
    groups.iter().filter(|_| groups.len() > 1).filter_map(weigh).collect()
}

/// Whether systems agree on these tasks, and yet meet the keys only by luck.
fn weigh(sitting: &Sitting<'_>, tasks: &[usize], level: f64, which: &str) -> Option<Found> {
    let (mut count, mut passed, mut agreed) = (0.0, 0.0, 0.0);
    let (mut everywhere, mut doubted) = (BTreeMap::<_, f64>::new(), Vec::<&Try>::new());
    for &task in tasks {
        let repeats = sitting.tries(task).chunk_by(|a, b| a.series == b.series);
        let firsts = Vec::from_iter(repeats.map(|repeats| &repeats[0]));
        let systems = firsts.len() as f64;
        if systems < 2.0 {
            continue;
        }
        let mut votes = HashMap::<_, f64>::new();
        for answer in firsts.iter().filter(|it| !it.passed()).filter_map(|it| it.answer) {
            *votes.entry(answer).or_default() += 1.0;
            *everywhere.entry(answer).or_default() += 1.0 / systems;
        }
        count += 1.0;
        passed += firsts.iter().filter(|it| it.passed()).count() as f64 / systems;
        agreed +=
            votes.values().map(|it| it * (it - 1.0)).sum::<f64>() / (systems * (systems - 1.0));
        let is_shared = |it: &&Try| it.answer.and_then(|own| votes.get(&own)) > Some(&1.0);
        doubted.extend(sitting.failures(task).into_iter().filter(is_shared));
    }
    let (passed, agreed) = (passed / count, agreed / count);
    // How often wrong answers would agree if they were dealt to the tasks at random.
    let by_chance: f64 = everywhere.values().map(|votes| (votes / count).powi(2)).sum();
    let luck = by_chance / (1.0 - passed).powi(2);
    // Hoeffding's bound.
    let noise = (-level.ln() / (2.0 * count)).sqrt();
    (agreed - by_chance > noise.max(LEAST_EXCESS) && passed < luck + MOST_SKILL).then(|| {
        let evidence = format!(
            "On {count} tasks{which}, two systems give the same wrong answer {} of the time, and \
             pass {}, which is about what luck gives.",
            percent(agreed),
            percent(passed)
        );
        (None, sitting.on_exam(Check::AgreedAnswer, &doubted, evidence, FIX))
    })
}
