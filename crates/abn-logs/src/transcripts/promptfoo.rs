use abn_core::{Event, Reply, Usage, Usd};
use serde_json::Value;

use super::{Logged, duration, items, opening, words};

pub fn read(line: &Value) -> Logged {
    let mut logged = Logged::default();
    logged.transcript.messages = opening(&words(&line["prompt"]["raw"]));
    let (response, grading) = (&line["response"], &line["gradingResult"]);
    if response["output"].is_null() {
        let error = words(response.get("error").unwrap_or(&line["error"]));
        logged.transcript.events.push(Event::Failure(error));
    } else {
        let (tokens, is_live) = (&response["tokenUsage"], response["cached"] != true);
        let counts = tokens["prompt"].as_u64().zip(tokens["completion"].as_u64());
        logged.reply(Reply {
            text: words(&response["output"]),
            usage: counts.filter(|_| is_live).map(|(input, output)| Usage::plain(input, output)),
            billed: response["cost"]
                .as_f64()
                .filter(|cost| *cost > 0.0)
                .and_then(Usd::from_dollars),
            time: duration(line["latencyMs"].as_f64().filter(|_| is_live).map(|time| time / 1e3)),
            ..Reply::default()
        });
    }
    let results = match items(&grading["componentResults"]) {
        [] if grading.is_object() => std::slice::from_ref(grading),
        parts => parts,
    };
    for result in results {
        let assertion = &result["assertion"];
        let reason = match words(&assertion["value"]) {
            asked if asked.is_empty() => words(&result["reason"]),
            asked => format!("{}\nAsserted: {asked}", words(&result["reason"])),
        };
        let name = assertion["type"].as_str().unwrap_or("assertions");
        logged.note(name, result["score"].as_f64(), reason);
        // An assertion has a threshold of its own.
        if let Some(finding) = logged.grade().findings.last_mut() {
            finding.passed = result["pass"] == true;
        }
    }
    logged
}
