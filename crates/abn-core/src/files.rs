use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Key;
use crate::syntax::is_default;

/// The contents of a folder, by relative path. Cloning it is cheap.
///
/// Every entry's parents are folders of the same set, so no path leads through a symlink.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Files {
    entries: Arc<BTreeMap<String, FileEntry>>,
    /// Whether these stand in place of what an image has in its working folder, or add to it.
    pub replaces: bool,
}

/// [`Files`] without the bytes, for a store that keeps each content once under its key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    pub entries: BTreeMap<String, FileEntry<Key>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub replaces: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FileEntry<C = FileContent> {
    File {
        content: C,
        #[serde(default, skip_serializing_if = "is_default")]
        executable: bool,
    },
    Folder,
    Symlink(String),
}

/// Shared bytes and their hash.
#[derive(Clone, PartialEq, Eq)]
pub struct FileContent {
    key: Key,
    bytes: Arc<[u8]>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadPath {
    #[error("`{0}` does not name a file inside the folder; write a relative path without `..`")]
    Outside(String),
    #[error("`{0}` is used both as a folder and as a file")]
    Clash(String),
}

impl FileContent {
    pub fn new(bytes: impl Into<Arc<[u8]>>) -> Self {
        let bytes = bytes.into();
        let key = Key::of_bytes(&bytes);
        Self { key, bytes }
    }

    pub fn key(&self) -> Key {
        self.key
    }

    pub fn bytes(&self) -> &Arc<[u8]> {
        &self.bytes
    }
}

impl fmt::Debug for FileContent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({} bytes)", self.key, self.bytes.len())
    }
}

impl<C> FileEntry<C> {
    fn map<D>(&self, convert: impl FnOnce(&C) -> Option<D>) -> Option<FileEntry<D>> {
        Some(match self {
            Self::File { content, executable } => {
                FileEntry::File { content: convert(content)?, executable: *executable }
            }
            Self::Folder => FileEntry::Folder,
            Self::Symlink(target) => FileEntry::Symlink(target.clone()),
        })
    }
}

impl Files {
    /// Adds or replaces an entry, with the folders above it.
    pub fn insert(&mut self, path: &str, entry: FileEntry) -> Result<(), BadPath> {
        let path = tidy(path).ok_or_else(|| BadPath::Outside(path.to_owned()))?;
        let parents = || path.match_indices('/').map(|(end, _)| &path[..end]);
        let is_folder = |path: &str| self.entries.get(path).map(|old| *old == FileEntry::Folder);
        if let Some(file) = parents().find(|parent| is_folder(parent) == Some(false)) {
            return Err(BadPath::Clash(file.to_owned()));
        }
        if is_folder(&path).is_some_and(|was| was != (entry == FileEntry::Folder)) {
            return Err(BadPath::Clash(path));
        }
        let entries = Arc::make_mut(&mut self.entries);
        for parent in parents().rev() {
            if entries.insert(parent.to_owned(), FileEntry::Folder).is_some() {
                break;
            }
        }
        entries.insert(path, entry);
        Ok(())
    }

    pub fn insert_text(&mut self, path: &str, text: &str) -> Result<(), BadPath> {
        let content = FileContent::new(text.as_bytes());
        self.insert(path, FileEntry::File { content, executable: false })
    }

    /// Lays `other` over these files, inside `folder` (`.` for the top).
    pub fn insert_all(&mut self, folder: &str, other: &Self) -> Result<(), BadPath> {
        other.iter().try_for_each(|(path, entry)| match folder {
            "" => self.insert(path, entry.clone()),
            _ => self.insert(&format!("{folder}/{path}"), entry.clone()),
        })
    }

    /// Takes out an entry and all that is under it.
    pub fn remove(&mut self, path: &str) {
        let Some(path) = tidy(path) else { return };
        let entries = Arc::make_mut(&mut self.entries);
        // `0` is the character after `/`.
        let under = format!("{path}/")..format!("{path}0");
        entries.extract_if(under, |_, _| true).for_each(drop);
        entries.remove(&path);
    }

