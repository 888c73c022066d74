//! Tasks that a system passes, while it fails rewritings that it cannot have seen.

use std::collections::{BTreeMap, HashMap};

use statrs::function::factorial::ln_binomial;

use crate::latent::log_sum;
use crate::sitting::{Found, Sitting, is_held_out, mean_score};
use crate::text::percent;
use crate::{Basis, Check, FALSE_ALARM, Finding, Try};

const FIX: &str = "If the variants are no harder, the originals have leaked into training: \
    replace them with fresh tasks.";

pub fn check(sitting: &Sitting<'_>) -> Vec<Found> {
    let tasks = &sitting.exam.tasks;
    let places: HashMap<_, _> = sitting.tasks().map(|task| (&tasks[task].id, task)).collect();
    let mut twins = BTreeMap::<usize, Vec<usize>>::new();
    for task in sitting.tasks().filter(|task| is_held_out(&tasks[*task])) {
        if let Some(twin) = tasks[task].variant.as_ref().and_then(|it| places.get(&it.of)) {
            twins.entry(*twin).or_default().push(task);
        }
    }

    let mut found = Vec::new();
    for series in 0..sitting.scores.len() {
        // Each twin's tries, and the mean score of its variants.
        let pair = |(twin, variants): (&usize, &Vec<usize>)| {
            let held = variants.iter().flat_map(|task| sitting.tries_of(*task, series));
            let (own, held): (_, Vec<_>) =
                (sitting.tries_of(*twin, series), held.cloned().collect());
            (!own.is_empty() && !held.is_empty()).then(|| (own, mean_score(&held)))
        };
        let pairs: Vec<_> = twins.iter().filter_map(pair).collect();
        let drops = || pairs.iter().map(|(own, held)| mean_score(own) - held);
        // Repeats differ in number, so a drop is symmetric only roughly; the bound has room.
        let (sum, squares): (f64, f64) = (drops().sum(), drops().map(|drop| drop * drop).sum());
        if sum > (2.0 * squares * (sitting.systems() as f64 / FALSE_ALARM).ln()).sqrt() {
            let (count, fallen) = (pairs.len(), pairs.iter().filter(|it| mean_score(it.0) > it.1));
            let held = pairs.iter().map(|(_, held)| held).sum::<f64>() / count as f64;
            let evidence = format!(
                "`{}` scores {} on {count} tasks, and {} on their held-out variants.",
                sitting.system(series),
                percent(held + sum / count as f64),
                percent(held)
            );
            let fallen: Vec<_> = fallen.map(|(own, _)| &own[0]).collect();
            let changes = (pairs.iter())
                .flat_map(|(own, held)| own.iter().map(move |it| (it, held - it.score)));
            let finding = sitting.on_exam(Check::HeldOutDrop, &fallen, evidence, FIX);
            found.push((None, Finding { shift: sitting.shift(changes), ..finding }));
        }
    }

    for (&twin, variants) in &twins {
        let held: Vec<&Try> = variants.iter().flat_map(|task| sitting.tries(*task)).collect();
        let (passes, all) = (sitting.passes(twin), sitting.tries(twin).len());
        let kept = held.iter().filter(|it| it.passed()).count();
        // One rewriting may be somewhat harder by chance, so only a collapse counts.
        let is_collapse = 4 * kept * all < passes.len() * held.len();
        let chance = || fisher([passes.len(), all, kept, held.len()].map(|count| count as u64));
        if is_collapse && chance() < (FALSE_ALARM / twins.len() as f64).ln() {
            let evidence = format!(
                "{} of {all} trials pass it, and {kept} of {} pass its held-out variants.",
                passes.len(),
                held.len()
            );
            let (task, mut finding) =
                sitting.on_task(twin, Check::HeldOutDrop, &passes, evidence, FIX);
            finding.transcripts.extend(sitting.transcripts(&held).into_iter().take(1));
            found.push((task, Finding { basis: Basis::Statistical, ..finding }));
        }
    }
    found
}

/// The log chance that so few of all the passes fall to the variants.
fn fisher([passed, tries, kept, held]: [u64; 4]) -> f64 {
    let ways = |kept_: u64| ln_binomial(held, kept_) + ln_binomial(tries, passed + kept - kept_);
    log_sum(&(0..=kept).map(ways).collect::<Vec<_>>()) - ln_binomial(tries + held, passed + kept)
}
