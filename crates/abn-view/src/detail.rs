//! One trial: how its agents' answers were merged, and all that one of them did.

use std::cmp::Reverse;

use abn_core::{Answer, Ending, Event, Finding, Task, Transcript};
use abn_run::Seat;
use anyhow::Result;
use rustc_hash::FxHashMap;
use serde::Serialize;
use serde_json::{Value, json};

use crate::browser::{Browser, Opened};
use crate::files::state;
use crate::row::Row;
use crate::steps::{clip, steps};

const MOST_VOTES: usize = 8;

/// The agents that gave one answer.
#[derive(Serialize)]
pub(crate) struct Vote<'a> {
    answer: &'a str,
    count: u64,
    passed: bool,
    chosen: bool,
    /// One of them.
    pub agent: usize,
}

/// The commonest first.
pub(crate) fn votes(opened: &Opened) -> Vec<Vote<'_>> {
    let mut votes = FxHashMap::default();
    for (agent, seat) in opened.seats.iter().enumerate().filter(|(_, seat)| !seat.is_synthesis) {
        let Some(grade) = &seat.grade else { continue };
        let Some(answer) = grade.answer.as_ref().filter(|it| it.ballot != Answer::BLANK) else {
            continue;
        };
        let first =
            Vote { answer: &answer.text, count: 0, passed: grade.passed, chosen: false, agent };
        let vote = votes.entry(answer.ballot).or_insert(first);
        vote.count += 1;
        if opened.chosen == Some(agent) {
            *vote = Vote { passed: grade.passed, chosen: true, agent, ..*vote };
        }
    }
    let mut votes = Vec::from_iter(votes.into_values());
    votes.sort_by_key(|vote| (Reverse(vote.count), !vote.chosen, vote.agent));
    let mut places = 0..;
    votes.retain(|vote| places.next() < Some(MOST_VOTES) || vote.chosen);
    votes
}

/// The first letter of the outcome that it would have had alone.
fn letter(seat: &Seat) -> char {
    match seat.ending {
        Ending::Error => 'e',
        _ if seat.grade.as_ref().is_some_and(|grade| grade.passed) => 'p',
        Ending::Finished | Ending::Crashed => 'f',
        Ending::Refused => 'r',
        _ => 'l',
    }
}

pub(crate) fn target(task: &Task) -> Option<String> {
    task.target.as_ref().map(|it| it.as_str().map_or_else(|| it.to_string(), str::to_owned))
}

impl Browser<'_> {
    /// The `Team` of the page.
    pub fn team(&self, row: &Row, opened: &Opened, most: usize) -> Value {
        let mut target = opened.target.clone().or_else(|| target(self.task(row)));
        target.iter_mut().for_each(|target| clip(target, most));
        json!({
            "target": target,
            "agents": String::from_iter(opened.seats.iter().map(letter)),
            "synthesis": opened.seats.last().is_some_and(|seat| seat.is_synthesis),
            "votes": if opened.seats.len() > 1 { votes(opened) } else { Vec::new() },
            "chosen": opened.chosen,
            "agent": opened.agent,
        })
    }

    /// The `Reading` of the page, or null. No text is longer than `most` bytes.
    pub fn reading(&self, row: &Row, opened: &Opened, most: usize) -> Result<Value> {
        let Some(transcript) = &opened.transcript else { return Ok(Value::Null) };
        let (origin, seat) = (self.origin(row), opened.seats.get(opened.agent));
        let price =
            self.experiment(origin.source).and_then(|(_, reader)| reader.price(&origin.name));
        let (cut, marks) = (seat.and_then(|seat| seat.cut), transcript.marks.as_ref());
        let grade = seat.map_or(marks.and_then(|it| it.whole.as_ref()), |seat| seat.grade.as_ref());
        let findings = |all: &[Finding]| {
            let mut all = all.to_vec();
            all.iter_mut().for_each(|finding| clip(&mut finding.reason, most));
            all
        };
        let answer = grade.and_then(|grade| grade.answer.as_ref());
        let span = answer.filter(|_| cut.is_none()).and_then(|it| span(transcript, it, most));
        let last = cut.map_or(transcript.attempt.final_state(), |cut| cut.state);
        Ok(json!({
            "steps": steps(transcript, cut, price, most),
            "answer": answer.map(|answer| &answer.text).filter(|text| !text.is_empty()),
            "span": span,
            // A log has no verdict but its trial's.
            "verdict": seat.map(|seat| json!({
                "outcome": letter(seat),
                "ending": seat.ending.name(),
                "score": grade.map(|grade| grade.score),
                "category": grade.and_then(|grade| grade.failures_in_words()),
                "severity": grade.and_then(|grade| grade.severity),
            })),
            "dimensions": grade.map_or(&[][..], |grade| &grade.dimensions),
            "findings": findings(grade.map_or(&[], |grade| &grade.findings)),
            "verifier": findings(grade.and_then(|it| it.rating.as_ref()).map_or(&[], |it| &it.findings)),
            "error": transcript.attempt.error.as_ref().or(marks.and_then(|it| it.error.as_ref())),
            "state": self.state(origin.source, transcript, last, most)?,
        }))
    }

    pub fn state(
        &self,
        source: usize,
        transcript: &Transcript,
        last: Option<abn_core::Key>,
        most: usize,
    ) -> Result<Option<Value>> {
        let both = self.experiment(source).zip(last);
        both.map(|((it, _), last)| state(&it.store, transcript.attempt.first_state, last, most))
            .transpose()
    }
}

/// Where the last reply has the answer, counted as JavaScript counts.
fn span(transcript: &Transcript, answer: &Answer, most: usize) -> Option<[usize; 2]> {
    let reply = Some(Event::answer(&transcript.events)).filter(|reply| reply.len() <= most)?;
    let units = |end: usize| Some(reply.get(..end)?.encode_utf16().count());
    Some([units(answer.span.start)?, units(answer.span.end)?]).filter(|[start, end]| start < end)
}
