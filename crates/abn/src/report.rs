use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use abn_analysis::{Facet, Options, Scope, Section, Tally, Thresholds, Unit, Weighting};
use abn_core::{Trial, Usd};
use abn_logs::{Collection, Collector, Selector};
use abn_report::Chapter;
use abn_sources::{Filing, Source};
use abn_view::{Check, Reading, Sample};
use anyhow::{Error, Result};
use clap::Args;

use crate::flags::{html_file, share};
use crate::sources::Sources;
use crate::{Global, Status, complain, write_file};

const MORE: &str = "More measures";
const PRICED_OUTCOMES: [&str; 3] = ["failed", "refused", "limit"];

#[derive(Args)]
pub struct Report {
    #[command(flatten)]
    sources: Sources,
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
    #[command(flatten)]
    terms: Terms,
    /// Also write the report, with charts and transcripts, to one HTML file
    #[arg(long, value_name = "FILE", value_parser = html_file)]
    pub html: Option<PathBuf>,
    /// Keep prompts, replies and targets out of that file
    #[arg(long, requires = "html")]
    no_transcripts: bool,
    /// Add all, or any of: pareto, spread, dimensions, success, usage, efficiency, scaling, harness, generations, claims, selection
    #[arg(long, value_delimiter = ',', help_heading = MORE)]
    section: Vec<Section>,
    /// Repeat the report for each tier, group, suite or tag
    #[arg(long, value_name = "LABEL", help_heading = MORE)]
    by: Option<Facet>,
    /// The system that efficiency is shown relative to
    #[arg(long, value_name = "SYSTEM", help_heading = MORE)]
    baseline: Option<Selector>,
    /// A cell that stands for its generation on the controlled track [default: its cell with one agent]
    #[arg(long, value_name = "CELL", help_heading = MORE)]
    controlled: Vec<Selector>,
    /// How trials count in a time horizon: runs, or families as METR has it [default: runs]
    #[arg(long, help_heading = MORE)]
    weighting: Option<Weighting>,
    /// The r of CCE(q, r), in the section `efficiency` [default: 0.9]
    #[arg(long, value_name = "R", value_parser = share, help_heading = MORE)]
    reliability: Option<f64>,
    /// The least gain in quality that counts as one [default: 0.02]
    #[arg(long, value_name = "GAIN", value_parser = share, help_heading = MORE)]
    least_gain: Option<f64>,
    /// Dollars for each failure of a category or an outcome, such as failed=5
    #[arg(long, value_name = "KIND=USD", value_parser = failure_price, help_heading = MORE)]
    failure_price: Vec<(String, f64)>,
    /// A score up to this is catastrophic [default: 0.1]
    #[arg(long, value_name = "SCORE", value_parser = share, help_heading = MORE)]
    catastrophic: Option<f64>,
    /// A score from this up is of high quality [default: 0.9]
    #[arg(long, value_name = "SCORE", value_parser = share, help_heading = MORE)]
    high_quality: Option<f64>,
}

/// The terms that figures are given in.
#[derive(Args, Default)]
pub struct Terms {
    /// What cost is counted in: usd, tokens, seconds, flops and others
    #[arg(long)]
    pub unit: Option<Unit>,
    /// What intervals speak of: tasks like these, groups like these, or these fixed tasks
    #[arg(long, value_name = "tasks|groups|fixed", default_value = "tasks")]
    pub scope: Scope,
}

impl Report {
    pub fn execute(&self, global: &Global) -> Result<Status> {
        let experiments = self.view.html.as_ref().map(|_| self.sources.experiments(global));
        let experiments = experiments.transpose()?.unwrap_or_default();
        let experiments = Vec::from_iter(experiments.iter().map(Option::as_ref));
        let names = self.sources.sources.iter().filter(|_| self.view.html.is_some());
        let filings = names.map(|name| Filing::of(name, global)).collect::<Result<Vec<_>>>()?;
        self.view.present(global, (&experiments, &filings), |emit| self.sources.read(global, emit))
    }
}

impl View {
    pub fn show(&self, source: &Source, store: &Path, global: &Global) -> Result<Status> {
        let filing = Filing { store: store.into(), name: source.plan.experiment.name.clone() };
        self.present(global, (&[Some(source)], &[filing]), |emit| {
            let mut collector = Collector::new(emit);
            source.collect("", &[], &mut collector)?;
            collector.finish(&[]).map_err(Error::msg)
        })
    }

