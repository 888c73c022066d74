//! Applies an experiment's graders and its verifier to what an attempt left behind.

mod command;
mod fit;
mod judge;
mod rehearsal;
mod scheme;
mod sql;
mod state;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use abn_core::{Event, Experiment, Grade, Grader, Key, Problem, Rating, TaskRow, mix};

pub(crate) use self::command::reward;
pub(crate) use self::scheme::REASON_BYTES;
use self::scheme::Scheme;
use crate::halt::Lost;
use crate::job::Workshop;
use crate::world::{Sandboxes, World};
use crate::{Error, Result};

/// An attempt as it stood at its end or at a cut.
pub(crate) struct Evidence<'a> {
    /// Absent if the attempt was cut short, refused or crashed.
    pub answer: Option<&'a str>,
    pub events: &'a [Event],
    pub is_outside: bool,
    /// The key in the store of its working folder, if it had a sandbox.
    pub state: Option<Key>,
    pub first_state: Option<Key>,
    /// The agent's own sandbox, for graders that work in place.
    pub world: Option<&'a World>,
    /// What they found there, once it is gone. See [`abn_core::Attempt::verdicts`].
    pub verdicts: &'a [(Key, Key)],
}

pub(crate) struct Graders {
    /// For each task file that has graders.
    of_files: Vec<Option<Scheme>>,
    /// For tasks that bring their own, by a hash of them and the file.
    of_tasks: HashMap<Key, Scheme>,
    verifier: Option<Scheme>,
    artifacts: Vec<String>,
    /// The real paths of the graders' files.
    secrets: Vec<PathBuf>,
}

impl Graders {
    /// Call it before any other sandbox is prepared, as it hides the graders' files from them.
    pub async fn new(
        experiment: &Experiment,
        rows: &[TaskRow],
        folder: &Path,
        sandboxes: &mut Sandboxes,
    ) -> Result<Self> {
        let mut graders = Self::compile(experiment, rows, folder)?;
        let schemes = graders.of_files.iter().flatten().chain(graders.of_tasks.values());
        graders.secrets = schemes.flat_map(Scheme::sources).cloned().collect();
        graders.check_secrets(experiment, folder)?;
        sandboxes.hide(&graders.secrets);

        for row in rows {
            for scheme in [graders.scheme(row)].into_iter().chain(&graders.verifier) {
                scheme.check(row)?;
                for command in scheme.commands() {
                    let prepared = command.prepare(row, sandboxes).await;
                    prepared.map_err(|error| scheme.blame(row, error))?;
                }
            }
        }
        graders.check_systems(experiment, rows, folder, sandboxes)?;
        Ok(graders)
    }

    fn compile(experiment: &Experiment, rows: &[TaskRow], folder: &Path) -> Result<Self> {
        experiment
            .artifacts
            .iter()
            .try_for_each(|path| abn_grade::check_path("artifacts", path))?;
        let answer =
            |file: usize| experiment.tasks[file].answer.as_ref().or(experiment.answer.as_ref());
        let mut of_files = Vec::new();
        for (place, file) in experiment.tasks.iter().enumerate() {
            let own = ["tasks".to_owned(), place.to_string()];
            let above = if file.graders.is_empty() { &[][..] } else { &own };
            let path = [above, &["graders".to_owned()]].concat();
            let graders = Some(experiment.graders_of(file)).filter(|all| !all.is_empty());
            let scheme =
                graders.map(|all| Scheme::new(experiment, folder, answer(place), all, path));
            of_files.push(scheme.transpose().map_err(|problem| {
                let is_own = problem.path[0] == "answer" && file.answer.is_some();
                if is_own { problem.under(&["tasks", &own[1]]) } else { problem }
            })?);
        }

        let mut of_tasks = HashMap::new();
        for row in rows {
            match own_graders(row) {
                Some((key, own)) if !of_tasks.contains_key(&key) => {
                    let scheme =
                        Scheme::new(experiment, folder, answer(row.task.file), own, vec![]);
                    of_tasks.insert(key, scheme.map_err(|it| Error::in_task(row, it.to_string()))?);
                }
                None if of_files[row.task.file].is_none() => {
                    let cause = format!("nothing grades the tasks of {}", row.path.display());
                    let fix = "add `graders: [{type: exact}]` or another type";
                    return Err(Problem::new("graders", cause, fix).into());
                }
                _ => {}
            }
        }

        if let Some(place) = (1..experiment.tasks.len()).find(|&file| answer(file) != answer(0))
            && !experiment.verifier.is_empty()
        {
            let cause = "one verifier serves all tasks, and their files differ in `answer`";
            let problem = Problem::new("answer", cause, "set `answer` once, at the top level");
            return Err(problem.under(&["tasks", &place.to_string()]).into());
        }
        let verifier = Some(&experiment.verifier).filter(|all| !all.is_empty()).map(|all| {
            Scheme::new(experiment, folder, answer(0), all, vec![scheme::VERIFIER.to_owned()])
        });
        let (verifier, artifacts) = (verifier.transpose()?, experiment.artifacts.clone());
        Ok(Self { of_files, of_tasks, verifier, artifacts, secrets: Vec::new() })
    }

