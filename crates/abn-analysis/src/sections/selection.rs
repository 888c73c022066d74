//! Which cell to use for each group of tasks.

use abn_core::Severity;
use abn_stats::{Estimate, TAIL, tidy};
use serde::Serialize;

use super::Measure;
use crate::data::Data;
use crate::picks::Picker;
use crate::{Unit, is_upper_bound};

const MOST_GROUPS: usize = 2000;

#[derive(Clone, Debug, Serialize)]
pub struct Selection {
    /// `None` for the tasks that have no group.
    pub group: Option<String>,
    pub tasks: usize,
    pub cells: Vec<Choice>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Choice {
    pub cell: usize,
    pub mark: Mark,
    pub quality: Estimate,
    /// The worst severity among its failures, and how many have it. `None` if none has one.
    pub severity: Option<(Severity, u64)>,
    pub p95_seconds: Measure,
    pub per_success: Measure,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mark {
    /// Against each rival it is shown to be better, or to be as good and cheaper.
    Best,
    /// It has the highest quality, but no cell is shown to be the best.
    Leads,
    /// It is not shown to be worse than the one with the highest quality.
    Close,
    Behind,
    /// It has a high or critical failure, worse than any that some rival has.
    Severe,
    /// It is an upper bound, or lacks some of the group's tasks.
    Apart,
}

impl Picker<'_> {
    pub(super) fn selection(&self, least_gain: f64) -> Measure<Vec<Selection>> {
        let data = self.data;
        let mut groups: Vec<_> = data.tasks().iter().map(|&at| &data.task(at).group).collect();
        groups.sort_unstable();
        groups.dedup();
        if groups.len() > MOST_GROUPS {
            return Err(format!("there are more than {MOST_GROUPS} groups")).into();
        }
        let parts = data.split(|task| vec![task.group.clone()]).into_iter();
        let select = |(group, data): (_, Data)| data.select(group, self.unit, least_gain);
        Measure::Known(parts.map(select).collect())
    }
}

impl Data<'_> {
    fn select(&self, group: Option<String>, unit: Unit, least_gain: f64) -> Selection {
        let tasks = self.tasks().len();
        let mut cells: Vec<_> = self.cells().filter_map(|cell| self.choice(cell, unit)).collect();
        let is_eligible = |choice: &&mut Choice| {
            !is_upper_bound(&self.study.cells[choice.cell])
                && self.slots(choice.cell).count() == tasks
        };
        let mut rivals: Vec<&mut Choice> = cells.iter_mut().filter(is_eligible).collect();
        let harm = |choice: &Choice| {
            choice.severity.map(|(worst, _)| worst).filter(|worst| *worst >= Severity::High)
        };
        // A judge that is too kind to a cell may have missed its failures.
        let trusted = rivals.iter().filter(|choice| self.bias(choice.cell).flattery().is_none());
        let least = trusted.map(|choice| harm(choice)).min();
        rivals.iter_mut().for_each(|choice| choice.mark = Mark::Severe);
        rivals.retain(|choice| least.is_none_or(|least| harm(choice) <= least));
        self.mark(&mut rivals, unit, least_gain);
        Selection { group, tasks, cells }
    }

    fn choice(&self, cell: usize, unit: Unit) -> Option<Choice> {
        let quality = self.estimate(&self.quality(cell))?;
        let severities = self.sums(cell).severities.iter();
        let severities = severities.filter(|((_, task), _)| self.has(cell, *task));
        let worst = severities.clone().next_back().map(|((severity, _), _)| *severity);
        let of_worst = severities.filter(|((severity, _), _)| Some(*severity) == worst);
        let count: u64 = of_worst.map(|(_, count)| count).sum();
        let cost = self.cost(cell, unit).ok_or_else(|| format!("the {unit} are unknown"));
        Some(Choice {
            cell,
            mark: Mark::Apart,
            quality,
            severity: worst.map(|worst| (worst, count)),
            p95_seconds: self.usage(cell).seconds.result().map(|found| found.p95).into(),
            per_success: cost.and_then(|cost| self.per_success(cell, cost)).into(),
        })
    }

    /// Any pair of the rivals could have been the one to compare, so the bounds hold for them all.
    fn mark(&self, rivals: &mut [&mut Choice], unit: Unit, least_gain: f64) {
        let count = rivals.len();
        let tail = 2.0 * TAIL / (count * count.saturating_sub(1)).max(2) as f64;
        let is_above = |a: usize, b: usize, gain: f64| {
            let worst = self.sample(&self.quality_if(a, 0.0).minus(&self.quality_if(b, 1.0)));
            worst.is_some_and(|worst| worst.p_at_most(gain) < tail) && self.doubt(a, b).is_none()
        };
        let is_cheaper =
            |a, b| self.cost_ratio(a, b, unit).is_some_and(|ratio| ratio.high(tail) < 1.0);
        let price = |choice: &Choice| choice.per_success.known().map_or(f64::INFINITY, |x| x.mean);
        let leader = rivals.iter().min_by(|a, b| {
            let quality = tidy(b.quality.mean).total_cmp(&tidy(a.quality.mean));
            quality.then(price(a).total_cmp(&price(b)))
        });
        let Some(leader) = leader.map(|choice| choice.cell) else {
            return;
        };

        let beats = |a, b| is_above(a, b, 0.0) || (is_above(a, b, -least_gain) && is_cheaper(a, b));
        let as_good = rivals.iter().filter(|choice| is_above(choice.cell, leader, -least_gain));
        let thrifty = as_good.min_by(|a, b| price(a).total_cmp(&price(b))).map(|it| it.cell);
        let best = (thrifty.into_iter().chain([leader]))
            .find(|&cell| rivals.iter().all(|other| other.cell == cell || beats(cell, other.cell)));
        for choice in rivals {
            choice.mark = match choice.cell {
                cell if best == Some(cell) => Mark::Best,
                cell if best.is_none() && cell == leader => Mark::Leads,
                cell if is_above(leader, cell, 0.0) => Mark::Behind,
                _ => Mark::Close,
            };
        }
    }
}
