//! What more agents, or a larger budget, buy.

use abn_core::{Budget, Cell};
use abn_stats::{Draw, Estimate, Sample, TAIL};
use serde::Serialize;

use super::Measure;
use crate::assemble::partition;
use crate::data::Data;
use crate::peers::agent_curves;
use crate::picks::Picker;
use crate::series::Series;
use crate::tally::Meter;

/// On a very long curve, only this many of the best later cells are tested against an earlier one.
const MOST_RIVALS: usize = 16;

#[derive(Clone, Debug, Serialize)]
pub struct Scaling {
    /// A gain below this does not count as one.
    pub least_gain: f64,
    pub agents: Measure<Vec<Curve>>,
    pub budgets: Measure<Vec<Curve>>,
    /// For each cell of two or more agents.
    pub effective_agents: Vec<EffectiveAgents>,
}

/// Cells that differ in one resource.
#[derive(Clone, Debug, Serialize)]
pub struct Curve {
    /// From the least of the resource to the most.
    pub cells: Vec<usize>,
    /// One for each cell but the first.
    pub steps: Vec<Step>,
    pub saturation: Saturation,
    /// The first cell past which every gain is shown to be below the least that counts.
    pub sweet_spot: Option<usize>,
    /// The last cell is shown to be worse than an earlier one.
    pub reverses: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Step {
    pub cell: usize,
    /// In quality, over the cell before.
    pub gain: Measure,
    /// Quality gained for each unit of cost, over the first cell of the curve.
    pub aaf: Measure,
    /// The same, over the cell before.
    pub marginal_aaf: Measure,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Saturation {
    /// There is a sweet spot.
    Saturated,
    /// Quality is shown to rise at the edge of the grid: the ceiling was not reached.
    Rising,
    /// There are too few tasks to tell.
    Open,
}

#[derive(Clone, Debug, Serialize)]
pub struct EffectiveAgents {
    pub cell: usize,
    /// Of the errors of two agents of one trial, over tasks.
    pub correlation: Measure,
    /// N / (1 + (N - 1) rho).
    pub agents: Measure,
}

impl Picker<'_> {
    pub(super) fn scaling(&self, least_gain: f64) -> Scaling {
        let cells = &self.data.study.cells;
        let curves = |mut sets: Vec<Vec<usize>>, missing| {
            sets.retain(|set| set.len() > 1);
            sets.iter_mut()
                .for_each(|set| set.sort_by_key(|&cell| (cells[cell].agents, cells[cell].budget)));
            Measure::unless_empty(
                sets.into_iter().map(|set| self.curve(set, least_gain)).collect(),
                missing,
            )
        };
        let by_agents = agent_curves(cells, self.scored());
        let by_budget = partition(self.scored(), |cell| {
            (
                cells[cell].budget.as_ref().map(std::mem::discriminant::<Budget>),
                Cell { budget: None, ..cells[cell].clone() },
            )
        });
        let effective = |cell: usize| {
            let others = cells[cell].agents as f64 - 1.0;
            let correlation = self.data.correlation(cell);
            let agents = correlation
                .clone()
                .map(|rho| rho.map(|rho| (others + 1.0) / (1.0 + others * rho.max(0.0))));
            EffectiveAgents { cell, correlation: correlation.into(), agents: agents.into() }
        };
        Scaling {
            least_gain,
            agents: curves(by_agents, "it needs cells that differ only in the number of agents"),
            budgets: curves(by_budget, "it needs cells that differ only in their budget"),
            effective_agents: self
                .scored()
                .filter(|&cell| cells[cell].agents > 1)
                .map(effective)
                .collect(),
        }
    }

    fn curve(&self, cells: Vec<usize>, least_gain: f64) -> Curve {
        let data = self.data;
        let step = |pair: &[usize]| Step {
            cell: pair[1],
            gain: Measure::or(
                data.gain(pair[1], pair[0]).as_ref().map(Sample::estimate),
                "the cells share no task",
            ),
            aaf: self.aaf(pair[1], cells[0]).into(),
            marginal_aaf: self.aaf(pair[1], pair[0]).into(),
        };
        let steps: Vec<Step> = cells.windows(2).map(step).collect();
        let sweet_spot = data.sweet_spot(&cells, least_gain).map(|place| cells[place]);
        let is_rising =
            steps.last().and_then(|step| step.gain.known()).is_some_and(|gain| gain.low > 0.0);
        let (last, earlier) = (cells[cells.len() - 1], &cells[..cells.len() - 1]);
        let fall = self.highest(earlier.iter().copied()).and_then(|peak| data.gain(last, peak));
        Curve {
            saturation: match sweet_spot {
                Some(_) => Saturation::Saturated,
                None if is_rising => Saturation::Rising,
                None => Saturation::Open,
            },
            sweet_spot,
            reverses: fall.is_some_and(|fall| fall.p_at_least(0.0) < TAIL / earlier.len() as f64),
            steps,
            cells,
        }
    }

    fn aaf(&self, more: usize, fewer: usize) -> Result<Estimate, String> {
        let data = self.data;
        let (a, b) = data
            .cost(more, self.unit)
            .zip(data.cost(fewer, self.unit))
            .ok_or_else(|| self.unknown_cost())?;
        let ratio = data.ratio(&data.quality(more).minus(&data.quality(fewer)), &a.minus(&b));
        Ok(ratio.ok_or("the difference in cost may be zero")?.estimate())
    }
}

impl Data<'_> {
    /// The first place on a curve from which on no later cell can gain `least_gain`. Places are
    /// tested from the end and the first failure stops the search, so no correction is needed.
    pub(super) fn sweet_spot(&self, cells: &[usize], least_gain: f64) -> Option<usize> {
        let mut rivals: Vec<(f64, Series)> = Vec::new();
        let mut spot = None;
        for (place, &cell) in cells.iter().enumerate().rev() {
            let quality = self.quality(cell);
            let is_level = |(_, rival): &(f64, Series)| {
                self.sample(&rival.minus(&quality))
                    .is_some_and(|gain| gain.p_at_least(least_gain) < TAIL)
            };
            if !rivals.iter().all(is_level) {
                break;
            }
            spot = (!rivals.is_empty()).then_some(place);
            rivals.push((quality.mean()?, quality));
            rivals.sort_by(|a, b| b.0.total_cmp(&a.0));
            rivals.truncate(MOST_RIVALS);
        }
        spot
    }

