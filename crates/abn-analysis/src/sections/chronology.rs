//! The cost of a quality, against the date of release.

use abn_stats::{Estimate, slope};
use jiff::civil::Date;
use serde::Serialize;

use super::lineage::Generation;
use super::{AtQuality, Least, Measure};
use crate::Unit;
use crate::picks::Picker;

#[derive(Clone, Debug, Serialize)]
pub struct Chronology {
    /// The dated generations, from the oldest.
    pub releases: Vec<Release>,
    /// The days in which C*(q) halves. Negative if it doubles.
    pub halving_days: Vec<AtQuality<Measure>>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Release {
    pub generation: String,
    pub released: Date,
    /// Its best quality.
    pub ceiling: Estimate,
    /// C*(q), N*(q) and T*(q) at each level. Their `system` is the generation.
    pub cost: Vec<Least>,
    pub agents: Vec<Least>,
    pub seconds: Vec<Least>,
}

impl Picker<'_> {
    pub(super) fn chronology(
        &self,
        lineage: &[Generation],
        levels: &[f64],
    ) -> Result<Chronology, String> {
        let releases: Vec<Release> =
            lineage.iter().filter_map(|generation| self.release(generation, levels)).collect();
        if releases.len() < 2 {
            return Err("it needs two generations with a release date".to_owned());
        }
        let halving =
            |(index, &quality)| AtQuality { quality, value: halving_days(&releases, index).into() };
        Ok(Chronology { halving_days: levels.iter().enumerate().map(halving).collect(), releases })
    }

    fn release(&self, generation: &Generation, levels: &[f64]) -> Option<Release> {
        let released = generation.released?;
        let field = self.field(generation.name, &generation.cells);
        let least = |unit| levels.iter().map(|&level| self.least(&field, level, unit)).collect();
        Some(Release {
            generation: generation.name.to_owned(),
            released,
            ceiling: field.ceiling(),
            cost: least(self.unit),
            agents: least(Unit::Agents),
            seconds: least(Unit::Seconds),
        })
    }
}

/// From the generations whose C*(q) is bounded on both sides.
fn halving_days(releases: &[Release], level: usize) -> Result<Estimate, String> {
    let point = |release: &Release| {
        let cce = &release.cost[level].cce;
        let cost = Estimate {
            mean: cce.min_cost?,
            low: cce.low.filter(|low| *low > 0.0)?,
            high: cce.high?,
        };
        let days = release.released.duration_since(releases[0].released).as_secs_f64() / 86_400.0;
        Some((days, cost.map(f64::log2)))
    };
    let points: Vec<_> = releases.iter().filter_map(point).collect();
    let slope = slope(&points)
        .ok_or("it needs two dates on which the quality is assured, at a known cost")?;
    match slope.contains(0.0) {
        true => Err("the cost is not shown to change over time".to_owned()),
        false => Ok(slope.map(|slope| -1.0 / slope)),
    }
}
