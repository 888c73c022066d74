//! A corpus is lines of JSON: a header with the hash, the contents of files, the cases, and then
//! any outcomes. The hash covers the files and the cases, and each outcome seals all before it.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use abn_core::syntax::is_default;
use abn_core::{
    Files, Hidden, Key, Manifest, Message, SandboxConfig, Setting, Solution, Staging, Tape, Task,
    TaskRow,
};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub const EXTENSION: &str = "corpus";

pub struct Corpus {
    pub hash: Key,
    /// With their outcomes laid over them.
    pub rows: Vec<TaskRow>,
    pub outcomes: usize,
    places: HashMap<String, usize>,
    last_seal: Key,
}

/// What was learnt of a case after it was frozen.
#[derive(Serialize, Deserialize)]
pub struct Outcome {
    pub id: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub target: Option<Value>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub fields: Map<String, Value>,
    pub at: Timestamp,
}

/// Why some text is not a sound corpus.
#[derive(Debug)]
pub struct Damage {
    pub line: u64,
    pub cause: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Header {
    corpus: Key,
    files: usize,
    cases: usize,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Sealed {
    outcome: Outcome,
    seal: Key,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    task: Task,
    input: Vec<Message>,
    #[serde(skip_serializing_if = "is_default")]
    tape: Tape,
    #[serde(skip_serializing_if = "is_default")]
    fields: Map<String, Value>,
    #[serde(skip_serializing_if = "is_default")]
    files: Manifest,
    #[serde(skip_serializing_if = "is_default")]
    hidden_files: Manifest,
    #[serde(skip_serializing_if = "is_default")]
    solution: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    solution_files: Manifest,
    #[serde(skip_serializing_if = "is_default")]
    user: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    sandbox: SandboxConfig,
}

/// The text of a corpus of `rows`, or the first row that none can hold. Equal rows give equal text.
pub fn freeze(rows: &[TaskRow]) -> Result<String, &TaskRow> {
    let (mut contents, mut cases, none) = (BTreeMap::new(), Vec::new(), Hidden::default());
    for row in rows {
        let (setting, hidden) = (row.setting(), row.hidden.as_deref().unwrap_or(&none));
        if !hidden.graders.is_empty() || setting.course.is_some() || setting.setup.is_some() {
            return Err(row);
        }
        let mut pack = |files: &Files| {
            contents.extend(files.contents().map(|file| (file.key(), file.bytes().clone())));
            files.manifest()
        };
        let case = Case {
            task: Task { file: 0, ..row.task.clone() },
            input: row.input.clone(),
            tape: setting.staging.tape.clone(),
            fields: hidden.fields.clone(),
            files: pack(&setting.files),
            hidden_files: pack(&hidden.files),
            solution: hidden.solution.answer.clone(),
            solution_files: pack(&hidden.solution.files),
            user: setting.user.clone(),
            sandbox: of_a_task(setting.sandbox.clone()),
        };
        cases.push(json!(case).to_string());
    }
    let files = contents.values().map(|bytes| json!(BASE64_STANDARD.encode(bytes)).to_string());
    let lines: Vec<_> = files.chain(cases).collect();
    let corpus = hash(contents.len(), lines.iter().map(String::as_str));
    let header = json!(Header { corpus, files: contents.len(), cases: rows.len() });
    Ok(format!("{header}\n{}\n", lines.join("\n")))
}

/// A corpus may come from anyone, so it keeps only the keys that open nothing of the host.
fn of_a_task(sandbox: SandboxConfig) -> SandboxConfig {
    let SandboxConfig { image, workdir, env, memory, disk, .. } = sandbox;
    SandboxConfig { image, workdir, env, memory, disk, ..SandboxConfig::default() }
}

fn hash<'a>(files: usize, lines: impl Iterator<Item = &'a str>) -> Key {
    lines.fold(Key::of(&files), |so_far, line| Key::of(&(so_far, Key::of_bytes(line.as_bytes()))))
}

fn parse<T: DeserializeOwned>((line, text): (u64, &str), what: &str) -> Result<T, Damage> {
    serde_json::from_str(text)
        .map_err(|error| Damage { line, cause: format!("this is not {what}: {error}") })
}

impl Corpus {
    /// Line endings and blank lines do not count, as git and editors change them.
    pub fn read(text: &str, path: &Arc<Path>) -> Result<Self, Damage> {
        let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim));
        let mut lines = lines.filter(|(_, text)| !text.is_empty());
        let header: Header = parse(lines.next().unwrap_or((1, "")), "the header of a corpus")?;
        let files: Vec<_> = lines.by_ref().take(header.files).collect();
        let cases: Vec<_> = lines.by_ref().take(header.cases).collect();
        let found = hash(header.files, files.iter().chain(&cases).map(|(_, text)| *text));
        if found != header.corpus || cases.len() != header.cases || cases.is_empty() {
            let cause = format!(
                "the corpus has changed since it was frozen: its hash was {}, and is now {found}",
                header.corpus
            );
            return Err(Damage { line: 1, cause });
        }

