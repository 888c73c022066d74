use std::fs::{self, Metadata};
use std::io;
use std::path::{MAIN_SEPARATOR, Path};

use abn_core::{ByteSize, FileContent, FileEntry, Files};

use crate::unix;
use crate::wire::ENTRY_COST;

const LIMIT: ByteSize = ByteSize(2 << 30);

/// Gives [`Files`] its one way to read the disk.
pub trait FromHost: Sized {
    /// All that a folder holds, or one file under its own name. Symlinks inside a folder are kept
    /// as symlinks. This blocks, and refuses more than 2 GB.
    fn from_host(path: &Path) -> io::Result<Self>;
}

impl FromHost for Files {
    fn from_host(top: &Path) -> io::Result<Self> {
        let found = top.metadata().map_err(|error| at(top, error))?;
        let (base, first) = match found.is_dir() {
            true => (top, list(top)?),
            false => (top.parent().unwrap_or(top), vec![(top.to_owned(), found)]),
        };
        // Everything is measured before anything is read, so that too much is refused quickly.
        let (mut listed, mut next, mut total) = (first, 0, 0);
        while let Some((path, found)) = listed.get(next) {
            total += found.len() + ENTRY_COST;
            if total > LIMIT.0 {
                let cause = format!(
                    "more than {LIMIT} of files; give large ones as `read_only` paths or in an image"
                );
                return Err(at(top, io::Error::other(cause)));
            }
            if found.is_dir() {
                listed.extend(list(path)?);
            }
            next += 1;
        }
        let mut files = Self::default();
        for (path, found) in &listed {
            let mut add = || {
                let name = text(path.strip_prefix(base).unwrap_or(path))?;
                files
                    .insert(&name.replace(MAIN_SEPARATOR, "/"), load(path, found)?)
                    .map_err(io::Error::other)
            };
            add().map_err(|error| at(path, error))?;
        }
        Ok(files)
    }
}

fn list(folder: &Path) -> io::Result<Vec<(std::path::PathBuf, Metadata)>> {
    let describe = |entry: fs::DirEntry| Ok((entry.path(), entry.metadata()?));
    fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| describe(entry?)).collect())
        .map_err(|error| at(folder, error))
}

fn load(path: &Path, found: &Metadata) -> io::Result<FileEntry> {
    if found.is_dir() {
        Ok(FileEntry::Folder)
    } else if found.is_symlink() {
        Ok(FileEntry::Symlink(text(&fs::read_link(path)?)?.to_owned()))
    } else if found.is_file() {
        let executable = unix::mode(found) & 0o100 != 0;
        Ok(FileEntry::File { content: FileContent::new(fs::read(path)?), executable })
    } else {
        Err(io::Error::other("it is not a plain file, a folder or a symlink"))
    }
}

fn text(path: &Path) -> io::Result<&str> {
    path.to_str().ok_or_else(|| io::Error::other("the name is not UTF-8"))
}

fn at(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
