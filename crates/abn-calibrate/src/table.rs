//! A table of a grader's verdicts, with or without people's labels beside them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use abn_core::{Author, Key, Label, Says, Subject};
use abn_formats::Place;
use abn_formats::records::{Datum, Record, same_name, says_unknown};
use anyhow::{Result, bail};
use jiff::Timestamp;

use crate::sheet::{self, Shown, cell, fault};
use crate::{Judged, Question, Sample, Scale, Verdicts};

const COLUMNS: [&str; 7] = ["task", "score", "human", "swapped", "model", "trial", "by"];
/// Columns that show an attempt. Any other could give the verdict away.
const TEXTS: [&str; 7] = ["input", "target", "reference", "answer", "output", "reply", "response"];
const MAX_PARTS: usize = 10_000;

/// How to read a table.
#[derive(Clone, Copy)]
pub struct Layout<'a> {
    /// Standard columns, each with what the table calls it.
    pub columns: &'a [(String, String)],
    /// Each combination of these columns' values is calibrated apart.
    pub split: &'a [String],
    /// Unless the verdicts compare two outputs.
    pub scale: Scale,
}

pub struct Table<'a> {
    path: &'a Path,
    layout: Layout<'a>,
    pub parts: Vec<Part>,
    /// The identity of each record.
    identities: Vec<Key>,
}

pub struct Part {
    /// Its values of the columns that split the table.
    pub split: Vec<String>,
    pub verdicts: Verdicts,
    pub labels: Vec<Label>,
    groups: HashMap<String, usize>,
    trials: HashMap<(usize, String), HashSet<u64>>,
}

impl<'a> Layout<'a> {
    fn name(self, standard: &'a str) -> &'a str {
        let mapped = self.columns.iter().rfind(|(name, _)| name == standard);
        mapped.map_or(standard, |(_, own)| own)
    }

    fn records(self, path: &Path) -> Result<abn_formats::records::Records> {
        Ok(sheet::open(path, &COLUMNS.map(|name| self.name(name)))?)
    }
}

impl<'a> Table<'a> {
    pub fn read(path: &'a Path, layout: Layout<'a>) -> Result<Self> {
        let standard = || COLUMNS.iter().chain(&TEXTS).copied();
        if let Some((name, _)) = layout.columns.iter().find(|it| !standard().any(|c| c == it.0)) {
            let all = Vec::from_iter(standard()).join(", ");
            bail!("`{name}` is not a standard column\nhelp: choose one of: {all}");
        }
        let mut table = Self { path, layout, parts: Vec::new(), identities: Vec::new() };
        let mut parts = BTreeMap::new();
        let mapped = layout.columns.iter().map(|(_, own)| own).chain(layout.split);
        let needed = ["task", "score"].map(|name| layout.name(name));
        let mut missing = Vec::from_iter(needed.into_iter().chain(mapped.map(String::as_str)));
        let (mut found, mut present, mut first_flaw) = (Vec::new(), Vec::new(), None);
        for record in layout.records(path)? {
            let Record { place, fields } = record?;
            missing.retain(|name| fields.get(name).is_none());
            // Records nearly always have the same fields, and looking for an absent one is slow.
            let names = fields.entries().iter().map(|(name, _)| name);
            if found.iter().ne(names.clone()) {
                found = names.cloned().collect();
                let is_there =
                    |name: &&str| layout.name(name) != *name || fields.get(name).is_some();
                present = standard().filter(is_there).collect();
            }
            let split = layout.split.iter().map(|name| cell(&fields, name).unwrap_or_default());
            let split = Vec::from_iter(split.map(str::to_owned));
            let is_pairwise = present.contains(&"swapped");
            let part = parts.entry(split.clone()).or_insert_with(|| table.part(split, is_pairwise));
            match part.add(&fields, &present, layout, path) {
                Ok(identity) => table.identities.push(identity),
                Err((cause, fix)) => {
                    first_flaw = Some(fault(path, place, cause, &fix));
                    break;
                }
            }
            if parts.len() > MAX_PARTS {
                bail!("--split gives over {MAX_PARTS} parts\nhelp: split by fewer columns");
            }
        }
        if found.is_empty() {
            bail!(fault(path, Place::File, "it has no rows".into(), "add a `task` and a `score`"));
        }
        // A missing column is the likelier cause of a row that cannot be read.
        let is_blamed = |name: &&&str| first_flaw.is_none() || needed.contains(name);
        if let Some(name) = missing.iter().find(is_blamed) {
            let fix = format!(
                "name it as in --column score=verdict; the columns are: {}",
                found.join(", ")
            );
            bail!(fault(path, Place::File, format!("there is no column `{name}`"), &fix));
        }
        first_flaw.map_or(Ok(()), Err)?;
        Ok(Self { parts: parts.into_values().collect(), ..table })
    }

    fn part(&self, split: Vec<String>, is_pairwise: bool) -> Part {
        let by = format!("the column `{}`", self.layout.name("score"));
        let scale = if is_pairwise { Scale::PAIRWISE } else { self.layout.scale };
        let (setup, judges) = (Key::of(&by), Default::default());
        let question = Question { grader: None, names: Vec::new(), setup, judges, by, scale };
        let verdicts = Verdicts { question, groups: Vec::new(), attempts: Vec::new() };
        Part { split, verdicts, labels: Vec::new(), groups: HashMap::new(), trials: HashMap::new() }
    }

