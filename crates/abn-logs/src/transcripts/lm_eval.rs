use abn_core::Reply;
use serde_json::Value;

use super::{Logged, items, opening, words};

/// Adds one of a document's lines. They repeat its requests, and differ in their filter.
pub fn add(logged: &mut Logged, line: &Value) {
    if logged.transcript.messages.is_empty() {
        // Old versions write the requests, and each one's arguments, as lists.
        let requests: Vec<&Value> = match &line["arguments"] {
            Value::Object(requests) => requests.values().collect(),
            list => items(list).iter().collect(),
        };
        let argument = |request: &Value, place: usize| {
            request.get(format!("arg_{place}")).unwrap_or(&request[place]).clone()
        };
        let prompt = requests.first().map(|first| argument(first, 0)).unwrap_or_default();
        // A chat is wrapped in a list of one.
        logged.transcript.messages = opening(&words(prompt.get(0).unwrap_or(&prompt)));
        logged.target = Some(words(&line["target"]));
        let mut choices = Vec::new();
        for (request, responses) in requests.iter().zip(items(&line["resps"])) {
            for response in items(responses) {
                match response.get(0) {
                    Some(likelihood) => choices.push(format!(
                        "{}: log-likelihood {}",
                        words(&argument(request, 1)).trim(),
                        words(likelihood)
                    )),
                    None => logged.reply(Reply { text: words(response), ..Reply::default() }),
                }
            }
        }
        if !choices.is_empty() {
            logged.reply(Reply { text: choices.join("\n"), ..Reply::default() });
        }
    }
    let read = line["filtered_resps"][0].as_str();
    for metric in items(&line["metrics"]).iter().filter_map(Value::as_str) {
        let name = match line["filter"].as_str() {
            Some(filter) if filter != "none" => format!("{metric},{filter}"),
            _ => metric.to_owned(),
        };
        let score = line[metric].as_f64().or(line[metric].as_bool().map(f64::from));
        logged.note(&name, score, read.map_or(String::new(), |read| format!("It read: {read}")));
    }
}
