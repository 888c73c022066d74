//! What a source's labels come to, and the one place where they change tasks and trials.

use std::sync::Arc;

use abn_core::{Key, Label, Outcome, Quarantine, Says, Task, Trial};
use rustc_hash::FxHashMap;

use crate::listed;

/// The last word on each subject, whoever gave it.
#[derive(Clone, Debug, Default)]
pub struct Labels(FxHashMap<String, Said>);

/// Of one task.
#[derive(Clone, Debug, Default)]
struct Said {
    quarantine: Option<Box<Quarantine>>,
    suite: Option<String>,
    /// By system.
    categories: FxHashMap<String, Categories>,
}

/// By sample and transcript.
type Categories = FxHashMap<(u64, Option<Key>), Arc<str>>;

impl Labels {
    pub fn new(mut labels: Vec<Label>) -> Self {
        // An archive can bring labels that are older than the store's own.
        labels.sort_by_key(|label| label.at);
        let mut all: FxHashMap<String, Said> = FxHashMap::default();
        for Label { task, attempt, says, by, at } in labels {
            let said = all.entry(task).or_default();
            match (says, attempt) {
                (Says::Quarantine { reason }, _) => {
                    said.quarantine = Some(Box::new(Quarantine { reason, by, at }));
                }
                (Says::Release, _) => said.quarantine = None,
                (Says::Suite { suite }, _) => said.suite = Some(suite),
                (Says::Category { category }, Some(attempt)) => {
                    let own = said.categories.entry(attempt.system).or_default();
                    own.insert((attempt.sample, attempt.transcript), category.into());
                }
                _ => {}
            }
        }
        Self(all)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The tasks that are in quarantine, by id.
    pub fn quarantined(&self) -> Vec<(&str, &Quarantine)> {
        let held = self.0.iter().filter_map(|(id, it)| Some((&**id, it.quarantine.as_deref()?)));
        let mut held = Vec::from_iter(held);
        held.sort_by_key(|(id, _)| *id);
        held
    }

    /// Sets its suite and its quarantine. A variant shares the quarantine of its twin.
    pub fn apply(&self, task: &mut Task) {
        let own = self.of(&task.id, task);
        let twin = task.variant.as_ref().and_then(|variant| self.of(&variant.of, task));
        let quarantine = own.into_iter().chain(twin).find_map(|said| said.quarantine.clone());
        task.quarantine = task.quarantine.take().or(quarantine);
        task.suite = own.and_then(|said| said.suite.clone()).or(task.suite.take());
    }

    /// Sets the failure category of one agent's trial. `attempt` gives its sample and the key of
    /// its transcript, and is called only if a label could be about it.
    pub fn categorise<E>(
        &self,
        trial: &mut Trial,
        (task, system): (&Task, &str),
        attempt: impl FnOnce() -> Result<Option<(u64, Option<Key>)>, E>,
    ) -> Result<(), E> {
        let known = self.of(&task.id, task).and_then(|said| said.categories.get(system));
        if let Some(known) = known.filter(|_| trial.outcome != Outcome::Passed)
            && let Some(category) = attempt()?.and_then(|attempt| known.get(&attempt))
        {
            trial.failure_category = Some(category.clone());
        }
        Ok(())
    }

    pub fn has_categories(&self) -> bool {
        self.0.values().any(|said| !said.categories.is_empty())
    }

    /// The ids of the tasks that were given a suite.
    pub(crate) fn moved(&self) -> impl Iterator<Item = &String> {
        self.0.iter().filter(|(_, said)| said.suite.is_some()).map(|(id, _)| id)
    }

    /// Where suites share an id, a label names its task as `SUITE/ID`.
    fn of(&self, id: &str, task: &Task) -> Option<&Said> {
        let suite = task.suite.as_ref().filter(|_| !self.is_empty());
        suite.and_then(|suite| self.0.get(&format!("{suite}/{id}"))).or_else(|| self.0.get(id))
    }
}

/// Notices of the tasks that scores leave out.
pub fn left_out(tasks: &[Task]) -> Vec<String> {
    let held = || tasks.iter().filter(|task| task.quarantine.is_some());
    let is_variant = |task: &&Task| task.variant.is_some() && task.quarantine.is_none();
    let ending = |count: usize| if count == 1 { "" } else { "s" };
    let mut notices = Vec::new();
    if let count @ 1.. = held().count() {
        let (ending, ids) = (ending(count), listed(held().map(|task| &task.id)));
        notices.push(format!("Scores leave out {count} quarantined task{ending}: {ids}."));
    }
    if let count @ 1.. = tasks.iter().filter(is_variant).count() {
        notices.push(format!(
            "Scores leave out {count} variant{} of other tasks. A report sets each kind against its twins.",
            ending(count)
        ));
    }
    notices
}
