use abn_analysis::Report;

use crate::axes::{Axes, FEW_SYSTEMS};
use crate::finding::Summary;
use crate::plot::frontier;
use crate::sections::sections;
use crate::spend::spend;
use crate::text::{hang, wrap};

/// The report as text within 80 columns, with no colour. It ends with a newline.
pub fn terminal(report: &Report) -> String {
    let axes = Axes::of(report);
    let summary = Summary::of(&axes);
    let finding = [vec![summary.headline], summary.details].concat();
    let mut blocks = vec![
        wrap(&report.name),
        wrap(&summary.caveats.join(" ")),
        wrap(&finding.join(" ")),
        wrap(&summary.conditions),
    ];
    let abridged = report.systems.len() > FEW_SYSTEMS;
    for (place, section) in sections(&axes, abridged).into_iter().enumerate() {
        let body = format!("{}\n{}", section.table, wrap(&section.note));
        if place == 0 {
            blocks.push(body);
            blocks.extend(frontier(report));
        } else {
            blocks.push(format!("{}\n{body}", section.title));
        }
    }
    blocks.push(wrap(&spend(&report.spent).join(" ")));
    let notices: Vec<_> = report
        .notices
        .iter()
        .map(|notice| hang("Note: ", notice))
        .collect();
    blocks.push(notices.join("\n"));
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
}
