//! Sandboxes, and the states of their working folders.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use abn_core::{Files, Key, Problem, SandboxConfig, TaskRow};
use abn_sandbox::{Backend, Error, Sandbox, build_context};
use serde_json::{Value, json};

use crate::halt::Lost;
use crate::road::Road;

/// The back ends that an experiment needs, each prepared once.
pub(crate) struct Sandboxes {
    shared: SandboxConfig,
    folder: PathBuf,
    hidden: Vec<PathBuf>,
    backends: HashMap<Key, Backend>,
    /// See [`Backend::identity`].
    identities: HashMap<Key, String>,
    purpose: Purpose,
    /// See [`abn_store::Roster::images`].
    pub images: BTreeMap<String, String>,
    /// The folders that their images were built from, as they were named, and the hash of each.
    pub builds: BTreeMap<PathBuf, String>,
    /// The images that a forecast did not find, in words. Their identity is empty.
    pub absent: BTreeSet<String>,
}

/// What an experiment's inputs are gathered for.
pub(crate) enum Purpose {
    Run,
    /// Nothing is built or pulled.
    Forecast,
    /// No back end is made: they are only identified.
    Comparison(Recall),
}

/// The images of an earlier run.
#[derive(Default)]
pub(crate) struct Recall {
    pub images: BTreeMap<String, String>,
    /// Whether to ask the engine what a name stands for now.
    pub asks_engine: bool,
}

impl Sandboxes {
    pub fn new(
        shared: &SandboxConfig,
        folder: &Path,
        hidden: Vec<PathBuf>,
        purpose: Purpose,
    ) -> Self {
        let (shared, folder) = (shared.clone(), folder.to_owned());
        let (backends, identities, images, builds, absent) = Default::default();
        Self { shared, folder, hidden, backends, identities, purpose, images, builds, absent }
    }

    /// Whether preparing it made a back end, as it always does for a run.
    pub fn can_start(&self, row: &TaskRow, own: &SandboxConfig) -> bool {
        self.backends.contains_key(&Key::of(&(&row.setting().sandbox, own)))
    }

    pub fn is_empty(&self) -> bool {
        self.backends.is_empty()
    }

    /// Keeps more paths out of sight of the back ends that are prepared after this.
    pub fn hide(&mut self, paths: &[PathBuf]) {
        self.hidden.extend_from_slice(paths);
    }

    /// A hash of a prepared sandbox's keys and image.
    pub fn identity(&self, row: &TaskRow, own: &SandboxConfig) -> Key {
        let identity = &self.identities[&Key::of(&(&row.setting().sandbox, own))];
        Key::of(&(SandboxConfig { build: None, ..self.config(row, own) }, identity))
    }

    /// The experiment's sandbox, overlaid with the task's keys and then with `own`. Returns its
    /// back end's identity.
    pub async fn prepare(&mut self, row: &TaskRow, own: &SandboxConfig) -> crate::Result<&str> {
        let key = Key::of(&(&row.setting().sandbox, own));
        if !self.identities.contains_key(&key) {
            let config = self.config(row, own);
            let (image, identity) =
                self.identify(key, &config).await.map_err(|error| match error {
                    Error::Config(problem) => problem.under(&["sandbox"]).into(),
                    other => crate::Error::from(other),
                })?;
            self.builds.extend(config.build.zip(image.clone()));
            self.images.extend(image.map(|image| (image, identity.clone())));
            self.identities.insert(key, identity);
        }
        Ok(&self.identities[&key])
    }

    /// Its [`Backend::source`] and its identity. A back end that is made is kept under `key`.
    async fn identify(
        &mut self,
        key: Key,
        config: &SandboxConfig,
    ) -> Result<(Option<String>, String), Error> {
        let (folder, hidden) = (&self.folder, &self.hidden);
        let backend = match &self.purpose {
            Purpose::Run => Some(Backend::prepare(config, folder, hidden).await?),
            Purpose::Forecast => Backend::prepare_if_here(config, folder, hidden).await?,
            Purpose::Comparison(recall) => {
                let built = config.build.as_deref().map(|build| self.context(build)).transpose()?;
                let image = built.map(|files| files.key().to_string()).or(config.image.clone());
                let identity = recall.identity(config, image.as_deref()).await;
                return Ok((image, identity));
            }
        };
        let Some(backend) = backend else {
            let built = config.build.iter().map(|it| format!("the image of `{}`", it.display()));
            let named = config.image.iter().map(|name| format!("the image `{name}`"));
            self.absent.extend(built.chain(named));
            return Ok((None, String::new()));
        };
        let found = (backend.source().map(str::to_owned), backend.identity().to_owned());
        self.backends.insert(key, backend);
        Ok(found)
    }

    /// What the image of one of its `builds` is made from.
    pub fn context(&self, build: &Path) -> Result<Files, Problem> {
        build_context(&self.folder.join(build), &self.hidden)
    }

