//! Which cells may be set against which.

use abn_core::{Cell, Merge};
use rustc_hash::FxHashMap;

use crate::assemble::partition;

/// Whether it takes the graders to pick among its agents. No deployed system could, so such a cell
/// is measured but never picked.
pub fn is_upper_bound(cell: &Cell) -> bool {
    merge_of(cell) == Some(Merge::Any)
}

/// `None` for one agent, which has nothing to be merged with.
pub fn merge_of(cell: &Cell) -> Option<Merge> {
    (cell.agents > 1).then_some(cell.merge)
}

/// Equal for cells of different systems that have the same resources, arranged in the same way.
pub(crate) fn resources(cell: &Cell) -> Cell {
    Cell { system: String::new(), merge: merge_of(cell).unwrap_or_default(), ..cell.clone() }
}

/// The sets of two or more `chosen` cells that differ only in agents, fewest first. A lone agent
/// starts the curve of every merge.
pub(crate) fn agent_curves(cells: &[Cell], chosen: impl Iterator<Item = usize>) -> Vec<Vec<usize>> {
    let alone = |cell: usize| Cell { agents: 1, merge: Merge::default(), ..cells[cell].clone() };
    let (lone, teams): (Vec<_>, Vec<_>) = chosen.partition(|&cell| cells[cell].agents == 1);
    let lone: FxHashMap<_, _> = lone.into_iter().rev().map(|cell| (alone(cell), cell)).collect();
    let mut curves = partition(teams, |cell| Cell { agents: 0, ..cells[cell].clone() });
    for curve in &mut curves {
        curve.extend(lone.get(&alone(curve[0])));
        curve.sort_by_key(|&cell| cells[cell].agents);
    }
    curves.retain(|curve| curve.len() > 1);
    curves
}
