//! The transcripts in other tools' logs, read only when someone asks for them.

mod atif;
mod lm_eval;
mod promptfoo;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use abn_core::{Answer, Event, Finding, Grade, Marks, Message, Reply, Role, Transcript};
use serde_json::Value;

use crate::{Origin, Result, inspect, json};

/// Where a trial's transcript is.
#[derive(Clone, Debug)]
pub struct Record {
    pub(crate) task: usize,
    pub(crate) file: Arc<Path>,
    pub(crate) spot: Spot,
}

#[derive(Clone, Debug, Default)]
pub(crate) enum Spot {
    /// Inspect's, by the name that it has in an `.eval`.
    Sample(String),
    /// lm-eval's, by its samples file and its id.
    Document(Arc<Path>, Option<u64>),
    /// promptfoo's, by its position among the results.
    Line(usize),
    /// Harbor's, by its result file.
    Trial(PathBuf),
    /// The whole file.
    #[default]
    Trajectory,
}

/// A transcript from a log. Its own marks say only what each scorer found: the trial has the verdict.
#[derive(Clone, Debug, Default)]
pub struct Logged {
    pub transcript: Transcript,
    pub target: Option<String>,
}

impl Origin {
    /// `None` unless its source is a log.
    pub fn record(&self, task: usize, number: u64) -> Option<&Record> {
        let first = self.records.partition_point(|record| record.task < task);
        self.records[first..].get(number as usize).filter(|record| record.task == task)
    }
}

/// One for each of `records`, going through each file once. `None` where the log no longer has it.
pub fn transcripts(records: &[&Record]) -> Result<Vec<Option<Logged>>> {
    let mut found = vec![None; records.len()];
    each_transcript(records, |place, logged| found[place] = Some(logged))?;
    Ok(found)
}

/// The same without keeping them: `take` gets each with its place in `records`, in no set order.
pub fn each_transcript(records: &[&Record], mut take: impl FnMut(usize, Logged)) -> Result<()> {
    let mut samples: BTreeMap<&Path, BTreeMap<&str, Vec<usize>>> = BTreeMap::new();
    let mut documents: BTreeMap<&Path, BTreeMap<Option<u64>, Vec<usize>>> = BTreeMap::new();
    let mut lines: BTreeMap<&Path, BTreeMap<usize, Vec<usize>>> = BTreeMap::new();
    for (place, Record { file, spot, .. }) in records.iter().enumerate() {
        match spot {
            Spot::Sample(name) => {
                samples.entry(file).or_default().entry(name).or_default().push(place)
            }
            Spot::Document(file, id) => {
                documents.entry(file).or_default().entry(*id).or_default().push(place)
            }
            Spot::Line(line) => {
                lines.entry(file).or_default().entry(*line).or_default().push(place)
            }
            Spot::Trial(result) => take(place, atif::harbor(result)?),
            Spot::Trajectory => take(place, atif::read(file)?),
        }
    }
    for (file, wanted) in samples {
        inspect::transcript::read(
            file,
            &Vec::from_iter(wanted.keys().copied()),
            |name, logged| {
                wanted[name].iter().for_each(|&place| take(place, logged.clone()));
            },
        )?;
    }
    for (file, wanted) in documents {
        let mut found = BTreeMap::new();
        json::each(file, |line: Value| {
            for &place in wanted.get(&line["doc_id"].as_u64()).into_iter().flatten() {
                lm_eval::add(found.entry(place).or_default(), &line);
            }
        })?;
        found.into_iter().for_each(|(place, logged)| take(place, logged));
    }
    for (file, wanted) in lines {
        let mut position = 0;
        crate::promptfoo::each(file, |line: Value| {
            for &place in wanted.get(&position).into_iter().flatten() {
                take(place, promptfoo::read(&line));
            }
            position += 1;
        })?;
    }
    Ok(())
}

impl Logged {
    /// What comes before the first reply is the opening.
    pub(crate) fn say(&mut self, message: Message) {
        match self.transcript.events.is_empty() {
            true => self.transcript.messages.push(message),
            false => self.transcript.events.push(Event::User(message.text)),
        }
    }

    pub(crate) fn reply(&mut self, reply: Reply) {
        self.transcript.events.push(Event::Reply(Box::new(reply)));
    }

    pub(crate) fn note(&mut self, grader: &str, score: Option<f64>, reason: String) {
        // Unknown is not zero, so a score that is no number is only quoted.
        let (score, passed) = (score.unwrap_or(f64::NAN), score == Some(1.0));
        self.grade().findings.push(Finding { grader: grader.into(), score, passed, reason });
    }

    pub(crate) fn answer(&mut self, text: String) {
        self.grade().answer.get_or_insert(Answer { text, ballot: Answer::BLANK, span: 0..0 });
    }

    pub(crate) fn grade(&mut self) -> &mut Grade {
        let marks: &mut Marks = self.transcript.marks.get_or_insert_default();
        marks.whole.get_or_insert_default()
    }
}

pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Text as it is, nothing for null, and any other value as JSON.
pub(crate) fn words(value: &Value) -> String {
    if value.is_null() { String::new() } else { json::text(value) }
}

/// The text of a message's content, which is a string or a list of parts.
pub(crate) fn content(value: &Value) -> String {
    let Some(parts) = value.as_array() else { return words(value) };
    let part = |part: &Value| match (part["text"].as_str(), part["type"].as_str()) {
        (Some(text), _) => Some(text.to_owned()),
        (_, Some("reasoning")) => None,
        (_, Some(kind)) => Some(format!("[{kind}]")),
        _ => Some(words(part)),
    };
    parts.iter().filter_map(part).collect::<Vec<_>>().join("\n")
}

pub(crate) fn role(name: &Value) -> Role {
    match name.as_str() {
        Some("system" | "developer") => Role::System,
        Some("assistant") => Role::Assistant,
        _ => Role::User,
    }
}

pub(crate) fn duration(seconds: Option<f64>) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds?).ok()
}

/// A prompt that is a chat written as JSON, or else plain text.
fn opening(prompt: &str) -> Vec<Message> {
    let chat = serde_json::from_str::<Vec<Value>>(prompt).ok();
    match chat.filter(|chat| !chat.is_empty() && chat.iter().all(|it| it["role"].is_string())) {
        Some(chat) => {
            chat.iter().map(|it| Message::new(role(&it["role"]), content(&it["content"]))).collect()
        }
        None => vec![Message::new(Role::User, prompt)],
    }
}
