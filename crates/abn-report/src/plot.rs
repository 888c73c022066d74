//! Quality against cost, drawn in characters.

use abn_analysis::Report;

use crate::axes::FEW_SYSTEMS;
use crate::figures::{amount, counted};
use crate::text::wrap;

const COLUMNS: usize = 60;
const ROWS: usize = 9;
const LETTERS: &[u8; FEW_SYSTEMS] = b"abcdef";

/// `None` where there are too few points to make a shape.
pub(crate) fn frontier(report: &Report) -> Option<String> {
    let placed = report.cells.iter().filter_map(|cell| {
        let cost = cell.cost.filter(|cost| cost.mean > 0.0)?;
        Some((cost.mean, cell.quality?.mean, cell))
    });
    let mut points: Vec<_> = placed.collect();
    let (cheapest, dearest) = extent(points.iter().map(|point| point.0));
    let (worst, best) = extent(points.iter().map(|point| point.1));
    if points.len() < 3 || cheapest == dearest || worst == best {
        return None;
    }
    let (bottom, top) = ((worst * 10.0).floor() / 10.0, (best * 10.0).ceil() / 10.0);
    let lettered = (2..=LETTERS.len()).contains(&report.systems.len());

    // The Pareto set is drawn last, so that nothing hides it.
    points.sort_by_key(|point| point.2.pareto);
    let mut canvas = [[' '; COLUMNS]; ROWS];
    for &(cost, quality, cell) in &points {
        let across = (cost / cheapest).ln() / (dearest / cheapest).ln();
        let down = (top - quality) / (top - bottom);
        let system = report.systems.iter().position(|s| s.system == cell.cell.system);
        let letter = system.filter(|_| lettered).map(|place| char::from(LETTERS[place]));
        canvas[step(down, ROWS)][step(across, COLUMNS)] = match cell.pareto {
            Some(true) => letter.map_or('*', |letter| letter.to_ascii_uppercase()),
            _ if cell.upper_bound => '^',
            _ => letter.unwrap_or('·'),
        };
    }

    let mut lines = vec!["Quality against cost".to_owned()];
    for (row, marks) in canvas.iter().enumerate() {
        let level = top - (top - bottom) * row as f64 / (ROWS - 1) as f64;
        let axis = if row % 4 == 0 { format!("{level:.2} ┤") } else { "     │".into() };
        lines.push(format!("{axis} {}", String::from_iter(marks)).trim_end().into());
    }
    lines.push(format!("     └{}", "─".repeat(COLUMNS + 1)));
    let [left, right] = [cheapest, dearest].map(|cost| amount(report.unit, cost));
    let title = format!("{} a task, log scale", report.unit);
    let room = COLUMNS.saturating_sub(left.len() + right.len());
    lines.push(format!("       {left}{title:^room$}{right}"));

    let mut key = Vec::new();
    if lettered {
        let systems = LETTERS.iter().zip(&report.systems);
        key.extend(systems.map(|(&letter, s)| format!("{} = {}", char::from(letter), s.system)));
        key.push("capitals are the Pareto set".into());
    }
    if points.iter().any(|point| point.2.upper_bound) {
        key.push("^ is an upper bound".into());
    }
    let absent = report.cells.len() - points.len();
    if absent > 0 {
        let cells = counted(absent as u64, "cell");
        key.push(format!("not drawn: {cells} with no score, or a zero or unknown cost"));
    }
    if !key.is_empty() {
        lines.push(wrap(&key.join("; ")));
    }
    Some(lines.join("\n"))
}

fn extent(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::INFINITY, 0.0), |(low, high), value| (low.min(value), high.max(value)))
}

fn step(share: f64, steps: usize) -> usize {
    (share.clamp(0.0, 1.0) * (steps - 1) as f64).round() as usize
}
