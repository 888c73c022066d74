//! Where an attempt first does something other than the recording did.

use abn_core::{Ending, Event, Tape, TapedCall};
use serde::Serialize;

use crate::document::is_same;

#[derive(Debug, PartialEq, Serialize)]
pub struct Departure {
    /// How many tool calls went as recorded before it.
    pub after_calls: usize,
    /// What differs: `call`, `result`, `answer` or `ending`.
    pub kind: &'static str,
    pub recorded: String,
    pub replayed: String,
}

impl Departure {
    /// `None` if the attempt kept to the tape.
    pub fn find(tape: &Tape, events: &[Event], ending: Ending) -> Option<Self> {
        let events = Event::since_restart(events);
        let (recorded, made) = (tape.calls.as_deref().unwrap_or_default(), TapedCall::all(events));
        let is_alike = |(then, now): &(&TapedCall, &TapedCall)| {
            then.fingerprint() == now.fingerprint()
                && then.is_error == now.is_error
                && is_same(&then.output, &now.output)
        };
        let after_calls = recorded.iter().zip(&made).take_while(is_alike).count();
        let answer = (ending == Ending::Finished).then(|| Event::answer(events));
        let call = |call: &TapedCall| format!("{} {}", call.name, call.arguments);
        let result = |it: &TapedCall| {
            format!(
                "{} {} {}",
                it.name,
                if it.is_error { "failed with" } else { "gave" },
                it.output
            )
        };
        let end = |answer: Option<&str>, otherwise: &str| {
            answer.map_or_else(|| otherwise.to_owned(), |answer| format!("answered {answer}"))
        };
        let (then, now) = (end(tape.answer.as_deref(), "no answer"), end(answer, ending.name()));
        let (kind, recorded, replayed) = match (recorded.get(after_calls), made.get(after_calls)) {
            (Some(then), Some(now)) if then.fingerprint() == now.fingerprint() => {
                ("result", result(then), result(now))
            }
            (next, Some(now)) => ("call", next.map_or(then, call), call(now)),
            (Some(next), None) => {
                (if answer.is_some() { "call" } else { "ending" }, call(next), now)
            }
            (None, None) => match (tape.answer.as_deref(), answer) {
                (None, None) => return None,
                (Some(recorded), Some(answer)) if is_same(recorded, answer) => return None,
                (_, Some(_)) => ("answer", then, now),
                (_, None) => ("ending", then, now),
            },
        };
        Some(Self { after_calls, kind, recorded, replayed })
    }
}
