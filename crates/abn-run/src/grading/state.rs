//! An attempt's working folder, as graders and votes see it.

use std::path::Path;

use abn_core::{Answer, Files, Key, Manifest};
use tokio::sync::OnceCell;

use super::Evidence;
use super::scheme::Scheme;
use crate::halt::Lost;
use crate::road::Road;

/// Names by which Python and pytest load code or settings that no test asked for.
const HOOKS: [&str; 6] = [
    "conftest.py",
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    "sitecustomize.py",
    "usercustomize.py",
];
/// At the top of the folder, these stand in for the test runner under `python -m`.
const RUNNERS: [&str; 4] = ["pytest", "pytest.py", "unittest", "unittest.py"];

pub struct State<'a> {
    road: &'a Road,
    evidence: &'a Evidence<'a>,
    artifacts: &'a [String],
    files: OnceCell<Files>,
}

impl<'a> State<'a> {
    pub fn new(road: &'a Road, evidence: &'a Evidence<'a>, artifacts: &'a [String]) -> Self {
        Self { road, evidence, artifacts, files: OnceCell::new() }
    }

    pub async fn files(&self) -> Result<&Files, Lost> {
        self.files.get_or_try_init(|| self.load(self.evidence.state)).await
    }

    /// The files with the hooks as they were at the start, apart from those that are artifacts, and
    /// with no compiled Python, which could stand in for a grader's source.
    pub async fn disarmed(&self) -> Result<Files, Lost> {
        let (left, first) = (self.files().await?, self.manifest(self.evidence.first_state).await?);
        let is_named =
            |path: &str, names: &[&str]| names.contains(&path.rsplit('/').next().unwrap_or(path));
        let is_hook = |path: &str| {
            let is_asked_for = self.artifacts.iter().any(|it| it.trim_start_matches("./") == path);
            // A runner that was there at the start is the subject of the task.
            let is_runner = RUNNERS.contains(&path) && !first.entries.contains_key(path);
            (is_named(path, &HOOKS) || is_runner) && !is_asked_for
        };
        let mut files = left.clone();
        left.iter()
            .filter(|(path, _)| is_hook(path) || is_named(path, &["__pycache__"]))
            .for_each(|(path, _)| files.remove(path));
        if first.entries.keys().any(|path| is_hook(path)) {
            let first = self.load(self.evidence.first_state).await?;
            for (path, entry) in first.iter().filter(|(path, _)| is_hook(path)) {
                // The agent may have put a file where the hook's folder was.
                let _ = files.insert(path, entry.clone());
            }
        }
        Ok(files)
    }

    /// What an attempt whose work was graded votes for. `answer` is what its reply held.
    pub async fn ballot(
        &self,
        scheme: &Scheme,
        answer: Option<Answer>,
    ) -> Result<Option<Answer>, Lost> {
        let Some(state) = self.evidence.state else { return Ok(answer) };
        let blank = Answer { text: String::new(), ballot: Answer::BLANK, span: 0..0 };
        let is_declared = !self.artifacts.is_empty();
        if !is_declared && scheme.checks_answer && !scheme.probes.iter().any(|it| it.reads_state())
        {
            return Ok(answer.or(Some(blank)));
        }
        let work = self.hash(state).await?;
        // Agents that were stopped before they did anything must not outvote those that finished.
        if let (None, Some(first)) = (self.evidence.answer, self.evidence.first_state)
            && self.hash(first).await? == work
        {
            return Ok(Some(blank));
        }
        let answer = answer.filter(|_| scheme.checks_answer).unwrap_or(blank);
        let ballot = Key::of(&(work, (!is_declared).then_some(answer.ballot))).short();
        Ok(Some(Answer { ballot, ..answer }))
    }

    fn is_artifact(&self, path: &str) -> bool {
        self.artifacts
            .iter()
            .any(|artifact| Path::new(path).starts_with(artifact.trim_start_matches("./")))
    }

    async fn hash(&self, state: Key) -> Result<Key, Lost> {
        if self.artifacts.is_empty() {
            return Ok(state);
        }
        let mut entries = self.manifest(Some(state)).await?.entries;
        entries.retain(|path, _| self.is_artifact(path));
        Ok(Key::of(&entries))
    }

    async fn load(&self, state: Option<Key>) -> Result<Files, Lost> {
        self.read(state, |state| self.road.store.state(state)).await
    }

    async fn manifest(&self, state: Option<Key>) -> Result<Manifest, Lost> {
        self.read(state, |state| self.road.store.content(state)).await
    }

    /// A state that was kept a moment ago may still be on its way to the store.
    async fn read<T: Default>(
        &self,
        state: Option<Key>,
        read: impl Fn(Key) -> abn_store::Result<T>,
    ) -> Result<T, Lost> {
        let Some(state) = state else { return Ok(T::default()) };
        if let Ok(found) = read(state) {
            return Ok(found);
        }
        self.road.flush().await?;
        self.road.recall_state(state).await?;
        self.road.halt.check(read(state))
    }
}
