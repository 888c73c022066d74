//! A grader's verdicts beside people's labels.

use std::collections::{BTreeMap, HashSet};

use abn_core::Label;
use abn_stats::Estimate;
use jiff::Timestamp;
use serde::Serialize;

use crate::correction::{self, Checked};
use crate::heard::{Heard, View};
use crate::sample::{Drawn, Frame};
use crate::{Agreement, Judged, Position, Said, Sample, Verdicts};

#[derive(Debug, Serialize)]
pub struct Calibration {
    pub grader: Option<String>,
    pub graded_by: String,
    pub verdicts: u64,
    /// How many attempts each person labelled.
    pub people: BTreeMap<String, u64>,
    /// Attempts that several people labelled, and those on which they all agreed.
    pub shared: u64,
    pub unanimous: u64,
    /// Labelled attempts that no sample drew. They count in `agreement`, and correct nothing.
    pub undrawn: u64,
    /// Drawn attempts that still want a label.
    pub wanted: u64,
    /// Labels that models gave, which count nowhere.
    pub model_labels: u64,
    pub agreement: Option<Agreement>,
    pub position: Option<Position>,
    pub systems: Vec<Corrected>,
    pub drift: Vec<Round>,
    /// The worst disagreements first.
    pub labels: Vec<Pair>,
}

