//! The measures that a report holds on request.

mod chronology;
mod claims;
mod common;
mod cutoff;
mod efficiency;
mod generations;
mod harness;
mod history;
mod lineage;
mod progress;
mod quarantine;
mod scaling;
mod selection;
mod spread;
mod success;
mod usage;
mod variants;

use abn_stats::Estimate;
use serde::Serialize;

pub use chronology::*;
pub use claims::*;
pub use common::SetAside;
pub use cutoff::*;
pub use efficiency::*;
pub use generations::*;
pub use harness::*;
pub use history::*;
pub use progress::*;
pub use quarantine::*;
pub use scaling::*;
pub use selection::*;
pub use spread::*;
pub use success::*;
pub use usage::*;
pub use variants::*;

use crate::picks::{Field, Picker};
use crate::{Finding, Options, Section};

/// Each is `None`, and absent from JSON, unless it was asked for or, for the last three, unless the
/// data has any.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Sections {
    /// Whether to show each cell's `frontiers`, which every report holds.
    #[serde(skip)]
    pub pareto: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spread: Option<Vec<Spread>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dimensions: Option<Vec<Dimensions>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub success: Option<Success>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Vec<Usage>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub efficiency: Option<Efficiency>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scaling: Option<Scaling>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub harness: Option<HarnessEffects>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generations: Option<Generations>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claims: Option<Vec<Claim>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selection: Option<Measure<Vec<Selection>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cutoff: Option<Vec<Cutoff>>,
    /// These two are never in a slice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variants: Option<Variants>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quarantine: Option<Quarantined>,
}

/// A result, or what the data lacks for it. In JSON the second is `{"missing": "..."}`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Measure<T = Estimate> {
    Known(T),
    Missing { missing: String },
}

impl<T> Measure<T> {
    pub fn known(&self) -> Option<&T> {
        self.result().ok()
    }

    pub fn result(&self) -> Result<&T, String> {
        match self {
            Self::Known(value) => Ok(value),
            Self::Missing { missing } => Err(missing.clone()),
        }
    }

    fn or(value: Option<T>, missing: impl Into<String>) -> Self {
        value.ok_or_else(|| missing.into()).into()
    }
}

impl<T> Measure<Vec<T>> {
    fn unless_empty(items: Vec<T>, missing: &str) -> Self {
        Self::or((!items.is_empty()).then_some(items), missing)
    }
}

impl<T> From<Result<T, String>> for Measure<T> {
    fn from(result: Result<T, String>) -> Self {
        result.map_or_else(|missing| Self::Missing { missing }, Self::Known)
    }
}

impl Picker<'_> {
    pub(crate) fn sections(
        &self,
        fields: &[Field],
        levels: &[f64],
        finding: Option<&Finding>,
        options: &Options,
    ) -> Sections {
        let wants = |section| {
            options.sections.contains(&section) || options.sections.contains(&Section::All)
        };
        let data = self.data;
        let scaling = (wants(Section::Scaling) || wants(Section::Claims))
            .then(|| self.scaling(options.least_gain));
        let generations = (wants(Section::Generations) || wants(Section::Claims))
            .then(|| self.generations(levels, options));
        let evidence =
            scaling.as_ref().zip(generations.as_ref()).filter(|_| wants(Section::Claims));
        let has_groups = || data.study.tasks.iter().any(|task| task.group.is_some());
        let selects =
            options.sections.contains(&Section::Selection) || (wants(Section::All) && has_groups());
        Sections {
            selection: selects.then(|| self.selection(options.least_gain)),
            pareto: wants(Section::Pareto),
            spread: wants(Section::Spread)
                .then(|| self.scored().map(|cell| data.spread(cell)).collect()),
            dimensions: wants(Section::Dimensions)
                .then(|| self.scored().map(|cell| data.dimensions(cell)).collect()),
            success: wants(Section::Success).then(|| self.success(&options.failure_prices)),
            usage: wants(Section::Usage)
                .then(|| self.scored().map(|cell| data.usage(cell)).collect()),
            efficiency: wants(Section::Efficiency)
                .then(|| self.efficiency(fields, levels, options.reliability)),
            harness: wants(Section::Harness).then(|| self.harness_effects(options)),
            claims: evidence
                .map(|(scaling, generations)| self.claims(scaling, generations, finding)),
            scaling: scaling.filter(|_| wants(Section::Scaling)),
            generations: generations.filter(|_| wants(Section::Generations)),
            cutoff: data.cutoffs(),
            variants: None,
            quarantine: None,
        }
    }

    fn unknown_cost(&self) -> String {
        format!("the {} are unknown", self.unit)
    }
}
