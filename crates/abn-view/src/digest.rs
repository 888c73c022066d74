//! A page shows all that its data supports, whatever was asked for in the terminal.

use std::collections::BTreeSet;
use std::sync::Arc;

use abn_analysis::{Ablation, Facet, History, Options, Report, Section, Tally};
use abn_core::{Outcome, Study, Trial};
use abn_logs::Collection;
use abn_report::Page;
use abn_sources::{Filing, Source};
use anyhow::Result;
use rustc_hash::FxHashMap;
use serde_json::json;

use crate::accounts::{Used, accounts};
use crate::results::Check;

const USUAL_K: [u64; 6] = [1, 2, 5, 10, 20, 50];
/// Past these, a part that nobody asked for would take long to work out and to read.
const MOST_TIERS: usize = 12;
const MOST_CELLS: usize = 2000;

/// What a page needs of the trials besides their tally.
#[derive(Default)]
pub(crate) struct Digest {
    repeats: u64,
    /// By cell.
    used: Vec<Used>,
    categories: FxHashMap<(usize, Arc<str>), u64>,
}

/// The sources of a page, once they have been read.
pub struct Reading<'a> {
    pub found: &'a Collection,
    pub tally: &'a Tally,
    pub options: &'a Options,
    /// For each source, its experiment if it is one.
    pub experiments: &'a [Option<&'a Source>],
    /// One for each source.
    pub filings: &'a [Filing],
    /// Whether the page may hold prompts, replies and targets.
    pub with_transcripts: bool,
}

impl Digest {
    pub fn add(&mut self, trial: &Trial) {
        self.repeats = self.repeats.max(trial.number + 1);
        if trial.cell >= self.used.len() {
            self.used.resize(trial.cell + 1, Used::default());
        }
        self.used[trial.cell].add(Used::of(trial));
        if trial.outcome != Outcome::Passed
            && let Some(category) = trial.failures_in_words()
        {
            *self.categories.entry((trial.cell, category)).or_default() += 1;
        }
    }

    pub fn page(&self, reading: &Reading<'_>) -> Result<Page> {
        let Reading { found, tally, options, experiments, .. } = *reading;
        let study = &found.study;
        let counts = self.categories.iter();
        let mut page = Page {
            report: self.report(study, tally, options),
            explains_gaps: !options.sections.is_empty(),
            categories: counts
                .map(|((cell, name), trials)| (*cell, name.clone(), *trials))
                .collect(),
            accounts: accounts(found, &self.used, experiments)?,
            ..Page::default()
        };
        if experiments.iter().any(Option::is_some) {
            page.hints = self.hints(study);
        }
        add_results(&mut page, reading)?;
        if distinct(study.systems.values().filter_map(|it| it.released)) > 1
            && study.cells.len() <= MOST_CELLS
            && let Ok(history) = History::new(study, tally, options)
            && history.eras.len() > 1
        {
            page.chapters.push(abn_report::history_chapter(&history, &study.cells));
        }
        if let [Some(source)] = experiments
            && let experiment = &source.plan.experiment
            && let Some(Ok(design)) = experiment.ablate.as_ref().map(|it| it.design(experiment))
            && let Some(cells) =
                Ablation::at_each_cell(study, tally, &design, options.scope, options.unit)
        {
            let chapters = abn_report::ablation(&cells, study).chapters();
            page.chapters.extend(chapters.iter().map(|chapter| json!(chapter)));
        }
        Ok(page)
    }

