use serde_json::Value;

const HIDDEN: &str = "[redacted]";

/// Hides the value of each of `fields`, in any case and at any depth, even in JSON that a string
/// holds, as a tool's arguments and results do.
pub fn redact(value: &mut Value, fields: &[String]) {
    match value {
        Value::Object(keys) => {
            for (key, value) in keys {
                match fields.iter().any(|field| field.to_lowercase() == key.to_lowercase()) {
                    true => *value = HIDDEN.into(),
                    false => redact(value, fields),
                }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| redact(item, fields)),
        Value::String(text) => match serde_json::from_str(text) {
            Ok(mut inner @ (Value::Object(_) | Value::Array(_))) => {
                redact(&mut inner, fields);
                *text = inner.to_string();
            }
            // In JSON that is cut short or set in prose, nothing shows where the value ends.
            _ if fields.iter().any(|field| quotes(text, field)) => *text = HIDDEN.into(),
            _ => {}
        },
        _ => {}
    }
}

fn quotes(text: &str, field: &str) -> bool {
    let (text, field) = (text.to_lowercase(), field.to_lowercase());
    ["\"", "'", "\\\""].iter().any(|mark| text.contains(&format!("{mark}{field}{mark}")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_field_is_hidden_wherever_it_is() {
        let mut body = json!([
            {"Email": "secret", "deep": [{"email": {"a": "secret"}}], "kept": "an email"},
            r#"{"email": "secret", "kept": 1}"#,
            r#"Here: {"email": "secret"#,
            "{'email': 'secret'}",
        ]);
        redact(&mut body, &["email".into()]);
        assert!(!body.to_string().contains("secret"), "{body}");
        assert_eq!(body[0]["kept"], "an email");
        assert_eq!(body[1], r#"{"email":"[redacted]","kept":1}"#);
    }
}
