use std::fmt;

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, LineStyle, TableStyle};
use serde::Serialize;

use crate::text::{WIDTH, plain, wrap};

const GAP: u16 = 2;
/// A label that had to wrap into less than this would be hard to read.
const NARROWEST: u16 = 18;

/// A table that keeps within 80 columns and leaves nothing out. Its first columns are labels,
/// which may wrap or move into headings; the rest are figures, which stay whole. All its text is
/// made [`plain`]. It prints with no newline at its end.
#[derive(Clone, Debug, Serialize)]
pub struct Table {
    labels: usize,
    header: Vec<String>,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(labels: &[&str], figures: &[&str]) -> Self {
        Self {
            labels: labels.len(),
            header: labels.iter().chain(figures).copied().map(plain).collect(),
            rows: Vec::new(),
        }
    }

    /// Adds a row: its labels, then its figures. Those missing at its end are blank.
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) -> &mut Self {
        let mut row: Vec<_> = cells.into_iter().map(|cell| plain(cell.as_ref())).collect();
        row.resize(row.len().max(self.header.len()), String::new());
        self.rows.push(row);
        self
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// The runs of rows that share their first label.
    fn groups(&self) -> impl Iterator<Item = &[Vec<String>]> {
        self.rows.chunk_by(|a, b| a.first() == b.first())
    }

    /// `None` if it could only fit with fewer labels.
    fn lay_out(&self) -> Option<String> {
        let mut table = comfy_table::Table::new();
        table
            .load_style(TableStyle::new().header_separator(LineStyle::none().fill('─')))
            .set_content_arrangement(ContentArrangement::Dynamic)
            .set_width(WIDTH as u16)
            .set_header(&self.header);
        let spaced = self.labels > 1 && self.rows.len() > 12;
        let spaced = spaced && self.groups().all(|group| group.len() > 2);
        for (place, group) in self.groups().enumerate() {
            if spaced && place > 0 {
                table.add_row([""]);
            }
            table.add_rows(group);
        }

        let widths = table.column_max_content_widths();
        let last = widths.len().saturating_sub(1);
        let mut needed = 0;
        for (place, (column, width)) in table.column_iter_mut().zip(widths).enumerate() {
            let gap = if place == last { 0 } else { GAP };
            column.set_padding((0, gap));
            let numeric = |row: &Vec<String>| row[place].chars().all(|c| "0123456789,".contains(c));
            if place >= self.labels || self.rows.iter().all(numeric) {
                column.set_cell_alignment(CellAlignment::Right);
            }
            if place >= self.labels || width <= NARROWEST {
                column.set_constraint(ColumnConstraint::ContentWidth);
                needed += usize::from(width) + usize::from(gap);
            } else {
                needed += usize::from(NARROWEST + gap);
            }
        }
        (needed <= WIDTH || self.labels == 0).then(|| table.trim_fmt())
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(text) = self.lay_out() {
            return f.write_str(&text);
        }
        let parts = self.groups().map(|group| {
            let part = Self {
                labels: self.labels - 1,
                header: self.header[1..].to_vec(),
                rows: group.iter().map(|row| row[1..].to_vec()).collect(),
            };
            let heading = wrap(&format!("{}: {}", self.header[0], group[0][0]));
            format!("{heading}\n{part}")
        });
        f.write_str(&parts.collect::<Vec<_>>().join("\n\n"))
    }
}
