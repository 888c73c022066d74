//! `abn corpus`: freezes tasks, a run or traffic, attaches outcomes, and checks the hash.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use abn_core::syntax::in_shell;
use abn_core::{Check, Ending, Event, Key, Setting, Staging, Stop, Tape, TapedCall, Task, TaskRow};
use abn_corpus::{EXTENSION, Outcome};
use abn_formats::records::{Datum, Options, Records, Spelling, same_name};
use abn_formats::{Error, ExperimentFile, read_corpus};
use abn_report::{count, counted};
use abn_shadow::Recorded;
use abn_sources::is_experiment_file;
use abn_store::Store;
use anyhow::{Context, Result, bail};
use clap::{Args, Subcommand};
use jiff::Timestamp;
use serde::Serialize;

use crate::prepared::Prepared;
use crate::{Global, Status, alone, complain, unwritable};

/// Of a corpus, or of a table of outcomes.
const MOST_BYTES: u64 = 1 << 30;

#[derive(Args)]
pub struct Corpus {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Write an experiment's tasks, one system's run of them, or recorded traffic as a corpus
    Freeze {
        /// An experiment file, or the name of traffic that was recorded with --bodies
        source: String,
        /// The new file, such as june.corpus
        corpus: PathBuf,
        /// Keep this system's first attempt on each task: its tool results, seed, time and answer
        #[arg(long, value_name = "NAME")]
        system: Option<String>,
    },
    /// Add what was learnt later, without changing the corpus's hash
    Attach {
        corpus: PathBuf,
        /// A table or JSON lines, in which each row has an `id`, and a `target` or other fields
        outcomes: PathBuf,
    },
    /// Check a corpus against its hash, and say what it holds
    Check { corpus: PathBuf },
}

#[derive(Serialize)]
struct Summary {
    hash: Key,
    cases: u64,
    /// The cases on which a system was recorded.
    recorded: u64,
    tool_calls: u64,
    outcomes: u64,
}

impl Corpus {
    pub fn execute(&self, global: &Global) -> Result<Status> {
        let path = match &self.action {
            Action::Freeze { source, corpus, system } => {
                freeze(source, corpus, system.as_deref(), global).map(|()| corpus)?
            }
            Action::Attach { corpus, outcomes } => attach(corpus, outcomes).map(|()| corpus)?,
            Action::Check { corpus } => corpus,
        };
        let corpus = read_corpus(path)?;
        let tapes = corpus.rows.iter().filter_map(|row| row.setting().staging.tape.calls.as_ref());
        let summary = Summary {
            hash: corpus.hash,
            cases: corpus.rows.len() as u64,
            recorded: tapes.clone().count() as u64,
            tool_calls: tapes.map(|calls| calls.len() as u64).sum(),
            outcomes: corpus.outcomes as u64,
        };
        global.print(&summary, |it| {
            format!(
                "Corpus {}: {}, {} recorded, with {} and {}.",
                it.hash,
                counted(it.cases, "case"),
                count(it.recorded),
                counted(it.tool_calls, "tool call"),
                counted(it.outcomes, "later outcome")
            )
        })?;
        Ok(Status::Done)
    }
}

/// An experiment's tasks without their perturbations, and with all their fields.
pub fn clean_tasks(file: &mut ExperimentFile) -> Result<Vec<TaskRow>> {
    file.experiment.tasks.iter_mut().for_each(|tasks| tasks.perturb = None);
    // A row's fields are kept only if some grader could read them.
    let reader = Check::ToolCalls { required: Vec::new(), in_order: false, forbidden: Vec::new() };
    file.experiment.verifier.push(reader.into());
    let rows = file.tasks();
    file.experiment.verifier.pop();
    Ok(rows?)
}

/// Refuses a name that the experiment lacks.
pub fn check_system(file: &ExperimentFile, name: &str) -> Result<()> {
    let systems = &file.experiment.systems;
    if !systems.contains_key(name) {
        let names = Vec::from_iter(systems.keys().map(String::as_str)).join(", ");
        bail!("{} has no system `{name}`\nhelp: it has: {names}", file.path().display());
    }
    Ok(())
}

