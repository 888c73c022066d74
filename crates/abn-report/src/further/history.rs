//! The chronology, as text and as a page to publish.

mod charts;

use abn_analysis::{AtQuality, Gain, History, Measure, Progress, Unit};
use abn_core::Cell;
use serde_json::{Value, json};

use super::generations::{claims, generations};
use crate::axes::Axes;
use crate::chapter::{Chapter, chapters_page};
use crate::figures::{amount, count, counted, difference, number, quantity, score};
use crate::finding::Summary;
use crate::page::renumber;
use crate::section::{Section, figure, measures};
use crate::table::Table;
use crate::terminal::body;
use crate::text::{hang, plain, wrap};

/// Within 80 columns.
pub fn history(found: &History) -> String {
    text(&chapter(found))
}

/// One HTML file that loads nothing else.
pub fn history_page(found: &History) -> String {
    let chapter = chapter(found);
    chapters_page("Chronology", &text(&chapter), &[chapter])
}

/// For a report of `cells`, among which are the chronology's.
pub fn history_chapter(found: &History, cells: &[Cell]) -> Value {
    let place = |own: usize| cells.iter().position(|cell| *cell == found.report.cells[own].cell);
    let mut chapter = json!(chapter(found));
    renumber(&mut chapter, "cell", &place);
    chapter
}

fn chapter(found: &History) -> Chapter {
    let (report, axes) = (&found.report, Axes::of(&found.report));
    let mut caveats = Summary::of(&axes).caveats;
    if !found.set_aside.is_empty() {
        caveats.push(
            "Some results cannot be compared with the rest, and are listed under Set aside.".into(),
        );
    }
    let mut sections = Vec::from_iter(report.sections.claims.as_deref().map(claims));
    sections.extend([progress(found), tracks(found)]);
    sections.extend(report.sections.generations.iter().flat_map(|it| generations(&axes, it)));
    sections.extend([frontiers(&axes, found), set_aside(found)]);
    sections.retain(|section| !section.is_empty());

    let verdict = found.overall.result().map(verdict);
    let verdict =
        verdict.unwrap_or_else(|missing| format!("There is no chronology yet: {missing}."));
    let is_real = found.overall.known().is_some_and(|step| step.verdict == Gain::Real);
    let (headline, details) = match halving(found) {
        Some(halving) if is_real => (halving, verdict),
        halving => (verdict, halving.unwrap_or_default()),
    };
    Chapter {
        title: "Chronology",
        caveats,
        headline: plain(&headline),
        details: plain(&details),
        conditions: plain(&conditions(found)),
        notices: report.notices.iter().map(|notice| plain(notice)).collect(),
        charts: charts::all(found),
        sections,
        ..Chapter::default()
    }
}

fn text(chapter: &Chapter) -> String {
    let Chapter { caveats, headline, details, conditions, sections, notices, .. } = chapter;
    let finding = format!("{headline} {details}");
    let mut blocks = [&caveats.join(" "), &finding, conditions].map(|it| wrap(it)).to_vec();
    blocks.extend(sections.iter().map(|it| format!("{}\n{}", it.title, body(it))));
    blocks.push(Vec::from_iter(notices.iter().map(|it| hang("Note: ", it))).join("\n"));
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
}

/// At the lowest level that has a halving time, as most generations reach that.
fn halving(found: &History) -> Option<String> {
    let chronology = found.report.sections.generations.as_ref()?.chronology.known()?;
    let known = |at: &AtQuality<Measure>| Some((at.quality, *at.value.known()?));
    let (quality, days) = chronology.halving_days.iter().find_map(known)?;
    let verb = if days.mean < 0.0 { "doubles" } else { "halves" };
    let (quality, unit, days) = (number(quality), found.report.unit, quantity(days.map(f64::abs)));
    Some(format!("The least cost of a quality of {quality}, in {unit}, {verb} every {days} days."))
}

