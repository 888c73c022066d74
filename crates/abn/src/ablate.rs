use std::path::PathBuf;

use abn_analysis::{Ablation, Tally};
use abn_core::{Problem, Spent};
use abn_formats::ExperimentFile;
use abn_run::Scope;
use anyhow::{Context, Result};
use clap::Args;
use serde::Serialize;

use crate::flags::html_file;
use crate::prepared::Prepared;
use crate::report::Terms;
use crate::run::Buying;
use crate::{Global, Status, write_file};

#[derive(Args)]
pub struct Ablate {
    #[command(flatten)]
    buying: Buying,
    #[command(flatten)]
    terms: Terms,
    /// Also write the effects, with charts, to one HTML file
    #[arg(long, value_name = "FILE", value_parser = html_file)]
    html: Option<PathBuf>,
}

#[derive(Serialize)]
struct Printed<'a> {
    cells: &'a [Ablation],
    spent: &'a Spent,
    notices: &'a [String],
}

impl Ablate {
    pub fn execute(&self, global: &Global) -> Result<Status> {
        let file = ExperimentFile::read(&self.buying.file)?;
        let declared = file.experiment.ablate.as_ref().ok_or_else(|| {
            let fix = "add `ablate: {}` for the built-in design, or name `factors` in it";
            Problem::new("ablate", "the experiment declares no ablation", fix)
        });
        let design = declared.and_then(|ablate| ablate.design(&file.experiment));
        let design = design.map_err(|problem| file.explain(problem))?;

        let prepared = Prepared::of(file, global)?;
        let (edition, halted) = prepared.run(self.buying.options(Scope::All))?;
        halted.iter().for_each(|reason| self.buying.explain_stop(reason));
        let source = prepared.into_source(edition)?;
        let mut tally = Tally::default();
        let (study, checkup) = source.trials(|trial| tally.add(trial))?;
        tally.calibrate(&checkup.biases);
        let Terms { scope, unit } = self.terms;
        let cells = &Ablation::at_each_cell(&study, &tally, &design, scope, unit)
            .context("the run lacks an arm of the ablation")?;

        let (spent, notices) = (&study.spent, &study.notices);
        let view = abn_report::ablation(cells, &study);
        global.print(&Printed { cells, spent, notices }, |_| view.terminal())?;
        if let Some(path) = &self.html {
            write_file(path, &view.html())?;
        }
        let is_complete = halted.is_none() && study.settled >= study.planned;
        let has_errors = cells.iter().flat_map(|cell| &cell.arms).any(|arm| arm.outcomes.error > 0);
        Ok(Status::done_if(is_complete && !has_errors))
    }
}
