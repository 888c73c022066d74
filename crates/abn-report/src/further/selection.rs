//! Which cell to use for each group of tasks.

use abn_analysis::{Choice, Mark, Measure, Selection, Unit};

use crate::axes::Axes;
use crate::figures::{cost, count, score};
use crate::gate::severity_name;
use crate::section::{Section, figure, measures};

const TITLE: &str = "Selection";

pub(super) fn selection(axes: &Axes, found: &Measure<Vec<Selection>>) -> Section {
    let groups = match found.result() {
        Ok(groups) => groups,
        Err(reason) => return Section::missing(TITLE, "", &reason),
    };
    let unit = axes.report.unit;
    let per_success = format!("in {unit}");
    let columns = [
        (
            "Choice",
            "best is shown to be better than each rival, or as good and cheaper; leads has the \
             highest quality without that; close is not shown to be below the highest, and behind \
             is; severe has a high or critical failure that a rival avoids; apart lacks some of \
             the tasks or is an upper bound",
        ),
        ("Quality", ""),
        ("Worst failure", "the highest severity that a grader gave, and how often"),
        ("p95 time", ""),
        ("Per success", &*per_success),
    ];
    let row = |group: &str, choice: &Choice| {
        let mark = match choice.mark {
            Mark::Best => "* best",
            Mark::Leads => "leads",
            Mark::Close => "close",
            Mark::Behind => "behind",
            Mark::Severe => "severe",
            Mark::Apart => "apart",
        };
        let severity = choice.severity.ok_or_else(|| "no failure has a severity".to_owned());
        let figures = vec![
            Ok(mark.to_owned()),
            Ok(score(choice.quality)),
            severity.map(|(worst, times)| format!("{} x{}", severity_name(worst), count(times))),
            figure(&choice.p95_seconds, |found| cost(Unit::Seconds, found)),
            figure(&choice.per_success, |found| cost(unit, found)),
        ];
        (vec![group.to_owned(), axes.name(&axes.report.cells[choice.cell].cell)], figures)
    };
    let unnamed = if groups.len() == 1 { "all tasks" } else { "(none)" };
    let rows = groups.iter().flat_map(|group| {
        let name = group.group.as_deref().unwrap_or(unnamed);
        group.cells.iter().map(move |choice| row(name, choice))
    });
    measures(TITLE, &["Group", "System"], &columns, rows)
}
