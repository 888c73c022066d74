//! Turns other tools' logs, results tables and experiments into one study and one stream of trials.
//!
//! Give each source to a [`Collector`], and pick cells from the [`Collection`] with a [`Selector`].
//! Transcripts are skipped as they stream past, so memory does not depend on their size. An
//! [`Origin`] knows where each one is, and [`transcripts`] reads those that are wanted.

mod atif;
mod collect;
mod find;
mod harbor;
mod inspect;
mod json;
mod labels;
mod lm_eval;
mod log;
mod options;
mod promptfoo;
mod read;
mod scores;
mod select;
mod table;
mod tasks;
mod transcripts;

use std::path::Path;

pub use abn_formats::Error;
use abn_formats::Place;
pub use abn_stats::Bias;
pub use collect::{Collection, Collector, Origin};
pub use find::{files, stem};
pub use labels::{Labels, left_out};
pub use options::{Label, Mapping, Options};
pub use select::{Earlier, Selector};
pub use transcripts::{Logged, Record, each_transcript, transcripts};

type Result<T, E = Error> = std::result::Result<T, E>;

fn fault(path: &Path, cause: impl Into<String>, fix: impl Into<String>) -> Error {
    Error {
        path: path.to_owned(),
        place: Place::File,
        excerpt: None,
        cause: cause.into(),
        fix: fix.into(),
    }
}

fn unreadable(path: &Path, error: impl std::fmt::Display) -> Error {
    let cause = format!("it cannot be read: {error}");
    fault(path, cause, "check that it is whole, and yours to read")
}

/// The first few of `names`, quoted.
fn listed(names: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    const SHOWN: usize = 20;
    let mut names = names.into_iter().map(|name| format!("`{name}`"));
    let shown = names.by_ref().take(SHOWN).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => shown,
        others => format!("{shown} and {others} more"),
    }
}
