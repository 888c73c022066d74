use std::fs::File;
use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::reader::RowIter;
use parquet::record::{Field, Row};

use super::clock::Clock;
use super::datum::SharedNames;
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
    let clock = guarded(|| Ok(Clock::of_rows(metadata.file_metadata())))?;
    let mut rows = RowIter::from_file_into(reader);
    let (mut position, mut converter) = (0, Converter::default());
    Ok(Box::new(std::iter::from_fn(move || {
        position += 1;
        let place = Place::Record(position);
        let record = guarded(|| rows.next().transpose()).transpose()?.and_then(|row| {
            converter.names.start_record();
            let fields = converter.map(row, &clock);
            if converter.bytes > max_bytes {
                Err(too_large())
            } else {
                Ok(Record { place, fields })
            }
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

#[derive(Default)]
struct Converter {
    names: SharedNames,
    /// Of all values so far. A dictionary or a run can repeat one value in every row, so the size
    /// that the file declares is not enough.
    bytes: u64,
}

impl Converter {
    fn map(&mut self, row: Row, clock: &Clock) -> Datum {
        // Collecting would keep the library's list, which is far larger.
        let mut fields = Vec::with_capacity(row.len());
        for (place, (name, field)) in row.into_columns().into_iter().enumerate() {
            fields.push((self.names.share(&name), self.datum(field, clock.of_field(place))));
        }
        Datum::Map(fields)
    }

    fn datum(&mut self, field: Field, clock: &Clock) -> Datum {
        let field = clock.read(field);
        let datum = match field {
            Field::Null => Datum::Null,
            Field::Bool(value) => Datum::Bool(value),
            Field::Str(text) => Datum::Text(text),
            Field::Bytes(data) => Datum::Bytes(data.data().to_vec()),
            Field::Group(row) => self.map(row, clock),
            Field::ListInternal(list) => Datum::List(
                list.elements().iter().map(|item| self.datum(item.clone(), clock)).collect(),
            ),
            Field::MapInternal(map) => {
                let entry = |(key, value): &(Field, Field)| {
                    let key = self.datum(key.clone(), &Clock::None);
                    (key.text().unwrap_or_default().into(), self.datum(value.clone(), clock))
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
        let length = match &datum {
            Datum::Bytes(data) => data.len(),
            other => other.text().map_or(0, str::len),
        };
        // Even a null takes room.
        self.bytes += length.max(8) as u64;
        datum
    }
}
