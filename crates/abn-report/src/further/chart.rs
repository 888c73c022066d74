//! Charts of lines, as `web/lines.js` draws them.

use abn_analysis::Estimate;
use serde::Serialize;

use crate::text::plain;

/// Panels that share their horizontal axis and their legend.
#[derive(Serialize)]
pub(crate) struct Chart {
    title: String,
    note: String,
    across: Axis,
    panels: Vec<Panel>,
}

#[derive(Serialize)]
pub(crate) struct Panel {
    pub up: Axis,
    pub lines: Vec<Line>,
}

#[derive(Serialize)]
pub(crate) struct Axis {
    title: String,
    scale: Scale,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Scale {
    /// Within 0 and 1.
    Share,
    /// From zero.
    Linear,
    Log,
    /// The same, with a tick at each dot.
    Counts,
    /// Logarithmic, with a sign before each tick.
    Dollars,
    /// Of the common era, with fractions.
    Years,
}

#[derive(Serialize)]
pub(crate) struct Line {
    name: String,
    hue: usize,
    /// Whether it holds each value until the next dot, and does not go straight to it.
    steps: bool,
    dots: Vec<Dot>,
}

/// An open end of its interval is null in JSON.
#[derive(Serialize)]
pub(crate) struct Dot {
    x: f64,
    #[serde(flatten)]
    y: Estimate,
    label: Option<String>,
    /// The one whose trials it stands for.
    cell: Option<usize>,
}

impl Chart {
    /// `None` if there is nothing to draw.
    pub fn new(title: &str, note: &str, across: Axis, mut panels: Vec<Panel>) -> Option<Self> {
        panels.iter_mut().for_each(|panel| panel.lines.retain(|line| !line.dots.is_empty()));
        panels.retain(|panel| !panel.lines.is_empty());
        (!panels.is_empty()).then(|| Self {
            title: title.into(),
            note: note.into(),
            across,
            panels,
        })
    }
}

impl Axis {
    pub fn new(title: &str, scale: Scale) -> Self {
        Self { title: title.into(), scale }
    }
}

impl Line {
    pub fn new(name: &str, hue: usize, dots: impl IntoIterator<Item = Dot>) -> Self {
        Self { name: plain(name), hue, steps: false, dots: dots.into_iter().collect() }
    }

    pub fn in_steps(self) -> Self {
        Self { steps: true, ..self }
    }
}

impl Dot {
    pub fn of(x: f64, y: Estimate) -> Self {
        Self { x, y, label: None, cell: None }
    }

    pub fn at(self, cell: Option<usize>) -> Self {
        Self { cell, ..self }
    }

    pub fn named(self, name: &str) -> Self {
        Self { label: Some(plain(name)), ..self }
    }
}
