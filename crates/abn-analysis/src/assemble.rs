//! Puts a report together.

use std::hash::Hash;

use abn_core::Study;
use abn_stats::{Sample, TAIL};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::data::Data;
use crate::peers::agent_curves;
use crate::picks::{Field, Picker, reaches};
use crate::{
    Cce, CellReport, Facet, Finding, Frontiers, Options, Quarantined, Report, Slice, SystemReport,
    Tally, Unit, Variants,
};

const MOST_SLICES: usize = 2000;
pub(crate) const ROUND_LEVELS: [f64; 14] =
    [0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99];

impl Report {
    /// Every trial in the tally must be of a cell and a task of the study.
    pub fn new(study: &Study, tally: &Tally, options: &Options) -> Self {
        let data = Data::new(study, tally, options.scope);
        let unit = options.unit.unwrap_or_else(|| data.default_unit(&Vec::from_iter(data.cells())));
        let mut report = Self::of(&data, unit, options);
        report.sections.variants = Variants::of(&data);
        report.sections.quarantine = Quarantined::of(&data);
        report.notices.splice(..0, study.notices.iter().cloned());
        if let Some(facet) = options.by {
            report.slice(&data, facet, options);
        }
        report
    }

    fn slice(&mut self, data: &Data, facet: Facet, options: &Options) {
        let labels: FxHashSet<&str> =
            data.study.tasks.iter().flat_map(|task| facet.labels(task)).collect();
        let name = facet.name();
        if labels.is_empty() {
            return self
                .notices
                .push(format!("No task has a {name}, so there are no figures by {name}."));
        }
        if labels.len() > MOST_SLICES {
            let count = labels.len();
            return self.notices.push(format!("There are no figures by {name}: {count} {name}s is past the limit of {MOST_SLICES}."));
        }
        // Every slice is held to the same levels.
        let options = Options { quality: levels(&self.cells, &options.quality), ..options.clone() };
        for (label, data) in data.split(|task| facet.labels(task)) {
            self.slices.push(Slice {
                facet,
                label: label.to_owned(),
                report: Self::of(&data, self.unit, &options),
            });
        }
    }

    pub(crate) fn of(data: &Data, unit: Unit, options: &Options) -> Self {
        let study = data.study;
        let tasks = data.tasks().len();
        let mut cells: Vec<CellReport> =
            data.cells().map(|cell| data.cell_report(cell, tasks, unit, &options.k)).collect();
        let picker = Picker::new(data, &cells, unit);
        let members = partition(data.cells(), |cell| &study.cells[cell].system);
        let fields: Vec<Field> =
            members.iter().map(|own| picker.field(&study.cells[own[0]].system, own)).collect();
        let levels = levels(&cells, &options.quality);
        let frontiers = picker.frontiers(&members);
        let systems: Vec<SystemReport> =
            members.iter().map(|own| picker.system(own, &frontiers)).collect();
        let finding = picker.finding(&levels, options.quality.is_empty());
        let report = Self {
            sections: picker.sections(&fields, &levels, finding.as_ref(), options),
            slices: Vec::new(),
            name: study.name.clone(),
            notices: picker.notices(tasks, options),
            settled: study.settled,
            planned: study.planned,
            tasks,
            scope: data.scope,
            unit,
            spent: study.spent,
            baseline: options
                .baseline
                .clone()
                .filter(|name| systems.iter().any(|s| s.system == *name)),
            finding,
            cce: picker.cce(&fields, &levels, options.baseline.as_deref()),
            horizons: systems
                .iter()
                .filter_map(|system| data.horizon(system.best?, options.weighting))
                .collect(),
            systems,
            cells: Vec::new(),
        };
        for (cell, frontiers) in cells.iter_mut().zip(frontiers) {
            cell.pareto = cell.cost.map(|_| frontiers.is_some_and(|frontiers| frontiers.pooled.on));
            cell.frontiers = frontiers;
        }
        Self { cells, ..report }
    }
}

