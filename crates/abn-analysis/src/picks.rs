//! Choices among cells. Picking the best of many noisy cells flatters it, so each pick is redone
//! in every resample, and bounded by intervals that hold for all the cells at once.

use std::cell::OnceCell;

use abn_stats::{Estimate, Resamples, TAIL, normal_draws, quantile, tidy};
use rustc_hash::FxHashMap;

use crate::data::{Cluster, Data};
use crate::series::Series;
use crate::{Cce, CellReport, Scope, Status, Unit};

/// By cell, then by resample. NaN where a cell has no value.
type Resampled = Vec<Vec<f64>>;

pub(crate) struct Picker<'a> {
    pub data: &'a Data<'a>,
    pub cells: &'a [CellReport],
    pub unit: Unit,
    resamples: OnceCell<(Resamples, FxHashMap<Cluster<'a>, usize>)>,
    qualities: OnceCell<Resampled>,
    costs: [OnceCell<Resampled>; Unit::ALL.len()],
}

/// Cells to pick among, such as those of one system.
#[derive(Clone)]
pub(crate) struct Field {
    pub name: String,
    pub entries: Vec<Entry>,
    /// The tail at which bounds hold for all its cells at once.
    pub tail: f64,
    /// Some cell has no score yet.
    pub is_partial: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub cell: usize,
    /// Its low end is simultaneous, and counts errors as failures.
    pub quality: Estimate,
    /// How far above a level its quality must be to count as reaching it.
    pub handicap: f64,
}

impl Field {
    /// The quality of its best cell, whichever that truly is.
    pub fn ceiling(&self) -> Estimate {
        let most = |end: fn(Estimate) -> f64| {
            self.entries.iter().map(|entry| end(entry.quality)).fold(0.0, f64::max)
        };
        Estimate { mean: most(|q| q.mean), low: most(|q| q.low), high: most(|q| q.high) }
    }
}

impl Entry {
    fn reaches(&self, quality: f64, level: f64) -> bool {
        reaches(quality - self.handicap, level)
    }
}

pub(crate) fn reaches(quality: f64, level: f64) -> bool {
    quality >= level - 1e-9
}

impl<'a> Picker<'a> {
    pub fn new(data: &'a Data<'a>, cells: &'a [CellReport], unit: Unit) -> Self {
        Self {
            data,
            cells,
            unit,
            resamples: OnceCell::new(),
            qualities: OnceCell::new(),
            costs: Default::default(),
        }
    }

    pub fn field(&self, name: &str, cells: &[usize]) -> Field {
        let cells: Vec<_> = cells.iter().copied().filter(|&cell| self.may_pick(cell)).collect();
        let tail = TAIL.min(2.0 * TAIL / cells.len() as f64);
        let entry = |&cell: &usize| {
            let report = &self.cells[cell];
            let mut quality = report.quality?;
            if tail < TAIL || report.outcomes.error > 0 {
                quality.low =
                    self.data.sample(&self.data.quality_if(cell, 0.0))?.low(tail).min(quality.low);
            }
            Some(Entry { cell, quality, handicap: 0.0 })
        };
        let entries: Vec<Entry> = cells.iter().filter_map(entry).collect();
        Field { name: name.to_owned(), is_partial: entries.len() < cells.len(), entries, tail }
    }

    pub fn cost(&self, cell: usize, unit: Unit) -> Option<Estimate> {
        self.cells[cell].costs.get(&unit).copied()
    }

    pub fn may_pick(&self, cell: usize) -> bool {
        !self.cells[cell].upper_bound
    }

    /// The cells that have a score.
    pub fn scored(&self) -> impl Iterator<Item = usize> {
        self.data.cells().filter(|&cell| self.cells[cell].quality.is_some())
    }

    /// Those of them that may be picked.
    pub fn contenders(&self) -> impl Iterator<Item = usize> {
        self.scored().filter(|&cell| self.may_pick(cell))
    }

    /// The highest of those that may be picked.
    pub fn best(&self, cells: impl Iterator<Item = usize>) -> Option<usize> {
        self.highest(cells.filter(|&cell| self.may_pick(cell)))
    }

