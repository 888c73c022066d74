//! What a task has besides its input and target: files, a sandbox, a user, a reference solution.

use std::path::Path;

use abn_core::syntax::is_default;
use abn_core::{Files, Hidden, Key, Problem, SandboxConfig, Setting, Solution, TaskFile};
use serde_json::Value;

use super::files::{Gathered, Origin, Reader, Shelf};
use super::ids::Content;
use super::maker::value;
use super::mapping::Names;
use super::{scalar, target};
use crate::ExperimentFile;
use crate::error::{Flaw, quote, quote_all};
use crate::records::Datum;

/// Those that open nothing of the host to a task.
const ROW_SANDBOX_KEYS: [&str; 5] = ["image", "workdir", "env", "memory", "disk"];

/// Makes the worlds of one file's tasks.
pub struct Worlds<'a> {
    file: &'a TaskFile,
    /// The task file's.
    folder: &'a Path,
    pub shelf: Shelf,
    files: Part,
    hidden_files: Part,
    solution_files: Part,
    solution: Option<String>,
    user: Option<String>,
    sandbox: Option<String>,
    /// Whether any grader may read the row.
    keeps_fields: bool,
}

/// One of a task's sets of files.
struct Part {
    key: &'static str,
    /// What the experiment file gives every task.
    shared: Gathered,
    /// Names of files, each with the field that holds its contents.
    filled: Vec<(String, String)>,
    /// Fields that hold more files.
    fields: Vec<String>,
}

#[derive(Default)]
pub struct World {
    pub setting: Setting,
    pub hidden: Hidden,
}

impl World {
    /// As a row holds it, without the parts that are empty.
    pub fn split(self) -> (Option<Box<Setting>>, Option<Box<Hidden>>) {
        fn kept<T: Default + PartialEq>(part: T) -> Option<Box<T>> {
            (!is_default(&part)).then(|| part.into())
        }
        (kept(self.setting), kept(self.hidden))
    }
}

impl<'a> Worlds<'a> {
    pub fn new(
        source: &ExperimentFile,
        file: &'a TaskFile,
        names: &Names,
        folder: &'a Path,
    ) -> Result<Self, Problem> {
        let (experiment, home) = (&source.experiment, source.folder());
        let task_files = experiment.tasks.iter().map(|file| home.join(&file.file));
        let mut shelf = Shelf::new(task_files.chain([source.path().to_owned()]));
        let mut graders = experiment.graders_of(file).iter().chain(&experiment.verifier);
        let keeps_fields = graders.any(|grader| !grader.check.is_of_answer());

        let fields = &file.fields;
        let mut part = |key, given, asked| Part::new(key, given, asked, names, home, &mut shelf);
        Ok(Self {
            files: part("files", &file.files, &fields.files)?,
            hidden_files: part("hidden_files", &file.hidden_files, &fields.hidden_files)?,
            solution_files: part("solution_files", &None, &fields.solution_files)?,
            solution: names.text("solution", &fields.solution)?,
            user: names.text("user", &fields.user)?,
            sandbox: names.at_most_one("sandbox", &fields.sandbox)?,
            file,
            folder,
            shelf,
            keeps_fields,
        })
    }

    /// Whether no task of the file can have a world, as in most files.
    pub fn are_empty(&self) -> bool {
        let is_empty = |part: &Part| {
            part.shared.files.is_empty() && part.filled.is_empty() && part.fields.is_empty()
        };
        [&self.files, &self.hidden_files, &self.solution_files].into_iter().all(is_empty)
            && [&self.solution, &self.user, &self.sandbox].into_iter().all(Option::is_none)
            && is_default(&self.file.sandbox)
            && !self.keeps_fields
    }

    /// What the row itself gives goes into `content`, each part under its name.
    pub fn make(&mut self, row: &Datum, content: &mut Content) -> Result<World, Flaw> {
        let mut gather = |part: &Part| part.gather(row, self.folder, &mut self.shelf, content);
        let (files, hidden) = (gather(&self.files)?, gather(&self.hidden_files)?);
        let solution_files = gather(&self.solution_files)?;
        let mut secrets = hidden.sources.iter().chain(&solution_files.sources);
        if let Some(path) =
            secrets.find(|path| files.sources.iter().any(|top| path.starts_with(top)))
        {
            let cause = format!("the agent would find {} in its `files`", path.display());
            return Err(Flaw::new(cause, "keep hidden files and solutions outside that folder"));
        }

        let mut text = |key, field| {
            let Some(text) = value(row, field) else { return Ok::<_, Flaw>(None) };
            content.add_text(key);
            content.add(text);
            Ok(Some(scalar(text, key)?.to_owned()))
        };
        let (user, answer) = (text("user", &self.user)?, text("solution", &self.solution)?);
        let own = value(row, &self.sandbox).map(read_sandbox).transpose()?;
        if let Some(own) = &own {
            content.add_text(&Key::of(own).to_string());
        }
        let sandbox = overlay(own.unwrap_or_default(), &self.file.sandbox);
        let fields = row.entries().iter().filter(|_| self.keeps_fields);
        Ok(World {
            setting: Setting { files: files.files, sandbox, user, ..Setting::default() },
            hidden: Hidden {
                fields: fields.map(|(name, value)| (name.to_string(), value.to_json())).collect(),
                files: hidden.files,
                graders: Vec::new(),
                solution: Solution { answer, files: solution_files.files, ..Solution::default() },
            },
        })
    }
}

