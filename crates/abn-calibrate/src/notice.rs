//! What a report that rests on a judge must say of it.

use std::collections::BTreeSet;

use abn_core::{Check, Experiment};
use abn_store::{Result, Store};

use crate::Sample;
use crate::experiment::{graders, question};
use crate::heard::Heard;

/// One sentence for each judge grader.
pub fn notices(experiment: &Experiment, store: &Store) -> Result<Vec<String>> {
    let judges = graders(experiment).filter(|it| matches!(it.check, Check::Judge { .. }));
    let judges: BTreeSet<_> = judges.map(abn_grade::label).collect();
    if judges.is_empty() {
        return Ok(Vec::new());
    }
    let name = &experiment.name;
    let (labels, samples) = (store.labels(name)?, store.samples::<Sample>(name)?);
    let notice = |judge: String| {
        // Labels on the whole verdict check its judges too.
        let questions = [Some(judge.as_str()), None].map(|it| question(experiment, it));
        let mut heard = questions.iter().map(|it| (it, Heard::new(&labels, it)));
        let lead = format!("Scores rest on the judge grader `{judge}`");
        let Some((now, heard)) = heard.find(|(_, heard)| heard.count() > 0) else {
            return format!(
                "{lead}, which was never calibrated against people. `abn calibrate {name} --draw \
                 sheet.csv` starts that."
            );
        };
        let mut own = samples.iter().filter(|it| now.is_answered_by(&it.question.grader));
        let state = match own.rfind(|sample| !sample.reached(&heard).is_empty()) {
            None => "which has labels, but was never calibrated on a drawn sample".into(),
            Some(last) if last.question.setup != now.setup => {
                format!("which has changed since it was calibrated on {}", last.at.strftime("%F"))
            }
            Some(last) => format!("which was last calibrated on {}", last.at.strftime("%F")),
        };
        let count = heard.count();
        format!(
            "{lead}, {state}. These scores are not corrected: `abn calibrate {name}` sets them \
             against people's (attempts labelled: {count})."
        )
    };
    Ok(judges.into_iter().map(notice).collect())
}
