use std::ops::Range;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Step;
use crate::syntax::{self, is_default};

/// Declares [`Grader`], [`Check`] and the flat form in which a file holds the two. With serde's
/// `flatten`, neither the error for a misspelt key nor the schema would know all the keys.
macro_rules! graders {
    (common $common:tt $($(#[$doc:meta])* $kind:ident $own:tt)*) => {
        graders!(@declare $common $($(#[$doc])* $kind $own $common)*);
    };
    (@declare { $($(#[doc = $about:literal])* $key:ident: $key_type:ty,)* } $(
        $(#[$doc:meta])* $kind:ident
        { $($(#[doc = $own_doc:literal])* $(#[serde $own_serde:tt])? $own:ident: $own_type:ty,)* }
        { $($(#[$shared_doc:meta])* $shared:ident: $shared_type:ty,)* }
    )*) => {
        /// A check, and how it counts.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(from = "Written", into = "Written")]
        pub struct Grader {
            pub check: Check,
            $($(#[doc = $about])* pub $key: $key_type,)*
        }

        /// A grader's `type`, with the keys that belong to it.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Check {
            $($(#[$doc])* $kind { $($(#[doc = $own_doc])* $own: $own_type,)* },)*
        }

        #[derive(Serialize, Deserialize, JsonSchema)]
        #[serde(tag = "type", rename_all = "kebab-case", deny_unknown_fields)]
        #[schemars(inline)]
        enum Written {
            $($(#[$doc])* $kind {
                $($(#[doc = $own_doc])* $(#[serde $own_serde])?
                #[serde(skip_serializing_if = "is_default")]
                $own: $own_type,)*
                $($(#[$shared_doc])*
                #[serde(default, skip_serializing_if = "is_default")]
                $shared: $shared_type,)*
            },)*
        }

        impl From<Check> for Grader {
            fn from(check: Check) -> Self {
                Self { check, $($key: Default::default(),)* }
            }
        }

        impl From<Written> for Grader {
            fn from(written: Written) -> Self {
                match written {
                    $(Written::$kind { $($own,)* $($shared,)* } => {
                        Self { check: Check::$kind { $($own,)* }, $($shared,)* }
                    })*
                }
            }
        }

        impl From<Grader> for Written {
            fn from(grader: Grader) -> Self {
                match grader.check {
                    $(Check::$kind { $($own,)* } => {
                        Self::$kind { $($own,)* $($shared: grader.$shared,)* }
                    })*
                }
            }
        }
    };
}

graders! {
    common {
        /// A label for this grader.
        name: Option<String>,
        /// Its share of the score. Once any grader has a weight, there is partial credit.
        weight: Option<f64>,
        /// If it fails, the score is 0 whatever the weights.
        must_pass: bool,
        /// Passes when the check fails. A reply without an answer still fails.
        not: bool,
        /// The side of quality that it measures, such as `correct` or `complete`.
        dimension: Option<String>,
        /// The failure category when it fails.
        category: Option<String>,
        /// Of several failures, the most severe gives the category.
        severity: Option<Severity>,
    }

    /// The answer is the target.
    Exact {
        /// Stands in for every task's target.
        value: Option<Value>,
        #[serde(default)]
        ignore_case: bool,
    }

    /// The answer contains the target.
    Contains {
        /// Stands in for every task's target.
        value: Option<Value>,
        #[serde(default)]
        ignore_case: bool,
        /// Does not find `no` in `know`.
        #[serde(default)]
        whole_words: bool,
    }

    /// A regular expression matches somewhere in the answer.
    Regex {
        pattern: String,
        #[serde(default)]
        ignore_case: bool,
    }

    /// The answer is the right one of the choices A, B, C and so on.
    Choice {}

    /// The answer is a number equal to the target, or within either tolerance of it.
    Numeric {
        /// The largest difference that passes.
        #[serde(default)]
        tolerance: f64,
        /// The largest difference that passes, as a share of the target.
        #[serde(default)]
        relative_tolerance: f64,
    }

    /// The answer is JSON that fits a schema, equals the target, or both.
    Json {
        /// A JSON Schema, written in place.
        schema: Option<Value>,
        /// Whether it must equal the target. By default it must, unless there is only a schema.
        equals: Option<bool>,
    }

    /// The answer is mathematically the same as the target, in LaTeX or plain notation.
    Math {}
}

/// How bad a failure is.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    Low,
    Medium,
    High,
    Critical,
}

/// Where in a reply the answer is.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Extraction {
    /// The number marked as the answer, or else the last one.
    Number,
    /// The letter of a choice.
    Choice,
    /// A JSON value.
    Json,
    /// The whole reply.
    Text,
    /// The last line that is not blank.
    LastLine,
    /// The contents of the last `\boxed{}`.
    Boxed,
    /// What a regular expression captures in its last match.
    Regex(String),
}

impl std::str::FromStr for Extraction {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        match word {
            "number" => Ok(Self::Number),
            "choice" => Ok(Self::Choice),
            "json" => Ok(Self::Json),
            "text" => Ok(Self::Text),
            "last-line" => Ok(Self::LastLine),
            "boxed" => Ok(Self::Boxed),
            _ => Err(format!("unknown answer `{word}`, expected {EXTRACTIONS}")),
        }
    }
}

const EXTRACTIONS: &str =
    "`number`, `choice`, `json`, `text`, `last-line`, `boxed` or `{regex: PATTERN}`";

impl<'de> Deserialize<'de> for Extraction {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Long {
            regex: String,
        }
        syntax::short_or_long(deserializer, EXTRACTIONS, |long: Long| Self::Regex(long.regex))
    }
}

/// What was found in one reply, and what it is worth.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Grade {
    pub answer: Option<Answer>,
    /// From 0 to 1.
    pub score: f64,
    pub passed: bool,
    /// That of the grader which failed it.
    #[serde(skip_serializing_if = "is_default")]
    pub category: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub dimensions: Vec<(Arc<str>, f64)>,
    #[serde(skip_serializing_if = "is_default")]
    pub rating: Option<Box<Rating>>,
}

/// What the verifier made of an attempt, and what that cost.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rating {
    /// From 0 to 1.
    pub score: f64,
    /// How many commands and judges ran.
    pub checks: u64,
    pub seconds: f64,
    /// Each judge's account and call.
    pub calls: Vec<(String, Step)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// The canonical form, shortened if long: `1250` for `$1,250.00`.
    pub text: String,
    /// A hash of the whole canonical form. Equal ballots vote together and have equal grades.
    pub ballot: u64,
    /// The bytes of the reply that it was read from.
    pub span: Range<usize>,
}
