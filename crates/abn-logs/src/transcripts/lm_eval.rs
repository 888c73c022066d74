use abn_core::Reply;
use serde_json::Value;

use super::{Logged, items, opening, words};

/// What a filter gives where it finds no answer.
const UNREAD: &str = "[invalid]";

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
        let (mut choices, mut likelihoods) = (Vec::new(), Vec::new());
        for (request, responses) in requests.iter().zip(items(&line["resps"])) {
            for response in items(responses) {
                match response.get(0) {
                    Some(likelihood) => {
                        let (choice, likelihood) =
                            (words(&argument(request, 1)), words(likelihood));
                        choices.push(format!("{}: log-likelihood {likelihood}", choice.trim()));
                        likelihoods.push((likelihood.parse().ok(), choice.trim().chars().count()));
                    }
                    None => logged.reply(Reply { text: words(response), ..Reply::default() }),
                }
            }
        }
        if !choices.is_empty() {
            logged.reply(Reply { text: choices.join("\n"), ..Reply::default() });
            let chosen = chosen(&likelihoods, items(&line["metrics"]));
            logged.answer(chosen.map(|place| place.to_string()).unwrap_or_default());
        }
    }
    let read = line["filtered_resps"][0].as_str();
    let is_filtered = line["filter"].as_str().is_some_and(|filter| filter != "none");
    if let Some(read) = read.filter(|read| is_filtered && *read != UNREAD) {
        match &mut logged.grade().answer {
            // Which filter gives the score is not known here.
            Some(other) if other.text != read => other.text.clear(),
            _ => logged.answer(read.into()),
        }
    }
    for metric in items(&line["metrics"]).iter().filter_map(Value::as_str) {
        let name = match line["filter"].as_str() {
            Some(filter) if filter != "none" => format!("{metric},{filter}"),
            _ => metric.to_owned(),
        };
        let score = line[metric].as_f64().or(line[metric].as_bool().map(f64::from));
        logged.note(&name, score, read.map_or(String::new(), |read| format!("It read: {read}")));
    }
}

/// From each choice's log likelihood and length, the place of the one that all the metrics pick.
fn chosen(choices: &[(Option<f64>, usize)], metrics: &[Value]) -> Option<usize> {
    let pick = |metric: &Value| {
        let merit = |&(likelihood, length): &(Option<f64>, usize)| match metric.as_str()? {
            "acc" => likelihood,
            "acc_norm" => Some(likelihood? / length as f64),
            _ => None,
        };
        let merits = choices.iter().map(merit).collect::<Option<Vec<_>>>()?;
        (0..merits.len()).min_by(|a, b| merits[*b].total_cmp(&merits[*a]))
    };
    let mut picks = metrics.iter().map(pick);
    let first = picks.next().filter(|_| choices.len() > 1)?;
    first.filter(|_| picks.all(|pick| pick == first))
}
