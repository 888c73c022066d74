//! Which axes of the grid vary. Those name a cell; the rest are said once, as conditions.

use std::collections::HashMap;
use std::mem::discriminant;

use abn_analysis::{CellReport, Report, Unit, is_upper_bound, merge_of};
use abn_core::{Budget, Cell, Merge, Regime, Topology};

use crate::figures::{count, counted};
use crate::text::plain;

/// Past this many systems, a line or a letter for each makes the terminal view long.
pub(crate) const FEW_SYSTEMS: usize = 6;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Axis {
    System,
    Topology,
    Merge,
    Regime,
    Effort,
    Agents,
    Budget,
    Time,
}

impl Axis {
    const ALL: [Self; 8] = [
        Self::System,
        Self::Topology,
        Self::Merge,
        Self::Regime,
        Self::Effort,
        Self::Agents,
        Self::Budget,
        Self::Time,
    ];

    fn heading(self) -> &'static str {
        match self {
            Self::System => "System",
            Self::Topology => "Topology",
            Self::Merge => "Merge",
            Self::Regime => "Regime",
            Self::Effort => "Effort",
            Self::Agents => "N",
            Self::Budget => "Budget",
            Self::Time => "Time",
        }
    }

    /// A cell's place on this axis, as a sentence has it. A lone agent has no merge.
    pub fn phrase(self, cell: &Cell) -> String {
        match self {
            Self::System => plain(&cell.system),
            Self::Topology => self.entry(cell),
            Self::Merge => merge_of(cell).map_or("", merge_phrase).into(),
            Self::Regime if cell.regime == Regime::Total => "budget divided among agents".into(),
            Self::Regime => "budget per agent".into(),
            Self::Effort => format!("{} effort", self.entry(cell)),
            Self::Agents => format!("N={}", count(cell.agents)),
            Self::Budget => match cell.budget {
                Some(budget) => {
                    let told = if cell.told { " (told)" } else { "" };
                    let (size, unit) = parts(budget);
                    format!("{}{told}", format!("{size} {unit}").trim_end())
                }
                None => "no budget".into(),
            },
            Self::Time if cell.time.is_none() => "no time limit".into(),
            Self::Time => format!("{} limit", self.entry(cell)),
        }
    }

    /// The same, as short as a column under its heading allows.
    pub fn entry(self, cell: &Cell) -> String {
        match self {
            Self::System => plain(&cell.system),
            Self::Topology if cell.topology == Topology::Hierarchical => "hierarchical".into(),
            Self::Topology => "independent".into(),
            Self::Merge => match merge_of(cell) {
                None => "none".into(),
                Some(Merge::Best) => "best".into(),
                Some(Merge::Any) => "any (upper bound)".into(),
                Some(merge) => merge_phrase(merge).into(),
            },
            Self::Regime if cell.regime == Regime::Total => "total".into(),
            Self::Regime => "per-agent".into(),
            Self::Effort => plain(cell.effort.as_deref().unwrap_or("default")),
            Self::Agents => count(cell.agents),
            Self::Budget => match cell.budget {
                Some(budget) if cell.told => format!("{} told", parts(budget).0),
                Some(budget) => parts(budget).0,
                None => "none".into(),
            },
            Self::Time => cell.time.map_or("none".into(), |time| time.to_string()),
        }
    }
}

pub(crate) fn merge_phrase(merge: Merge) -> &'static str {
    match merge {
        Merge::Vote => "vote",
        Merge::Best => "best by verifier",
        Merge::Synthesis => "synthesis",
        Merge::Any => "any passes, an upper bound",
    }
}

/// A power of 1,000 near the dearest least cost.
fn scale(report: &Report) -> f64 {
    let dearest = report.cce.iter().filter_map(|cce| cce.min_cost).fold(1.0, f64::max);
    match report.unit {
        Unit::Usd => 1.0,
        Unit::Seconds => 3_600.0,
        _ => 1e3_f64.powf((dearest.log10() / 3.0).ceil()),
    }
}

fn parts(budget: Budget) -> (String, &'static str) {
    match budget {
        Budget::OutputTokens(tokens) => (count(tokens), "output tokens"),
        Budget::TotalTokens(tokens) => (count(tokens), "tokens"),
        Budget::Usd(usd) => (usd.to_string(), ""),
    }
}

#[derive(Clone)]
pub(crate) struct Axes<'a> {
    pub report: &'a Report,
    /// Positions in the report's cells, in the order that they are shown.
    pub order: Vec<usize>,
    /// The cost that CCE(q) and AAF are given for, so that they are not strings of zeros.
    pub scale: f64,
    /// For each cell, its position in `order`.
    ranks: Vec<usize>,
    varying: Vec<Axis>,
    /// One of the budgets, if all are in its unit.
    budget: Option<Budget>,
}

