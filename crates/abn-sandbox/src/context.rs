//! The part of a `build` folder that an image is built from, here or on another machine.

use std::path::{Path, PathBuf};
use std::{fs, io};

use abn_core::{FileContent, FileEntry, Files, Problem};

use crate::from_host::{Choice, at, read};
use crate::ignore::Ignore;

pub const DOCKERFILE: &str = "Dockerfile";
/// The first that exists counts, as in Podman. Docker knows only its own two.
const IGNORE_FILES: [&str; 4] =
    ["Dockerfile.dockerignore", "Dockerfile.containerignore", ".containerignore", ".dockerignore"];

/// In the name of a file of variables, one of these says that it holds no real values.
const TEMPLATES: [&str; 4] = ["example", "sample", "template", "dist"];

/// What `folder` holds, without what its ignore file names and the `hidden` paths inside it.
///
/// A file of variables may hold the user's keys, or be a part of the task. To copy it could leak
/// the one and to leave it out could break the other, so the ignore file has to say.
pub fn build_context(folder: &Path, hidden: &[PathBuf]) -> Result<Files, Problem> {
    let ignore_file = IGNORE_FILES.into_iter().find(|name| folder.join(name).exists());
    let (files, ignore) = copy(folder, ignore_file, hidden).map_err(|error| {
        let fix =
            "name a folder that holds a Dockerfile, and leave out the rest with a `.dockerignore`";
        Problem::new("build", error.to_string(), fix)
    })?;
    let is_unsettled = |path: &&str| {
        holds_variables(last_name(path))
            && files.read(path).is_some_and(|bytes| !bytes.is_empty())
            && !ignore
                .exceptions_for(path)
                .any(|it| holds_variables(last_name(it).trim_matches('*')))
    };
    let Some(path) = files.iter().map(|(path, _)| path).find(is_unsettled) else {
        return Ok(files);
    };
    let shown = |name| folder.join(name).components().collect::<PathBuf>();
    let cause = format!(
        "{} may hold keys, and the agent could read it in the image",
        shown(path).display()
    );
    let fix = format!(
        "add a line to {}: `**/{}` to leave it out, or `!{path}` if the image needs it",
        shown(ignore_file.unwrap_or(".dockerignore")).display(),
        last_name(path)
    );
    Err(Problem::new("build", cause, fix))
}

fn last_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Such as `.env`, `.env.local`, `.envrc` and `prod.env`, but not `.env.example`.
fn holds_variables(name: &str) -> bool {
    let name = name.to_lowercase();
    let is_end =
        |rest: &str| !rest.strip_prefix("rc").unwrap_or(rest).starts_with(char::is_alphanumeric);
    (name.strip_prefix(".env").is_some_and(is_end) || name.ends_with(".env"))
        && !name.split(['.', '-', '_']).any(|word| TEMPLATES.contains(&word))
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
        ignore = Ignore::new(&String::from_utf8_lossy(&bytes)).map_err(|line| {
            let path = folder.join(name);
            io::Error::other(format!("{}:{line}: this is not a pattern", path.display()))
        })?;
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

    #[test]
    fn a_file_of_variables_is_refused_until_the_ignore_file_settles_it() {
        let is_copied = |path: &str, ignore: &str| {
            let folder = tempfile::tempdir().unwrap();
            fs::create_dir_all(folder.path().join(path).parent().unwrap()).unwrap();
            for (name, text) in [(path, "KEY=1"), (DOCKERFILE, ""), (".dockerignore", ignore)] {
                fs::write(folder.path().join(name), text).unwrap();
            }
            build_context(folder.path(), &[]).ok().map(|files| files.get(path).is_some())
        };
        for path in ".env a/b/.env .env.local .ENV .env-prod .env~ .envrc a/prod.env".split(' ') {
            let (leave, take) = (format!("**/{}", last_name(path)), format!("!{path}"));
            let found = ["", &leave, &take].map(|ignore| is_copied(path, ignore));
            assert_eq!(found, [None, Some(false), Some(true)], "{path}");
        }
        for path in ".env.example sample.env .env.local.dist .envoy env.py .env/bin/pip".split(' ')
        {
            assert_eq!(is_copied(path, ""), Some(true), "{path}");
        }
        // An exception for its folder, or for another file, does not ask for it.
        for ignore in [".env", "*\n!app", "!**/*", "!.env", "!app/.env.example"] {
            assert_eq!(is_copied("app/.env", ignore), None, "{ignore}");
        }
        assert_eq!(is_copied("app/.env.test", "!**/.env*"), Some(true));
    }
}
