//! promptfoo's output: JSON of versions 1 to 3, and JSONL. A system is a provider and a prompt.

use std::collections::BTreeMap;
use std::path::Path;

use abn_core::{Conditions, Cost, Key, Outcome, Task, Trial, Usd};
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use crate::find::{ending, stem};
use crate::log::{self, Log, Row, Run};
use crate::transcripts::Spot;
use crate::{Result, json};

/// The `failureReason` of a call that broke.
const ERROR: u8 = 2;
/// The characters of a task's variables that its id shows.
const PREVIEW: usize = 40;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line {
    provider: Option<Provider>,
    prompt: Prompt,
    prompt_idx: Option<u64>,
    test_case: Option<TestCase>,
    #[serde(default)]
    vars: BTreeMap<String, Value>,
    response: Option<Response>,
    success: bool,
    score: Option<f64>,
    named_scores: Option<BTreeMap<String, Value>>,
    failure_reason: Option<u8>,
    error: Option<IgnoredAny>,
    grading_result: Option<IgnoredAny>,
    latency_ms: Option<f64>,
}

#[derive(Deserialize)]
struct Provider {
    id: String,
    label: Option<String>,
}

#[derive(Deserialize)]
struct Prompt {
    #[serde(default)]
    label: String,
    /// What old versions call the label.
    #[serde(default)]
    display: String,
}

#[derive(Default, Deserialize)]
struct TestCase {
    description: Option<String>,
    /// As they were written, without what a provider or a hook added.
    vars: Option<BTreeMap<String, Value>>,
    assert: Option<Vec<Assertion>>,
}

#[derive(Deserialize, serde::Serialize)]
struct Assertion {
    r#type: Option<String>,
    value: Option<Value>,
    threshold: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Response {
    token_usage: Option<Tokens>,
    cached: Option<bool>,
    cost: Option<f64>,
    error: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
struct Tokens {
    prompt: Option<u64>,
    completion: Option<u64>,
}

/// The provider's id and name, the prompt's position and its label.
type System = (Option<u64>, String, String, String);

/// The rows so far, by system, and their number.
#[derive(Default)]
struct Rows(BTreeMap<System, Vec<Row>>, usize);

impl Rows {
    fn add(&mut self, mut line: Line) {
        let (id, name) = line.provider.take().map_or_else(Default::default, |provider| {
            let label = provider.label.filter(|label| !label.is_empty());
            (provider.id.clone(), label.unwrap_or(provider.id))
        });
        let Prompt { label, display } = &line.prompt;
        let label = if label.is_empty() { display } else { label };
        let system = (line.prompt_idx, id, name, label.clone());
        self.0.entry(system).or_default().push(Row { spot: Spot::Line(self.1), ..line.row() });
        self.1 += 1;
    }
}

/// Visits each result of a log, in order.
pub(crate) fn each<T: DeserializeOwned>(path: &Path, take: impl FnMut(T)) -> Result<()> {
    match ending(path) {
        Some("json") => json::each_under(path, "results", take),
        _ => json::each(path, take),
    }
}

impl Line {
    fn row(self) -> Row {
        // Before `failureReason`, a failed assertion set `error` too, but it had a response.
        let is_error = match (self.failure_reason, &self.response) {
            (Some(reason), _) => reason == ERROR,
            (None, Some(response)) => response.error.is_some(),
            (None, None) => self.error.is_some() && self.grading_result.is_none(),
        };
        let response = self.response.unwrap_or_default();
        // A reply from promptfoo's cache has the time of the cache, and no tokens of its own.
        let is_live = response.cached != Some(true) && !is_error;
        let tokens = response.token_usage.filter(|_| is_live).unwrap_or_default();
        let is_counted = tokens.prompt.max(tokens.completion) > Some(0);
        let cost = Cost {
            input_tokens: tokens.prompt.filter(|_| is_counted),
            output_tokens: tokens.completion.filter(|_| is_counted),
            // It writes 0 for a model whose price it does not know.
            usd: response.cost.filter(|cost| *cost > 0.0).and_then(Usd::from_dollars),
            seconds: self.latency_ms.filter(|_| is_live).map(|time| time / 1e3),
            ..Cost::default()
        };

        // Its position changes with the order of the tests, and differs for each repeat.
        let test = self.test_case.unwrap_or_default();
        let mut vars = test.vars.unwrap_or(self.vars);
        vars.retain(|name, _| !name.starts_with("__"));
        let identity = Key::of(&(&test.description, &vars)).short() as u32;
        let values = || vars.values().map(json::text).collect::<Vec<_>>().join(", ");
        let preview = test.description.unwrap_or_else(values);
        let preview: String = preview.chars().take(PREVIEW).collect();
        let mut scores = vec![
            ("success".to_owned(), self.success.into()),
            ("score".to_owned(), self.score.into()),
        ];
        let named = self.named_scores.into_iter().flatten();
        scores.extend(named.map(|(name, score)| (format!("metric.{name}"), score)));
        Row {
            task: Task { id: format!("{preview} #{identity:08x}"), ..Task::default() },
            hash: Some(Key::of(&(&vars, test.assert.unwrap_or_default())).short()),
            trial: Trial {
                outcome: if is_error { Outcome::Error } else { Outcome::Failed },
                cost,
                ..Trial::default()
            },
            scores,
            ..Row::default()
        }
    }
}

pub(crate) fn read(path: &Path, scorers: &[String]) -> Result<Log> {
    let mut systems = Rows::default();
    each(path, |line| systems.add(line))?;
    let mut log = Log::default();
    let success = ["success".to_owned()];
    let providers: Vec<String> = systems.0.keys().map(|system| system.2.clone()).collect();
    for (place, ((_, model, provider, prompt), mut rows)) in systems.0.into_iter().enumerate() {
        let count = |all: &[String]| all.iter().filter(|other| **other == provider).count();
        let name = if provider.is_empty() { stem(path) } else { provider.clone() };
        tell_apart(&mut rows);
        let mut run = Run {
            name: match count(&providers) {
                1 => name,
                _ => format!("{name}/prompt-{}", count(&providers[..=place])),
            },
            conditions: Conditions {
                model: Some(model).filter(|model| !model.is_empty()),
                settings: [("prompt".to_owned(), prompt)].into(),
                ..Conditions::default()
            },
            rows,
        };
        run.score(if scorers.is_empty() { &success } else { scorers }, path)?;
        let with = |outcome| (run.rows.iter().filter(|row| row.trial.outcome == outcome)).count();
        if with(Outcome::Error) > 0 && scorers.is_empty() {
            log.notices.push(format!(
                "has errors, which promptfoo counts as failures: its own pass rate for {} is {:.3}.",
                run.name,
                with(Outcome::Passed) as f64 / run.rows.len() as f64
            ));
        }
        log.runs.push(run);
    }
    log.spent = log::total(log.runs.iter().flat_map(|run| &run.rows));
    Ok(log)
}

/// Tests with the same variables are repeats, unless their assertions differ.
fn tell_apart(rows: &mut [Row]) {
    let mut hashes: FxHashMap<String, Option<Option<u64>>> = FxHashMap::default();
    for row in rows.iter() {
        let shared = hashes.entry(row.task.id.clone()).or_insert(Some(row.hash));
        *shared = shared.filter(|hash| *hash == row.hash);
    }
    for row in rows.iter_mut().filter(|row| hashes[&row.task.id].is_none()) {
        row.task.id += &format!("-{:08x}", row.hash.unwrap_or(0) as u32);
    }
}
