//! lm-evaluation-harness: `results_TIME.json`, and a `samples_TASK_TIME.jsonl` for each task.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use abn_core::{Conditions, Key, Outcome, Task, Trial};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::find::{self, ending, stem};
use crate::log::{Log, Row, Run};
use crate::transcripts::Spot;
use crate::{Result, json, listed};

/// The keys of a task's configuration that can change a score.
const TASK_SETTINGS: [&str; 6] =
    ["description", "doc_to_text", "num_fewshot", "generation_kwargs", "filter_list", "repeats"];
const RUN_SETTINGS: [&str; 3] = ["system_instruction", "chat_template_sha", "fewshot_as_multiturn"];
/// A sample's fields that are not metrics, for versions that do not list those.
const NOT_METRICS: [&str; 3] = ["doc_id", "target", "filter"];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Results {
    model_name: Option<String>,
    lm_eval_version: Option<String>,
    configs: BTreeMap<String, Map<String, Value>>,
    higher_is_better: BTreeMap<String, BTreeMap<String, Option<bool>>>,
    #[serde(rename = "n-samples")]
    sizes: BTreeMap<String, Size>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Deserialize)]
struct Size {
    effective: usize,
}

/// The files of the same run that `path` needs: a results file's samples, or the other way round.
pub(crate) fn parts(path: &Path) -> Result<Vec<PathBuf>> {
    let time = |path: &Path| stem(path).rsplit_once('_').map(|(_, time)| time.to_owned());
    let is_results = |path: &Path| ending(path) == Some("json");
    let is_samples =
        |path: &Path| ending(path) == Some("jsonl") && stem(path).starts_with("samples_");
    let mut siblings = find::entries(find::parent(path))?;
    siblings.retain(|other| {
        let fits = if is_results(path) { is_samples(other) } else { is_results(other) };
        fits && time(path).is_some() && time(other) == time(path)
    });
    Ok(siblings)
}

pub(crate) fn read(path: &Path, scorers: &[String]) -> Result<Log> {
    let is_whole = ending(path) == Some("json");
    let (results, files) = match parts(path)? {
        samples if is_whole => (Some(path.to_owned()), samples),
        results => (results.into_iter().next(), vec![path.to_owned()]),
    };
    let results = results.as_deref().map(json::document).transpose()?;
    let results: Results = results.unwrap_or_default();
    let mut log = Log::default();
    let mut absent: Vec<_> = results.configs.keys().filter(|_| is_whole).collect();
    for file in &files {
        let name = stem(file);
        let timed = name.strip_prefix("samples_").and_then(|name| name.rsplit_once('_'));
        let suite = timed.map_or(&*name, |(suite, _)| suite);
        absent.retain(|task| *task != suite);
        let model = results.model_name.clone().filter(|name| !name.is_empty());
        let mut run = Run {
            name: model.clone().unwrap_or_else(|| stem(path)),
            conditions: results.conditions(suite, model),
            rows: rows(file, suite, &results)?,
        };
        run.score(scorers, file)?;
        if let Some(size) = results.sizes.get(suite) {
            let what = format!("samples of {suite}");
            log.expect(run.rows.len(), size.effective, &what);
        }
        log.runs.push(run);
    }
    if files.is_empty() {
        let fix = "keep its samples_*.jsonl beside it, which lm-eval writes with --log_samples";
        log.empty = Some(("the file has totals but no samples".into(), fix));
    } else if !absent.is_empty() {
        log.is_unfinished = true;
        (log.notices).push(format!("has no samples file for {}.", listed(absent)));
    }
    Ok(log)
}

/// A document has a line for each filter, and they make one row.
fn rows(file: &Path, suite: &str, results: &Results) -> Result<Vec<Row>> {
    let mut rows: BTreeMap<Option<u64>, Row> = BTreeMap::new();
    let shared: Arc<Path> = file.into();
    let directions = results.higher_is_better.get(suite);
    json::each(file, |line: Value| {
        let row = rows.entry(line["doc_id"].as_u64()).or_insert_with(|| Row {
            task: Task {
                // A bare position would pair with the ids of other tools, which count from 1.
                id: format!("doc-{}", line["doc_id"]),
                suite: Some(suite.to_owned()),
                ..Task::default()
            },
            hash: (line.get("doc_hash")).map(|doc| Key::of(&(doc, &line["target_hash"])).short()),
            trial: Trial { outcome: Outcome::Failed, ..Trial::default() },
            scores: Vec::new(),
            spot: Spot::Document(shared.clone(), line["doc_id"].as_u64()),
        });
        for (metric, value) in line.as_object().into_iter().flatten() {
            let is_metric = match line["metrics"].as_array() {
                Some(metrics) => metrics.iter().any(|name| name == metric),
                None => {
                    (value.is_number() || value.is_boolean()) && !NOT_METRICS.contains(&&**metric)
                }
            };
            if !is_metric {
                continue;
            }
            let name = match line["filter"].as_str() {
                Some(filter) if filter != "none" => format!("{metric},{filter}"),
                _ => metric.clone(),
            };
            // Metrics of a whole corpus, such as BLEU, keep their texts here.
            let value = match directions.and_then(|all| *all.get(metric)?) {
                Some(false) => "a figure of which less is better".into(),
                _ if value.is_array() || value.is_object() => "a list".into(),
                _ => value.clone(),
            };
            // Old versions do not name the filter, so its place among the document's lines must.
            let earlier =
                (row.scores.iter()).filter(|(known, _)| known.split(",#").next() == Some(&name));
            let name = match earlier.count() {
                0 => name,
                count => format!("{name},#{}", count + 1),
            };
            row.scores.push((name, value));
        }
    })?;
    Ok(rows.into_values().collect())
}

impl Results {
    fn conditions(&self, suite: &str, model: Option<String>) -> Conditions {
        let mut settings = json::settings(&self.rest, &RUN_SETTINGS);
        if let Some(config) = self.configs.get(suite) {
            settings.extend(json::settings(config, &TASK_SETTINGS));
        }
        Conditions {
            model,
            harness_version: (self.lm_eval_version.as_ref())
                .map(|version| format!("lm-eval {version}")),
            settings,
            ..Conditions::default()
        }
    }
}
