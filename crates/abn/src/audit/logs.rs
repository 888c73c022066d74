//! Gathers what an audit needs of tables and other tools' logs: their rows, and the prompts,
//! targets and transcripts of those that have them.

use std::path::Path;
use std::sync::Arc;

use abn_audit::{Audit, Exam, Paper, Remark, Try, Work};
use abn_core::{Event, Grade, Key, Outcome, Task, TaskRow, Transcript};
use abn_logs::{Collection, Logged};
use anyhow::Result;

use super::store_flag;
use crate::Global;
use crate::sources::Sources;

/// Where no scorer says what it took for the answer, a reply of up to this length is it.
const BARE_ANSWER_BYTES: usize = 100;

pub fn of_sources(sources: &Sources, global: &Global) -> Result<Audit> {
    let (mut sources, mut tries) = (sources.named(), Vec::new());
    // A table that was sorted by score would seem to have streaks.
    sources.options.in_order = true;
    let Collection { study, origins } = sources.read(global, |it| tries.push(Try::of_trial(it)))?;
    let mut exam = Exam::of_study(study, tries);
    exam.source.clone_from(&sources.names[0]);
    let scorers = sources.options.scorers.iter().map(|name| format!("--scorer={name}"));
    let columns = sources.options.columns.iter().map(|mapping| format!("--column={mapping}"));
    exam.flags = scorers.chain(columns).chain(store_flag(global)).collect();

    let record = |(place, it): (usize, &Try)| {
        let is_wanted = it.outcome != Outcome::Error && abn_audit::covers(&exam.tasks[it.task]);
        Some((place, origins[it.series].record(it.task, it.sample).filter(|_| is_wanted)?))
    };
    let (places, records): (Vec<_>, Vec<_>) =
        exam.tries.iter().enumerate().filter_map(record).unzip();
    let mut inputs = vec![Vec::new(); if records.is_empty() { 0 } else { exam.tasks.len() }];
    abn_logs::each_transcript(&records, |found, Logged { transcript, target }| {
        let tried = &mut exam.tries[places[found]];
        let task = &mut exam.tasks[tried.task];
        // Tools that disagree on a task are not to be mixed up.
        if inputs[tried.task].is_empty() {
            task.target = target.map(Into::into).or(task.target.take());
            inputs[tried.task].clone_from(&transcript.messages);
        }
        if let Some(remarks) = inspect(tried, task, transcript) {
            exam.inspected += 1;
            exam.remarks.extend(remarks);
        }
        exam.logged.entry(tried.series).or_insert_with(|| {
            let origin = &origins[tried.series];
            // Alone, a source may call its systems by shorter names.
            let is_alone = sources.names.len() == 1;
            let system = if is_alone { &exam.series[tried.series].system } else { &origin.name };
            (sources.names.get(origin.source).unwrap_or(&exam.source).clone(), system.clone())
        });
    })?;

    let path = Arc::<Path>::from(Path::new(&exam.source));
    let row = |(input, task): (_, &Task)| {
        let (task, path) = (task.clone(), path.clone());
        TaskRow { task, input, setting: None, hidden: None, path, line: 0 }
    };
    let rows = Vec::from_iter(inputs.into_iter().zip(&exam.tasks).map(row));
    let papers = rows.iter().map(|row| Paper { row, graders: &[], scripts: Vec::new() }).collect();
    Ok(abn_audit::audit(Exam { papers, lacks_files: true, ..exam }))
}

/// Gives the try its answer. If it used tools, says what was seen in that work.
fn inspect(tried: &mut Try, task: &Task, transcript: Transcript) -> Option<Vec<Remark>> {
    let Transcript { messages, events, marks, .. } = transcript;
    let grade =
        Grade { passed: tried.passed(), ..marks.and_then(|it| it.whole).unwrap_or_default() };
    let has_work = events.iter().filter_map(Event::reply).any(|it| !it.tool_calls.is_empty());
    let reply = Event::answer(&events);
    let bare = Some(reply).filter(|reply| !has_work && reply.len() <= BARE_ANSWER_BYTES);
    let answer = grade.answer.as_ref().map(|it| &*it.text).or(bare).map(str::trim);
    let answer = answer.filter(|answer| !answer.is_empty());
    tried.answer = answer.map(|answer| Key::of(&answer).short());
    tried.text = answer.filter(|_| !grade.passed).map(Into::into);
    tried.reply = Try::fingerprint(reply);

    let (messages, events, grade) = (&messages[..], &events[..], &grade);
    let work =
        Work { messages, events, grade, is_outside: true, graders: &[], states: None, hidden: &[] };
    let remark = |(check, evidence)| Remark { check, of: tried.clone(), evidence, model: None };
    has_work.then(|| work.inspect(task).map(remark).collect())
}
