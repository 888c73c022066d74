//! Adds tasks to a task file, once a copy has shown that abn reads them, and the rest, rightly.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Component, Path};

use abn_core::syntax::is_default;
use abn_core::{FileEntry, Files, Hidden, Message, Role, SandboxConfig, Task, TaskRow};
use abn_formats::ExperimentFile;
use abn_formats::records::same_name;
use abn_sandbox::with_ignore_file;
use anyhow::{Result, anyhow, bail};
use serde_json::{Map, Value, json};

use super::crop::Crop;
use crate::alone;

/// Fields whose work is done: what they held is now in the input, or is written anew.
const SPENT: &str = "id input target choices options images image image_url image_path files \
                     hidden_files solution_files sandbox user solution suite tier group tags \
                     human_minutes created variant variant_of harvested";

/// The ids that were added, and those that the file had.
pub fn append(path: &Path, crops: &[Crop]) -> Result<(Vec<String>, Vec<String>)> {
    let name = path.display();
    if !path.extension().is_some_and(|end| end == "jsonl" || end == "ndjson") {
        bail!("tasks cannot be added to {name}\nhelp: name a .jsonl file, and list it in `tasks`");
    }
    let folder = path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let is_new = !path.exists();
    let open = || {
        fs::create_dir_all(folder)?;
        alone::open(File::options().create(true).truncate(false), path)
    };
    let mut file = open().map_err(|error| anyhow!("cannot write {name}: {error}"))?;
    let added = add(&mut file, path, folder, crops);
    if is_new && file.metadata()?.len() == 0 {
        fs::remove_file(path)?;
    }
    added
}

fn add(
    file: &mut File,
    path: &Path,
    folder: &Path,
    crops: &[Crop],
) -> Result<(Vec<String>, Vec<String>)> {
    let (name, mut old) = (path.display(), Vec::new());
    let mut bytes = BufReader::new(&*file).bytes();
    let is_blank = bytes.all(|byte| byte.is_ok_and(|byte| byte.is_ascii_whitespace()));
    let has_choices = crops.iter().all(|crop| !crop.row.task.choices.is_empty());
    let before = if is_blank { Vec::new() } else { load(path, has_choices)? };
    // Only now is it known to be within the limit of a task file.
    file.rewind()?;
    file.read_to_end(&mut old)?;

    let mut ids: HashMap<_, _> = before.iter().map(|row| (row.task.id.as_str(), row)).collect();
    let before_ids = ids.clone();
    let (mut new, mut present) = (Vec::new(), Vec::new());
    let mut text =
        String::from(if old.last().is_some_and(|end| *end != b'\n') { "\n" } else { "" });
    for crop in crops {
        let id = &crop.row.task.id;
        // The task that failed is this file's own, perhaps harvested before.
        let own = before_ids.get(crop.origin["task"].as_str().unwrap_or_default());
        if let Some(own) = own.filter(|own| is_same(&crop.row, own)) {
            present.push(own.task.id.clone());
            continue;
        }
        match ids.insert(id, &crop.row) {
            Some(earlier) if is_same(&crop.row, earlier) => present.push(id.clone()),
            Some(_) => bail!("{name} has another task `{id}`\nhelp: give this one an --id"),
            None => {
                text += &format!("{}\n", line(crop, path, folder)?);
                new.push(&crop.row);
            }
        }
    }
    present.sort_unstable();
    present.dedup();
    if new.is_empty() {
        return Ok((Vec::new(), present));
    }

    let mut copy = tempfile::Builder::new().suffix(".jsonl").tempfile_in(folder)?;
    copy.write_all(&[&old, text.as_bytes()].concat())?;
    let own_file = "help: harvest into a file of its own";
    let after = load(copy.path(), has_choices).map_err(|error| {
        let cause =
            error.downcast::<abn_formats::Error>().map_or_else(|it| it.to_string(), |it| it.cause);
        anyhow!("{name} could not be read with these tasks in it: {cause}\n{own_file}")
    })?;
    let (kept, read) = after.split_at(before.len().min(after.len()));
    if !before
        .iter()
        .map(|row| (&row.task, &row.input))
        .eq(kept.iter().map(|row| (&row.task, &row.input)))
    {
        bail!("the tasks of {name} name their fields otherwise, and would change\n{own_file}");
    }
    if let Some((row, _)) = new.iter().zip(read).find(|(row, read)| !is_same(row, read)) {
        let fix = if has_choices {
            "give --target as a letter, or add it by hand"
        } else {
            "add it by hand"
        };
        bail!("task `{}` would not be read back as it is\nhelp: {fix}", row.task.id);
    }
    let end = file.seek(SeekFrom::End(0))?;
    // A line that is half written would spoil the whole file.
    if let Err(error) = file.write_all(text.as_bytes()).and_then(|()| file.sync_all()) {
        file.set_len(end)?;
        bail!("cannot write {name}: {error}");
    }
    Ok((new.iter().map(|row| row.task.id.clone()).collect(), present))
}

