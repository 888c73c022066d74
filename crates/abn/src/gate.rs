mod record;
mod suite;
mod terms;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use abn_analysis::{Case, Evidence, Ruling, Sway, is_upper_bound};
use abn_calibrate::Graded;
use abn_core::Trial;
use abn_formats::ExperimentFile;
use abn_logs::{Collection, Collector};
use abn_report::GateView;
use abn_run::Scope;
use abn_sources::{Filing, Source, baseline, is_experiment_file};
use abn_view::Check;
use anyhow::{Error, Result, bail};
use clap::Args;
use jiff::Timestamp;
use serde::Serialize;

use self::record::Configuration;
use self::terms::Terms;
use crate::attribute::{self, is_failure};
use crate::flags::{
    DEFAULT_CONCURRENCY, concurrency, html_file, json_file, markdown_file, xml_file,
};
use crate::prepared::Prepared;
use crate::report::keep;
use crate::run::Buying;
use crate::sources::Sources;
use crate::{Global, Status, complain, write_file};

const FILES: &str = "Files to write";
const DEFAULT_MAX_REPEATS: u64 = 100;

#[derive(Args)]
#[command(
    after_help = "Given one experiment file and no baseline, it runs the experiment, and buys \
more repeats until the gate is decided. Otherwise it calls no model.\n\
Exit status: 0 pass, 1 fail, 2 bad input, 3 undecided."
)]
pub struct Gate {
    #[command(flatten)]
    sources: Sources,
    /// A YAML file whose keys are these flags, with _ for -. Flags go over it
    #[arg(long, value_name = "FILE")]
    gates: Option<PathBuf>,
    /// The most attempts under way at once, when it buys repeats [default: 64]
    #[arg(long, value_name = "N", value_parser = concurrency())]
    concurrency: Option<u32>,
    #[command(flatten)]
    terms: Terms,
    /// The verdict, for a pull request
    #[arg(long, value_name = "FILE", value_parser = markdown_file, help_heading = FILES)]
    markdown: Option<PathBuf>,
    /// The verdict, for a CI server
    #[arg(long, value_name = "FILE", value_parser = xml_file, help_heading = FILES)]
    junit: Option<PathBuf>,
    /// The verdict, as one HTML file
    #[arg(long, value_name = "FILE", value_parser = html_file, help_heading = FILES)]
    html: Option<PathBuf>,
    /// If it passes: the candidate's results, as a source for later gates
    #[arg(long, value_name = "NAME.baseline", help_heading = FILES)]
    save_baseline: Option<PathBuf>,
    /// If it passes: both configurations [default: in the store's gates/, for an experiment]
    #[arg(long, value_name = "FILE", value_parser = json_file, help_heading = FILES)]
    record: Option<PathBuf>,
}

/// The trials of all sources.
struct Read {
    found: Collection,
    evidence: Evidence,
    /// All of them if a baseline is to be saved, or else the failures that are to be attributed.
    trials: Vec<Trial>,
    /// For each source, its experiment if it is one.
    experiments: Vec<Option<Source>>,
}

struct Judged {
    read: Read,
    case: Case,
    gate: abn_analysis::Gate,
}

#[derive(Serialize)]
struct Printed<'a> {
    #[serde(flatten)]
    gate: &'a abn_analysis::Gate,
    baseline: Option<Configuration<'a>>,
    candidate: Configuration<'a>,
    notices: &'a [String],
}

impl Read {
    fn experiment(&self, cell: usize) -> Option<&Source> {
        self.experiments.get(self.found.origins[cell].source)?.as_ref()
    }

    fn sway(&self, cell: usize) -> Sway {
        let has_labels = self.found.origins.iter().any(|it| !it.bias.estimates.is_empty());
        let Some(Source { plan, store, edition, .. }) =
            self.experiment(cell).filter(|_| has_labels)
        else {
            return Sway::Anything;
        };
        let judges = Graded { plan, store, edition: *edition }.judges_of(&self.found.study.tasks);
        let each = judges.map(|judge| judge.severity.map_or(Sway::Anything, Sway::UpTo));
        each.max().unwrap_or(Sway::Nothing)
    }
}

