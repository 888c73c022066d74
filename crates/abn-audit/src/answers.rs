//! Checks of verdicts: on known work, against the model of abilities, and against each other.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use abn_core::Task;

use crate::ability::logistic;
use crate::kin::Kin;
use crate::latent::{Doubt, Flaw, Mark, Pattern, fit};
use crate::sitting::{Found, Sitting};
use crate::text::{excerpt, percent};
use crate::{Basis, Check, Finding, Try};

/// More repeats of one system say little more of a task.
const MOST_REPEATS: usize = 20;
/// Without it, many certain flaws would bring as many sound tasks onto the list.
const LEAST_CHANCE: f64 = 0.25;
/// A smaller group would fit its difficulty to its own flawed tasks, and hide them.
const LEAST_GROUP: usize = 10;
const MOST_NAMED: usize = 10;
const STEADY: &str = "Take out of the grader, and of the reference solution, whatever depends on \
    time, order, chance or the network; then `abn regrade`.";

pub fn probed(sitting: &Sitting<'_>) -> Vec<Found> {
    let mut found = Vec::new();
    for (task, probe) in sitting.exam.probes.iter().enumerate() {
        if !sitting.is_audited(task) {
            continue;
        }
        let mut add = |check, doubted: Vec<&Try>, evidence, fix| {
            let (task, finding) = sitting.on_task(task, check, &doubted, evidence, fix);
            found.push((task, Finding { basis: Basis::Demonstrated, ..finding }));
        };
        let causes: Vec<_> = probe.reference.iter().filter_map(|it| it.as_ref().err()).collect();
        let (tried, passed) = (probe.reference.len(), probe.regraded.iter().filter(|it| **it));
        let (regraded, passed) = (probe.regraded.len(), passed.count());
        match causes.first().map(|cause| excerpt(cause)) {
            Some(cause) if causes.len() == tried => add(
                Check::ReferenceFails,
                sitting.failures(task),
                format!("Its own solution does not pass: {cause}"),
                "Correct the target, the grader or the solution; then `abn regrade`.",
            ),
            Some(cause) => {
                let evidence =
                    format!("Its solution failed {} of {tried} times: {cause}", causes.len());
                add(Check::Flaky, sitting.failures(task), evidence, STEADY);
            }
            None if 0 < passed && passed < regraded => {
                let evidence = format!("One attempt, graded {regraded} times, passed in {passed}.");
                add(Check::Flaky, sitting.failures(task), evidence, STEADY);
            }
            None => {}
        }
        if probe.nothing_passes == Some(true) {
            add(
                Check::NothingPasses,
                sitting.passes(task),
                "It is passed by touching nothing and replying \"Finished.\"".into(),
                "Add a grader that only the work itself can satisfy; then `abn regrade`.",
            );
        }
    }
    found
}

/// Work that passed once and failed another time.
pub fn inconsistent(sitting: &Sitting<'_>) -> Vec<Found> {
    let check = |task: usize| {
        let passed: BTreeSet<_> = sitting.passes(task).iter().filter_map(|it| it.graded).collect();
        let mut failed = sitting.failures(task);
        failed.retain(|it| it.is_whole() && it.graded.is_some_and(|work| passed.contains(&work)));
        (!failed.is_empty()).then(|| {
            let evidence = format!(
                "In {} of {} trials, an answer failed that passed in another.",
                failed.len(),
                sitting.tries(task).len()
            );
            sitting.on_task(task, Check::Flaky, &failed, evidence, STEADY)
        })
    };
    sitting.tasks().filter_map(check).collect()
}

/// The most doubted tasks, for as long as most of them are expected to be flawed.
pub fn surprising(sitting: &Sitting<'_>) -> Vec<Found> {
    let mut doubted = weigh(sitting);
    doubted.retain(|(.., doubt)| logistic(doubt.odds) >= LEAST_CHANCE);
    doubted.sort_by(|a, b| b.2.odds.total_cmp(&a.2.odds));
    let (mut surplus, mut listed) = (0.0, 0);
    // Tasks with the same results stand or fall together.
    for alike in doubted.chunk_by(|a, b| a.2.odds == b.2.odds) {
        surplus += alike.len() as f64 * (logistic(alike[0].2.odds) - 0.5);
        listed += if surplus > 0.0 { alike.len() } else { 0 };
    }
    let doubted = doubted.into_iter().take(listed);
    let explained = doubted.flat_map(|(task, rival, doubt)| {
        explain(sitting, task, rival, doubt).into_iter().map(move |(task, finding)| {
            let (chance, odds) = (Some(logistic(doubt.odds)), doubt.odds);
            (task, Finding { basis: Basis::Statistical, chance, odds, ..finding })
        })
    });
    explained.collect()
}

