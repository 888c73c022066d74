//! Sets of files, written in place or named by paths. Each path is read once, and rows share it.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use abn_core::{BadPath, FileContent, FileEntry, Files, Key};
use abn_sandbox::{FromHost, shown_files};

use super::ids::Content;
use crate::error::{Flaw, quote};
use crate::records::{Datum, too_large};

/// For all the files of one entry of `tasks`.
const MAX_BYTES: u64 = 4 << 30;
/// About what an entry takes in memory, besides its contents.
const ENTRY_BYTES: u64 = 128;

const FORMS: &str =
    "give a path, a list of paths, or a mapping of names to text or to `{path: PATH}`";

/// Where paths start, and who wrote them.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    Experiment(&'a Path),
    /// A task file may come from anyone, so its paths stay in its own folder.
    Row(&'a Path),
}

/// Whom a set of files is for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Reader {
    Agent,
    Graders,
}

#[derive(Clone)]
pub struct Gathered {
    pub reader: Reader,
    pub files: Files,
    /// The real paths that it was read from.
    pub sources: Vec<PathBuf>,
}

pub struct Shelf {
    /// The experiment file and the task files, which hold the targets.
    private: Vec<PathBuf>,
    read: HashMap<(PathBuf, Reader), (Files, Key)>,
    bytes: u64,
}

impl Shelf {
    pub fn new(private: impl Iterator<Item = PathBuf>) -> Self {
        let private = private.filter_map(|path| path.canonicalize().ok()).collect();
        Self { private, read: HashMap::new(), bytes: 0 }
    }

    /// Lays the files that `value` stands for over `set`.
    pub fn add(
        &mut self,
        set: &mut Gathered,
        value: &Datum,
        origin: Origin,
        content: &mut Content,
    ) -> Result<(), Flaw> {
        let unpacked = value.unpacked();
        let value = unpacked.as_ref().unwrap_or(value);
        let Datum::Map(entries) = value else {
            let mut paths = value.items().iter().filter(|path| !path.is_blank());
            return paths.try_for_each(|path| self.add_path(set, None, path, origin, content));
        };
        let sorted: BTreeMap<_, _> = entries.iter().map(|(name, value)| (name, value)).collect();
        for (name, value) in sorted {
            match value.entries() {
                [(key, path)] if &**key == "path" => {
                    self.add_path(set, Some(name), path, origin, content)?
                }
                // In Parquet, every row has the names of all the rows.
                _ if *value == Datum::Null => {}
                _ => self.add_contents(set, name, value, content)?,
            }
        }
        Ok(())
    }

    pub fn add_contents(
        &mut self,
        set: &mut Gathered,
        name: &str,
        value: &Datum,
        content: &mut Content,
    ) -> Result<(), Flaw> {
        let bytes = match value {
            Datum::Text(text) => text.as_bytes(),
            Datum::Bytes(bytes) => bytes,
            other => {
                let cause = format!("the file {} is given as {}", quote(name), other.kind());
                return Err(Flaw::new(
                    cause,
                    "put its contents in quotes, or write `{path: PATH}`",
                ));
            }
        };
        let file = FileContent::new(bytes);
        content.add_text(&format!("{name} {}", file.key()));
        self.count(bytes.len() as u64)?;
        let entry = FileEntry::File { executable: bytes.starts_with(b"#!"), content: file };
        set.files.insert(name, entry).map_err(misplaced)
    }

    fn add_path(
        &mut self,
        set: &mut Gathered,
        name: Option<&str>,
        path: &Datum,
        origin: Origin,
        content: &mut Content,
    ) -> Result<(), Flaw> {
        let not_a_path = || Flaw::new(format!("files are given as {}", path.kind()), FORMS);
        let written = path.text().ok_or_else(not_a_path)?.trim().replace('\\', "/");
        let source = self.locate(&written, origin)?;
        let (files, key) = self.read(&source, set.reader)?;
        let is_folder = source.is_dir();
        let name = name.unwrap_or(match is_folder {
            true => "",
            false => written.rsplit('/').next().unwrap_or_default(),
        });
        content.add_text(&format!("{name} {key}"));
        set.sources.push(source);
        if name.is_empty() && is_folder && set.files.is_empty() {
            set.files = files;
            return Ok(());
        }
        self.count_copy(&files)?;
        match files.iter().next() {
            Some((_, file)) if !is_folder => set.files.insert(name, file.clone()),
            _ => set.files.insert_all(name, &files),
        }
        .map_err(misplaced)
    }

    fn locate(&self, written: &str, origin: Origin) -> Result<PathBuf, Flaw> {
        let (base, whose) = match origin {
            Origin::Experiment(base) => (base, "experiment"),
            Origin::Row(base) => (base, "task"),
        };
        let name = quote(written);
        let unreadable = |error: std::io::Error| {
            let fix = format!("give a path from the {whose} file's folder");
            Flaw::new(format!("{name} cannot be read: {}", error.kind()), fix)
        };
        let source = base.join(written).canonicalize().map_err(unreadable)?;
        if let Origin::Row(_) = origin {
            let fix = "move it, or name it in the experiment file, whose paths may lead anywhere";
            let inside = source.strip_prefix(base.canonicalize().map_err(unreadable)?);
            let inside = inside
                .map_err(|_| Flaw::new(format!("{name} is outside the task file's folder"), fix))?;
            // A project's `.env`, `.git` and store often lie beside a downloaded task file.
            if inside.iter().any(|part| part.as_encoded_bytes().starts_with(b".")) {
                let cause = format!("{name} leads to a name that starts with a dot");
                return Err(Flaw::new(cause, fix));
            }
        }
        match self.private.iter().find(|path| path.starts_with(&source)) {
            Some(path) => Err(Flaw::new(
                format!("{name} would put {} in the sandbox", path.display()),
                "keep a task's files in a folder of their own",
            )),
            None => Ok(source),
        }
    }

    /// One file, or all of a folder that `reader` may see.
    pub fn read(&mut self, source: &Path, reader: Reader) -> Result<(Files, Key), Flaw> {
        let place = (source.to_owned(), reader);
        if !self.read.contains_key(&place) {
            let files = match reader {
                Reader::Agent => shown_files(source).map_err(|it| Flaw::new(it.cause, it.fix))?,
                Reader::Graders => Files::from_host(source)
                    .map_err(|error| Flaw::new(error.to_string(), "correct it, or leave it out"))?,
            };
            self.count(files.contents().map(|file| file.bytes().len() as u64).sum())?;
            self.count_copy(&files)?;
            self.read.insert(place.clone(), (files.clone(), files.key()));
        }
        Ok(self.read[&place].clone())
    }

    /// Adding to a shared set copies its list of names, though not its contents.
    pub fn count_copy(&mut self, files: &Files) -> Result<(), Flaw> {
        self.count(files.iter().map(|(name, _)| name.len() as u64 + ENTRY_BYTES).sum())
    }

    fn count(&mut self, bytes: u64) -> Result<(), Flaw> {
        self.bytes += bytes;
        match self.bytes > MAX_BYTES {
            true => Err(too_large("the sum of the tasks' files up to here", MAX_BYTES)),
            false => Ok(()),
        }
    }
}

pub fn misplaced(error: BadPath) -> Flaw {
    Flaw::worded(&error.to_string(), "rename one of them")
}
