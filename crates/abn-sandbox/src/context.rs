//! The part of a `build` folder that an image is built from, here or on another machine.

use std::path::{Path, PathBuf};
use std::{fs, io};

use abn_core::{FileContent, FileEntry, Files, Problem};

use crate::from_host::{Choice, at, read};
use crate::ignore::Ignore;
use crate::shown;

pub const DOCKERFILE: &str = "Dockerfile";
/// The first that exists counts, as in Podman. Docker knows only its own two.
const IGNORE_FILES: [&str; 4] =
    ["Dockerfile.dockerignore", "Dockerfile.containerignore", ".containerignore", ".dockerignore"];

/// What `folder` holds, without what its ignore file names and the `hidden` paths inside it.
pub fn build_context(folder: &Path, hidden: &[PathBuf]) -> Result<Files, Problem> {
    let ignore_file = IGNORE_FILES.into_iter().find(|name| folder.join(name).exists());
    let (files, ignore) = copy(folder, ignore_file, hidden).map_err(|error| {
        let fix =
            "name a folder that holds a Dockerfile, and leave out the rest with a `.dockerignore`";
        Problem::new("build", error.to_string(), fix)
    })?;
    shown::check("build", &files, &ignore, (folder, ignore_file.unwrap_or(".dockerignore")))?;
    Ok(files)
}

fn copy(
    folder: &Path,
    ignore_file: Option<&str>,
    hidden: &[PathBuf],
) -> io::Result<(Files, Ignore)> {
    let own = |name| fs::read(folder.join(name)).map_err(|error| at(&folder.join(name), error));
    let mut needed = vec![(DOCKERFILE, own(DOCKERFILE)?)];
    let mut ignore = Ignore::default();
    if let Some(name) = ignore_file {
        let bytes = own(name)?;
        ignore = Ignore::of_file(&folder.join(name), &bytes)?;
        needed.push((name, bytes));
    }

    let real = folder.canonicalize()?;
    let inside = |path: &PathBuf| Some(path.canonicalize().ok()?.strip_prefix(&real).ok()?.into());
    let hidden: Vec<PathBuf> = hidden.iter().filter_map(inside).collect();
    let mut files = read(folder, |name| match hidden.iter().any(|path| path == Path::new(name)) {
        true => Choice::Leave,
        false => ignore.choose(name),
    })?;
    // The engine needs these two even if they are ignored, or are links that lead out.
    for (name, bytes) in needed {
        let entry = FileEntry::File { content: FileContent::new(bytes), executable: false };
        files.insert(name, entry).map_err(io::Error::other)?;
    }
    Ok((files, ignore))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_ignored_or_hidden_is_left_out_and_so_is_any_store() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        };
        let names = || {
            let hidden = ["", "tasks.jsonl", "missing"].map(|name| folder.path().join(name));
            let files = build_context(folder.path(), &hidden).map_err(|it| it.cause)?;
            Ok::<_, String>(Vec::from_iter(files.iter().map(|(name, _)| name)).join(" "))
        };
        for name in "Dockerfile .env a/key a/kept tasks.jsonl .abn/x .abn/abn.sqlite".split(' ') {
            write(name, "");
        }
        write("other/traffic.sqlite", "");
        assert_eq!(names().unwrap(), ".env Dockerfile a a/kept a/key");
        write(".dockerignore", "*\n!a/kept\n!.abn\n!tasks.jsonl");
        assert_eq!(names().unwrap(), ".dockerignore Dockerfile a a/kept");
        write(".containerignore", ".*\na/kept");
        assert_eq!(names().unwrap(), ".containerignore Dockerfile a a/key");
        write("Dockerfile.dockerignore", "a\n[");
        assert!(names().unwrap_err().ends_with("Dockerfile.dockerignore:2: this is not a pattern"));
        write("Dockerfile.dockerignore", "");
        write("abn.sqlite", "");
        assert!(names().unwrap_err().contains("this is a store"));
    }
}