#[derive(Debug, Default, Serialize)]
pub struct Corrected {
    pub system: String,
    /// A position in [`Verdicts::groups`].
    #[serde(skip)]
    pub group: usize,
    #[serde(skip)]
    pub tasks: usize,
    /// By the grader.
    pub quality: f64,
    /// By people, on tasks like these.
    pub corrected: Option<Estimate>,
    /// The grader's quality less people's, on exactly these attempts.
    pub bias: Option<Estimate>,
    /// The same with room for other tasks, by which gates and comparisons are corrected.
    pub bias_on_tasks_like_these: Option<Estimate>,
    /// The labels that those rest on, and the rows that people passed over.
    pub labelled: u64,
    pub skipped: u64,
    pub uncorrected: Option<Uncorrected>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Uncorrected {
    /// No random sample of its attempts has labels.
    Unlabelled,
    /// A sample has, but was drawn from other attempts.
    Outdated,
}

/// One sample, by the verdicts as they were when it was drawn.
#[derive(Debug, Serialize)]
pub struct Round {
    pub drawn: Timestamp,
    pub graded_by: String,
    /// Whether the graders or judges differ from the round before.
    pub is_changed: bool,
    pub labelled: u64,
    /// Over all the verdicts that it was drawn from.
    pub agreement: Estimate,
    /// Since the round before.
    pub change: Option<Estimate>,
}

#[derive(Debug, Serialize)]
pub struct Pair {
    pub task: String,
    pub system: String,
    pub sample: u64,
    pub grader: f64,
    pub reason: String,
    pub people: Vec<Said>,
    pub agrees: bool,
    pub is_drawn: bool,
    #[serde(skip)]
    gap: f64,
}

impl Calibration {
    /// With `is_random`, the user vouches that the labelled attempts were picked by chance.
    pub fn new(verdicts: &Verdicts, labels: &[Label], samples: &[Sample], is_random: bool) -> Self {
        let (question, scale) = (&verdicts.question, verdicts.question.scale);
        let heard = Heard::new(labels, question);
        let samples = samples.iter().filter(|it| question.is_answered_by(&it.question.grader));
        let samples = Vec::from_iter(samples);
        let drawn: HashSet<_> =
            samples.iter().flat_map(|it| &it.rows).map(|row| row.identity).collect();

        let (mut views, mut pairs, mut people) = (Vec::new(), Vec::new(), BTreeMap::new());
        let (mut shared, mut unanimous, mut wanted) = (0, 0, 0);
        for it in &verdicts.attempts {
            let said = heard.of(&it.task, &it.attempt);
            let view = said.map(|said| View::of(said, scale));
            views.push((it, view));
            wanted += u64::from(said.is_none() && drawn.contains(&it.identity));
            let (Some(said), Some(view), Some(score)) = (said, view, it.verdict()) else {
                continue;
            };
            said.iter().for_each(|said| *people.entry(said.by.clone()).or_default() += 1);
            shared += u64::from(said.len() > 1);
            unanimous += u64::from(said.len() > 1 && view.is_unanimous);
            pairs.push(Pair {
                task: it.task.clone(),
                system: verdicts.groups[it.group].clone(),
                sample: it.attempt.sample,
                grader: score,
                reason: it.reason.clone(),
                people: said.to_vec(),
                agrees: scale.class(score, it.passed) == view.class,
                is_drawn: is_random || drawn.contains(&it.identity),
                gap: (score - view.score).abs(),
            });
        }
        pairs.sort_by(|a, b| {
            let most_said = b.people.len().cmp(&a.people.len());
            a.agrees.cmp(&b.agrees).then(b.gap.total_cmp(&a.gap)).then(most_said)
        });
        Self {
            grader: question.grader.as_ref().or(question.names.first()).cloned(),
            graded_by: question.by.clone(),
            verdicts: verdicts.attempts.iter().filter_map(Judged::verdict).count() as u64,
            people,
            shared,
            unanimous,
            undrawn: pairs.iter().filter(|pair| !pair.is_drawn).count() as u64,
            wanted,
            model_labels: heard.by_models,
            agreement: Agreement::new(&views, scale),
            position: Position::new(&views, scale),
            systems: correct(verdicts, &samples, &heard, is_random),
            drift: drift(&samples, &heard),
            labels: pairs,
        }
    }
}

/// Each frame with its rows that people reached, the oldest first. Samples of the same verdicts are
/// one sample.
pub(crate) fn designs<'a>(
    samples: &[&'a Sample],
    heard: &Heard<'_>,
) -> Vec<(&'a Frame, Vec<&'a Drawn>)> {
    let (mut places, mut designs) = (BTreeMap::new(), Vec::new());
    for sample in samples {
        for row in sample.reached(heard) {
            let frame = &sample.frames[row.frame];
            let place = *places.entry(frame.verdicts).or_insert_with(|| {
                designs.push((frame, Vec::new()));
                designs.len() - 1
            });
            designs[place].1.push(row);
        }
    }
    designs
}

fn correct(
    verdicts: &Verdicts,
    samples: &[&Sample],
    heard: &Heard<'_>,
    is_random: bool,
) -> Vec<Corrected> {
    let (weights, scale) = (verdicts.weights(), verdicts.question.scale);
    let frames = Frame::all(verdicts, &weights);
    let mut labelled = vec![Vec::new(); frames.len()];
    for (it, weight) in verdicts.attempts.iter().zip(weights) {
        if heard.of(&it.task, &it.attempt).is_some() {
            labelled[it.group].extend(Drawn::new(it, weight));
        }
    }
    let designs = designs(samples, heard);

    let correct = |(group, (now, labelled)): (usize, (&Frame, &Vec<Drawn>))| {
        let is_all = labelled.len() == now.strata.iter().map(|it| it.size).sum::<usize>();
        let own = (is_random || is_all).then(|| Checked::new(now, scale, labelled.iter(), heard));
        let drawn = designs.iter().filter(|(then, _)| then.attempts == now.attempts);
        let drawn =
            drawn.map(|(then, rows)| Checked::new(then, scale, rows.iter().copied(), heard));
        let checked = drawn.chain(own).max_by_key(Checked::labelled);

        let (system, quality) = (now.group.clone(), now.quality());
        let Some(checked) = checked.filter(|it| it.labelled() > 0) else {
            let why = match designs.iter().any(|(then, _)| then.group == now.group) {
                true => Uncorrected::Outdated,
                false => Uncorrected::Unlabelled,
            };
            return Corrected {
                system,
                group,
                quality,
                uncorrected: Some(why),
                ..Corrected::default()
            };
        };
        Corrected {
            system,
            group,
            tasks: now.tasks,
            quality,
            corrected: Some(checked.people_on_tasks_like_these()),
            bias: Some(checked.people().map(|people| quality - people)),
            bias_on_tasks_like_these: Some(checked.people_by_gaps().map(|people| quality - people)),
            labelled: checked.labelled() as u64,
            skipped: (checked.rows.len() - checked.labelled()) as u64,
            uncorrected: None,
        }
    };
    frames
        .iter()
        .zip(&labelled)
        .enumerate()
        .filter(|(_, (frame, _))| frame.tasks > 0)
        .map(correct)
        .collect()
}

fn drift(samples: &[&Sample], heard: &Heard<'_>) -> Vec<Round> {
    let (mut rounds, mut before) = (Vec::new(), None);
    for sample in samples {
        let (rows, question) = (sample.reached(heard), &sample.question);
        let groups = sample.frames.iter().enumerate().map(|(place, frame)| {
            Checked::new(frame, question.scale, rows.iter().filter(|it| it.frame == place), heard)
        });
        let groups = Vec::from_iter(groups);
        if rows.is_empty() {
            continue;
        }
        let agreement = correction::agreement(&groups);
        let before = before.replace((question.setup, agreement));
        rounds.push(Round {
            drawn: sample.at,
            graded_by: question.by.clone(),
            is_changed: before.is_some_and(|(setup, _)| setup != question.setup),
            labelled: groups.iter().map(Checked::labelled).sum::<usize>() as u64,
            agreement,
            change: before.map(|(_, earlier)| agreement.less_independent(earlier)),
        });
    }
    rounds
}