fn freeze(source: &str, path: &Path, system: Option<&str>, global: &Global) -> Result<()> {
    if path.extension().is_none_or(|end| end != EXTENSION) {
        bail!("{}: a corpus is known by its name\nhelp: end it in .{EXTENSION}", path.display());
    }
    let rows = match (is_experiment_file(source), system) {
        (true, None) => clean_tasks(&mut ExperimentFile::read(source)?)?,
        (true, Some(system)) => of_run(ExperimentFile::read(source)?, system, global)?,
        (false, None) if !Path::new(source).is_file() => of_traffic(source, global)?,
        (false, _) => {
            bail!("`{source}` is not an experiment file\nhelp: give one, such as abn.yaml")
        }
    };
    let text = abn_corpus::freeze(&rows).map_err(|row| {
        let cause = "a corpus cannot hold a task that brings its own tests";
        Error::in_task(row, cause, "keep Harbor tasks in their folders, under version control")
    })?;
    if path.exists() {
        let old = abn_formats::records::text(path, MOST_BYTES).unwrap_or_default();
        // The header has the hash, so this is the same corpus, perhaps with outcomes.
        if old.lines().next() == text.lines().next() {
            return Ok(());
        }
        bail!("{} exists, and a corpus is never changed\nhelp: give a new name", path.display());
    }
    let written = || {
        let folder = path.parent().filter(|folder| folder.is_dir()).unwrap_or(Path::new("."));
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(text.as_bytes())?;
        file.persist_noclobber(path)?.sync_all()
    };
    written().map_err(|error| unwritable(path, error))
}

fn of_run(mut file: ExperimentFile, system: &str, global: &Global) -> Result<Vec<TaskRow>> {
    check_system(&file, system)?;
    let mut rows = clean_tasks(&mut file)?;
    let help = format!("help: `abn run {}` buys it", in_shell(&file.path().to_string_lossy()));
    let Prepared { plan, store, .. } = Prepared::with_tasks(file, rows.clone(), global)?;
    let store = Store::open(&store)?;
    let edition = store.edition(&plan.experiment.name)?;
    let edition = edition.with_context(|| format!("the experiment has no run\n{help}"))?;

    let mut tapes = vec![None; rows.len()];
    abn_run::attempts(&plan, &store, edition, |bought| -> Result<()> {
        let (attempt, tape) = (&bought.attempt, &mut tapes[bought.place]);
        let is_first = bought.system == system && bought.slot.sample == 0 && tape.is_none();
        if is_first && !matches!(attempt.ending, Ending::Error | Ending::Diverged) {
            let events = store.events(bought.slot)?;
            let events = Event::since_restart(&events);
            *tape = Some(Tape {
                seed: attempt.seed,
                time: attempt.time.or(bought.at.and_then(|at| Timestamp::from_second(at).ok())),
                calls: Some(TapedCall::all(events)),
                answer: (attempt.ending == Ending::Finished).then(|| Event::answer(events).into()),
            });
        }
        Ok(())
    })?;
    for (row, tape) in rows.iter_mut().zip(tapes) {
        let missing =
            || format!("`{system}` has no whole attempt on task `{}`\n{help}", row.task.id);
        row.setting.get_or_insert_default().staging.tape = tape.with_context(missing)?;
    }
    Ok(rows)
}

