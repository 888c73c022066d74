//! What a report that rests on a judge must say of it.

use std::collections::BTreeSet;

use abn_core::Check;
use abn_core::syntax::in_shell;
use abn_run::Bought;
use abn_stats::{Bias, Estimate};
use abn_store::Result;

use crate::biases::Biases;
use crate::heard::Heard;
use crate::question::{graders, is_named};
use crate::{Calibration, Corrected, Graded, Question, Sample};

/// How an experiment's judges stand against people.
#[derive(Default)]
pub struct Checkup {
    /// One for each judge grader.
    pub notices: Vec<String>,
    /// For each of the plan's cells, if there is a judge.
    pub biases: Vec<Bias>,
}

impl Checkup {
    /// `counts` keeps the attempts that are scored.
    pub fn of(graded: &Graded<'_>, counts: impl Fn(&Bought) -> bool) -> Result<Self> {
        let (experiment, store) = (&graded.plan.experiment, graded.store);
        let judges = graders(experiment).filter(|it| matches!(it.check, Check::Judge { .. }));
        let judges: BTreeSet<_> = judges.map(abn_grade::label).collect();
        if judges.is_empty() {
            return Ok(Self::default());
        }
        let name = &experiment.name;
        let (labels, samples) = (store.labels(name)?, store.samples::<Sample>(name)?);

        // Labels on the whole verdict check its judges too.
        let asked = judges.iter().map(|judge| Some(judge.as_str())).chain([None]);
        let mut questions = Vec::from_iter(asked.map(|it| Question::new(experiment, it, &samples)));
        questions.dedup();
        let (mut biases, mut labelled) = (Biases::default(), Vec::new());
        for now in &questions {
            let heard = Heard::new(&labels, now);
            if heard.count() == 0 {
                continue;
            }
            // A judge that only observes moves no score.
            let moves_scores =
                graders(experiment).any(|it| is_named(it, &now.grader) && abn_grade::counts(it));
            if moves_scores {
                biases.recall(now, &samples, &heard);
            }
            // `abn calibrate` says why there are no verdicts.
            let verdicts = graded.verdicts_of_cells(now.clone(), &labels, &counts);
            let found = verdicts.map_or(Vec::new(), |(verdicts, cells)| {
                let found = Calibration::new(&verdicts, &labels, &samples, false).systems;
                if moves_scores {
                    biases.measure(&verdicts, &cells, &found);
                }
                found
            });
            labelled.push((now, heard, found));
        }

        let name = in_shell(name);
        let notice = |judge: &String| {
            let lead = format!("Scores rest on the judge grader `{judge}`");
            let mut asked = labelled.iter();
            let Some((now, heard, found)) =
                asked.find(|(now, ..)| now.grader.as_ref().is_none_or(|it| it == judge))
            else {
                return format!(
                    "{lead}, which was never calibrated against people. `abn calibrate {name} --draw \
                 sheet.csv` starts that."
                );
            };
            let mut own = samples.iter().filter(|it| now.is_answered_by(&it.question.grader));
            let state = match own.rfind(|sample| !sample.reached(heard).is_empty()) {
                None => "which has labels, but was never calibrated on a drawn sample".into(),
                Some(Sample { question: then, at, .. }) => {
                    let day = at.strftime("%F");
                    if then.setup == now.setup {
                        format!("which was last calibrated on {day}")
                    } else if Question::of_file(experiment, Some(judge)).keeps(then) {
                        format!(
                            "which was last calibrated on {day}, with other graders or settings"
                        )
                    } else {
                        format!("which has changed since it was calibrated on {day}")
                    }
                }
            };
            let count = heard.count();
            let all = Vec::from_iter(found.iter().filter_map(corrected));
            let what = if now.grader.is_some() { "that grader's score" } else { "the quality" };
            let correction = match &all[..] {
                [] => "These scores are".into(),
                all => format!(
                    "Corrected by people's labels, {what} of one attempt is {}. Figures that do not say so are",
                    all.join("; ")
                ),
            };
            format!(
                "{lead}, {state}. {correction} not corrected: `abn calibrate {name}` sets the verdicts \
             against people's (attempts labelled: {count})."
            )
        };
        let cells = graded.plan.cells.iter().enumerate();
        let all = Question::of_file(experiment, None);
        Ok(Self {
            notices: judges.iter().map(notice).collect(),
            biases: cells.map(|(place, cell)| biases.of(place, cell, &all)).collect(),
        })
    }
}

fn corrected(it: &Corrected) -> Option<String> {
    let (Estimate { mean, low, high }, Corrected { system, quality, .. }) = (it.corrected?, it);
    Some(format!("{mean:.3} ({low:.3} to {high:.3}) for `{system}`, graded {quality:.3}"))
}