    /// The cell with the highest quality; the cheapest of them in a tie.
    pub fn highest(&self, cells: impl Iterator<Item = usize>) -> Option<usize> {
        let cost = |cell: usize| self.cells[cell].cost.map_or(f64::INFINITY, |cost| cost.mean);
        least(cells.filter_map(|cell| Some((cell, -self.cells[cell].quality?.mean, cost(cell)))))
    }

    /// The cheapest in `unit`. Ties go by the report's unit, then by quality.
    pub fn cheapest(&self, cells: impl Iterator<Item = usize>, unit: Unit) -> Option<usize> {
        least(cells.filter_map(|cell| {
            let tie = match self.cells[cell].cost {
                Some(cost) if unit != self.unit => cost.mean,
                _ => -self.cells[cell].quality?.mean,
            };
            Some((cell, self.cost(cell, unit)?.mean, tie))
        }))
    }

    /// The cheapest cell of which `end` of the quality reaches the level.
    fn cheapest_by(
        &self,
        field: &Field,
        level: f64,
        unit: Unit,
        end: fn(Estimate) -> f64,
    ) -> Option<usize> {
        let reaching =
            field.entries.iter().filter(|entry| entry.reaches(end(entry.quality), level));
        self.cheapest(reaching.map(|entry| entry.cell), unit)
    }

    /// The cheapest cell that seems to reach the level, that surely does, and that might.
    fn candidates(&self, field: &Field, level: f64, unit: Unit) -> [Option<usize>; 3] {
        let ends: [fn(Estimate) -> f64; 3] = [|e| e.mean, |e| e.low, |e| e.high];
        ends.map(|end| self.cheapest_by(field, level, unit, end))
    }

    /// Why the least cost of a level cannot be told.
    fn missing(&self, field: &Field, level: f64, unit: Unit) -> Option<String> {
        let mut reaching = field
            .entries
            .iter()
            .filter(|entry| entry.reaches(entry.quality.mean, level))
            .peekable();
        if field.is_partial && reaching.peek().is_none() {
            return Some("some cells have no score".to_owned());
        }
        if field.entries.is_empty() {
            return Some("every cell of the system is an upper bound".to_owned());
        }
        let unmetered = reaching.find(|entry| self.cost(entry.cell, unit).is_none())?;
        Some(format!("the {unit} of {} are unknown", self.cells[unmetered.cell].cell))
    }

    /// C*(q).
    pub fn least_cost(&self, field: &Field, level: f64, unit: Unit) -> Cce {
        let asked = Cce { system: field.name.clone(), quality: level, unit, ..Cce::default() };
        let (reached_share, resampled) = self.redo(field, level, unit);
        if let missing @ Some(_) = self.missing(field, level, unit) {
            return Cce { missing, reached_share, ..asked };
        }
        let [cell, assured_cell, plausible] = self.candidates(field, level, unit);
        let cost = |cell: Option<usize>| self.cost(cell?, unit);
        let mut low = cost(plausible).map_or(f64::INFINITY, |cost| cost.low);
        let mut high = match assured_cell {
            Some(cell) if field.tail < TAIL => {
                let sample =
                    self.data.cost(cell, unit).and_then(|series| self.data.sample(&series));
                sample.map(|sample| sample.high(field.tail))
            }
            _ => cost(assured_cell).map(|cost| cost.high),
        }
        .unwrap_or(f64::INFINITY);
        if !resampled.is_empty() {
            low = low.min(quantile(&resampled, TAIL));
            high = high.max(quantile(&resampled, 1.0 - TAIL));
        }
        let min_cost = cost(cell).map(|cost| cost.mean);
        Cce {
            status: if cell.is_some() { Status::Reached } else { Status::NotReached },
            min_cost,
            cell,
            low: Some(low).filter(|low| low.is_finite()),
            high: Some(high).filter(|high| high.is_finite()),
            assured_cost: cost(assured_cell).map(|cost| cost.mean),
            assured_cell,
            efficiency: min_cost.filter(|cost| *cost > 0.0).map(f64::recip),
            reached_share,
            ..asked
        }
    }

