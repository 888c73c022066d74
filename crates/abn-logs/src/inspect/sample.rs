//! One sample of an Inspect log, read from its summary or from its whole record.

use std::collections::BTreeMap;

use abn_core::{Cost, Key, Outcome, Task, Trial, Usage, Usd};
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use crate::json::text;
use crate::log::{Prices, Row};
use crate::transcripts::Spot;

#[derive(Deserialize)]
pub struct Sample {
    id: Value,
    pub epoch: u64,
    input: Digest,
    #[serde(default)]
    choices: Digest,
    #[serde(default)]
    target: Digest,
    scores: Option<BTreeMap<String, Score>>,
    /// Old summaries lack it.
    model_usage: Option<Usages>,
    total_time: Option<f64>,
    working_time: Option<f64>,
    turn_count: Option<u64>,
    error: Option<IgnoredAny>,
    /// The kind of limit that it hit, which the whole record has under `type`.
    limit: Option<Value>,
    /// Summaries lack it.
    output: Option<Output>,
}

#[derive(Deserialize)]
struct Output {
    model: Option<String>,
}

#[derive(Deserialize)]
struct Score {
    #[serde(default)]
    value: Value,
}

/// A hash of an input or a target.
#[derive(Default)]
struct Digest {
    hash: u64,
    /// Whether it looks as a summary leaves long text, or a picture.
    is_thinned: bool,
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut digest = Self::default();
        digest.add(&Value::deserialize(deserializer)?);
        Ok(digest)
    }
}

impl Digest {
    fn add(&mut self, value: &Value) {
        // Messages also have ids, which are random, and fields that depend on Inspect's version.
        const CONTENT: [&str; 7] =
            ["role", "content", "text", "image", "audio", "video", "document"];
        match value {
            Value::String(text) => {
                self.hash = abn_core::mix(self.hash, Key::of_bytes(text.as_bytes()).short());
                self.is_thinned |= text.ends_with("(content truncated)")
                    || text.len() > 500 && text.ends_with("...")
                    || ["(Image)", "(Audio)", "(Video)", "(Document)"].contains(&text.as_str());
            }
            Value::Array(items) => items.iter().for_each(|item| self.add(item)),
            Value::Object(_) => CONTENT.iter().for_each(|key| self.add(&value[key])),
            _ => {}
        }
    }
}

/// By model.
#[derive(Default, Deserialize)]
pub struct Usages(pub BTreeMap<String, ModelUsage>);

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ModelUsage {
    input_tokens: u64,
    output_tokens: u64,
    total_tokens: u64,
    input_tokens_cache_read: Option<u64>,
    input_tokens_cache_write: Option<u64>,
    reasoning_tokens: Option<u64>,
    total_cost: Option<f64>,
}

impl ModelUsage {
    pub fn usage(&self) -> Usage {
        let (cached_input, cache_write) =
            (self.input_tokens_cache_read.unwrap_or(0), self.input_tokens_cache_write.unwrap_or(0));
        let cached = cached_input.saturating_add(cache_write);
        let reasoning = self.reasoning_tokens.unwrap_or(0);
        // What the two counts leave out depends on the provider and on Inspect's version. Cached
        // input usually is left out and reasoning usually is not, but the total tells.
        let rest =
            (self.total_tokens).checked_sub(self.input_tokens.saturating_add(self.output_tokens));
        let (more_input, more_output) = match rest {
            Some(0) => (0, 0),
            Some(rest) if rest == cached => (cached, 0),
            Some(rest) if rest == reasoning => (0, reasoning),
            Some(rest) if rest == cached.saturating_add(reasoning) => (cached, reasoning),
            _ => (cached, 0),
        };
        Usage {
            cached_input,
            cache_write,
            ..Usage::plain(
                self.input_tokens.saturating_add(more_input),
                self.output_tokens + more_output,
            )
        }
    }
}

impl Usages {
    pub fn cost(&self, mut prices: Option<&mut Prices>) -> Cost {
        if self.0.is_empty() {
            return Cost::default();
        }
        let tokens = |part: fn(Usage) -> u64| {
            let mut parts = self.0.values().map(|used| part(used.usage()));
            parts.try_fold(0, u64::checked_add)
        };
        let dollars = self.0.iter().map(|(model, used)| {
            let recorded = used.total_cost.and_then(Usd::from_dollars);
            recorded.or_else(|| prices.as_mut()?.cost(model, &used.usage()))
        });
        let usd: Option<Usd> = dollars.sum();
        Cost {
            input_tokens: tokens(|usage| usage.input),
            cached_input_tokens: tokens(|usage| usage.cached_input),
            output_tokens: tokens(|usage| usage.output),
            usd,
            estimated: usd.is_some() && self.0.values().any(|used| used.total_cost.is_none()),
            ..Cost::default()
        }
    }
}

impl Sample {
    /// Where an `.eval` keeps its whole record.
    pub fn member(&self) -> String {
        member(&self.id, self.epoch)
    }

    /// Whether a summary lacks something that the whole record has.
    pub fn is_thin(&self) -> bool {
        self.model_usage.is_none() || self.input.is_thinned || self.target.is_thinned
    }

    pub fn served_model(&self) -> Option<String> {
        let model = self.output.as_ref()?.model.clone();
        model.filter(|model| !model.is_empty())
    }

    pub fn row(self, suite: &str, prices: Option<&mut Prices>) -> Row {
        let spot = Spot::Sample(self.member());
        let mut scores = Vec::new();
        for (scorer, Score { value }) in self.scores.unwrap_or_default() {
            match value {
                Value::Object(parts) => scores.extend(
                    (parts.into_iter())
                        .map(|(key, part)| (format!("{scorer}.{key}"), number(part))),
                ),
                value => scores.push((scorer, number(value))),
            }
        }
        let waited = self.total_time.zip(self.working_time);
        let limit = (self.limit.as_ref()).map(|limit| text(limit.get("type").unwrap_or(limit)));
        let trial = Trial {
            outcome: match (self.error, &limit) {
                (Some(_), _) => Outcome::Error,
                (None, Some(_)) => Outcome::Limit,
                (None, None) => Outcome::Failed,
            },
            failure_category: limit.map(|limit| format!("{limit} limit").into()),
            cost: Cost {
                seconds: self.working_time.or(self.total_time),
                waited_seconds: waited.map(|(total, working)| (total - working).max(0.0)),
                turns: self.turn_count,
                ..self.model_usage.unwrap_or_default().cost(prices)
            },
            ..Trial::default()
        };
        Row {
            task: Task { id: text(&self.id), suite: Some(suite.to_owned()), ..Task::default() },
            hash: Some(Key::of(&[self.input.hash, self.choices.hash, self.target.hash]).short()),
            trial,
            scores,
            spot,
        }
    }
}

pub fn member(id: &Value, epoch: u64) -> String {
    format!("samples/{}_epoch_{epoch}.json", text(id))
}

/// As Inspect's `value_to_float`, but what that would take for 0 is left as it is, and refused.
pub fn number(value: Value) -> Value {
    match value.as_str() {
        Some("C") => json!(1),
        Some("P") => json!(0.5),
        Some("I" | "N") => json!(0),
        Some(word) => match word.to_lowercase().as_str() {
            "yes" | "true" => json!(1),
            "no" | "false" => json!(0),
            other => other.trim().parse::<f64>().map_or(value, Value::from),
        },
        None => value,
    }
}