impl Gate {
    pub fn execute(mut self, global: &Global) -> Result<Status> {
        // A gates file may serve a gate that buys and one that does not, so only flags are refused.
        let for_buying = self.terms.max_repeats.map(|_| "--max-repeats");
        let for_buying = for_buying.or(self.concurrency.map(|_| "--concurrency"));
        self.terms = std::mem::take(&mut self.terms).over(self.gates.as_deref())?;
        if let Some(path) = self.save_baseline.as_ref().filter(|it| !baseline::is_baseline(it)) {
            bail!(
                "{} would not be known as a baseline\nhelp: end its name in .baseline",
                path.display()
            );
        }
        for selector in self.terms.baseline.iter().chain(&self.terms.candidate) {
            if let Some(earlier) = &selector.earlier {
                self.sources.recall(&selector.name, earlier, global)?;
            }
        }
        let judged = match &self.sources.sources[..] {
            [file] if is_experiment_file(file) && !self.terms.needs_baseline() => {
                self.buy(Path::new(file), global)?
            }
            _ => {
                if let Some(flag) = for_buying {
                    bail!(
                        "{flag} does not apply to a gate that buys nothing\n\
                         help: leave it out, or give one experiment's file and no baseline"
                    );
                }
                let mut experiments = self.sources.experiments(global)?;
                experiments.iter_mut().flatten().for_each(Source::scrutinise);
                let sources = self.sources.named();
                let read = self.read(|emit| sources.read_with(global, &experiments, emit))?;
                self.judge(Read { experiments, ..read }, global)?
            }
        };
        self.present(&judged, global)
    }

    /// Runs the experiment, then the candidate with half as many repeats again, until that is no use.
    fn buy(&self, path: &Path, global: &Global) -> Result<Judged> {
        let fix = "name the cell, as in --candidate base,agents=10";
        self.sources.refuse_flags("a gate that runs its experiment", fix)?;
        let concurrency = self.concurrency.unwrap_or(DEFAULT_CONCURRENCY);
        let buying = Buying { concurrency, ..Buying::of(path.to_owned()) };
        let round = |file: ExperimentFile, scope: Scope, only: Option<&HashSet<String>>| {
            let mut rows = file.tasks()?;
            rows.retain(|row| only.is_none_or(|ids| ids.contains(&row.task.id)));
            let prepared = Prepared::with_tasks(file, rows, global)?;
            let (edition, halted) = prepared.run(buying.options(scope))?;
            let source = prepared.into_source(edition)?;
            let read = self.read(|emit| {
                let mut collector = Collector::new(emit);
                source.collect(&self.sources.sources[0], &[], &mut collector)?;
                collector.finish(&[]).map_err(Error::msg)
            })?;
            Ok::<_, Error>((
                self.judge(Read { experiments: vec![Some(source)], ..read }, global)?,
                halted,
            ))
        };
        // A round that buys nothing finds a mistaken cell or task before any money is spent.
        let file = ExperimentFile::read(path)?;
        let experiment = file.experiment.clone();
        let (first, _) = round(file, Scope::Nothing, None)?;
        let system = first.read.found.origins[first.case.candidate].name.clone();
        // Nothing is bought for the tasks of other suites.
        let ids = first.read.found.study.tasks.iter().map(|task| task.id.clone());
        let only = self.terms.suite.as_ref().map(|_| HashSet::from_iter(ids));
        let scope = if only.is_some() { Scope::Part } else { Scope::All };
        drop(first);

        let most = self.terms.max_repeats.unwrap_or(DEFAULT_MAX_REPEATS);
        let planned = experiment.grid_of(&system).repeats();
        let mut repeats = planned;
        loop {
            let mut file = ExperimentFile::read(path)?;
            file.experiment = experiment.clone();
            if let Some(own) =
                file.experiment.systems.get_mut(&system).filter(|_| repeats > planned)
            {
                own.grid.repeats = Some(repeats);
                file.experiment.check().map_err(|problem| file.explain(problem))?;
            }
            let (mut judged, halted) = round(file, scope, only.as_ref())?;
            let stop = match halted {
                Some(reason) => Some(format!("The run stopped: {reason}")),
                None if !judged.gate.wants_repeats() => None,
                None if repeats >= most => {
                    Some(format!("It stopped at {repeats} repeats. Raise --max-repeats to go on."))
                }
                None => {
                    repeats = (repeats + repeats.div_ceil(2)).min(most);
                    complain("undecided", &format!("going on to {repeats} repeats"));
                    continue;
                }
            };
            judged.read.found.study.notices.extend(stop);
            return Ok(judged);
        }
    }

