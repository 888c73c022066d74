use abn_race::{Policy, Trace};
use serde_json::{Value, json};

use super::Account;
use crate::html::frame;
use crate::text::plain;

const MODULES: [&str; 5] = [
    include_str!("../../web/dom.js"),
    include_str!("../../web/scale.js"),
    include_str!("../../web/sheet.js"),
    include_str!("../../web/figure.js"),
    include_str!("../../web/race.js"),
];

/// One HTML file with a chart of `traces`, which `subject` describes. A race ends at wealth `goal`.
pub fn page(
    account: &Account,
    subject: &str,
    traces: &[Trace],
    goal: f64,
    is_priced: bool,
) -> String {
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
    let view = json!({
        "headline": plain(&account.headline),
        "text": account.text().split_once("\n\n").map(|(_, rest)| rest),
        "note": plain(&format!("{subject} {note}")),
        "unit": if is_priced { "usd" } else { "trials" },
        "goal": goal,
        "lines": Value::from_iter(traces.iter().map(line)),
    });
    frame("Race", &account.text(), &view, &MODULES)
}