/// Neighbouring cells that differ only in a time limit that changed none of their figures.
pub(crate) struct Run {
    pub cell: usize,
    pub entries: Vec<String>,
    pub name: String,
}

impl<'a> Axes<'a> {
    pub fn of(report: &'a Report) -> Self {
        let cells = || report.cells.iter().map(|row| &row.cell);
        let varies = |axis: &Axis| {
            let mut phrases = cells().map(|cell| axis.phrase(cell)).filter(|it| !it.is_empty());
            let first = phrases.next();
            // An upper bound is named as one wherever it appears.
            phrases.any(|phrase| Some(phrase) != first)
                || *axis == Axis::Merge && cells().any(is_upper_bound)
        };
        let budgets = || cells().filter_map(|cell| cell.budget);
        let alike = |first: &Budget| budgets().all(|b| discriminant(&b) == discriminant(first));

        // Systems and efforts have no order but the one that the user gave.
        let (mut systems, mut efforts) = (HashMap::new(), HashMap::new());
        for (place, cell) in cells().enumerate() {
            systems.entry(&cell.system).or_insert(place);
            efforts.entry(&cell.effort).or_insert(place);
        }
        let mut order: Vec<_> = (0..report.cells.len()).collect();
        order.sort_by_key(|&place| {
            let cell = &report.cells[place].cell;
            let budget = (cell.budget.is_none(), cell.budget, cell.told);
            let time = (cell.time.is_none(), cell.time);
            let (system, effort) = (systems[&cell.system], efforts[&cell.effort]);
            let team = (cell.topology, cell.merge as u8);
            (system, team, cell.regime, effort, cell.agents, budget, time)
        });
        if systems.len() == order.len() {
            // One cell for each system is a league table.
            let quality = |place: usize| report.cells[place].quality.map_or(-1.0, |q| q.mean);
            order.sort_by(|&a, &b| quality(b).total_cmp(&quality(a)));
            order.sort_by_key(|&place| report.cells[place].upper_bound);
        }
        let mut ranks = vec![0; order.len()];
        order.iter().enumerate().for_each(|(rank, &cell)| ranks[cell] = rank);
        Self {
            report,
            order,
            ranks,
            scale: scale(report),
            varying: Axis::ALL.into_iter().filter(varies).collect(),
            budget: budgets().next().filter(alike),
        }
    }