    fn read(
        &self,
        read: impl FnOnce(&mut dyn FnMut(&Trial)) -> Result<Collection>,
    ) -> Result<Read> {
        let (mut evidence, mut trials) = (Evidence::default(), Vec::new());
        let mut emit = |trial: &Trial| {
            evidence.add(trial);
            if self.save_baseline.is_some() || self.terms.all_attributed && is_failure(trial) {
                trials.push(trial.clone());
            }
        };
        let found = match &self.terms.suite {
            Some(name) => suite::read(name, read, &mut emit)?,
            None => read(&mut emit)?,
        };
        evidence.calibrate(found.biases());
        Ok(Read { found, evidence, trials, experiments: Vec::new() })
    }

    fn judge(&self, mut read: Read, global: &Global) -> Result<Judged> {
        let (found, study) = (&read.found, &read.found.study);
        let (baseline, candidate) = self.cells(found).map_err(Error::msg)?;
        let sides = || baseline.into_iter().chain([candidate]);
        if let Some(cell) = sides().find(|&cell| is_upper_bound(&study.cells[cell])) {
            bail!(
                "`{}` is an upper bound, which could not be released\nhelp: choose another merge",
                found.selector(cell)
            );
        }
        let is_unknown = |id: &&String| study.tasks.iter().all(|task| task.id != **id);
        if let Some(id) = self.terms.task_floor.iter().map(|(id, _)| id).find(is_unknown) {
            bail!(
                "`{id}` has a floor, but is not a task\nhelp: correct the id, or remove the floor"
            );
        }
        let incomplete = if sides().any(|cell| !found.origins[cell].is_complete) {
            Some("a run is unfinished")
        } else if read.experiment(candidate).is_some_and(Source::is_outdated) {
            Some("the experiment has changed since it was run")
        } else {
            None
        };
        let scope = self.terms.scope.unwrap_or_default();
        let case = Case { baseline, candidate, scope, incomplete, sway: read.sway(candidate) };
        let rules = self.terms.rules(baseline.is_some(), self.save_baseline.is_some())?;
        if self.terms.all_attributed {
            let own = read.trials.iter().filter(|it| it.cell == candidate && is_failure(it));
            let sources = (&self.sources.sources[..], &read.experiments[..]);
            attribute::each(
                found,
                sources,
                own,
                global,
                |_| {},
                |failure| {
                    if failure.attribution.cause.is_some() {
                        read.evidence.attribute(failure.trial);
                    }
                },
            )?;
        }
        let gate = abn_analysis::Gate::new(study, &read.evidence, case, &rules);
        Ok(Judged { read, case, gate })
    }

