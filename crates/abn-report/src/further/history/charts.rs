//! The charts of a chronology.

use abn_analysis::{Era, Estimate, History, Least, Measure, Release, Unit};

use crate::figures::number;
use crate::further::chart::{Axis, Chart, Dot, Line, Panel, Scale};

pub(super) fn all(found: &History) -> Vec<Chart> {
    let generations = found.report.sections.generations.as_ref();
    let releases =
        generations.and_then(|it| it.chronology.known()).map_or(&[][..], |it| &it.releases);
    let unit = found.report.unit;
    let cost = Chart::new(
        "The least cost of each quality, over time",
        "C*(q): the cheapest cell of a generation that measured q or more. Bars are 95% intervals; a dashed one has no top, as q may be out of reach.",
        dates(),
        vec![least(releases, costs(unit), |release| &release.cost)],
    );
    let others = Chart::new(
        "Agents and time for each quality",
        "N*(q) and T*(q): the fewest agents, and the least time, with which a generation measured q or more.",
        dates(),
        vec![
            least(releases, costs(Unit::Agents), |release| &release.agents),
            least(releases, costs(Unit::Seconds), |release| &release.seconds),
        ],
    );
    [cost, frontiers(found), tracks(found), others].into_iter().flatten().collect()
}

fn dates() -> Axis {
    Axis::new("Date of release", Scale::Years)
}

fn costs(unit: Unit) -> Axis {
    let scale = if unit == Unit::Usd { Scale::Dollars } else { Scale::Log };
    let name = unit.to_string();
    Axis::new(&format!("{}{} a task, log scale", name[..1].to_uppercase(), &name[1..]), scale)
}

fn year(year: i16, day: i16) -> f64 {
    f64::from(year) + f64::from(day - 1) / 366.0
}

/// A line for each level. Generations are named along the lowest, which most of them reach.
fn least(releases: &[Release], up: Axis, of: fn(&Release) -> &Vec<Least>) -> Panel {
    let levels = releases.first().map_or(&[][..], |release| of(release));
    let line = |(level, first): (usize, &Least)| {
        let dot = |release: &Release| {
            let (cce, day) = (&of(release)[level].cce, release.released);
            let high = cce.high.unwrap_or(f64::INFINITY);
            let cost = Estimate { mean: cce.min_cost?, low: cce.low?, high };
            let dot = Dot::of(year(day.year(), day.day_of_year()), cost).at(cce.cell);
            Some(if level == 0 { dot.named(&release.generation) } else { dot })
        };
        let name = format!("q = {}", number(first.cce.quality));
        Line::new(&name, level, releases.iter().filter_map(dot))
    };
    Panel { up, lines: levels.iter().enumerate().map(line).collect() }
}

fn frontiers(found: &History) -> Option<Chart> {
    let cells = &found.report.cells;
    let line = |(hue, era): (usize, &Era)| {
        let dot = |&cell: &usize| {
            Some(Dot::of(cells[cell].cost?.mean, cells[cell].quality?).at(Some(cell)))
        };
        let name = format!("{} ({})", era.generation, era.released.year());
        Line::new(&name, hue, era.frontier.iter().filter_map(dot)).in_steps()
    };
    let lines = found.eras.iter().enumerate().map(line).collect();
    Chart::new(
        "The frontier of each generation",
        "The best quality that each cost buys. Real progress moves a frontier up and to the left; more compute only lengthens it to the right.",
        costs(found.report.unit),
        vec![Panel { up: Axis::new("Quality", Scale::Share), lines }],
    )
}

fn tracks(found: &History) -> Option<Chart> {
    let line = |name: &str, hue: usize, of: fn(&Era) -> &Measure| {
        let dot = |era: &Era| {
            let when = year(era.released.year(), era.released.day_of_year());
            let dot = Dot::of(when, *of(era).known()?);
            let is_named = hue == 0 || era.controlled.known().is_none();
            Some(if is_named { dot.named(&era.generation) } else { dot })
        };
        Line::new(name, hue, found.eras.iter().filter_map(dot))
    };
    let lines = vec![
        line("controlled", 0, |era| &era.controlled),
        line("max-elicited", 1, |era| &era.max_elicited),
    ];
    Chart::new(
        "Controlled against max-elicited",
        "One agent in the standard harness, and each generation in its own best system. The gap is what the system adds to the model.",
        dates(),
        vec![Panel { up: Axis::new("Quality", Scale::Share), lines }],
    )
}
