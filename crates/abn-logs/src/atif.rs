//! Trajectories in ATIF, the Agent Trajectory Interchange Format. They have costs and no score.

use std::path::{Path, PathBuf};

use abn_core::{Conditions, Cost, Task, Trial, Usd};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::find::{self, stem};
use crate::log::{self, Log, Row, Run};
use crate::{Result, json};

#[derive(Deserialize)]
pub(crate) struct Trajectory {
    agent: Agent,
    steps: Vec<Step>,
    /// Takes in its subagents, and the trajectories that it continues.
    final_metrics: Option<Metrics>,
    continued_trajectory_ref: Option<String>,
}

#[derive(Deserialize)]
struct Agent {
    name: String,
    version: Option<String>,
    model_name: Option<String>,
}

#[derive(Deserialize)]
struct Step {
    metrics: Option<Metrics>,
    tool_calls: Option<Vec<IgnoredAny>>,
    observation: Option<Observation>,
    is_copied_context: Option<bool>,
}

#[derive(Deserialize)]
struct Observation {
    #[serde(default)]
    results: Vec<Outcome>,
}

#[derive(Deserialize)]
struct Outcome {
    subagent_trajectory_ref: Option<Vec<Subagent>>,
}

#[derive(Deserialize)]
struct Subagent {
    trajectory_path: Option<String>,
}

#[derive(Deserialize)]
struct Metrics {
    #[serde(alias = "total_prompt_tokens")]
    prompt_tokens: Option<u64>,
    #[serde(alias = "total_cached_tokens")]
    cached_tokens: Option<u64>,
    #[serde(alias = "total_completion_tokens")]
    completion_tokens: Option<u64>,
    #[serde(alias = "total_cost_usd")]
    cost_usd: Option<f64>,
}

impl Metrics {
    fn cost(&self) -> Cost {
        Cost {
            input_tokens: self.prompt_tokens,
            cached_input_tokens: self.cached_tokens,
            output_tokens: self.completion_tokens,
            usd: self.cost_usd.and_then(Usd::from_dollars),
            ..Cost::default()
        }
    }
}

pub(crate) fn system_name(agent: &str, model: Option<&str>) -> String {
    model.map_or(agent.to_owned(), |model| format!("{agent}/{model}"))
}

/// The file that a reference names. It is looked for only beside the file that holds the reference.
fn beside(path: &Path, reference: &str) -> Option<PathBuf> {
    let file = find::parent(path).join(Path::new(reference).file_name()?);
    Some(file).filter(|file| file.is_file() && file.file_name() != path.file_name())
}

/// A trajectory and its continuations.
pub(crate) fn chain(path: &Path) -> Result<Vec<(PathBuf, Trajectory)>> {
    let mut chain: Vec<(PathBuf, Trajectory)> = Vec::new();
    let mut next = Some(path.to_owned());
    while let Some(file) = next.filter(|file| chain.iter().all(|(seen, _)| seen != file)) {
        let trajectory: Trajectory = json::document(&file)?;
        next = (trajectory.continued_trajectory_ref.as_ref()).and_then(|name| beside(path, name));
        chain.push((file, trajectory));
    }
    Ok(chain)
}

fn own_steps(chain: &[(PathBuf, Trajectory)]) -> impl Iterator<Item = &Step> {
    let steps = chain.iter().flat_map(|(_, trajectory)| &trajectory.steps);
    steps.filter(|step| step.is_copied_context != Some(true))
}

/// The files of a trajectory's continuations and subagents.
pub(crate) fn parts(path: &Path) -> Result<Vec<PathBuf>> {
    let chain = chain(path)?;
    let subagents = own_steps(&chain)
        .flat_map(|step| step.observation.iter().flat_map(|seen| &seen.results))
        .flat_map(|result| result.subagent_trajectory_ref.iter().flatten())
        .filter_map(|subagent| beside(path, subagent.trajectory_path.as_ref()?));
    let continuations = chain[1..].iter().map(|(file, _)| file.clone());
    Ok(continuations.chain(subagents).collect())
}

pub(crate) fn cost(path: &Path) -> Result<Cost> {
    Ok(total(&chain(path)?))
}

fn total(chain: &[(PathBuf, Trajectory)]) -> Cost {
    let calls = || own_steps(chain).filter_map(|step| step.metrics.as_ref());
    let stated = chain.last().and_then(|(_, last)| last.final_metrics.as_ref());
    let summed = || calls().map(Metrics::cost).reduce(log::side_by_side);
    let tool_calls = own_steps(chain).flat_map(|step| step.tool_calls.iter().flatten());
    Cost {
        turns: Some(calls().count() as u64).filter(|turns| *turns > 0),
        tool_calls: Some(tool_calls.count() as u64),
        ..stated.map(Metrics::cost).or_else(summed).unwrap_or_default()
    }
}

pub(crate) fn read(path: &Path) -> Result<Log> {
    let chain = chain(path)?;
    let (agent, cost) = (&chain[0].1.agent, total(&chain));
    let mut notices = vec!["is a trajectory, which has no score. Its Harbor job has one.".into()];
    if let Some(name) = &chain[chain.len() - 1].1.continued_trajectory_ref {
        notices.push(format!("goes on in {name}, which is not beside it."));
    }
    let row = Row {
        task: Task { id: stem(path), ..Task::default() },
        trial: Trial { cost, ..Trial::default() },
        ..Row::default()
    };
    let run = Run {
        name: system_name(&agent.name, agent.model_name.as_deref()),
        conditions: Conditions {
            model: agent.model_name.clone(),
            harness_version: agent.version.clone(),
            ..Conditions::default()
        },
        rows: vec![row],
    };
    Ok(Log { runs: vec![run], spent: log::spent(&cost), notices, ..Log::default() })
}
