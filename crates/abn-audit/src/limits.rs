//! Failures that a limit causes, and not the system's ability.

use crate::sitting::{Found, Sitting};
use crate::{Check, Try};

/// One try that runs out is an accident, and a few do not make a pattern of a whole run.
const LEAST_ON_A_TASK: usize = 2;
const LEAST_TASKS: usize = 5;
const FIX: &str = "Raise the budget, the time or `max_turns` and run again, or report the limit \
    as part of what is measured.";

pub fn check(sitting: &Sitting<'_>) -> Vec<Found> {
    let mut found = Vec::new();
    for task in sitting.tasks() {
        let tries: Vec<_> = sitting.tries(task).iter().collect();
        if let Some((cut, evidence)) = blame(&tries)
            && cut.len() >= LEAST_ON_A_TASK
            && 2 * cut.len() >= tries.len()
        {
            found.push(sitting.on_task(task, Check::Limits, &cut, evidence, FIX));
        }
    }
    for (series, repeats) in sitting.by_series().into_iter().enumerate() {
        let tries: Vec<_> = repeats.into_iter().flatten().collect();
        let Some((cut, evidence)) = blame(&tries) else { continue };
        let evidence = format!("`{}`: {evidence}", sitting.system(series));
        let finding = sitting.on_exam(Check::Limits, &cut, evidence, FIX);
        if finding.tasks.len() >= LEAST_TASKS {
            found.push((None, finding));
        }
    }
    found
}

/// The tries that were cut short, if they are most of the failures and the rest mostly pass.
fn blame<'a>(tries: &[&'a Try]) -> Option<(Vec<&'a Try>, String)> {
    let (whole, cut): (Vec<&Try>, Vec<&Try>) = tries.iter().partition(|it| it.is_whole());
    let passed = whole.iter().filter(|it| it.passed()).count();
    let wrong = whole.len() - passed;
    (cut.len() > wrong && passed >= wrong).then(|| {
        let rest = match whole.len() {
            0 => String::new(),
            whole => format!(" Of the {whole} that did not, {passed} passed."),
        };
        let evidence = format!("{} of {} trials ran into a limit.{rest}", cut.len(), tries.len());
        (cut, evidence)
    })
}