    /// C*(q) of `a` over that of `b`, paired by task. `None` unless both reach the level.
    pub fn least_cost_ratio(
        &self,
        a: &Field,
        b: &Field,
        level: f64,
        unit: Unit,
    ) -> Option<Estimate> {
        if self.missing(a, level, unit).or(self.missing(b, level, unit)).is_some() {
            return None;
        }
        let ([a_seems, a_surely, a_might], [b_seems, b_surely, b_might]) =
            (self.candidates(a, level, unit), self.candidates(b, level, unit));
        let ratio = |a: Option<usize>, b: Option<usize>| self.data.cost_ratio(a?, b?, unit);
        let mean = ratio(a_seems, b_seems)?.mean();
        Some(Estimate {
            mean,
            low: ratio(a_might, b_surely).map_or(0.0, |ratio| ratio.low(b.tail)).min(mean),
            high: ratio(a_surely, b_might)
                .map_or(f64::INFINITY, |ratio| ratio.high(a.tail))
                .max(mean),
        })
    }

    /// The share of resamples that reach the level, and their least costs in ascending order, where
    /// missing it costs infinitely much. One cell leaves nothing to pick, and is not resampled.
    fn redo(&self, field: &Field, level: f64, unit: Unit) -> (f64, Vec<f64>) {
        if let [] | [_] = field.entries[..] {
            let share = field.entries.first().and_then(|entry| {
                let (sample, level) =
                    (self.data.sample(&self.data.quality(entry.cell))?, level + entry.handicap);
                Some(sample.share_reaching(level))
            });
            return (share.unwrap_or(0.0), Vec::new());
        }
        let mut least = vec![f64::INFINITY; self.count()];
        let mut reached = vec![false; self.count()];
        for entry in &field.entries {
            let pairs =
                self.qualities()[entry.cell].iter().zip(&self.costs(unit)[entry.cell]).enumerate();
            for (resample, (_, cost)) in
                pairs.filter(|(_, (quality, _))| entry.reaches(**quality, level))
            {
                least[resample] = least[resample].min(*cost);
                reached[resample] = true;
            }
        }
        least.sort_unstable_by(f64::total_cmp);
        (reached.iter().filter(|is| **is).count() as f64 / self.count() as f64, least)
    }

    /// How many resamples there are.
    pub fn count(&self) -> usize {
        (200_000 / self.cells.len()).clamp(200, 1000)
    }

    pub fn qualities(&self) -> &Resampled {
        let of = |cell| {
            let series = self.data.quality(cell);
            let fixed = series
                .rerun_variance()
                .zip(series.mean())
                .filter(|_| self.data.scope == Scope::Fixed);
            let Some((variance, mean)) = fixed else {
                return self.resample(&series);
            };
            normal_draws(
                mean,
                variance.sqrt(),
                self.count(),
                self.data.study.seed.wrapping_add(cell as u64),
            )
        };
        self.qualities.get_or_init(|| self.data.cells().map(of).collect())
    }

    pub fn costs(&self, unit: Unit) -> &Resampled {
        let of = |cell| match self.data.cost(cell, unit) {
            Some(Series { range: (low, high), .. }) if low == high => vec![low; self.count()],
            Some(series) => self.resample(&series),
            None => vec![f64::NAN; self.count()],
        };
        self.costs[unit as usize].get_or_init(|| self.data.cells().map(of).collect())
    }

    fn resample(&self, series: &Series) -> Vec<f64> {
        let (resamples, units) = self.resamples.get_or_init(|| {
            let mut units = FxHashMap::default();
            // By id, so that the order of a file's rows changes no resample.
            let mut tasks = self.data.tasks();
            tasks.sort_by_key(|task| &self.data.task(*task).id);
            for task in tasks {
                let next = units.len();
                units.entry(self.data.cluster(task)).or_insert(next);
            }
            (Resamples::new(units.len(), self.count(), self.data.study.seed), units)
        });
        let values =
            series.points.iter().map(|point| (units[&self.data.cluster(point.task)], point.value));
        resamples.means(values)
    }
}

/// The first cell with the least key, and then the least tie-break.
fn least(keyed: impl Iterator<Item = (usize, f64, f64)>) -> Option<usize> {
    let order = |a: &(usize, f64, f64), b: &(usize, f64, f64)| {
        tidy(a.1).total_cmp(&tidy(b.1)).then(tidy(a.2).total_cmp(&tidy(b.2)))
    };
    keyed.min_by(order).map(|(cell, ..)| cell)
}
