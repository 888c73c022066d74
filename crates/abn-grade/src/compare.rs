//! Compares what an agent left or sent with what was expected.

use serde_json::Value;

/// Equality, but for the order of keys and the rounding of floats. Expected text also stands for
/// the JSON that it spells, as a table of tasks has no other types.
pub fn is_expected(found: &Value, expected: &Value) -> bool {
    match (found, expected) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64().zip(b.as_f64()).is_some_and(|(a, b)| (a - b).abs() <= 1e-14 * b.abs())
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_expected(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            let matches = |(key, a)| b.get(key).is_some_and(|b| is_expected(a, b));
            a.len() == b.len() && a.iter().all(matches)
        }
        (_, Value::String(text)) if !found.is_string() => serde_json::from_str(text)
            .is_ok_and(|spelt: Value| !spelt.is_string() && is_expected(found, &spelt)),
        _ => found == expected,
    }
}

/// The part of `value` at a path such as `orders.0.status`. An empty path is the whole.
pub(crate) fn part<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    if path.starts_with('/') {
        return value.pointer(path);
    }
    let steps = path.strip_prefix('$').unwrap_or(path).split(['.', '[', ']']);
    steps.filter(|step| !step.is_empty()).try_fold(value, |value, step| match value {
        Value::Array(items) => items.get(step.parse::<usize>().ok()?),
        _ => value.get(step),
    })
}

/// Short enough for a message.
pub fn shown(value: &Value) -> String {
    let text = value.to_string();
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}
