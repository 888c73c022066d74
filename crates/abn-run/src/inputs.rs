//! Gathers and checks all that an experiment needs beyond its own file, before any call.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use abn_core::{
    Experiment, Files, Harness, Key, Merge, Model, OwnTool, Problem, Provider, SandboxConfig,
    TaskRow, ToolSpec,
};
use abn_models::prices;
use abn_sandbox::{Command, Ending, shown_files};
use abn_store::{Fingerprint, Roster, Twins};
use jiff::Timestamp;

use crate::grading::Graders;
use crate::tools::{Toolbox, tape};
use crate::world::{Purpose, Sandboxes};
use crate::{Error, Plan, Result};

const INTERPRETERS: [&str; 7] = ["python", "python3", "node", "sh", "bash", "ruby", "perl"];
const SMALL_FILE_BYTES: u64 = 16 << 20;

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
    /// The images and models that [`prepare_dry`] did not fetch, in words.
    pub(crate) absent: BTreeSet<String>,
    /// A hash of the files of the experiment's harnesses and graders, whatever its tasks.
    pub(crate) own_files: Key,
    /// See [`Self::vouch`].
    pub(crate) fingerprint: Option<Fingerprint>,
}

impl Inputs {
    pub fn use_sandboxes(&self) -> bool {
        !self.sandboxes.is_empty()
    }
}

/// What a harness brings to the sandbox.
pub(crate) struct Kit {
    pub files: Files,
    pub tools: Toolbox,
}

/// Fetches local models and builds images. Sandboxes will not see the `private` paths.
pub async fn prepare(
    mut experiment: Experiment,
    rows: Vec<TaskRow>,
    folder: &Path,
    private: &[PathBuf],
    notify: &(dyn Fn(&str) + Send + Sync),
) -> Result<(Plan, Inputs)> {
    let (roster, inputs) = gather(&experiment, rows, folder, private, Purpose::Run).await?;
    resolve_models(&mut experiment, async |it| abn_models::resolve(it, folder, notify).await)
        .await?;
    Ok((Plan::new(experiment, roster, Twins::new())?, inputs))
}

/// The same for a [`crate::forecast`] alone, which fetches and builds nothing.
pub async fn prepare_dry(
    mut experiment: Experiment,
    rows: Vec<TaskRow>,
    folder: &Path,
    private: &[PathBuf],
) -> Result<(Plan, Inputs)> {
    let (roster, mut inputs) =
        gather(&experiment, rows, folder, private, Purpose::Forecast).await?;
    let resolve = async |model: &mut Model| {
        if !abn_models::needs_download(model, folder) {
            return abn_models::resolve(model, folder, &|_| {}).await;
        }
        inputs.absent.insert(format!("the model `{}`", model.name));
        Ok(())
    };
    resolve_models(&mut experiment, resolve).await?;
    Ok((Plan::new(experiment, roster, Twins::new())?, inputs))
}

