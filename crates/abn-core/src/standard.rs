//! The standard harness. A version is frozen for good: to change anything, add the next one.

use std::str::FromStr;

use schemars::{Schema, SchemaGenerator, json_schema};
use serde::Deserializer;

use crate::syntax::short_or_long;
use crate::{BuiltIn, Compaction, Experiment, Harness, Problem, State, System, ToolSpec};

/// Each version, followed by its variants, which differ from it in one respect.
pub const STANDARD_HARNESSES: [&str; 5] = [
    "standard-1",
    "standard-1/no-tools",
    "standard-1/no-prompt",
    "standard-1/careful",
    "standard-1/stateless",
];

const SYSTEM: &str = "Do the task that you are given. Nobody can answer questions, \
    and your first reply without a tool call is final.";
const CAREFUL: &str = "{{input}}\n\nMake a plan before you start, and check your result in a second way before you finish.";

impl FromStr for Harness {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let first = Self {
            system: Some(SYSTEM.to_owned()),
            tools: vec![ToolSpec::BuiltIn(BuiltIn::Bash)],
            max_turns: Some(10_000),
            tool_timeout: "1m".parse().ok(),
            context_limit: Some(100_000),
            compaction: Compaction::Trim,
            version: Some(name.to_owned()),
            ..Self::default()
        };
        match name {
            "standard-1" => Ok(first),
            "standard-1/no-tools" => Ok(Self { tools: Vec::new(), ..first }),
            "standard-1/no-prompt" => Ok(Self { system: None, ..first }),
            "standard-1/careful" => Ok(Self { prompt: Some(CAREFUL.to_owned()), ..first }),
            "standard-1/stateless" => Ok(Self { state: State::Stateless, ..first }),
            _ => Err(format!(
                "unknown harness `{name}`, expected `{}`",
                STANDARD_HARNESSES.join("`, `")
            )),
        }
    }
}

impl Experiment {
    /// Results are labelled by version, so no other harness may pass for a standard one. This holds
    /// of the systems as they are written: an ablation's arms keep the version that they depart from.
    pub fn check_versions(&self) -> Result<(), Problem> {
        for (system, System { harness, .. }) in &self.systems {
            let name = harness.version.as_deref().unwrap_or_default();
            if name.parse::<Harness>().is_ok_and(|standard| standard != *harness) {
                let cause = format!("`{name}` names a standard harness, and this is not it");
                let fix = format!("write `harness: {name}`, or give your own another version");
                let problem = Problem::new("version", cause, fix);
                return Err(problem.under(&["systems", system, "harness"]));
            }
        }
        Ok(())
    }
}

pub(crate) fn harness<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Harness, D::Error> {
    short_or_long(deserializer, "a standard harness's name, or a mapping", |own: Harness| own)
}

pub(crate) fn harness_schema(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({"anyOf": [{"enum": STANDARD_HARNESSES}, generator.subschema_for::<Harness>()]})
}
