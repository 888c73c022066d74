//! The declaration of a task file's ugly twins.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Grader;
use crate::syntax::{is_default, maybe_many, one_or_many};

/// Variants of a file's tasks, with ugly inputs and tool results.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Perturb {
    /// By default all.
    #[serde(deserialize_with = "one_or_many", skip_serializing_if = "is_default")]
    pub kinds: Vec<Perturbation>,
    /// The most variants of each kind. By default 200. A larger number keeps those of a smaller.
    #[serde(skip_serializing_if = "is_default")]
    pub cases: Option<usize>,
    /// Picks other variants.
    #[serde(skip_serializing_if = "is_default")]
    pub seed: u64,
    /// The tokens that `long-context` pads to. By default 2000, 8000 and 32000.
    #[serde(deserialize_with = "one_or_many", skip_serializing_if = "is_default")]
    pub lengths: Vec<u64>,
    /// The fields that the answer depends on, which are never removed or contradicted.
    #[serde(deserialize_with = "maybe_many", skip_serializing_if = "is_default")]
    pub keep: Option<Vec<String>>,
    /// An answer that is right besides the target, where a field was removed or contradicted.
    #[serde(skip_serializing_if = "is_default")]
    pub fallback: Option<Value>,
    /// Replace the file's graders, where a field was removed or contradicted.
    #[serde(deserialize_with = "one_or_many", skip_serializing_if = "is_default")]
    pub graders: Vec<Grader>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Perturbation {
    MissingField,
    DuplicatedEvent,
    ReversedOrder,
    RenamedField,
    RetypedField,
    RepeatedRequest,
    ContradictoryData,
    LongContext,
}

impl Perturb {
    pub fn kinds(&self) -> impl Iterator<Item = Perturbation> {
        let is_wanted = |kind: &Perturbation| self.kinds.is_empty() || self.kinds.contains(kind);
        Perturbation::ALL.into_iter().filter(is_wanted)
    }
}

impl Perturbation {
    pub const ALL: [Self; 8] = [
        Self::MissingField,
        Self::DuplicatedEvent,
        Self::ReversedOrder,
        Self::RenamedField,
        Self::RetypedField,
        Self::RepeatedRequest,
        Self::ContradictoryData,
        Self::LongContext,
    ];

    /// Whether it may put the twin's target out of reach.
    pub fn is_lossy(self) -> bool {
        matches!(self, Self::MissingField | Self::ContradictoryData)
    }
}

impl fmt::Display for Perturbation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
