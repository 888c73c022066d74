//! Tells a file's format from its content, and finds the logs in a folder.

use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserializer;
use serde::de::{self, IgnoredAny, MapAccess, Visitor};

use crate::{Result, atif, harbor, json, lm_eval, unreadable};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Format {
    Inspect,
    LmEval,
    Promptfoo,
    Harbor,
    Atif,
    Table,
}

/// Top-level keys that, together, only one tool writes.
const SIGNS: [(&[&str], Format); 11] = [
    (&["version", "status", "eval"], Format::Inspect),
    (&["results", "configs"], Format::LmEval),
    (&["doc_id", "filtered_resps"], Format::LmEval),
    (&["evalId"], Format::Promptfoo),
    (&["results", "shareableUrl"], Format::Promptfoo),
    (&["version", "results", "stats"], Format::Promptfoo),
    (&["promptIdx", "testIdx"], Format::Promptfoo),
    (&["task_name", "trial_name", "agent_info"], Format::Harbor),
    (&["n_total_trials", "stats"], Format::Harbor),
    (&["schema_version", "agent", "steps"], Format::Atif),
    (&["session_id", "agent", "steps"], Format::Atif),
];

const ENDINGS: [&str; 7] = ["eval", "json", "jsonl", "ndjson", "csv", "tsv", "parquet"];

/// A file's name without its folder, and the ending that names its format.
fn split(path: &Path) -> (String, Option<&'static str>) {
    let name = path.file_name().unwrap_or(path.as_os_str());
    let name = name.to_string_lossy();
    let (start, end) = (name.trim_end_matches(".gz").rsplit_once('.')).unwrap_or_default();
    match ENDINGS.iter().find(|known| known.eq_ignore_ascii_case(end)) {
        Some(ending) => (start.to_owned(), Some(ending)),
        None => (name.into_owned(), None),
    }
}

/// `results` for `data/results.csv.gz`.
pub fn stem(path: impl AsRef<Path>) -> String {
    split(path.as_ref()).0
}

pub(crate) fn ending(path: &Path) -> Option<&'static str> {
    split(path).1
}

/// Whatever is no tool's log is taken for a table.
pub(crate) fn format(path: &Path) -> Result<Format> {
    let mut format = Format::Table;
    match ending(path) {
        Some("eval") => format = Format::Inspect,
        Some("json" | "jsonl" | "ndjson") => {
            let mut json = serde_json::Deserializer::from_reader(json::open(path)?);
            // An error is how the visitor stops early. A real one shows when the file is read.
            let _ = json.deserialize_map(Keys(&mut format));
        }
        _ => {}
    }
    Ok(format)
}

struct Keys<'a>(&'a mut Format);

impl<'de> Visitor<'de> for Keys<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let mut seen = [0; SIGNS.len()];
        while let Some(key) = map.next_key::<String>()? {
            for ((keys, format), seen) in SIGNS.iter().zip(&mut seen) {
                *seen += usize::from(keys.contains(&key.as_str()));
                if *seen == keys.len() {
                    *self.0 = *format;
                    return Err(de::Error::custom("found"));
                }
            }
            map.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }
}

pub(crate) fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// What a folder holds that is not hidden, in order.
pub(crate) fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    // The parent of a bare file name is the empty path.
    for entry in fs::read_dir(folder.join(".")).map_err(|error| unreadable(folder, error))? {
        let entry = entry.map_err(|error| unreadable(folder, error))?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") {
            paths.push(folder.join(entry.file_name()));
        }
    }
    paths.sort();
    Ok(paths)
}

/// A link such as `latest` would have a folder read twice, or for ever.
pub(crate) fn is_real_folder(path: &Path) -> bool {
    path.is_dir() && !path.is_symlink()
}

/// The files that hold part of the same log as `path`.
pub(crate) fn parts(path: &Path, format: Format) -> Result<Vec<PathBuf>> {
    match format {
        Format::LmEval => lm_eval::parts(path),
        Format::Atif => atif::parts(path),
        Format::Harbor if harbor::is_job_file(path)? => files(parent(path)),
        _ => Ok(Vec::new()),
    }
}

/// Every file of a source: all of a folder but what is hidden, or a file and the rest of its log.
pub fn files(source: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    if source.join(".").is_dir() {
        for entry in entries(source)? {
            if is_real_folder(&entry) {
                found.extend(files(&entry)?);
            } else if entry.is_file() {
                found.push(entry);
            }
        }
    } else {
        found = parts(source, format(source)?)?;
        found.push(source.to_owned());
        found.sort();
        found.dedup();
    }
    Ok(found)
}
