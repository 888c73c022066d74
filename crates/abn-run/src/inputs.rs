//! Gathers and checks all that an experiment needs beyond its own file, before any call.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use abn_core::{Experiment, Files, Harness, Key, Merge, Problem, SandboxConfig, TaskRow};
use abn_sandbox::FromHost;
use abn_store::Roster;
use jiff::Timestamp;

use crate::grading::Graders;
use crate::plan::price;
use crate::tools::Toolbox;
use crate::world::Sandboxes;
use crate::{Error, Plan, Result};

/// What it takes to make and grade attempts, beyond the plan.
pub struct Inputs {
    /// The experiment file's folder.
    pub(crate) folder: PathBuf,
    /// In the order of the roster.
    pub(crate) rows: Vec<TaskRow>,
    pub(crate) graders: Graders,
    pub(crate) sandboxes: Sandboxes,
    /// For each system that works in a sandbox.
    pub(crate) kits: BTreeMap<String, Kit>,
}

/// What a harness brings to the sandbox.
pub(crate) struct Kit {
    pub files: Files,
    pub tools: Toolbox,
}

/// Fetches local models and builds images. Sandboxes will not see `store`.
pub async fn prepare(
    mut experiment: Experiment,
    rows: Vec<TaskRow>,
    folder: &Path,
    store: &Path,
    notify: &(dyn Fn(&str) + Send + Sync),
) -> Result<(Plan, Inputs)> {
    let task_files = experiment.tasks.iter().map(|file| folder.join(&file.file));
    let secrets: Vec<_> = task_files.chain([store.to_owned()]).collect();
    let hidden = secrets.iter().cloned().chain([folder.join(".")]).collect();
    let mut sandboxes = Sandboxes::new(&experiment.sandbox, folder, hidden);
    let graders = Graders::new(&experiment, &rows, folder, &mut sandboxes).await?;
    check_systems(&experiment, &rows, &graders)?;

    let (mut kits, mut harnesses) = (BTreeMap::new(), BTreeMap::new());
    for (name, system) in
        experiment.systems.iter().filter(|(_, system)| system.harness.needs_sandbox())
    {
        let mut kit = Kit::new(&system.harness, folder, &secrets)
            .map_err(|problem| problem.under(&["systems", name, "harness"]))?;
        graders.conceal(&mut kit.files, folder);
        // Tasks that bring an image of their own have it in their keys instead.
        let mut shared = None;
        for row in &rows {
            let backend = sandboxes.prepare(row, &system.harness.sandbox).await?;
            if shared.is_none() && !has_own_image(row) {
                shared = Some(backend.identity().to_owned());
            }
        }
        let image = shared.filter(|identity| identity != "bubblewrap");
        harnesses.insert(name.clone(), Key::of(&(kit.files.key(), &experiment.sandbox, image)));
        kits.insert(name.clone(), kit);
    }
    resolve_models(&mut experiment, folder, notify).await?;

    let roster = Roster {
        tasks: rows.iter().map(|row| row.task.clone()).collect(),
        inputs: input_keys(&rows, &graders, &mut sandboxes).await?,
        rubrics: rows.iter().map(|row| graders.key(row, &sandboxes)).collect(),
        verifier: graders.verifier_key(&rows, &sandboxes),
        harnesses,
        graded_in_place: rows.iter().any(|row| graders.works_in_place(row)),
    };
    let plan = Plan::new(experiment, roster)?;
    Ok((plan, Inputs { folder: folder.to_owned(), rows, graders, sandboxes, kits }))
}

impl Kit {
    fn new(harness: &Harness, folder: &Path, secrets: &[PathBuf]) -> Result<Self, Problem> {
        let is_inside = |word: &&str| Files::default().insert_text(word, "").is_ok();
        let named = harness
            .words()
            .filter(is_inside)
            .map(Path::new)
            .filter(|word| folder.join(word).is_file());
        let mut files = Files::default();
        for path in harness.files.iter().map(PathBuf::as_path).chain(named) {
            let problem = |cause: String| {
                Problem::new(
                    "files",
                    cause,
                    "name a file or folder beside or below the experiment file",
                )
            };
            let real = folder.join(path).canonicalize().ok();
            let holds = |secret: &&PathBuf| {
                secret
                    .canonicalize()
                    .ok()
                    .zip(real.as_ref())
                    .is_some_and(|(secret, real)| secret.starts_with(real))
            };
            if let Some(secret) = secrets.iter().find(holds) {
                let cause = format!(
                    "`{}` would show the agent {}, and so the targets",
                    path.display(),
                    secret.display()
                );
                return Err(Problem::new(
                    "files",
                    cause,
                    "give the agent's files a folder of their own",
                ));
            }
            let read =
                Files::from_host(&folder.join(path)).map_err(|error| problem(error.to_string()))?;
            let place =
                if folder.join(path).is_dir() { path } else { path.parent().unwrap_or(path) };
            files
                .insert_all(&place.to_string_lossy(), &read)
                .map_err(|error| problem(error.to_string()))?;
        }
        Ok(Self { files, tools: Toolbox::new(&harness.tools)? })
    }
}

