//! Filters and seeded subsets.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use abn_core::{Key, Problem, TaskFile, mix};
use serde_json::Value;

use super::mapping::Names;
use super::variants::Variants;
use super::{Draft, ids};
use crate::error::{quote, suggest};
use crate::records::{Datum, Record};

pub fn filter(
    records: &mut Vec<Record>,
    file: &TaskFile,
    id: &[String],
    variants: &Variants,
) -> Result<(), Problem> {
    let keep = conditions(records, &file.filter).map_err(|problem| problem.under(&["filter"]))?;
    let drop = conditions(records, &file.exclude).map_err(|problem| problem.under(&["exclude"]))?;
    if keep.is_empty() && drop.is_empty() {
        return Ok(());
    }
    let mut by_id = HashMap::new();
    for record in records.iter().filter(|_| variants.are_possible()) {
        by_id.extend(ids::read(&record.fields, id, false).ok().flatten().map(|id| (id, record)));
    }
    let stays = |record: &Record| {
        let of = variants.twin(&record.fields).ok().flatten();
        let twin = of.as_ref().and_then(|of| by_id.get(of).copied());
        // A condition on the kind of variant says nothing of twins; any other speaks for their variants.
        let holds = |(field, wanted): &(&str, HashSet<String>)| {
            let has =
                |record: &Record| values(record, field).iter().any(|one| wanted.contains(one));
            match variants.own(field) {
                true => of.is_some().then(|| has(record)),
                false => Some(twin.map_or_else(
                    || has(record),
                    |twin| has(twin) || (has(record) && values(record, field) != [""]),
                )),
            }
        };
        keep.iter().filter_map(holds).all(|holds| holds)
            && !drop.iter().filter_map(holds).any(|holds| holds)
    };
    let mut verdicts = records.iter().map(stays).collect::<Vec<_>>().into_iter();
    records.retain(|_| verdicts.next() == Some(true));
    if records.is_empty() {
        let key = if keep.is_empty() { "exclude" } else { "filter" };
        return Err(Problem::new(key, "no row is left", "loosen the conditions"));
    }
    Ok(())
}

/// A value that no row has is refused: misspelt, it would change the set of tasks unnoticed.
fn conditions<'a>(
    records: &[Record],
    given: &'a BTreeMap<String, Value>,
) -> Result<Vec<(&'a str, HashSet<String>)>, Problem> {
    let condition = |(field, wanted): (&'a String, &Value)| {
        Names::of(records).require(field, field)?;
        let present: BTreeSet<_> =
            records.iter().flat_map(|record| values(record, field)).collect();
        let wanted =
            wanted.as_array().map_or(std::slice::from_ref(wanted), Vec::as_slice).iter().map(
                |value| match value {
                    Value::Null => String::new(),
                    Value::String(text) => comparable(text),
                    other => comparable(&other.to_string()),
                },
            );
        let wanted: Vec<_> = wanted.collect();
        if let Some(absent) = wanted.iter().find(|value| !present.contains(*value)) {
            let cause = format!("no row has the value {} in {}", quote(absent), quote(field));
            return Err(Problem::new(field, cause, suggest(absent, &Vec::from_iter(present))));
        }
        Ok((field.as_str(), wanted.into_iter().collect()))
    };
    given.iter().map(condition).collect()
}

fn values(record: &Record, field: &str) -> Vec<String> {
    let value = record.fields.get(field).unwrap_or(&Datum::Null);
    let unpacked = value.unpacked();
    let items = unpacked.as_ref().unwrap_or(value).items().iter();
    items.map(|item| comparable(item.text().unwrap_or_default())).collect()
}

/// Undoes what formats and spreadsheets do to a value: `TRUE` is `true`, and `2.0` is `2`.
fn comparable(text: &str) -> String {
    let text = text.trim();
    if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") {
        return text.to_lowercase();
    }
    text.strip_suffix(".0").filter(|whole| whole.parse::<i64>().is_ok()).unwrap_or(text).to_owned()
}

/// Keeps the tasks whose ids draw the lowest lots, so the order of rows is no matter. A variant
/// shares its twin's lot, and leaves with it even from another file.
pub fn sample(drafts: &mut Vec<Draft>, files: &[TaskFile]) {
    let mut gone = HashSet::new();
    for (index, file) in files.iter().enumerate() {
        let Some(size) = file.sample else { continue };
        let lot = |draft: &Draft| {
            let task = Some(&draft.row.task).filter(|task| task.file == index)?;
            let id = task.variant.as_ref().map_or(&task.id, |variant| &variant.of);
            let id = &id.as_bytes()[file.id_prefix.len()..];
            Some(mix(Key::of_bytes(id).short(), file.sample_seed))
        };
        let mut lots: Vec<_> = drafts.iter().filter_map(lot).collect();
        lots.sort_unstable();
        lots.dedup();
        if let Some(first_out) = lots.get(size) {
            let out =
                drafts.extract_if(.., |draft| lot(draft).is_some_and(|lot| lot >= *first_out));
            gone.extend(out.map(|draft| draft.row.task.id));
        }
    }
    drafts
        .retain(|draft| draft.row.task.variant.as_ref().is_none_or(|own| !gone.contains(&own.of)));
}
