//! The changes that each kind can make to some JSON. But for a missing or contradicted field, each
//! leaves a careful reader all that the original gave.

use std::collections::{HashMap, HashSet};
use std::fmt;

use abn_core::{Key, Perturbation};
use serde_json::{Map, Value};

const VALUES_A_FIELD: usize = 32;
const TIMES: [&str; 9] =
    ["at", "time", "timestamp", "ts", "date", "datetime", "created", "seq", "sequence"];

/// A change to the object or list at a JSON pointer.
pub struct Edit {
    pointer: String,
    action: Action,
}

enum Action {
    Remove(String),
    Rename(String, String),
    Retype(String, Value),
    /// Adds `reported_FIELD` beside a field.
    Dispute(String, Value),
    /// Copies an item of a list to the place given, with one field changed or none.
    Copy {
        from: usize,
        to: usize,
        change: Option<(String, Value)>,
    },
    ReverseItems,
    ReverseFields,
}

/// By a field's name, some of the values that it has had.
#[derive(Default)]
pub struct Vocabulary(HashMap<String, Vec<Value>>);

/// The fix for a kind that found nothing to change.
pub fn needs(kind: Perturbation) -> String {
    let what = match kind {
        Perturbation::DuplicatedEvent => "a JSON list of objects, each with an id of its own",
        Perturbation::RetypedField => "JSON with numbers or booleans",
        Perturbation::LongContext => "text that is shorter than the `lengths`",
        Perturbation::RepeatedRequest => "a task of one step",
        Perturbation::MissingField | Perturbation::ContradictoryData => {
            "JSON with fields besides `keep`"
        }
        Perturbation::RenamedField | Perturbation::ReversedOrder => "JSON with fields",
    };
    format!("leave it out: it needs {what}, in the input or in a corpus's recorded tool results")
}

/// Visits every object and list, with its pointer, but none inside the fields to `skip`.
fn walk(value: &Value, pointer: &str, skip: &[String], visit: &mut impl FnMut(&str, &Value)) {
    let inner: Vec<(String, _)> = match value {
        Value::Object(fields) => {
            let fields = fields.iter().filter(|(name, _)| !skip.contains(name));
            fields.map(|(name, it)| (name.replace('~', "~0").replace('/', "~1"), it)).collect()
        }
        Value::Array(items) => {
            items.iter().enumerate().map(|(at, it)| (at.to_string(), it)).collect()
        }
        _ => return,
    };
    visit(pointer, value);
    inner.into_iter().for_each(|(step, it)| walk(it, &format!("{pointer}/{step}"), skip, visit));
}

fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

pub fn all(
    kind: Perturbation,
    json: &Value,
    keep: &[String],
    known: &Vocabulary,
    salt: u64,
) -> Vec<Edit> {
    let keep = if kind.is_lossy() { keep } else { &[] };
    let mut edits = Vec::new();
    walk(json, "", keep, &mut |pointer, value| {
        let mut add = |action| edits.push(Edit { pointer: pointer.to_owned(), action });
        let other = |name: &String, now| known.other(name, now, Key::of(&(salt, pointer, name)));
        let items = value.as_array().map_or(&[][..], Vec::as_slice);
        for (name, now) in fields(value).filter(|(name, _)| !keep.contains(name)) {
            let (field, is_free) = (|| name.clone(), |new: &String| value.get(new).is_none());
            match kind {
                Perturbation::MissingField if !holds(now, keep) => add(Action::Remove(field())),
                Perturbation::RenamedField => spellings(name)
                    .filter(is_free)
                    .for_each(|new| add(Action::Rename(field(), new))),
                Perturbation::RetypedField => {
                    retyped(now).into_iter().for_each(|new| add(Action::Retype(field(), new)))
                }
                Perturbation::ContradictoryData if is_free(&reported(name)) => {
                    other(name, now).into_iter().for_each(|new| add(Action::Dispute(field(), new)))
                }
                _ => {}
            }
        }
        match (kind, id_of(items)) {
            (Perturbation::ReversedOrder, _) if is_timed(items) => add(Action::ReverseItems),
            (Perturbation::ReversedOrder, _) if fields(value).count() > 1 => {
                add(Action::ReverseFields)
            }
            (Perturbation::DuplicatedEvent, Some(_)) => {
                for from in 0..items.len() {
                    add(Action::Copy { from, to: from + 1, change: None });
                    if from + 1 < items.len() {
                        add(Action::Copy { from, to: items.len(), change: None });
                    }
                }
            }
            (Perturbation::ContradictoryData, Some(id)) => {
                for (from, item) in items.iter().enumerate() {
                    for (name, now) in fields(item).filter(|it| it.0 != id && !keep.contains(it.0))
                    {
                        let changes = other(name, now).map(|new| Some((name.clone(), new)));
                        changes
                            .into_iter()
                            .for_each(|change| add(Action::Copy { from, to: from + 1, change }));
                    }
                }
            }
            _ => {}
        }
    });
    edits
}

fn holds(value: &Value, keep: &[String]) -> bool {
    let mut found = false;
    walk(value, "", &[], &mut |_, inner| {
        found |= fields(inner).any(|(name, _)| keep.contains(name))
    });
    found
}

