use std::time::Duration;

use abn_core::Usd;
use abn_report::{Table, count, counted, duration, wrap};
use abn_run::{Forecast, Outlook, Scope};
use anyhow::Result;
use clap::Args;

use crate::prepared::Prepared;
use crate::run::Buying;
use crate::{Global, Status, complain};

#[derive(Args)]
pub struct Plan {
    #[command(flatten)]
    buying: Buying,
    /// First buy one attempt on each of a few tasks, to learn likely costs. A run reuses them
    #[arg(long, value_name = "TASKS", num_args = 0..=1, default_missing_value = "5", require_equals = true, conflicts_with = "fresh")]
    pilot: Option<usize>,
}

impl Plan {
    pub fn execute(&self, global: &Global) -> Result<Status> {
        let prepared = match self.pilot {
            Some(_) => Prepared::read(&self.buying.file, global)?,
            None => Prepared::dry(&self.buying.file, global)?,
        };
        let pilot = self.pilot.map(|tasks| prepared.run(self.buying.options(Scope::Pilot(tasks))));
        let halted = pilot.transpose()?.and_then(|(_, halted)| halted);
        let store = prepared.store_or_empty()?;
        let forecast = abn_run::forecast(
            &prepared.plan,
            &prepared.inputs,
            &store,
            &self.buying.options(Scope::All),
        )?;
        global.print(&forecast, text)?;
        Ok(halted.map_or(Status::Done, |reason| {
            complain("stopped", &reason.to_string());
            Status::Incomplete
        }))
    }
}

fn text(forecast: &Forecast) -> String {
    let Forecast { total, spent, .. } = forecast;
    let headline = format!(
        "{}: {} and {} take {}, of which {} are in the store.",
        forecast.name,
        counted(forecast.tasks as u64, "task"),
        counted(forecast.cells as u64, "cell"),
        counted(total.stored + total.in_batches + total.to_buy, "attempt"),
        count(total.stored),
    );
    let mut table = Table::new(
        &["System"],
        &["Stored", "To buy", "Likely", "At most", "Likely time", "Longest"],
    );
    for outlook in forecast.systems.iter().chain((forecast.systems.len() > 1).then_some(total)) {
        table.row(row(outlook));
    }
    let mut paragraphs = vec![wrap(&headline), table.to_string()];

    let mut sentences = Vec::new();
    if total.without_reuse > total.to_buy {
        let cost =
            total.likely_usd_without_reuse.map_or_else(String::new, |usd| format!(", about {usd}"));
        let attempts = counted(total.without_reuse, "attempt");
        sentences.push(format!(
            "Running every cell on its own, from nothing, would take {attempts}{cost}."
        ));
    }
    if total.likely_seconds.is_none() {
        sentences.push("Likely figures come from stored attempts; `--pilot` buys a few, which the run then reuses.".into());
    }
    paragraphs.push(wrap(&sentences.join(" ")));
    paragraphs.push(wrap(&abn_report::spend(spent).join(" ")));
    paragraphs.extend(forecast.notices.iter().map(|notice| wrap(&format!("Note: {notice}"))));
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    paragraphs.join("\n\n")
}

fn row(outlook: &Outlook) -> [String; 7] {
    let unknown = || "unknown".to_owned();
    let usd = |usd: Option<Usd>| usd.map_or_else(unknown, |usd| usd.to_string());
    let time = |seconds: Option<f64>| {
        seconds
            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
            .map_or_else(unknown, duration)
    };
    [
        outlook.system.clone(),
        count(outlook.stored),
        count(outlook.to_buy),
        usd(outlook.likely_usd),
        usd(outlook.worst_usd),
        time(outlook.likely_seconds),
        time(outlook.worst_seconds),
    ]
}
