//! What a report that rests on a judge must say of it.

use std::collections::BTreeSet;

use abn_core::Check;
use abn_run::Bought;
use abn_stats::Estimate;
use abn_store::Result;

use crate::experiment::{graders, question};
use crate::heard::Heard;
use crate::{Calibration, Corrected, Graded, Sample};

/// One for each judge grader. Without `counts`, which keeps the attempts that are scored, they
/// correct nothing.
pub fn notices(
    graded: &Graded<'_>,
    counts: Option<impl Fn(&Bought) -> bool>,
) -> Result<Vec<String>> {
    let (experiment, store) = (&graded.plan.experiment, graded.store);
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
        // `abn calibrate` says why there are no verdicts.
        let verdicts = (counts.as_ref())
            .and_then(|counts| graded.verdicts(now.grader.as_deref(), &labels, counts).ok());
        let found = verdicts.map(|it| Calibration::new(&it, &labels, &samples, false));
        let all = Vec::from_iter(found.iter().flat_map(|it| &it.systems).filter_map(corrected));
        let what = if now.grader.is_some() { "that grader's score" } else { "the quality" };
        let correction = match &all[..] {
            [] => "These scores are".into(),
            all => format!(
                "Corrected by people's labels, {what} of one attempt is {}. All other figures are",
                all.join("; ")
            ),
        };
        format!(
            "{lead}, {state}. {correction} not corrected: `abn calibrate {name}` sets the verdicts \
             against people's (attempts labelled: {count})."
        )
    };
    Ok(judges.into_iter().map(notice).collect())
}

fn corrected(it: &Corrected) -> Option<String> {
    let (Estimate { mean, low, high }, Corrected { system, quality, .. }) = (it.corrected?, it);
    Some(format!("{mean:.3} ({low:.3} to {high:.3}) for `{system}`, graded {quality:.3}"))
}
