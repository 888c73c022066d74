//! The trials that match a filter, a page at a time.

use std::time::{Duration, Instant};

use abn_core::{Event, Outcome, Role, Task};
use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::browser::{Browser, Link, Opened, tags};
use crate::row::Row;
use crate::steps::steps;

const PAGE: usize = 50;
/// After this, a search of transcripts hands back what it has, and where to go on.
const SEARCH_TIME: Duration = Duration::from_millis(700);
const GLANCE_CHARS: usize = 240;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Filter {
    cell: Option<String>,
    task: Option<String>,
    /// A suite, tier, group or tag.
    tag: Option<String>,
    /// Of a trial that did not pass.
    category: Option<String>,
    outcome: Option<Outcome>,
    search: String,
    /// Whether `search` looks in transcripts, rather than in ids, tags and failure categories.
    deep: bool,
    order: Order,
    from: usize,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Order {
    #[default]
    Task,
    /// Lowest first; the others are highest first.
    Score,
    Cost,
    Tokens,
    Time,
}

/// `words` is in lower case.
pub(crate) fn mentions(task: &Task, words: &str) -> bool {
    words.is_empty()
        || [&task.id].into_iter().chain(tags(task)).any(|text| text.to_lowercase().contains(words))
}

impl Browser<'_> {
    pub fn list(&self, filter: &Filter) -> Result<Value> {
        let cell = filter.cell.as_deref().map(|key| self.cell(key)).transpose()?;
        let words = filter.search.trim().to_lowercase();
        let (mut rows, mut counts) = (Vec::new(), [0_u64; 5]);
        let is_wanted = |row: &&Row| {
            let category = row.category.as_deref().filter(|_| row.outcome != Outcome::Passed);
            cell.is_none_or(|cell| row.cell == cell)
                && filter.category.as_deref().is_none_or(|wanted| category == Some(wanted))
        };
        for own in self.rows.chunk_by(|a, b| a.task == b.task) {
            let task = self.task(&own[0]);
            if filter.task.as_ref().is_some_and(|id| *id != task.id)
                || filter.tag.as_ref().is_some_and(|tag| tags(task).all(|own| own != tag))
            {
                continue;
            }
            let is_named = filter.deep || mentions(task, &words);
            for row in own.iter().filter(is_wanted) {
                if is_named
                    || row.category.as_ref().is_some_and(|it| it.to_lowercase().contains(&words))
                {
                    counts[row.outcome as usize] += 1;
                    rows.extend(filter.outcome.is_none_or(|it| it == row.outcome).then_some(row));
                }
            }
        }
        let figure: Option<fn(&Row) -> Option<f32>> = match filter.order {
            Order::Task => None,
            Order::Score => Some(|row| row.score.map(|score| -score)),
            Order::Cost => Some(|row| row.usd),
            Order::Tokens => Some(|row| row.output_tokens),
            Order::Time => Some(|row| row.seconds),
        };
        if let Some(figure) = figure {
            let figure = |row: &Row| figure(row).unwrap_or(f32::MIN);
            rows.sort_by(|a, b| figure(b).total_cmp(&figure(a)));
        }

        let rest = rows.get(filter.from..).unwrap_or_default();
        let (page, seen) = match filter.deep && !words.is_empty() {
            true => self.search(rest, &words)?,
            false => (rest.iter().copied().take(PAGE).collect(), rest.len().min(PAGE)),
        };
        let [passed, failed, refused, limit, error] = counts;
        Ok(json!({
            "page": self.pack(page),
            "total": rows.len(),
            "next": filter.from + seen,
            "counts": {"passed": passed, "failed": failed, "refused": refused, "limit": limit, "error": error},
        }))
    }

    /// Some of the first rows whose transcripts have these words, and how many were looked at.
    fn search<'r>(&self, rows: &[&'r Row], words: &str) -> Result<(Vec<&'r Row>, usize)> {
        let (start, mut found, mut seen) = (Instant::now(), Vec::new(), 0);
        for batch in rows.chunks(2 * PAGE) {
            for (row, opened) in batch.iter().zip(self.open(batch)?) {
                let Some(transcript) = &opened.transcript else { continue };
                let steps = steps(transcript, None, None, usize::MAX);
                let texts =
                    steps.iter().flat_map(|it| [&it.title, &it.reasoning, &it.text, &it.output]);
                let grade = transcript.marks.as_ref().and_then(|marks| marks.whole.as_ref());
                let reasons = grade.iter().flat_map(|grade| &grade.findings).map(|it| &it.reason);
                if texts.chain(reasons).any(|text| text.to_lowercase().contains(words)) {
                    found.push(*row);
                }
            }
            seen += batch.len();
            if found.len() >= PAGE || start.elapsed() > SEARCH_TIME {
                break;
            }
        }
        Ok((found, seen))
    }

    /// For each trial, a little of what was asked and answered.
    pub fn glances(&self, links: &[Link]) -> Result<Value> {
        let rows = self.find(links)?;
        let mut opened = self.open(&Vec::from_iter(rows.iter().flatten()))?.into_iter();
        Ok(rows.iter().map(|row| row.as_ref().and_then(|_| glance(&opened.next()?))).collect())
    }
}

/// The start of the question, and the end of the reply, which is where an answer is.
pub(crate) fn glance(opened: &Opened) -> Option<Value> {
    let transcript = opened.transcript.as_ref()?;
    let question = transcript.messages.iter().rfind(|message| message.role == Role::User);
    let question = question.map_or("", |message| &message.text).trim();
    let cut = opened.seats.get(opened.agent).and_then(|seat| seat.cut);
    let reply =
        Event::answer(cut.map_or(&transcript.events[..], |cut| cut.of(&transcript.events))).trim();
    let reply = match reply.char_indices().nth_back(GLANCE_CHARS) {
        Some((start, _)) => format!("…{}", &reply[start..]),
        None => reply.to_owned(),
    };
    Some(
        json!({"question": String::from_iter(question.chars().take(GLANCE_CHARS)), "reply": reply}),
    )
}
