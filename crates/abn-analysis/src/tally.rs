//! Reduces a stream of trials to sums for each cell and task.

use std::collections::BTreeMap;
use std::sync::Arc;

use abn_core::{OtherFailures, Outcome, Severity, Trial};
use abn_stats::Bias;
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::sketch::Sketch;

/// All that the measures need from a set of trials. It grows with the (cell, task) pairs, not with
/// the trials.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub(crate) thresholds: Thresholds,
    pub(crate) cells: Vec<CellTally>,
}

/// Scores are not kept, so these are set before the first trial is added.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Thresholds {
    /// A score at or below this is catastrophic.
    pub catastrophic: f64,
    /// A score at or above this is of high quality.
    pub high_quality: f64,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self { catastrophic: 0.1, high_quality: 0.9 }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct CellTally {
    /// One for each task that has a trial, in order of arrival.
    pub slots: Vec<Slot>,
    /// Empty for as long as tasks arrive in ascending order.
    slot_of: FxHashMap<u32, u32>,
    pub meters: [Column; Meter::COUNT],
    pub dimensions: BTreeMap<Arc<str>, Column>,
    /// Trials that did not pass, and failed in one way.
    categories: FxHashMap<Kind, u32>,
    /// Those that failed in several are few, and kept apart so that the rest take less room.
    compounds: FxHashMap<(Kind, OtherFailures), u32>,
    /// Trials that did not pass, by severity and task.
    pub severities: BTreeMap<(Severity, u32), u64>,
    pub sketch: Sketch,
    pub scored: u64,
    pub estimated: bool,
    /// See [`Tally::calibrate`].
    pub bias: Bias,
}

/// A slot, an outcome and a failure category.
type Kind = (u32, &'static str, Arc<str>);

/// The trials of one cell on one task.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Slot {
    pub task: u32,
    pub passed: u32,
    pub failed: u32,
    pub refused: u32,
    pub limit: u32,
    pub errors: u32,
    pub catastrophic: u32,
    pub high_quality: u32,
    pub total: f64,
    pub squares: f64,
}

impl Slot {
    pub fn scored(&self) -> u32 {
        self.passed + self.failed + self.refused + self.limit
    }

    /// The variance of one trial's score. `None` without a repeat.
    pub fn variance(&self) -> Option<f64> {
        let count = f64::from(self.scored());
        (count > 1.0)
            .then(|| (self.squares - self.total * self.total / count).max(0.0) / (count - 1.0))
    }
}

/// Something that a scored trial may have a value for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Meter {
    /// Whole numbers, so that sums do not depend on the order of adding.
    Picodollars,
    InputTokens,
    CachedInputTokens,
    OutputTokens,
    Seconds,
    WaitedSeconds,
    Flops,
    Joules,
    Turns,
    ToolCalls,
    DuplicatedSearch,
    HumanInterventions,
    AgentsPassed,
    /// Ordered pairs of its agents that would both have passed.
    PairsPassed,
    SecondsIfPassed,
}

impl Meter {
    const COUNT: usize = Self::SecondsIfPassed as usize + 1;
}

/// By slot, the sum and count of the known values. A value that is never known takes no memory.
#[derive(Clone, Debug, Default)]
pub(crate) struct Column {
    /// Ends at the last that is not zero.
    totals: Vec<f64>,
    /// Empty for as long as each slot in turn has had one value.
    counts: Vec<u32>,
    /// Over all slots.
    pub known: u64,
}

impl Column {
    #[inline]
    fn add(&mut self, slot: usize, value: f64) {
        if value != 0.0 {
            self.totals.resize(self.totals.len().max(slot + 1), 0.0);
            self.totals[slot] += value;
        }
        if !self.counts.is_empty() || slot as u64 != self.known {
            if self.counts.is_empty() {
                self.counts = vec![1; self.known as usize];
            }
            self.counts.resize(self.counts.len().max(slot + 1), 0);
            self.counts[slot] += 1;
        }
        self.known += 1;
    }

    pub fn count(&self, slot: usize) -> u32 {
        match self.counts.is_empty() {
            true => u32::from((slot as u64) < self.known),
            false => self.counts.get(slot).copied().unwrap_or(0),
        }
    }

    pub fn mean(&self, slot: usize) -> Option<f64> {
        let (total, count) = (self.totals.get(slot).copied().unwrap_or(0.0), self.count(slot));
        (count > 0).then(|| total / f64::from(count))
    }
}

impl Tally {
    pub fn with_thresholds(thresholds: Thresholds) -> Self {
        Self { thresholds, cells: Vec::new() }
    }

