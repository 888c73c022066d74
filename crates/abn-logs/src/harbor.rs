//! A Harbor job: a folder for each trial, with a `result.json` in it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use abn_core::{Conditions, Cost, Key, Outcome, Task, Trial, Usd};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::find::{self, Format};
use crate::log::{self, Log, Prices, Row, Run};
use crate::transcripts::Spot;
use crate::{Result, atif, json};

const RESULT: &str = "result.json";
const SETTINGS: [&str; 5] = [
    "timeout_multiplier",
    "agent_timeout_multiplier",
    "max_turns",
    "reasoning_effort",
    "temperature",
];

/// The exceptions that the agent brings on itself, after which its reward still counts.
const OWN_DOING: [(&str, Outcome); 8] = [
    ("NonZeroAgentExitCodeError", Outcome::Failed),
    ("AgentTimeoutError", Outcome::Limit),
    ("ContextWindowExceededError", Outcome::Limit),
    ("ContextLengthExceededError", Outcome::Limit),
    ("OutputTokenExceededError", Outcome::Limit),
    ("OutputLengthExceededError", Outcome::Limit),
    ("AgentSafetyRefusalError", Outcome::Refused),
    ("ContentPolicyViolationError", Outcome::Refused),
];

#[derive(Deserialize)]
struct Job {
    n_total_trials: Option<usize>,
}

#[derive(Deserialize)]
struct TrialResult {
    task_name: String,
    task_checksum: Option<String>,
    /// The dataset.
    source: Option<String>,
    agent_info: Agent,
    #[serde(default)]
    config: Value,
    agent_result: Option<Used>,
    agent_execution: Option<Span>,
    verifier_result: Option<Verdict>,
    exception_info: Option<Exception>,
    /// Harbor's own judgement, in versions that have one.
    reward_valid: Option<bool>,
    /// A task of several steps has its usage, times and exceptions here.
    step_results: Option<Vec<Step>>,
}

#[derive(Deserialize)]
struct Step {
    agent_result: Option<Used>,
    agent_execution: Option<Span>,
    exception_info: Option<Exception>,
}

#[derive(Deserialize)]
struct Agent {
    name: String,
    version: Option<String>,
    model_info: Option<ModelInfo>,
}

#[derive(Deserialize)]
struct ModelInfo {
    name: String,
    provider: Option<String>,
}

#[derive(Deserialize)]
struct Used {
    /// Includes cached input.
    n_input_tokens: Option<u64>,
    n_cache_tokens: Option<u64>,
    n_output_tokens: Option<u64>,
    cost_usd: Option<f64>,
}

#[derive(Deserialize)]
struct Span {
    started_at: Option<String>,
    finished_at: Option<String>,
}

#[derive(Deserialize)]
struct Verdict {
    rewards: Option<Map<String, Value>>,
}

#[derive(Deserialize)]
struct Exception {
    exception_type: String,
}

pub(crate) fn is_job_file(path: &Path) -> Result<bool> {
    Ok(json::document::<Job>(path)?.n_total_trials.is_some())
}

fn is_result(path: &Path) -> Result<bool> {
    Ok(path.is_file() && find::format(path)? == Format::Harbor)
}

/// The result files of a job's or a trial's folder. None, if it is neither.
pub(crate) fn trials(folder: &Path) -> Result<Vec<PathBuf>> {
    let own = folder.join(RESULT);
    if is_result(&own)? && !is_job_file(&own)? {
        return Ok(vec![own]);
    }
    let mut found = Vec::new();
    for entry in find::entries(folder)? {
        let file = entry.join(RESULT);
        if find::is_real_folder(&entry) && is_result(&file)? && !is_job_file(&file)? {
            found.push(file);
        }
    }
    Ok(found)
}

/// How many of a job's trials have a result that is too damaged to be known as one. The `sound`
/// ones are not read again.
fn damaged(job: &Path, sound: &[PathBuf]) -> Result<usize> {
    let (sound, mut count) = (rustc_hash::FxHashSet::from_iter(sound), 0);
    for entry in find::entries(job)? {
        let file = entry.join(RESULT);
        if !sound.contains(&file) && find::is_real_folder(&entry) && file.is_file() {
            count += usize::from(!is_result(&file)?);
        }
    }
    Ok(count)
}

