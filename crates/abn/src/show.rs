use std::fmt::Write;

use abn_core::{Cell, Conditions, Ending, Event, Finding, Piece, Task, Transcript, Trial};
use abn_report::plain;
use abn_run::Reader;
use anyhow::{Result, anyhow};
use clap::Args;
use serde::Serialize;

use crate::source::Source;
use crate::{Global, Status, plain_lines};

#[derive(Args)]
pub struct Show {
    /// An experiment's name or file
    source: String,
    /// A task's id [default: the first task that was not passed]
    task: Option<String>,
    /// Only this system
    #[arg(long)]
    system: Option<String>,
    /// How many attempts of each pool, and trials of each cell, to show
    #[arg(long, value_name = "N", default_value_t = 3)]
    attempts: u64,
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
        let source = Source::find(&self.source, global)?;
        let plan = &source.plan;
        if let Some(system) =
            self.system.as_ref().filter(|name| !plan.experiment.systems.contains_key(*name))
        {
            let names: Vec<_> = plan.experiment.systems.keys().cloned().collect();
            return Err(anyhow!(
                "there is no system `{system}`\nhelp: the systems are: {}",
                names.join(", ")
            ));
        }
        let task = self.find_task(&source)?;
        let mut trials = Vec::new();
        let study = source.trials(|trial| {
            if trial.task == task
                && trial.number < self.attempts
                && self.wants(&plan.cells[trial.cell].system)
            {
                trials.push(trial.clone());
            }
        })?;
        trials.sort_by_key(|trial| trial.cell);
        let row = |trial: Trial| {
            let cell = &study.cells[trial.cell];
            Row {
                task: &study.tasks[task].id,
                cell,
                conditions: &study.systems[&cell.system],
                trial,
            }
        };
        let mut attempts =
            Reader::new(plan, &source.store, source.edition)?.of_task(task, self.attempts)?;
        attempts.retain(|attempt| self.wants(&attempt.system));
        global.print(
            &Shown {
                task: &study.tasks[task],
                trials: trials.into_iter().map(row).collect(),
                attempts,
            },
            text,
        )?;
        Ok(Status::Done)
    }

    fn wants(&self, system: &str) -> bool {
        self.system.as_ref().is_none_or(|wanted| wanted == system)
    }

    fn find_task(&self, source: &Source) -> Result<usize> {
        let tasks = &source.plan.roster.tasks;
        if let Some(id) = &self.task {
            let missing =
                || anyhow!("there is no task `{id}`\nhelp: ids look like `{}`", tasks[0].id);
            return tasks.iter().position(|task| task.id == *id).ok_or_else(missing);
        }
        let mut first = None;
        source.trials(|trial| {
            if trial.outcome != abn_core::Outcome::Passed
                && self.wants(&source.plan.cells[trial.cell].system)
            {
                first = Some(first.unwrap_or(trial.task).min(trial.task));
            }
        })?;
        Ok(first.unwrap_or(0))
    }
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
        let span = last.get(answer.span.clone()).unwrap_or_default();
        quote(
            text,
            "answer",
            &format!("{}, from \"{span}\" at byte {}", answer.text, answer.span.start),
        );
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
        let verdict = if *passed { "passed" } else { "failed" };
        quote(text, label, &format!("{grader}: {verdict}, with a score of {score}\n{reason}"));
    }
}

/// Indents every line, so that a reply cannot pass for part of abn's own output.
fn quote(text: &mut String, mut label: &str, body: &str) {
    for line in plain_lines(body) {
        let _ = writeln!(text, "  {:>9} | {line}", std::mem::take(&mut label));
    }
}
