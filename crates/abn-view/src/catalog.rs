//! What a store holds, found without reading its tasks or attempts.

use std::cmp::Reverse;
use std::path::Path;

use abn_store::{Error, Store, Traffic};
use jiff::Timestamp;
use serde::Serialize;

#[derive(Default, Serialize)]
pub struct Entry {
    pub name: String,
    /// `experiment`, `import` or `traffic`.
    pub kind: &'static str,
    /// These three are known only of an experiment.
    pub systems: Vec<String>,
    pub runs: Option<usize>,
    pub last_run: Option<Timestamp>,
}

/// The experiment that ran last comes first. Empty if there is no store.
pub fn catalog(folder: &Path) -> Result<Vec<Entry>, Error> {
    let mut entries = Vec::new();
    let named = |kind| move |name| Entry { name, kind, ..Entry::default() };
    match Store::open(folder) {
        Err(Error::Missing(_)) => {}
        store => {
            let store = store?;
            for name in store.names()? {
                let runs = store.history(&name)?;
                let Some(last) = runs.last().map(|run| &run.record) else { continue };
                entries.push(Entry {
                    name,
                    kind: "experiment",
                    systems: last.experiment.systems.keys().cloned().collect(),
                    runs: Some(runs.len()),
                    last_run: Some(last.started),
                });
            }
            entries.sort_by_key(|entry| Reverse(entry.last_run));
            entries.extend(store.import_names()?.into_iter().map(named("import")));
        }
    }
    if let Some(traffic) = Traffic::open(folder)? {
        entries.extend(traffic.names()?.into_iter().map(named("traffic")));
    }
    Ok(entries)
}
