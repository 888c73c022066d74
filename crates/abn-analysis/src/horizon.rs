//! Time horizons: how long a task, for a human, a cell passes at a given rate.

use abn_stats::{Estimate, Logistic, Observation};
use rustc_hash::FxHashMap;

use crate::data::{AMOUNT, Cluster, Data};
use crate::series::Point;
use crate::tally::{Meter, Slot};
use crate::{Horizon, Weighting};

const RESAMPLES: usize = 1000;
/// METR's penalty on the slope, where the weights sum to 1.
const FAMILY_PENALTY: f64 = 0.1;

impl Data<'_> {
    /// `None` if none of its tasks has a human's minutes.
    pub fn horizon(&self, cell: usize, weighting: Weighting) -> Option<Horizon> {
        let (observations, penalty) = self.observations(cell, weighting);
        if observations.is_empty() {
            return None;
        }
        let fit = Logistic::fit(&observations, penalty, RESAMPLES, self.study.seed);
        let at = |rate| fit.as_ref().map(|fit| fit.crossing(rate).map(f64::exp2));
        let (p50, p80) = (at(0.5), at(0.8));
        let missing = "it needs passes and failures at overlapping lengths, with fewer passes on longer tasks";
        Some(Horizon {
            system: self.study.cells[cell].system.clone(),
            cell,
            p50_minutes: p50.map(|minutes| minutes.mean),
            p80_minutes: p80.map(|minutes| minutes.mean),
            p50,
            p80,
            speedup: self.speedup(cell),
            missing: fit.is_none().then(|| missing.to_owned()),
        })
    }

    fn minutes(&self, slot: &Slot) -> Option<f64> {
        self.task(slot.task).human_minutes.filter(|minutes| *minutes > 0.0 && minutes.is_finite())
    }

    /// Tasks of one group are always resampled together, as both published methods do.
    fn observations(&self, cell: usize, weighting: Weighting) -> (Vec<Observation>, f64) {
        let mut families: FxHashMap<Cluster, (usize, f64)> = FxHashMap::default();
        let mut observations = Vec::new();
        let scored = self.slots(cell).filter(|(_, slot)| slot.scored() > 0);
        let mut timed =
            Vec::from_iter(scored.filter_map(|(_, slot)| Some((slot, self.minutes(slot)?))));
        // By id, so that the order of a file's rows changes no resample.
        timed.sort_by_key(|(slot, _)| &self.task(slot.task).id);
        for (slot, minutes) in timed {
            let family = self
                .task(slot.task)
                .group
                .as_deref()
                .map_or(Cluster::Task(slot.task), Cluster::Group);
            let next = families.len();
            let (unit, size) = families.entry(family).or_insert((next, 0.0));
            *size += 1.0;
            let runs = f64::from(slot.scored());
            observations.push(Observation {
                unit: *unit,
                x: minutes.log2(),
                rate: f64::from(slot.passed) / runs,
                weight: runs,
            });
        }
        if weighting == Weighting::Runs {
            return (observations, 0.0);
        }
        let roots: FxHashMap<usize, f64> =
            families.into_values().map(|(unit, size)| (unit, size.sqrt())).collect();
        let total: f64 = roots.values().sum();
        for observation in &mut observations {
            observation.weight = 1.0 / (roots[&observation.unit] * total);
        }
        (observations, FAMILY_PENALTY)
    }

    fn speedup(&self, cell: usize) -> Option<Estimate> {
        let seconds =
            self.column(cell, &self.sums(cell).meters[Meter::SecondsIfPassed as usize], AMOUNT);
        let human =
            self.series(cell, AMOUNT, |_, slot| Some(Point::plain(60.0 * self.minutes(slot)?)));
        Some(self.ratio(&human, &seconds)?.estimate())
    }
}