/// A call that ends a turn holds all the tool calls of that turn, so it alone becomes a case.
fn of_traffic(name: &str, global: &Global) -> Result<Vec<TaskRow>> {
    let (mut rows, mut seen, mut left_out) = (Vec::new(), HashSet::new(), 0);
    let path: Arc<Path> = Path::new(name).into();
    Recorded::open(&global.store(Path::new("")), name)?.pairs(|pair| {
        let is_end = pair.primary.stop == Stop::Finished && pair.primary.tool_calls == 0;
        let answer = pair.primary.reply.as_ref().and_then(|it| it["content"]["text"].as_str());
        let exchange = pair.request.as_ref().filter(|_| is_end).and_then(abn_corpus::exchange);
        let Some(((input, calls), answer)) = exchange.zip(answer) else {
            left_out += 1;
            return Ok(());
        };
        if seen.insert(pair.input) {
            let tape = Tape {
                seed: None,
                time: Some(pair.at),
                calls: Some(calls),
                answer: Some(answer.into()),
            };
            let setting =
                Setting { staging: Staging { tape, ..Staging::default() }, ..Setting::default() };
            let task =
                Task { id: pair.input.to_string(), target: Some(answer.into()), ..Task::default() };
            let (setting, line) = (Some(setting.into()), rows.len() as u64 + 1);
            rows.push(TaskRow { task, input, setting, hidden: None, path: path.clone(), line });
        }
        Ok(())
    })?;
    let why = "a case needs a call that has bodies, holds only text and ends with an answer";
    if rows.is_empty() {
        bail!("`{name}` has nothing to freeze: {why}\nhelp: record with `abn proxy --bodies`");
    } else if left_out > 0 {
        complain("note", &format!("Left out {}: {why}.", counted(left_out, "call")));
    }
    Ok(rows)
}

/// Adds all of the outcomes, or none.
fn attach(path: &Path, outcomes: &Path) -> Result<()> {
    let unwritable = |error| unwritable(path, error);
    // Each outcome seals the one before, so two writers must take turns.
    let mut file = alone::open(&mut File::options(), path).map_err(unwritable)?;
    let (mut corpus, mut lines, at) = (read_corpus(path)?, String::new(), Timestamp::now());
    let options = Options { known_names: &["id"], columns: &[], max_bytes: MOST_BYTES };
    let (records, mut has_target) = (Records::open(outcomes, options)?, false);
    let has_semicolons = records.layout().is_some_and(|layout| layout.delimiter == b';');
    // A column must replace the field that graders read, however its name is typed.
    let fields = corpus.rows.iter().filter_map(|row| row.hidden.as_ref());
    let known: BTreeSet<_> = fields.flat_map(|hidden| hidden.fields.keys()).cloned().collect();
    let spelt = |name: &str| {
        let own = known.get(name).or_else(|| known.iter().find(|it| same_name(it, name)));
        own.map_or(name, String::as_str).to_owned()
    };
    for record in records {
        let record = record?;
        let wrong = |cause: String, fix: &str| Error {
            path: outcomes.into(),
            place: record.place,
            excerpt: None,
            cause,
            fix: fix.into(),
        };
        let id = record.fields.get("id").and_then(Datum::text).map(str::trim);
        let id =
            id.ok_or_else(|| wrong("this row has no `id`".into(), "give it that of its case"))?;
        let target = record.fields.get("target").filter(|it| !it.is_blank());
        let written = target.and_then(Datum::text);
        // Spreadsheets separate cells with `;` where the comma is the decimal mark.
        let is_unclear =
            |it: &&str| matches!(Spelling::of(it), Spelling::Comma | Spelling::Ambiguous);
        if let Some(text) = written.filter(|_| has_semicolons).filter(is_unclear) {
            let cause = format!("the meaning of `{text}` depends on the file's decimal mark");
            return Err(wrong(cause, "save the file with commas between its cells").into());
        }
        has_target |= target.is_some();
        let filled = record.fields.entries().iter().filter(|(_, value)| !value.is_blank());
        let outcome = Outcome {
            id: id.to_owned(),
            target: target.map(Datum::to_json),
            fields: filled.map(|(name, value)| (spelt(name), value.to_json())).collect(),
            at,
        };
        let unknown =
            || wrong(format!("the corpus has no case `{id}`"), "correct the id, or remove the row");
        // The file may have lost its last line ending.
        lines += &format!("\n{}", corpus.attach(outcome).ok_or_else(unknown)?);
    }
    if lines.is_empty() {
        bail!("{} has no outcomes\nhelp: add a row for each case", outcomes.display());
    } else if !has_target {
        complain("note", "No row has a `target`, so no case's right answer changes.");
    }
    file.seek(SeekFrom::End(0))
        .and_then(|_| file.write_all(format!("{lines}\n").as_bytes()))
        .and_then(|()| file.sync_all())
        .map_err(unwritable)
}