        let mut contents = HashMap::new();
        for file in files {
            let bytes = BASE64_STANDARD.decode(parse::<String>(file, "a file")?);
            let bytes = bytes.map_err(|error| Damage { line: file.0, cause: error.to_string() })?;
            contents.insert(Key::of_bytes(&bytes), Arc::<[u8]>::from(bytes));
        }
        let row = |case: (u64, &str)| {
            let row = parse::<Case>(case, "a case")?.into_row(&contents, path, case.0);
            row.ok_or_else(|| Damage { line: case.0, cause: "its files are not sound".into() })
        };
        let rows: Vec<_> = cases.into_iter().map(row).collect::<Result<_, _>>()?;
        let places = rows.iter().enumerate().map(|(at, row)| (row.task.id.clone(), at)).collect();
        let mut corpus = Self { hash: found, rows, outcomes: 0, places, last_seal: found };
        for line in lines {
            let Sealed { outcome, seal } = parse(line, "an outcome")?;
            if corpus.attach(outcome).is_none() || corpus.last_seal != seal {
                let cause = "this outcome, or one before it, has changed since it was attached";
                return Err(Damage { line: line.0, cause: cause.into() });
            }
        }
        Ok(corpus)
    }

    /// Returns the line to add to the file, or `None` if no case has that id.
    pub fn attach(&mut self, outcome: Outcome) -> Option<String> {
        let row = &mut self.rows[*self.places.get(&outcome.id)?];
        row.task.target = outcome.target.clone().or(row.task.target.take());
        row.hidden.get_or_insert_default().fields.extend(outcome.fields.clone());
        self.outcomes += 1;
        self.last_seal = Key::of(&(self.last_seal, &outcome));
        Some(json!(Sealed { outcome, seal: self.last_seal }).to_string())
    }
}

impl Case {
    fn into_row(
        self,
        contents: &HashMap<Key, Arc<[u8]>>,
        path: &Arc<Path>,
        line: u64,
    ) -> Option<TaskRow> {
        let unpack = |manifest: &Manifest| manifest.rebuild(|key| contents.get(&key).cloned());
        let setting = Setting {
            files: unpack(&self.files)?,
            sandbox: of_a_task(self.sandbox),
            user: self.user,
            staging: Staging { tape: self.tape, ..Staging::default() },
            ..Setting::default()
        };
        let files = unpack(&self.solution_files)?;
        let hidden = Hidden {
            fields: self.fields,
            files: unpack(&self.hidden_files)?,
            solution: Solution { answer: self.solution, files, ..Solution::default() },
            ..Hidden::default()
        };
        // A task without a setting shares its attempts with the one that it was frozen from.
        let setting = (!is_default(&setting)).then(|| setting.into());
        let hidden = Some(hidden.into());
        Some(TaskRow {
            task: self.task,
            input: self.input,
            setting,
            hidden,
            path: path.clone(),
            line,
        })
    }
}
