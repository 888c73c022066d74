use abn_race::{Policy, Trace};
use serde_json::{Value, json};

use super::Account;
use crate::chapter::Chapter;
use crate::text::plain;

/// With a chart of `traces`, which `subject` describes. A race ends at wealth `goal`.
pub fn chapter(
    account: &Account,
    subject: &str,
    traces: &[Trace],
    goal: f64,
    is_priced: bool,
) -> Chapter {
    let line = |Trace { policy, points }: &Trace| {
        let label = match policy {
            Policy::CostAware | Policy::Uniform => "",
            Policy::CheapestFirst => " (assumes that cheap tasks are typical)",
            Policy::Oracle => " (a bound that nobody can reach)",
        };
        let (hue, dashed) = (*policy as usize, *policy == Policy::Oracle);
        json!({"name": format!("{policy}{label}"), "hue": hue, "dashed": dashed, "points": points})
    };
    let note = "Evidence is for whichever verdict is nearest, right or wrong. The further left a line reaches the top, the less its verdict cost.";
    let evidence = json!({
        "note": plain(&format!("{subject} {note}")),
        "unit": if is_priced { "usd" } else { "trials" },
        "goal": goal,
        "lines": Value::from_iter(traces.iter().map(line)),
    });
    Chapter {
        title: "Race",
        headline: plain(&account.headline),
        evidence: Some(evidence),
        figures: account.text().split_once("\n\n").map_or("", |(_, rest)| rest).into(),
        ..Chapter::default()
    }
}
