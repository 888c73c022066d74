//! The JSON in a text, which may have prose around it.

use serde_json::{Deserializer, Value};

/// Prose that is full of brackets must not take quadratic time.
const MOST_TRIES: usize = 64;

#[derive(Clone)]
pub struct Document<'a> {
    before: &'a str,
    pub json: Value,
    after: &'a str,
    is_indented: bool,
}

impl<'a> Document<'a> {
    /// The first object that has fields, or list that has such objects.
    pub fn find(text: &'a str) -> Option<Self> {
        let has_fields = |value: &Value| value.as_object().is_some_and(|it| !it.is_empty());
        text.match_indices(['{', '[']).take(MOST_TRIES).find_map(|(start, _)| {
            let mut values = Deserializer::from_str(&text[start..]).into_iter::<Value>();
            let json = values.next()?.ok()?;
            let (written, after) = text[start..].split_at(values.byte_offset());
            (has_fields(&json) || json.as_array()?.iter().any(has_fields)).then(|| Self {
                before: &text[..start],
                json,
                after,
                is_indented: written.contains('\n'),
            })
        })
    }

    /// Whether the text is nothing else, so that a program may be parsing it.
    pub fn is_whole(&self) -> bool {
        self.before.trim().is_empty() && self.after.trim().is_empty()
    }

    pub fn text(&self) -> String {
        let Self { before, json, after, is_indented } = self;
        if *is_indented {
            format!("{before}{json:#}{after}")
        } else {
            format!("{before}{json}{after}")
        }
    }
}

/// Whether two texts differ only in space at the ends or, as JSON, in layout.
pub fn is_same(one: &str, other: &str) -> bool {
    let json = |text| serde_json::from_str::<Value>(text).ok();
    one.trim() == other.trim() || json(one).is_some_and(|one| Some(one) == json(other))
}
