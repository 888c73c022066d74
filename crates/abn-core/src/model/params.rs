//! The parameters that a user adds to every request.

use serde_json::{Map, Value};

use super::credentials::names_credential;
use crate::{Model, Problem, Provider, Service};

/// Servers' spellings of the cap on output. abn takes them as `max_output_tokens`.
pub const CAPS: [&str; 6] = [
    "maxtokens",
    "maxcompletiontokens",
    "maxoutputtokens",
    "maxnewtokens",
    "npredict",
    "numpredict",
];

/// Keys, why they are refused, and what to do.
type Refusal = (&'static [&'static str], &'static str, &'static str);

#[rustfmt::skip]
const MISPLACED: [Refusal; 4] = [
    (&["model", "messages", "input", "contents", "prompt"],
        "is written by abn for each call", "remove it"),
    (&["stream"],
        "changes how the reply is read", "move it out of `params`, beside `name`"),
    (&["system", "instructions", "systeminstruction"],
        "would compete with the harness's system prompt", "move the text to `harness.system`"),
    (&["extrabody", "extraheaders"],
        "is an option of Python clients, which servers ignore", "write its keys directly under `params` or `headers`"),
];
#[rustfmt::skip]
const UNBOUNDED: [Refusal; 5] = [
    (&["n", "ncmpl", "bestof", "candidatecount"],
        "buys several replies in a call that counts as one attempt", "remove it, and use `grid.agents` or `grid.repeats`"),
    (&["tools", "functions", "websearchoptions", "searchparameters", "plugins", "mcpservers", "container"],
        "adds tools that abn neither runs nor can cap the cost of", "remove it; tools belong to the harness"),
    (&["previousresponseid", "conversation", "thread", "cachedcontent"],
        "adds input that the server holds, so attempts are not independent and their cost has no bound", "remove it, and put the text in the task or the harness"),
    (&["background", "contextmanagement", "compaction", "fallbacks", "models"],
        "lets the server do work beyond the one capped reply", "remove it"),
    (&["audio", "speechconfig", "imageconfig"],
        "asks for output that is not priced as text", "remove it"),
];

/// The keys of a Gemini request that do not belong in its `generationConfig`.
const GEMINI_TOP: [&str; 5] = ["safetySettings", "toolConfig", "serviceTier", "labels", "store"];

impl Model {
    /// The user's cap on a reply's tokens, for when the grid sets no budget.
    pub fn output_cap(&self) -> Option<u64> {
        let in_params = || self.flat_params().find(|(key, _)| is_any(key, &CAPS));
        self.max_output_tokens.or_else(|| in_params()?.1.as_u64())
    }

    /// The dearest class of service that a call can be billed under, for its worst case.
    pub fn dearest_service(&self) -> Service {
        let hurried = self.params.iter().any(|(key, value)| {
            is_any(key, &["servicetier", "speed"])
                && is_any(value.as_str().unwrap_or_default(), &["priority", "fast"])
        });
        match (self.batch, hurried) {
            (true, _) => Service::Batch,
            (_, true) => Service::Priority,
            _ => Service::Standard,
        }
    }

    /// `params` as they are sent: without the cap, and nested as the protocol wants them.
    pub fn sent_params(&self) -> Map<String, Value> {
        let params = self.flat_params().filter(|(key, _)| !is_any(key, &CAPS));
        let params = params.map(|(key, value)| (key.clone(), value.clone()));
        if self.provider != Provider::Gemini {
            return params.collect();
        }
        let (mut top, config): (Map<_, _>, Map<_, _>) =
            params.map(camel_case).partition(|(key, _)| GEMINI_TOP.contains(&key.as_str()));
        if !config.is_empty() {
            top.insert("generationConfig".into(), config.into());
        }
        top
    }

    /// `params`, with the keys of Gemini's `generationConfig` lifted to the top.
    fn flat_params(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.params.iter().flat_map(|(key, value)| {
            let lifted = self.provider == Provider::Gemini && is_any(key, &["generationconfig"]);
            let inner = value.as_object().filter(|_| lifted);
            let own = inner.is_none().then_some((key, value));
            inner.into_iter().flatten().chain(own)
        })
    }

    pub(super) fn check_params(&self) -> Result<(), Problem> {
        for (key, value) in self.flat_params() {
            if let Some((cause, fix)) = self.objection(key, value) {
                let cause = format!("`{key}` {cause}");
                return Err(match self.params.contains_key(key) {
                    true => Problem::new(key, cause, fix).under(&["params"]),
                    false => Problem::new("params", cause, fix),
                });
            }
        }
        Ok(())
    }

    fn objection(&self, key: &str, value: &Value) -> Option<(&'static str, &'static str)> {
        if is_any(key, &CAPS) {
            return match value.as_u64() {
                None | Some(0) => Some((
                    "is not a whole number above zero",
                    "give a number of tokens, or remove it",
                )),
                cap if cap != self.output_cap() => Some((
                    "disagrees with another cap on output",
                    "keep only the model's `max_output_tokens`",
                )),
                _ => None,
            };
        }
        if value.is_string() && names_credential(key) {
            return Some((
                "looks like a credential, and the experiment is stored",
                "put it in an environment variable, and name that in `api_key_env`",
            ));
        }
        let surcharged = key == "inference_geo" && value != "global"
            || key == "service_tier" && value == "ultrafast";
        if surcharged && self.price.is_none() {
            return Some((
                "costs more than the listed price",
                "give the model the `price` that you pay with it",
            ));
        }
        let (_, cause, fix) =
            MISPLACED.iter().chain(&UNBOUNDED).find(|(keys, ..)| is_any(key, keys))?;
        // One reply is what a call gets anyway.
        (value != 1).then_some((cause, fix))
    }
}

/// Why a request with this key would have no bound on its cost. It reads on from the key.
pub fn unbounded(key: &str) -> Option<&'static str> {
    UNBOUNDED.iter().find(|(keys, ..)| is_any(key, keys)).map(|(_, cause, _)| *cause)
}

/// Compares without case and underscores, as Gemini takes both `top_p` and `topP`.
pub fn is_any(key: &str, names: &[&str]) -> bool {
    let letters = key.bytes().filter(|byte| *byte != b'_');
    let letters = letters.map(|byte| byte.to_ascii_lowercase());
    names.iter().any(|name| letters.clone().eq(name.bytes()))
}

pub fn camel_case((key, value): (String, Value)) -> (String, Value) {
    let mut words = key.split('_');
    let mut key = words.next().unwrap_or_default().to_owned();
    for mut letters in words.map(str::chars) {
        key.extend(letters.next().map(|first| first.to_ascii_uppercase()));
        key.extend(letters);
    }
    match value {
        // abn writes the effort into this one, so its keys too must have one spelling.
        Value::Object(inner) if key == "thinkingConfig" => {
            (key, inner.into_iter().map(camel_case).collect())
        }
        value => (key, value),
    }
}

/// One spelling for equal values: keys in order, and `1.0` as `1`.
pub(super) fn canonical(value: &mut Value, sort: bool) {
    match value {
        Value::Object(map) => {
            if sort {
                map.sort_keys();
            }
            // A model writes the fields of a schema in the order that they are given.
            map.iter_mut().for_each(|(key, inner)| canonical(inner, key != "properties"));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| canonical(item, true)),
        Value::Number(number) if number.is_f64() => {
            let whole = |float: &f64| float.fract() == 0.0 && float.abs() < 1e15;
            if let Some(float) = number.as_f64().filter(whole) {
                *value = (float as i64).into();
            }
        }
        _ => {}
    }
}
