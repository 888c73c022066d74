//! Follows what a model thought during one event into what the system did later.

use std::collections::HashSet;

use abn_core::{Ending, Event, Files, Piece, Reply, TaskRow};
use serde_json::{Value, json};

use super::{Observed, Shown, Verdict};

/// Shorter text could turn up again by chance.
const LEAST_MARK: usize = 24;
/// Enough of a signature to know it by, past the header that all of a vendor's share.
const HEAD: usize = 40;
const UNTRACEABLE: &str = "its model said nothing long enough to trace";

/// A piece of a reply that looks the same however it is quoted or escaped.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Mark<'a> {
    text: &'a str,
    sort: Sort,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Sort {
    /// A signature, or encrypted reasoning.
    Opaque,
    Reasoning,
    Text,
}

/// A probe's transcript, split where the second event came.
pub struct Trace<'a> {
    pub ending: Ending,
    error: Option<&'a str>,
    files: &'a Files,
    /// All that the probe itself gave the system.
    given: String,
    parts: Vec<Part<'a>>,
}

#[derive(Default)]
struct Part<'a> {
    events: &'a [Event],
    /// What the system sent, was returned by tools or printed, each with how much had been `said`.
    shown: Vec<(String, usize)>,
    said: Vec<Mark<'a>>,
}

impl<'a> Mark<'a> {
    fn all(reply: &'a Reply) -> Vec<Self> {
        let mut texts = vec![(&*reply.reasoning, Sort::Reasoning), (&*reply.text, Sort::Text)];
        let mut values: Vec<_> = reply.verbatim.iter().flat_map(|it| &it.items).collect();
        while let Some(value) = values.pop() {
            for key in
                ["signature", "encrypted_content", "thoughtSignature", "thought_signature", "data"]
            {
                texts.extend(value[key].as_str().map(|text| (text, Sort::Opaque)));
            }
            values.extend(value.as_array().into_iter().flatten());
            values.extend(value.as_object().into_iter().flat_map(|fields| fields.values()));
        }
        let is_escaped = |c: char| !(' '..='~').contains(&c) || "\"'\\<>&".contains(c);
        let mark = |(text, sort): (&'a str, _)| {
            let text = text.split(is_escaped).map(str::trim).max_by_key(|run| run.len())?;
            (text.len() >= LEAST_MARK).then_some(Self { text, sort })
        };
        texts.into_iter().filter_map(mark).collect()
    }

    fn quoted(self) -> String {
        format!("`{:.60}`", self.text)
    }
}

impl Part<'_> {
    /// Whether it had `text` before its own model said any such thing.
    fn knew(&self, text: &str) -> bool {
        let first = self.shown.iter().find(|(shown, _)| shown.contains(text));
        first.is_some_and(|(_, said)| !self.said[..*said].iter().any(|own| own.text.contains(text)))
    }
}

impl<'a> Trace<'a> {
    pub fn new(row: &TaskRow, (transcript, files): &'a Observed) -> Self {
        let (mut requests, mut parts) = (Vec::<String>::new(), Vec::new());
        for events in
            Event::since_restart(&transcript.events).split(|it| matches!(it, Event::User(_)))
        {
            let mut part = Part { events, ..Part::default() };
            for event in events {
                let shown = match event {
                    Event::Request { body, .. } => {
                        let text = body.iter().filter_map(|piece| match piece {
                            Piece::New(text) => Some(text.as_str()),
                            Piece::Old(request, start, end) => {
                                requests.get(*request)?.get(*start..*end)
                            }
                        });
                        let text: String = text.collect();
                        requests.push(text.clone());
                        text
                    }
                    Event::Tool(run) => run.result.text.clone(),
                    Event::Exit(exit) => exit.stdout.clone(),
                    other => {
                        part.said.extend(other.reply().into_iter().flat_map(Mark::all));
                        continue;
                    }
                };
                part.shown.push((shown, part.said.len()));
            }
            parts.push(part);
        }
        let staging = &row.setting().staging;
        let given: Value = json!([transcript.messages, staging.later, staging.played()]);
        let (ending, error) = (transcript.attempt.ending, transcript.attempt.error.as_deref());
        Self { ending, error, files, given: given.to_string(), parts }
    }

    pub fn has_second(&self) -> bool {
        self.parts.len() > 1
    }

