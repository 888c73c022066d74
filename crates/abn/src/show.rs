use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::time::Duration;

use abn_core::{
    Answer, Cell, Conditions, Cost, Ending, Event, Finding, Outcome, Piece, Task, Transcript,
    Trial, Usd,
};
use abn_logs::{Collection, Logged, Selector};
use abn_report::{count, counted, duration, plain};
use abn_run::Reader;
use abn_sources::{Kind, Source, Sources, kind};
use anyhow::{Error, Result, anyhow, bail};
use clap::Args;
use serde::Serialize;

use crate::sources::Reading;
use crate::{Global, Status, plain_lines};

#[derive(Args)]
pub struct Show {
    /// An experiment's name or file, an import's name, another tool's log, a table, or a folder of those
    source: String,
    /// A task's id [default: only the first trial that was not passed]
    task: Option<String>,
    /// Only this system
    #[arg(long, conflicts_with = "cell")]
    system: Option<Selector>,
    /// Only one trial of this cell, such as base,agents=10
    #[arg(long)]
    cell: Option<Selector>,
    /// Which of that cell's trials on the task, from 0 [default: the first that was not passed]
    #[arg(long, value_name = "N", requires = "cell")]
    trial: Option<u64>,
    /// How many attempts of each pool or trial, and trials of each cell, to show
    #[arg(long, value_name = "N", default_value_t = 3)]
    attempts: u64,
    #[command(flatten)]
    reading: Reading,
}

#[derive(Serialize)]
struct Shown<'a> {
    task: &'a Task,
    trials: Vec<Row<'a>>,
    attempts: Vec<Transcript>,
}

/// A trial with all its conditions.
#[derive(Serialize)]
struct Row<'a> {
    task: &'a str,
    cell: &'a Cell,
    #[serde(flatten)]
    conditions: &'a Conditions,
    #[serde(flatten)]
    trial: Trial,
}

impl Show {
    pub fn execute(&self, global: &Global) -> Result<Status> {
        let (names, options) = (vec![self.source.clone()], self.reading.options());
        let sources = Sources { names, options, ..Sources::default() };
        let is_experiment = matches!(kind(&self.source, global)?, Kind::Experiment);
        let experiment = is_experiment.then(|| Source::find(&self.source, global)).transpose()?;
        let known =
            experiment.as_ref().zip(self.task.as_ref()).and_then(|(of, id)| place_of(of, id));
        let mut trials = Vec::new();
        let mut keep = |trial: &Trial, task| {
            if Some(trial.task) == task && (self.shows_one() || trial.number < self.attempts) {
                trials.push(trial.clone());
            }
        };
        // By cell. Which cells are wanted is known only once all have been read.
        let mut first_failures = BTreeMap::new();
        let found = sources.read(global, |trial| {
            keep(trial, known);
            if trial.outcome != Outcome::Passed && self.trial.is_none_or(|it| it == trial.number) {
                let first = first_failures.entry(trial.cell).or_insert(trial.task);
                *first = trial.task.min(*first);
            }
        })?;
        let (study, cells) = (&found.study, self.cells(&found).map_err(Error::msg)?);
        let task = match &self.task {
            Some(id) => study.tasks.iter().position(|task| task.id == *id).ok_or_else(|| {
                anyhow!("there is no task `{id}`\nhelp: ids look like `{}`", study.tasks[0].id)
            })?,
            None => *cells.iter().filter_map(|cell| first_failures.get(cell)).min().unwrap_or(&0),
        };

        if known != Some(task) {
            sources.read(global, |trial| keep(trial, Some(task)))?;
        }
        trials.retain(|trial| trial.task == task && cells.contains(&trial.cell));
        trials.sort_by_key(|trial| (trial.cell, trial.number));
        if self.cell.is_some() || self.shows_one() && !trials.is_empty() {
            trials = vec![self.one(trials, &study.tasks[task])?];
        }
        let mut task = study.tasks[task].clone();
        let attempts = match &experiment {
            Some(source) => self.stored(source, &found, &trials, &task)?,
            None => logged(&found, &trials, &mut task)?,
        };
        let row = |trial: Trial| {
            let cell = &study.cells[trial.cell];
            Row { task: &task.id, cell, conditions: &study.systems[&cell.system], trial }
        };
        let shown = Shown { task: &task, trials: trials.into_iter().map(row).collect(), attempts };
        global.print(&shown, text)?;
        Ok(Status::Done)
    }

    /// Whether it shows one trial, and not all cells' on a task.
    fn shows_one(&self) -> bool {
        self.cell.is_some() || self.task.is_none()
    }

    fn cells(&self, found: &Collection) -> Result<BTreeSet<usize>, String> {
        if let Some(cell) = &self.cell {
            return Ok([found.select(cell)?].into());
        }
        let system = self.system.as_ref().map(|system| found.system(system)).transpose()?;
        let cells = &found.study.cells;
        let is_wanted = |cell: &usize| system.as_ref().is_none_or(|it| *it == cells[*cell].system);
        Ok((0..cells.len()).filter(is_wanted).collect())
    }

