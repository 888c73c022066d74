//! Each kind of variant against its twins. The variants of one twin are one draw, however many.

use std::collections::{BTreeMap, BTreeSet};

use abn_core::{Severity, Task};
use abn_stats::Estimate;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::Measure;
use crate::Outcomes;
use crate::data::{Data, SHARE};
use crate::series::{Point, Series};
use crate::tally::Meter;

const NO_TWIN: &str = "no scored variant has a twin with a score";
const UNSCORED: &str = "every trial ended in an error";

#[derive(Clone, Debug, Serialize)]
pub struct Variants {
    /// For each kind, each cell that has a trial of it.
    pub kinds: Vec<Twinned>,
    /// For the kinds that have lengths.
    pub sweeps: Vec<Sweep>,
}

/// One cell on one kind of variant.
#[derive(Clone, Debug, Serialize)]
pub struct Twinned {
    pub cell: usize,
    pub kind: String,
    /// How many variants have a trial, and how many twins have a score on both sides.
    pub variants: usize,
    pub twins: usize,
    /// Of the variants' trials.
    pub outcomes: Outcomes,
    /// Quality on the twins and on their variants. With no twins, the second is on all variants.
    pub clean: Measure,
    pub varied: Measure,
    /// Varied less clean.
    pub difference: Measure,
    /// A failure with no category goes by its outcome: failed, refused or limit.
    pub categories: Vec<Failures<String>>,
    /// From the most severe. A failure with no severity is in none.
    pub severities: Vec<Failures<Severity>>,
}

/// The share of scored trials that fail in one way.
#[derive(Clone, Debug, Serialize)]
pub struct Failures<Way> {
    pub name: Way,
    pub clean: f64,
    pub varied: f64,
    pub difference: Estimate,
}

#[derive(Clone, Debug, Serialize)]
pub struct Sweep {
    pub cell: usize,
    pub kind: String,
    /// The clean twins, and then from the shortest.
    pub lengths: Vec<AtLength>,
}

#[derive(Clone, Debug, Serialize)]
pub struct AtLength {
    /// In tokens. `None` for the clean twins.
    pub length: Option<u64>,
    pub tasks: usize,
    /// The share of scored trials that did not pass, those cut off at a limit included.
    pub failures: Measure,
    /// The share of all trials that the rig broke in.
    pub errors: Measure,
    pub seconds: Measure,
    pub output_tokens: Measure,
}

/// For each variant, the task that it is drawn with: its twin or, if the study lacks that, the
/// first variant of it.
struct Anchors(FxHashMap<u32, u32>);

impl Variants {
    pub(crate) fn of(counted: &Data) -> Option<Self> {
        let Data { study, tally, scope, .. } = *counted;
        study.tasks.iter().find(|task| task.variant.is_some() && task.quarantine.is_none())?;
        let all = Data::all(study, tally, scope).only(|task| task.quarantine.is_none());
        let anchors = Anchors::of(&study.tasks);
        let mut found = Self { kinds: Vec::new(), sweeps: Vec::new() };
        for (kind, data) in all.split(|task| Vec::from_iter(task.variant.iter().map(|it| &it.kind)))
        {
            let lengths =
                data.split(|task| Vec::from_iter(task.variant.iter().flat_map(|it| it.length)));
            for cell in data.cells().filter(|&cell| data.slots(cell).next().is_some()) {
                let pair = Pair { all: &all, varied: &data, anchors: &anchors, cell };
                found.kinds.push(pair.twinned(kind));
                if !lengths.is_empty() {
                    let lengths = pair.sweep(&lengths);
                    found.sweeps.push(Sweep { cell, kind: kind.clone(), lengths });
                }
            }
        }
        Some(found)
    }
}

impl Anchors {
    fn of(tasks: &[Task]) -> Self {
        let mut places: FxHashMap<&str, u32> = tasks.iter().map(|it| &*it.id).zip(0..).collect();
        let variants = (0..).zip(tasks).filter_map(|(at, task)| Some((at, task.variant.as_ref()?)));
        Self(variants.map(|(at, variant)| (at, *places.entry(&variant.of).or_insert(at))).collect())
    }

    /// The mean of each anchor's variants, in that anchor's place.
    fn gather(&self, mut series: Series) -> Series {
        series.points.iter_mut().for_each(|point| point.task = self.0[&point.task]);
        series.points.sort_by_key(|point| point.task);
        let mean = |own: &[Point]| {
            let count = own.len() as f64;
            Point {
                task: own[0].task,
                step: own.iter().map(|point| point.step).fold(0.0, f32::max) / count as f32,
                value: own.iter().map(|point| point.value).sum::<f64>() / count,
                variance: own.iter().map(|point| point.variance).sum::<f64>() / (count * count),
            }
        };
        let points = series.points.chunk_by(|a, b| a.task == b.task).map(mean).collect();
        Series { points, ..series }
    }

    fn is_twin(&self, task: u32) -> bool {
        self.0.get(&task) != Some(&task)
    }
}

/// One cell's trials on one kind, and on all else.
struct Pair<'a> {
    all: &'a Data<'a>,
    varied: &'a Data<'a>,
    anchors: &'a Anchors,
    cell: usize,
}