    /// For a slice of the report, which has the same cells.
    pub fn on<'b>(&self, report: &'b Report) -> Axes<'b> {
        let Self { order, scale, ranks, varying, budget, .. } = self.clone();
        Axes { report, order, scale, ranks, varying, budget }
    }

    /// `rows` in the order in which their cells are shown.
    pub fn sorted<'r, T, F: Fn(&T) -> usize>(
        &self,
        rows: &'r [T],
        cell: F,
    ) -> std::vec::IntoIter<&'r T> {
        let mut rows = Vec::from_iter(rows);
        rows.sort_by_key(|row| self.ranks[cell(row)]);
        rows.into_iter()
    }

    /// A cell's labels, under [`Self::headings`].
    pub fn entries(&self, cell: usize) -> Vec<String> {
        self.varying.iter().map(|axis| self.entry(*axis, &self.report.cells[cell].cell)).collect()
    }

    /// Whether cells differ in more than their system.
    pub fn has_settings(&self) -> bool {
        self.varying.iter().any(|axis| *axis != Axis::System)
    }

    pub fn varies(&self, axis: Axis) -> bool {
        self.varying.contains(&axis)
    }

    pub fn headings(&self) -> Vec<&'static str> {
        self.varying.iter().map(|axis| axis.heading()).collect()
    }

    pub fn entry(&self, axis: Axis, cell: &Cell) -> String {
        match axis {
            Axis::Budget if self.budget.is_none() => axis.phrase(cell),
            _ => axis.entry(cell),
        }
    }

    /// What tells a cell from the others of its system, such as `N=4; 200 output tokens`.
    pub fn setting(&self, cell: &Cell) -> String {
        self.list(|axis| (axis != Axis::System).then(|| axis.phrase(cell)))
    }

    /// The same in little room, such as `N=4; 200`.
    pub fn short_setting(&self, cell: &Cell) -> String {
        self.list(|axis| match axis {
            Axis::System => None,
            Axis::Agents => Some(axis.phrase(cell)),
            Axis::Merge => merge_of(cell).map(|_| axis.entry(cell)),
            _ => Some(self.entry(axis, cell)),
        })
    }

    fn list(&self, word: impl Fn(Axis) -> Option<String>) -> String {
        let mut words: Vec<_> = self.varying.iter().copied().filter_map(word).collect();
        words.retain(|word| !word.is_empty());
        // Numbers have commas of their own.
        words.join("; ")
    }

    /// `base (N=4; 200 output tokens)`.
    pub fn name(&self, cell: &Cell) -> String {
        self.name_along(Axis::System, cell)
    }

    /// The same for all the cells that differ from it on one axis.
    pub fn name_along(&self, along: Axis, cell: &Cell) -> String {
        let is_named = |axis| axis != Axis::System && axis != along;
        match self.list(|axis| is_named(axis).then(|| axis.phrase(cell))).as_str() {
            "" => plain(&cell.system),
            setting => format!("{} ({setting})", plain(&cell.system)),
        }
    }

    /// The cells in order, with those that would only repeat a row folded into it.
    pub fn runs(&self) -> Vec<Run> {
        let cells = &self.report.cells;
        let repeats = |a: &CellReport, b: &CellReport| {
            let retimed = Cell { time: a.cell.time, ..b.cell.clone() };
            a.cell == retimed
                && (a.outcomes, a.quality, a.cost) == (b.outcomes, b.quality, b.cost)
                && (a.pareto, a.error_range, a.tasks) == (b.pareto, b.error_range, b.tasks)
                && (&a.pass_at, &a.pass_all) == (&b.pass_at, &b.pass_all)
        };
        let runs = self.order.chunk_by(|&a, &b| repeats(&cells[a], &cells[b]));
        runs.map(|run| {
            let (first, last) = (&cells[run[0]].cell, &cells[run[run.len() - 1]].cell);
            let entry = |axis: Axis| match axis {
                Axis::Time if run.len() > 1 => {
                    format!("{}–{}", axis.entry(first), axis.entry(last))
                }
                _ => self.entry(axis, first),
            };
            Run {
                cell: run[0],
                entries: self.varying.iter().copied().map(entry).collect(),
                name: self.list(|axis| match axis {
                    Axis::Agents | Axis::Budget => Some(axis.phrase(first)),
                    Axis::Merge => merge_of(first).map(|_| entry(axis)),
                    _ => Some(entry(axis)),
                }),
            }
        })
        .collect()
    }

    /// What every cell has in common.
    pub fn conditions(&self) -> Vec<String> {
        let Some(cell) = self.report.cells.first().map(|row| &row.cell) else {
            return Vec::new();
        };
        let cells = || self.report.cells.iter().map(|row| &row.cell);
        let fixed = |axis: Axis| !self.varies(axis);
        let mut said = vec![counted(self.report.tasks as u64, "task")];
        if self.report.systems.len() <= FEW_SYSTEMS {
            for system in &self.report.systems {
                // A log's system is its model's name, with a prompt or a source after it.
                let is_news = |model: &&String| {
                    let rest = system.system.strip_prefix(*model);
                    !rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['@', '/']))
                };
                let model = system.conditions.model.as_ref().filter(is_news);
                said.extend(model.map(|model| plain(&format!("{} is {model}", system.system))));
            }
        }
        if fixed(Axis::Agents) {
            said.push(counted(cell.agents, "agent"));
        }
        let teams = cells().any(|cell| cell.agents > 1);
        if fixed(Axis::Topology) && (teams || cell.topology == Topology::Hierarchical) {
            said.push(match cell.topology {
                Topology::Independent => "agents work independently".into(),
                Topology::Hierarchical => "agents under a lead".into(),
            });
        }
        if let Some(merge) = cells().find_map(merge_of).filter(|_| fixed(Axis::Merge)) {
            said.push(match merge {
                Merge::Best => "a verifier picks the answer".into(),
                _ => format!("answers merged by {}", merge_phrase(merge)),
            });
        }
        let shared = match cell.regime {
            _ if !teams || !fixed(Axis::Regime) => "",
            Regime::PerAgent => " per agent",
            Regime::Total => " divided among the agents",
        };
        match self.budget.map(|budget| parts(budget).1) {
            _ if cells().all(|cell| cell.budget.is_none()) => {}
            _ if fixed(Axis::Budget) => {
                said.push(format!("a budget of {}{shared}", Axis::Budget.phrase(cell)));
            }
            Some("") | None if shared.is_empty() => {}
            Some("") | None => said.push(format!("budgets{shared}")),
            Some(unit) => said.push(format!("budgets in {unit}{shared}")),
        }
        if fixed(Axis::Time) && cell.time.is_some() {
            said.push(format!("a time limit of {}", Axis::Time.entry(cell)));
        }
        if fixed(Axis::Effort) && cell.effort.is_some() {
            said.push(Axis::Effort.phrase(cell));
        }
        said
    }
}
