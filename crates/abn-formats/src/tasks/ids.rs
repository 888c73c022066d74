//! Ids that do not depend on the order of the rows, on the file's format or on the prompt.

use std::collections::{BTreeMap, HashMap, HashSet};

use abn_core::{Key, Message};
use serde_json::Value;

use super::{Draft, scalar};
use crate::error::{Error, Flaw, quote};
use crate::records::Datum;

/// The id that a row gives itself.
pub fn read(row: &Datum, fields: &[String], is_required: bool) -> Result<Option<String>, Flaw> {
    let mut id: Option<String> = None;
    for field in fields {
        match row.get(field).filter(|part| !part.is_blank()) {
            Some(part) => {
                let part = scalar(part, field)?.trim();
                id = Some(id.map_or_else(|| part.to_owned(), |id| format!("{id}/{part}")));
            }
            None if is_required => {
                return Err(Flaw::new(
                    format!("this row has no {}", quote(field)),
                    "give it an id",
                ));
            }
            None => return Ok(None),
        }
    }
    Ok(id)
}

/// The values that a task is made of, without their names, types or the spaces around them.
#[derive(Default)]
pub struct Content(Vec<u8>);

impl Content {
    pub fn add(&mut self, datum: &Datum) {
        match datum {
            Datum::Null => {}
            Datum::Bytes(bytes) => self.add_bytes(bytes),
            Datum::List(items) => items.iter().for_each(|item| self.add(item)),
            Datum::Map(entries) => {
                let sorted: BTreeMap<_, _> =
                    entries.iter().map(|(name, value)| (name, value)).collect();
                sorted.into_values().for_each(|value| self.add(value));
            }
            _ => self.add_text(datum.text().unwrap_or_default()),
        }
    }

    /// Adds a part that most tasks lack, unless it is empty.
    pub fn add_part(&mut self, name: &str, part: &Self) {
        if !part.0.is_empty() {
            self.add_text(name);
            self.add_bytes(&part.0);
        }
    }

    pub fn add_text(&mut self, text: &str) {
        self.add_bytes(text.trim().as_bytes());
    }

    fn add_bytes(&mut self, bytes: &[u8]) {
        self.0.extend((bytes.len() as u32).to_le_bytes());
        self.0.extend(bytes);
    }

    /// Completes the content with the task's images and target, and hashes it.
    pub fn id(&mut self, input: &[Message], target: Option<&Value>) -> String {
        input.iter().flat_map(|message| &message.images).for_each(|image| self.add_text(image));
        match target {
            Some(Value::String(text)) => self.add_text(text),
            Some(other) => {
                let mut other = other.clone();
                other.sort_all_objects();
                self.add_text(&other.to_string());
            }
            None => {}
        }
        format!("{:016x}", Key::of_bytes(&self.0).short())
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}

/// Refuses ids that were given twice, and numbers the rows that have the same content.
pub fn make_unique(drafts: &mut [Draft]) -> Result<(), Error> {
    let mut firsts = HashMap::with_capacity(drafts.len());
    let mut twins: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for (at, draft) in drafts.iter().enumerate() {
        let first = *firsts.entry(draft.row.task.id.as_str()).or_insert(at);
        if first != at {
            if draft.has_own_id || drafts[first].has_own_id {
                return Err(clash(&drafts[first], draft));
            }
            twins.entry(first).or_insert_with(|| vec![first]).push(at);
        }
    }
    if twins.is_empty() {
        return Ok(());
    }
    for (first, mut group) in twins {
        let mut places = HashSet::new();
        // One row read twice is a file listed twice, not a duplicate in the data.
        if let Some(again) =
            group.iter().find(|at| !places.insert((&drafts[**at].row.path, drafts[**at].row.line)))
        {
            return Err(clash(&drafts[first], &drafts[*again]));
        }
        group.sort_by_cached_key(|at| {
            let row = &drafts[*at].row;
            (row.task.file, Key::of(&row.task), Key::of(&row.input))
        });
        for (at, number) in group.into_iter().zip(1..).skip(1) {
            drafts[at].row.task.id += &format!("-{number}");
        }
    }
    // A file may have given one of the new ids to another row.
    make_unique(drafts)
}

fn clash(first: &Draft, second: &Draft) -> Error {
    let cause = format!(
        "duplicate id {}: it is also at {}",
        quote(&second.row.task.id),
        first.place.within(&first.row.path)
    );
    let fix = if first.row.task.file == second.row.task.file {
        "give each task its own id, or add `fields: {id: []}` to make ids from the content"
    } else {
        "tell the two entries of `tasks` apart by giving one an `id_prefix`"
    };
    Flaw::new(cause, fix).at(second.place).of(&second.row.path)
}
