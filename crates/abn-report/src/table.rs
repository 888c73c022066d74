use std::fmt;

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, LineStyle, TableStyle};
use serde::Serialize;
use textwrap::core::display_width;

use crate::text::{WIDTH, plain, wrap};

const GAP: u16 = 2;
/// A label that had to wrap into less than this would be hard to read.
const NARROWEST: u16 = 18;

/// A table that keeps within 80 columns and leaves nothing out. Its first columns are labels,
/// which may wrap or move into headings; the rest are figures, which stay whole. All its text is
/// made [`plain`]. It prints with no newline at its end.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Table {
    labels: usize,
    header: Vec<String>,
    rows: Vec<Vec<String>>,
    /// For each of the first rows, the trials that it is about.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    links: Vec<Link>,
}

/// The trials that have all of these.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Link {
    /// A position in the report's cells.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cell: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
}

impl Link {
    pub fn cell(cell: usize) -> Self {
        Self { cell: Some(cell), ..Self::default() }
    }

    pub fn task(id: &str) -> Self {
        Self { task: Some(plain(id)), ..Self::default() }
    }
}

impl Table {
    pub fn new(labels: &[&str], figures: &[&str]) -> Self {
        Self {
            labels: labels.len(),
            header: labels.iter().chain(figures).copied().map(plain).collect(),
            ..Self::default()
        }
    }

    /// Adds a row: its labels, then its figures. Those missing at its end are blank.
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) -> &mut Self {
        let mut row: Vec<_> = cells.into_iter().map(|cell| plain(cell.as_ref())).collect();
        row.resize(row.len().max(self.header.len()), String::new());
        self.rows.push(row);
        self
    }

    /// Of the last row.
    pub(crate) fn link(&mut self, link: Link) {
        self.links.resize(self.rows.len() - 1, Link::default());
        self.links.push(link);
    }

    /// Gives each row that has no cell the one that `find` sees in it.
    pub(crate) fn link_cells(&mut self, find: impl Fn(&[String]) -> Option<usize>) {
        self.links.resize(self.rows.len(), Link::default());
        for (link, row) in self.links.iter_mut().zip(&self.rows) {
            link.cell = link.cell.or_else(|| find(row));
        }
    }

    pub(crate) fn label_headings(&self) -> &[String] {
        &self.header[..self.labels]
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub(crate) fn len(&self) -> usize {
        self.rows.len()
    }

    /// Adds the rows of `part` under a first label. Figures go by their headings, and one that
    /// only some parts have is a dash in the others.
    pub(crate) fn stack(&mut self, heading: &str, label: &str, part: Self) {
        if part.is_empty() {
            return;
        }
        if self.is_empty() {
            self.labels = part.labels + 1;
            self.header = [&[heading.to_owned()], &part.header[..part.labels]].concat();
        }
        for heading in &part.header[part.labels..] {
            if !self.header[self.labels..].contains(heading) {
                self.header.push(heading.clone());
                self.rows.iter_mut().for_each(|row| row.push("-".into()));
            }
        }
        for (place, row) in part.rows.iter().enumerate() {
            let figure = |heading: &String| {
                let mut figures = part.header.iter().zip(row).skip(part.labels);
                figures.find(|(own, _)| *own == heading).map_or("-", |(_, figure)| figure)
            };
            let labels = [label].into_iter().chain(row[..part.labels].iter().map(String::as_str));
            let figures = self.header[self.labels..].iter().map(figure);
            self.rows.push(labels.chain(figures).map(String::from).collect());
            let link = part.links.get(place).cloned().unwrap_or_default();
            self.link(Link { tag: Some(label.to_owned()), ..link });
        }
    }

    /// Tables with all its labels, and each with as many of its figures as fit beside them.
    pub(crate) fn in_parts(&self) -> Vec<Self> {
        let width = |column: usize| {
            let rows = self.rows.iter().chain([&self.header]);
            rows.map(|row| display_width(&row[column])).max().unwrap_or(0) + usize::from(GAP)
        };
        let labels: usize =
            (0..self.labels).map(|column| width(column).min((NARROWEST + GAP).into())).sum();
        let mut parts: Vec<Vec<usize>> = Vec::new();
        let mut taken = usize::MAX;
        for column in self.labels..self.header.len() {
            if taken.saturating_add(width(column)) > WIDTH + usize::from(GAP) {
                parts.push((0..self.labels).collect());
                taken = labels;
            }
            taken += width(column);
            parts.last_mut().expect("one was just made").push(column);
        }
        let part = |columns: &Vec<usize>| {
            let pick = |row: &Vec<String>| columns.iter().map(|&at| row[at].clone()).collect();
            Self {
                labels: self.labels,
                header: pick(&self.header),
                rows: self.rows.iter().map(pick).collect(),
                links: Vec::new(),
            }
        };
        parts.iter().map(part).collect()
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
                links: Vec::new(),
            };
            let heading = wrap(&format!("{}: {}", self.header[0], group[0][0]));
            format!("{heading}\n{part}")
        });
        f.write_str(&parts.collect::<Vec<_>>().join("\n\n"))
    }
}
