//! pass@k beside pass^k.

use std::collections::BTreeMap;

use abn_analysis::{CellReport, Estimate};

use super::chart::{Axis, Chart, Dot, Line, Panel, Scale};
use crate::axes::Axes;

/// As many as there are hues.
const MOST_CELLS: usize = 7;

/// Of several systems, it shows each one's best cell among those with the most repeats.
pub(crate) fn reliability(axes: &Axes) -> Option<Chart> {
    let (cells, systems) = (&axes.report.cells, &axes.report.systems);
    let known = |cell: &usize| cells[*cell].pass_at_intervals.len();
    let shown: Vec<(usize, usize)> = match &systems[..] {
        [_] => axes
            .order
            .iter()
            .copied()
            .filter(|it| known(it) > 1)
            .take(MOST_CELLS)
            .enumerate()
            .collect(),
        _ => {
            let quality = |cell: usize| cells[cell].quality.map_or(0.0, |quality| quality.mean);
            let order = |a: &usize, b: &usize| {
                known(a).cmp(&known(b)).then(quality(*a).total_cmp(&quality(*b)))
            };
            let fullest = systems.iter().map(|it| it.cells.iter().copied().max_by(order));
            (0..)
                .zip(fullest)
                .filter_map(|(hue, cell)| Some((hue, cell.filter(|it| known(it) > 1)?)))
                .collect()
        }
    };
    let panel = |title: &str, of: fn(&CellReport) -> &BTreeMap<u64, Estimate>| {
        let line = |&(hue, cell): &(usize, usize)| {
            let dots = of(&cells[cell]).iter().map(|(&k, &y)| Dot::of(k as f64, y).at(Some(cell)));
            Line::new(&axes.name(&cells[cell].cell), hue, dots)
        };
        Panel { up: Axis::new(title, Scale::Share), lines: shown.iter().map(line).collect() }
    };
    Chart::new(
        "One of k, or all of k",
        "pass@k is the chance that at least one of k trials of a task passes, and pass^k that all do: what a system can do, against what it can be relied on for. Bars are 95% intervals.",
        Axis::new("trials, k (log scale)", Scale::Counts),
        vec![
            panel("pass@k: at least one passes", |cell| &cell.pass_at_intervals),
            panel("pass^k: all pass", |cell| &cell.pass_all_intervals),
        ],
    )
}
