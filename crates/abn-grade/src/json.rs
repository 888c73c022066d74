//! The JSON value in a reply.

use serde_json::Value;

use crate::Span;
use crate::text::{self, ends_with_any, span_of};

/// The whole text if it is JSON. Otherwise the last value in a code fence or marked as the
/// answer, or else the last in the prose.
pub fn find(text: &str) -> Option<(Value, Span)> {
    let parse = |part: &str| {
        let value = serde_json::from_str(part).ok()?;
        Some((canonical(value), span_of(text, part)))
    };
    let embedded = || {
        candidates(text).filter_map(parse).max_by_key(|(value, span)| {
            let before = &text[..span.start];
            let lead = before.trim_end_matches([' ', '\t', '\r', '\n', '*', ':']);
            let marked = ends_with_any(lead, &["```json", "answer", "answer is"])
                || lead.ends_with("```") && text[span.end..].trim_start().starts_with("```");
            // A list within a line may be a citation, like [1].
            (marked, value.is_object() || before.ends_with('\n'))
        })
    };
    let scalar = || {
        let fenced = text.trim().strip_prefix("```json")?.strip_suffix("```")?;
        parse(fenced.trim())
    };
    parse(text.trim())
        .or_else(embedded)
        .or_else(scalar)
        .or_else(|| parse(text::find(text)).filter(|_| !text.contains('{')))
}

/// With keys in order, and `1.0` as `1`.
pub fn canonical(mut value: Value) -> Value {
    fn tidy(value: &mut Value) {
        match value {
            Value::Number(number) => {
                let float = number.as_f64().filter(|_| number.is_f64());
                if let Some(whole) = float.filter(|x| x.fract() == 0.0 && x.abs() < 2f64.powi(63)) {
                    *number = (whole as i64).into();
                }
            }
            Value::Array(items) => items.iter_mut().for_each(tidy),
            Value::Object(fields) => {
                fields.sort_keys();
                fields.values_mut().for_each(tidy);
            }
            _ => {}
        }
    }
    tidy(&mut value);
    value
}

/// The outermost bracketed stretches. A sound part of a broken value is not an answer.
fn candidates(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = &rest[rest.find(['{', '['])?..];
        let candidate;
        (candidate, rest) = rest.split_at(extent(rest.as_bytes()));
        Some(candidate)
    })
}

/// Up to the matching bracket or, if that is missing, to where prose plainly resumes.
fn extent(bytes: &[u8]) -> usize {
    let (mut depth, mut quoted, mut escaped) = (0, false, false);
    for (at, &byte) in bytes.iter().enumerate() {
        let resumes = |next: &u8| next.is_ascii_uppercase() || *next == b'`';
        match byte {
            b'\n' if bytes.get(at + 1).is_some_and(resumes) => return at,
            b'\n' => quoted = false,
            b'"' if !escaped => quoted = !quoted,
            _ if quoted => {}
            b')' => return at,
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth == 1 => return at + 1,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        escaped = byte == b'\\' && !escaped;
    }
    bytes.len()
}