/// A notice of those among `tasks` on which every system gives one wrong answer. A few witnesses
/// cannot outweigh the rarity of flaws in a large exam, and a reader would still want to look.
pub fn unanimous(sitting: &Sitting<'_>, tasks: impl Iterator<Item = usize>) -> Option<String> {
    let is_unanimous = |task: &usize| match sitting.tries(*task) {
        all @ [first, .., last] if first.series != last.series && first.answer.is_some() => {
            all.iter().all(|it| !it.passed() && it.answer == first.answer)
        }
        _ => false,
    };
    let mut tasks = tasks.filter(is_unanimous);
    let id = |task: usize| format!("`{}`", excerpt(&sitting.exam.tasks[task].id));
    let named = Vec::from_iter(tasks.by_ref().take(MOST_NAMED).map(id)).join(", ");
    let more = match tasks.count() {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    (!named.is_empty()).then(|| {
        format!(
            "Every system gives one wrong answer on {named}{more}. Hard tasks can do that too, so \
             it is no finding, but the targets are worth a look."
        )
    })
}

/// Each task that counts, its most common wrong answer, and the doubt about it.
pub fn weigh(sitting: &Sitting<'_>) -> Vec<(usize, Option<u64>, Doubt)> {
    let (tasks, patterns) = patterns(sitting);
    let (_, doubts) = fit(&patterns, &Kin::new(&patterns, sitting.scores.len()));
    tasks.into_iter().zip(doubts).map(|((task, rival), doubt)| (task, rival, doubt)).collect()
}

/// The same tasks and answers, and the pattern of each.
pub fn patterns(sitting: &Sitting<'_>) -> (Vec<(usize, Option<u64>)>, Vec<Pattern>) {
    let (worth, groups) = (independent_repeats(sitting), groups(&sitting.exam.tasks));
    // The model settles ties between systems by their numbers, so those must not follow the rows.
    let mut by_name = Vec::from_iter(0..sitting.scores.len());
    by_name.sort_by_key(|series| sitting.system(*series));
    let mut numbers = vec![0; by_name.len()];
    by_name.into_iter().enumerate().for_each(|(number, series)| numbers[series] = number);

    let (mut tasks, mut patterns) = (Vec::new(), Vec::new());
    for (place, group) in groups {
        let mut tries = Vec::new();
        for repeats in sitting.tries(place).chunk_by(|a, b| a.series == b.series) {
            let whole = repeats.iter().filter(|it| it.is_whole());
            tries.extend(whole.take(worth(repeats.len())));
        }
        if tries.is_empty() {
            continue;
        }
        let mut votes = BTreeMap::<u64, usize>::new();
        for answer in tries.iter().filter(|it| !it.passed()).filter_map(|it| it.answer) {
            *votes.entry(answer).or_default() += 1;
        }
        let mut wrong: Vec<_> = votes.into_iter().collect();
        wrong.sort_by_key(|(_, votes)| Reverse(*votes));
        let mark = |it: &Try| match wrong.iter().position(|(answer, _)| Some(*answer) == it.answer)
        {
            _ if it.passed() => Mark::Passed,
            Some(rank) => Mark::Wrong(rank as u32),
            None => Mark::Failed,
        };
        let mut marks = Vec::from_iter(tries.iter().map(|it| (numbers[it.series], mark(it))));
        marks.sort_by_key(|(system, _)| *system);
        patterns.push(Pattern { group, has_choices: false, marks });
        tasks.push((place, wrong.first().map(|(answer, _)| *answer)));
    }
    // Choices recur from task to task, as free answers do not.
    let rivals = Vec::from_iter(tasks.iter().filter_map(|(_, rival)| *rival));
    let has_choices = BTreeSet::from_iter(&rivals).len().pow(2) < rivals.len();
    for (pattern, (_, rival)) in patterns.iter_mut().zip(&tasks) {
        pattern.has_choices = has_choices && rival.is_some();
    }
    (tasks, patterns)
}

/// Each task that counts, and the number of its group. The small groups share one.
fn groups(tasks: &[Task]) -> Vec<(usize, usize)> {
    let counted = || tasks.iter().enumerate().filter(|(_, task)| task.counts());
    let names = || counted().map(|(place, task)| (place, (task.file, &task.group, &task.tier)));
    let (mut sizes, mut numbers) = (HashMap::<_, usize>::new(), HashMap::new());
    names().for_each(|(_, name)| *sizes.entry(name).or_default() += 1);
    let number = |(place, name)| {
        let next = numbers.len();
        (place, *numbers.entry((sizes[&name] >= LEAST_GROUP).then_some(name)).or_insert(next))
    };
    names().map(number).collect()
}

/// How many independent tries so many repeats are worth (Kish's design effect). A system that
/// always makes the same mistake on a task is one witness, however often it is asked.
fn independent_repeats(sitting: &Sitting<'_>) -> impl Fn(usize) -> usize + use<> {
    let (mut noise, mut repeated, mut spread, mut freedom, mut inverse) = (0.0, 0.0, 0.0, 0.0, 0.0);
    for task in sitting.tasks() {
        let mut gaps = Vec::new();
        for repeats in sitting.tries(task).chunk_by(|a, b| a.series == b.series) {
            let count = repeats.len() as f64;
            let rate = repeats.iter().filter(|it| it.passed()).count() as f64 / count;
            (noise, repeated) = (noise + count * rate * (1.0 - rate), repeated + count - 1.0);
            inverse += 1.0 / count;
            gaps.push(rate - sitting.strength(repeats[0].series));
        }
        // With one system, what is hard for it cannot be told from what is hard.
        let is_shared = sitting.systems() > 1 && !gaps.is_empty();
        let shared = if is_shared { gaps.iter().sum::<f64>() / gaps.len() as f64 } else { 0.0 };
        spread += gaps.iter().map(|gap| (gap - shared).powi(2)).sum::<f64>();
        freedom += gaps.len() as f64 - f64::from(is_shared);
    }
    let noise = noise / repeated;
    let own = (spread / freedom - noise * inverse / sitting.repeats().count() as f64).max(0.0);
    let correlation = if noise > 0.0 { own / (own + noise) } else { 1.0 };
    move |repeats| {
        let worth = repeats as f64 / (1.0 + (repeats as f64 - 1.0) * correlation);
        (worth.round() as usize).min(MOST_REPEATS)
    }
}

/// Says what is odd about a doubted task. One that only the strongest pass is merely hard.
fn explain(sitting: &Sitting<'_>, task: usize, rival: Option<u64>, doubt: Doubt) -> Vec<Found> {
    let (passes, mut failures) = (sitting.passes(task), sitting.failures(task));
    failures.retain(|it| it.is_whole());
    let systems = |tries: &[&Try]| tries.iter().map(|it| it.series).collect::<BTreeSet<_>>();
    let mean = |systems: &BTreeSet<usize>| {
        systems.iter().map(|series| sitting.strength(*series)).sum::<f64>() / systems.len() as f64
    };
    let (passers, mut failers) = (systems(&passes), systems(&failures));
    failers.retain(|series| !passers.contains(series));
    let all = passers.len() + failers.len();
    let mut found = Vec::new();

    let mut agreed = failures.clone();
    agreed.retain(|it| rival.is_some() && it.answer == rival);
    let agreeing = systems(&agreed);
    let is_prevalent =
        doubt.likeliest == Flaw::Rival || 2 * agreed.len() > sitting.tries(task).len();
    if agreeing.len() > 1 && is_prevalent {
        let text = agreed[0].text.as_ref().map(|text| format!("`{}`", excerpt(text)));
        let evidence = format!(
            "{} of {all} systems, which score {} overall, give {}. Of {} trials, {}.",
            agreeing.len(),
            percent(mean(&agreeing)),
            text.as_deref().unwrap_or("the same wrong answer"),
            sitting.tries(task).len(),
            match passes.len() {
                0 => "none passes".to_owned(),
                1 => "1 passes".to_owned(),
                many => format!("{many} pass"),
            },
        );
        let fix = "Work the task out, and correct its target or accept both; then `abn regrade`.";
        found.push(sitting.on_task(task, Check::AgreedAnswer, &agreed, evidence, fix));
    }

    let reference = sitting.exam.probes.get(task).map(|probe| &probe.reference);
    let is_solvable = reference.is_some_and(|tried| tried.iter().any(Result::is_ok));
    if passes.is_empty() && !is_solvable {
        let best = failers.iter().map(|series| sitting.strength(*series)).fold(0.0, f64::max);
        let evidence = format!(
            "All {} trials fail, even those of a system that scores {} overall.",
            failures.len(),
            percent(best)
        );
        let fix = "Give it a reference solution, to show that it can be passed as it is worded.";
        found.push(sitting.on_task(task, Check::NobodyPasses, &failures, evidence, fix));
    }

    let weakest = passers.iter().map(|series| sitting.strength(*series)).fold(1.0, f64::min);
    failures.retain(|it| failers.contains(&it.series) && sitting.strength(it.series) > weakest);
    let beaten = systems(&failures);
    if !beaten.is_empty() && (found.is_empty() || mean(&passers) < mean(&failers)) {
        let evidence = format!(
            "{} of {} trials pass, by {} of {all} systems. One of those scores {} overall, and beats \
             {} that {} {}.",
            passes.len(),
            sitting.tries(task).len(),
            passers.len(),
            percent(weakest),
            beaten.len(),
            if beaten.len() == 1 { "scores" } else { "score" },
            percent(mean(&beaten)),
        );
        let fix = "Look for a second reading of the task, or a target that rewards a mistake.";
        found.push(sitting.on_task(task, Check::WeakBeatStrong, &failures, evidence, fix));
    }
    found
}