impl Pair<'_> {
    /// What `of` gives on the twins and on their variants, where both have it.
    fn sides(&self, of: impl Fn(&Data) -> Series) -> (Series, Series) {
        let (mut clean, varied) = (of(self.all), self.anchors.gather(of(self.varied)));
        clean.points.retain(|point| self.anchors.is_twin(point.task));
        (clean.on_tasks_of(&varied).into_owned(), varied.on_tasks_of(&clean).into_owned())
    }

    fn twinned(&self, kind: &str) -> Twinned {
        let (cell, data) = (self.cell, self.all);
        let (clean, varied) = self.sides(|data| data.quality(cell));
        let alone = || data.estimate(&self.anchors.gather(self.varied.quality(cell)));
        let (categories, severities) = self.ways();
        Twinned {
            cell,
            kind: kind.to_owned(),
            variants: self.varied.slots(cell).count(),
            twins: clean.points.len(),
            outcomes: self.varied.outcomes(cell),
            clean: Measure::or(data.estimate(&clean), NO_TWIN),
            varied: Measure::or(data.estimate(&varied).or_else(alone), UNSCORED),
            difference: Measure::or(data.estimate(&varied.minus(&clean)), NO_TWIN),
            categories: categories.into_iter().filter_map(|way| self.failures(way)).collect(),
            severities: severities.into_iter().rev().filter_map(|way| self.failures(way)).collect(),
        }
    }

    /// By category and by severity, how many trials of each task failed so.
    fn ways(&self) -> (Ways<String>, Ways<Severity>) {
        let sums = self.all.sums(self.cell);
        let (mut categories, mut severities) = (Ways::<String>::new(), Ways::new());
        let mut named: FxHashMap<(u32, &str), u32> = FxHashMap::default();
        for ((slot, outcome, category), others, count) in sums.failures() {
            let task = sums.slots[*slot as usize].task;
            *categories.entry(others.after(category)).or_default().entry(task).or_default() +=
                count;
            *named.entry((task, outcome)).or_default() += count;
        }
        for slot in &sums.slots {
            for (outcome, count) in
                [("failed", slot.failed), ("refused", slot.refused), ("limit", slot.limit)]
            {
                if let rest @ 1.. = count - named.get(&(slot.task, outcome)).unwrap_or(&0) {
                    *categories.entry(outcome.into()).or_default().entry(slot.task).or_default() +=
                        rest;
                }
            }
        }
        for (&(severity, task), &count) in &sums.severities {
            severities.entry(severity).or_default().insert(task, count as u32);
        }
        (categories, severities)
    }

    /// `None` if neither side ever fails in this way.
    fn failures<Way>(&self, (name, counts): (Way, FxHashMap<u32, u32>)) -> Option<Failures<Way>> {
        let (clean, varied) = self.sides(|data| {
            data.rate(self.cell, |slot| counts.get(&slot.task).copied().unwrap_or(0))
        });
        let difference = self.all.estimate(&varied.minus(&clean))?;
        let (clean, varied) = (clean.mean()?, varied.mean()?);
        (clean + varied > 0.0).then_some(Failures { name, clean, varied, difference })
    }

    fn sweep(&self, lengths: &[(u64, Data)]) -> Vec<AtLength> {
        let padded = lengths.iter().flat_map(|(_, data)| data.slots(self.cell));
        let twins = padded.map(|(_, slot)| self.anchors.0[&slot.task]);
        let twins = twins.filter(|&twin| self.anchors.is_twin(twin));
        let twins = BTreeSet::from_iter(twins.map(|twin| &self.all.task(twin).id));
        let clean = self.all.split(|task| Vec::from_iter(twins.contains(&task.id).then_some(())));
        let clean = clean.iter().map(|(_, data)| self.at(None, data));
        let padded = lengths.iter().map(|(length, data)| self.at(Some(*length), data));
        clean.chain(padded).filter(|at| at.tasks > 0).collect()
    }

    fn at(&self, length: Option<u64>, data: &Data) -> AtLength {
        let cell = self.cell;
        let mean = |series: Option<Series>, missing: &str| {
            let drawn =
                |series| if length.is_some() { self.anchors.gather(series) } else { series };
            Measure::or(series.and_then(|series| data.estimate(&drawn(series))), missing)
        };
        let errors = data.slots(cell).map(|(_, slot)| Point {
            task: slot.task,
            ..Point::share(slot.errors, slot.errors + slot.scored())
        });
        let errors = Series { points: errors.collect(), range: SHARE, ..Series::default() };
        let unrecorded = "the scored trials do not record it";
        AtLength {
            length,
            tasks: errors.points.len(),
            failures: mean(Some(data.rate(cell, |slot| slot.scored() - slot.passed)), UNSCORED),
            errors: mean(Some(errors), UNSCORED),
            seconds: mean(data.meter(cell, Meter::Seconds), unrecorded),
            output_tokens: mean(data.meter(cell, Meter::OutputTokens), unrecorded),
        }
    }
}

/// For each way of failing, by task, a count of trials.
type Ways<Way> = BTreeMap<Way, FxHashMap<u32, u32>>;
