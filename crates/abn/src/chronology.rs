//! `abn chronology`: every dated generation in the sources, on common ground.

use std::path::{Path, PathBuf};

use abn_analysis::{History, Options, Tally};
use abn_logs::Selector;
use abn_store::Store;
use anyhow::{Error, Result, anyhow};
use clap::Args;

use crate::flags::{html_file, share};
use crate::report::Terms;
use crate::sources::Reading;
use crate::{Global, Status, write_file};

/// How many systems an error lists.
const SHOWN: usize = 20;

#[derive(Args)]
pub struct Chronology {
    /// Experiments, imports, logs or tables [default: every experiment and import in the store]
    #[arg(value_name = "SOURCE")]
    sources: Vec<String>,
    /// Also write the page to publish, with charts, as one HTML file
    #[arg(long, value_name = "FILE", value_parser = html_file)]
    html: Option<PathBuf>,
    /// Qualities to follow the least cost of, such as 0.5,0.8 [default: some that generations share]
    #[arg(long, value_delimiter = ',', value_parser = share)]
    quality: Vec<f64>,
    /// A cell that stands for its generation on the controlled track [default: its cell with one agent]
    #[arg(long, value_name = "CELL")]
    controlled: Vec<Selector>,
    #[command(flatten)]
    terms: Terms,
    #[command(flatten)]
    reading: Reading,
}

impl Chronology {
    pub fn execute(&self, global: &Global) -> Result<Status> {
        let mut names = self.sources.clone();
        if names.is_empty() {
            let store = Store::open(&global.store(Path::new("")))?;
            names = [store.names()?, store.import_names()?].concat();
        }
        let sources = self.reading.of(names);
        let mut tally = Tally::default();
        let found = sources.read(global, |trial| tally.add(trial))?;
        tally.calibrate(found.biases());
        let controlled = self.controlled.iter().map(|cell| found.select(cell));
        let options = Options {
            quality: self.quality.clone(),
            unit: self.terms.unit,
            scope: self.terms.scope,
            controlled: controlled.collect::<Result<_, _>>().map_err(Error::msg)?,
            ..Options::default()
        };
        let history = History::new(&found.study, &tally, &options).map_err(|set_aside| {
            let lines = set_aside.iter().take(SHOWN).map(|it| format!("\n  {}: {}", it.system, it.reason));
            anyhow!(
                "no system has both a score and a release date{}\n\
                 help: give each `released` in its experiment, or add --label SYSTEM,released=2025-08-07",
                String::from_iter(lines)
            )
        })?;
        global.print(&history, abn_report::history)?;
        if let Some(path) = &self.html {
            write_file(path, &abn_report::history_page(&history))?;
        }
        let has_errors = history.report.cells.iter().any(|cell| cell.outcomes.error > 0);
        let is_whole = found.origins.iter().all(|origin| origin.is_complete) && !has_errors;
        Ok(Status::done_if(is_whole && history.overall.known().is_some()))
    }
}
