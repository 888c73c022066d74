//! Trials and transcripts for a terminal.

use std::fmt::Write;
use std::time::Duration;

use abn_core::{Cost, Ending, Event, Finding, Piece, Transcript, Usd};
use abn_report::{count, counted, duration, plain};

use super::{Row, Shown};
use crate::plain_lines;

/// Such as `10 tokens in, 5 out, $0.01, 2s`, without what is unknown.
fn used(tokens: Option<(u64, u64)>, usd: Option<Usd>, time: Option<Duration>) -> String {
    let tokens = tokens
        .map(|(input, output)| format!("{} in, {} out", counted(input, "token"), count(output)));
    let parts = [tokens, usd.map(|usd| usd.to_string()), time.map(duration)];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

pub(super) fn text(shown: &Shown<'_>) -> String {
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
        quote(&mut text, "category", trial.failures_in_words().as_deref().unwrap_or_default());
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
        for remark in grade.failures_in_words().iter().chain(&severity).chain(&ending) {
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
