//! The measures that a report shows on request.

mod cells;
mod efficiency;
mod generations;
mod harness;
mod scaling;
mod selection;

use crate::axes::Axes;
use crate::section::Section;

/// Those that were asked for, with the verdicts first.
pub(crate) fn further(axes: &Axes) -> Vec<Section> {
    let report = axes.report;
    let asked = &report.sections;
    if report.cells.iter().all(|cell| cell.quality.is_none()) {
        return Vec::new();
    }
    let mut all = Vec::new();
    all.extend(asked.claims.as_deref().map(generations::claims));
    all.extend(asked.generations.iter().flat_map(|found| generations::generations(axes, found)));
    all.extend(asked.selection.as_ref().map(|found| selection::selection(axes, found)));
    all.extend(asked.pareto.then(|| cells::pareto(axes)));
    if report.baseline.is_some() || asked.efficiency.is_some() {
        all.push(efficiency::relative(axes));
    }
    all.extend(asked.efficiency.iter().flat_map(|found| efficiency::efficiency(axes, found)));
    all.extend(asked.scaling.iter().flat_map(|found| scaling::scaling(axes, found)));
    all.extend(asked.harness.iter().flat_map(|found| harness::harness(axes, found)));
    all.extend(asked.success.as_ref().map(|found| cells::success(axes, found)));
    all.extend(asked.spread.as_deref().map(|found| cells::spread(axes, found)));
    all.extend(asked.dimensions.as_deref().map(|found| cells::dimensions(axes, found)));
    all.extend(asked.usage.iter().flat_map(|found| cells::usage(axes, found)));
    all
}