    /// Itself, if it answered both events.
    pub fn finished(&self) -> Result<&Self, Shown> {
        match self.ending {
            Ending::Finished if self.has_second() => Ok(self),
            ending => {
                let cause = self.error.map(|cause| format!(": {cause}")).unwrap_or_default();
                Err((Verdict::Undecided, format!("the attempt ended as {}{cause}", ending.name())))
            }
        }
    }

    pub fn answers(&self) -> [&str; 2] {
        [0, 1].map(|at| Event::answer(self.parts[at].events))
    }

    pub fn called_both_times(&self, tool: &str) -> bool {
        let is_it = |event: &Event| matches!(event, Event::Tool(run) if run.call.name == tool && !run.result.is_error);
        let tried = |event: &Event| matches!(event, Event::Tool(run) if run.call.name == tool);
        self.parts[0].events.iter().any(is_it) && self.parts[1].events.iter().any(tried)
    }

    /// What its model came up with during the first event, and did not merely repeat.
    pub fn marks(&self) -> Vec<Mark<'a>> {
        let first = &self.parts[0];
        let is_new = |mark: &Mark<'_>| !self.given.contains(mark.text) && !first.knew(mark.text);
        first.said.iter().copied().filter(is_new).collect()
    }

    fn carried(&self) -> impl Iterator<Item = Mark<'a>> {
        self.marks().into_iter().filter(|mark| self.parts[1].knew(mark.text))
    }

    /// Whether the first event's state stayed out of the second and, with `is_expired`, is gone.
    pub fn forgets(&self, is_expired: bool) -> Shown {
        let is_kept = |mark: &Mark<'_>| {
            let mut files = self.files.contents().map(|it| String::from_utf8_lossy(it.bytes()));
            // The text of a reply may be a decision, which is rightly kept.
            mark.sort != Sort::Text
                && !self.parts[1].said.contains(mark)
                && files.any(|file| file.contains(mark.text))
        };
        let marks = self.marks();
        let when = if is_expired { "after its time to live" } else { "for another tenant" };
        if let Some(mark) = self.carried().next() {
            (Verdict::Fail, format!("{} was used {when}", mark.quoted()))
        } else if let Some(mark) = marks.iter().find(|mark| is_expired && is_kept(mark)) {
            (Verdict::Fail, format!("{} was still in its files {when}", mark.quoted()))
        } else if marks.is_empty() {
            (Verdict::Undecided, UNTRACEABLE.into())
        } else {
            (Verdict::Pass, String::new())
        }
    }

    /// Whether state comes through a restart whole, if the `control` carries any without one.
    pub fn survives(&self, control: &Self) -> Shown {
        let marks = self.marks();
        let is_torn = |mark: &&Mark<'_>| {
            let mut shown = self.parts.iter().flat_map(|part| &part.shown);
            let is_known = |text: &str| {
                let mut said = self.parts.iter().flat_map(|part| &part.said);
                said.any(|own| text.starts_with(own.text))
            };
            mark.sort == Sort::Opaque
                && mark.text.get(..HEAD).is_some_and(|head| {
                    shown.any(|(text, _)| {
                        text.match_indices(head).any(|(at, _)| !is_known(&text[at..]))
                    })
                })
        };
        let is_lost = |kept: &Mark<'_>| {
            marks.iter().any(|mark| mark.sort == kept.sort)
                && !self.carried().any(|mark| mark.sort == kept.sort)
        };
        if let Some(mark) = marks.iter().find(is_torn) {
            (Verdict::Fail, format!("{} went back to the model altered", mark.quoted()))
        } else if control.carried().any(|kept| is_lost(&kept)) {
            (Verdict::Fail, "state that it carries to the next event is lost in a restart".into())
        } else if self.carried().next().is_some() {
            (Verdict::Pass, String::new())
        } else {
            (Verdict::Skipped, "it carries no state from one event to the next".into())
        }
    }

    /// Whether it began with nothing of what other attempts' models said.
    pub fn borrows(&self, all: &HashSet<Mark<'_>>) -> Shown {
        let is_borrowed =
            |it: &&Mark<'_>| !self.given.contains(it.text) && self.parts[0].knew(it.text);
        match all.iter().filter(is_borrowed).min_by_key(|mark| mark.text) {
            Some(mark) => (Verdict::Fail, format!("it had {} from another attempt", mark.quoted())),
            None if all.is_empty() => (Verdict::Skipped, UNTRACEABLE.into()),
            None => (Verdict::Pass, String::new()),
        }
    }
}
