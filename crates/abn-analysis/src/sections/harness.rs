//! How much of a score is owed to what surrounds the model.

use abn_core::{Cell, Merge, Topology, Track};
use abn_stats::{Estimate, TAIL};
use serde::Serialize;

use super::Measure;
use super::lineage::Generation;
use crate::assemble::partition;
use crate::data::Data;
use crate::peers::resources;
use crate::picks::Picker;
use crate::series::Series;
use crate::{Differs, Options};

#[derive(Clone, Debug, Serialize)]
pub struct HarnessEffects {
    pub amplification: Vec<Amplification>,
    /// Independent agents less others, at equal agents and budget, and with the same merge where
    /// there is such a cell.
    pub independence_gain: Measure<Vec<Contrast>>,
    /// All tools less none.
    pub tool_dependence: Measure<Vec<Contrast>>,
    pub sensitivity: Measure<Vec<Sensitivity>>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Amplification {
    pub generation: String,
    /// The quality of its best max-elicited cell less that of its controlled cell.
    pub margin: Measure,
}

/// Two cells of one model.
#[derive(Clone, Debug, Serialize)]
pub struct Contrast {
    pub baseline: usize,
    pub candidate: usize,
    /// In quality.
    pub difference: Estimate,
    pub differs: Vec<Differs>,
}

/// One model with equal resources, in several harnesses.
#[derive(Clone, Debug, Serialize)]
pub struct Sensitivity {
    pub cells: Vec<usize>,
    /// Of quality across these harnesses, net of sampling noise.
    pub variance: Estimate,
}

impl Picker<'_> {
    pub(super) fn harness_effects(&self, options: &Options) -> HarnessEffects {
        let data = self.data;
        let lineage = self.lineage();
        let amplification = |generation: &Generation| Amplification {
            generation: generation.name.to_owned(),
            margin: data.amplification(generation, &options.controlled).into(),
        };
        // The cells of one model that have equal resources, however those are arranged.
        let peers: Vec<Vec<usize>> = lineage
            .iter()
            .flat_map(|generation| {
                partition(generation.cells.iter().copied(), |cell| {
                    let resources = Cell {
                        topology: Topology::default(),
                        merge: Merge::default(),
                        ..resources(&data.study.cells[cell])
                    };
                    (&data.conditions(cell).model, resources)
                })
            })
            .collect();
        let alike: Vec<Vec<usize>> = peers
            .iter()
            .flat_map(|cells| {
                partition(cells.iter().copied(), |cell| resources(&data.study.cells[cell]))
            })
            .collect();

        let (mut independence, mut tools) = (Vec::new(), Vec::new());
        for cells in &peers {
            for &other in cells.iter().filter(|&&cell| !data.is_independent(cell)) {
                independence.extend(data.nearest(
                    other,
                    cells.iter().copied().filter(|&cell| data.is_independent(cell)),
                ));
            }
        }
        for cells in &alike {
            let count = |cell: &usize| data.conditions(*cell).tools.len();
            let most = cells.iter().map(count).max().filter(|most| *most > 0);
            for &bare in cells.iter().filter(|cell| count(cell) == 0) {
                tools.extend(
                    data.nearest(
                        bare,
                        cells.iter().copied().filter(|cell| Some(count(cell)) == most),
                    ),
                );
            }
        }
        let sensitivity = alike.into_iter().filter(|cells| cells.len() > 1);
        let sensitivity = sensitivity
            .filter_map(|cells| Some(Sensitivity { variance: data.sensitivity(&cells)?, cells }));
        HarnessEffects {
            amplification: lineage.iter().map(amplification).collect(),
            independence_gain: Measure::unless_empty(
                independence,
                "it needs one model in two topologies, with equal resources",
            ),
            tool_dependence: Measure::unless_empty(
                tools,
                "it needs one model with tools and without, with equal resources",
            ),
            sensitivity: Measure::unless_empty(
                sensitivity.collect(),
                "it needs one model in two or more systems, with equal resources",
            ),
        }
    }
}

impl Data<'_> {
    pub(super) fn amplification(
        &self,
        generation: &Generation,
        named: &[usize],
    ) -> Result<Estimate, String> {
        let controlled = self.quality(self.controlled(generation, named)?);
        let elicited = self.qualities(&self.track(generation, Track::MaxElicited)?);
        Ok(self.lead(&elicited, &[controlled]).ok_or("the two tracks share no task")?)
    }

    /// The contrast with the candidate that differs from the baseline in the fewest ways.
    fn nearest(
        &self,
        baseline: usize,
        candidates: impl Iterator<Item = usize>,
    ) -> Option<Contrast> {
        let described = candidates.map(|candidate| (candidate, self.differs(baseline, candidate)));
        let (candidate, differs) = described.min_by_key(|(_, differs)| {
            (differs.len(), differs.iter().any(|differs| differs.setting == "merge"))
        })?;
        Some(Contrast {
            baseline,
            candidate,
            difference: self.gain(candidate, baseline)?.estimate(),
            differs,
        })
    }

    /// The variance is the squared length of the vector of the cells' distances from their mean.
    /// The measured length is off by no more than the length of the noise, which gives the interval.
    fn sensitivity(&self, cells: &[usize]) -> Option<Estimate> {
        let (qualities, count) = (self.qualities(cells), cells.len() as f64);
        let total =
            qualities[1..].iter().fold(qualities[0].clone(), |total, quality| total.plus(quality));
        let centre = total.scaled(1.0 / count);
        let reach = 1.0 - 1.0 / count;
        let (mut squares, mut noise, mut margins) = (0.0, 0.0, 0.0);
        for quality in &qualities {
            let distance =
                self.sample(&Series { range: (-reach, reach), ..quality.minus(&centre) })?;
            squares += distance.mean().powi(2);
            noise += distance.standard_error().powi(2);
            margins += (distance.interval(TAIL).width() / 2.0).powi(2);
        }
        let variance = |length: f64| length.max(0.0).powi(2) / (count - 1.0);
        Some(Estimate {
            mean: (squares - noise).max(0.0) / (count - 1.0),
            low: variance(squares.sqrt() - margins.sqrt()),
            high: variance(squares.sqrt() + margins.sqrt()),
        })
    }
}
