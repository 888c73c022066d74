//! What changed between generations of a model, and the claims that this bears on.

use abn_analysis::{Chronology, Claim, Estimate, Generations, Succession, Support};

use super::efficiency::least;
use crate::axes::Axes;
use crate::figures::{difference, number, quantity, score, signed};
use crate::section::{Section, figure, measures};
use crate::table::Table;

const SHIFT: &str = "Between generations";
const HISTORY: &str = "Chronology";

pub(super) fn claims(claims: &[Claim]) -> Section {
    let sentence = |(number, Claim { claim, status, evidence }): (u8, &Claim)| {
        let status = match status {
            Support::Supported => "Supported",
            Support::Contradicted => "Contradicted",
            Support::Open => "Open",
        };
        format!("{number}. {claim} {status}. {evidence}")
    };
    let note = "A claim stays open until the intervals decide it. The first three are judged on the two newest generations.";
    Section::new("Five claims", Table::default(), note).saying((1..).zip(claims).map(sentence))
}

pub(super) fn generations(axes: &Axes, found: &Generations) -> Vec<Section> {
    let shift = "How the frontier of quality and cost moved from one model to the next.";
    let history = "The least cost of each quality, against the date of release.";
    let successions = found.successions.result().map(|found| successions(axes, found));
    let chronology = found.chronology.result().map(|found| chronology(axes, found));
    let shown = |(title, meaning, found): (&str, &str, Result<Vec<_>, String>)| {
        found.unwrap_or_else(|reason| vec![Section::missing(title, meaning, &reason)])
    };
    [(SHIFT, shift, successions), (HISTORY, history, chronology)]
        .into_iter()
        .flat_map(shown)
        .collect()
}

fn successions(axes: &Axes, all: &[Succession]) -> Vec<Section> {
    let pair = |step: &Succession| vec![step.old.clone(), step.new.clone()];
    let columns = [
        ("Ceiling", "the newer's best quality less the older's"),
        ("Past high-frequency", "the same, on the tasks of the other tiers"),
        ("Cells won", "the newer's share of wins among cells with equal resources"),
        ("Controlled gain", "the gain of one agent in the standard harness"),
        ("Max-elicited gain", "the gain of each model's own best system"),
        ("IPR", "the controlled gain over the max-elicited gain: the part owed to the model"),
    ];
    let rows = all.iter().map(|step| {
        let figures = vec![
            figure(&step.ceiling, difference),
            figure(&step.beyond_high_frequency, difference),
            figure(&step.wins, score),
            figure(&step.controlled_gain, difference),
            figure(&step.elicited_gain, difference),
            figure(&step.ipr, |ratio| signed(ratio, number)),
        ];
        (pair(step), figures)
    });
    let shift = measures(SHIFT, &["From", "To"], &columns, rows)
        .saying(all.iter().map(|step| step.sentence.clone()));

    let meaning = format!(
        "the share of the {} that the newer saves at quality q, 1 - C*(new) / C*(old)",
        axes.report.unit
    );
    let percent = |share: Estimate| signed(share, |share| format!("{}%", number(100.0 * share)));
    let rows = all.iter().flat_map(|step| {
        step.sscr.iter().map(move |at| {
            ([pair(step), vec![number(at.quality)]].concat(), vec![figure(&at.value, percent)])
        })
    });
    vec![
        shift,
        measures("Saving at equal quality", &["From", "To", "q"], &[("SSCR", &meaning)], rows),
    ]
}

fn chronology(axes: &Axes, Chronology { releases, halving_days }: &Chronology) -> Vec<Section> {
    let ceilings = releases.iter().map(|release| {
        (
            vec![release.generation.clone(), release.released.to_string()],
            vec![Ok(score(release.ceiling))],
        )
    });
    let ceiling = [("Ceiling", "the quality of the generation's best cell")];

    let cost = format!(
        "the least {} a task with which the generation measured q or more",
        axes.report.unit
    );
    let columns = [("C*(q)", &*cost), ("N*(q)", "the fewest agents"), ("T*(q)", "the least time")];
    let leasts = halving_days.iter().enumerate().flat_map(|(level, at)| {
        releases.iter().map(move |release| {
            let figures = [&release.cost, &release.agents, &release.seconds]
                .map(|all| least(&all[level].cce));
            (vec![number(at.quality), release.generation.clone()], figures.into())
        })
    });

    let days = |days: Estimate| match days.mean < 0.0 {
        true => format!("doubles in {}", quantity(days.map(|days| -days))),
        false => format!("halves in {}", quantity(days)),
    };
    let halvings =
        halving_days.iter().map(|at| (vec![number(at.quality)], vec![figure(&at.value, days)]));
    let halving = [("Days", "how long C*(q) takes to halve, from a line through its logarithm")];
    vec![
        measures(HISTORY, &["Generation", "Released"], &ceiling, ceilings),
        measures("Least cost by generation", &["q", "Generation"], &columns, leasts),
        measures("Halving time", &["q"], &halving, halvings),
    ]
}
