//! The rules, of which the first that applies decides.

use abn_core::Cause::{Adapter, Compaction, Environment, Grader, Model, Retry, Tool};
use abn_core::{Ending, Event, Piece, Report, Role, State, Stop, ToolRun};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Attribution;
use super::trace::{Trace, has_word};

/// Their errors answer what the model told them to do.
const BUILT_IN: [&str; 4] = ["bash", "read_file", "write_file", "edit_file"];
/// How abn turns down a tool call that the model got wrong.
const MISUSES: [&str; 2] = ["The arguments are not ", "There is no tool called "];
/// A command that says one of these may have met a poor sandbox, or may have been a poor command.
const SHORTAGES: [&str; 6] = [
    "command not found",
    "No space left on device",
    "Network is unreachable",
    "Could not resolve host",
    "failure in name resolution",
    "ran out of time",
];
/// How models write a tool call, which their server should have parsed.
const CALL_MARKERS: [&str; 3] = ["<tool_call>", "[TOOL_CALLS]", "<|python_tag|>"];
const MISGRADED: &str = "the answer is the target, and was failed";
const UNREAD: &str = "a tool call was taken for the answer";

type Rule = fn(&Trace<'_>) -> Option<Attribution>;

pub(super) fn apply(trace: &Trace<'_>) -> Attribution {
    let rules: [Rule; 11] = [
        error, misgraded, repeated, garbled, forgotten, dead_tool, crashed, refused, cut, unaided,
        troubled,
    ];
    rules.iter().find_map(|rule| rule(trace)).unwrap_or_else(|| {
        let clues = trace.clues_and_end(trace.replies().next_back().map(|(at, _)| at));
        Attribution::new(Model, "the trace is whole and untroubled, and the result is wrong", clues)
    })
}

/// A log does not say what its harness sent, cut or retried, so few rules hold of it.
pub(super) fn apply_to_log(trace: &Trace<'_>) -> Attribution {
    let failure = trace.places(|it| matches!(it, Event::Failure(_))).pop();
    if failure.is_some() || trace.transcript.attempt.error.is_some() {
        let reason = "the log records an error, and not whose it is";
        return Attribution::new(None, reason, trace.clues_and_end(failure));
    }
    let last = trace.replies().next_back();
    let clues = trace.clues_and_end(last.map(|(at, _)| at));
    let findings = trace.grade().map_or(&[][..], |grade| &grade.findings);
    let is_failed_alone = matches!(findings, [only] if only.score == 0.0);
    // Where tools ran, the scorer may have looked at what they did.
    let is_all = is_failed_alone && trace.tools().next().is_none();
    match last {
        Some((_, reply)) if is_all && trace.is_target(&reply.text) => {
            Attribution::new(Grader, MISGRADED, clues)
        }
        Some((_, reply)) if is_unread_call(&reply.text) => Attribution::new(Adapter, UNREAD, clues),
        _ => Attribution::new(None, "a log does not show all that its harness did", clues),
    }
}

fn error(trace: &Trace<'_>) -> Option<Attribution> {
    if trace.transcript.marks.as_ref().is_some_and(|marks| marks.error.is_some()) {
        return Some(Attribution::new(Grader, "a grader broke", trace.clues_and_end([])));
    }
    if trace.ending == Ending::Diverged {
        let clues = trace.clues_and_end(trace.tools().next_back().map(|(at, _)| at));
        return Some(Attribution::new(Environment, "the recording lacks a tool call", clues));
    }
    let error = trace.transcript.attempt.error.as_deref()?;
    let starts = |starts: &[&str]| starts.iter().any(|start| error.starts_with(start));
    let (cause, reason) = if starts(&["the agent's request was refused", "HTTP 400", "HTTP 422"]) {
        (Adapter, "a request was turned down as malformed")
    } else if starts(&["the MCP server"]) {
        (Tool, "a tool's server did not start")
    } else {
        (Environment, "the provider or the sandbox broke")
    };
    let last = trace.places(|it| matches!(it, Event::Failure(_) | Event::Refusal(_))).pop();
    Some(Attribution::new(cause, reason, trace.clues_and_end(last)))
}

/// Only where one grader of the answer is all there is: others may rightly fail a right answer.
fn misgraded(trace: &Trace<'_>) -> Option<Attribution> {
    trace.grade().filter(|it| !it.passed && it.findings.is_empty())?;
    let last = trace.exit().map(|(at, _)| at).or(trace.replies().next_back().map(|(at, _)| at));
    (trace.ending == Ending::Finished && trace.is_target(Event::answer(&trace.transcript.events)))
        .then(|| Attribution::new(Grader, MISGRADED, trace.clues_and_end(last)))
}

fn is_retry(event: &Event) -> bool {
    matches!(event, Event::Report(Report::Retry { .. }))
}

/// abn's own retries of a call are no trouble: the agent sees only the reply.
fn repeated(trace: &Trace<'_>) -> Option<Attribution> {
    let (mut done, mut asked, mut retry) = (FxHashMap::default(), FxHashMap::default(), None);
    for (at, event) in trace.events() {
        match event {
            Event::Reply(reply) => reply
                .tool_calls
                .iter()
                .for_each(|it| *asked.entry(it.fingerprint()).or_insert(0) += 1),
            Event::Tool(run) if !run.result.is_error => {
                let call = run.call.fingerprint();
                let (first, runs) = done.entry(call).or_insert((at, 0));
                *runs += 1;
                let is_unasked = *runs > asked.get(&call).copied().unwrap_or(0);
                if let Some(retry) = retry.filter(|retry| is_unasked && *retry > *first) {
                    let reason = "a retry ran a tool call again that had already succeeded";
                    return Some(Attribution::new(
                        Retry,
                        reason,
                        trace.clues_and_end([*first, retry, at]),
                    ));
                }
            }
            event if is_retry(event) => retry = Some(at),
            _ => {}
        }
    }
    let retries = trace.places(is_retry);
    let is_spent = trace.ending.is_cut() || trace.ending == Ending::OutOfTurns;
    (is_spent && retries.len() > 1 && retries.len() * 2 >= trace.replies().count()).then(|| {
        let reason = "the agent's retries used up its limit";
        Attribution::new(Retry, reason, trace.clues_and_end(retries.into_iter().take(2)))
    })
}

/// The model's last reply did not become what it was meant as.
fn garbled(trace: &Trace<'_>) -> Option<Attribution> {
    let (at, reply) = trace.replies().next_back().filter(|_| trace.ending == Ending::Finished)?;
    if let Some((end, exit)) = trace.exit() {
        let is_lost = trace.is_target(&reply.text) && !trace.holds_target(&exit.stdout);
        let reason = "the model gave the target, and the agent gave something else";
        return is_lost.then(|| Attribution::new(Adapter, reason, trace.clues_and_end([at, end])));
    }
    let has_tools =
        trace.events().any(|(_, it)| matches!(it, Event::Turn(it) if !it.tools.is_empty()));
    (has_tools && is_unread_call(&reply.text))
        .then(|| Attribution::new(Adapter, UNREAD, trace.clues_and_end([at])))
}

fn is_unread_call(text: &str) -> bool {
    CALL_MARKERS.iter().any(|it| text.trim_start().starts_with(it))
}

fn is_compaction(event: &Event) -> bool {
    matches!(event, Event::Compaction { .. } | Event::Report(Report::Compaction { .. }))
}

fn forgotten(trace: &Trace<'_>) -> Option<Attribution> {
    let compactions = trace.places(is_compaction);
    let last = *compactions.last()?;
    if trace.ending == Ending::OutOfContext {
        let reason = "compaction did not make enough room";
        return Some(Attribution::new(Compaction, reason, trace.clues_and_end([last])));
    }
    if trace.transcript.messages.iter().any(|message| trace.holds_target(&message.text)) {
        return None;
    }
    let (seen, _) = trace.events().rfind(|(_, event)| match event {
        Event::Tool(run) => trace.holds_target(&run.result.text),
        Event::Reply(reply) => trace.holds_target(&reply.text),
        Event::User(said) => trace.holds_target(said),
        _ => false,
    })?;
    let dropped =
        compactions.into_iter().find(|&at| kept_from(trace, at).is_some_and(|it| seen < it))?;
    let reason = "the target was in the conversation, and compaction dropped it";
    Some(Attribution::new(Compaction, reason, trace.clues_and_end([seen, dropped])))
}

/// The first event that the model still had after a compaction. Only abn's own methods show that.
fn kept_from(trace: &Trace<'_>, at: usize) -> Option<usize> {
    let mut earlier = trace.replies().rev().map(|(place, _)| place).filter(|place| *place < at);
    match trace.transcript.events[at] {
        Event::Compaction { method: abn_core::Compaction::Summary, .. } => earlier.next(),
        Event::Compaction { method: abn_core::Compaction::Trim, .. } => {
            let messages = trace.events().find_map(|(place, event)| match event {
                Event::Turn(turn) if place > at => Some(turn.messages),
                _ => None,
            })?;
            let turns = messages.checked_sub(trace.transcript.messages.len())? / 2;
            earlier.nth(turns.checked_sub(1)?)
        }
        _ => None,
    }
}

/// Whether the tool failed a call that was well formed.
fn is_fault(run: &ToolRun) -> bool {
    run.result.is_error
        && !BUILT_IN.contains(&run.call.name.as_str())
        && !MISUSES.iter().any(|start| run.result.text.starts_with(start))
}

fn dead_tool(trace: &Trace<'_>) -> Option<Attribution> {
    let worked = trace.tools().filter(|(_, run)| !run.result.is_error);
    let worked: FxHashSet<_> = worked.map(|(_, run)| &run.call.name).collect();
    let (at, _) =
        trace.tools().find(|(_, run)| is_fault(run) && !worked.contains(&run.call.name))?;
    Some(Attribution::new(Tool, "a tool failed every well-formed call", trace.clues_and_end([at])))
}

fn crashed(trace: &Trace<'_>) -> Option<Attribution> {
    let (end, _) = trace.exit().filter(|_| trace.ending == Ending::Crashed)?;
    let clues = trace.clues_and_end([end]);
    Some(Attribution::new(Adapter, "the agent's own program crashed", clues))
}

fn refused(trace: &Trace<'_>) -> Option<Attribution> {
    let (at, _) = trace.replies().next_back().filter(|(_, reply)| reply.stop == Stop::Refused)?;
    (trace.ending == Ending::Refused && !trace.circumstances.is_opaque)
        .then(|| Attribution::new(Model, "the model refused", trace.clues_and_end([at])))
}

fn cut(trace: &Trace<'_>) -> Option<Attribution> {
    let reason = "it was stopped early, and nothing shows whose fault that is";
    (trace.ending != Ending::Finished)
        .then(|| Attribution::new(None, reason, trace.clues_and_end([])))
}

/// An outside agent that never turned to its model has only itself to blame.
fn unaided(trace: &Trace<'_>) -> Option<Attribution> {
    let (end, _) = trace.exit().filter(|_| !trace.circumstances.is_opaque)?;
    trace.grade().filter(|grade| !grade.passed)?;
    let is_aid = |it: &Event| matches!(it, Event::Request { .. } | Event::Reply(_));
    let reason = "the agent answered without calling its model";
    (!trace.events().any(|(_, it)| is_aid(it) || trouble(it).is_some()))
        .then(|| Attribution::new(Adapter, reason, trace.clues_and_end([end])))
}

/// What keeps the blame from the model, without showing that it lies elsewhere.
fn troubled(trace: &Trace<'_>) -> Option<Attribution> {
    let doubt = |reason, at| Some(Attribution::new(None, reason, trace.clues_and_end(at)));
    let last = trace.replies().next_back().filter(|_| !trace.circumstances.is_opaque);
    let Some((at, reply)) = last else {
        return doubt("abn did not see how the answer was made", trace.exit().map(|(at, _)| at));
    };
    if trace.grade().is_none_or(|grade| grade.passed) {
        return doubt("its own grade does not show the failure", None);
    } else if trace.transcript.is_synthesis {
        return doubt("a synthesis rests on other attempts", Some(at));
    } else if let Some((at, reason)) = trace.events().find_map(|(at, it)| Some((at, trouble(it)?)))
    {
        return doubt(reason, Some(at));
    } else if reply.text.trim().is_empty() && reply.tool_calls.is_empty() {
        return doubt("the reply is empty", Some(at));
    }
    let is_stateless = |it: &Event| matches!(it, Event::Turn(it) if it.state == State::Stateless);
    if trace.places(is_stateless).len() > 2 {
        return doubt("the harness withheld earlier turns", None);
    }
    let last_line = reply.text.trim_end().lines().next_back().unwrap_or_default();
    let has_target = trace.circumstances.target.is_some_and(|target| {
        // As a word, a choice such as `A` would be found in most sentences.
        let folded =
            target.len() > 1 && has_word(&last_line.to_lowercase(), &target.to_lowercase());
        folded || has_word(last_line, target)
    });
    if has_target && trace.grade().is_some_and(|grade| grade.findings.is_empty()) {
        return doubt(
            "the reply's last line has the target, so it may have been misread",
            Some(at),
        );
    }
    let (end, exit) = trace.exit()?;
    let asked = trace.replies().flat_map(|(_, reply)| &reply.tool_calls);
    let asked: FxHashSet<_> = asked.map(|call| call.fingerprint()).collect();
    if !has_word(&reply.text, &exit.stdout) {
        doubt("the agent's answer is not in the model's last reply", Some(end))
    } else if let Some((at, _)) =
        trace.tools().find(|(_, it)| !asked.contains(&it.call.fingerprint()))
    {
        doubt("the agent used a tool that the model did not ask for", Some(at))
    } else if !was_shown_the_task(trace) {
        doubt("the agent did not pass the task on as it was", None)
    } else {
        None
    }
}

fn trouble(event: &Event) -> Option<&'static str> {
    let is_short = |run: &ToolRun| SHORTAGES.iter().any(|words| run.result.text.contains(words));
    Some(match event {
        Event::Tool(run) if is_fault(run) => "a tool failed some calls",
        Event::Tool(run) if run.result.is_error && is_short(run) => "a command lacked something",
        Event::Refusal(_) => "abn turned down one of the agent's requests",
        Event::Reply(reply) if reply.stop != Stop::Finished => "a reply was cut short",
        Event::Reply(reply) if reply.reasoning_retained == Some(false) => {
            "the provider dropped the model's earlier reasoning"
        }
        Event::Report(Report::Intervention { .. }) => "a person stepped in",
        event if is_retry(event) => "the agent retried",
        event if is_compaction(event) => "the conversation was compacted",
        _ => return None,
    })
}

/// Whether one of an outside agent's requests holds the task's last message.
fn was_shown_the_task(trace: &Trace<'_>) -> bool {
    let task = trace.transcript.messages.iter().rfind(|message| message.role == Role::User);
    let quoted = serde_json::json!(task.map_or("", |task| task.text.trim())).to_string();
    let mut pieces = trace.events().flat_map(|(_, event)| match event {
        Event::Request { body, .. } => &body[..],
        _ => &[],
    });
    pieces.any(|it| Piece::new_text(it).is_some_and(|it| it.contains(&quoted[1..quoted.len() - 1])))
}
