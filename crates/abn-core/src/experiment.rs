use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::syntax::{is_default, one_or_many};
use crate::{Cell, Extraction, Grader, Grid, Model, Problem, TaskFile, Track, Usd};

/// An abn experiment: tasks, the systems that attempt them, and the resources to vary.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Experiment {
    /// Runs under one name share their spending cap.
    pub name: String,
    #[serde(deserialize_with = "one_or_many")]
    pub tasks: Vec<TaskFile>,
    /// Where in a reply the answer is. By default the first grader decides.
    #[serde(default, skip_serializing_if = "is_default")]
    pub answer: Option<Extraction>,
    #[serde(default, deserialize_with = "one_or_many")]
    pub graders: Vec<Grader>,
    pub systems: BTreeMap<String, System>,
    #[serde(default)]
    pub grid: Grid,
    /// Dollars for the whole experiment, across resumed runs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_cost: Option<Usd>,
    /// Sets the order of work, the tie-breaks and the resampling.
    #[serde(default)]
    pub seed: u64,
}

/// A model in a harness.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct System {
    pub model: Model,
    #[serde(default)]
    pub harness: Harness,
    /// Replaces keys of the experiment's grid for this system.
    #[serde(default)]
    pub grid: Grid,
    /// Whether it runs under the standard conditions or its own best ones.
    #[serde(default, skip_serializing_if = "is_default")]
    pub track: Option<Track>,
    /// Its model's generation. By default each model is its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub generation: Option<String>,
    /// The day its model came out, such as 2026-08-31.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Option<String>")]
    pub released: Option<jiff::civil::Date>,
}

/// All that surrounds the model. By default the input goes to it as it is, once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Harness {
    /// A system prompt, sent before the task's own messages.
    #[serde(skip_serializing_if = "is_default")]
    pub system: Option<String>,
    /// Wraps the task's last user message, which stands where `{{input}}` does.
    #[serde(skip_serializing_if = "is_default")]
    pub prompt: Option<String>,
    /// Change it to stop old attempts from being reused.
    #[serde(skip_serializing_if = "is_default")]
    pub version: Option<String>,
}

impl Harness {
    /// The user message that the model gets for `input`.
    pub fn wrap(&self, input: &str) -> String {
        match &self.prompt {
            Some(prompt) => prompt
                .replace("{{ input }}", "{{input}}")
                .replace("{{input}}", input),
            None => input.to_owned(),
        }
    }

    fn check(&self) -> Result<(), Problem> {
        if self.wrap("a") == self.wrap("b") {
            let cause = "the prompt leaves out the task";
            return Err(Problem::new(
                "prompt",
                cause,
                "put `{{input}}` where the task should go",
            ));
        }
        Ok(())
    }
}

impl Experiment {
    /// Finds every kind of mistake that shows without reading another file.
    pub fn check(&self) -> Result<(), Problem> {
        if self.name.trim().is_empty() {
            return Err(Problem::new(
                "name",
                "the name is empty",
                "give the experiment a name",
            ));
        }
        if self.tasks.is_empty() {
            return Err(Problem::new(
                "tasks",
                "there are no tasks",
                "add `- file: tasks.jsonl`",
            ));
        }
        if let Some(file) = self
            .tasks
            .iter()
            .find(|file| self.graders_of(file).is_empty())
        {
            let cause = format!("nothing grades the tasks of {}", file.file.display());
            return Err(Problem::new(
                "graders",
                cause,
                "add `graders: [{type: exact}]` or another type",
            ));
        }
        if self.systems.is_empty() {
            return Err(Problem::new(
                "systems",
                "there are no systems",
                "add one with a `model`",
            ));
        }
        for (name, system) in &self.systems {
            system
                .model
                .check()
                .map_err(|problem| problem.under(&["systems", name, "model"]))?;
            system
                .harness
                .check()
                .map_err(|problem| problem.under(&["systems", name, "harness"]))?;
            self.cells_of(name)?;
        }
        Ok(())
    }

    pub fn graders_of<'a>(&'a self, file: &'a TaskFile) -> &'a [Grader] {
        if file.graders.is_empty() {
            &self.graders
        } else {
            &file.graders
        }
    }

    pub fn grid_of(&self, system: &str) -> Grid {
        self.systems[system].grid.or(&self.grid)
    }

    pub fn cells_of(&self, system: &str) -> Result<Vec<Cell>, Problem> {
        self.grid_of(system).cells(system).map_err(|problem| {
            let own = serde_json::json!(self.systems[system].grid);
            match own.get(&problem.path[0]) {
                Some(_) => problem.under(&["systems", system, "grid"]),
                None => problem.under(&["grid"]),
            }
        })
    }
}
