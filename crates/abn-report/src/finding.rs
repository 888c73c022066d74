//! The finding in plain words.

use abn_analysis::{CellReport, Finding, Report};
use serde::Serialize;

use crate::axes::{Axes, Axis};
use crate::figures::{
    between, count, counted, difference, number, scope, score, span, spelt, tilde,
};
use crate::text::plain;

const RUN: &str = "use `abn run` on the experiment's file";

#[derive(Default, Serialize)]
pub(crate) struct Summary {
    /// Why the headline cannot be taken as it stands. These come before it.
    pub caveats: Vec<String>,
    pub headline: String,
    pub details: Vec<String>,
    pub conditions: String,
}

impl Summary {
    pub fn of(axes: &Axes) -> Self {
        let report = axes.report;
        let (trials, errors) = (total(report, |c| c.trials), total(report, |c| c.outcomes.error));
        let mean = |cell: &CellReport| cell.quality.map_or(-1.0, |quality| quality.mean);
        let scored = report.cells.iter().filter(|cell| cell.quality.is_some());
        // With a score and no finding, all that was scored is an upper bound.
        let best = report.finding.as_ref().map(|finding| &report.cells[finding.best]);
        let Some(best) = best.or_else(|| scored.max_by(|a, b| mean(a).total_cmp(&mean(b)))) else {
            let unscored = format!("{} of {}", count(errors), counted(trials, "trial"));
            let (held, varied) = (&report.sections.quarantine, &report.sections.variants);
            let has_others = held.as_ref().is_some_and(|held| !held.cells.is_empty())
                || varied.as_ref().is_some_and(|varied| !varied.kinds.is_empty());
            let headline = match (errors, report.planned) {
                (0, _) if has_others => {
                    "There is no score: every task that was run is quarantined or a variant.".into()
                }
                (0, _) => "No trial has finished yet.".into(),
                // Only an experiment has a plan, and can be run again.
                (_, 0) => format!("There is no score: {unscored} erred or were never scored."),
                _ => format!(
                    "There is no score: {unscored} ended in an error. Fix the cause, then {RUN}."
                ),
            };
            return Self { headline, ..Self::default() };
        };

        let all_cut = total(report, |c| c.outcomes.limit) + errors == trials;
        let mut caveats = Vec::new();
        if report.settled < report.planned {
            caveats.push(format!(
                "The run is incomplete: these figures cover {} of the {} planned task repeats. \
                 To continue, {RUN}.",
                count(report.settled),
                count(report.planned)
            ));
        }
        if errors > 0 {
            let open = best.error_range.map_or(String::new(), |range| {
                let (name, range) = (axes.name(&best.cell), span(range.low, range.high));
                format!(", so the mean of {name} could be anywhere in {range}")
            });
            caveats.push(format!(
                "Errors leave the result open: {} of {} went unscored{open}.",
                count(errors),
                counted(trials, "trial")
            ));
        }

        if report.cells.iter().any(|cell| cell.quality.is_some() && cell.unshared_tasks > 0) {
            caveats.push(
                "The cells did not all run the same tasks, so their means and costs are not like \
                 for like. `abn compare` pairs two of them by task."
                    .into(),
            );
        }

        let contenders = report.cells.iter().filter(|cell| !cell.upper_bound).count();
        let bounds = (report.cells.len() - contenders) as u64;
        let set_aside =
            (bounds > 0).then(|| format!("This leaves out {}.", counted(bounds, "upper bound")));
        let (headline, details) = if all_cut {
            let which = if errors > 0 { "scored trial" } else { "trial" };
            let headline = format!(
                "Every {which} was cut off at a limit, so these scores measure the limit and not \
                 the model. Raise the limit that was hit."
            );
            (headline, Vec::new())
        } else if let Some(finding) = report.finding.as_ref().filter(|_| contenders > 1) {
            let (headline, standing) = leader(axes, finding);
            let details = [Some(standing), cut_off(best), value(axes, finding), set_aside];
            (headline, details.into_iter().flatten().collect())
        } else if best.upper_bound {
            let (name, result) = (axes.name(&best.cell), result(report, best));
            let headline = format!(
                "Only upper bounds were scored, so there is no result that a deployed system would reach. The highest is {result}, by {name}."
            );
            (headline, cut_off(best).into_iter().collect())
        } else {
            let headline = format!("{} scores {}.", axes.name(&best.cell), result(report, best));
            (headline, cut_off(best).into_iter().chain(set_aside).collect())
        };
        Self { caveats, headline, details, conditions: conditions(axes) }
    }
}

fn total(report: &Report, part: impl Fn(&CellReport) -> u64) -> u64 {
    report.cells.iter().map(part).sum()
}

/// `0.750 (0.730–0.770) for $0.02 a task`.
fn result(report: &Report, cell: &CellReport) -> String {
    let quality = cell.quality.map(score).unwrap_or_default();
    match cell.cost {
        Some(cost) => {
            let (mark, cost) = (tilde(report.unit, cell), spelt(report.unit, cost.mean));
            format!("{quality} for {mark}{cost} a task")
        }
        None => quality,
    }
}

