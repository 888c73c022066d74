//! The pages that lead on from a report to its trials. They share all their code, and differ only
//! in whom they ask: `abn view`, or the data that the file holds.

use serde_json::Value;

pub use crate::html::view;
use crate::html::{MODULES, frame, joined};
use crate::page::{Page, trimmed};
use crate::terminal::terminal;

/// Of the title, and of the text that a reader without scripts sees.
const LONGEST_TITLE: usize = 200;
const LONGEST_TEXT: usize = 100_000;

/// Each imports only from the report's modules, and from those before it.
const OWN: &[&str] = &[
    include_str!("../web/browse/route.js"),
    include_str!("../web/browse/parts.js"),
    include_str!("../web/browse/backend.js"),
    include_str!("../web/browse/transcript.js"),
    include_str!("../web/browse/labels.js"),
    include_str!("../web/browse/trial.js"),
    include_str!("../web/browse/trials.js"),
    include_str!("../web/browse/matrix.js"),
    include_str!("../web/browse/flips.js"),
    include_str!("../web/browse/keys.js"),
    include_str!("../web/browse/app.js"),
];

/// One file, with the `Held` of `web/browse/browse.d.ts`. `columns` has a `Column` for each cell.
/// `held` is told the bytes used so far, and the cells that there was room for, in ascending order.
pub fn report<E>(
    shown: &Page,
    columns: Value,
    held: impl FnOnce(usize, &[usize]) -> Result<Value, E>,
) -> Result<String, E> {
    let (mut text, mut view) = (terminal(&shown.report), view(shown));
    if let Some((end, _)) = text.char_indices().nth(LONGEST_TEXT) {
        text.replace_range(end.., "\n\nThe rest needs JavaScript.");
    }
    let title = String::from_iter(shown.report.name.chars().take(LONGEST_TITLE));
    view["columns"] = columns;
    let (mut view, cells) = trimmed(view, &shown.report);
    view["held"] = held(page(&title, &text, &view).len(), &cells)?;
    Ok(page(&title, &text, &view))
}

pub fn viewer() -> String {
    page("Viewer", "The viewer needs JavaScript.", &Value::Null)
}

fn page(title: &str, text: &str, view: &Value) -> String {
    // A block of their own keeps their names apart from those of the charts.
    let own = format!("{{\n{}}}\n", joined(OWN).replace("\nexport ", "\n"));
    frame(title, text, view, &[&MODULES[..], &[own.as_str()]].concat())
}
