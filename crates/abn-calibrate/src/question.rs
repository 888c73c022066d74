//! Which graders are being checked, and how they are known again after an experiment is edited.

use std::collections::{BTreeSet, HashSet};

use abn_core::{Check, Experiment, Grader, Key, Model, Sight};
use abn_grade::label;
use serde::{Deserialize, Serialize};

use crate::{Sample, Scale};

/// Whose verdicts these are, and how they are given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    /// `None` for all graders together.
    pub grader: Option<String>,
    /// What labels call it, if it is one grader: its present name first, and then former ones.
    pub names: Vec<String>,
    /// The judges' models, or else the graders.
    pub by: String,
    /// A hash of all that decides the verdicts.
    pub setup: Key,
    /// A hash of each model that moves scores as a judge, and of what it is asked.
    pub judges: BTreeSet<u64>,
    pub scale: Scale,
}

impl Question {
    /// Of one grader or, with none, of all together. `samples` tell what labels call it.
    pub(crate) fn new(experiment: &Experiment, grader: Option<&str>, samples: &[Sample]) -> Self {
        let mut now = Self::of_file(experiment, grader);
        if let Some(own) = now.names.pop() {
            let used: BTreeSet<_> =
                samples.iter().filter_map(|it| it.question.grader.as_ref()).collect();
            let all = [&own].into_iter().chain(used.into_iter().filter(|name| **name != own));
            now.names =
                all.filter(|name| heir(experiment, name, samples) == own).cloned().collect();
        }
        now
    }

    /// The same, under its present name alone.
    pub(crate) fn of_file(experiment: &Experiment, grader: Option<&str>) -> Self {
        let names: BTreeSet<_> = graders(experiment).map(label).collect();
        let is_alone = |file| experiment.graders_of(file).len() == 1;
        let only =
            names.first().filter(|_| names.len() == 1 && experiment.tasks.iter().all(is_alone));
        let grader = grader.filter(|_| only.is_none()).map(str::to_owned);

        // One more task file under the same graders is the same setup.
        let mut seen = HashSet::new();
        let asked =
            graders(experiment).filter(|it| is_named(it, &grader) && seen.insert(Key::of(it)));
        let (mut by, mut setup, mut judges) = (BTreeSet::new(), Vec::new(), BTreeSet::new());
        for it in asked {
            let (mut essences, mut least) = (BTreeSet::from([essence(it)]), None);
            if let Check::Judge { judges: names, threshold, .. } = &it.check {
                by.extend(panel(experiment, names).map(|model| model.name.clone()));
                let asks = |model: &Model| Key::of(&(essence(it), model.identity())).short();
                (essences, least) = (panel(experiment, names).map(asks).collect(), *threshold);
                judges.extend(essences.iter().filter(|_| abn_grade::counts(it)));
            } else {
                by.insert(label(it));
            }
            setup.push(Key::of(&(essences, least, it.weight, it.must_pass)).0);
        }
        setup.sort_unstable();
        let by =
            if by.is_empty() { "the tasks' tests".into() } else { Vec::from_iter(by).join(", ") };
        let names = grader.iter().chain(only).cloned().collect();
        let scale = scale(experiment, &grader);
        Self { grader, names, by, setup: Key::of(&setup), judges, scale }
    }

    /// Whether a label that names `grader` answers this.
    pub(crate) fn is_answered_by(&self, grader: &Option<String>) -> bool {
        grader.as_ref().map_or(self.grader.is_none(), |name| self.names.contains(name))
    }

    /// Whether it has the very graders of `then`, or at least one of its judges.
    pub(crate) fn keeps(&self, then: &Self) -> bool {
        then.setup == self.setup || !then.judges.is_disjoint(&self.judges)
    }
}

/// The present name of the grader that was last sampled as `name`. Labels follow a grader that is
/// renamed, and stay with the name where the grader is changed.
pub(crate) fn heir(experiment: &Experiment, name: &str, samples: &[Sample]) -> String {
    let last = samples.iter().rfind(|it| it.question.grader.as_deref() == Some(name));
    let keeps = |now: &String| {
        last.is_some_and(|last| Question::of_file(experiment, Some(now)).keeps(&last.question))
    };
    let heirs = graders(experiment).map(label).collect::<BTreeSet<_>>().into_iter().filter(keeps);
    heirs.min_by_key(|now| now != name).unwrap_or_else(|| name.to_owned())
}

pub(crate) fn graders(experiment: &Experiment) -> impl Iterator<Item = &Grader> {
    experiment.tasks.iter().flat_map(|file| experiment.graders_of(file))
}

pub(crate) fn is_named(grader: &Grader, name: &Option<String>) -> bool {
    name.as_ref().is_none_or(|name| *name == label(grader))
}

/// The judge whose score is the verdict on every task, so that people can use its scale.
pub(crate) fn sole_judge<'a>(
    experiment: &'a Experiment,
    name: &Option<String>,
) -> Option<&'a Check> {
    let mut asked = graders(experiment).filter(|it| is_named(it, name));
    let first = asked.next().filter(|it| !it.not && matches!(it.check, Check::Judge { .. }))?;
    asked.all(|other| other == first).then_some(&first.check)
}

fn scale(experiment: &Experiment, name: &Option<String>) -> Scale {
    match sole_judge(experiment, name) {
        Some(Check::Judge { against: Some(_), .. }) => Scale::PAIRWISE,
        Some(Check::Judge { scale: Some(top), threshold, .. }) => {
            let top = f64::from(*top);
            Scale { top, pass: threshold.map_or(1.0, |least| least / top), is_pairwise: false }
        }
        _ => Scale::PASS_OR_FAIL,
    }
}

fn panel<'a>(experiment: &'a Experiment, names: &'a [String]) -> impl Iterator<Item = &'a Model> {
    let chosen =
        experiment.judges.iter().filter(|(name, _)| names.is_empty() || names.contains(name));
    chosen.map(|(_, model)| model)
}

/// A hash of what a grader checks. Names, order and spacing are left out, so that tidying the
/// experiment does not pass for mending a judge.
fn essence(grader: &Grader) -> u64 {
    let Check::Judge { rubric, sees, paths, scale, against, judges: _, threshold: _ } =
        &grader.check
    else {
        return Key::of(&Grader { not: grader.not, ..grader.check.clone().into() }).short();
    };
    let texts = [Some(rubric), against.as_ref()];
    let texts = texts.map(|text| text.map(|it| it.replace(char::is_whitespace, "")));
    let sees = [Sight::Target, Sight::Transcript].map(|sight| sees.contains(&sight));
    Key::of(&(texts, sees, BTreeSet::from_iter(paths), scale, grader.not)).short()
}
