//! What each system's scores depend on, for reports and comparisons.

use std::collections::BTreeMap;
use std::sync::Arc;

use abn_core::{Conditions, Key, System};
use abn_models::prices;
use serde_json::{Value, json};

use crate::Plan;
use crate::notices::Seen;

pub(crate) fn of(plan: &Plan, seen: &Seen) -> BTreeMap<String, Conditions> {
    let tasks = plan.roster.tasks.iter().zip(&plan.roster.inputs);
    let task_hashes: Arc<[_]> =
        tasks.map(|(task, input)| Some(input.short() ^ Key::of(&task.target).short())).collect();
    let conditions = |(name, system): (&String, &System)| {
        let conditions = Conditions {
            model: Some(system.model.name.clone()),
            served_models: seen.served_models(name),
            harness_version: system.harness.version.clone(),
            tools: system.harness.tools.iter().map(ToString::to_string).collect(),
            context_limit: system.harness.context_limit.or(prices::limits(&system.model).context),
            track: system.track,
            generation: system.generation.clone(),
            released: system.released,
            cutoff: system.cutoff,
            base_budget: plan.experiment.grid_of(name).base(),
            settings: settings(plan, system),
            task_hashes: task_hashes.clone(),
        };
        (name.clone(), conditions)
    };
    plan.experiment.systems.iter().map(conditions).collect()
}

fn settings(plan: &Plan, system: &System) -> BTreeMap<String, String> {
    let (experiment, model) = (&plan.experiment, &system.model);
    let graders: Vec<_> = experiment.tasks.iter().map(|file| experiment.graders_of(file)).collect();
    let others = json!({"max_output_tokens": model.max_output_tokens, "retries": model.retries, "answer": experiment.answer, "graders": graders, "verifier": (!experiment.verifier.is_empty()).then_some(&experiment.verifier)});
    let groups = [json!(system.harness), json!(model.params), others];
    let settings = groups.iter().filter_map(Value::as_object).flatten();
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    settings
        .filter(|(name, value)| {
            !value.is_null() && !["version", "tools", "context_limit"].contains(&name.as_str())
        })
        .map(|(name, value)| (name.clone(), text(value)))
        .collect()
}