    /// What the sheet shows of each of the sample's rows, which it completes.
    pub fn show(&self, sample: &mut Sample) -> Result<Vec<Shown>> {
        let drawn = sample.rows.iter().enumerate();
        let places: HashMap<_, _> = drawn.map(|(place, row)| (row.identity, place)).collect();
        let mut all = vec![Shown::new(); places.len()];
        for (record, identity) in self.layout.records(self.path)?.zip(&self.identities) {
            let Some(&place) = places.get(identity) else { continue };
            let (fields, row) = (record?.fields, &mut sample.rows[place]);
            row.question = sheet::question(&[], sample.question.scale);
            let texts = TEXTS.iter().zip(texts(&fields, &TEXTS, self.layout));
            all[place].push(("task".into(), row.task.clone()));
            all[place].extend(texts.map(|(name, text)| ((*name).to_owned(), text)));
        }
        if all.iter().any(Vec::is_empty) {
            bail!("{} changed while it was read\nhelp: draw again", self.path.display());
        }
        Ok(all)
    }
}

fn texts(fields: &Datum, present: &[&str], layout: Layout<'_>) -> [String; TEXTS.len()] {
    let text = |value: &Datum| value.text().map_or_else(|| value.to_json().to_string(), Into::into);
    TEXTS.map(|name| {
        let value = present.contains(&name).then(|| fields.get(layout.name(name))).flatten();
        value.filter(|it| !it.is_blank()).map(text).unwrap_or_default()
    })
}

impl Part {
    /// Gives the attempt's identity, or a cause and a fix. Only `present` columns are looked for.
    fn add(
        &mut self,
        fields: &Datum,
        present: &[&str],
        layout: Layout<'_>,
        path: &Path,
    ) -> Result<Key, (String, String)> {
        let scale = self.verdicts.question.scale;
        let get = |name| present.contains(&name).then(|| cell(fields, layout.name(name)))?;
        let read = |name| {
            let score = get(name).map_or(Ok(None), |text| match scale.is_pairwise {
                true => preference(text),
                false => sheet::score(text, scale),
            });
            score.map_err(|(cause, fix)| (format!("in `{}`, {cause}", layout.name(name)), fix))
        };
        let task = get("task").ok_or(("this row has no task".into(), "fill it in".into()))?;
        let stem = || path.file_name().unwrap_or_default().to_string_lossy();
        let system = get("model")
            .map_or_else(|| stem().split('.').next().unwrap_or_default().into(), str::to_owned);
        let groups = &mut self.verdicts.groups;
        let group = *self.groups.entry(system.clone()).or_insert_with(|| {
            groups.push(system.clone());
            groups.len() - 1
        });
        let trials = self.trials.entry((group, task.to_owned())).or_default();
        let numbered = |text: &str| text.parse().unwrap_or_else(|_| Key::of(text).short() >> 11);
        let sample = get("trial").map_or(trials.len() as u64, numbered);
        if !trials.insert(sample) {
            let fix = "keep one row for each attempt, or tell the rows apart with --split COLUMN";
            return Err((format!("this trial of task `{task}` comes twice"), fix.into()));
        }

        let (first, mut orders) = (read("score")?, Vec::new());
        let score = if scale.is_pairwise {
            let [_, second] = *orders.push_mut([first, read("swapped")?]);
            first.zip(second).map(|(first, second)| f64::midpoint(first, second))
        } else {
            first
        };
        let texts = texts(fields, present, layout);
        let transcript = texts.iter().any(|text| !text.is_empty()).then(|| Key::of(&texts));
        let attempt = Subject { system, sample, transcript };
        if let Some(score) = read("human")? {
            self.labels.push(Label {
                task: task.to_owned(),
                attempt: Some(attempt.clone()),
                says: Says::Score { score, grader: None, note: None },
                by: get("by").map_or(Author::Person(layout.name("human").into()), sheet::named),
                at: Timestamp::UNIX_EPOCH,
            });
        }
        let identity = Key::of(&(task, &attempt));
        self.verdicts.attempts.push(Judged {
            group,
            task: task.to_owned(),
            attempt,
            identity,
            score,
            passed: score.is_some_and(|score| scale.passes(score)),
            is_void: false,
            orders,
            reason: String::new(),
        });
        Ok(identity)
    }
}

/// The first output's score. A verdict names the same output in whichever order the two were shown.
fn preference(text: &str) -> Result<Option<f64>, (String, String)> {
    const NAMES: [(&str, f64); 7] =
        [("1", 1.0), ("a", 1.0), ("win", 1.0), ("tie", 0.5), ("2", 0.0), ("b", 0.0), ("loss", 0.0)];
    let whole = text.split_once(['.', ',']).filter(|(_, rest)| rest.bytes().all(|it| it == b'0'));
    let word = whole.map_or(text, |(whole, _)| whole);
    match NAMES.iter().find(|(name, _)| same_name(name, word)) {
        Some((_, score)) => Ok(Some(*score)),
        None if says_unknown(text) => Ok(None),
        None => {
            let fix = "write 1, 2, A, B or tie, or leave it blank";
            Err((format!("`{text}` does not name the better of two outputs"), fix.into()))
        }
    }
}