fn verdict(step: &Progress) -> String {
    let Progress { old, new, .. } = step;
    let said = match step.verdict {
        Gain::Real => {
            "the progress is real: the newer does more for the same cost, or as much for less"
        }
        Gain::Bought => "the gain was bought with more compute",
        Gain::Worse => "there is no progress: the newer is worse",
        Gain::Open if step.uncorrected_bias.is_some() => abn_analysis::BIASED,
        Gain::Open => "the results do not yet show real progress",
    };
    let parts = step.ceiling.known().zip(step.at_equal_cost.known()).map(|(all, own)| {
        format!(
            " The ceiling moved by {}, and at equal cost by {}.",
            difference(*all),
            difference(*own)
        )
    });
    format!("From {old} to {new}, {said}.{}", parts.unwrap_or_default())
}

fn conditions(found: &History) -> String {
    let report = &found.report;
    let generations = counted(found.eras.len() as u64, "generation");
    let trials = counted(report.cells.iter().map(|cell| cell.trials).sum(), "trial");
    let harness = found.harness_version.as_ref();
    let harness = harness.map(|it| format!(" The version of the controlled harness is {it}."));
    let prices = match report.unit {
        Unit::Usd => " Dollars are at each run's own prices, so a price cut counts as progress.",
        _ => "",
    };
    format!(
        "{generations} on the same {}, with {trials}, from {}.{} Intervals are 95%.{prices}",
        counted(report.tasks as u64, "task"),
        report.name,
        harness.unwrap_or_default()
    )
}

fn progress(found: &History) -> Section {
    let columns = [
        (
            "Gain",
            "real if the newer is shown to do more for the same cost or as much for less; bought if its higher ceiling is shown to come mostly from dearer cells",
        ),
        (
            "At equal cost",
            "the newer's best quality for no more than the older's best cell costs, less that cell's",
        ),
        ("From more compute", "what the newer's dearer cells add to that"),
    ];
    let whole = found.overall.known().filter(|_| found.steps.len() > 1);
    let rows = found.steps.iter().chain(whole).map(|step| {
        let figures = vec![
            Ok(format!("{:?}", step.verdict).to_lowercase()),
            figure(&step.at_equal_cost, difference),
            figure(&step.from_more_compute, |it| match it.width() > 0.0 {
                true => difference(it),
                false => "no dearer cell".into(),
            }),
        ];
        (vec![step.old.clone(), step.new.clone()], figures)
    });
    measures("Real or bought", &["From", "To"], &columns, rows)
}

fn tracks(found: &History) -> Section {
    let columns = [
        ("Controlled", "the quality of one agent in the standard harness, at the base budget"),
        ("Max-elicited", "that of the generation's own best system"),
        ("Margin", "the second less the first, paired by task"),
    ];
    let rows = found.eras.iter().map(|era| {
        let [controlled, elicited] =
            [&era.controlled, &era.max_elicited].map(|it| figure(it, score));
        (vec![era.generation.clone()], vec![controlled, elicited, figure(&era.margin, difference)])
    });
    measures("The two tracks", &["Generation"], &columns, rows)
}

fn frontiers(axes: &Axes, found: &History) -> Section {
    let report = &found.report;
    let cost = format!("{} a task", report.unit);
    let rows = found.eras.iter().flat_map(|era| {
        era.frontier.iter().filter_map(|&cell| {
            let row = &report.cells[cell];
            let figures =
                [score(row.quality?), amount(report.unit, row.cost?.mean), count(row.trials)];
            Some((vec![era.generation.clone(), axes.name(&row.cell)], figures.map(Ok).into()))
        })
    });
    let columns = [("Quality", ""), ("Cost", &*cost), ("Trials", "")];
    measures("The cells on each frontier", &["Generation", "Cell"], &columns, rows)
}

fn set_aside(found: &History) -> Section {
    let sentences = found.set_aside.iter().map(|it| format!("{}: {}.", it.system, it.reason));
    let note = "These are in no figure. For a chronology of them, name only their sources.";
    Section::new("Set aside", Table::default(), note).saying(sentences)
}