    pub fn get(&self, path: &str) -> Option<&FileEntry> {
        self.entries.get(&tidy(path)?)
    }

    /// The bytes of a plain file. Symlinks are not followed.
    pub fn read(&self, path: &str) -> Option<&[u8]> {
        match self.get(path)? {
            FileEntry::File { content, .. } => Some(content.bytes()),
            _ => None,
        }
    }

    /// In order of path, so a folder comes before what it holds.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &FileEntry)> {
        self.entries.iter().map(|(path, entry)| (&**path, entry))
    }

    pub fn contents(&self) -> impl Iterator<Item = &FileContent> {
        self.entries.values().filter_map(|entry| match entry {
            FileEntry::File { content, .. } => Some(content),
            _ => None,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn key(&self) -> Key {
        Key::of(&self.manifest())
    }

    pub fn manifest(&self) -> Manifest {
        let keyed = |(path, entry): (&str, &FileEntry)| {
            Some((path.to_owned(), entry.map(|content| Some(content.key))?))
        };
        Manifest { entries: self.iter().filter_map(keyed).collect(), replaces: self.replaces }
    }
}

impl Manifest {
    /// The contents that [`Self::rebuild`] will ask for.
    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.entries.values().filter_map(|entry| match entry {
            FileEntry::File { content, .. } => Some(*content),
            _ => None,
        })
    }

    /// `None` if a content is missing or does not match its key, or a path is unsound.
    pub fn rebuild(&self, mut load: impl FnMut(Key) -> Option<Arc<[u8]>>) -> Option<Files> {
        let mut files = Files { replaces: self.replaces, ..Files::default() };
        for (path, entry) in &self.entries {
            let entry = entry.map(|&key| {
                Some(FileContent::new(load(key)?)).filter(|content| content.key == key)
            })?;
            files.insert(path, entry).ok()?;
        }
        Some(files)
    }
}

/// The one spelling of a path that stays inside the folder.
fn tidy(path: &str) -> Option<String> {
    let parts: Vec<_> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let sound = !path.starts_with('/') && !path.contains('\0') && !parts.contains(&"..");
    (sound && !parts.is_empty()).then(|| parts.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn files(paths: &[&str]) -> Files {
        let mut files = Files::default();
        for path in paths {
            files.insert_text(path, "text").unwrap();
        }
        files
    }

    #[test]
    fn no_path_leaves_the_folder() {
        let mut files = Files::default();
        files.insert("link", FileEntry::Symlink("/etc".into())).unwrap();
        for path in ["", ".", "/a", "../a", "a/../../b", "a\0", "link/passwd"] {
            assert!(files.insert_text(path, "").is_err(), "{path}");
        }
    }

    #[test]
    fn the_key_follows_the_contents_alone() {
        let mut changed = files(&["a/b", "c"]);
        assert_eq!(changed.key(), files(&["./c", "a//b"]).key());
        changed.insert_text("c", "other").unwrap();
        assert_ne!(changed.key(), files(&["a/b", "c"]).key());
    }

    #[test]
    fn removing_a_folder_spares_its_neighbours() {
        let mut left = files(&["a/b/c", "a.txt", "a0", "ab/c"]);
        left.remove("a");
        assert_eq!(left, files(&["a.txt", "a0", "ab/c"]));
    }

    #[test]
    fn a_manifest_rebuilds_only_from_the_right_bytes() {
        let files = files(&["a/b", "c"]);
        let json = serde_json::to_string(&files.manifest()).unwrap();
        let manifest: Manifest = serde_json::from_str(&json).unwrap();
        assert_eq!(manifest.rebuild(|_| Some(b"text"[..].into())), Some(files));
        assert_eq!(manifest.rebuild(|_| Some(b"torn"[..].into())), None);
    }
}
