//! All that a worker needs of a run: the experiment, its tasks, and the files that they name.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::fs;
use std::path::{Component, Path, PathBuf};

use abn_core::{Check, Experiment, FileEntry, Files, Key, Problem, SandboxConfig, TaskRow};
use abn_sandbox::{FromHost, IGNORE_FILE, lay_out};
use abn_store::{Roster, Twins};
use serde::{Deserialize, Serialize};

use super::rows::{Row, Trunk};
use crate::job::Workshop;
use crate::{Inputs, Observer, Plan, prepare};

#[derive(Serialize, Deserialize)]
pub(super) struct Baggage {
    experiment: Experiment,
    roster: Roster,
    twins: Twins,
    rows: Vec<Row>,
    trunk: Trunk,
    /// The named files, under the paths that they have on the coordinator, so that `..` holds.
    tree: Key,
    /// The experiment's folder in that tree.
    folder: PathBuf,
    pub salt: Option<Key>,
    /// For each account that the run may call, the lot of its asides.
    pub asides: BTreeMap<String, i64>,
}

impl Baggage {
    pub fn pack(shop: &Workshop) -> Result<Self, Box<dyn Error>> {
        let (Plan { experiment, roster, twins, .. }, inputs) = (&*shop.plan, &shop.inputs);
        let folder = inputs.folder.join(".").canonicalize()?;
        let mut tree = Files::default();
        for (path, files) in named_files(experiment, inputs)? {
            let source = folder.join(path);
            let mut place = rootless(&source);
            if source.is_dir() {
                tree.insert(&place.to_string_lossy(), FileEntry::Folder)?;
            } else {
                place.pop();
            }
            tree.insert_all(&place.to_string_lossy(), &files)?;
        }
        // The harnesses' files, and the scripts that their commands name.
        for kit in inputs.kits.values() {
            tree.insert_all(&rootless(&folder).to_string_lossy(), &kit.files)?;
        }
        let mut trunk = Trunk::default();
        Ok(Self {
            experiment: experiment.clone(),
            roster: roster.clone(),
            twins: twins.clone(),
            rows: inputs.rows.iter().map(|row| Row::pack(row, &mut trunk)).collect(),
            tree: trunk.add(&tree),
            trunk,
            folder: rootless(&folder),
            salt: shop.salt,
            asides: shop.endpoints.iter().map(|(name, it)| (name.clone(), it.asides)).collect(),
        })
    }

    /// Lays the files out in `scratch`, and prepares the experiment there.
    pub async fn unpack(
        self,
        scratch: &Path,
        observer: &(dyn Observer + Send + Sync),
    ) -> Result<(Plan, Inputs), Box<dyn Error>> {
        let sets = self.trunk.open().ok_or("the run's files arrived damaged")?;
        let root = scratch.join("files");
        let folder = root.join(rootless(&self.folder));
        fs::create_dir_all(&folder)?;
        lay_out(&sets[&self.tree], &root)?;

        let mut rows: Vec<_> = self.rows.into_iter().map(|row| row.unpack(&sets)).collect();
        let own = rows.iter_mut().filter_map(|row| row.setting.as_mut()?.sandbox.build.as_mut());
        own.filter(|path| path.is_absolute()).for_each(|path| *path = root.join(rootless(path)));

        let (private, notify) = ([scratch.to_owned()], |sentence: &str| observer.note(sentence));
        let (plan, inputs) =
            prepare(self.experiment.clone(), rows, &folder, &private, &notify).await?;
        let identities = |experiment: &Experiment| -> Vec<_> {
            experiment.cast().map(|cast| cast.model.identity()).collect()
        };
        if identities(&plan.experiment) != identities(&self.experiment) {
            return Err("it has other weights for a local model than the coordinator".into());
        }
        // No two machines build an image with the same id, and keys hold that id.
        let keys = |it: &Roster| Key::of(&(&it.inputs, &it.rubrics, it.verifier, &it.harnesses));
        if inputs.sandboxes.builds.is_empty() && keys(&plan.roster) != keys(&self.roster) {
            return Err("an image, or a file that is named by its absolute path, is not the same there as on the coordinator".into());
        }
        Ok((Plan::new(self.experiment, self.roster, self.twins)?, inputs))
    }
}

