//! One cell's results as a file to commit: a line for the system, then one for each task. It holds
//! no input, target or answer.

use std::collections::BTreeMap;
use std::path::Path;

use abn_core::{
    Budget, Cell, Conditions, Merge, Regime, Study, System, Task, Time, Topology, Trial,
};
use abn_formats::records;
use abn_logs::{Bias, Collection, Collector};
use anyhow::{Result, anyhow};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const MAX_BYTES: u64 = 1 << 30;

#[derive(Serialize, Deserialize)]
struct Head {
    #[serde(with = "SavedCell")]
    cell: Cell,
    conditions: Conditions,
    /// As it was declared, to go back to.
    system: Option<Value>,
    #[serde(default, skip_serializing_if = "is_unlabelled")]
    bias: Bias,
    /// So that a file which has lost lines is noticed.
    tasks: usize,
}

fn is_unlabelled(bias: &Bias) -> bool {
    bias.estimates.is_empty()
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Cell")]
struct SavedCell {
    system: String,
    agents: u64,
    budget: Option<Budget>,
    told: bool,
    time: Option<Time>,
    effort: Option<String>,
    regime: Regime,
    topology: Topology,
    merge: Merge,
}

#[derive(Deserialize)]
struct Line {
    task: Task,
    /// As text, which no tool rounds.
    hash: Option<String>,
    trials: Vec<Trial>,
}

pub fn is_baseline(path: impl AsRef<Path>) -> bool {
    path.as_ref().extension().is_some_and(|end| end == "baseline")
}

/// Hashes are worth keeping only if they are abn's own, as `has_own_hashes` says.
pub fn text(
    found: &Collection,
    cell: usize,
    trials: &[Trial],
    system: Option<&System>,
    has_own_hashes: bool,
) -> String {
    let study = &found.study;
    let conditions = study.systems[&study.cells[cell].system].clone();
    let hashes = conditions.task_hashes.clone();
    let mut by_task: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for trial in trials.iter().filter(|trial| trial.cell == cell) {
        by_task.entry((&study.tasks[trial.task].id, trial.task)).or_default().push(trial);
    }
    let bias = found.origins[cell].bias.clone();
    let cell = Cell { system: found.origins[cell].name.clone(), ..study.cells[cell].clone() };
    let system = system.map(|system| json!(system));
    let head = Head { cell, conditions, system, bias, tasks: by_task.len() };
    let mut text = format!("{}\n", json!(head));

    // Where suites share an id, a collection puts the suite before every id.
    let bare = |task: &Task| match &task.suite {
        Some(suite) => task.id.strip_prefix(&format!("{suite}/")).map(str::to_owned),
        None => Some(task.id.clone()),
    };
    let is_prefixed = study.tasks.iter().all(|task| bare(task).is_some());
    for ((id, place), mut trials) in by_task {
        let task = study.tasks[place].clone();
        let id = bare(&task).filter(|_| is_prefixed).unwrap_or_else(|| id.clone());
        let task = Task { id, file: 0, target: None, choices: Vec::new(), ..task };
        let hash = hashes.get(place).copied().flatten().filter(|_| has_own_hashes);
        trials.sort_by_key(|trial| trial.number);
        let trials = Vec::from_iter(trials.into_iter().map(brief));
        let hash = hash.map(|hash| format!("{hash:016x}"));
        text += &format!("{}\n", json!({"task": task, "hash": hash, "trials": trials}));
    }
    text
}

/// What a gate can ask of a baseline's trial.
fn brief(trial: &Trial) -> Value {
    const KEPT: &str = "outcome score failure_category severity input_tokens output_tokens usd \
                        seconds tool_calls flops joules estimated other_failures";
    let all = json!(trial);
    let is_set = |key: &&str| !matches!(all[key], Value::Null | Value::Bool(false));
    KEPT.split(' ').filter(is_set).map(|key| (key, all[key].clone())).collect()
}

/// The system that a saved baseline declares, if `name` is one.
pub fn system(name: &str) -> Option<System> {
    let text = is_baseline(name).then(|| records::text(name.as_ref(), MAX_BYTES).ok())??;
    let head: Head = parse(name, lines(&text).next()?).ok()?;
    serde_json::from_value(head.system?).ok()
}

fn lines(text: &str) -> impl Iterator<Item = (u64, &str)> {
    let lines = (1..).zip(text.lines());
    lines.filter(|(_, line)| !line.trim().is_empty())
}

/// Adds a saved baseline as a source.
pub fn collect(name: &str, collector: &mut Collector<'_>) -> Result<()> {
    let text = records::text(name.as_ref(), MAX_BYTES).map_err(|mut error| {
        if !Path::new(name).exists() {
            error.fix = "`abn gate --save-baseline` writes one".into();
        }
        error
    })?;
    let mut lines = lines(&text);
    let Head { cell, mut conditions, bias, tasks: count, .. } =
        parse(name, lines.next().unwrap_or((1, "")))?;
    let lines = lines.map(|line| parse(name, line)).collect::<Result<Vec<Line>>>()?;
    if lines.len() != count {
        return Err(damaged(
            name,
            format!("it has {} tasks, and was saved with {count}", lines.len()),
        ));
    }
    let hash =
        |line: &Line| line.hash.as_deref().map(|hex| u64::from_str_radix(hex, 16)).transpose();
    let hashes = lines.iter().map(hash).collect::<Result<Vec<_>, _>>();
    conditions.task_hashes = hashes.map_err(|_| damaged(name, "a hash is not one".into()))?.into();
    if conditions.task_hashes.contains(&None) {
        collector.note(format!("The tasks of {name} are paired by id alone."));
    }

    let tasks: Vec<_> = lines.iter().map(|line| line.task.clone()).collect();
    collector.experiment((name, None), &tasks, &[Some(&cell)], |emit| {
        for (task, line) in lines.into_iter().enumerate() {
            (0..).zip(line.trials).for_each(|(number, it)| emit(&Trial { task, number, ..it }));
        }
        let systems = [(cell.system.clone(), conditions)].into();
        let name = Path::new(name).file_stem().unwrap_or_default().to_string_lossy().into();
        anyhow::Ok(Study { name, systems, ..Study::default() })
    })?;
    collector.calibrate(&cell, bias);
    Ok(())
}

fn parse<T: DeserializeOwned>(name: &str, (number, line): (u64, &str)) -> Result<T> {
    serde_json::from_str(line).map_err(|_| {
        damaged(&format!("{name}:{number}"), "this is not a line of a baseline".into())
    })
}

fn damaged(place: &str, cause: String) -> anyhow::Error {
    anyhow!(
        "{place}: {cause}\nhelp: restore the file, or write it again with `abn gate --save-baseline`"
    )
}