    /// A hash of the experiment's own commands, with their files.
    pub fn own_files(&self) -> Key {
        let commands =
            self.of_files.iter().flatten().chain(&self.verifier).flat_map(Scheme::commands);
        Key::of(&Vec::from_iter(commands.map(|command| command.own_key)))
    }

    /// A hash of all that shapes this task's grades.
    pub fn key(&self, row: &TaskRow, sandboxes: &Sandboxes) -> u64 {
        let scheme = self.scheme(row);
        match scheme.probes.is_empty() {
            true => scheme.rubric.key(&row.task),
            false => mix(scheme.key(row, sandboxes), Key::of(&self.artifacts).short()),
        }
    }

    /// The same for the verifier's ratings, on all tasks. Of a task, it sees only what an attempt's
    /// own identity covers.
    pub fn verifier_key(&self, rows: &[TaskRow], sandboxes: &Sandboxes) -> u64 {
        let Some(verifier) = &self.verifier else { return 0 };
        let worlds: BTreeSet<_> = (verifier.commands())
            .flat_map(|command| rows.iter().map(|row| command.key(row, sandboxes)))
            .collect();
        Key::of(&(verifier.rubric.key(&Default::default()), judge::keys(verifier), worlds)).short()
    }

    /// A hash of the graders that cannot be applied later, if there are any.
    pub fn key_in_place(&self, row: &TaskRow) -> Option<Key> {
        let keys: Vec<_> = self.scheme(row).keys_in_place(row).collect();
        (!keys.is_empty()).then(|| Key::of(&keys))
    }

    /// Whether any grader looks at the state or the transcript, which even an attempt without an
    /// answer has.
    pub fn reads_work(&self, row: &TaskRow) -> bool {
        self.scheme(row).probes.iter().any(|probe| probe.reads_work())
    }

    /// Whether any grader looks at the working folder as it was stored.
    pub fn reads_snapshot(&self, row: &TaskRow) -> bool {
        let mut probes = self.scheme(row).probes.iter();
        probes.any(|probe| probe.reads_state() && !probe.command().is_some_and(|it| it.in_place))
    }

    /// Whether any grader needs the agent's own sandbox, and not just its working folder.
    pub fn works_in_place(&self, row: &TaskRow) -> bool {
        self.scheme(row).commands().any(|command| command.in_place)
    }

    /// With `verify`, the experiment's verifier rates the attempt too.
    pub async fn grade(
        &self,
        shop: &Workshop,
        row: &TaskRow,
        evidence: &Evidence<'_>,
        verify: bool,
    ) -> Result<Grade, Lost> {
        let scheme = self.scheme(row);
        if scheme.probes.is_empty() && !verify {
            return Ok(scheme.rubric.grade(&row.task, evidence.answer.unwrap_or_default()));
        }
        // Boxed, so that the common case above does not carry this future around.
        Box::pin(self.examine(shop, row, evidence, verify)).await
    }

    async fn examine(
        &self,
        shop: &Workshop,
        row: &TaskRow,
        evidence: &Evidence<'_>,
        verify: bool,
    ) -> Result<Grade, Lost> {
        let (scheme, verifier) = (self.scheme(row), self.verifier.as_ref().filter(|_| verify));
        let state = state::State::new(&shop.road, evidence, &self.artifacts);
        let (mut grade, _) = scheme.apply(shop, row, evidence, &state).await?;
        if self.reads_work(row) {
            grade.answer = state.ballot(scheme, grade.answer).await?;
        }
        if let Some(verifier) = verifier {
            let (Grade { score, findings, .. }, cost) =
                verifier.apply(shop, row, evidence, &state).await?;
            grade.rating = Some(Box::new(Rating { score, findings, ..cost }));
        }
        Ok(grade)
    }

    fn scheme(&self, row: &TaskRow) -> &Scheme {
        match own_graders(row) {
            Some((key, _)) => &self.of_tasks[&key],
            None => self.of_files[row.task.file].as_ref().expect("every task has graders"),
        }
    }
}

fn own_graders(row: &TaskRow) -> Option<(Key, &[Grader])> {
    let graders = Some(&row.hidden.as_ref()?.graders).filter(|all| !all.is_empty())?;
    Some((Key::of(&(row.task.file, graders)), graders))
}