    fn cells(&self, found: &Collection) -> Result<(Option<usize>, usize), String> {
        let all = || 0..found.origins.len();
        let only = |cells: Vec<usize>| <[usize; 1]>::try_from(cells).ok().map(|[cell]| cell);
        let named = self.terms.candidate.as_ref().map(|it| found.select(it)).transpose()?;
        let baseline = match &self.terms.baseline {
            Some(selector) => Some(found.select(selector)?),
            None if self.terms.needs_baseline() && all().len() == 1 => {
                return Err("the checks need a baseline, and there is only one cell\n\
                            help: put a saved baseline or another source first, or keep to floors \
                            such as --min-pass-rate 0.8"
                    .into());
            }
            None if self.terms.needs_baseline() || self.sources.sources.len() > 1 => {
                let first = only(all().filter(|&at| found.origins[at].source == 0).collect());
                let first = first.filter(|_| self.sources.sources.len() > 1);
                Some(first.ok_or_else(|| found.choose("name a cell with --baseline", all()))?)
            }
            None => None,
        };
        let others = || all().filter(|&cell| Some(cell) != baseline);
        let candidate = named.or_else(|| only(others().collect()));
        match candidate.ok_or_else(|| found.choose("name a cell with --candidate", all()))? {
            cell if Some(cell) == baseline => Err(format!(
                "`{}` is both the baseline and the candidate\nhelp: name two different cells",
                found.selector(cell)
            )),
            cell => Ok((baseline, cell)),
        }
    }

    fn present(&self, Judged { read, case, gate }: &Judged, global: &Global) -> Result<Status> {
        let source = |cell: usize| &self.sources.sources[read.found.origins[cell].source];
        let declared = |cell: usize| match read.experiment(cell) {
            Some(it) => it.plan.experiment.systems.get(&read.found.origins[cell].name).cloned(),
            None => baseline::system(source(cell)),
        };
        let side = |cell| Configuration::of(&read.found, cell, declared(cell));
        let (baseline, candidate) = (case.baseline.map(side), side(case.candidate));
        let mut notices = read.found.study.notices.clone();
        let graders = baseline.as_ref().and_then(Configuration::graders).zip(candidate.graders());
        if graders.is_some_and(|(old, new)| old != new) {
            notices.push("The two sides were scored by different graders.".into());
        }
        let notices = &notices[..];
        let printed = Printed { gate, baseline, candidate, notices };
        let baseline = printed.baseline.as_ref().map(|side| side.name.as_str());
        let view = GateView { gate, baseline, candidate: &printed.candidate.name, notices };
        global.print(&printed, |_| view.terminal())?;
        self.markdown.iter().try_for_each(|path| write_file(path, &view.markdown()))?;
        self.junit.iter().try_for_each(|path| write_file(path, &view.junit()))?;
        let chapter = view.chapter();
        keep(Check::Gate, source(case.candidate), &chapter, global);
        if let Some(path) = &self.html {
            write_file(
                path,
                &abn_report::chapters_page(view.candidate, &view.terminal(), &[chapter]),
            )?;
        }
        match gate.verdict {
            Ruling::Fail => return Ok(Status::Failed),
            Ruling::Undecided => return Ok(Status::Incomplete),
            Ruling::Pass => {}
        }

        if let Some(path) = &self.save_baseline {
            let sources = self.sources.sources.iter().zip(&read.experiments);
            let is_own = { sources }.all(|(name, it)| it.is_some() || baseline::is_baseline(name));
            let system = printed.candidate.system.as_ref();
            write_file(
                path,
                &baseline::text(&read.found, case.candidate, &read.trials, system, is_own),
            )?;
        }
        let mut record = self.record.clone();
        if record.is_none() && read.experiment(case.candidate).is_some() {
            let store = Filing::of(source(case.candidate), global)?.store;
            record = Some(store.join(format!("gates/{}.json", Timestamp::now().as_millisecond())));
        }
        if let Some(path) = record {
            write_file(&path, &(serde_json::to_string_pretty(&printed)? + "\n"))?;
            complain("recorded", &path.display().to_string());
        }
        Ok(Status::Done)
    }
}
