//! Tasks that a score should not rest on: those in quarantine, and those seen in training.

use abn_analysis::{Cutoff, Held, Quarantined};

use super::{abridged, leading};
use crate::axes::Axes;
use crate::figures::{count, difference, score};
use crate::section::{Section, figure, measures};

pub(super) fn quarantine(axes: &Axes, found: &Quarantined) -> Section {
    let columns = [
        ("Without them", "quality as the rest of this report has it"),
        ("With them", "quality with the quarantined tasks put back"),
    ];
    let rows = leading(axes, &found.cells, |row| row.cell).into_iter().map(|row| {
        let without = row.without.map(score).ok_or("every task is in quarantine".into());
        (vec![axes.name(&axes.report.cells[row.cell].cell)], vec![without, Ok(score(row.with))])
    });
    let sentence = |Held { task, quarantine: held }: &Held| {
        format!("`{task}`: {} ({}, {})", held.reason, held.by, held.at.strftime("%F"))
    };
    let section = measures("Quarantine", &["Cell"], &columns, rows);
    abridged(axes, section.saying(found.tasks.iter().map(sentence)))
}

pub(super) fn cutoff(axes: &Axes, found: &[Cutoff]) -> Section {
    let columns = [
        ("Tasks", "those written up to the cut-off, after it, and with no date"),
        ("Before", ""),
        ("After", ""),
        (
            "Difference",
            "quality after the cut-off less that before. The two sides are different tasks, so a drop may be memorising or harder tasks; a model with an earlier cut-off tells which",
        ),
    ];
    let shown = leading(axes, found, |row| row.cell);
    let name = |row: &Cutoff| axes.name(&axes.report.cells[row.cell].cell);
    let rows = shown.iter().map(|row| {
        let tasks = [row.before.tasks, row.after.tasks, row.undated].map(|it| count(it as u64));
        let figures = vec![
            Ok(tasks.join(" / ")),
            figure(&row.before.quality, score),
            figure(&row.after.quality, score),
            figure(&row.difference, difference),
        ];
        (vec![name(row), row.cutoff.to_string()], figures)
    });
    let drops = shown.iter().filter(|row| row.difference.known().is_some_and(|it| it.high < 0.0));
    let drops =
        drops.map(|row| format!("{} scores lower on tasks written after its cut-off.", name(row)));
    abridged(axes, measures("Training cut-off", &["Cell", "Cut-off"], &columns, rows).saying(drops))
}
