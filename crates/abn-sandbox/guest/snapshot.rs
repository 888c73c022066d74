//! Finds what has changed in the working folder, reading only the files that have.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::mem;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::files::{self, refusal};
use crate::wire::{Changes, ENTRY_COST, Node, Refusal};
use crate::world::Place;

#[derive(Default)]
pub struct Snapshots {
    number: u64,
    seen: HashMap<String, Stamp>,
}

#[derive(PartialEq)]
struct Stamp {
    mode: u32,
    inode: u64,
    size: u64,
    /// `None` while a second change could still land on the same tick of the kernel's clock.
    changed: Option<SystemTime>,
}

/// When the kernel last saw the file change. Unlike the modification time, no program can set it.
pub fn changed_at(file: &Metadata) -> SystemTime {
    UNIX_EPOCH + Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32)
}

impl Stamp {
    fn of(file: &Metadata, now: SystemTime) -> Self {
        // No fraction suggests a file system that counts in whole seconds.
        let tick = Duration::from_millis(if file.ctime_nsec() == 0 { 2000 } else { 20 });
        Self {
            mode: file.mode(),
            inode: file.ino(),
            size: file.len(),
            changed: Some(changed_at(file)).filter(|&at| at + tick < now),
        }
    }

    fn is_folder(&self) -> bool {
        self.mode & 0o170_000 == 0o040_000
    }
}

impl Snapshots {
    pub fn take(&mut self, place: &Place, since: u64) -> Result<Changes, Refusal> {
        let limit = place.limits.snapshot;
        let too_large = || Refusal::TooLarge(place.workdir.to_string_lossy().into(), limit);
        let top = files::workdir(place).map_err(|error| refusal(&place.workdir, error))?;
        let listed = list(top, limit)?.ok_or_else(too_large)?;

        let since = if since == self.number { since } else { 0 };
        let mut before = mem::take(&mut self.seen);
        before.retain(|_, _| since != 0);
        // If this one fails half way, the next starts from nothing.
        self.number += 1;
        let mut changes = Changes { number: self.number, since, removed: vec![], changed: vec![] };
        for (name, stamp) in listed {
            let old = before.remove(&name);
            if stamp.changed.is_none() || old.as_ref() != Some(&stamp) {
                if old.is_some_and(|old| old.is_folder() != stamp.is_folder()) {
                    changes.removed.push(name.clone());
                }
                match load(&top.join(&name), &stamp) {
                    Ok(node) => changes.changed.push((name.clone(), node)),
                    Err(error) if error.kind() == ErrorKind::NotFound => {
                        changes.removed.push(name);
                        continue;
                    }
                    Err(error) => return Err(refusal(&name, error)),
                }
            }
            self.seen.insert(name, stamp);
        }
        changes.removed.extend(before.into_keys());
        Ok(changes)
    }
}

/// Folders come before what they hold. `None` if it is all larger than `limit`.
fn list(top: &Path, limit: u64) -> Result<Option<Vec<(String, Stamp)>>, Refusal> {
    let now = SystemTime::now();
    let (mut listed, mut total) = (vec![], 0_u64);
    let mut folders = vec![String::new()];
    while let Some(folder) = folders.pop() {
        let entries = match fs::read_dir(top.join(&folder)) {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            entries => entries.map_err(|error| refusal(&folder, error))?,
        };
        for entry in entries.flatten() {
            let found = match entry.metadata() {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                found => found.map_err(|error| refusal(entry.path(), error))?,
            };
            if !(found.is_dir() || found.is_file() || found.is_symlink()) {
                continue;
            }
            let name = entry.file_name().into_string();
            let name = folder.clone() + &name.map_err(|_| refusal(entry.path(), not_text()))?;
            let size = if found.is_dir() { 0 } else { found.len() };
            total = total.saturating_add(size + name.len() as u64 + ENTRY_COST);
            if total > limit {
                return Ok(None);
            }
            if found.is_dir() {
                folders.push(format!("{name}/"));
            }
            listed.push((name, Stamp::of(&found, now)));
        }
    }
    Ok(Some(listed))
}

fn load(path: &Path, stamp: &Stamp) -> io::Result<Node> {
    if stamp.is_folder() {
        return Ok(Node::Folder);
    }
    if let Ok(target) = fs::read_link(path) {
        let target = target.into_os_string().into_string();
        return target.map(Node::Symlink).map_err(|_| not_text());
    }
    // A file that a background process is still adding to is kept as long as it was when listed.
    let bytes = files::read_start(path, stamp.size)?;
    Ok(Node::File(bytes, stamp.mode & 0o100 != 0))
}

fn not_text() -> io::Error {
    io::Error::other("the name is not UTF-8")
}
