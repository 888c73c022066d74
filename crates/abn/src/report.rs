use std::fs;
use std::path::PathBuf;

use abn_analysis::{Options, Tally, Unit};
use anyhow::{Result, anyhow};
use clap::Args;

use crate::source::Source;
use crate::{Global, Status};

#[derive(Args)]
pub struct Report {
    /// An experiment's name or file
    source: String,
    #[command(flatten)]
    view: View,
}

/// What to measure, and how to show it.
#[derive(Args, Default)]
pub struct View {
    /// Qualities to find the least cost of, such as 0.7,0.9
    #[arg(long, value_delimiter = ',', value_parser = share)]
    quality: Vec<f64>,
    /// The k of pass@k and pass^k, such as 1,5
    #[arg(long, value_delimiter = ',', value_parser = clap::value_parser!(u64).range(1..))]
    k: Vec<u64>,
    /// What cost is counted in: usd, tokens, seconds, flops and others
    #[arg(long)]
    unit: Option<Unit>,
    /// Also write the report, with charts, to one HTML file
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
}

impl Report {
    pub fn execute(&self, global: &Global) -> Result<Status> {
        self.view.show(&Source::find(&self.source, global)?, global)
    }
}

impl View {
    pub fn show(&self, source: &Source, global: &Global) -> Result<Status> {
        let (mut tally, mut has_errors) = (Tally::default(), false);
        let study = source.trials(|trial| {
            has_errors |= trial.score.is_none();
            tally.add(trial);
        })?;
        let options = Options {
            k: self.k.clone(),
            quality: self.quality.clone(),
            unit: self.unit,
            ..Options::default()
        };
        let report = abn_analysis::Report::new(&study, &tally, &options);
        global.print(&report, abn_report::terminal)?;
        if let Some(path) = &self.html {
            fs::write(path, abn_report::html(&report))
                .map_err(|error| anyhow!("cannot write {}: {error}", path.display()))?;
        }
        Ok(if has_errors || study.settled < study.planned {
            Status::Incomplete
        } else {
            Status::Done
        })
    }
}

fn share(text: &str) -> Result<f64, &'static str> {
    let share = text
        .trim()
        .parse()
        .ok()
        .filter(|share| (0.0..=1.0).contains(share));
    share.ok_or("expected a number from 0 to 1")
}