    fn report(&self, study: &Study, tally: &Tally, asked: &Options) -> Report {
        let mut options = asked.clone();
        if study.cells.len() <= MOST_CELLS {
            if asked.k.is_empty() && self.repeats > 1 {
                let most = (self.repeats <= 10).then_some(self.repeats);
                let usual = USUAL_K.into_iter().filter(|k| *k <= self.repeats);
                options.k = BTreeSet::from_iter(usual.chain(most)).into_iter().collect();
            }
            if distinct(study.cells.iter().map(|cell| cell.agents)) > 1 {
                options.sections.insert(Section::Scaling);
            }
            // Dated generations get a whole chronology.
            let systems = || study.systems.values();
            if distinct(systems().filter_map(|it| it.generation.as_ref())) > 1
                && distinct(systems().filter_map(|it| it.released)) < 2
            {
                options.sections.insert(Section::Generations);
            }
            if (2..=MOST_TIERS).contains(&tiers(study)) {
                options.by = asked.by.or(Some(Facet::Tier));
            }
        }
        let mut report = Report::new(study, tally, &options);
        if asked.k.is_empty() {
            // Nobody misses a k that they did not ask for.
            report.notices.retain(|notice| !notice.starts_with("pass@"));
            for cell in &mut report.cells {
                let known = &cell.pass_at_intervals;
                cell.pass_at.retain(|k, _| known.len() > 1 && known.contains_key(k));
            }
        }
        // A slice repeats only what was asked for, and an unasked one only its quality.
        for slice in report.slices.iter_mut().map(|slice| &mut slice.report) {
            if asked.by.is_none() || asked.k.is_empty() {
                slice.cells.iter_mut().for_each(|cell| cell.pass_at.clear());
            }
            if asked.by.is_none() {
                (slice.sections, slice.cce, slice.horizons) = Default::default();
            } else if asked.sections.is_empty() {
                (slice.sections.scaling, slice.sections.generations) = (None, None);
            }
        }
        report
    }

    fn hints(&self, study: &Study) -> Vec<String> {
        let lacks = [
            (
                distinct(study.cells.iter().map(|cell| cell.agents)) < 2,
                "What more agents add: put `agents: [1, 4, 16]` under `grid:`, and `abn run` again.",
            ),
            (
                self.repeats < 2,
                "pass@k and pass^k: put `repeats: 5` under `grid:`, and `abn run` again.",
            ),
            (tiers(study) < 2, "Quality by tier: give each task a `tier`."),
            (
                distinct(study.systems.values().filter_map(|it| it.released)) < 2,
                "The chronology: give two systems a `released` date.",
            ),
        ];
        lacks.into_iter().filter(|(lacks, _)| *lacks).map(|(_, hint)| hint.into()).collect()
    }
}

fn add_results(page: &mut Page, reading: &Reading<'_>) -> Result<()> {
    let checks = [
        (Check::Gate, "Whether to release: `abn gate`."),
        (Check::Race, "Which system is better, for the least spend: `abn race FILE`."),
        (Check::Audit, "Broken tasks and unfair graders: `abn audit FILE`."),
    ];
    let mut seen = BTreeSet::new();
    let mut homes = Vec::new();
    for (source, filing) in reading.experiments.iter().zip(reading.filings) {
        if let Some(source) = source.filter(|_| seen.insert((&filing.store, &filing.name))) {
            homes.push((filing, source.store.history(&filing.name)?.len()));
        }
    }
    for (check, hint) in checks.into_iter().filter(|_| !homes.is_empty()) {
        let mut found = Vec::new();
        for &(filing, runs) in &homes {
            // Another command's result is no reason to withhold the report.
            match check.last(filing, runs) {
                Ok(chapter) => found.extend(chapter),
                Err(error) => page.report.notices.push(format!("A result is not shown: {error}.")),
            }
        }
        if found.is_empty() {
            page.hints.push(hint.into());
        } else if check == Check::Audit && !reading.with_transcripts {
            page.hints.push(
                "The audit quotes replies and targets, so `--no-transcripts` left it out.".into(),
            );
        } else {
            page.chapters.extend(found);
        }
    }
    Ok(())
}

fn tiers(study: &Study) -> usize {
    distinct(study.tasks.iter().filter_map(|task| task.tier.as_ref()))
}

fn distinct<T: Ord>(items: impl Iterator<Item = T>) -> usize {
    BTreeSet::from_iter(items).len()
}
