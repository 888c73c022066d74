//! The tasks that failed trials and recorded requests stand for.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use abn_core::syntax::is_default;
use abn_core::{Message, Outcome, Setting, Task, TaskFile, TaskRow};
use abn_formats::ExperimentFile;
use abn_logs::Earlier;
use abn_report::counted;
use abn_shadow::Recorded;
use abn_sources::{Source, is_experiment_file};
use abn_store::Pair;
use anyhow::{Error, Result, anyhow, bail};
use serde_json::{Value, json};

use super::{Harvest, Side};

/// How much of a request's hash names it.
const HASH_DIGITS: usize = 12;

pub struct Crop {
    pub row: TaskRow,
    /// Where it came from, for whoever reads the file.
    pub origin: Value,
}

fn bare(task: Task, input: Vec<Message>) -> TaskRow {
    TaskRow { task, input, setting: None, hidden: None, path: Path::new("").into(), line: 0 }
}

impl Harvest {
    pub(super) fn failures(&self, source: &Source, notices: &mut Vec<String>) -> Result<Vec<Crop>> {
        let (plan, mut failed) = (&*source.plan, BTreeMap::new());
        let (name, systems) = (&plan.experiment.name, &plan.experiment.systems);
        if let Some(system) = self.system.as_ref().filter(|it| !systems.contains_key(*it)) {
            let names = Vec::from_iter(systems.keys().cloned()).join(", ");
            bail!("there is no system `{system}`\nhelp: the systems are: {names}");
        }
        let (study, _) = source.trials(|trial| {
            let system = &plan.cells[trial.cell].system;
            let is_failure = !matches!(trial.outcome, Outcome::Passed | Outcome::Error);
            if is_failure && self.system.as_ref().is_none_or(|wanted| wanted == system) {
                let category = trial.failure_category.as_deref();
                let origin = || {
                    let task = &plan.roster.tasks[trial.task].id;
                    json!({"from": name, "task": task, "system": system, "failure": category})
                };
                failed.entry(trial.task).or_insert_with(origin);
            }
        })?;
        let id = |place: &usize| study.tasks[*place].id.as_str();
        // A quarantined task is known to be broken, and its copy would count again.
        let likely = failed.keys().filter(|place| study.tasks[**place].quarantine.is_none());
        let likely = Vec::from_iter(likely.map(id));
        let wanted = match &self.ids[..] {
            [] if self.all && !likely.is_empty() => likely.clone(),
            [] => return Err(self.choose("no task is named", &likely)),
            ids => ids.iter().map(String::as_str).collect(),
        };

        let places: HashMap<_, _> = failed.keys().map(|place| (id(place), *place)).collect();
        let mut rows = self.rows(source)?;
        let mut crops = Vec::new();
        for wanted in wanted {
            let missing = || self.choose(&format!("no trial of a task `{wanted}` failed"), &likely);
            let place = *places.get(wanted).ok_or_else(missing)?;
            let task = plan.roster.tasks[place].clone();
            let mut row = bare(task, source.store.content(plan.roster.inputs[place])?);
            if let Some(rows) = &mut rows {
                let now = rows.get(wanted).filter(|now| now.input == row.input);
                row = now.cloned().ok_or_else(|| {
                    anyhow!("task `{wanted}` has changed since it was run\nhelp: run it again")
                })?;
            }
            check(&row, notices)?;
            row.task.id = format!("{name}/{wanted}");
            crops.push(Crop { row, origin: failed[&place].clone() });
        }
        Ok(crops)
    }

    /// The tasks as their files have them, which the store does not keep whole. `None` where
    /// inputs and targets are all that count.
    fn rows(&self, source: &Source) -> Result<Option<HashMap<String, TaskRow>>> {
        let (name, _) = Earlier::split(&self.source).map_err(Error::msg)?;
        if is_experiment_file(name) {
            let file = ExperimentFile::read(name)?;
            let is_target = |entry: &&TaskFile| {
                let path = file.folder().join(&entry.file).canonicalize().ok();
                path.is_some() && path == self.to.canonicalize().ok()
            };
            let reshapes = |entry: &TaskFile| {
                let TaskFile { prompt, messages, fields, target_pattern, .. } = entry;
                prompt.is_some()
                    || target_pattern.is_some()
                    || !messages.is_empty()
                    || !is_default(fields)
            };
            if file.experiment.tasks.iter().filter(is_target).any(reshapes) {
                bail!(
                    "the experiment reads {} through a template or a mapping, and a harvested \
                     task is complete as it is\nhelp: harvest into a file of its own",
                    self.to.display()
                );
            }
            let rows = file.tasks()?.into_iter().map(|row| (row.task.id.clone(), row));
            return Ok(Some(rows.collect()));
        }
        let experiment = &source.plan.experiment;
        let is_plain = |file| {
            let graders = experiment.graders_of(file);
            !graders.is_empty() && graders.iter().all(|grader| grader.check.is_of_answer())
        };
        let mut harnesses = experiment.systems.values().map(|system| &system.harness);
        if !experiment.tasks.iter().all(is_plain)
            || harnesses.any(|harness| harness.needs_sandbox() || harness.user.is_some())
        {
            bail!(
                "the tasks of `{name}` may have files or fields, which the store does not keep\n\
                 help: name the experiment by its file"
            );
        }
        Ok(None)
    }

