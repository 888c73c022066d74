//! One suite's part of the trials.

use std::collections::{BTreeSet, HashSet};

use abn_core::{Task, Trial};
use abn_logs::Collection;
use anyhow::{Result, bail};

/// Reads as `read` does, but keeps only the tasks of `suite` and their variants.
pub fn read(
    suite: &str,
    read: impl FnOnce(&mut dyn FnMut(&Trial)) -> Result<Collection>,
    emit: &mut dyn FnMut(&Trial),
) -> Result<Collection> {
    // A task's suite is settled only once every source has been read.
    let mut trials = Vec::new();
    let mut found = read(&mut |trial| trials.push(trial.clone()))?;
    let study = &mut found.study;
    let own = study.tasks.iter().filter(|task| task.suite.as_deref() == Some(suite));
    let own: HashSet<_> = own.map(|task| &task.id).collect();
    if own.is_empty() {
        let suites = BTreeSet::from_iter(study.tasks.iter().filter_map(|it| it.suite.as_deref()));
        let help = match Vec::from_iter(suites).join(", ") {
            none if none.is_empty() => {
                "give tasks a `suite`, or move them with `abn suites`".into()
            }
            names => format!("the suites are: {names}"),
        };
        bail!("no task is in the suite `{suite}`\nhelp: {help}");
    }
    let is_kept = |task: &Task| {
        own.contains(&task.id) || task.variant.as_ref().is_some_and(|it| own.contains(&it.of))
    };
    let kept = Vec::from_iter((0..study.tasks.len()).filter(|&at| is_kept(&study.tasks[at])));
    for trial in trials {
        if let Ok(task) = kept.binary_search(&trial.task) {
            emit(&Trial { task, ..trial });
        }
    }
    study.tasks = kept.iter().map(|&at| study.tasks[at].clone()).collect();
    for system in study.systems.values_mut().filter(|system| !system.task_hashes.is_empty()) {
        system.task_hashes = kept.iter().map(|&at| *system.task_hashes.get(at)?).collect();
    }
    study.notices.push(format!("Only the suite `{suite}` is judged."));
    Ok(found)
}