/// Refuses what could only ever fail, or mean nothing.
fn check_systems(experiment: &Experiment, rows: &[TaskRow], graders: &Graders) -> Result<()> {
    for (name, system) in &experiment.systems {
        let is_synthesis = experiment.grid_of(name).merge == Some(Merge::Synthesis);
        for row in rows {
            if is_synthesis && system.harness.needs_sandbox() && graders.reads_work(row) {
                let cause = "its graders look at what an agent did, and a synthesis is only a text\nhelp: merge by `vote` or `best`";
                return Err(Error::in_task(row, cause.into()));
            }
            if system.harness.user.as_ref().is_some_and(|user| user.prompt.is_empty())
                && row.setting().user.is_none()
            {
                let cause = "nothing tells the simulated user what to want\nhelp: give the task a `user` field, or the harness's user a `prompt`";
                return Err(Error::in_task(row, cause.into()));
            }
        }
    }
    Ok(())
}

async fn resolve_models(
    experiment: &mut Experiment,
    folder: &Path,
    notify: &(dyn Fn(&str) + Send + Sync),
) -> Result<()> {
    for (name, system) in &mut experiment.systems {
        // What a budget in dollars buys must not move when the price table does.
        if system.grid.or(&experiment.grid).usd.is_some() {
            system.model.price = price(&system.model, Timestamp::now());
        }
        let resolved = abn_models::resolve(&mut system.model, folder, notify).await;
        resolved.map_err(|problem| problem.under(&["systems", name, "model"]))?;
        if let Some(user) = &mut system.harness.user {
            let resolved = abn_models::resolve(&mut user.model, folder, notify).await;
            resolved
                .map_err(|problem| problem.under(&["systems", name, "harness", "user", "model"]))?;
        }
    }
    for (name, judge) in &mut experiment.judges {
        abn_models::resolve(judge, folder, notify)
            .await
            .map_err(|problem| problem.under(&["judges", name]))?;
    }
    Ok(())
}

fn has_own_image(row: &TaskRow) -> bool {
    let own = &row.setting().sandbox;
    own.image.is_some() || own.build.is_some()
}

/// Tasks with equal inputs get different keys, or one attempt would count as two.
async fn input_keys(
    rows: &[TaskRow],
    graders: &Graders,
    sandboxes: &mut Sandboxes,
) -> Result<Vec<Key>> {
    let mut keys = Vec::with_capacity(rows.len());
    // Rows often share one large set of files, which is quicker to recognise than to hash.
    let mut files = (Files::default(), Files::default().key());
    for row in rows {
        let mut key = Key::of(&row.input);
        if let Some(setting) = &row.setting {
            let image = match has_own_image(row) {
                true => Some(
                    sandboxes.prepare(row, &SandboxConfig::default()).await?.identity().to_owned(),
                ),
                false => None,
            };
            // A folder that is built from counts through the image, wherever it lies.
            let sandbox = SandboxConfig { build: None, ..setting.sandbox.clone() };
            if files.0 != setting.files {
                files = (setting.files.clone(), setting.files.key());
            }
            key = Key::of(&(key, files.1, sandbox, image, &setting.user, setting.time_limit));
            key = setting.setup.as_ref().map_or(key, |setup| Key::of(&(key, setup)));
            key = setting.course.as_ref().map_or(key, |course| Key::of(&(key, course.key())));
        }
        // Such graders cannot be applied later, so a change in them needs new attempts.
        keys.push(graders.key_in_place(row).map_or(key, |graders| Key::of(&(key, graders))));
    }
    let mut sorted: Vec<_> =
        (0..rows.len()).map(|row| (keys[row], &rows[row].task.id, row)).collect();
    sorted.sort_unstable();
    for equal in sorted.chunk_by(|a, b| a.0 == b.0) {
        for (copy, &(key, _, row)) in equal.iter().enumerate().skip(1) {
            keys[row] = Key::of(&(key, copy));
        }
    }
    Ok(keys)
}
