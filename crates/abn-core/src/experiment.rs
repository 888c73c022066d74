use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::syntax::{is_default, one_or_many};
use crate::{
    Ablate, Cell, Extraction, Grader, Grid, Harness, Merge, Model, Problem, SandboxConfig,
    SandboxKind, TaskFile, Topology, Track, Usd,
};

const MAX_CELLS_IN_ALL: usize = 100_000;

/// An abn experiment: tasks, the systems that attempt them, and the resources to vary.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Experiment {
    /// Runs under one name share their spending cap.
    pub name: String,
    #[serde(deserialize_with = "one_or_many")]
    pub tasks: Vec<TaskFile>,
    /// Where in a reply the answer is. By default it follows from the graders.
    #[serde(default, skip_serializing_if = "is_default")]
    pub answer: Option<Extraction>,
    #[serde(default, deserialize_with = "one_or_many")]
    pub graders: Vec<Grader>,
    /// The files and folders that agents vote on, where their work is graded. By default all.
    #[serde(default, deserialize_with = "one_or_many", skip_serializing_if = "is_default")]
    pub artifacts: Vec<String>,
    /// Rates attempts for `merge: best`. It sees neither targets nor the graders' files.
    #[serde(default, deserialize_with = "one_or_many", skip_serializing_if = "is_default")]
    pub verifier: Vec<Grader>,
    /// The models that `judge` graders ask, by name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub judges: BTreeMap<String, Model>,
    /// Where agents' and graders' commands run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sandbox: SandboxConfig,
    pub systems: BTreeMap<String, System>,
    /// Harness factors to switch on and off, for `abn ablate`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ablate: Option<Ablate>,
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
    /// What surrounds the model, or the name of a standard harness such as `standard-1`.
    #[serde(default, deserialize_with = "crate::standard::harness")]
    #[schemars(schema_with = "crate::standard::harness_schema")]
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
    /// The last day that its model's training data may be from. Scores are split at it.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Option<String>")]
    pub cutoff: Option<jiff::civil::Date>,
}

/// A model in one role.
pub struct Cast<'a> {
    /// What its calls are billed under: a system's name, or the like for a user or a judge.
    pub account: String,
    pub model: &'a Model,
    /// Where it is in the experiment file.
    pub path: Vec<&'a str>,
}

impl Experiment {
    /// Finds every kind of mistake that shows without reading another file.
    pub fn check(&self) -> Result<(), Problem> {
        if self.name.trim().is_empty() {
            return Err(Problem::new("name", "the name is empty", "give the experiment a name"));
        }
        if self.tasks.is_empty() {
            return Err(Problem::new("tasks", "there are no tasks", "add `- file: tasks.jsonl`"));
        }
        if self.systems.is_empty() {
            return Err(Problem::new("systems", "there are no systems", "add one with a `model`"));
        }
        check_layer(&self.sandbox)?;
        for (place, file) in self.tasks.iter().enumerate() {
            check_layer(&file.sandbox)
                .map_err(|problem| problem.under(&["tasks", &place.to_string()]))?;
        }
        for Cast { model, path, .. } in self.cast() {
            if model.batch && path.len() != 3 {
                return Err(Problem::new(
                    "batch",
                    "only a system's own calls go in batches",
                    "remove `batch`",
                )
                .under(&path));
            }
            model.check().map_err(|problem| problem.under(&path))?;
        }
        let mut cells = 0;
        for (name, system) in &self.systems {
            system
                .harness
                .check(&system.model)
                .map_err(|problem| problem.under(&["systems", name, "harness"]))?;
            cells += self.cells_of(name)?.len();
            if cells > MAX_CELLS_IN_ALL {
                let cause = format!("the systems are past the limit of {MAX_CELLS_IN_ALL} cells");
                return Err(Problem::new("systems", cause, "split them over several experiments"));
            }
        }
        Ok(())
    }

    /// Every model that the experiment may call.
    pub fn cast(&self) -> impl Iterator<Item = Cast<'_>> {
        let systems = self.systems.iter().flat_map(|(name, system)| {
            let own = Cast {
                account: name.clone(),
                model: &system.model,
                path: vec!["systems", name, "model"],
            };
            let user = system.harness.user.as_ref().map(|user| Cast {
                account: Self::user_account(name),
                model: &user.model,
                path: vec!["systems", name, "harness", "user", "model"],
            });
            [own].into_iter().chain(user)
        });
        let judges = self.judges.iter();
        systems.chain(judges.map(|(name, model)| Cast {
            account: Self::judge_account(name),
            model,
            path: vec!["judges", name],
        }))
    }

    pub fn user_account(system: &str) -> String {
        format!("{system} (simulated user)")
    }

    pub fn judge_account(judge: &str) -> String {
        format!("{judge} (judge)")
    }

    pub fn graders_of<'a>(&'a self, file: &'a TaskFile) -> &'a [Grader] {
        if file.graders.is_empty() { &self.graders } else { &file.graders }
    }

    pub fn grid_of(&self, system: &str) -> Grid {
        self.systems[system].grid.or(&self.grid)
    }

    pub fn cells_of(&self, system: &str) -> Result<Vec<Cell>, Problem> {
        let (grid, System { model, harness, .. }) = (self.grid_of(system), &self.systems[system]);
        // A lead can write a better answer, but it can only choose among states.
        let lead = if harness.needs_sandbox() { Merge::Vote } else { Merge::Synthesis };
        let cells = grid.cells(system, lead).and_then(|cells| {
            if grid.merge == Some(Merge::Best) && self.verifier.is_empty() {
                let fix =
                    "add a `verifier` at the top level, such as `{type: command, run: ./test.sh}`";
                return Err(Problem::new("merge", "nothing says which attempt is best", fix));
            }
            if model.batch
                && cells.iter().any(|cell| {
                    cell.merge == Merge::Synthesis || cell.topology != Topology::Independent
                })
            {
                let key = if grid.merge == Some(Merge::Synthesis) { "merge" } else { "topology" };
                return Err(Problem::new(
                    key,
                    "a batch API serves only attempts of a single call",
                    "remove the model's `batch`",
                ));
            }
            Ok(cells)
        });
        cells.map_err(|problem| {
            let own = serde_json::json!(self.systems[system].grid);
            match own.get(&problem.path[0]) {
                Some(_) => problem.under(&["systems", system, "grid"]),
                None => problem.under(&["grid"]),
            }
        })
    }
}

/// An experiment may choose the engine and leave the images to its tasks.
fn check_layer(sandbox: &SandboxConfig) -> Result<(), Problem> {
    let kind =
        sandbox.kind.filter(|kind| !matches!(kind, SandboxKind::Docker | SandboxKind::Podman));
    SandboxConfig { kind, ..sandbox.clone() }.check().map_err(|problem| problem.under(&["sandbox"]))
}
