//! An attempt's working folder at its end, against that at its start.

use std::collections::BTreeSet;
use std::time::Duration;

use abn_core::{FileEntry, Key, Manifest};
use abn_store::Store;
use anyhow::Result;
use serde_json::{Value, json};
use similar::TextDiff;

use crate::steps::clip;

const MOST_DIFFS: usize = 30;
const MOST_NAMES: usize = 300;
const LARGEST_FILE: usize = 1 << 20;
/// After this, a diff settles for being longer than it need be.
const DIFF_TIME: Duration = Duration::from_millis(20);

/// The `State` of the page. No diff is longer than `most` bytes.
pub(crate) fn state(store: &Store, first: Option<Key>, last: Key, most: usize) -> Result<Value> {
    let manifest = |key| store.content::<Manifest>(key).map(|manifest| manifest.entries);
    let (before, after) = (first.map(manifest).transpose()?.unwrap_or_default(), manifest(last)?);
    let (mut changed, mut same, mut more) = (Vec::new(), Vec::new(), 0);
    for path in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
        let entries =
            [&before, &after].map(|all| all.get(path).filter(|it| **it != FileEntry::Folder));
        let (list, change) = match entries {
            [None, None] => continue,
            [None, _] => (&mut changed, "added"),
            [_, None] => (&mut changed, "removed"),
            [old, new] if old == new => (&mut same, "same"),
            _ => (&mut changed, "changed"),
        };
        if list.len() == MOST_NAMES {
            more += 1;
            continue;
        }
        let mut diff = None;
        if change != "same"
            && list.len() < MOST_DIFFS
            && let Some((old, new)) = text(store, entries[0])?.zip(text(store, entries[1])?)
        {
            let lines = TextDiff::configure().timeout(DIFF_TIME).diff_lines(&old, &new);
            clip(diff.insert(lines.unified_diff().missing_newline_hint(false).to_string()), most);
        }
        list.push(json!({"path": path, "change": change, "diff": diff}));
    }
    changed.append(&mut same);
    Ok(json!({"files": changed, "more": more}))
}

/// `None` for a file that is not text, or too large to compare.
fn text(store: &Store, entry: Option<&FileEntry<Key>>) -> Result<Option<String>> {
    Ok(match entry {
        Some(FileEntry::File { content, .. }) => {
            let bytes = Some(store.content_bytes(*content)?);
            let bytes = bytes.filter(|bytes| bytes.len() <= LARGEST_FILE && !bytes.contains(&0));
            bytes.and_then(|bytes| String::from_utf8(bytes).ok())
        }
        Some(FileEntry::Symlink(target)) => Some(format!("a link to {target}\n")),
        _ => Some(String::new()),
    })
}
