//! Inspect's logs: `.eval`, which is a zip, and `.json`.

mod archive;
mod sample;
pub(crate) mod transcript;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use abn_core::{Conditions, Outcome};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use crate::log::{self, Log, Prices, Run};
use crate::{Result, find, json, listed};
use sample::{Sample, Usages};

/// The keys of a model's or a run's configuration that can change a score.
const SETTINGS: [&str; 21] = [
    "system_message",
    "max_tokens",
    "temperature",
    "top_p",
    "top_k",
    "seed",
    "stop_seqs",
    "frequency_penalty",
    "presence_penalty",
    "reasoning_effort",
    "reasoning_tokens",
    "reasoning_history",
    "effort",
    "verbosity",
    "parallel_tool_calls",
    "message_limit",
    "token_limit",
    "turn_limit",
    "cost_limit",
    "time_limit",
    "working_limit",
];

/// A whole `.json` log, or the header of an `.eval`.
#[derive(Deserialize)]
struct Document {
    status: Option<String>,
    eval: Eval,
    #[serde(default)]
    plan: Plan,
    #[serde(default)]
    stats: Stats,
    samples: Option<Vec<Sample>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Eval {
    task: String,
    task_version: Value,
    model: String,
    model_base_url: Option<IgnoredAny>,
    model_generate_config: Map<String, Value>,
    dataset: Dataset,
    config: Map<String, Value>,
    packages: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
struct Dataset {
    sample_ids: Option<Vec<IgnoredAny>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Plan {
    steps: Vec<Step>,
    config: Map<String, Value>,
}

#[derive(Deserialize)]
struct Step {
    solver: String,
    #[serde(default)]
    params: Map<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stats {
    model_usage: Usages,
}

pub(crate) fn read(path: &Path, scorers: &[String]) -> Result<Log> {
    let mut document: Document = match find::ending(path) {
        Some("eval") => archive::read(path)?,
        _ => json::document(path)?,
    };
    let mut samples = document.samples.take().unwrap_or_default();
    // An `.eval` lists them as they ended, which may put a task's passes before its failures.
    samples.sort_by_key(|sample| sample.epoch);
    let eval = &document.eval;
    let mut log = Log::default();
    if samples.is_empty() {
        let fix = "run it again with its samples logged: totals give no interval and no pairs";
        log.empty = Some(("the log has no samples".into(), fix));
        return Ok(log);
    }

    let served: BTreeSet<_> = samples.iter().filter_map(Sample::served_model).collect();
    let mut run = Run {
        name: eval.model.clone(),
        conditions: document.conditions(served.into_iter().collect()),
        rows: Vec::with_capacity(samples.len()),
    };
    // A vendor's prices say nothing of another server that speaks its protocol.
    let mut prices = eval.model_base_url.is_none().then(Prices::default);
    let rows = samples.into_iter();
    (run.rows).extend(rows.map(|sample| sample.row(&eval.task, prices.as_mut())));
    let was_scored = run.rows.iter().any(|row| !row.scores.is_empty());
    if !was_scored && (run.rows.iter()).any(|row| row.trial.outcome != Outcome::Error) {
        (log.notices).push("was never scored. Score it with `inspect score`.".into());
    }
    run.score(scorers, path)?;

    let usage = &document.stats.model_usage;
    log.spent = match usage.0.len() {
        0 => log::total(&run.rows),
        _ => log::spent(&usage.cost(None)),
    };
    if usage.0.len() > 1 {
        log.notices.push(format!(
            "counts the calls to {} in its costs, though some may be a grader's.",
            listed(usage.0.keys())
        ));
    }
    let reducers = eval.config.get("epochs_reducer").and_then(Value::as_array);
    if let Some(reducer) = reducers.and_then(|all| all.first().filter(|first| *first != "mean")) {
        log.notices.push(format!(
            "reduces its epochs by {reducer}. Here each epoch is a trial, and quality is their mean."
        ));
    }
    let status = document.status.as_deref().unwrap_or("started");
    if status != "success" {
        log.notices.push(format!("has the status `{status}`."));
        let epochs = eval.config.get("epochs").and_then(Value::as_u64);
        match &eval.dataset.sample_ids {
            Some(ids) => {
                let planned = ids.len().saturating_mul(epochs.unwrap_or(1) as usize);
                log.expect(run.rows.len(), planned, "samples");
            }
            None => log.is_unfinished = true,
        }
    }
    log.runs.push(run);
    Ok(log)
}

impl Document {
    fn conditions(&self, served_models: Vec<String>) -> Conditions {
        let eval = &self.eval;
        let configs = [&eval.model_generate_config, &self.plan.config, &eval.config];
        let mut settings: BTreeMap<_, _> =
            (configs.iter()).flat_map(|config| json::settings(config, &SETTINGS)).collect();
        let solvers: Vec<_> = self.plan.steps.iter().map(|step| &*step.solver).collect();
        settings.insert("solvers".into(), solvers.join(", "));
        settings.insert("task version".into(), json::text(&eval.task_version));
        for step in self.plan.steps.iter().filter(|step| !step.params.is_empty()) {
            // Any parameter could be a credential, so only a change to one is shown.
            let hash = abn_core::Key::of(&step.params).short() as u32;
            let known = settings.entry(format!("{} parameters", step.solver));
            *known.or_default() += &format!("#{hash:08x}");
        }
        Conditions {
            model: Some(eval.model.clone()),
            served_models,
            harness_version: (eval.packages.get("inspect_ai"))
                .map(|version| format!("Inspect {version}")),
            settings,
            ..Conditions::default()
        }
    }
}