/// As an experiment would that names the file and says nothing else of it.
fn load(path: &Path, has_choices: bool) -> Result<Vec<TaskRow>> {
    let experiment = json!({
        "name": "harvest",
        "tasks": [{"file": std::path::absolute(path)?}],
        "graders": [{"type": if has_choices { "choice" } else { "exact" }}],
        "systems": {"none": {"model": {"provider": "openai-chat", "name": "none"}}},
    });
    let mut file = tempfile::NamedTempFile::new()?;
    write!(file, "{experiment}")?;
    let explain = |error: abn_formats::Error| match error.path == file.path() {
        true => anyhow!("{}\nhelp: harvest into a file of its own", error.cause),
        false => error.into(),
    };
    ExperimentFile::read(file.path()).and_then(|file| file.tasks()).map_err(explain)
}

fn is_same(wanted: &TaskRow, read: &TaskRow) -> bool {
    let hidden = |row: &TaskRow| row.hidden.as_ref().map(|it| it.files.clone()).unwrap_or_default();
    // How the numbers inside a list or a mapping are read depends on the grader.
    let target = |row: &TaskRow| {
        let text =
            |it: &Value| it.as_str().map_or_else(|| it.to_string().replace('"', ""), Into::into);
        row.task.target.as_ref().map(text)
    };
    (&wanted.input, &wanted.setting().files) == (&read.input, &read.setting().files)
        && (hidden(wanted), target(wanted)) == (hidden(read), target(read))
}

/// The keys that a row may set.
pub fn own_keys(sandbox: &SandboxConfig) -> SandboxConfig {
    let SandboxConfig { image, workdir, env, memory, disk, .. } = sandbox.clone();
    SandboxConfig { image, workdir, env, memory, disk, ..SandboxConfig::default() }
}

fn line(Crop { row, origin }: &Crop, path: &Path, folder: &Path) -> Result<Value> {
    let Task { id, target, tier, group, suite, tags, human_minutes, created, .. } = &row.task;
    let Hidden { fields, files: hidden, solution, .. } =
        row.hidden.as_deref().cloned().unwrap_or_default();
    let setting = row.setting();
    let keep = |part: &str, files: &Files| {
        // Named by its contents, so that tasks share it and no name is taken twice.
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let name = format!("{stem}-files/{part}-{:016x}", files.key().short());
        let kept = (!files.is_empty()).then(|| write(files, &folder.join(&name)));
        let kept = kept.transpose().map_err(|error| anyhow!("cannot write {name}: {error}"))?;
        anyhow::Ok(kept.map(|()| name))
    };
    let sandbox = Some(own_keys(&setting.sandbox)).filter(|keys| !is_default(keys));
    let own = json!({
        "id": id, "input": input(&row.input), "target": target,
        "files": keep("start", &with_ignore_file(&setting.files))?, "hidden_files": keep("hidden", &hidden)?,
        "solution": solution.answer, "solution_files": keep("solution", &solution.files)?,
        "sandbox": sandbox, "user": setting.user,
        "tier": tier, "group": group, "suite": suite, "tags": Some(tags).filter(|it| !it.is_empty()),
        "human_minutes": human_minutes, "created": created, "harvested": origin,
    });
    let own = own.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    // Graders' templates may use the other fields.
    let others = fields.iter().filter(|(name, _)| !SPENT.split(' ').any(|it| same_name(it, name)));
    Ok(Map::from_iter(own.chain(others).map(|(name, it)| (name.clone(), it.clone()))).into())
}

fn input(messages: &[Message]) -> Value {
    let turn = |message: &Message| {
        let images = message.images.iter().map(|url| json!({"image_url": url}));
        let content = match &message.images[..] {
            [] => json!(message.text),
            _ => [json!({"text": message.text})].into_iter().chain(images).collect(),
        };
        json!({"role": message.role, "content": content})
    };
    match messages {
        [Message { role: Role::User, text, images, .. }] if images.is_empty() => json!(text),
        _ => messages.iter().map(turn).collect(),
    }
}

/// Makes the whole folder, or none of it.
fn write(files: &Files, folder: &Path) -> io::Result<()> {
    let parent = folder.parent().expect("it is in the task file's folder");
    if folder.exists() {
        return Ok(());
    }
    fs::create_dir_all(parent)?;
    let draft = tempfile::tempdir_in(parent)?;
    let top = draft.path().join("files");
    fs::create_dir(&top)?;
    for (name, entry) in files.iter() {
        // On Windows, `..\a` and `C:a` would lead out of the folder.
        if !Path::new(name).components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(io::Error::other(format!("`{name}` cannot be a file's name here")));
        }
        let path = top.join(name);
        match entry {
            FileEntry::Folder => fs::create_dir(path)?,
            #[cfg(unix)]
            FileEntry::Symlink(target) => std::os::unix::fs::symlink(target, path)?,
            #[cfg(not(unix))]
            FileEntry::Symlink(_) => return Err(io::ErrorKind::Unsupported.into()),
            FileEntry::File { content, executable } => {
                let mut options = File::options();
                #[cfg(unix)]
                std::os::unix::fs::OpenOptionsExt::mode(
                    &mut options,
                    if *executable { 0o777 } else { 0o666 },
                );
                #[cfg(not(unix))]
                let _ = executable;
                options.write(true).create_new(true).open(path)?.write_all(content.bytes())?;
            }
        }
    }
    fs::rename(top, folder)
}