    /// Takes what people's labels say of each cell's judges. The trials have been added.
    pub fn calibrate<'a>(&mut self, biases: impl IntoIterator<Item = &'a Bias>) {
        for (cell, bias) in self.cells.iter_mut().zip(biases) {
            cell.bias.clone_from(bias);
        }
    }

    /// Trials may come in any order. One without a score counts as an error, whatever its outcome.
    pub fn add(&mut self, trial: &Trial) {
        if trial.cell >= self.cells.len() {
            self.cells.resize_with(trial.cell + 1, CellTally::default);
        }
        let cell = &mut self.cells[trial.cell];
        let index = cell.slot(trial.task as u32);
        let slot = &mut cell.slots[index];
        let score = trial.score.filter(|score| (0.0..=1.0).contains(score));
        let (score, count, outcome) = match (score, trial.outcome) {
            (None, _) | (_, Outcome::Error) => return slot.errors += 1,
            (Some(score), Outcome::Passed) => (score, &mut slot.passed, None),
            (Some(score), Outcome::Failed) => (score, &mut slot.failed, Some("failed")),
            (Some(score), Outcome::Refused) => (score, &mut slot.refused, Some("refused")),
            (Some(score), Outcome::Limit) => (score, &mut slot.limit, Some("limit")),
        };
        *count += 1;
        cell.scored += 1;
        slot.total += score;
        slot.squares += score * score;
        slot.catastrophic += u32::from(score <= self.thresholds.catastrophic);
        slot.high_quality += u32::from(score >= self.thresholds.high_quality);
        if let (Some(outcome), Some(category)) = (outcome, &trial.failure_category) {
            let kind = (index as u32, outcome, category.clone());
            *match trial.other_failures.is_empty() {
                true => cell.categories.entry(kind).or_default(),
                false => cell.compounds.entry((kind, trial.other_failures.clone())).or_default(),
            } += 1;
        }
        if let Some(severity) = outcome.and(trial.severity) {
            *cell.severities.entry((severity, trial.task as u32)).or_default() += 1;
        }
        for (name, score) in &trial.dimensions {
            cell.dimensions.entry(name.clone()).or_default().add(index, *score);
        }
        cell.meter(index, trial);
        cell.sketch.add(index as u32, trial);
    }
}

impl CellTally {
    /// How many trials failed in each way that has a category.
    pub fn failures(&self) -> impl Iterator<Item = (&Kind, OtherFailures, u32)> {
        let single = self.categories.iter().map(|(kind, n)| (kind, OtherFailures::default(), *n));
        single.chain(self.compounds.iter().map(|((kind, others), n)| (kind, others.clone(), *n)))
    }

    fn slot(&mut self, task: u32) -> usize {
        let next = self.slots.len();
        let index = match self.slots.last() {
            Some(last) if last.task == task => next - 1,
            Some(last) if last.task > task || !self.slot_of.is_empty() => {
                if self.slot_of.is_empty() {
                    self.slot_of.extend(self.slots.iter().map(|slot| slot.task).zip(0..));
                }
                *self.slot_of.entry(task).or_insert(next as u32) as usize
            }
            _ => next,
        };
        if index == next {
            self.slots.push(Slot { task, ..Slot::default() });
        }
        index
    }

    fn meter(&mut self, slot: usize, trial: &Trial) {
        let cost = &trial.cost;
        self.estimated |= cost.estimated;
        let mut add = |meter: Meter, value: Option<f64>| {
            if let Some(value) = value.filter(|value| (0.0..f64::INFINITY).contains(value)) {
                self.meters[meter as usize].add(slot, value);
            }
        };
        let real = |count: Option<u64>| count.map(|count| count as f64);
        add(Meter::Picodollars, cost.usd.map(|usd| usd.0 as f64));
        add(Meter::InputTokens, real(cost.input_tokens));
        add(Meter::CachedInputTokens, real(cost.cached_input_tokens));
        add(Meter::OutputTokens, real(cost.output_tokens));
        add(Meter::Seconds, cost.seconds);
        add(Meter::WaitedSeconds, cost.waited_seconds);
        add(Meter::Flops, cost.flops);
        add(Meter::Joules, cost.joules);
        add(Meter::Turns, real(cost.turns));
        add(Meter::ToolCalls, real(cost.tool_calls));
        add(Meter::DuplicatedSearch, trial.duplicated_search);
        add(Meter::HumanInterventions, real(trial.human_interventions));
        add(Meter::AgentsPassed, real(trial.agents_passed));
        add(Meter::PairsPassed, real(trial.agents_passed).map(|k| k * (k - 1.0)));
        add(Meter::SecondsIfPassed, cost.seconds.filter(|_| trial.outcome == Outcome::Passed));
    }
}
