//! The pages that lead on from a report to its trials. They share all their code, and differ only
//! in whom they ask: `abn view`, or the data that the file holds.

use abn_analysis::Report;
use serde_json::Value;

pub use crate::html::view;
use crate::html::{MODULES, frame, joined};
use crate::terminal::terminal;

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

/// One file, with the `Held` of `web/browse/browse.d.ts`. `held` is told the bytes used so far.
pub fn report<E>(
    report: &Report,
    held: impl FnOnce(usize) -> Result<Value, E>,
) -> Result<String, E> {
    let (text, mut view) = (terminal(report), view(report));
    view["held"] = held(page(&report.name, &text, &view).len())?;
    Ok(page(&report.name, &text, &view))
}

pub fn viewer() -> String {
    page("Viewer", "The viewer needs JavaScript.", &Value::Null)
}

fn page(title: &str, text: &str, view: &Value) -> String {
    // A block of their own keeps their names apart from those of the charts.
    let own = format!("{{\n{}}}\n", joined(OWN).replace("\nexport ", "\n"));
    frame(title, text, view, &[&MODULES[..], &[own.as_str()]].concat())
}
