//! What the reader of a tool's log hands over.

use abn_core::{Conditions, Cost, Model, Price, Service, Spent, Task, Trial, Usage, Usd};
use abn_models::prices;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::Value;

use crate::collect::{plus, together};
use crate::transcripts::Spot;

#[derive(Default)]
pub(crate) struct Log {
    pub runs: Vec<Run>,
    pub spent: Spent,
    /// Each continues a sentence that starts with the file's name.
    pub notices: Vec<String>,
    pub is_unfinished: bool,
    /// Why it has no rows, and what to do about that.
    pub empty: Option<(String, &'static str)>,
}

/// One system's rows on one suite.
#[derive(Default)]
pub(crate) struct Run {
    pub name: String,
    pub conditions: Conditions,
    pub rows: Vec<Row>,
}

#[derive(Default)]
pub(crate) struct Row {
    pub task: Task,
    pub hash: Option<u64>,
    /// Its outcome is the one that it has unless it passes.
    pub trial: Trial,
    /// By scorer, until one is chosen.
    pub scores: Vec<(String, Value)>,
    pub spot: Spot,
}

impl Log {
    /// Notes that only `found` of the `planned` trials are there.
    pub fn expect(&mut self, found: usize, planned: usize, what: &str) {
        if found < planned {
            self.is_unfinished = true;
            self.notices.push(format!(
                "has only {found} of its {planned} {what}, which need not be a fair sample."
            ));
        }
    }
}

pub(crate) fn spent(cost: &Cost) -> Spent {
    Spent {
        calls: cost.turns,
        input_tokens: cost.input_tokens,
        cached_input_tokens: cost.cached_input_tokens,
        output_tokens: cost.output_tokens,
        usd: cost.usd.filter(|_| !cost.estimated),
        unconfirmed_usd: Some(Usd::ZERO),
        ..Spent::default()
    }
}

/// The cost of two agents that work at once, so that the slower sets the time.
pub(crate) fn side_by_side(a: Cost, b: Cost) -> Cost {
    Cost {
        input_tokens: plus(a.input_tokens, b.input_tokens),
        cached_input_tokens: plus(a.cached_input_tokens, b.cached_input_tokens),
        output_tokens: plus(a.output_tokens, b.output_tokens),
        usd: a.usd.zip(b.usd).map(|(a, b)| a + b),
        seconds: a.seconds.zip(b.seconds).map(|(a, b)| a.max(b)),
        turns: plus(a.turns, b.turns),
        tool_calls: plus(a.tool_calls, b.tool_calls),
        flops: a.flops.zip(b.flops).map(|(a, b)| a + b),
        joules: a.joules.zip(b.joules).map(|(a, b)| a + b),
        estimated: a.estimated || b.estimated,
        ..Cost::default()
    }
}

/// What rows cost together. An error that reports no usage is taken to have had none.
pub(crate) fn total<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Spent {
    let trials = rows.into_iter().map(|row| &row.trial);
    let used = trials.filter(|trial| trial.score.is_some() || trial.cost.output_tokens.is_some());
    let each = used.map(|trial| spent(&trial.cost));
    each.reduce(together).unwrap_or_default()
}

/// List prices, for logs that count tokens but not dollars.
#[derive(Default)]
pub(crate) struct Prices(Vec<(String, Option<Price>)>);

impl Prices {
    /// At today's price of `model`, written `vendor/name`.
    pub fn cost(&mut self, model: &str, usage: &Usage) -> Option<Usd> {
        let known = self.0.iter().position(|(name, _)| name == model);
        let place = known.unwrap_or_else(|| {
            self.0.push((model.to_owned(), list_price(model)));
            self.0.len() - 1
        });
        Some(self.0[place].1.as_ref()?.cost(usage, Service::Standard))
    }

    /// Gives a cost that has tokens and no dollars an estimate of them.
    pub fn fill(&mut self, model: Option<&str>, cost: &mut Cost) {
        if let (None, Some(model), Some(input), Some(output)) =
            (cost.usd, model, cost.input_tokens, cost.output_tokens)
        {
            let usage = Usage {
                cached_input: cost.cached_input_tokens.unwrap_or(0),
                ..Usage::plain(input, output)
            };
            cost.usd = self.cost(model, &usage);
            cost.estimated = cost.usd.is_some();
        }
    }
}

fn list_price(model: &str) -> Option<Price> {
    let (vendor, name) = model.split_once('/')?;
    let vendor = match vendor {
        "google" => "gemini",
        "grok" => "xai",
        other => other,
    };
    let model: Model = format!("{vendor}/{name}").parse().ok()?;
    let today = TimeZone::UTC.to_datetime(Timestamp::now()).date();
    // The tiers go by the length of one request, and a log adds up all of a trial's.
    Some(Price { tiers: Vec::new(), ..prices::lookup(&model, today)? })
}