    /// The same `row` and `own` must have been prepared.
    pub async fn start(
        &self,
        row: &TaskRow,
        own: &SandboxConfig,
        files: &Files,
    ) -> Result<Sandbox, Lost> {
        Ok(self.backend(row, own).start(files).await?)
    }

    pub fn backend(&self, row: &TaskRow, own: &SandboxConfig) -> &Backend {
        &self.backends[&Key::of(&(&row.setting().sandbox, own))]
    }

    pub fn config(&self, row: &TaskRow, own: &SandboxConfig) -> SandboxConfig {
        let mut keys = serde_json::Map::new();
        for layer in [&self.shared, &row.setting().sandbox, own] {
            if layer.image.is_some() || layer.build.is_some() {
                keys.retain(|key, _| key != "image" && key != "build");
            }
            for (key, value) in json!(layer).as_object().into_iter().flatten() {
                match (keys.get_mut(key), value) {
                    (Some(Value::Object(all)), Value::Object(more)) => all.extend(more.clone()),
                    (Some(Value::Array(all)), Value::Array(more)) => all.extend(more.clone()),
                    _ => drop(keys.insert(key.clone(), value.clone())),
                }
            }
        }
        serde_json::from_value(keys.into()).expect("the keys came from the same type")
    }
}

impl Recall {
    /// Empty for an image that the run did not have.
    async fn identity(&self, config: &SandboxConfig, image: Option<&str>) -> String {
        let now = match self.asks_engine || image.is_none() {
            true => Backend::identity_of(config).await,
            false => None,
        };
        now.or_else(|| self.images.get(image?).cloned()).unwrap_or_default()
    }
}

impl From<Error> for Lost {
    fn from(error: Error) -> Self {
        Self::Error(error.to_string())
    }
}

/// One attempt's sandbox.
pub(crate) struct World {
    pub sandbox: Sandbox,
    /// What the tests made of a task in several legs.
    pub verdict: std::cell::OnceCell<abn_grade::Verdict>,
    /// See [`abn_core::Attempt::verdicts`].
    pub verdicts: std::cell::RefCell<BTreeMap<Key, Key>>,
    /// States and contents that this attempt has already sent to the store.
    kept: std::cell::RefCell<HashSet<Key>>,
}

impl World {
    pub fn new(sandbox: Sandbox) -> Self {
        let (verdict, verdicts, kept) = Default::default();
        Self { sandbox, verdict, verdicts, kept }
    }

    /// Stores the working folder before the agent has touched it, and so can be blamed for it.
    pub async fn keep_first(&self, road: &Road) -> Result<Key, Lost> {
        let files = self.sandbox.snapshot().await?.map_err(|why| {
            let fix = "raise `sandbox.snapshot`, or keep large files outside the working folder";
            Lost::Error(format!(
                "the working folder cannot be kept as it starts: {why}\nhelp: {fix}"
            ))
        })?;
        Ok(self.store(road, files))
    }

    /// Stores the working folder as it is now. `None` if the agent has made it too large to keep.
    pub async fn keep(&self, road: &Road) -> Result<Option<Key>, Lost> {
        Ok(self.sandbox.snapshot().await?.ok().map(|files| self.store(road, files)))
    }

    fn store(&self, road: &Road, files: Files) -> Key {
        let (key, mut kept) = (files.key(), self.kept.borrow_mut());
        if kept.insert(key) {
            let contents: Vec<_> =
                files.contents().filter(|content| kept.insert(content.key())).cloned().collect();
            if let Some(link) = &road.link {
                contents.iter().for_each(|it| link.keep(it.key(), || it.bytes().clone()));
                link.keep(key, || json!(files.manifest()).to_string().into_bytes().into());
            }
            road.writer.send(move |store| store.put_state(key, &files.manifest(), &contents));
        }
        key
    }

    /// Makes the working folder what it was in a stored state.
    pub async fn restore(&self, road: &Road, state: Key) -> Result<(), Lost> {
        let refused =
            |refusal| Lost::Error(format!("the sandbox could not be restored: {refusal}"));
        road.recall_state(state).await?;
        let then = road.halt.check(road.store.state(state))?;
        let now = self.sandbox.snapshot().await?.map_err(refused)?;
        if now.key() != state {
            for (path, _) in now.iter().filter(|(path, _)| then.get(path).is_none()) {
                self.sandbox.remove(path).await?.map_err(refused)?;
            }
            // A file that is written anew is lost to a server that has it open.
            let mut changed = Files::default();
            for (path, entry) in then.iter().filter(|(path, entry)| now.get(path) != Some(entry)) {
                changed.insert(path, entry.clone()).expect("it came from a sound set");
            }
            self.sandbox.put(".", &changed).await?.map_err(refused)?;
        }
        Ok(())
    }
}