    fn one(&self, mut trials: Vec<Trial>, task: &Task) -> Result<Trial> {
        let place = match self.trial {
            Some(number) => trials.iter().position(|trial| trial.number == number),
            None => trials.iter().position(|trial| trial.outcome != Outcome::Passed).or(Some(0)),
        };
        match place.filter(|place| *place < trials.len()) {
            Some(place) => Ok(trials.swap_remove(place)),
            None => bail!(
                "that cell has {} on task `{}`\nhelp: trials are counted from 0",
                counted(trials.len() as u64, "trial"),
                task.id
            ),
        }
    }

    /// An experiment's attempts: those of the one trial, or else the first of each pool.
    fn stored(
        &self,
        source: &Source,
        found: &Collection,
        trials: &[Trial],
        task: &Task,
    ) -> Result<Vec<Transcript>> {
        let reader = Reader::new(&source.plan, &source.store, source.edition)?;
        if let (true, [trial]) = (self.shows_one(), trials) {
            return Ok(reader.of_trial(trial.cell, trial.task, trial.number, self.attempts)?);
        }
        let task = place_of(source, &task.id);
        let mut attempts =
            task.map_or(Ok(Vec::new()), |task| reader.of_task(task, self.attempts))?;
        let cells = self.cells(found).map_err(Error::msg)?;
        attempts.retain(|it| cells.iter().any(|&cell| found.origins[cell].name == it.system));
        Ok(attempts)
    }
}

/// A task's position, which it keeps when the experiment is the only source read.
pub fn place_of(source: &Source, id: &str) -> Option<usize> {
    source.plan.roster.tasks.iter().position(|task| task.id == id)
}

/// A log's transcripts, each graded as its trial is. They also tell the task's target.
fn logged(found: &Collection, trials: &[Trial], task: &mut Task) -> Result<Vec<Transcript>> {
    let record = |trial: &Trial| found.origins[trial.cell].record(trial.task, trial.number);
    let (trials, records): (Vec<_>, Vec<_>) =
        trials.iter().filter_map(|trial| Some((trial, record(trial)?))).unzip();
    let mut attempts = Vec::new();
    for (trial, logged) in trials.into_iter().zip(abn_logs::transcripts(&records)?) {
        let Some(Logged { mut transcript, target }) = logged else { continue };
        task.target = task.target.take().or(target.map(Into::into));
        transcript.system.clone_from(&found.study.cells[trial.cell].system);
        transcript.sample = trial.number;
        let marks = transcript.marks.get_or_insert_default();
        let grade = marks.whole.get_or_insert_default();
        grade.answer.get_or_insert(Answer {
            text: String::new(),
            ballot: Answer::BLANK,
            span: 0..0,
        });
        (grade.score, grade.passed) =
            (trial.score.unwrap_or(0.0), trial.outcome == Outcome::Passed);
        marks.error = trial.score.is_none().then(|| "the log has no score for it".into());
        attempts.push(transcript);
    }
    Ok(attempts)
}

