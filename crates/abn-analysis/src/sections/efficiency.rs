//! The least of each resource that reaches a quality.

use abn_stats::normal_quantile;
use serde::Serialize;

use super::spread::NO_REPEATS;
use crate::picks::{Entry, Field, Picker};
use crate::{Cce, Unit};

#[derive(Clone, Debug, Serialize)]
pub struct Efficiency {
    /// C*(q) of each system in every unit that some cell has. In agents it is N*(q), whose
    /// efficiency is AE(q); in seconds it is T*(q).
    pub least: Vec<Least>,
    /// The r of `reliable`.
    pub reliability: f64,
    /// CCE(q, r): among the cells where a run of one trial a task reaches q with a chance of r.
    pub reliable: Vec<Cce>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Least {
    #[serde(flatten)]
    pub cce: Cce,
    /// What its cell costs in the report's unit.
    pub cost: Option<f64>,
}

impl Picker<'_> {
    pub(super) fn efficiency(
        &self,
        fields: &[Field],
        levels: &[f64],
        reliability: f64,
    ) -> Efficiency {
        let is_known = |unit: &Unit| self.cells.iter().any(|cell| cell.costs.contains_key(unit));
        // T*(q) is listed even where it is unknown, so that it says what is missing.
        let units: Vec<Unit> =
            Unit::ALL.into_iter().filter(|unit| *unit == Unit::Seconds || is_known(unit)).collect();
        let (mut least, mut reliable) = (Vec::new(), Vec::new());
        for field in fields {
            let handicapped = self.handicapped(field, reliability);
            for &level in levels {
                least.extend(units.iter().map(|&unit| self.least(field, level, unit)));
                reliable.push(match &handicapped {
                    Some(field) => self.least_cost(field, level, self.unit),
                    None => Cce {
                        system: field.name.clone(),
                        quality: level,
                        unit: self.unit,
                        missing: Some(NO_REPEATS.to_owned()),
                        ..Cce::default()
                    },
                });
            }
        }
        Efficiency { least, reliability, reliable }
    }

    pub(super) fn least(&self, field: &Field, level: f64, unit: Unit) -> Least {
        let cce = self.least_cost(field, level, unit);
        Least { cost: cce.cell.and_then(|cell| self.cells[cell].cost).map(|cost| cost.mean), cce }
    }

    /// A run's quality is taken to be normal, so it reaches a level reliably if its mean is some
    /// standard deviations above it.
    fn handicapped(&self, field: &Field, reliability: f64) -> Option<Field> {
        let z = normal_quantile(reliability.clamp(1e-9, 1.0 - 1e-9));
        let entry = |entry: &Entry| {
            let variances = self.data.variances(entry.cell)?;
            Some(Entry {
                handicap: z * (variances.mean()? / variances.points.len() as f64).sqrt(),
                ..*entry
            })
        };
        Some(Field {
            entries: field.entries.iter().map(entry).collect::<Option<_>>()?,
            ..field.clone()
        })
    }
}