impl Part {
    fn new(
        key: &'static str,
        given: &Option<Value>,
        asked: &Option<Vec<String>>,
        names: &Names,
        home: &Path,
        shelf: &mut Shelf,
    ) -> Result<Self, Problem> {
        let fields = names.many(key, asked, &[key])?;
        let reader = if key == "files" { Reader::Agent } else { Reader::Graders };
        let shared = Gathered { reader, files: Files::default(), sources: Vec::new() };
        let mut part = Self { key, shared, filled: Vec::new(), fields };
        let Some(mut given) = given.as_ref().map(Datum::from) else { return Ok(part) };
        if let Datum::Map(entries) = &mut given {
            entries.retain(|(name, value)| match value.entries() {
                [(key, Datum::Text(field))] if &**key == "field" => {
                    part.filled.push((name.to_string(), field.clone()));
                    false
                }
                _ => true,
            });
        }
        part.filled.sort_unstable();
        part.filled.iter().try_for_each(|(_, field)| names.require(key, field))?;
        shelf
            .add(&mut part.shared, &given, Origin::Experiment(home), &mut Content::default())
            .map_err(|flaw| flaw.under(key))?;
        Ok(part)
    }

    fn gather(
        &self,
        row: &Datum,
        folder: &Path,
        shelf: &mut Shelf,
        content: &mut Content,
    ) -> Result<Gathered, Flaw> {
        let mut set = self.shared.clone();
        let own = self.fields.iter().filter_map(|field| row.get(field));
        let mut own = own.filter(|value| !value.is_blank()).peekable();
        if self.filled.is_empty() && own.peek().is_none() {
            return Ok(set);
        }
        shelf.count_copy(&set.files)?;
        let mut added = Content::default();
        for (name, field) in &self.filled {
            let missing = || Flaw::new(format!("this row has no {}", quote(field)), "add it");
            let value = row.get(field).filter(|value| **value != Datum::Null);
            let value = value.ok_or_else(missing)?;
            let number = matches!(value, Datum::Number(_) | Datum::Bool(_));
            let text = value.text().filter(|_| number).map(|text| Datum::Text(text.into()));
            shelf.add_contents(&mut set, name, text.as_ref().unwrap_or(value), &mut added)?;
        }
        for value in own {
            shelf.add(&mut set, value, Origin::Row(folder), &mut added).map_err(|flaw| {
                flaw.or(&format!("if the field holds no files, add `fields: {{{}: []}}`", self.key))
            })?;
        }
        content.add_part(self.key, &added);
        Ok(set)
    }
}

fn read_sandbox(value: &Datum) -> Result<SandboxConfig, Flaw> {
    let fix = format!(
        "a row may set {}; set other keys in the experiment file, or ignore the field with `fields: {{sandbox: []}}`",
        quote_all(&ROW_SANDBOX_KEYS)
    );
    let unpacked = value.unpacked();
    let Value::Object(mut keys) = target::nested(unpacked.as_ref().unwrap_or(value), false)? else {
        return Err(Flaw::new(format!("`sandbox` holds {}, not keys", value.kind()), fix));
    };
    keys.retain(|_, value| !value.is_null());
    if let Some(key) = keys.keys().find(|key| !ROW_SANDBOX_KEYS.contains(&key.as_str())) {
        return Err(Flaw::new(format!("a row cannot set the sandbox's {}", quote(key)), fix));
    }
    let config: SandboxConfig = serde_json::from_value(keys.into())
        .map_err(|error| Flaw::new(format!("in `sandbox`: {error}"), "correct the value"))?;
    config.check().map_err(|problem| Flaw::new(problem.cause, problem.fix))?;
    Ok(config)
}

/// A task's keys, under those of its entry in the experiment file.
pub fn overlay(task: SandboxConfig, entry: &SandboxConfig) -> SandboxConfig {
    let mut all = entry.clone();
    if all.image.is_none() && all.build.is_none() {
        (all.image, all.build) = (task.image, task.build);
    }
    all.env = task.env.into_iter().chain(all.env).collect();
    all.workdir = all.workdir.or(task.workdir);
    all.memory = all.memory.or(task.memory);
    all.disk = all.disk.or(task.disk);
    all
}
