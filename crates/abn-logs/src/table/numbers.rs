//! Scores, counts and amounts as spreadsheets write them.

use std::cell::OnceCell;
use std::path::Path;

use abn_formats::records::{Datum, Spelling, says_unknown, time_unit, truth, with_decimal_point};

use super::columns::{Column, Columns, Fields};
use super::{Flaw, flaw};
use crate::Options;

const OTHER_MONEY: [&str; 8] = ["€", "£", "¥", "₹", "EUR", "GBP", "CHF", "JPY"];
const MEASURES: [Column; 6] = [
    Column::Score,
    Column::CostUsd,
    Column::Seconds,
    Column::HumanMinutes,
    Column::InputTokens,
    Column::OutputTokens,
];
/// Far above any count or amount, and far below what a sum could overflow at.
const LARGEST: f64 = 1e12;

pub struct Numbers<'a> {
    path: &'a Path,
    options: &'a Options,
    /// Whether the file has decimal commas, found out when a value could be read either way.
    has_commas: OnceCell<Option<bool>>,
}

impl<'a> Numbers<'a> {
    pub fn new(path: &'a Path, options: &'a Options) -> Self {
        Self { path, options, has_commas: OnceCell::new() }
    }

    pub fn count(&self, fields: &Fields<'_>, column: Column) -> Result<Option<u64>, Flaw> {
        Ok(self.amount(fields, column)?.map(|count| count.round() as u64))
    }

    /// `None` if it is blank, or says that it is unknown.
    pub fn amount(&self, fields: &Fields<'_>, column: Column) -> Result<Option<f64>, Flaw> {
        let Some(datum) = fields.get(column).filter(|datum| !datum.is_blank()) else {
            return Ok(None);
        };
        let text = datum.text().unwrap_or(datum.kind()).trim();
        let wrong = |what: &str, fix: &str| {
            let name = Columns::new(self.options).name(column);
            flaw(format!("`{text}` in the column `{name}` {what}"), fix)
        };
        let is_plain = matches!(datum, Datum::Number(_)) || !has_three_decimals(text);
        let has_words = matches!(column, Column::Score | Column::BudgetTold | Column::Estimated);
        let number = match text.parse::<f64>() {
            Ok(number) if is_plain && !number.is_nan() => number,
            _ if says_unknown(text) => return Ok(None),
            _ if has_words && truth(text) == Some(true) => 1.0,
            _ if has_words && truth(text) == Some(false) => 0.0,
            _ if OTHER_MONEY.iter().any(|sign| text.contains(sign)) => {
                return Err(wrong("is in a currency other than dollars", "convert it"));
            }
            _ => {
                let (digits, scale) = bare(text, column);
                let (point, comma) = readings(&digits);
                let number = match (point, comma) {
                    (Some(point), Some(comma)) => {
                        self.choose(point, comma, scale, column).ok_or_else(|| {
                            wrong(
                                &format!("could be {point} or {comma}, and no other number shows the decimal mark"),
                                "save the column without thousands separators, and with other than three decimals",
                            )
                        })?
                    }
                    _ => point.or(comma).ok_or_else(|| {
                        wrong("is not a number", "correct it, or leave it blank if it is unknown")
                    })?,
                };
                number / scale
            }
        };
        match column {
            Column::Score if !(0.0..=1.0).contains(&number) => Err(wrong(
                "is not a score from 0 to 1",
                "rescale the column or write percentages with a % sign, and remove any row of totals",
            )),
            _ if number < 0.0 => Err(wrong("is negative", "leave it blank if it is unknown")),
            Column::Flops if number.is_finite() => Ok(Some(number)),
            _ if number > LARGEST => Err(wrong("is too large to be true", "correct it")),
            _ => Ok(Some(number)),
        }
    }

    /// Between the two readings of `1,250` or `1.250`.
    fn choose(&self, point: f64, comma: f64, scale: f64, column: Column) -> Option<f64> {
        let is_possible = |number: f64| match column {
            Column::Score => number <= scale,
            Column::CostUsd | Column::Seconds | Column::HumanMinutes => true,
            _ => number.fract() == 0.0,
        };
        match self.has_commas.get_or_init(|| self.survey()) {
            Some(true) => Some(comma),
            Some(false) => Some(point),
            None if !is_possible(comma) => Some(point),
            None => (!is_possible(point)).then_some(comma),
        }
    }

    /// Reads ahead to the first number that shows the decimal mark.
    fn survey(&self) -> Option<bool> {
        let mut columns = Columns::new(self.options);
        let records = columns.open(self.path).ok()?;
        let is_international = records.layout().is_none_or(|layout| layout.delimiter == b',');
        let mut shown = records.flatten().filter_map(|record| {
            let fields = columns.fields(&record.fields);
            MEASURES.iter().find_map(|&column| {
                match readings(&bare(fields.text(column)?, column).0) {
                    (None, Some(_)) => Some(true),
                    (Some(_), None) if fields.text(column)?.contains(['.', ',']) => Some(false),
                    _ => None,
                }
            })
        });
        shown.next().or(is_international.then_some(false))
    }
}

/// Whether the point in `text` could be a thousands separator.
fn has_three_decimals(text: &str) -> bool {
    text.len() > 4 && text.as_bytes()[text.len() - 4] == b'.'
}

/// A number without its unit and its spaces, and what to divide it by.
fn bare(text: &str, column: Column) -> (String, f64) {
    let mut digits = text.replace(|c: char| c.is_whitespace() || c == '\'' || c == '’', "");
    if column == Column::CostUsd {
        let signs = ["US$", "$US", "USD", "$"];
        digits = signs.iter().fold(digits, |rest, sign| rest.replace(sign, ""));
        // Zero, in the format for accounts.
        if digits == "-" && text != "-" {
            digits = "0".into();
        }
    }
    match (column, digits.strip_suffix('%'), time_unit(&digits)) {
        (Column::Score, Some(percent), _) => (percent.to_owned(), 100.0),
        (Column::Seconds, _, Some((time, unit))) => (time.to_owned(), 1.0 / unit),
        (Column::HumanMinutes, _, Some((time, unit))) => (time.to_owned(), 60.0 / unit),
        _ => (digits, 1.0),
    }
}

/// What `digits` is with a decimal point, and what it is with a decimal comma if that differs.
fn readings(digits: &str) -> (Option<f64>, Option<f64>) {
    let swap = |c| match c {
        ',' => '.',
        '.' => ',',
        other => other,
    };
    let with_comma = |text: &str| match Spelling::of(text) {
        Spelling::Other => None,
        _ => with_decimal_point(text).parse().ok(),
    };
    let plain = digits.parse().ok().filter(|number: &f64| !number.is_nan());
    let swapped: String = digits.chars().map(swap).collect();
    (plain.or_else(|| with_comma(&swapped)), with_comma(digits))
}