pub(crate) fn read(path: &Path, scorers: &[String]) -> Result<Log> {
    let (job, files) = match path {
        folder if folder.is_dir() => (folder.join(RESULT), trials(folder)?),
        job if is_job_file(job)? => (job.to_owned(), trials(find::parent(job))?),
        trial => (trial.to_owned(), vec![trial.to_owned()]),
    };
    let (mut log, mut prices) = (Log::default(), Prices::default());
    let mut planned = files.len();
    if files.first() != Some(&job) {
        planned += damaged(find::parent(&job), &files)?;
    }
    if is_result(&job)? {
        planned = planned.max(json::document::<Job>(&job)?.n_total_trials.unwrap_or(0));
    }
    log.expect(files.len(), planned, "trials");
    for file in &files {
        let result: TrialResult = json::document(file)?;
        let conditions = result.conditions();
        let name = atif::system_name(&result.agent_info.name, conditions.model.as_deref());
        let mut row = Row { spot: Spot::Trial(file.clone()), ..result.row() };
        let trajectory = find::parent(file).join("agent/trajectory.json");
        if row.trial.cost.output_tokens.is_none() && trajectory.is_file() {
            let seconds = row.trial.cost.seconds;
            // A trajectory is cut short when its agent is, and the reward still counts.
            let cost = atif::cost(&trajectory).unwrap_or_default();
            let usd = row.trial.cost.usd.or(cost.usd);
            row.trial.cost = Cost { seconds, usd, ..cost };
        }
        prices.fill(conditions.model.as_deref(), &mut row.trial.cost);
        // A trial that broke in its set-up does not know the agent's version.
        let is_same = |run: &&mut Run| {
            run.conditions.settings == conditions.settings
                && run.conditions.model == conditions.model
        };
        if let Some(run) = log.runs.iter_mut().find(is_same) {
            run.rows.push(row);
            continue;
        }
        let namesakes = log.runs.iter().filter(|run| run.name.split(" #").next() == Some(&name));
        let name = match namesakes.count() {
            0 => name,
            count => format!("{name} #{}", count + 1),
        };
        let rows = vec![row];
        log.runs.push(Run { name, conditions, rows });
    }
    for run in &mut log.runs {
        run.score(scorers, path)?;
    }
    log.spent = log::total(log.runs.iter().flat_map(|run| &run.rows));
    Ok(log)
}

impl TrialResult {
    fn conditions(&self) -> Conditions {
        let agent = &self.agent_info;
        let configs = [&self.config, &self.config["agent"]["kwargs"]];
        let mut settings: BTreeMap<_, _> = (configs.iter().filter_map(|config| config.as_object()))
            .flat_map(|config| json::settings(config, &SETTINGS))
            .collect();
        settings.insert("agent".into(), agent.name.clone());
        if let Some(all) = configs[1].as_object().filter(|all| !all.is_empty()) {
            let hash = Key::of(all).short() as u32;
            settings.insert("agent parameters".into(), format!("#{hash:08x}"));
        }
        Conditions {
            model: agent.model_info.as_ref().map(|model| match &model.provider {
                Some(provider) => format!("{provider}/{}", model.name),
                None => model.name.clone(),
            }),
            harness_version: agent.version.clone(),
            settings,
            ..Conditions::default()
        }
    }

    fn row(self) -> Row {
        let mut steps = self.step_results.unwrap_or_default();
        if self.agent_result.is_some() {
            steps.iter_mut().for_each(|step| step.agent_result = None);
        }
        steps.push(Step {
            agent_result: self.agent_result,
            agent_execution: self.agent_execution,
            exception_info: self.exception_info,
        });
        let exceptions = steps.iter().filter_map(|step| step.exception_info.as_ref());
        let endings = exceptions.map(|Exception { exception_type: name }| {
            let own = OWN_DOING.iter().find(|(known, _)| known == name);
            (own.map_or(Outcome::Error, |own| own.1), name.as_str())
        });
        let ending = endings.max_by_key(|(outcome, _)| *outcome == Outcome::Error);
        let outcome = match (ending, self.reward_valid) {
            (_, Some(false)) => Outcome::Error,
            (None, _) | (Some((Outcome::Error, _)), Some(true)) => Outcome::Failed,
            (Some((outcome, _)), _) => outcome,
        };
        let costs = steps.iter().filter_map(|step| step.agent_result.as_ref());
        let costs = costs.map(|used| Cost {
            input_tokens: used.n_input_tokens,
            cached_input_tokens: used.n_cache_tokens,
            output_tokens: used.n_output_tokens,
            usd: used.cost_usd.and_then(Usd::from_dollars),
            ..Cost::default()
        });
        let spans = steps.iter().filter_map(|step| step.agent_execution.as_ref());
        let seconds = spans.map(Span::seconds).reduce(|a, b| Some(a? + b?));
        let rewards = self.verifier_result.and_then(|verdict| verdict.rewards);
        Row {
            task: Task { id: self.task_name, suite: self.source, ..Task::default() },
            hash: self.task_checksum.map(|checksum| Key::of(&checksum).short()),
            trial: Trial {
                outcome,
                failure_category: ending.map(|(_, name)| name.into()),
                cost: Cost {
                    seconds: seconds.flatten(),
                    ..costs.reduce(log::side_by_side).unwrap_or_default()
                },
                ..Trial::default()
            },
            scores: rewards.into_iter().flatten().collect(),
            ..Row::default()
        }
    }
}

impl Span {
    fn seconds(&self) -> Option<f64> {
        // Old versions write no offset.
        let time = |text: &Option<String>| -> Option<Timestamp> {
            let text = text.as_ref()?;
            text.parse().or_else(|_| format!("{text}Z").parse()).ok()
        };
        let length = time(&self.finished_at)?.duration_since(time(&self.started_at)?);
        Some(length.as_secs_f64())
    }
}
