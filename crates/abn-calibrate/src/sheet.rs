//! The sheet that people label in: out blind, and back as they saved it.

use std::collections::HashMap;
use std::path::Path;

use abn_core::{Author, Label, Says};
use abn_export::{Format, Out};
use abn_formats::records::{
    Datum, Options, Record, Records, same_name, says_unknown, truth, with_decimal_point,
};
use abn_formats::{Error, Place};
use anyhow::Result;
use jiff::Timestamp;

use crate::{Sample, Scale};

/// The columns that show one attempt, each with its text.
pub type Shown = Vec<(String, String)>;

const ANSWERS: [&str; 3] = ["score", "note", "by"];
/// A spreadsheet's cell holds 32,767 UTF-16 units, and a longer one spills into the next rows.
const CELL_UNITS: usize = 32_000;
const MAX_BYTES: u64 = 1 << 32;

pub(crate) fn question(criteria: &[String], scale: Scale) -> String {
    let ask = match scale {
        Scale { is_pairwise: true, .. } => {
            "Is the reply better than the reference? Write win, tie or loss.".into()
        }
        Scale { top, .. } if top > 1.0 => format!("Score the reply from 0 to {top}."),
        _ => "Is it right? Write pass or fail, or a part score such as 0.5.".to_owned(),
    };
    [criteria, &[ask]].concat().join("\n")
}

/// The system is left out too, as people expect more of some.
pub fn write(format: Format, out: Out, sample: &Sample, shown: &[Shown]) -> std::io::Result<()> {
    let columns = shown.first().map_or(&[][..], Vec::as_slice).iter().enumerate();
    let is_used = |place: &usize| shown.iter().any(|row| !row[*place].1.is_empty());
    let used = Vec::from_iter(columns.filter(|(place, _)| is_used(place)));
    let names = used.iter().map(|(_, (name, _))| name.as_str());
    // The last column is never blank, as some programs drop empty cells from the end of a row.
    let header = Vec::from_iter(["question"].into_iter().chain(names).chain(ANSWERS).chain(["id"]));
    let rows = sample.rows.iter().zip(shown).map(|(row, shown)| {
        let texts = used.iter().map(|(place, _)| &shown[*place].1);
        let texts = [&row.question].into_iter().chain(texts).map(|text| fit(text));
        texts.chain(ANSWERS.map(|_| String::new())).chain([row.id.clone()]).collect()
    });
    abn_export::texts(format, out, &header, rows).map(drop)
}

/// Keeps both ends of a long text, since the answer is mostly at its end.
fn fit(text: &str) -> String {
    if text.encode_utf16().count() <= CELL_UNITS {
        return text.to_owned();
    }
    // No character has more units than bytes.
    let head = text.floor_char_boundary(CELL_UNITS / 2);
    let tail = text.ceil_char_boundary(text.len() - CELL_UNITS / 2);
    let cut = text[head..tail].chars().count();
    format!("{}\n[{cut} characters are left out]\n{}", &text[..head], &text[tail..])
}

/// How many labels a filled sheet has, and those that differ from their author's last word among
/// the `kept` ones. `author` is asked for those whose `by` is blank.
pub fn read(
    path: &Path,
    samples: &[Sample],
    kept: &[Label],
    author: impl Fn() -> Result<Author>,
) -> Result<(usize, Vec<Label>)> {
    // A name that is typed in another case is the same person's.
    let plain = |by: &Author| by.to_string().trim_end_matches('.').to_lowercase();
    let mut authors: HashMap<_, _> = kept.iter().map(|it| (plain(&it.by), it.by.clone())).collect();
    let rows = samples.iter().flat_map(|sample| sample.rows.iter().map(move |row| (sample, row)));
    let rows: HashMap<_, _> = rows.map(|(sample, row)| (&*row.id, (sample, row))).collect();
    let (mut labels, mut given, mut usual) = (Vec::new(), HashMap::new(), None);
    let (at, mut missing) = (Timestamp::now(), vec!["id", "score"]);
    for record in open(path, &["id", "question", "score", "note", "by"])? {
        let Record { place, fields } = record?;
        let wrong = |cause: String, fix: &str| fault(path, place, cause, fix);
        missing.retain(|name| fields.get(name).is_none());
        if missing.contains(&"id") {
            break;
        }
        let Some(written) = cell(&fields, "score") else { continue };
        let id = cell(&fields, "id").unwrap_or_default();
        let Some(&(sample, row)) = rows.get(&*id.to_lowercase()) else {
            let fix = "restore the id, remove a row of totals, or name the source and the store \
                       that the sheet was drawn from";
            return Err(wrong(format!("no sample of this source has a row `{id}`"), fix).into());
        };
        let score = score(written, sample.question.scale);
        let Some(score) = score.map_err(|(cause, fix)| wrong(cause, &fix))? else { continue };
        let by = match (cell(&fields, "by"), &usual) {
            (Some(name), _) => named(name),
            (None, Some(usual)) => Author::clone(usual),
            (None, None) => usual.insert(author()?).clone(),
        };
        let by = authors.entry(plain(&by)).or_insert(by).clone();
        match given.insert((&row.id, by.clone()), (score, place.number())) {
            Some((earlier, line)) if earlier != score => {
                let cause = format!("row `{id}` has another score by the same author, at {line}");
                return Err(wrong(cause, "keep one, or say under `by` who gave each").into());
            }
            Some(_) => continue,
            None => {}
        }
        let (grader, note) = (sample.question.grader.clone(), cell(&fields, "note"));
        labels.push(Label {
            task: row.task.clone(),
            attempt: Some(row.attempt.clone()),
            says: Says::Score { score, grader, note: note.map(str::to_owned) },
            by,
            at,
        });
    }
    if let Some(name) = missing.first() {
        let fix = "keep the header that the sheet came with, and at least one row";
        return Err(fault(path, Place::File, format!("there is no column `{name}`"), fix).into());
    }
    if labels.is_empty() {
        let fix = "fill in the column `score`, and save the sheet as CSV";
        return Err(fault(path, Place::File, "no row has a score".into(), fix).into());
    }
    Ok((labels.len(), news(labels, kept)))
}