/// The words of `eventId`, `event_id` or `event-id`.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut was_lower) = (String::new(), false);
    for c in name.chars() {
        spaced.extend((was_lower && c.is_uppercase()).then_some(' '));
        spaced.extend(c.to_lowercase());
        was_lower = c.is_lowercase();
    }
    spaced.split([' ', '_', '-']).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// The field that tells a list's items apart. Without one, a copy could be a second real event.
fn id_of(items: &[Value]) -> Option<&String> {
    let is_id =
        |name: &&String| words(name).last().is_some_and(|word| word == "id" || word == "uuid");
    fields(items.first()?).map(|(name, _)| name).filter(is_id).find(|name| differ(items, name))
}

/// Whether a list's items say when they happened. Otherwise their order may be all that does.
fn is_timed(items: &[Value]) -> bool {
    let is_time = |name: &&String| words(name).last().is_some_and(|word| TIMES.contains(&&**word));
    let mut names = items.iter().take(1).flat_map(fields).map(|(name, _)| name).filter(is_time);
    items.len() > 1 && names.any(|name| differ(items, name))
}

fn differ(items: &[Value], name: &str) -> bool {
    let mut seen = HashSet::new();
    items.iter().all(|item| !item[name].is_null() && seen.insert(item[name].to_string()))
}

/// The same words in the other usual conventions. A key that is data, such as an id, has none.
fn spellings(name: &str) -> impl Iterator<Item = String> {
    let words = words(name);
    let capital = |word: &String| {
        let mut letters = word.chars();
        letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect::<String>()
    };
    let pascal: String = words.iter().map(capital).collect();
    let camel = words.iter().take(1).cloned().chain(words.iter().skip(1).map(capital)).collect();
    let mut all =
        vec![words.join("_"), words.join("_").to_uppercase(), words.join("-"), pascal, camel];
    all.sort();
    all.dedup();
    let is_name =
        !words.is_empty() && words.iter().all(|word| word.chars().all(char::is_alphabetic));
    all.into_iter().filter(move |_| is_name)
}

fn retyped(value: &Value) -> Option<Value> {
    match value {
        Value::Number(_) | Value::Bool(_) => Some(value.to_string().into()),
        // `007` is no number: it would lose its zeros.
        Value::String(text) => {
            let number = text.parse::<serde_json::Number>().ok()?;
            (number.to_string() == *text).then_some(number.into())
        }
        _ => None,
    }
}

fn reported(name: &str) -> String {
    format!("reported_{name}")
}

impl Vocabulary {
    pub fn learn(&mut self, json: &Value) {
        walk(json, "", &[], &mut |_, object| {
            for (name, value) in fields(object).filter(|(_, it)| it.is_string() || it.is_number()) {
                let known = self.0.entry(name.clone()).or_default();
                if known.len() < VALUES_A_FIELD && !known.contains(value) {
                    known.push(value.clone());
                }
            }
        });
    }

    /// A value that is plausible, as the field has had it elsewhere.
    fn other(&self, name: &str, now: &Value, luck: Key) -> Option<Value> {
        if let Value::Bool(now) = now {
            return Some((!now).into());
        }
        let is_like =
            |it: &&Value| *it != now && std::mem::discriminant(*it) == std::mem::discriminant(now);
        let others: Vec<_> = self.0.get(name)?.iter().filter(is_like).collect();
        Some(others[luck.short().checked_rem(others.len() as u64)? as usize].clone())
    }
}

impl Edit {
    /// Whether it is to be used only once a task has no other.
    pub fn is_mild(&self) -> bool {
        matches!(self.action, Action::ReverseFields)
    }

    pub fn apply(&self, json: &mut Value) {
        let place =
            |fields: &Map<_, _>, name| fields.keys().position(|key| key == name).unwrap_or(0);
        match (json.pointer_mut(&self.pointer), &self.action) {
            (Some(Value::Object(fields)), Action::Remove(name)) => drop(fields.shift_remove(name)),
            (Some(Value::Object(fields)), Action::Rename(name, new)) => {
                let (at, value) = (place(fields, name), fields.shift_remove(name));
                fields.shift_insert(at, new.clone(), value.unwrap_or_default());
            }
            (Some(Value::Object(fields)), Action::Retype(name, new)) => fields[name] = new.clone(),
            (Some(Value::Object(fields)), Action::Dispute(name, new)) => {
                fields.shift_insert(place(fields, name) + 1, reported(name), new.clone());
            }
            (Some(Value::Object(fields)), Action::ReverseFields) => {
                *fields = std::mem::take(fields).into_iter().rev().collect()
            }
            (Some(Value::Array(items)), Action::ReverseItems) => items.reverse(),
            (Some(Value::Array(items)), Action::Copy { from, to, change }) => {
                let mut copy = items[*from].clone();
                change.iter().for_each(|(name, new)| copy[name] = new.clone());
                items.insert(*to, copy);
            }
            _ => unreachable!("an edit is applied to what it was made for"),
        }
    }
}

impl fmt::Display for Edit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.pointer.replace('/', "."))?;
        match &self.action {
            Action::Remove(name) | Action::Retype(name, _) | Action::Dispute(name, _) => {
                write!(f, ".{name}")
            }
            Action::Rename(name, new) => write!(f, ".{name}:{new}"),
            Action::Copy { from, change: Some((name, _)), .. } => write!(f, ".{from}.{name}:copy"),
            Action::Copy { from, to, .. } => write!(f, ".{from}:to-{to}"),
            Action::ReverseItems | Action::ReverseFields => Ok(()),
        }
    }
}