    pub(super) fn requests(
        &self,
        recorded: &Recorded,
        notices: &mut Vec<String>,
    ) -> Result<Vec<Crop>> {
        let (mut differed, mut found) = (Vec::new(), BTreeMap::new());
        recorded.pairs(|pair| {
            let hash = pair.input.to_string();
            differed.extend(pair.difference.as_ref().map(|_| hash[..HASH_DIGITS].to_owned()));
            let is_named = self.ids.iter().any(|id| hash.starts_with(&id.to_lowercase()));
            if is_named || self.all && pair.difference.is_some() {
                found.insert(hash, pair);
            }
            Ok(())
        })?;
        differed.sort_unstable();
        differed.dedup();
        let likely = Vec::from_iter(differed.iter().map(String::as_str));
        for id in &self.ids {
            let cause = match found.keys().filter(|it| it.starts_with(&id.to_lowercase())).count() {
                1 => continue,
                0 => format!("no request's hash starts with `{id}`"),
                several => format!("the hashes of {several} requests start with `{id}`"),
            };
            bail!("{cause}\nhelp: `abn traffic --records` gives each request's hash as `input`");
        }
        if found.is_empty() {
            return Err(self.choose("no request is named", &likely));
        }
        notices.push("Purging the traffic does not reach these copies of it.".into());
        let (mut crops, mut refused) = (Vec::new(), Vec::new());
        for (hash, pair) in &found {
            match self.request(&hash[..HASH_DIGITS], pair, notices) {
                Ok(crop) => crops.push(crop),
                Err(error) => refused.push(error),
            }
        }
        if let Some(first) = refused.first() {
            if !self.all || crops.is_empty() {
                return Err(refused.swap_remove(0));
            }
            let (count, first) = (counted(refused.len() as u64, "request"), first.to_string());
            let cause = first.lines().next().unwrap_or_default();
            notices.push(format!("This leaves out {count}: for one, {cause}."));
        }
        Ok(crops)
    }

    fn request(&self, hash: &str, pair: &Pair, notices: &mut Vec<String>) -> Result<Crop> {
        let Some(body) = &pair.request else {
            bail!("request {hash} was recorded without its text\nhelp: give `abn proxy` --bodies");
        };
        // Tool calls since the last user message are the agent's work, and not part of the task.
        let is_talk = |it: &Message| it.tool_calls.is_empty() && it.tool_results.is_empty();
        let Some((input, _)) = abn_corpus::exchange(body).filter(|it| it.0.iter().all(is_talk))
        else {
            bail!(
                "request {hash} has more than text before its last user message, such as an image \
                 or a tool call, or has no such message\nhelp: write its task by hand"
            );
        };
        if input.last().is_some_and(|message| message.text.trim().is_empty()) {
            bail!("request {hash} ends in an empty user message\nhelp: leave it out");
        }
        let reply = |side| {
            let side = match side {
                Side::Primary => Some(&pair.primary),
                Side::Shadow => pair.shadow.as_ref(),
            };
            let text = side.and_then(|it| it.reply.as_ref()?["content"]["text"].as_str());
            let text = text.map(str::trim).filter(|it| !it.is_empty() && !it.contains(REDACTED));
            text.map(Value::from).ok_or_else(|| {
                anyhow!("request {hash} has no whole text from that side\nhelp: give --target")
            })
        };
        if input.iter().any(|message| message.text.contains(REDACTED)) {
            note(notices, format!("An input has `{REDACTED}` in it. Put made-up values there."));
        }
        if body["tools"].as_array().is_some_and(|tools| !tools.is_empty()) {
            note(notices, "A request offered tools. Give the harness the same.".into());
        }
        let task = Task {
            id: format!("{}/{hash}", self.source),
            target: self.target_from.map(reply).transpose()?,
            created: Some(jiff::tz::TimeZone::UTC.to_datetime(pair.at).date()),
            ..Task::default()
        };
        let origin = json!({"from": self.source, "request": hash, "failure": pair.difference});
        Ok(Crop { row: bare(task, input), origin })
    }
}

const REDACTED: &str = "[redacted]";

fn note(notices: &mut Vec<String>, notice: String) {
    if !notices.contains(&notice) {
        notices.push(notice);
    }
}

/// Refuses a task that has more than a row can hold, since its copy would be another task.
fn check(row: &TaskRow, notices: &mut Vec<String>) -> Result<()> {
    let (files, sandbox, user) = Default::default();
    let rest = Setting { files, sandbox, user, ..row.setting().clone() };
    let has_graders = row.hidden.as_ref().is_some_and(|hidden| !hidden.graders.is_empty());
    if !is_default(&rest) || has_graders {
        bail!(
            "task `{}` has tests, steps or a set-up that a row cannot hold\nhelp: copy it from {}",
            row.task.id,
            row.path.display()
        );
    }
    let sandbox = &row.setting().sandbox;
    if super::file::own_keys(sandbox) != *sandbox {
        let notice = "A row cannot set all the keys of its sandbox. Give the new file's entry the \
                      `sandbox` of the old one.";
        note(notices, notice.into());
    }
    Ok(())
}
