//! A transcript as the steps that a person reads, each with its cost and time.

use std::collections::HashSet;

use abn_core::syntax::is_default;
use abn_core::{
    Event, Message, Piece, Price, Reply, Report, Role, Service, Stage, Stop, ToolCall, ToolRun,
    Transcript, Usage, Usd,
};
use abn_report::count;
use serde::Serialize;
use serde_json::json;

#[derive(Default, Serialize)]
pub(crate) struct Step {
    /// `system`, `user`, `reply`, `tool`, `request`, `retry`, `note` or `cut`.
    pub kind: &'static str,
    pub title: String,
    #[serde(skip_serializing_if = "is_default")]
    pub reasoning: String,
    #[serde(skip_serializing_if = "is_default")]
    pub text: String,
    #[serde(skip_serializing_if = "is_default")]
    pub output: String,
    #[serde(skip_serializing_if = "is_default")]
    pub images: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub failed: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub usage: Option<Usage>,
    #[serde(skip_serializing_if = "is_default")]
    pub usd: Option<Usd>,
    #[serde(skip_serializing_if = "is_default")]
    pub seconds: Option<f64>,
}

fn step(kind: &'static str, title: impl Into<String>, text: impl Into<String>) -> Step {
    Step { kind, title: title.into(), text: text.into(), ..Step::default() }
}

/// `cut` is where a cell's limits stopped the attempt. No text is longer than `most` bytes.
pub(crate) fn steps(
    transcript: &Transcript,
    cut: Option<Stage>,
    price: Option<&Price>,
    most: usize,
) -> Vec<Step> {
    let events = &transcript.events;
    let mut steps: Vec<_> = transcript.messages.iter().flat_map(opening).collect();
    let ran = events.iter().filter_map(|event| match event {
        Event::Tool(run) => Some(run.call.fingerprint()),
        _ => None,
    });
    let ran: HashSet<_> = ran.collect();
    let (within, beyond) = events.split_at(cut.map_or(events.len(), |cut| cut.of(events).len()));
    let tell = |event: &Event| match event {
        Event::Turn(_) => Vec::new(),
        Event::Reply(own) => {
            let unrun = own.tool_calls.iter().filter(|call| !ran.contains(&call.fingerprint()));
            let reports =
                own.reports.iter().filter(|it| !matches!(it, Report::Tool { .. })).map(report);
            reports.chain([reply(own, price)]).chain(unrun.map(asked)).collect()
        }
        other => vec![happening(other)],
    };
    steps.extend(within.iter().flat_map(tell));
    steps.extend(cut.map(|_| step("cut", "This cell's limit stops the attempt here", "")));
    steps.extend(beyond.iter().flat_map(tell));
    for step in &mut steps {
        for text in [&mut step.reasoning, &mut step.text, &mut step.output] {
            clip(text, most);
        }
    }
    steps
}

/// Loses the middle of a long text, as its end tends to hold the answer.
pub(crate) fn clip(text: &mut String, most: usize) {
    if text.len() > most {
        let gap =
            text.floor_char_boundary(most / 2)..text.ceil_char_boundary(text.len() - most / 2);
        let note = format!(
            "\n[{} bytes are left out here; `abn show` has them]\n",
            count(gap.len() as u64)
        );
        text.replace_range(gap, &note);
    }
}

fn opening(message: &Message) -> Vec<Step> {
    let (kind, title) = match message.role {
        Role::System => ("system", "System"),
        Role::User => ("user", "User"),
        Role::Assistant => ("user", "Assistant, in the prompt"),
    };
    let own = Step { images: message.images.clone(), ..step(kind, title, &message.text) };
    let results = message.tool_results.iter().map(|result| Step {
        output: result.text.clone(),
        failed: result.is_error,
        ..step("tool", &result.name, "")
    });
    let own = Some(own).filter(|own| !own.text.is_empty() || !own.images.is_empty());
    own.into_iter().chain(message.tool_calls.iter().map(asked)).chain(results).collect()
}

fn reply(reply: &Reply, price: Option<&Price>) -> Step {
    let title = match reply.stop {
        Stop::Finished => "Assistant",
        Stop::Refused => "Assistant, refusing",
        Stop::Length => "Assistant, out of tokens",
        Stop::Time => "Assistant, out of time",
        Stop::Context => "Assistant, out of context",
        Stop::Crashed => "Assistant, crashed",
    };
    let priced = || Some(price?.cost(&reply.usage?, Service::Standard));
    Step {
        reasoning: reply.reasoning.clone(),
        failed: reply.stop != Stop::Finished,
        usage: reply.usage,
        usd: reply.billed.or_else(priced),
        seconds: reply.time.map(|time| time.as_secs_f64()),
        ..step("reply", title, &reply.text)
    }
}

fn asked(call: &ToolCall) -> Step {
    step("tool", format!("{}, asked for", call.name), &call.arguments)
}

fn tool(run: &ToolRun) -> Step {
    Step {
        output: run.result.text.clone(),
        failed: run.result.is_error,
        // A call that abn did not run has no time.
        seconds: Some(run.seconds).filter(|seconds| *seconds > 0.0),
        ..step("tool", &run.call.name, &run.call.arguments)
    }
}

fn compaction(sizes: Option<(u64, u64)>) -> Step {
    let sizes = sizes
        .map(|(before, after)| format!("From about {} tokens to {}.", count(before), count(after)));
    step("note", "Compaction", sizes.unwrap_or_default())
}

fn report(report: &Report) -> Step {
    match (report, report.tool_run()) {
        (_, Some(run)) => tool(&run),
        (Report::Compaction { before, after }, _) => compaction(before.zip(*after)),
        (Report::Retry { cause }, _) => step("retry", "Retry", cause.clone().unwrap_or_default()),
        (Report::Intervention { note, .. }, _) => {
            step("note", "A person stepped in", note.clone().unwrap_or_default())
        }
        (other, _) => step("request", "Reported", json!(other).to_string()),
    }
}

fn happening(event: &Event) -> Step {
    match event {
        Event::Brief(brief) => step("user", "The lead's brief", brief),
        Event::User(said) => step("user", "User", said),
        Event::Failure(cause) => step("retry", "Failure", cause),
        Event::Refusal(cause) => step("retry", "Request refused", cause),
        Event::Tool(run) => tool(run),
        Event::Compaction { before, after, .. } => compaction(Some((*before, *after))),
        Event::Report(own) => report(own),
        Event::Request { body, .. } => {
            let new = body.iter().map(|piece| Piece::new_text(piece).unwrap_or(" … "));
            step("request", "Request", new.collect::<String>())
        }
        Event::Exit(exit) => Step {
            output: exit.stderr.clone(),
            ..step("reply", format!("The agent {}", exit.how), &exit.stdout)
        },
        Event::Restart => step("retry", "Restart", "The agent starts again in a clean sandbox."),
        other => step("request", "Event", json!(other).to_string()),
    }
}
