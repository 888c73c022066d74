//! What changed from one generation of a model to the next.

use abn_core::Track;
use abn_stats::{Estimate, TAIL, tidy};
use serde::Serialize;

use super::lineage::{Generation, highest};
use super::{Chronology, Measure};
use crate::assemble::partition;
use crate::data::Data;
use crate::peers::resources;
use crate::picks::{Field, Picker};
use crate::series::Series;
use crate::{Options, Unit};

const NO_SHARED_TASK: &str = "the two share no task";
pub const BIASED: &str = "people's labels show a bias in the judge that could decide this";
/// A ratio of costs must be further than this from 1 to count, as rounding can move it.
pub(super) const ROUNDING: f64 = 1e-6;

#[derive(Clone, Debug, Serialize)]
pub struct Generations {
    /// Each generation against the one before.
    pub successions: Measure<Vec<Succession>>,
    pub chronology: Measure<Chronology>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Succession {
    pub old: String,
    pub new: String,
    pub shift: Shift,
    /// The shift, in words.
    pub sentence: String,
    /// A bias that people's labels show, and that could decide the shift. No shift is then named.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uncorrected_bias: Option<Estimate>,
    /// The best quality of the new less the best of the old.
    pub ceiling: Measure,
    /// The same, on the tasks whose tier is not high-frequency.
    pub beyond_high_frequency: Measure,
    /// At each level that both reach, in steps of 0.05, the new one's C*(q) over the old one's.
    pub cost_ratios: Vec<AtQuality<Estimate>>,
    /// The same for N*(q).
    pub agent_ratios: Vec<AtQuality<Estimate>>,
    /// 1 - C*(new) / C*(old), at the report's levels.
    pub sscr: Vec<AtQuality<Measure>>,
    pub controlled_gain: Measure,
    pub elicited_gain: Measure,
    /// The max-elicited gain less the controlled gain.
    pub excess_gain: Measure,
    /// The controlled gain over the max-elicited gain.
    pub ipr: Measure,
    /// The share of the pairs of cells with equal resources that the new one wins; a tie is half.
    /// The low end counts only the wins that are shown, the high end all but the losses that are.
    pub wins: Measure,
}

#[derive(Clone, Debug, Serialize)]
pub struct AtQuality<T> {
    pub quality: f64,
    pub value: T,
}

/// How the frontier moved.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Shift {
    /// Cheaper at each quality, and a higher ceiling.
    Outward,
    MoreEfficient,
    MoreCapableLessEfficient,
    /// Which is cheaper changes near this quality.
    Crossing {
        quality: f64,
    },
    Worse,
    NotDistinguishable,
}

/// The levels at which a ratio is shown to be below 1, and above it.
pub(super) fn shown(ratios: &[AtQuality<Estimate>]) -> (Vec<f64>, Vec<f64>) {
    let levels = |is: fn(Estimate) -> bool| {
        ratios.iter().filter(|ratio| is(ratio.value)).map(|ratio| ratio.quality).collect()
    };
    (levels(|ratio| ratio.high < 1.0 - ROUNDING), levels(|ratio| ratio.low > 1.0 + ROUNDING))
}

/// Whether a ratio seems to be above 1 at no level.
pub(super) fn never_above(ratios: &[AtQuality<Estimate>]) -> bool {
    ratios.iter().all(|ratio| ratio.value.mean <= 1.0 + ROUNDING)
}

