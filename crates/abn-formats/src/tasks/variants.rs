//! Rows that were made from another row, their twin.

use abn_core::{Problem, TaskFile, Variant};

use super::maker::label;
use super::mapping::Names;
use crate::error::{Flaw, quote};
use crate::records::{Datum, same_name};

/// Which fields describe a variant. Without `of`, the others mean something else.
#[derive(Default)]
pub struct Variants {
    of: Option<String>,
    kind: Option<String>,
    length: Option<String>,
}

impl Variants {
    pub fn new(file: &TaskFile, names: &Names) -> Result<Self, Problem> {
        let fields = &file.fields;
        let Some(of) = names.text("variant_of", &fields.variant_of)? else {
            return Ok(Self::default());
        };
        Ok(Self {
            of: Some(of),
            kind: names.at_most_one("variant", &fields.variant)?,
            length: names.at_most_one("variant_length", &fields.variant_length)?,
        })
    }

    pub fn are_possible(&self) -> bool {
        self.of.is_some()
    }

    /// Whether only variants have a value in `field`.
    pub fn own(&self, field: &str) -> bool {
        [&self.of, &self.kind, &self.length].into_iter().flatten().any(|own| same_name(own, field))
    }

    /// The twin's id, as the file writes it.
    pub fn twin(&self, row: &Datum) -> Result<Option<String>, Flaw> {
        label(row, &self.of)
    }

    pub fn read(&self, row: &Datum, id: &str, prefix: &str) -> Result<Option<Box<Variant>>, Flaw> {
        let Some(of) = self.twin(row)?.map(|twin| format!("{prefix}{twin}")) else {
            return Ok(None);
        };
        if of == id {
            let fix = "give its twin's id, or leave `variant_of` blank";
            return Err(Flaw::new("this task is a variant of itself", fix));
        }
        let kind = label(row, &self.kind)?.ok_or_else(|| {
            let fix = "add `variant`, such as `reworded`, or ignore twins with `fields: {variant_of: []}`";
            Flaw::new("nothing says what kind of variant this is", fix)
        })?;
        let tokens = |text: String| {
            // A column with blanks comes out of pandas as `4000.0`.
            text.strip_suffix(".0").unwrap_or(&text).parse().map_err(|_| {
                let cause = format!("{} is not a number of tokens", quote(&text));
                Flaw::new(cause, "give a plain whole number, or leave it blank")
            })
        };
        let length = label(row, &self.length)?.map(tokens).transpose()?;
        Ok(Some(Box::new(Variant { of, kind, length })))
    }
}
