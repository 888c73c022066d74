//! A row for each call on the bill.

use std::io;

use abn_core::Usage;
use abn_run::Billed;
use abn_store::Standing;
use serde_json::{Value, json};

use crate::attempt_id;
use crate::sheet::Kind::{Count, Instant, Real, Text};
use crate::sheet::{Column, Format, Out, Sheet, header, values};

fn columns<'a>() -> [Column<Billed<'a>>; 16] {
    [
        ("call", Count, |it| json!(it.call.id)),
        ("attempt", Text, |it| json!(it.task.map(|_| attempt_id(it.call.slot)))),
        ("task", Text, |it| json!(it.task.map(|task| &task.id))),
        ("account", Text, |it| json!(it.account)),
        ("model_id", Text, |it| json!(it.model.map(|model| &model.name))),
        ("sent_at", Instant, |it| json!(it.call.at)),
        ("standing", Text, |it| json!(format!("{:?}", it.call.charge.standing).to_lowercase())),
        ("service", Text, |it| json!(it.call.charge.service)),
        ("input_tokens", Count, |it| tokens(it, |usage| usage.input)),
        ("cached_input_tokens", Count, |it| tokens(it, |usage| usage.cached_input)),
        ("cache_write_tokens", Count, |it| tokens(it, |usage| usage.cache_write)),
        ("cache_write_long_tokens", Count, |it| tokens(it, |usage| usage.cache_write_long)),
        ("output_tokens", Count, |it| tokens(it, |usage| usage.output)),
        ("reasoning_tokens", Count, |it| tokens(it, |usage| usage.reasoning)),
        ("cost_usd", Real, |it| json!(it.call.charge.usd.filter(|_| !is_unconfirmed(it)))),
        ("unconfirmed_usd", Real, |it| json!(it.call.charge.usd.filter(|_| is_unconfirmed(it)))),
    ]
}

fn is_unconfirmed(billed: &Billed) -> bool {
    matches!(billed.call.charge.standing, Standing::Open | Standing::Uncounted)
}

/// Until the provider has counted, the store holds only a worst case.
fn tokens(billed: &Billed, part: fn(&Usage) -> u64) -> Value {
    let charge = &billed.call.charge;
    json!(
        matches!(charge.standing, Standing::Counted | Standing::Invoiced)
            .then(|| part(&charge.usage))
    )
}

pub struct Calls(Sheet);

impl Calls {
    pub fn new(format: Format, out: Out) -> io::Result<Self> {
        Sheet::new(format, out, header(&columns()).collect()).map(Self)
    }

    pub fn add(&mut self, billed: &Billed) -> io::Result<()> {
        self.0.add(&values(&columns(), billed))
    }

    /// Returns the number of rows.
    pub fn finish(self) -> io::Result<u64> {
        self.0.finish()
    }
}