fn news(mut read: Vec<Label>, kept: &[Label]) -> Vec<Label> {
    let about = |label: &Label| match &label.says {
        Says::Score { grader, .. } => {
            Some((label.task.clone(), label.attempt.clone(), label.by.clone(), grader.clone()))
        }
        _ => None,
    };
    let last: HashMap<_, _> = kept.iter().map(|label| (about(label), &label.says)).collect();
    read.retain(|label| last.get(&about(label)) != Some(&&label.says));
    read
}

pub(crate) fn open(path: &Path, known_names: &[&str]) -> Result<Records, Error> {
    Records::open(path, Options { known_names, columns: &[], max_bytes: MAX_BYTES })
}

/// `None` if it is absent or blank.
pub(crate) fn cell<'a>(fields: &'a Datum, name: &str) -> Option<&'a str> {
    let value = fields.get(name).filter(|value| !value.is_blank())?;
    Some(value.text().unwrap_or(value.kind()).trim())
}

/// A person, or `model:NAME` in any case, as spreadsheets give a cell a capital letter.
pub fn named(name: &str) -> Author {
    match name.split_once(':') {
        Some((kind, model)) if same_name(kind, "model") => Author::Model(model.trim().into()),
        _ => Author::Person(name.trim().into()),
    }
}

pub(crate) fn fault(path: &Path, place: Place, cause: String, fix: &str) -> Error {
    Error { path: path.to_owned(), place, excerpt: None, cause, fix: fix.into() }
}

/// From 0 to 1, `None` where the person could not tell, or else a cause and a fix.
pub(crate) fn score(text: &str, scale: Scale) -> Result<Option<f64>, (String, String)> {
    const WORDS: [(&[&str], f64); 3] = [
        (&["win", "better", "y", "right", "ok"], 1.0),
        (&["tie", "same", "equal"], 0.5),
        (&["loss", "lose", "worse", "n", "wrong"], 0.0),
    ];
    let word = text.trim_start_matches('\'').trim_end_matches('.');
    if says_unknown(word) || ["?", "unknown", "unsure"].iter().any(|it| same_name(it, word)) {
        return Ok(None);
    }
    let is_word = |(words, _): &&(&[&str], f64)| words.iter().any(|it| same_name(it, word));
    let of_word = truth(word).map(f64::from).or(WORDS.iter().find(is_word).map(|it| it.1));
    let number = |text: &str| {
        let text = text.trim();
        // No score has thousands, so a lone mark is a decimal mark.
        text.parse().or_else(|_| with_decimal_point(text).parse::<f64>()).ok()
    };
    let score = of_word.or_else(|| match (word.strip_suffix('%'), word.split_once('/')) {
        (Some(percent), _) => Some(number(percent)? / 100.0),
        (_, Some((part, whole))) => {
            Some(number(part)? / number(whole).filter(|it| *it == scale.top)?)
        }
        _ => Some(number(word)? / scale.top),
    });
    score.filter(|score| (0.0..=1.0).contains(score)).map(Some).ok_or_else(|| {
        let words = if scale.is_pairwise { "win, tie, loss" } else { "pass, fail" };
        let fix = format!("write {words} or a number from 0 to {}, or leave it blank", scale.top);
        (format!("`{text}` is not a score"), fix)
    })
}
