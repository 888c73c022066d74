//! The day on which a task was written, as people spell it.

use abn_core::{Problem, TaskFile};
use jiff::civil::Date;

use super::mapping::Names;
use super::scalar;
use crate::error::{Flaw, quote};
use crate::records::{Datum, Record};

const MONTHS: &str =
    "january february march april may june july august september october november december";
const FIX: &str = "write it as year-month-day, such as 2026-08-31";

/// Reads the dates of one file.
pub struct Dates {
    field: Option<String>,
    fixed: Option<Date>,
    /// Whether `03/04/2026` starts with the day, if the file's other dates show that.
    day_first: Option<bool>,
}

impl Dates {
    pub fn new(file: &TaskFile, names: &Names, records: &[Record]) -> Result<Self, Problem> {
        let fixed = file.created.as_deref().map(|text| date(text, None)).transpose();
        let fixed = fixed.map_err(|cause| Problem::new("created", cause, FIX))?;
        let field = names.at_most_one("created", &file.fields.created)?;
        let values = field.iter().flat_map(|field| {
            let values = records.iter().filter_map(move |record| record.fields.get(field));
            values.filter(|value| !value.is_blank())
        });
        let all: Vec<_> = values.map(|value| readings(value.text().unwrap_or_default())).collect();
        let shown = [[true, false], [false, true]]
            .map(|only| all.iter().any(|both| both.map(|date| date.is_some()) == only));
        // Data sets use the name for other things too. A few slips among dates are still errors.
        let are_dates = 2 * all.iter().filter(|both| **both != [None, None]).count() >= all.len();
        let is_used = file.fields.created.is_some() || (fixed.is_none() && are_dates);
        let day_first = (shown[0] != shown[1]).then_some(shown[0]);
        Ok(Self { field: field.filter(|_| is_used), fixed, day_first })
    }

    pub fn read(&self, row: &Datum) -> Result<Option<Date>, Flaw> {
        let Some((value, field)) = super::maker::value(row, &self.field).zip(self.field.as_ref())
        else {
            return Ok(self.fixed);
        };
        let fix = || format!("{FIX}, or ignore the field with `fields: {{created: []}}`");
        date(scalar(value, field)?, self.day_first)
            .map(Some)
            .map_err(|cause| Flaw::new(cause, fix()))
    }
}

fn date(text: &str, day_first: Option<bool>) -> Result<Date, String> {
    match (readings(text), day_first) {
        ([None, None], _) => Err(format!("{} is not a date", quote(text))),
        ([Some(one), Some(other)], None) if one != other => {
            Err(format!("the date {} could be {one} or {other}", quote(text)))
        }
        ([Some(date), _], Some(true) | None) | ([_, Some(date)], _) | ([Some(date), None], _) => {
            Ok(date)
        }
    }
}

/// The date if its day comes before its month, and if it comes after. A time of day is ignored.
fn readings(text: &str) -> [Option<Date>; 2] {
    let text = text.to_lowercase();
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut parts: Vec<_> = words.filter(|word| *word != "of").take(3).collect();
    if let [digits] = parts[..]
        && digits.len() == 8
    {
        parts = vec![&digits[..4], &digits[4..6], &digits[6..]];
    }
    let [first, second, third] = parts[..] else { return [None, None] };
    let make = |year: &str, month: &str, day: &str| {
        let month = month.parse().ok().or_else(|| named(month))?;
        // A day may run into `th`, or into the `T` before a time.
        let day = day.split(char::is_alphabetic).next()?.parse().ok()?;
        Date::new(year.parse().ok().filter(|year| (1900..2200).contains(year))?, month, day).ok()
    };
    if first.len() == 4 && named(first).is_none() {
        return [make(first, second, third); 2];
    }
    match [make(third, second, first), make(third, first, second)] {
        [one, other] if named(first).or(named(second)).is_some() => [one.or(other); 2],
        both => both,
    }
}

fn named(word: &str) -> Option<i8> {
    let fits = |(month, _): &(&str, i8)| word.len() >= 3 && month.starts_with(word);
    MONTHS.split(' ').zip(1..).find(fits).map(|(_, number)| number)
}
