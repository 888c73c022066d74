//! Tables that lead to their trials.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use crate::axes::Axes;
use crate::figures::count;
use crate::section::{MOST_ROWS, Section};
use crate::table::{Link, Table};
use crate::text::plain;

/// Links each row whose labels name a cell: by the axes that vary, or in a column called `Cell`.
pub(crate) fn linked(axes: &Axes, mut sections: Vec<Section>) -> Vec<Section> {
    let (cells, headings) = (&axes.report.cells, axes.headings());
    let by_entries = HashMap::<_, _>::from_iter((0..cells.len()).map(|at| (axes.entries(at), at)));
    let by_name =
        HashMap::<_, _>::from_iter((0..cells.len()).map(|at| (axes.name(&cells[at].cell), at)));
    for Section { table, .. } in &mut sections {
        let labels = table.label_headings();
        let start = labels.windows(headings.len().max(1)).position(|some| some == headings);
        let named = labels.iter().position(|label| label == "Cell");
        table.link_cells(|row| match start {
            Some(start) => by_entries.get(&row[start..start + headings.len()]).copied(),
            None => by_name.get(&row[named?]).copied(),
        });
    }
    sections
}

/// The commonest first.
pub(crate) fn categories(axes: &Axes, counts: &[(usize, Arc<str>, u64)]) -> Section {
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(cell, category, trials)| (Reverse(*trials), category, *cell));
    let mut table = Table::new(&[vec!["Category"], axes.headings()].concat(), &["Trials"]);
    for (cell, category, trials) in counts.iter().take(MOST_ROWS) {
        let link = Link { category: Some(plain(category)), ..Link::cell(*cell) };
        let row = [vec![category.to_string()], axes.entries(*cell), vec![count(*trials)]];
        table.row(row.concat()).link(link);
    }
    let note = "The kind of failure that a grader, a log or a label gave to a trial that did not pass. Quarantined tasks and variants are counted too.";
    let mut section = Section::new("Failure categories", table, note);
    if counts.len() > MOST_ROWS {
        let more = count((counts.len() - MOST_ROWS) as u64);
        section.gaps.push(format!("Not shown: {more} rarer rows, which `abn export` has."));
    }
    section
}