/// Such as `10 tokens in, 5 out, $0.01, 2s`, without what is unknown.
fn used(tokens: Option<(u64, u64)>, usd: Option<Usd>, time: Option<Duration>) -> String {
    let tokens = tokens
        .map(|(input, output)| format!("{} in, {} out", counted(input, "token"), count(output)));
    let parts = [tokens, usd.map(|usd| usd.to_string()), time.map(duration)];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn text(shown: &Shown<'_>) -> String {
    let mut text = format!("Task {}\n", plain(&shown.task.id));
    if let Some(target) = &shown.task.target {
        quote(
            &mut text,
            "target",
            &target.as_str().map_or_else(|| target.to_string(), str::to_owned),
        );
    }
    for trials in shown.trials.chunk_by(|a, b| a.cell == b.cell) {
        let outcomes: Vec<_> =
            trials.iter().map(|row| format!("{:?}", row.trial.outcome).to_lowercase()).collect();
        quote(&mut text, "trials", &format!("{}: {}", trials[0].cell, outcomes.join(", ")));
    }
    if let [Row { cell, trial, .. }] = &shown.trials[..] {
        let Cost { input_tokens, output_tokens, usd, seconds, .. } = trial.cost;
        let time = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        quote(&mut text, "used", &used(input_tokens.zip(output_tokens), usd, time));
        quote(&mut text, "category", trial.failure_category.as_deref().unwrap_or_default());
        if let Some(passed) = trial.agents_passed.filter(|_| cell.agents > 1) {
            let agents =
                format!("{} of {} would have passed alone", count(passed), count(cell.agents));
            quote(&mut text, "agents", &agents);
            let printed = shown.attempts.iter().filter(|it| !it.is_synthesis).count() as u64;
            if (1..cell.agents).contains(&printed) {
                let (printed, all) = (count(printed), cell.agents);
                quote(
                    &mut text,
                    "below",
                    &format!("{printed} of them; --attempts {all} shows all"),
                );
            }
        }
    }
    if shown.attempts.is_empty() {
        text += "\nThis source has no transcript for it.\n";
    }
    let mut asked = None;
    for attempt in &shown.attempts {
        let kind = if attempt.is_synthesis { "synthesis" } else { "attempt" };
        let _ = writeln!(text, "\n{}, {kind} {}", plain(&attempt.system), attempt.sample);
        if asked.replace(&attempt.messages) != Some(&attempt.messages) {
            for message in &attempt.messages {
                quote(&mut text, &format!("{:?}", message.role).to_lowercase(), &message.text);
            }
        }
        transcript(&mut text, attempt);
    }
    text
}

fn transcript(text: &mut String, transcript: &Transcript) {
    for event in &transcript.events {
        match event {
            Event::Brief(brief) => quote(text, "brief", brief),
            Event::Turn(_) => {}
            Event::Reply(reply) => {
                quote(text, "reasoning", &reply.reasoning);
                quote(text, "reply", &reply.text);
                let tokens = reply.usage.map(|usage| (usage.input, usage.output));
                quote(text, "used", &used(tokens, reply.billed, reply.time));
                for call in reply.tool_calls.iter().filter(|_| reply.relayed.is_some()) {
                    quote(text, "asks for", &format!("{} {}", call.name, call.arguments));
                }
            }
            Event::Failure(cause) => quote(text, "failure", cause),
            Event::Tool(run) => {
                quote(text, "tool", &format!("{} {}", run.call.name, run.call.arguments));
                quote(text, "output", &run.result.text);
            }
            Event::Request { body, .. } => {
                let new = body.iter().map(|piece| Piece::new_text(piece).unwrap_or(" ... "));
                quote(text, "request", &new.collect::<String>())
            }
            Event::Refusal(cause) => quote(text, "refused", cause),
            Event::Report(report) => {
                quote(text, "reported", &serde_json::json!(report).to_string())
            }
            Event::Exit(exit) => {
                quote(text, "stdout", &exit.stdout);
                quote(text, "stderr", &exit.stderr);
                quote(text, "exit", &format!("the agent {}", exit.how));
            }
            Event::Restart => quote(text, "restart", "the agent starts again in a clean sandbox"),
            Event::User(said) => quote(text, "user", said),
            Event::Compaction { before, after, .. } => {
                quote(text, "compacted", &format!("from about {before} tokens to {after}"))
            }
        }
    }
    let (attempt, last) = (&transcript.attempt, Event::answer(&transcript.events));
    let grader_error = transcript.marks.as_ref().and_then(|marks| marks.error.as_ref());
    if let Some(cause) = attempt.error.as_ref().or(grader_error) {
        return quote(text, "error", cause);
    }
    let grade = transcript.marks.as_ref().and_then(|marks| marks.whole.as_ref());
    if let Some(answer) =
        grade.and_then(|grade| grade.answer.as_ref()).filter(|it| !it.text.is_empty())
    {
        let place = match last.get(answer.span.clone()).unwrap_or_default() {
            "" => String::new(),
            span => format!(", from \"{span}\" at byte {}", answer.span.start),
        };
        quote(text, "answer", &format!("{}{place}", answer.text));
    }
    if let Some(grade) = grade {
        findings(text, "grader", &grade.findings);
        let sides: Vec<_> =
            grade.dimensions.iter().map(|(name, it)| format!("{name} {it}")).collect();
        quote(text, "scores", &sides.join(", "));
        grade.rating.iter().for_each(|rating| findings(text, "verifier", &rating.findings));
    }
    let mut verdict = match grade {
        Some(grade) if grade.passed => "passed".to_owned(),
        Some(grade) if grade.answer.is_none() => "failed: no answer was found".to_owned(),
        Some(grade) => format!("failed, with a score of {}", grade.score),
        None => attempt.ending.name().to_owned(),
    };
    if let Some(grade) = grade {
        let severity = grade.severity.map(|it| format!("{it:?} severity").to_lowercase());
        let ending = (attempt.ending != Ending::Finished).then(|| attempt.ending.name().to_owned());
        for remark in grade.category.iter().chain(&severity).chain(&ending) {
            let _ = write!(verdict, "; {remark}");
        }
    }
    quote(text, "result", &verdict);
}

fn findings(text: &mut String, label: &str, findings: &[Finding]) {
    for Finding { grader, score, passed, reason } in findings {
        let verdict = match (score.is_nan(), passed) {
            (true, _) => "no score".into(),
            (_, true) => format!("passed, with a score of {score}"),
            (_, false) => format!("failed, with a score of {score}"),
        };
        quote(text, label, &format!("{grader}: {verdict}\n{reason}"));
    }
}

/// Indents every line, so that a reply cannot pass for part of abn's own output.
fn quote(text: &mut String, mut label: &str, body: &str) {
    for line in plain_lines(body) {
        let _ = writeln!(text, "  {:>9} | {line}", std::mem::take(&mut label));
    }
}