/// Refuses what workers could not do.
pub(crate) fn check_portable(experiment: &Experiment, rows: &[TaskRow]) -> Result<(), Problem> {
    if let Some(cast) = experiment.cast().find(|cast| cast.model.batch) {
        let cause = "a batch waits at the provider, so workers would have nothing to do";
        let problem = Problem::new("batch", cause, "remove it, or run without `--temporal`");
        return Err(problem.under(&cast.path));
    }
    let mut shown = sandboxes(experiment, rows).flat_map(|it| it.read_only.iter().chain(&it.hide));
    match shown.find(|path| path.is_relative() && !path.starts_with("~")) {
        Some(path) => Err(Problem::new(
            "read_only",
            format!(
                "`read_only` and `hide` name a worker's own paths, and {} is relative",
                path.display()
            ),
            "give an absolute path that every worker has, or move it to the harness's `files`",
        )
        .under(&["sandbox"])),
        None => Ok(()),
    }
}

/// The files and sandbox of each grader that is a command.
fn commands<'a>(
    experiment: &'a Experiment,
    rows: &'a [TaskRow],
) -> impl Iterator<Item = (&'a Vec<PathBuf>, &'a SandboxConfig)> {
    let of_files = experiment.tasks.iter().flat_map(|file| experiment.graders_of(file));
    let of_rows = rows.iter().flat_map(|row| &row.hidden).flat_map(|hidden| &hidden.graders);
    of_files.chain(of_rows).chain(&experiment.verifier).filter_map(|grader| match &grader.check {
        Check::Command { files, sandbox, .. } => Some((files, &**sandbox)),
        _ => None,
    })
}

fn sandboxes<'a>(
    experiment: &'a Experiment,
    rows: &'a [TaskRow],
) -> impl Iterator<Item = &'a SandboxConfig> {
    (experiment.systems.values().map(|system| &system.harness.sandbox))
        .chain([&experiment.sandbox])
        .chain(rows.iter().map(|row| &row.setting().sandbox))
        .chain(commands(experiment, rows).map(|(_, sandbox)| sandbox))
}

/// What preparing the experiment reads. The rest of its folder, which may hold secrets, stays.
fn named_files<'a>(
    experiment: &'a Experiment,
    inputs: &'a Inputs,
) -> Result<Vec<(&'a PathBuf, Files)>, Box<dyn Error>> {
    let Inputs { folder, rows, sandboxes, kits, .. } = inputs;
    let of_harnesses = kits.keys().flat_map(|system| &experiment.systems[system].harness.files);
    let of_graders = commands(experiment, rows).flat_map(|(files, _)| files);
    let mut named = Vec::new();
    // A kit has all that travels of a harness's folder, but for the lines that let it be copied.
    for path in BTreeSet::from_iter(of_harnesses.filter(|it| folder.join(it).is_dir())) {
        let lines = Some(folder.join(path).join(IGNORE_FILE)).filter(|file| file.exists());
        named.push((path, lines.map_or(Ok(Files::default()), |file| Files::from_host(&file))?));
    }
    for path in BTreeSet::from_iter(of_graders.filter(|it| it.is_relative())) {
        named.push((path, Files::from_host(&folder.join(path))?));
    }
    // A Harbor task's is absolute, but is in no key and so can be moved.
    let of_tasks: BTreeSet<_> = rows.iter().flat_map(|row| &row.setting().sandbox.build).collect();
    for path in sandboxes.builds.keys().filter(|it| it.is_relative() || of_tasks.contains(it)) {
        named.push((path, sandboxes.context(path)?));
    }
    Ok(named)
}

/// An absolute path as a relative one, without `..`.
fn rootless(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::Normal(name) => plain.push(name),
            Component::ParentDir => _ = plain.pop(),
            _ => {}
        }
    }
    plain
}
