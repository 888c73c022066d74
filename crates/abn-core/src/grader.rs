use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A check of the extracted answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Grader {
    Numeric {},
}

/// Where in a reply the answer is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Extraction {
    Number,
}

/// What was found in one reply, and what it is worth.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Grade {
    pub answer: Option<Answer>,
    /// From 0 to 1.
    pub score: f64,
    pub passed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Answer {
    /// The canonical form, shortened if long: `1250` for `$1,250.00`.
    pub text: String,
    /// A hash of the whole canonical form. Equal ballots vote together and have equal grades.
    pub ballot: u64,
    /// The bytes of the reply that it was read from.
    pub span: Range<usize>,
}
