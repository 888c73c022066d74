//! A table of text, for people to fill in.

use std::io::{self, Write};

use serde_json::Value;

use crate::sheet::{Format, Kind, Out, Sheet};

pub fn texts(
    format: Format,
    mut out: Out,
    header: &[&str],
    rows: impl IntoIterator<Item = Vec<String>>,
) -> io::Result<u64> {
    if format == Format::Csv {
        // Without this mark, Excel takes UTF-8 for the local code page.
        out.write_all("\u{feff}".as_bytes())?;
    }
    let columns = header.iter().map(|name| ((*name).to_owned(), Kind::Text));
    let mut sheet = Sheet::new(format, out, columns.collect())?;
    for row in rows {
        sheet.add(&Vec::from_iter(row.into_iter().map(Value::from)))?;
    }
    sheet.finish()
}
