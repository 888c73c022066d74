//! Failures that gather in a stretch of time, or on one worker.

use std::collections::BTreeMap;

use crate::sitting::{Found, Sitting};
use crate::text::percent;
use crate::{Check, FALSE_ALARM, Try};

/// A run is cut into this many slices, and any few neighbours are a window.
const SLICES: usize = 16;

/// Some of one system's tries, against its others.
struct Contrast<'a> {
    /// The log likelihood ratio for a higher rate of failure inside.
    evidence: f64,
    inside: &'a [&'a Try],
    rates: [f64; 2],
}

pub fn check(sitting: &Sitting<'_>) -> Vec<Found> {
    let mut found = Vec::new();
    for (series, repeats) in sitting.by_series().into_iter().enumerate() {
        // An attempt that ran into a limit is slow by nature, and has a check of its own.
        let mut tries: Vec<_> = repeats.into_iter().flatten().filter(|it| it.is_whole()).collect();
        if tries.iter().all(|it| it.at.is_none()) {
            continue;
        }
        let totals = by_task(&tries);
        let shares = totals.values().map(|(failed, all)| failed / all).sum();
        let mut report = |check, sets: Vec<&[&Try]>, place: &dyn Fn(&[&Try]) -> String, fix| {
            // Chernoff's bound on each test, and Bonferroni's on them all.
            let least = ((sets.len() * sitting.systems()) as f64 / FALSE_ALARM).ln();
            let contrasts = sets.into_iter().map(|inside| contrast(inside, &totals, shares));
            let mut odd: Vec<_> = contrasts.filter(|it| it.evidence > least).collect();
            odd.sort_by(|a, b| b.evidence.total_cmp(&a.evidence));
            // Windows overlap, so the best stands for the others.
            odd.truncate(if check == Check::TimeCluster { 1 } else { odd.len() });
            for Contrast { inside, rates: [within, without], .. } in odd {
                let failed: Vec<_> = inside.iter().copied().filter(|it| !it.passed()).collect();
                let evidence = format!(
                    "`{}` fails {} of the time {}, and {} otherwise.",
                    sitting.system(series),
                    percent(within),
                    place(inside),
                    percent(without)
                );
                let mut finding = sitting.on_exam(check, &failed, evidence, fix);
                finding.shift.by *= 1.0 - without / within;
                found.push((None, finding));
            }
        };

        tries.sort_by_key(|it| it.at);
        let began = tries[0].at.unwrap_or_default();
        let when = |inside: &[&Try]| {
            let second = |it: &Try| it.at.unwrap_or_default() - began;
            let (from, to) = (second(inside[0]), second(inside[inside.len() - 1]) + 1);
            format!("in the {} attempts from {from} to {to} seconds after its first", inside.len())
        };
        let fix = "Find what the provider or the machine did then, and run again with `--fresh`.";
        report(Check::TimeCluster, windows(&tries), &when, fix);

        tries.sort_by(|a, b| a.worker.cmp(&b.worker));
        let workers = tries.chunk_by(|a, b| a.worker == b.worker);
        let name = |inside: &[&Try]| format!("on `{}`", inside[0].worker.as_deref().unwrap_or(""));
        let fix = "Mend that worker or stop it, and run again with `--fresh`.";
        report(
            Check::WorkerCluster,
            workers.filter(|it| it[0].worker.is_some()).collect(),
            &name,
            fix,
        );
    }
    found
}

/// No window parts tries of the same second, whose order is not known.
fn windows<'a>(tries: &'a [&'a Try]) -> Vec<&'a [&'a Try]> {
    let edge = |slice: usize| match tries.get(slice * tries.len() / SLICES) {
        Some(first) => tries.partition_point(|it| it.at < first.at),
        None => tries.len(),
    };
    let mut edges: Vec<_> = (0..=SLICES).map(edge).collect();
    edges.dedup();
    let spans = [1, 2, 3, 4, 6, 8, 12].into_iter().flat_map(|width| edges.windows(width + 1));
    spans.map(|span| &tries[span[0]..span[span.len() - 1]]).collect()
}

/// Each task's failures and tries.
fn by_task(tries: &[&Try]) -> BTreeMap<usize, (f64, f64)> {
    let mut counts = BTreeMap::<_, (f64, f64)>::new();
    for it in tries {
        let (failed, all) = counts.entry(it.task).or_default();
        (*failed, *all) = (*failed + f64::from(!it.passed()), *all + 1.0);
    }
    counts
}

/// A task counts once on each side, as its repeats are alike and tend to run together. `shares`
/// is the sum of the tasks' rates of failure.
fn contrast<'a>(
    inside: &'a [&'a Try],
    totals: &BTreeMap<usize, (f64, f64)>,
    shares: f64,
) -> Contrast<'a> {
    // Sums of rates and numbers of tasks, inside and outside.
    let mut all = [(0.0, 0.0), (shares, totals.len() as f64)];
    let mut paired = [(0.0, 0.0); 2];
    let add = |side: &mut (f64, f64), rate: f64| *side = (side.0 + rate, side.1 + 1.0);
    for (task, (failed, tries)) in by_task(inside) {
        let total = totals[&task];
        add(&mut all[0], failed / tries);
        all[1] = (all[1].0 - total.0 / total.1, all[1].1 - 1.0);
        if total.1 > tries {
            let outside = (total.0 - failed) / (total.1 - tries);
            add(&mut all[1], outside);
            add(&mut paired[0], failed / tries);
            add(&mut paired[1], outside);
        }
    }
    // Where it can, it compares like with like.
    let sides = if 2.0 * paired[0].1 >= all[0].1 { paired } else { all };
    let rates = sides.map(|(sum, tasks)| (sum / tasks).clamp(0.0, 1.0));
    let pooled = (sides[0].0 + sides[1].0) / (sides[0].1 + sides[1].1);
    let term = |p: f64, q: f64| if p > 0.0 { p * (p / q).ln() } else { 0.0 };
    let divergence = |rate: f64| term(rate, pooled) + term(1.0 - rate, 1.0 - pooled);
    let evidence = sides[0].1 * divergence(rates[0]) + sides[1].1 * divergence(rates[1]);
    Contrast { evidence: if rates[0] > rates[1] + 1e-9 { evidence } else { 0.0 }, inside, rates }
}
