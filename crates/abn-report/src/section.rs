//! One titled part of a report, which both views lay out in the same order.

use abn_analysis::{Estimate, Measure};
use serde::Serialize;

use crate::figures::count;
use crate::table::Table;
use crate::text::plain;

/// Nobody reads further, and laying out the rest would take longer than working it out.
pub(crate) const MOST_ROWS: usize = 1000;

#[derive(Serialize)]
pub(crate) struct Section {
    pub title: String,
    /// What the figures say, before the table.
    pub sentences: Vec<String>,
    pub table: Table,
    /// What the measures mean, after it.
    pub notes: Vec<String>,
    /// What could not be measured, and why.
    pub gaps: Vec<String>,
    /// Whether each column of figures can be read without the others.
    #[serde(skip)]
    pub is_separable: bool,
    /// Whether it only says what the data lacks.
    #[serde(skip)]
    pub is_missing: bool,
}

impl Section {
    pub fn new(title: impl Into<String>, table: Table, note: impl Into<String>) -> Self {
        let mut notes = vec![note.into()];
        notes.retain(|note| !note.is_empty());
        Self {
            title: title.into(),
            sentences: Vec::new(),
            table,
            notes,
            gaps: Vec::new(),
            is_separable: false,
            is_missing: false,
        }
    }

    /// For a measure that has no figure at all.
    pub fn missing(title: &str, meaning: &str, reason: &str) -> Self {
        let gaps = vec![plain(&format!("Not measured: {reason}."))];
        Self { gaps, is_missing: true, ..Self::new(title, Table::default(), meaning) }
    }

    pub fn saying(mut self, sentences: impl IntoIterator<Item = String>) -> Self {
        self.sentences.extend(sentences.into_iter().take(MOST_ROWS).map(|text| plain(&text)));
        self
    }

    pub fn noting(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub fn is_empty(&self) -> bool {
        self.table.is_empty() && self.sentences.is_empty() && self.gaps.is_empty()
    }
}

/// A figure as it is shown, or the data that it lacks.
pub(crate) type Figure = Result<String, String>;

pub(crate) fn figure(measure: &Measure, write: impl Fn(Estimate) -> String) -> Figure {
    measure.result().map(|estimate| write(*estimate))
}

/// A heading, and what the figures under it mean.
pub(crate) type Column<'a> = (&'a str, &'a str);

/// A column of figures for each measure. One with no figure in any row gives way to a sentence.
pub(crate) fn measures(
    title: &str,
    labels: &[&str],
    columns: &[Column],
    rows: impl IntoIterator<Item = (Vec<String>, Vec<Figure>)>,
) -> Section {
    let mut rows = rows.into_iter();
    let (shown, more): (Vec<_>, _) = (rows.by_ref().take(MOST_ROWS).collect(), rows.count());
    let is_known = |column: &usize| shown.iter().any(|(_, figures)| figures[*column].is_ok());
    let known: Vec<usize> = (0..columns.len()).filter(is_known).collect();
    let mut table = Table::new(labels, &Vec::from_iter(known.iter().map(|&at| columns[at].0)));
    for (labels, figures) in shown.iter().filter(|_| !known.is_empty()) {
        let figures = known.iter().map(|&at| figures[at].as_deref().unwrap_or("-"));
        table.row(labels.iter().map(String::as_str).chain(figures));
    }

    let mut section = Section { is_separable: true, ..Section::new(title, table, "") };
    let mut absent: Vec<(&str, Vec<&str>)> = Vec::new();
    for (at, &(heading, meaning)) in columns.iter().enumerate() {
        if !meaning.is_empty() {
            section.notes.push(plain(&format!("{heading}: {meaning}.")));
        }
        for reason in shown.iter().filter_map(|(_, figures)| figures[at].as_ref().err()) {
            let place = absent.iter().position(|(known, _)| known == reason).unwrap_or_else(|| {
                absent.push((reason, Vec::new()));
                absent.len() - 1
            });
            if absent[place].1.last() != Some(&heading) {
                absent[place].1.push(heading);
            }
        }
    }
    let gap = |(reason, headings): (&str, Vec<&str>)| {
        let is_shown = |heading: &&str| known.iter().any(|&at| columns[at].0 == *heading);
        let (dashed, dropped): (Vec<&str>, Vec<&str>) = headings.into_iter().partition(is_shown);
        let kinds = [("Missing in some rows", dashed), ("Not measured", dropped)].into_iter();
        let kinds = kinds.filter(|(_, headings)| !headings.is_empty());
        Vec::from_iter(kinds.map(|(lead, headings)| match headings.len() == columns.len() {
            true => plain(&format!("{lead}: {reason}.")),
            false => plain(&format!("{lead} ({}): {reason}.", headings.join("; "))),
        }))
    };
    section.gaps = absent.into_iter().flat_map(gap).collect();
    if more > 0 {
        section
            .gaps
            .push(format!("Not shown: {} more rows, which --json has.", count(more as u64)));
    }
    section
}
