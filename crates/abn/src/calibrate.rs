mod text;

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use abn_calibrate::sheet::{self, Shown};
use abn_calibrate::{Calibration, Graded, Layout, Sample, Scale, Table, Verdicts};
use abn_core::Label;
use abn_core::syntax::in_shell;
use abn_export::Format;
use abn_formats::ExperimentFile;
use abn_logs::Earlier;
use abn_report::counted;
use abn_sources::{Filing, Source, is_experiment_file};
use abn_store::Store;
use anyhow::{Error, Result, anyhow, bail};
use clap::Args;
use serde::Serialize;
use serde_json::json;

use crate::author::By;
use crate::{Global, Status, complain};

const TABLES: &str = "Tables";
/// The `--grader` that stands for all of them together.
const ALL: &str = "all";

#[derive(Args)]
#[command(after_help = "Draw a sheet, have people fill in its `score` column, and read it back. \
With neither flag, it reports on the labels that there are. It calls no model.")]
pub struct Calibrate {
    /// An experiment's name or file, or a table of verdicts
    source: String,
    /// A grader's name or type, or `all` [default: that of the last sample, or else all]
    #[arg(long, value_name = "NAME")]
    grader: Option<String>,
    /// Draw a sample of verdicts, and write it as a blind sheet: .csv, .jsonl or .parquet
    #[arg(long, value_name = "SHEET", conflicts_with_all = ["read", "split", "random"])]
    draw: Option<PathBuf>,
    /// How many to draw
    #[arg(long, value_name = "N", default_value_t = 100, requires = "draw", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    size: u32,
    /// Picks another sample
    #[arg(long, default_value_t = 0, requires = "draw")]
    seed: u64,
    /// Keep the labels of a filled sheet
    #[arg(long, value_name = "SHEET", conflicts_with_all = ["split", "random"])]
    read: Option<PathBuf>,
    #[command(flatten)]
    by: By,
    /// What the table calls a standard column, such as human=label
    #[arg(long, value_name = "STANDARD=NAME", value_parser = mapping, help_heading = TABLES)]
    column: Vec<(String, String)>,
    /// The top score [default: 1]
    #[arg(long, value_name = "TOP", value_parser = clap::value_parser!(u32).range(1..), help_heading = TABLES)]
    scale: Option<u32>,
    /// The least score that passes [default: the top]
    #[arg(long, value_name = "SCORE", help_heading = TABLES)]
    threshold: Option<f64>,
    /// Calibrate each value of these columns apart, such as judge,prompt
    #[arg(long, value_name = "COLUMN", value_delimiter = ',', help_heading = TABLES)]
    split: Vec<String>,
    /// The rows that have a `human` label were picked at random, so they may correct the quality
    #[arg(long, help_heading = TABLES)]
    random: bool,
}

#[derive(Serialize)]
struct Printed<'a> {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    split: BTreeMap<&'a str, &'a str>,
    #[serde(flatten)]
    found: Calibration,
    notices: &'a [String],
}

/// All that is filed under the source.
struct Kept {
    filing: Filing,
    labels: Vec<Label>,
    samples: Vec<Sample>,
}

fn mapping(text: &str) -> Result<(String, String), &'static str> {
    let (standard, own) = text.split_once('=').ok_or("write STANDARD=NAME, such as human=label")?;
    Ok((standard.trim().to_lowercase(), own.trim().into()))
}

impl Calibrate {
    pub fn execute(&self, global: &Global) -> Result<Status> {
        let filing = Filing::of(&self.source, global)?;
        let samples = match Store::open(&filing.store) {
            Err(abn_store::Error::Missing(_)) => Vec::new(),
            store => store?.samples(&filing.name)?,
        };
        let mut kept = Kept { labels: filing.labels()?, samples, filing };
        if let Some(path) = &self.read {
            let (count, new) = sheet::read(path, &kept.samples, &kept.labels, || self.by.author())?;
            kept.filing.add(&new)?;
            complain(
                "read",
                &format!("{}, {} of them new", counted(count as u64, "label"), new.len()),
            );
            kept.labels.extend(new);
        }
        let path = Path::new(&self.source);
        match path.is_file() && !is_experiment_file(&self.source) {
            true => self.of_table(path, &kept, global)?,
            false => self.of_experiment(&kept, global)?,
        }
        Ok(Status::Done)
    }

