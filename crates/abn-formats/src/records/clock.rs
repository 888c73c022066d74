//! Finds the times in a Parquet file that the library gives as bare counts.

use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::file::metadata::FileMetaData;
use parquet::record::Field;
use parquet::schema::types::Type;
use polars_arrow_format::ipc::planus::{self, ReadAsRoot};
use polars_arrow_format::ipc::{self, FieldRef};

use super::Spelling;

/// That of a list or a mapping is its values'.
pub enum Clock {
    None,
    Nanoseconds,
    /// With so many to a second.
    Duration(f64),
    Fields(Vec<Clock>),
}

type Noted<'a> = Option<planus::Vector<'a, planus::Result<FieldRef<'a>>>>;

impl Clock {
    /// Parquet has no type for a duration, so only the note that Arrow's writers add tells of one.
    pub fn of_rows(file: &FileMetaData) -> Self {
        let note =
            file.key_value_metadata().into_iter().flatten().find(|it| it.key == "ARROW:schema");
        let note = note.and_then(|it| BASE64_STANDARD.decode(it.value.as_ref()?).ok());
        Self::of_struct(file.schema(), note.as_deref().and_then(columns))
    }

    fn of_struct(kind: &Type, noted: Noted<'_>) -> Self {
        let fields = kind.get_fields().iter().enumerate();
        Self::Fields(fields.map(|(place, kind)| Self::new(kind, nth(noted, place))).collect())
    }

    fn new(kind: &Type, noted: Option<FieldRef<'_>>) -> Self {
        let info = kind.get_basic_info();
        if kind.is_primitive() {
            return match info.logical_type_ref() {
                Some(LogicalType::Timestamp(time)) if time.unit == TimeUnit::NANOS => {
                    Self::Nanoseconds
                }
                _ => noted.and_then(per_second).map_or(Self::None, Self::Duration),
            };
        }
        let item = nth(children(noted), 0);
        match (info.converted_type(), kind.get_fields()) {
            (ConvertedType::LIST, [repeated]) => match fields(repeated) {
                [element] => Self::new(element, item),
                _ => Self::new(repeated, item),
            },
            (ConvertedType::MAP, [entry]) if let [_, value] = fields(entry) => {
                Self::new(value, nth(children(item), 1))
            }
            _ => Self::of_struct(kind, children(noted)),
        }
    }

    pub fn of_field(&self, place: usize) -> &Self {
        match self {
            Self::Fields(fields) => fields.get(place).unwrap_or(&Self::None),
            _ => &Self::None,
        }
    }

    pub fn read(&self, field: Field) -> Field {
        match (self, field) {
            (Self::Nanoseconds, Field::Long(count)) => {
                Field::TimestampMicros(count.div_euclid(1000))
            }
            // With its unit, so that no column of minutes takes it for its own.
            (Self::Duration(second), Field::Long(count)) => {
                let seconds = (count as f64 / second).to_string();
                // Beside decimal commas, `1.125` would be a thousand times more.
                let zero = if Spelling::of(&seconds) == Spelling::Ambiguous { "0" } else { "" };
                Field::Str(format!("{seconds}{zero} s"))
            }
            (_, field) => field,
        }
    }
}

fn fields(kind: &Type) -> &[parquet::schema::types::TypePtr] {
    if kind.is_group() { kind.get_fields() } else { &[] }
}

/// The note is an Arrow message, after a marker and a length of four bytes each.
fn columns(note: &[u8]) -> Noted<'_> {
    let message = ipc::MessageRef::read_as_root(note.get(8..)?).ok()?;
    let ipc::MessageHeaderRef::Schema(schema) = message.header().ok()?? else { return None };
    schema.fields().ok()?
}

fn children(field: Option<FieldRef<'_>>) -> Noted<'_> {
    field?.children().ok()?
}

fn nth(fields: Noted<'_>, place: usize) -> Option<FieldRef<'_>> {
    fields?.get(place)?.ok()
}

fn per_second(field: FieldRef<'_>) -> Option<f64> {
    let ipc::TypeRef::Duration(kind) = field.type_().ok()?? else { return None };
    Some(match kind.unit().ok()? {
        ipc::TimeUnit::Second => 1.0,
        ipc::TimeUnit::Millisecond => 1e3,
        ipc::TimeUnit::Microsecond => 1e6,
        ipc::TimeUnit::Nanosecond => 1e9,
    })
}
