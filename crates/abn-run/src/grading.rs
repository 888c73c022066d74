//! Applies an experiment's graders to what an attempt left behind.

use std::path::Path;

use abn_core::{Event, Experiment, Grade, Key, Problem, TaskFile, TaskRow};
use abn_grade::Rubric;
use abn_sandbox::Sandbox;

use crate::halt::Lost;
use crate::job::Workshop;
use crate::world::Sandboxes;
use crate::{Error, Result};

/// An attempt as it stood at its end or at a cut.
pub(crate) struct Evidence<'a> {
    /// Absent if the attempt was cut short, refused or crashed.
    pub answer: Option<&'a str>,
    pub events: &'a [Event],
    /// The key in the store of its working folder, if it had a sandbox.
    pub state: Option<Key>,
    /// The agent's own sandbox, for graders that work in place.
    pub sandbox: Option<&'a Sandbox>,
}

pub(crate) struct Graders {
    /// One for each task file.
    rubrics: Vec<Rubric>,
}

impl Graders {
    pub async fn new(
        experiment: &Experiment,
        rows: &[TaskRow],
        _folder: &Path,
        _sandboxes: &mut Sandboxes,
    ) -> Result<Self> {
        let rubric = |(place, file): (usize, &TaskFile)| {
            let answer = file.answer.as_ref().or(experiment.answer.as_ref());
            Rubric::new(answer, experiment.graders_of(file)).map_err(|problem: Problem| {
                let is_own = match problem.path[0].as_str() {
                    "answer" => file.answer.is_some(),
                    _ => !file.graders.is_empty(),
                };
                if is_own { problem.under(&["tasks", &place.to_string()]) } else { problem }
            })
        };
        let rubrics: Vec<_> =
            experiment.tasks.iter().enumerate().map(rubric).collect::<Result<_, _>>()?;
        for row in rows {
            rubrics[row.task.file].check(&row.task).map_err(|cause| Error::in_task(row, cause))?;
        }
        Ok(Self { rubrics })
    }

    /// A hash of all that shapes this task's grades.
    pub fn key(&self, row: &TaskRow) -> u64 {
        self.rubrics[row.task.file].key(&row.task)
    }

    /// Whether any grader looks at the state or the transcript, which even an attempt without an
    /// answer has.
    pub fn reads_work(&self, _row: &TaskRow) -> bool {
        false
    }

    /// Whether any grader needs the agent's own sandbox, and not just its working folder.
    pub fn works_in_place(&self, _row: &TaskRow) -> bool {
        false
    }

    /// With `verify`, the experiment's verifier rates the attempt too.
    pub async fn grade(
        &self,
        _shop: &Workshop,
        row: &TaskRow,
        evidence: &Evidence<'_>,
        _verify: bool,
    ) -> Result<Grade, Lost> {
        Ok(self.rubrics[row.task.file].grade(&row.task, evidence.answer.unwrap_or_default()))
    }
}
