//! Whether an experiment, and all that it names, is still what was run. Nothing is started, built
//! or fetched to find out.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use abn_core::{Experiment, Key, Model, Provider, TaskRow};
use abn_store::Fingerprint;

use crate::inputs::gather;
use crate::world::{Purpose, Recall};
use crate::{Inputs, Plan, Result};

const CHUNK_BYTES: u64 = 1 << 18;

/// A hash of the task files' bytes and of the abn that reads and grades them, which is far quicker
/// to take than their tasks. `None` if one is not a plain file.
pub fn task_files_key(experiment: &Experiment, folder: &Path) -> Option<Key> {
    let mut key = Key::of(&(env!("CARGO_PKG_VERSION"), abn_grade::VERSION));
    let mut chunk = Vec::with_capacity(CHUNK_BYTES as usize);
    for tasks in &experiment.tasks {
        // Reading a pipe would empty it.
        let path = Some(folder.join(&tasks.file)).filter(|path| path.is_file())?;
        let mut file = File::open(path).ok()?;
        // The empty chunk at the end keeps the files apart.
        loop {
            chunk.clear();
            (&mut file).take(CHUNK_BYTES).read_to_end(&mut chunk).ok()?;
            key = Key::of(&(key, Key::of_bytes(&chunk)));
            if chunk.is_empty() {
                break;
            }
        }
    }
    Some(key)
}

impl Inputs {
    /// Takes the [`task_files_key`] from just before its rows were read, if they are all the
    /// experiment's. It gets no fingerprint if they may have come from other files too.
    pub fn vouch(&mut self, task_files: Option<Key>) {
        let names_files = |row: &TaskRow| {
            let mut hidden = row.hidden.iter();
            !row.setting().files.is_empty()
                || row.input.iter().any(|it| !it.images.is_empty())
                || hidden.any(|it| {
                    !(it.files.is_empty() && it.solution.files.is_empty() && it.graders.is_empty())
                })
        };
        let task_files = task_files.filter(|_| !self.rows.iter().any(names_files));
        self.fingerprint = task_files.map(|task_files| self.print(task_files));
    }

    fn print(&self, task_files: Key) -> Fingerprint {
        let builds = self.sandboxes.builds.clone();
        Fingerprint { files: Key::of(&(task_files, self.own_files)), builds }
    }
}

/// Whether all the files that `now` names have the bytes of a run's. It reads no task. The other
/// arguments are those of [`crate::prepare`].
pub async fn has_fingerprint(
    now: &Experiment,
    then: &Fingerprint,
    (folder, private): (&Path, &[PathBuf]),
) -> Result<bool> {
    let Some(task_files) = task_files_key(now, folder) else { return Ok(false) };
    let purpose = Purpose::Comparison(Recall::default());
    let (_, inputs) = gather(now, Vec::new(), folder, private, purpose).await?;
    let is_same = |(build, hash): (&PathBuf, &String)| {
        inputs.sandboxes.context(build).is_ok_and(|files| files.key().to_string() == *hash)
    };
    Ok(inputs.print(task_files).files == then.files && then.builds.iter().all(is_same))
}

impl Plan {
    /// Whether `now`, whose file is in `folder`, declares something other than what was run.
    pub async fn differs_in_keys(&self, now: &Experiment, folder: &Path) -> Result<bool> {
        let (mut own, run) = (now.clone(), &self.experiment);
        for (name, system) in &mut own.systems {
            // A gate raises a system's repeats, and more trials of the same thing outdate nothing.
            let raised = run.systems.get(name).and_then(|then| then.grid.repeats);
            if raised > Some(now.grid_of(name).repeats()) {
                system.grid.repeats = raised;
            }
        }
        // In the order of the cast.
        let systems = own.systems.values_mut().flat_map(|system| {
            let user = system.harness.user.as_mut().map(|user| &mut user.model);
            [&mut system.model].into_iter().chain(user)
        });
        for (model, then) in systems.chain(own.judges.values_mut()).zip(run.cast()) {
            complete(model, then.model, folder).await?;
        }
        Ok(own != *run)
    }

    /// Whether a run of `now` on `rows` would file anything under other hashes. An image is taken
    /// to be the one that its name or its build folder gave then, unless `asks_engine` finds
    /// another of that name on this machine. The other arguments are those of [`crate::prepare`].
    pub async fn differs_in_files(
        &self,
        now: &Experiment,
        rows: Vec<TaskRow>,
        (folder, private): (&Path, &[PathBuf]),
        asks_engine: bool,
    ) -> Result<bool> {
        let recall = Recall { images: self.roster.images.clone(), asks_engine };
        let (roster, _) = gather(now, rows, folder, private, Purpose::Comparison(recall)).await?;
        Ok(roster != self.roster)
    }
}

/// Fills in what a run takes from the price table and from a local model's weights.
async fn complete(model: &mut Model, then: &Model, folder: &Path) -> Result<()> {
    model.price = model.price.take().or_else(|| then.price.clone());
    if model.provider != Provider::Local {
        return Ok(());
    } else if folder.join(&model.name).is_dir() {
        return Ok(abn_models::resolve(model, folder, &|_| {}).await?);
    }
    let declared = then.version.as_deref().and_then(|version| Some(version.rsplit_once('+')?.0));
    if model.version.as_deref() == declared {
        model.version.clone_from(&then.version);
    }
    model.weights = model.weights.or(then.weights);
    Ok(())
}