impl Picker<'_> {
    pub(super) fn generations(&self, levels: &[f64], options: &Options) -> Generations {
        let mut lineage = self.lineage();
        let is_baseline = |generation: &Generation| {
            generation
                .cells
                .iter()
                .any(|&cell| Some(&self.cells[cell].cell.system) == options.baseline.as_ref())
        };
        let chronology = self.chronology(&lineage, levels).into();
        let is_dated = lineage.iter().all(|generation| generation.released.is_some())
            && lineage.windows(2).any(|pair| pair[0].released != pair[1].released);
        let order = match lineage.len() {
            0 | 1 => Err("it needs two generations".to_owned()),
            _ if is_dated => Ok(()),
            2 if lineage.iter().any(is_baseline) => {
                lineage.sort_by_key(|generation| !is_baseline(generation));
                Ok(())
            }
            _ => Err(
                "it needs a release date for each generation, or two generations and a baseline"
                    .to_owned(),
            ),
        };
        let succession =
            |pair: &[Generation]| self.succession(&pair[0], &pair[1], levels, &options.controlled);
        Generations {
            successions: order.map(|()| lineage.windows(2).map(succession).collect()).into(),
            chronology,
        }
    }

    pub(super) fn succession(
        &self,
        old: &Generation,
        new: &Generation,
        levels: &[f64],
        named: &[usize],
    ) -> Succession {
        let data = self.data;
        let (before, after) = (self.field(old.name, &old.cells), self.field(new.name, &new.cells));
        let ceiling_on =
            |data: &Data| data.lead(&data.qualities(&new.cells), &data.qualities(&old.cells));
        let ceiling = ceiling_on(data);
        let harder = data.split(|task| {
            Vec::from_iter(task.tier.as_ref().filter(|tier| *tier != "high-frequency").map(|_| ()))
        });
        let sscr = |&quality: &f64| {
            let ratio = self.least_cost_ratio(&after, &before, quality, self.unit);
            let missing = format!("both generations must reach q, with known {}", self.unit);
            AtQuality {
                quality,
                value: Measure::or(ratio.map(|ratio| ratio.map(|ratio| 1.0 - ratio)), missing),
            }
        };
        let cost_ratios = self.ratios(&after, &before, self.unit);
        let [old_best, new_best] = [old, new].map(|side| self.best(side.cells.iter().copied()));
        let top = new_best.and_then(|cell| self.cells[cell].quality);
        let shift = shift(&cost_ratios, ceiling, top.map_or(0.0, |top| top.mean));
        let uncorrected_bias = old_best.zip(new_best).and_then(|(old, new)| match shift {
            Shift::Outward | Shift::MoreEfficient => data.doubt(new, old),
            Shift::Worse => data.doubt(old, new),
            _ => data.doubt(new, old).or_else(|| data.doubt(old, new)),
        });

        let controlled = |generation| {
            let cell = data.controlled(generation, named)?;
            let is_other = |other| data.edition(other) != data.edition(cell);
            if [old, new].iter().any(|side| data.controlled(side, named).is_ok_and(is_other)) {
                return Err("the two ran in different versions of the harness".to_owned());
            }
            Ok(data.quality(cell))
        };
        let elicited = |generation| {
            Ok::<_, String>(data.qualities(&data.track(generation, Track::MaxElicited)?))
        };
        let lead =
            |a: &[Series], b: &[Series]| data.lead(a, b).ok_or_else(|| NO_SHARED_TASK.to_owned());
        let margins = |generation| {
            let controlled = controlled(generation)?;
            Ok::<Vec<_>, String>(
                elicited(generation)?.iter().map(|quality| quality.minus(&controlled)).collect(),
            )
        };
        let controlled_gain = || lead(&[controlled(new)?], &[controlled(old)?]);
        let excess_gain = || lead(&margins(new)?, &margins(old)?);
        let elicited_gain = elicited(new).and_then(|new| lead(&new, &elicited(old)?));
        let ipr = || {
            let gain = controlled(new)?.minus(&controlled(old)?);
            let (is_real, new, old) =
                (!elicited_gain.clone()?.contains(0.0), elicited(new)?, elicited(old)?);
            let whole = highest(&new).zip(highest(&old)).filter(|_| is_real);
            let ratio = whole.and_then(|(new, old)| data.ratio(&gain, &new.minus(old)));
            Ok(ratio
                .ok_or("the max-elicited gain may be zero")?
                .interval(TAIL / (new.len() + old.len() - 1) as f64))
        };
        Succession {
            old: old.name.to_owned(),
            new: new.name.to_owned(),
            shift: uncorrected_bias.map_or(shift, |_| Shift::NotDistinguishable),
            sentence: match uncorrected_bias {
                Some(_) => format!("From {} to {}, {BIASED}.", old.name, new.name),
                None => sentence(old.name, new.name, shift, &cost_ratios, ceiling),
            },
            uncorrected_bias,
            ceiling: Measure::or(ceiling, NO_SHARED_TASK),
            beyond_high_frequency: Measure::or(
                harder.first().and_then(|(_, data)| ceiling_on(data)),
                "the two share no task in a tier other than high-frequency",
            ),
            cost_ratios,
            agent_ratios: self.ratios(&after, &before, Unit::Agents),
            sscr: levels.iter().map(sscr).collect(),
            controlled_gain: controlled_gain().into(),
            excess_gain: excess_gain().into(),
            ipr: ipr().into(),
            elicited_gain: elicited_gain.into(),
            wins: Measure::or(data.wins(old, new), "no cells of the two have equal resources"),
        }
    }

    fn ratios(&self, new: &Field, old: &Field, unit: Unit) -> Vec<AtQuality<Estimate>> {
        let at = |quality| {
            Some(AtQuality { quality, value: self.least_cost_ratio(new, old, quality, unit)? })
        };
        (1..20).filter_map(|step| at(f64::from(step) / 20.0)).collect()
    }
}

