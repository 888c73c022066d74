//! The least of each resource that reaches a quality.

use abn_analysis::{Cce, Efficiency, Least, Status, Unit};

use crate::axes::{Axes, Axis};
use crate::figures::{amount, between, number, quantity};
use crate::section::{Column, Figure, Section, measures};

const NO_LEVEL: &str = "no cell reaches a round level of quality; name one with --quality";

/// `$0.43 ($0.31–$0.80)`, or `not reached`.
pub(super) fn least(cce: &Cce) -> Figure {
    let write = |cost| amount(cce.unit, cost);
    let range = cce.low.map(|low| between(low, cce.high.unwrap_or(f64::INFINITY), write));
    match (cce.status, cce.min_cost.zip(range)) {
        (Status::NotReached, _) => Ok("not reached".into()),
        (_, Some((cost, range))) => Ok(format!("{} ({range})", write(cost))),
        (_, None) => Err(cce.missing.clone().unwrap_or_default()),
    }
}

/// A figure that only a level which was reached has.
fn if_reached(cce: &Cce, figure: Option<String>) -> Figure {
    least(cce).map(|_| figure.unwrap_or_default())
}

fn assured(cce: &Cce) -> Figure {
    let none = (cce.status == Status::Reached).then(|| "none".into());
    if_reached(cce, cce.assured_cost.map(|cost| amount(cce.unit, cost)).or(none))
}

/// A row for each system and level, with the cell that was picked.
fn by_level<'a>(
    axes: &Axes,
    title: &str,
    columns: &[Column],
    rows: impl Iterator<Item = (&'a Cce, Vec<Figure>)>,
) -> Section {
    if axes.report.cce.is_empty() {
        return Section::missing(title, "", NO_LEVEL);
    }
    let shown = [axes.varies(Axis::System), true, axes.has_settings()];
    let pick = |all: [String; 3]| {
        Vec::from_iter(all.into_iter().zip(shown).filter(|it| it.1).map(|it| it.0))
    };
    let labels = pick(["System", "q", "Cell"].map(String::from));
    let rows = rows.map(|(cce, figures)| {
        let cell = cce.cell.map(|cell| axes.short_setting(&axes.report.cells[cell].cell));
        (pick([cce.system.clone(), number(cce.quality), cell.unwrap_or_default()]), figures)
    });
    measures(title, &Vec::from_iter(labels.iter().map(String::as_str)), columns, rows)
}

pub(super) fn relative(axes: &Axes) -> Section {
    const TITLE: &str = "Efficiency against the baseline";
    let report = axes.report;
    let meaning =
        "CCE(q) over the baseline's, paired by task: at 2, a system reaches q for half the cost";
    let Some(baseline) = report.baseline.as_ref().filter(|_| report.systems.len() > 1) else {
        let reason = "it needs two systems, and one of them named with --baseline";
        return Section::missing(TITLE, &format!("{meaning}."), reason);
    };
    let reason =
        format!("both it and `{baseline}` must reach q, at known {} above zero", report.unit);
    let others = report.cce.iter().filter(|cce| cce.system != *baseline);
    let rows =
        others.map(|cce| (cce, vec![cce.relative.map(quantity).ok_or_else(|| reason.clone())]));
    by_level(axes, TITLE, &[("Relative CCE", meaning)], rows)
        .saying([format!("The baseline is {baseline}.")])
}

pub(super) fn efficiency(axes: &Axes, efficiency: &Efficiency) -> Vec<Section> {
    let own = axes.report.unit;
    let of_cell = format!("the {own} a task of the cell that was picked");
    let table = |unit: Unit| {
        let (title, heading, meaning) = match unit {
            Unit::Agents => (
                "Fewest agents".into(),
                "N*(q)",
                "the fewest agents with which a cell measured q or more".into(),
            ),
            Unit::Seconds => (
                "Least time".into(),
                "T*(q)",
                "the least time a task in which a cell measured q or more".into(),
            ),
            _ => (
                format!("Fewest {unit}"),
                "C*(q)",
                format!("the fewest {unit} a task with which a cell measured q or more"),
            ),
        };
        let mut columns = vec![(heading, &*meaning), ("Assured", ""), ("Cost", "")];
        if unit == Unit::Agents {
            columns[1].1 = "the same for a cell whose lower bound reaches q";
            columns[2].1 = &of_cell;
            columns.push(("AE(q)", "agent efficiency, 1 / N*(q)"));
        }
        let row = |Least { cce, cost }: &Least| {
            let cost = cost.map(|cost| amount(own, cost)).or(cce.cell.map(|_| "unknown".into()));
            let mut figures = vec![least(cce), assured(cce), if_reached(cce, cost)];
            figures.extend(
                (unit == Unit::Agents).then(|| if_reached(cce, cce.efficiency.map(number))),
            );
            figures
        };
        let rows = efficiency.least.iter().filter(|found| found.cce.unit == unit);
        by_level(axes, &title, &columns, rows.map(|found| (&found.cce, row(found))))
    };
    let first = [Unit::Agents, Unit::Seconds];
    let is_other = |unit: &Unit| {
        !first.contains(unit)
            && *unit != own
            && efficiency.least.iter().any(|found| found.cce.unit == *unit)
    };
    let units = first.into_iter().chain(Unit::ALL.into_iter().filter(is_other));

    let meaning = format!(
        "the least {own} a task of a cell whose rerun, with one trial a task, reaches q {}% of the time; CCE(q, r) is its inverse",
        number(100.0 * efficiency.reliability)
    );
    let rows = efficiency.reliable.iter().map(|cce| (cce, vec![least(cce), assured(cce)]));
    let reliable =
        by_level(axes, "Least cost, reliably", &[("C*(q, r)", &meaning), ("Assured", "")], rows);
    units.map(table).chain([reliable]).collect()
}