    fn of_experiment(&self, kept: &Kept, global: &Global) -> Result<()> {
        let source = Source::find(&self.source, global)?;
        let has_scale = self.scale.is_some() || self.threshold.is_some();
        if self.random || has_scale || !self.column.is_empty() || !self.split.is_empty() {
            bail!(
                "--column, --scale, --threshold, --split and --random are for tables\n\
                 help: leave them out"
            );
        }
        // Past the settled part of a stopped run are the attempts that happened to end first.
        let (plan, mut settled) = (&*source.plan, HashMap::<_, u64>::new());
        let (study, _) = source.trials(|trial| {
            let cell = &plan.cells[trial.cell];
            let end = settled.entry((&*cell.system, trial.task)).or_default();
            *end = (*end).max((trial.number + 1) * cell.agents);
        })?;
        let counts = |it: &abn_run::Bought| {
            let is_settled = || settled.get(&(it.system, it.place)) > Some(&it.slot.sample);
            study.tasks[it.place].counts() && (study.settled >= study.planned || is_settled())
        };
        let graded = Graded { plan, store: &source.store, edition: source.edition };
        let grader = self.grader.clone().or_else(|| graded.last_grader(&kept.samples));
        let grader = grader.as_deref().filter(|name| *name != ALL);
        let verdicts = graded.verdicts(grader, &kept.labels, &kept.samples, counts)?;

        if let Some(path) = &self.draw {
            let (name, _) = Earlier::split(&self.source).map_err(Error::msg)?;
            let file = is_experiment_file(name).then(|| ExperimentFile::read(name)?.tasks());
            let rows = file.transpose()?.unwrap_or_default();
            return self.draw(path, &verdicts, kept, |it| graded.show(it, &rows), global);
        }
        let found = Calibration::new(&verdicts, &kept.labels, &kept.samples, false);
        let notices = &source.notices();
        let printed = Printed { split: BTreeMap::new(), found, notices };
        global.print(&printed, |it| text::calibration(&it.found, it.notices, false))
    }

    fn of_table(&self, path: &Path, kept: &Kept, global: &Global) -> Result<()> {
        if self.grader.is_some() {
            bail!(
                "a table has no graders\nhelp: name the verdicts' column with --column score=NAME"
            );
        }
        let top = f64::from(self.scale.unwrap_or(1));
        let scale = Scale { top, pass: self.threshold.unwrap_or(top) / top, is_pairwise: false };
        if !(scale.pass > 0.0 && scale.pass <= 1.0) {
            bail!(
                "no score could meet or miss --threshold\nhelp: give a number above 0, up to {top}"
            );
        }
        let table = Table::read(path, Layout { columns: &self.column, split: &self.split, scale })?;
        if let Some(sheet) = &self.draw {
            return self.draw(sheet, &table.parts[0].verdicts, kept, |it| table.show(it), global);
        }
        let parts = table.parts.iter().map(|part| {
            // The store's labels are not those that the user vouches for, and know no parts.
            let stored = if self.random || !self.split.is_empty() { &[][..] } else { &kept.labels };
            let labels = [&part.labels, stored].concat();
            let names = self.split.iter().map(String::as_str);
            Printed {
                split: names.zip(part.split.iter().map(String::as_str)).collect(),
                found: Calibration::new(&part.verdicts, &labels, &kept.samples, self.random),
                notices: &[],
            }
        });
        match &Vec::from_iter(parts)[..] {
            [all] if self.split.is_empty() => {
                global.print(all, |it| text::calibration(&it.found, &[], true))
            }
            parts => global.print(&json!({"parts": parts}), |_| {
                let rows = table.parts.iter().zip(parts);
                text::parts(&self.split, rows.map(|(part, it)| (&part.split[..], &it.found)))
            }),
        }
    }

    fn draw(
        &self,
        path: &Path,
        verdicts: &Verdicts,
        kept: &Kept,
        show: impl FnOnce(&mut Sample) -> Result<Vec<Shown>>,
        global: &Global,
    ) -> Result<()> {
        let name = path.display();
        let format = Format::of(path).ok_or_else(|| {
            anyhow!("{name} is in no known format\nhelp: end it in .csv, .jsonl or .parquet")
        })?;
        let mut sample = Sample::draw(verdicts, &kept.samples, self.size as usize, self.seed);
        let drawn = sample.attempts().len() as u64;
        if drawn == 0 {
            bail!(
                "there is no verdict left to draw\n\
                 help: label the earlier sheets, or run the experiment for more attempts"
            );
        }
        let shown = show(&mut sample)?;
        // A sheet of this name may hold hours of someone's work.
        let file = File::create_new(path)
            .map_err(|error| anyhow!("cannot make {name}: {error}\nhelp: name a new file"))?;
        let save = || {
            sheet::write(format, Box::new(file), &sample, &shown)?;
            anyhow::Ok(Store::create(&kept.filing.store)?.add_sample(&kept.filing.name, &sample)?)
        };
        save().inspect_err(|_| drop(fs::remove_file(path)))?;

        if let missed @ 1.. = sample.strata_missed(&kept.samples) {
            let cause = "some system's passes or failures are not in the sample";
            complain("warning", &format!("{cause}; draw at least {missed} more"));
        }
        global.print(&json!({"sheet": path, "drawn": drawn}), |_| {
            abn_report::wrap(&format!(
                "Drew {} into {name}. Fill in `score` from the top, without skipping rows, and \
                 then run `abn calibrate {} --read {}`.",
                counted(drawn, "verdict"),
                in_shell(&self.source),
                in_shell(&name.to_string())
            ))
        })
    }
}
