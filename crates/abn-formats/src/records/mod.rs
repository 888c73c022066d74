//! Reads a file of records, whatever its format. It knows nothing of what they mean.
//!
//! JSONL, tables and Parquet are streamed, in memory that does not grow with the file.

mod clock;
pub(crate) mod date;
mod datum;
mod formula;
mod gzip;
mod json;
mod lines;
mod number;
mod parquet;
mod table;

use std::path::{Path, PathBuf};

pub use date::date;
pub use datum::{Datum, same_name};
pub use formula::{marked_as_text, unmarked};
pub use gzip::unpacked;
pub(crate) use lines::Lines;
pub use number::{Spelling, says_unknown, time_unit, truth, with_decimal_point};

use crate::error::{Error, Flaw, Place, quote_all};
use crate::yaml::{self, Kind, Node};

/// The longest line, or row of a table.
const MAX_LINE: usize = 64 << 20;
/// The deepest nesting of lists and mappings.
pub(crate) const MAX_DEPTH: usize = 64;
/// The largest JSON or YAML file, as these are held in memory.
const MAX_DOCUMENT: u64 = 256 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub place: Place,
    /// Always a [`Datum::Map`]. The cells of a table are all text.
    pub fields: Datum,
}

#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    /// Column names by which to tell a table's header from a title or from data. If no early row
    /// has one, the table has no header, and its columns are named `1`, `2` and so on.
    pub known_names: &'a [&'a str],
    /// Names the columns of a table that has no header.
    pub columns: &'a [String],
    /// The largest file, once decompressed.
    pub max_bytes: u64,
}

/// How a CSV or TSV file turned out to be laid out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Layout {
    pub delimiter: u8,
    /// Whether a header or [`Options::columns`] named the columns.
    pub is_named: bool,
}

type Stream = Box<dyn Iterator<Item = Result<Record, Flaw>>>;

/// The records of a file. It ends after the first error.
pub struct Records {
    path: PathBuf,
    stream: Stream,
    layout: Option<Layout>,
}

impl Records {
    /// Takes the format from the file's extension, before any `.gz`.
    pub fn open(path: &Path, options: Options<'_>) -> Result<Self, Error> {
        let (stream, layout) = open(path, options).map_err(|flaw| flaw.of(path))?;
        Ok(Self { path: path.to_owned(), stream, layout })
    }

    /// `None` unless the file is a table of text.
    pub fn layout(&self) -> Option<Layout> {
        self.layout
    }
}

impl Iterator for Records {
    type Item = Result<Record, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.stream.next()?.map_err(|flaw| {
            self.stream = Box::new(std::iter::empty());
            flaw.of(&self.path)
        }))
    }
}

/// A whole file as text, unless it has more than `max_bytes`.
pub fn text(path: &Path, max_bytes: u64) -> Result<String, Error> {
    Lines::open(path, max_bytes).and_then(Lines::into_text).map_err(|flaw| flaw.of(path))
}

fn open(path: &Path, options: Options<'_>) -> Result<(Stream, Option<Layout>), Flaw> {
    let name = path.to_string_lossy().to_lowercase();
    let extension = name.trim_end_matches(".gz").rsplit('.').next();
    let lines = || Lines::open(path, options.max_bytes);
    let document = || Lines::open(path, options.max_bytes.min(MAX_DOCUMENT))?.into_text();
    let stream = match extension.unwrap_or_default() {
        "jsonl" | "ndjson" => json::lines(lines()?),
        "json" => json::document(document()?)?,
        "yaml" | "yml" => yaml_records(&document()?)?,
        "parquet" => parquet::rows(path, options.max_bytes)?,
        kind @ ("csv" | "tsv" | "txt") => {
            let table =
                table::Table::new(lines()?, if kind == "csv" { b',' } else { b'\t' }, options)?;
            let layout = table.layout;
            return Ok((Box::new(table), Some(layout)));
        }
        _ => {
            let fix =
                "save it as .jsonl, .json, .csv, .tsv, .yaml or .parquet, with or without .gz";
            return Err(Flaw::new("the file's name does not end in a known format", fix));
        }
    };
    Ok((stream, None))
}

fn yaml_records(text: &str) -> Result<Stream, Flaw> {
    let mut documents = yaml::parse(text)?;
    if let [Node { kind: Kind::Map(entries), .. }] = &documents[..] {
        let is_map = |node: &Node| matches!(node.kind, Kind::Map(_));
        let lists = entries.iter().filter(
            |(_, node)| matches!(&node.kind, Kind::List(items) if items.first().is_none_or(is_map)),
        );
        if let Some(list) = only_list(lists.map(|(key, node)| (&**key, node)).collect())? {
            documents = vec![list.clone()];
        }
    }
    let nodes = documents.into_iter().flat_map(|node| match node.kind {
        Kind::List(items) => items,
        _ => vec![node],
    });
    Ok(Box::new(nodes.map(|node| record(Place::Line(node.line), node.into_datum()))))
}

/// Picks the records out of a mapping that wraps them. With no list, the mapping is itself a record.
fn only_list<T>(mut lists: Vec<(&str, T)>) -> Result<Option<T>, Flaw> {
    if lists.len() > 1 {
        let names: Vec<_> = lists.iter().map(|(name, _)| name).collect();
        let cause = format!("the file holds several lists of records: {}", quote_all(&names));
        return Err(Flaw::new(cause, "save the one that you want as a file of its own"));
    }
    Ok(lists.pop().map(|(_, list)| list))
}

fn record(place: Place, fields: Datum) -> Result<Record, Flaw> {
    match fields {
        Datum::Map(_) => Ok(Record { place, fields }),
        _ => {
            let cause =
                format!("this is {}, where a record with named fields should be", fields.kind());
            let fix = r#"write each record like {"name": "value"}; a file that is one JSON list must end in .json"#;
            Err(Flaw::new(cause, fix).at(place))
        }
    }
}

pub(crate) fn too_deep() -> Flaw {
    Flaw::new(format!("values are nested past the limit of {MAX_DEPTH} levels"), "flatten them")
}

pub(crate) fn too_large(what: &str, limit: u64) -> Flaw {
    Flaw::new(
        format!("{what} is larger than the limit of {} MiB", limit >> 20),
        "split it, or leave out what is not needed",
    )
}