impl Data<'_> {
    fn wins(&self, old: &Generation, new: &Generation) -> Option<Estimate> {
        let resources =
            |cell: usize| (self.conditions(cell).track, resources(&self.study.cells[cell]));
        let lead = |cells: Vec<usize>| {
            let (new, old): (Vec<usize>, Vec<usize>) =
                cells.iter().partition(|cell| new.cells.binary_search(cell).is_ok());
            self.lead(&self.qualities(&new), &self.qualities(&old))
        };
        let leads: Vec<Estimate> =
            partition(old.cells.iter().chain(&new.cells).copied(), resources)
                .into_iter()
                .filter_map(lead)
                .collect();
        let share = |points: fn(&Estimate) -> f64| {
            leads.iter().map(points).sum::<f64>() / leads.len() as f64
        };
        (!leads.is_empty()).then(|| Estimate {
            mean: share(
                |lead| {
                    if tidy(1.0 + lead.mean) == 1.0 { 0.5 } else { (lead.mean > 0.0).into() }
                },
            ),
            low: share(|lead| (lead.low > 0.0).into()),
            high: share(|lead| (lead.high >= 0.0).into()),
        })
    }
}

/// `top` is the new generation's best quality.
fn shift(ratios: &[AtQuality<Estimate>], ceiling: Option<Estimate>, top: f64) -> Shift {
    let (cheaper, dearer) = shown(ratios);
    let is_higher = ceiling.is_some_and(|ceiling| ceiling.low > 0.0);
    let is_lower = ceiling.is_some_and(|ceiling| ceiling.high < 0.0);
    let neighbours = cheaper.iter().flat_map(|a| dearer.iter().map(move |b| (a, b)));
    if let Some((a, b)) = neighbours.min_by(|x, y| (x.0 - x.1).abs().total_cmp(&(y.0 - y.1).abs()))
    {
        return Shift::Crossing { quality: (a + b) / 2.0 };
    }
    let (is_cheaper, is_dearer) = (!cheaper.is_empty(), !dearer.is_empty());
    if is_cheaper && is_lower {
        Shift::Crossing { quality: top }
    } else if is_cheaper && never_above(ratios) {
        if is_higher { Shift::Outward } else { Shift::MoreEfficient }
    } else if is_dearer && is_higher {
        Shift::MoreCapableLessEfficient
    } else if is_lower || (is_dearer && ceiling.is_some_and(|ceiling| ceiling.mean <= 0.0)) {
        Shift::Worse
    } else {
        Shift::NotDistinguishable
    }
}

fn sentence(
    old: &str,
    new: &str,
    shift: Shift,
    ratios: &[AtQuality<Estimate>],
    ceiling: Option<Estimate>,
) -> String {
    let verdict = match shift {
        Shift::Outward => "the frontier moved outward".to_owned(),
        Shift::MoreEfficient => "the newer is more efficient only".to_owned(),
        Shift::MoreCapableLessEfficient => {
            "the newer is more capable but less efficient".to_owned()
        }
        Shift::Crossing { quality } => {
            format!("the frontiers cross near a quality of {quality:.2}")
        }
        Shift::Worse => "the newer is worse".to_owned(),
        Shift::NotDistinguishable => {
            "the frontiers are not yet distinguishable as a whole".to_owned()
        }
    };
    let (cheaper, dearer) = shown(ratios);
    let costs: Vec<String> = [("cheaper", cheaper), ("dearer", dearer)]
        .iter()
        .filter_map(|(word, levels)| Some(format!("{word} at {}", span(levels)?)))
        .collect();
    let costs = if costs.is_empty() {
        "not shown to differ in cost".to_owned()
    } else {
        costs.join(" and ")
    };
    let ceiling = match ceiling {
        Some(ceiling) if ceiling.low > 0.0 => "is higher",
        Some(ceiling) if ceiling.high < 0.0 => "is lower",
        _ => "is not shown to differ",
    };
    format!("From {old} to {new}, {verdict}. {new} is {costs}, and its ceiling {ceiling}.")
}

/// Ascending levels, in words.
pub(super) fn span(levels: &[f64]) -> Option<String> {
    Some(match levels {
        [only] => format!("a quality of {only}"),
        _ => format!("{} levels from {} to {}", levels.len(), levels.first()?, levels.last()?),
    })
}
