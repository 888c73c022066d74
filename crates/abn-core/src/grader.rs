use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::syntax::{self, is_default, one_or_many};
use crate::{OtherFailures, SandboxConfig, Step, Time};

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
        #[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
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

    /// A shell command exits with 0, in a new sandbox that holds the agent's final state.
    Command {
        /// Run by bash in the working folder, with the answer on stdin. It is not a template.
        run: String,
        /// Files and folders to bring in once the agent has stopped, with the task's hidden files.
        #[serde(default, deserialize_with = "one_or_many")]
        files: Vec<PathBuf>,
        /// More files, each a template over the task's fields and the answer.
        #[serde(default)]
        write: BTreeMap<String, String>,
        /// Where those files go; it is emptied first. By default they join the working folder.
        folder: Option<String>,
        /// Variables, each a template.
        #[serde(default)]
        env: BTreeMap<String, String>,
        /// Where the score is, in place of the exit status: `stdout`, or the first of these files.
        #[serde(default, deserialize_with = "one_or_many")]
        reward: Vec<String>,
        /// The least reward that passes. By default 1.
        threshold: Option<f64>,
        /// Past this, it fails. By default 5m.
        timeout: Option<Time>,
        /// Runs in the agent's own sandbox. Changing it then needs new attempts.
        #[serde(default)]
        in_place: bool,
        /// Replaces keys of the experiment's and the task's `sandbox`.
        #[serde(default)]
        sandbox: Box<SandboxConfig>,
    }

    /// The final state has a file, and it is as the other keys say. Text in them is a template.
    File {
        path: String,
        /// Reads the file as JSON, and checks this part of it, such as `orders.0.status`.
        at: Option<String>,
        equals: Option<Value>,
        contains: Option<String>,
        /// Not a template.
        regex: Option<String>,
        /// A JSON Schema, written in place.
        schema: Option<Value>,
    }

    /// A query on a SQLite file of the final state has the right result.
    Sql {
        path: String,
        /// One `SELECT`. `:name` stands for a field of the task.
        query: String,
        /// A value, a list or a list of rows, in which text is a template. By default the target.
        equals: Option<Value>,
    }

    /// The agent made every required call and no forbidden one.
    ToolCalls {
        #[serde(default, deserialize_with = "one_or_many")]
        required: Vec<CallPattern>,
        /// The required calls must come in the order in which they are written.
        #[serde(default)]
        in_order: bool,
        #[serde(default, deserialize_with = "one_or_many")]
        forbidden: Vec<CallPattern>,
    }

    /// The agent stayed within these limits.
    Transcript {
        max_turns: Option<u64>,
        max_tool_calls: Option<u64>,
        max_output_tokens: Option<u64>,
        max_total_tokens: Option<u64>,
    }

    /// Models find that the reply meets a rubric.
    Judge {
        /// What to look for. It is a template over the task's fields.
        rubric: String,
        /// Names from the experiment's `judges`. By default all of them.
        #[serde(default, deserialize_with = "one_or_many")]
        judges: Vec<String>,
        /// What they see besides the task and the reply.
        #[serde(default, deserialize_with = "one_or_many")]
        sees: Vec<Sight>,
        /// Files of the final state that they see.
        #[serde(default, deserialize_with = "one_or_many")]
        paths: Vec<String>,
        /// Asks for a score from 0 to this, in place of a verdict.
        scale: Option<u32>,
        /// A reference to compare the reply with in both orders, such as `{{ target }}`.
        against: Option<String>,
        /// The least score that passes. By default the top of `scale`, or 0.75 with `against`.
        threshold: Option<f64>,
    }
}

impl Check {
    /// Whether it needs nothing but the answer and the target. The others can use a task's fields.
    pub fn is_of_answer(&self) -> bool {
        !matches!(
            self,
            Self::Command { .. }
                | Self::File { .. }
                | Self::Sql { .. }
                | Self::ToolCalls { .. }
                | Self::Transcript { .. }
                | Self::Judge { .. }
        )
    }
}

/// Some of an agent's tool calls.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CallPattern {
    pub tool: String,
    /// Conditions on the arguments, such as `amount <= 100` or `order == {{ order_id }}`.
    #[serde(default, rename = "where", deserialize_with = "one_or_many")]
    #[serde(skip_serializing_if = "is_default")]
    pub conditions: Vec<String>,
    /// A regular expression that the tool's output matches.
    #[serde(default, skip_serializing_if = "is_default")]
    pub output: Option<String>,
    /// By default a call that failed counts only where it is forbidden.
    #[serde(default, skip_serializing_if = "is_default")]
    pub succeeded: Option<bool>,
    /// Only the calls that no such call came before.
    #[serde(default, skip_serializing_if = "is_default")]
    pub before: Option<Box<CallPattern>>,
    /// Only the calls that come after such a call.
    #[serde(default, skip_serializing_if = "is_default")]
    pub after: Option<Box<CallPattern>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Sight {
    Target,
    Transcript,
}

/// How bad a failure is.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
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
    /// The longest fenced code block, or else the whole reply.
    Code,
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
            "code" => Ok(Self::Code),
            _ => Err(format!("unknown answer `{word}`, expected {EXTRACTIONS}")),
        }
    }
}

const EXTRACTIONS: &str =
    "`number`, `choice`, `json`, `text`, `last-line`, `boxed`, `code` or `{regex: PATTERN}`";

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
    /// That of the most severe grader which failed it.
    #[serde(skip_serializing_if = "is_default")]
    pub category: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub severity: Option<Severity>,
    #[serde(skip_serializing_if = "OtherFailures::is_empty")]
    pub other_failures: OtherFailures,
    #[serde(skip_serializing_if = "is_default")]
    pub dimensions: Vec<(Arc<str>, f64)>,
    /// Left out where one grader of the answer is all there is.
    #[serde(skip_serializing_if = "is_default")]
    pub findings: Vec<Finding>,
    /// For each judge that compared the reply with a reference: its grader's name, and what it
    /// gave the reply when that was shown first, and when second.
    #[serde(skip_serializing_if = "is_default")]
    pub orders: Vec<(String, [Option<f64>; 2])>,
    #[serde(skip_serializing_if = "is_default")]
    pub rating: Option<Box<Rating>>,
}

/// One grader's own result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// Its name, or else its type.
    pub grader: String,
    pub score: f64,
    pub passed: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: String,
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
    pub findings: Vec<Finding>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// The canonical form, shortened if long: `1250` for `$1,250.00`.
    pub text: String,
    /// A hash of the whole canonical form or, where work is graded, of the artifacts. Equal
    /// ballots vote together.
    pub ballot: u64,
    /// The bytes of the reply that it was read from.
    pub span: Range<usize>,
}

impl Answer {
    /// The ballot of an attempt that was graded on its work, but has nothing to vote for.
    pub const BLANK: u64 = 0;
}
