//! A row for each attempt.

use std::io;

use abn_core::{Attempt, Certainty, Grade, Step, Usage};
use abn_run::Bought;
use serde_json::{Value, json};

use crate::sheet::Kind::{Count, Flag, Instant, Real, Text};
use crate::sheet::{Column, Format, Out, Sheet, header, values};
use crate::trials::budgets;
use crate::{attempt_id, hash};

fn columns<'a>() -> [Column<Bought<'a>>; 33] {
    [
        ("attempt", Text, |it| json!(attempt_id(it.slot))),
        ("task", Text, |it| json!(it.task.id)),
        ("system", Text, |it| json!(it.system)),
        ("model_id", Text, |it| json!(it.model.name)),
        ("served_model", Text, |it| json!(it.attempt.served_model)),
        ("pool", Text, |it| hash(it.pool.short())),
        ("sample", Count, |it| json!(it.slot.sample)),
        ("role", Text, |it| json!(it.role)),
        ("effort", Text, |it| json!(it.effort)),
        ("budget", Count, |it| budgets(it.limits.budget)[0].take()),
        ("budget_total_tokens", Count, |it| budgets(it.limits.budget)[1].take()),
        ("budget_usd", Real, |it| budgets(it.limits.budget)[2].take()),
        ("time_limit_seconds", Real, |it| {
            json!(it.limits.duration().map(|time| time.as_secs_f64()))
        }),
        ("ended_at", Instant, |it| json!(it.at)),
        ("ending", Text, |it| json!(it.attempt.ending)),
        ("error", Text, |it| json!(error(it))),
        ("score", Real, |it| json!(grade(it).map(|grade| grade.score))),
        ("passed", Flag, |it| json!(grade(it).map(|grade| grade.passed))),
        ("answer", Text, |it| {
            json!(grade(it).and_then(|grade| Some(&grade.answer.as_ref()?.text)))
        }),
        ("failure_category", Text, |it| json!(grade(it).map(|grade| grade.failures_in_words()))),
        ("verifier_score", Real, |it| {
            json!(grade(it).and_then(|grade| Some(grade.rating.as_ref()?.score)))
        }),
        ("input_tokens", Count, |it| tokens(it, |usage| usage.input)),
        ("cached_input_tokens", Count, |it| tokens(it, |usage| usage.cached_input)),
        ("output_tokens", Count, |it| tokens(it, |usage| usage.output)),
        ("reasoning_tokens", Count, |it| tokens(it, |usage| usage.reasoning)),
        ("cost_usd", Real, |it| json!(it.cost())),
        ("estimated", Flag, |it| {
            json!(it.attempt.steps.iter().any(|step| step.certainty == Certainty::Estimated))
        }),
        ("seconds", Real, |it| json!(seconds(&it.attempt))),
        ("waited_seconds", Real, |it| json!(it.attempt.waited)),
        ("api_calls", Count, |it| json!(it.attempt.steps.len())),
        ("tool_calls", Count, |it| json!(it.attempt.tool_uses().count())),
        ("retries", Count, |it| json!(it.attempt.retries)),
        ("human_interventions", Count, |it| json!(it.attempt.interventions)),
    ]
}

pub(crate) fn grade<'a>(bought: &'a Bought) -> Option<&'a Grade> {
    bought.marks.as_ref().filter(|marks| marks.error.is_none())?.whole.as_ref()
}

pub(crate) fn error<'a>(bought: &'a Bought) -> Option<&'a String> {
    bought.attempt.error.as_ref().or(bought.marks.as_ref().and_then(|marks| marks.error.as_ref()))
}

pub(crate) fn tokens(bought: &Bought, part: fn(&Usage) -> u64) -> Value {
    json!(bought.usages().map(|usages| usages.map(part).sum::<u64>()))
}

/// Unknown for a batch, and for an error, whose last call has no step.
fn seconds(attempt: &Attempt) -> Option<f64> {
    let of =
        |step: &Step| Some(step.tools.iter().fold(step.seconds?, |sum, tool| sum + tool.seconds));
    let steps = || attempt.steps.iter().try_fold(0.0, |sum, step| Some(sum + of(step)?));
    attempt.seconds.or_else(steps).filter(|_| attempt.error.is_none())
}

pub struct Attempts(Sheet);

impl Attempts {
    pub fn new(format: Format, out: Out) -> io::Result<Self> {
        Sheet::new(format, out, header(&columns()).collect()).map(Self)
    }

    pub fn add(&mut self, bought: &Bought) -> io::Result<()> {
        self.0.add(&values(&columns(), bought))
    }

    /// Returns the number of rows.
    pub fn finish(self) -> io::Result<u64> {
        self.0.finish()
    }
}
