//! All that the page of a report shows.

mod tables;
mod trim;

use std::sync::Arc;

use abn_analysis::Report;
use serde::Serialize;
use serde_json::Value;

pub(crate) use self::tables::{categories, linked};
pub(crate) use self::trim::{renumber, trimmed};

#[derive(Default)]
pub struct Page {
    pub report: Report,
    /// Whether to say why a section has no figures, which only someone who asked for it needs.
    pub explains_gaps: bool,
    /// Each is a [`crate::Chapter`].
    pub chapters: Vec<Value>,
    /// A cell, a failure category, and how many trials have both.
    pub categories: Vec<(usize, Arc<str>, u64)>,
    pub accounts: Vec<Account>,
    /// What to run for each part that the data does not support.
    pub hints: Vec<String>,
}

/// What one system, judge or simulated user was paid for. Unknown is `None`.
#[derive(Clone, Serialize)]
pub struct Account {
    pub name: String,
    pub usd: Option<f64>,
    /// With cached input.
    pub input: Option<f64>,
    pub output: Option<f64>,
}