/// A cell's interval, widened to hold whatever its errors would have scored, and whatever it would
/// have on the tasks that it does not share.
fn bounds(report: &Report, cell: &CellReport) -> (f64, f64) {
    let open = cell.unshared_tasks as f64 / report.tasks as f64;
    let (low, high) = match (cell.quality, cell.error_range) {
        (Some(q), Some(open)) => (q.low - (q.mean - open.low), q.high + (open.high - q.mean)),
        (Some(q), None) => (q.low, q.high),
        (None, _) => (0.0, 1.0),
    };
    (low - open, high + open)
}

/// The headline, and how far the intervals bear it out. A cell is called ahead of another only
/// if their intervals are apart, or the paired gain, which allows for the pick, is above zero.
fn leader(axes: &Axes, finding: &Finding) -> (String, String) {
    let report = axes.report;
    let best = &report.cells[finding.best];
    let erred = |cell: &CellReport| cell.outcomes.error > 0;
    let gained = finding.gain.is_some_and(|gain| gain.low > 0.0) && !erred(best);
    let beaten = |place: usize, other: &CellReport| {
        bounds(report, other).1 < bounds(report, best).0
            || (gained && finding.efficient == Some(place) && !erred(other))
    };
    let (name, result) = (axes.name(&best.cell), result(report, best));
    let others = report.cells.iter().enumerate();
    let rivals: Vec<_> = others
        .filter(|&(place, other)| {
            place != finding.best && !other.upper_bound && !beaten(place, other)
        })
        .map(|(_, other)| other)
        .collect();
    let noun = if axes.headings() == ["System"] { "system" } else { "cell" };
    let unclear =
        |why| format!("No {noun} is clearly best{why}. The top score is {result}, by {name}.");
    if let Some((&place, &bias)) = finding.favoured_over.first_key_value() {
        let (bias, rival) = (difference(bias), axes.name(&report.cells[place].cell));
        let standing = format!(
            "Its lead on {rival} may be the judge's doing: people's labels show a bias of {bias}, which these scores do not correct."
        );
        return (unclear(", given the judge's bias"), standing);
    }
    let close = match rivals[..] {
        [] => {
            let standing = format!("The intervals put it ahead of every other {noun}.");
            return (format!("{name} is best: it scores {result}."), standing);
        }
        [rival] => axes.name(&rival.cell),
        _ => counted(rivals.len() as u64, &format!("other {noun}")),
    };
    let close_cells = || rivals.iter().copied().chain([best]);
    let unshared = close_cells().any(|cell| cell.unshared_tasks > 0);
    let allowing = match (close_cells().any(erred), unshared) {
        (true, true) => ", allowing for errors and for the tasks that differ",
        (true, false) => ", allowing for errors",
        (false, true) => ", allowing for the tasks that differ",
        (false, false) => "",
    };
    let standing = format!("The intervals do not separate it from {close}{allowing}.");
    let own = rivals.iter().all(|rival| rival.cell.system == best.cell.system);
    let headline = if own && axes.varies(Axis::System) {
        let (system, setting) = (plain(&best.cell.system), axes.setting(&best.cell));
        format!("{system} is the best system: its top cell ({setting}) scores {result}.")
    } else {
        unclear("")
    };
    (headline, standing)
}

fn cut_off(best: &CellReport) -> Option<String> {
    (best.outcomes.limit * 2 > best.trials).then(|| {
        let (cut, trials) = (count(best.outcomes.limit), count(best.trials));
        format!("A limit cut off {cut} of its {trials} trials.")
    })
}

/// The other leader, and what the step from it to the best buys.
fn value(axes: &Axes, finding: &Finding) -> Option<String> {
    let report = axes.report;
    let (place, level) = (finding.efficient?, number(finding.quality?));
    if place == finding.best {
        return Some(format!("It is also the cheapest that measured {level} or more."));
    }
    let cell = &report.cells[place];
    let (name, result) = (axes.name(&cell.cell), result(report, cell));
    let mut said = format!("The cheapest that measured {level} or more is {name}: {result}.");
    if let Some(gain) = finding.gain {
        said += &format!(
            " Task by task, the top score differs from it by {:+.3} ({:+.3} to {:+.3})",
            gain.mean, gain.low, gain.high
        );
        if gain.low <= 0.0 {
            said += ", which may be no gain";
        }
        if let Some(ratio) = finding.cost_ratio.filter(|ratio| ratio.mean.is_finite()) {
            let (times, range) = (number(ratio.mean), between(ratio.low, ratio.high, number));
            said += &format!(", at {times} times the cost");
            if range != between(ratio.mean, ratio.mean, number) {
                said += &format!(" ({range})");
            }
        }
        said += ".";
    }
    Some(said)
}

fn conditions(axes: &Axes) -> String {
    let scope = scope(axes.report.scope);
    let shared = axes.conditions().join("; ");
    format!("Conditions: {shared}. Intervals are 95%, for {scope}.")
}
