use std::fs::File;
use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::reader::RowIter;
use parquet::record::{Field, Row};

use super::lines::{decompressed, unreadable};
use super::{Datum, MAX_DEPTH, Record, Stream, too_deep, too_large};
use crate::error::{Flaw, Place};

pub fn rows(path: &Path, max_bytes: u64) -> Result<Stream, Flaw> {
    let too_large = move || too_large("the decompressed file", max_bytes);
    let reader: Box<dyn FileReader> = match decompressed(path, max_bytes)? {
        // Parquet is read from its end, which a gzip stream cannot seek to.
        (stream, true) => {
            let mut bytes = Vec::new();
            stream.take(max_bytes.saturating_add(1)).read_to_end(&mut bytes).map_err(unreadable)?;
            if bytes.len() as u64 > max_bytes {
                return Err(too_large());
            }
            Box::new(guarded(|| SerializedFileReader::new(bytes::Bytes::from(bytes)))?)
        }
        (_, false) => {
            let file = File::open(path).map_err(unreadable)?;
            Box::new(guarded(|| SerializedFileReader::new(file))?)
        }
    };
    let metadata = reader.metadata();
    let declared = metadata.row_groups().iter().map(|group| group.total_byte_size() as u64);
    if declared.fold(0, u64::saturating_add) > max_bytes {
        return Err(too_large());
    }
    let columns = metadata.file_metadata().schema_descr().columns();
    if columns.iter().any(|column| column.path().parts().len() > MAX_DEPTH) {
        return Err(too_deep());
    }
    let mut rows = RowIter::from_file_into(reader);
    // A dictionary can repeat one large value in every row, so the declared size is not enough.
    let (mut position, mut bytes) = (0, 0);
    Ok(Box::new(std::iter::from_fn(move || {
        position += 1;
        let place = Place::Record(position);
        let record = guarded(|| rows.next().transpose()).transpose()?.and_then(|row| {
            let fields = map(row, &mut bytes);
            if bytes > max_bytes { Err(too_large()) } else { Ok(Record { place, fields }) }
        });
        Some(record.map_err(|flaw| flaw.at(place)))
    })))
}

/// The library panics on types that it lacks and on some damaged files.
fn guarded<T>(read: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T, Flaw> {
    let reason = match catch_unwind(AssertUnwindSafe(read)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => error.to_string().replace("Parquet error: ", ""),
        Err(_) => "it is damaged, or has a type of column that is not supported".to_owned(),
    };
    let fix = "check that it was downloaded whole, or write it again with Snappy, Zstandard or gzip compression";
    Err(Flaw::new(format!("the file cannot be read as Parquet: {reason}"), fix))
}

fn map(row: Row, bytes: &mut u64) -> Datum {
    let columns = row.into_columns().into_iter();
    Datum::Map(columns.map(|(name, field)| (name.into(), datum(field, bytes))).collect())
}

fn datum(field: Field, bytes: &mut u64) -> Datum {
    let datum = match field {
        Field::Null => Datum::Null,
        Field::Bool(value) => Datum::Bool(value),
        Field::Str(text) => Datum::Text(text),
        Field::Bytes(data) => Datum::Bytes(data.data().to_vec()),
        Field::Group(row) => map(row, bytes),
        Field::ListInternal(list) => {
            Datum::List(list.elements().iter().map(|item| datum(item.clone(), bytes)).collect())
        }
        Field::MapInternal(map) => {
            let entry = |(key, value): &(Field, Field)| {
                (
                    datum(key.clone(), bytes).text().unwrap_or_default().into(),
                    datum(value.clone(), bytes),
                )
            };
            Datum::Map(map.entries().iter().map(entry).collect())
        }
        // pandas writes a missing number as NaN.
        Field::Float(value) if value.is_nan() => Datum::Null,
        Field::Double(value) if value.is_nan() => Datum::Null,
        Field::Float(value) => Datum::Number(value.to_string()),
        Field::Double(value) => Datum::Number(value.to_string()),
        Field::Date(_)
        | Field::TimeMillis(_)
        | Field::TimeMicros(_)
        | Field::TimestampMillis(_)
        | Field::TimestampMicros(_) => Datum::Text(field.to_string()),
        // A decimal with no fraction is printed with a point at its end.
        number => Datum::Number(number.to_string().trim_end_matches('.').to_owned()),
    };
    *bytes += match &datum {
        Datum::Bytes(data) => data.len(),
        other => other.text().map_or(1, str::len),
    } as u64;
    datum
}
