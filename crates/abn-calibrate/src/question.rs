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
    /// Other names that labels may give it: its own as the only grader there is, and former ones.
    pub aliases: Vec<String>,
    /// The judges' models, or else the graders.
    pub by: String,
    /// A hash of all that decides the verdicts.
    pub setup: Key,
    /// One for each judge grader that moves scores, of its models and what they are asked.
    pub judges: BTreeSet<u64>,
    pub scale: Scale,
}

impl Question {
    /// Of one grader or, with none, of all together. `samples` tell its former names.
    pub(crate) fn new(experiment: &Experiment, grader: Option<&str>, samples: &[Sample]) -> Self {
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
            let essence = essence(experiment, it);
            let mut least = None;
            if let Check::Judge { judges: names, threshold, .. } = &it.check {
                by.extend(panel(experiment, names).map(|model| model.name.clone()));
                judges.extend(abn_grade::counts(it).then_some(essence));
                least = *threshold;
            } else {
                by.insert(label(it));
            }
            setup.push(Key::of(&(essence, least, it.weight, it.must_pass)).0);
        }
        setup.sort_unstable();
        let by =
            if by.is_empty() { "the tasks' tests".into() } else { Vec::from_iter(by).join(", ") };
        let (aliases, scale) = (Vec::from_iter(only.cloned()), scale(experiment, &grader));
        let mut now = Self { grader, aliases, by, setup: Key::of(&setup), judges, scale };

        if now.name().is_some() {
            let earlier = samples.iter().map(|it| &it.question).filter(|then| now.keeps(then));
            let former = earlier.filter_map(|then| then.grader.clone());
            let former: BTreeSet<_> = former.filter(|name| !names.contains(name)).collect();
            now.aliases.extend(former);
        }
        now
    }

    /// If it is of one grader.
    pub(crate) fn name(&self) -> Option<&String> {
        self.grader.as_ref().or(self.aliases.first())
    }

    /// Whether a label that names `grader` answers this.
    pub(crate) fn is_answered_by(&self, grader: &Option<String>) -> bool {
        *grader == self.grader || grader.as_ref().is_some_and(|name| self.aliases.contains(name))
    }

    /// Whether it has the very graders of `then`, or at least one of its judges.
    pub(crate) fn keeps(&self, then: &Self) -> bool {
        then.setup == self.setup || !then.judges.is_disjoint(&self.judges)
    }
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
fn essence(experiment: &Experiment, grader: &Grader) -> u64 {
    let Check::Judge { rubric, judges, sees, paths, scale, against, threshold: _ } = &grader.check
    else {
        return Key::of(&Grader { not: grader.not, ..grader.check.clone().into() }).short();
    };
    let models: BTreeSet<_> = panel(experiment, judges).map(|it| it.identity().0).collect();
    let texts = [Some(rubric), against.as_ref()];
    let texts = texts.map(|text| text.map(|it| it.replace(char::is_whitespace, "")));
    let sees = [Sight::Target, Sight::Transcript].map(|sight| sees.contains(&sight));
    Key::of(&(models, texts, sees, BTreeSet::from_iter(paths), scale, grader.not)).short()
}
