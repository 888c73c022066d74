//! How a shadow's reply departs from the primary's. No model judges it.

use std::collections::HashSet;

use abn_core::{Reply, Stop};
use serde_json::Value;

/// The first way in which they differ, or `None` if they agree.
pub fn difference(primary: &Reply, shadow: &Reply) -> Option<&'static str> {
    let calls = |reply: &Reply| {
        let calls = reply.tool_calls.iter().map(|call| (call.name.clone(), form(&call.arguments)));
        let mut calls = Vec::from_iter(calls);
        calls.sort();
        calls.into_iter().unzip::<_, _, Vec<_>, Vec<_>>()
    };
    let ((tools, arguments), (other_tools, other_arguments)) = (calls(primary), calls(shadow));
    match (primary.stop, shadow.stop) {
        (Stop::Refused, Stop::Refused) => None,
        (Stop::Refused, _) | (_, Stop::Refused) => Some("refusal"),
        (_, Stop::Crashed) => Some("crash"),
        (one, other) if one != other => Some("limit"),
        _ if tools != other_tools => Some("tools"),
        _ if arguments != other_arguments => Some("arguments"),
        // What a model says on its way to a tool is not its answer.
        _ => (tools.is_empty() && form(&primary.text) != form(&shadow.text)).then_some("text"),
    }
}

/// One spelling for texts that differ only in space at the ends or, as JSON, in layout.
fn form(text: &str) -> String {
    match serde_json::from_str(text) {
        Ok(mut json @ (Value::Object(_) | Value::Array(_))) => {
            json.sort_all_objects();
            json.to_string()
        }
        _ => text.trim().to_owned(),
    }
}

/// Of the words in either text, the share that is in both.
pub fn word_overlap(one: &str, other: &str) -> Option<f64> {
    let [one, other] = [one, other].map(|text| {
        let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        words.map(str::to_lowercase).collect::<HashSet<_>>()
    });
    let all = one.union(&other).count();
    (all > 0).then(|| one.intersection(&other).count() as f64 / all as f64)
}

#[cfg(test)]
mod tests {
    use abn_core::ToolCall;

    use super::*;

    #[test]
    fn only_what_matters_differs() {
        let say = |text: &str| Reply { text: text.into(), ..Reply::default() };
        let stop = |stop, text| Reply { stop, ..say(text) };
        let call = |name: &str, arguments: &str| {
            let call = ToolCall { name: name.into(), arguments: arguments.into(), id: "1".into() };
            Reply { tool_calls: vec![call], ..say(arguments) }
        };
        for (primary, shadow, expected) in [
            (say("4"), say(" 4\n"), None),
            (say("4"), say("5"), Some("text")),
            (say(r#"{"a":1,"b":2}"#), say(r#"{ "b": 2, "a": 1 }"#), None),
            (call("pay", r#"{"a":1}"#), call("pay", r#"{"a": 1}"#), None),
            (call("pay", r#"{"a":1}"#), call("pay", r#"{"a":2}"#), Some("arguments")),
            (call("pay", "{}"), say("{}"), Some("tools")),
            (say("4"), stop(Stop::Length, "4"), Some("limit")),
            (say("No"), stop(Stop::Refused, "No"), Some("refusal")),
            (stop(Stop::Refused, "Sorry"), stop(Stop::Refused, "No"), None),
        ] {
            assert_eq!(difference(&primary, &shadow), expected, "{primary:?} {shadow:?}");
        }
        assert_eq!(word_overlap("The cat.", "the dog, the cat, a"), Some(0.5));
    }
}
