//! What more agents, or a larger budget, buy.

use abn_analysis::{Curve, Estimate, Measure, Saturation, Scaling};

use super::cells::by_cell;
use crate::axes::{Axes, Axis};
use crate::figures::{difference, number, quantity, score, signed, spelt};
use crate::section::{Section, figure, measures};

pub(super) fn scaling(axes: &Axes, scaling: &Scaling) -> [Section; 3] {
    const TITLE: &str = "Effective agents";
    let meaning = "N / (1 + (N - 1) rho): how many uncorrelated agents the team is worth";
    let columns =
        [("rho", "the correlation, over tasks, of two agents' errors"), ("Effective", meaning)];
    let effective = match &scaling.effective_agents[..] {
        [] => {
            Section::missing(TITLE, &format!("{meaning}."), "it needs a cell of two or more agents")
        }
        found => by_cell(
            axes,
            TITLE,
            &columns,
            found,
            |row| row.cell,
            |row| {
                let rho = |rho: Estimate| if rho.low < 0.0 { difference(rho) } else { score(rho) };
                vec![figure(&row.correlation, rho), figure(&row.agents, quantity)]
            },
        ),
    };
    let along = |title, axis, found| curves(axes, title, axis, found, scaling.least_gain);
    [
        along("What more agents buy", Axis::Agents, &scaling.agents),
        effective,
        along("What a larger budget buys", Axis::Budget, &scaling.budgets),
    ]
}

fn curves(
    axes: &Axes,
    title: &str,
    axis: Axis,
    found: &Measure<Vec<Curve>>,
    least_gain: f64,
) -> Section {
    let aaf = format!(
        "the quality gained over the curve's first cell, for each {} a task added",
        spelt(axes.report.unit, axes.scale)
    );
    let curves = match found.result() {
        Ok(curves) => curves,
        Err(reason) => return Section::missing(title, &format!("AAF: {aaf}."), &reason),
    };
    let columns = [
        ("Gain", "in quality over the cell before, paired by task"),
        ("AAF", &*aaf),
        ("Marginal AAF", "the same, over the cell before"),
    ];
    let scaled = |found: Estimate| signed(found.map(|each| each * axes.scale), number);
    let curves = Vec::from_iter(axes.sorted(curves, |curve| curve.cells[1]));
    let rows = curves.iter().flat_map(|curve| &curve.steps).map(|step| {
        let figures = vec![
            figure(&step.gain, difference),
            figure(&step.aaf, scaled),
            figure(&step.marginal_aaf, scaled),
        ];
        (axes.entries(step.cell), figures)
    });
    let verdicts = curves.iter().map(|curve| verdict(axes, axis, curve, least_gain));
    measures(title, &axes.headings(), &columns, rows).saying(verdicts)
}

fn verdict(axes: &Axes, axis: Axis, curve: &Curve, least_gain: f64) -> String {
    let cell = |place: usize| &axes.report.cells[place].cell;
    let last = cell(curve.cells[curve.cells.len() - 1]);
    let edge = axis.phrase(last);
    let found = match (curve.sweet_spot, curve.saturation) {
        (Some(spot), _) => format!(
            "the sweet spot is {}; past it, every gain is shown to be below {}",
            axis.phrase(cell(spot)),
            number(least_gain)
        ),
        (None, Saturation::Rising) => {
            format!("quality still rises at {edge}, so the ceiling was not reached")
        }
        (None, _) => {
            format!("there are too few tasks to tell whether quality has levelled off by {edge}")
        }
    };
    let fall = if curve.reverses { format!(" Quality falls at {edge}.") } else { String::new() };
    format!("{}: {found}.{fall}", axes.name_along(axis, last))
}
