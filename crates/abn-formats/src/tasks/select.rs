//! Filters and seeded subsets.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use abn_core::{Key, Problem, TaskFile, mix};
use serde_json::Value;

use super::Draft;
use super::mapping::Names;
use crate::error::{quote, suggest};
use crate::records::{Datum, Record};

pub fn filter(records: &mut Vec<Record>, file: &TaskFile) -> Result<(), Problem> {
    let keep = conditions(records, &file.filter).map_err(|problem| problem.under(&["filter"]))?;
    let drop = conditions(records, &file.exclude).map_err(|problem| problem.under(&["exclude"]))?;
    records.retain(|record| {
        let holds = |(field, wanted): &(&str, HashSet<String>)| {
            values(record, field).iter().any(|value| wanted.contains(value))
        };
        keep.iter().all(holds) && !drop.iter().any(holds)
    });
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

/// Keeps the tasks of file `index` whose ids draw the lowest lots, so the order of rows is no matter.
pub fn sample(drafts: &mut Vec<Draft>, index: usize, file: &TaskFile) {
    let Some(size) = file.sample else { return };
    let lot = |draft: &Draft| {
        let task = Some(&draft.row.task).filter(|task| task.file == index)?;
        let id = &task.id.as_bytes()[file.id_prefix.len()..];
        Some(mix(Key::of_bytes(id).short(), file.sample_seed))
    };
    let mut lots: Vec<_> = drafts.iter().filter_map(lot).collect();
    if size < lots.len() {
        let first_out = *lots.select_nth_unstable(size).1;
        drafts.retain(|draft| lot(draft).is_none_or(|lot| lot < first_out));
    }
}