    fn present(
        &self,
        global: &Global,
        (experiments, filings): (&[Option<&Source>], &[Filing]),
        read: impl FnOnce(&mut dyn FnMut(&Trial)) -> Result<Collection>,
    ) -> Result<Status> {
        let usual = Thresholds::default();
        let mut tally = Tally::with_thresholds(Thresholds {
            catastrophic: self.catastrophic.unwrap_or(usual.catastrophic),
            high_quality: self.high_quality.unwrap_or(usual.high_quality),
        });
        let mut erred = BTreeSet::new();
        let mut page = self.html.as_ref().map(|path| (path, Sample::default()));
        let mut unseen = BTreeSet::from_iter(self.failure_price.iter().map(|(kind, _)| &**kind));
        unseen.retain(|kind| !PRICED_OUTCOMES.contains(kind));
        let mut found = read(&mut |trial| {
            unseen.retain(|&kind| {
                let others = trial.other_failures.iter().map(|other| &other.category);
                trial.failure_category.iter().chain(others).all(|name| **name != *kind)
            });
            page.iter_mut().for_each(|(_, sample)| sample.add(trial));
            erred.extend(trial.score.is_none().then_some(trial.task));
            tally.add(trial);
        })?;
        tally.calibrate(found.biases());
        let unseen = unseen.iter().map(|kind| {
            format!("No failure has the category `{kind}`, so its price adds nothing.")
        });
        found.study.notices.extend(unseen);
        let is_timed = || found.study.tasks.iter().any(|task| task.human_minutes.is_some());
        if self.weighting.is_some() && !is_timed() {
            let notice = "No task has `human_minutes`, so there is no time horizon to weight.";
            found.study.notices.push(notice.into());
        }
        let has_errors = erred.iter().any(|&task| found.study.tasks[task].quarantine.is_none());
        let options = self.options(&found).map_err(Error::msg)?;
        let report = abn_analysis::Report::new(&found.study, &tally, &options);
        global.print(&report, abn_report::terminal)?;
        if let Some((path, sample)) = page {
            let (found, tally, options) = (&found, &tally, &options);
            let with_transcripts = !self.no_transcripts;
            let reading = Reading { found, tally, options, experiments, filings, with_transcripts };
            write_file(path, &sample.html(&reading)?)?;
        }
        let is_complete = found.origins.iter().all(|origin| origin.is_complete);
        Ok(Status::done_if(is_complete && !has_errors))
    }

    /// A flag asks for a section that reads it, unless there is one already.
    fn sections(&self) -> impl Iterator<Item = Section> {
        let lacks = |other| !self.section.iter().any(|it| *it == other || *it == Section::Claims);
        let implied = [
            (self.least_gain.is_some() && lacks(Section::Selection), Section::Scaling),
            (!self.controlled.is_empty() && lacks(Section::Harness), Section::Generations),
            (self.reliability.is_some(), Section::Efficiency),
            (!self.failure_price.is_empty(), Section::Success),
            (self.catastrophic.or(self.high_quality).is_some(), Section::Spread),
        ];
        let implied = implied.into_iter().filter_map(|(is_given, it)| is_given.then_some(it));
        self.section.iter().copied().chain(implied)
    }

    fn options(&self, found: &Collection) -> Result<Options, String> {
        let usual = Options::default();
        Ok(Options {
            k: self.k.clone(),
            quality: self.quality.clone(),
            unit: self.terms.unit,
            scope: self.terms.scope,
            baseline: self.baseline.as_ref().map(|system| found.system(system)).transpose()?,
            sections: self.sections().collect(),
            by: self.by,
            weighting: self.weighting.unwrap_or(usual.weighting),
            reliability: self.reliability.unwrap_or(usual.reliability),
            least_gain: self.least_gain.unwrap_or(usual.least_gain),
            failure_prices: self.failure_price.iter().cloned().collect(),
            controlled: self
                .controlled
                .iter()
                .map(|cell| found.select(cell))
                .collect::<Result<_, _>>()?,
        })
    }
}

/// Keeps a result for the report of `source`, if that is an experiment. The result has been printed
/// already, so a store that cannot be written does not change the command's status.
pub fn keep(check: Check, source: &str, chapter: &Chapter, global: &Global) {
    if let Err(error) = Filing::of(source, global).and_then(|filing| check.keep(&filing, chapter)) {
        complain("note", &format!("reports will not show this result: {error}"));
    }
}

fn failure_price(text: &str) -> Result<(String, f64), String> {
    let (kind, price) =
        text.rsplit_once('=').ok_or("expected a kind and a price, such as failed=5")?;
    Ok((kind.trim().to_owned(), price.parse::<Usd>()?.dollars()))
}