/// The sets of cells that share a key, in order of first appearance.
pub(crate) fn partition<K: Hash + Eq>(
    cells: impl IntoIterator<Item = usize>,
    key: impl Fn(usize) -> K,
) -> Vec<Vec<usize>> {
    let mut places = FxHashMap::default();
    let mut sets: Vec<Vec<usize>> = Vec::new();
    for cell in cells {
        let place = *places.entry(key(cell)).or_insert_with(|| {
            sets.push(Vec::new());
            sets.len() - 1
        });
        sets[place].push(cell);
    }
    sets
}

/// Those asked for, or else the lowest, middle and highest round level that the cells span.
fn levels(cells: &[CellReport], asked: &[f64]) -> Vec<f64> {
    let mut levels = asked.to_vec();
    if asked.is_empty() {
        let passed =
            cells.iter().filter(|cell| !cell.upper_bound).filter_map(|cell| cell.quality).map(
                |quality| {
                    ROUND_LEVELS.iter().filter(|level| reaches(quality.mean, **level)).count()
                },
            );
        let passed = passed.filter(|count| *count > 0);
        if let Some((least, most)) = passed.clone().min().zip(passed.max()) {
            levels.extend(
                [least, (least + most).div_ceil(2), most].map(|count| ROUND_LEVELS[count - 1]),
            );
        }
    }
    levels.sort_by(f64::total_cmp);
    levels.dedup();
    levels
}

impl Picker<'_> {
    fn system(&self, own: &[usize], frontiers: &[Option<Frontiers>]) -> SystemReport {
        let cells = &self.data.study.cells;
        let is_on = |cell: &usize| frontiers[*cell].is_some_and(|frontiers| frontiers.system.on);
        let cost = |cell: &usize| self.cells[*cell].cost.map_or(f64::INFINITY, |cost| cost.mean);
        let mut frontier: Vec<usize> = own.iter().copied().filter(is_on).collect();
        frontier.sort_by(|a, b| cost(a).total_cmp(&cost(b)));
        SystemReport {
            system: cells[own[0]].system.clone(),
            conditions: self.data.conditions(own[0]).clone(),
            cells: own.to_vec(),
            frontier,
            curves: agent_curves(cells, own.iter().copied()),
            best: self.best(own.iter().copied()),
        }
    }

    fn cce(&self, fields: &[Field], levels: &[f64], baseline: Option<&str>) -> Vec<Cce> {
        let baseline = fields.iter().find(|field| Some(field.name.as_str()) == baseline);
        let at = |field: &Field, level: f64| {
            let other = baseline.filter(|baseline| baseline.name != field.name);
            let relative =
                other.and_then(|baseline| self.least_cost_ratio(baseline, field, level, self.unit));
            Cce { relative, ..self.least_cost(field, level, self.unit) }
        };
        fields.iter().flat_map(|field| levels.iter().map(move |&level| at(field, level))).collect()
    }

    fn finding(&self, levels: &[f64], is_free_to_choose: bool) -> Option<Finding> {
        let best = self.best(self.data.cells())?;
        let reaching = |level: f64| {
            self.contenders().filter(move |&cell| {
                self.cells[cell].quality.is_some_and(|q| reaches(q.mean, level))
            })
        };
        let leader = |level: f64| {
            let is_known = reaching(level).all(|cell| self.cells[cell].cost.is_some());
            self.cheapest(reaching(level), self.unit).filter(|_| is_known)
        };
        let mut reached =
            levels.iter().rev().copied().filter(|&level| reaching(level).next().is_some());
        let contested =
            |&level: &f64| is_free_to_choose && leader(level).is_some_and(|cell| cell != best);
        let quality = reached.clone().find(contested).or(reached.next());
        let efficient = quality.and_then(leader);
        let other = efficient.filter(|cell| *cell != best);

        let pairs = self.cells.len() * (self.cells.len() - 1) / 2;
        let interval = |sample: Sample| sample.interval(TAIL / pairs as f64);
        Some(Finding {
            best,
            efficient,
            quality,
            gain: other.and_then(|cell| self.data.gain(best, cell)).map(interval),
            cost_ratio: other
                .and_then(|cell| self.data.cost_ratio(best, cell, self.unit))
                .map(interval),
            favoured_over: (self.contenders().filter(|&cell| cell != best))
                .filter_map(|cell| Some((cell, self.data.doubt(best, cell)?)))
                .collect(),
        })
    }
}