pub(crate) async fn gather(
    experiment: &Experiment,
    rows: Vec<TaskRow>,
    folder: &Path,
    private: &[PathBuf],
    purpose: Purpose,
) -> Result<(Roster, Inputs)> {
    let task_files = experiment.tasks.iter().map(|file| folder.join(&file.file));
    let secrets: Vec<_> =
        task_files.chain(private.iter().cloned()).chain([folder.join(".")]).collect();
    let mut sandboxes = Sandboxes::new(&experiment.sandbox, folder, secrets.clone(), purpose);
    let graders = Graders::new(experiment, &rows, folder, &mut sandboxes).await?;
    check_systems(experiment, &rows, &graders)?;

    let (mut kits, mut harnesses) = (BTreeMap::new(), BTreeMap::new());
    let mut own_files = graders.own_files();
    for (name, system) in
        experiment.systems.iter().filter(|(_, system)| system.harness.needs_sandbox())
    {
        let mut kit = Kit::new(&system.harness, folder, &secrets)
            .map_err(|problem| problem.under(&["systems", name, "harness"]))?;
        graders.conceal(&mut kit.files, folder);
        // Tasks that bring an image of their own have it in their keys instead.
        let mut shared = None;
        for row in &rows {
            let identity = sandboxes.prepare(row, &system.harness.sandbox).await?;
            if shared.is_none() && !has_own_image(row) {
                shared = Some(identity.to_owned());
            }
        }
        let image = shared.filter(|identity| identity != "bubblewrap");
        // A task's setup could install what is missing.
        if let Some(row) = rows.first().filter(|row| row.setting().setup.is_none())
            && sandboxes.can_start(row, &system.harness.sandbox)
        {
            let missing = kit.missing(&system.harness, row, &sandboxes, &experiment.artifacts);
            if let Some(problem) = missing.await? {
                return Err(problem.under(&["systems", name, "harness"]).into());
            }
        }
        let shown = experiment.sandbox.read_only.iter().chain(&system.harness.sandbox.read_only);
        let shown: Vec<_> = shown.filter_map(|path| small_file_key(&folder.join(path))).collect();
        let files = kit.files.key();
        harnesses.insert(name.clone(), Key::of(&(files, &experiment.sandbox, image, &shown)));
        own_files = Key::of(&(own_files, files, shown));
        kits.insert(name.clone(), kit);
    }

    let roster = Roster {
        tasks: rows.iter().map(|row| row.task.clone()).collect(),
        inputs: input_keys(&rows, &graders, &mut sandboxes).await?,
        rubrics: rows.iter().map(|row| graders.key(row, &sandboxes)).collect(),
        verifier: graders.verifier_key(&rows, &sandboxes),
        harnesses,
        images: std::mem::take(&mut sandboxes.images),
        graded_in_place: rows.iter().any(|row| graders.works_in_place(row)),
    };
    let (folder, absent) = (folder.to_owned(), std::mem::take(&mut sandboxes.absent));
    let fingerprint = None;
    Ok((roster, Inputs { folder, rows, graders, sandboxes, kits, absent, own_files, fingerprint }))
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
                    "`{}` would show the agent {}, and so the targets or the graders",
                    path.display(),
                    secret.display()
                );
                return Err(Problem::new(
                    "files",
                    cause,
                    "give the agent's files a folder of their own",
                ));
            }
            let read = shown_files(&folder.join(path))?;
            let place =
                if folder.join(path).is_dir() { path } else { path.parent().unwrap_or(path) };
            files
                .insert_all(&place.to_string_lossy(), &read)
                .map_err(|error| problem(error.to_string()))?;
        }
        Ok(Self { files, tools: Toolbox::new(&harness.tools)? })
    }

    /// A tool's program or a script that is not in the sandbox, for which every attempt would be
    /// blamed. Only plain ones at the start of a command are looked for, and on one task.
    async fn missing(
        &self,
        harness: &Harness,
        row: &TaskRow,
        sandboxes: &Sandboxes,
        artifacts: &[String],
    ) -> Result<Option<Problem>> {
        let mut wanted = Vec::new();
        let command: Vec<_> = harness.command.iter().map(String::as_str).collect();
        wanted.extend(script(&command).map(|word| (vec!["command".to_owned()], word)));
        for (place, tool) in harness.tools.iter().enumerate() {
            let ToolSpec::Own(OwnTool { run: Some(run), .. }) = tool else { continue };
            let words: Vec<_> = run.split_whitespace().collect();
            let program = words.first().copied().filter(|it| is_plain(it) && !it.contains('/'));
            let path = vec!["tools".to_owned(), place.to_string()];
            wanted.extend(program.into_iter().chain(script(&words)).map(|it| (path.clone(), it)));
        }
        let is_artifact = |word: &str| {
            let here = Path::new(".");
            artifacts.iter().any(|top| here.join(word).starts_with(here.join(top)))
        };
        wanted.retain(|(_, word)| !is_artifact(word));
        wanted.retain(|(_, word)| self.files.get(word).or(row.setting().files.get(word)).is_none());
        if wanted.is_empty() {
            return Ok(None);
        }
        let sandbox = sandboxes.backend(row, &harness.sandbox).start(&Files::default()).await?;
        for (path, word) in wanted {
            let find = Command::new(["bash", "-c", r#"test -e "$0" || command -v -- "$0""#, word]);
            if sandbox.run(find).await?.ending == Ending::Exited(1) {
                let cause = format!("`{word}` is not in the sandbox");
                let fix = "correct the name, show it with `sandbox.read_only` or, if the agent is to write it, add it to `artifacts`";
                return Ok(Some(Problem { path, cause, fix: fix.into() }));
            }
        }
        Ok(None)
    }
}

/// The file that a command such as `python3 agent.py` runs.
fn script<'a>(words: &[&'a str]) -> Option<&'a str> {
    let [program, script, ..] = words else { return None };
    (INTERPRETERS.contains(program) && is_plain(script) && script.contains('.')).then_some(script)
}

/// Whether a word is a name, and neither an option nor something that a shell would expand.
fn is_plain(word: &str) -> bool {
    !word.starts_with('-') && word.chars().all(|c| c.is_alphanumeric() || "_-./".contains(c))
}

/// A hash of a script or the like. Folders and large files would be too slow to read on every run.
fn small_file_key(path: &Path) -> Option<Key> {
    path.metadata().ok().filter(|found| found.is_file() && found.len() <= SMALL_FILE_BYTES)?;
    Some(Key::of_bytes(&std::fs::read(path).ok()?))
}

/// Refuses what could only ever fail, or mean nothing.
fn check_systems(experiment: &Experiment, rows: &[TaskRow], graders: &Graders) -> Result<()> {
    for (name, system) in &experiment.systems {
        let is_synthesis = experiment.grid_of(name).merge == Some(Merge::Synthesis);
        for row in rows {
            tape::check(name, system, row, graders)?;
            let acts = system.harness.needs_sandbox() || system.model.provider == Provider::Http;
            if is_synthesis && acts && graders.reads_work(row) {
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
    mut resolve: impl AsyncFnMut(&mut Model) -> Result<(), Problem>,
) -> Result<()> {
    for (name, system) in &mut experiment.systems {
        // What a budget in dollars buys must not move when the price table does.
        if system.grid.or(&experiment.grid).usd.is_some() {
            system.model.price = prices::at(&system.model, Timestamp::now());
        }
        let resolved = resolve(&mut system.model).await;
        resolved.map_err(|problem| problem.under(&["systems", name, "model"]))?;
        if let Some(user) = &mut system.harness.user {
            let resolved = resolve(&mut user.model).await;
            resolved
                .map_err(|problem| problem.under(&["systems", name, "harness", "user", "model"]))?;
        }
    }
    for (name, judge) in &mut experiment.judges {
        resolve(judge).await.map_err(|problem| problem.under(&["judges", name]))?;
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
                true => Some(sandboxes.prepare(row, &SandboxConfig::default()).await?.to_owned()),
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
            key = setting.staging.key().map_or(key, |staging| Key::of(&(key, staging)));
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