    /// (P(both pass) - p^2) / (p (1 - p)). The top and bottom are linearised in p, so that the
    /// interval allows for p being estimated too.
    fn correlation(&self, cell: usize) -> Result<Estimate, String> {
        let agents = self.study.cells[cell].agents as f64;
        let counts =
            self.meter(cell, Meter::AgentsPassed).zip(self.meter(cell, Meter::PairsPassed));
        let (passed, pairs) = counts.ok_or("the trials do not record how many agents passed")?;
        let p = passed.mean().unwrap_or(0.0) / agents;
        let parts =
            |rate: f64, both: f64| (both - 2.0 * p * rate + p * p, rate * (1.0 - 2.0 * p) + p * p);
        let draw = |(total, size)| Draw { total, size };
        let of_task = passed.pairs(&pairs).map(|(passed, pairs)| {
            (
                passed.task,
                draw(parts(passed.value / agents, pairs.value / (agents * (agents - 1.0)))),
            )
        });
        let sample = Sample::unbounded(self.draws(of_task), -1.0 / (agents - 1.0))
            .filter(|_| p > 1e-12 && p < 1.0 - 1e-12);
        // An unseen task could be one that all pass, that all fail, or that splits them evenly.
        let unseen =
            [parts(1.0, 1.0), parts(0.0, 0.0), parts(0.5, 0.25), parts(p, p * p)].map(draw);
        let sample = unseen
            .into_iter()
            .fold(sample.ok_or("the agents all passed, or all failed")?, Sample::admitting);
        Ok(sample.estimate().map(|rho| rho.min(1.0)))
    }
}
