//! All dated generations on common ground: what `abn chronology` publishes.

use std::collections::BTreeSet;

use abn_core::{Study, Track};
use abn_stats::{Estimate, TAIL};
use jiff::civil::Date;
use serde::Serialize;

use super::common::Common;
use super::lineage::Generation;
use super::{Measure, Progress, SetAside};
use crate::assemble::{ROUND_LEVELS, partition};
use crate::data::Data;
use crate::picks::{Picker, reaches};
use crate::{Options, Report, Section, Tally};

#[derive(Clone, Debug, Serialize)]
pub struct History {
    /// From the oldest.
    pub eras: Vec<Era>,
    /// The newest generation against the oldest.
    pub overall: Measure<Progress>,
    /// Each against the one before.
    pub steps: Vec<Progress>,
    /// That of the controlled track.
    pub harness_version: Option<String>,
    pub set_aside: Vec<SetAside>,
    /// On the common tasks and cells, with its generations and claims.
    #[serde(flatten)]
    pub report: Report,
}

/// One generation. Its cells are positions in the history's report.
#[derive(Clone, Debug, Serialize)]
pub struct Era {
    pub generation: String,
    pub released: Date,
    /// The cells that no other of it beats on quality and cost, cheapest first.
    pub frontier: Vec<usize>,
    /// The quality of its controlled cell, and of its best max-elicited one.
    pub controlled: Measure,
    pub max_elicited: Measure,
    /// The second less the first.
    pub margin: Measure,
}

impl History {
    /// It fails with what was set aside if that is everything. Of `options`, it heeds the levels,
    /// the unit, the scope and the controlled cells.
    pub fn new(study: &Study, tally: &Tally, options: &Options) -> Result<Self, Vec<SetAside>> {
        let whole = Data::new(study, tally, options.scope);
        let Common { cells, tasks, edition, set_aside } = Common::of(&whole);
        if cells.is_empty() {
            return Err(set_aside);
        }
        let narrowed = Study {
            cells: cells.iter().map(|&cell| study.cells[cell].clone()).collect(),
            ..study.clone()
        };
        let sums = cells.iter().map(|&cell| whole.sums(cell).clone()).collect();
        let sums = Tally { thresholds: tally.thresholds, cells: sums };
        let data = Data::new(&narrowed, &sums, options.scope).on(&tasks);
        let named = options.controlled.iter().filter_map(|cell| cells.binary_search(cell).ok());
        let options = Options {
            quality: if options.quality.is_empty() {
                levels(&data)
            } else {
                options.quality.clone()
            },
            sections: [Section::Generations, Section::Claims].into(),
            controlled: named.collect(),
            ..options.clone()
        };
        let unit = options.unit.unwrap_or_else(|| data.default_unit(&Vec::from_iter(data.cells())));
        let mut report = Report::of(&data, unit, &options);
        report
            .notices
            .splice(..0, study.notices.iter().cloned().chain(cautions(&data, &whole, &cells)));

        let picker = Picker::new(&data, &report.cells, unit);
        let lineage = picker.lineage();
        let eras = lineage.iter().filter_map(|it| picker.era(it, &options.controlled)).collect();
        let found = report.sections.generations.as_ref().expect("they were asked for");
        let successions = found.successions.known().map_or(&[][..], Vec::as_slice);
        let steps = lineage.windows(2).zip(successions);
        let steps =
            Vec::from_iter(steps.map(|(pair, step)| picker.progress(&pair[0], &pair[1], step)));
        let overall = match (&steps[..], &lineage[..]) {
            ([only], _) => Some(only.clone()),
            ([_, ..], [old, .., new]) => {
                Some(picker.progress(old, new, &picker.succession(old, new, &[], &[])))
            }
            _ => None,
        };
        let lacking = "it needs two generations, with different release dates, on the same tasks";
        let (overall, harness_version) = (Measure::or(overall, lacking), edition.map(String::from));
        Ok(Self { eras, overall, steps, harness_version, set_aside, report })
    }
}

/// Round levels that tell of change over time: the highest that two generations surely reach, the
/// highest that all do, and one between or below. With one generation, the report's own.
fn levels(data: &Data) -> Vec<f64> {
    let assured = |cells: Vec<usize>| {
        let tail = TAIL.min(2.0 * TAIL / cells.len() as f64);
        let lows = cells
            .iter()
            .filter_map(|&cell| Some(data.sample(&data.quality_if(cell, 0.0))?.low(tail)));
        let top = lows.fold(0.0, f64::max);
        ROUND_LEVELS.iter().filter(|level| reaches(top, **level)).count()
    };
    let pickable = data.cells().filter(|&cell| !crate::is_upper_bound(&data.study.cells[cell]));
    let generations = partition(pickable, |cell| data.generation(cell));
    let mut tops = Vec::from_iter(generations.into_iter().map(assured).filter(|top| *top > 0));
    tops.sort_unstable();
    let [.., high, _] = tops[..] else { return Vec::new() };
    let middle = if high > tops[0] + 1 { (tops[0] + high) / 2 } else { (tops[0] - 1).max(1) };
    BTreeSet::from([tops[0], middle, high]).into_iter().map(|top| ROUND_LEVELS[top - 1]).collect()
}

/// What still differs on the common ground. `cells` are those of `data` in `whole`.
fn cautions(data: &Data, whole: &Data, cells: &[usize]) -> Vec<String> {
    let mut notices = Vec::new();
    let run = cells.iter().flat_map(|&cell| whole.slots(cell).map(|(_, slot)| slot.task));
    let (all, common) = (BTreeSet::from_iter(run).len(), data.tasks().len());
    if common < all {
        notices.push(format!(
            "The figures are on the {common} of {all} tasks that every generation ran with the same content."
        ));
    }
    let graders = data.cells().filter_map(|cell| data.conditions(cell).settings.get("graders"));
    if BTreeSet::from_iter(graders).len() > 1 {
        notices.push("The systems were not all scored by the same graders.".to_owned());
    }
    notices
}

impl Picker<'_> {
    /// Cheapest first.
    pub(super) fn frontier_of(&self, generation: &Generation) -> Vec<usize> {
        let point = |&cell: &usize| {
            Some((cell, self.cells[cell].cost?.mean, self.cells[cell].quality?.mean))
        };
        let mut points = Vec::from_iter(generation.cells.iter().filter_map(point));
        points.sort_by(|a, b| a.1.total_cmp(&b.1).then(b.2.total_cmp(&a.2)));
        points.dedup_by(|next, kept| next.2 <= kept.2);
        points.into_iter().map(|(cell, ..)| cell).collect()
    }

    fn era(&self, generation: &Generation, named: &[usize]) -> Option<Era> {
        let data = self.data;

        let controlled = data.controlled(generation, named);
        let elicited = data.track(generation, Track::MaxElicited);
        let top = |cells: Vec<usize>| -> Estimate { self.field(generation.name, &cells).ceiling() };
        Some(Era {
            generation: generation.name.to_owned(),
            released: generation.released?,
            frontier: self.frontier_of(generation),
            controlled: controlled.map(|cell| top(vec![cell])).into(),
            max_elicited: elicited.map(top).into(),
            margin: data.amplification(generation, named).into(),
        })
    }
}
