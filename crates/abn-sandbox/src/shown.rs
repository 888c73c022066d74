//! What an agent is shown of a folder, in an image or in its working folder.
//!
//! A file of variables may hold the user's keys, and a repository's history the targets. Either may
//! also be a part of the task. To copy it could leak the one and to leave it out could break the
//! other, so the folder's ignore file has to say.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use abn_core::{FileEntry, Files, Problem};

use crate::from_host::{at, read};
use crate::ignore::Ignore;

/// Not Docker's own: a repository often has one of those, which is about something else.
pub const IGNORE_FILE: &str = ".abnignore";

pub const KEYS: &str = "keys";
pub const PAST: &str = "targets or solutions in its history";
const HISTORIES: [&str; 4] = [".git", ".hg", ".jj", ".svn"];
/// In the name of a file of variables, one of these says that it holds no real values.
const TEMPLATES: [&str; 4] = ["example", "sample", "template", "dist"];

/// One of the `files` of a harness or a task: a file, or a folder without what its ignore file names.
pub fn shown_files(path: &Path) -> Result<Files, Problem> {
    let unreadable =
        |error: io::Error| Problem::new("files", error.to_string(), "correct it, or leave it out");
    let (ignore_file, mut ignore) = (path.join(IGNORE_FILE), Ignore::default());
    let has_ignore_file = ignore_file.exists();
    if has_ignore_file {
        let bytes = fs::read(&ignore_file).map_err(|error| at(&ignore_file, error));
        ignore = bytes.and_then(|it| Ignore::of_file(&ignore_file, &it)).map_err(unreadable)?;
    }
    let mut files = read(path, |name| ignore.choose(name)).map_err(unreadable)?;
    if has_ignore_file {
        files.remove(IGNORE_FILE);
    }
    // A file that is named was asked for.
    if path.is_dir() {
        check("files", &files, &ignore, (path, IGNORE_FILE))?;
    }
    Ok(files)
}

/// What a folder must hold for [`shown_files`] to give `files`.
pub fn with_ignore_file(files: &Files) -> Files {
    let line = |(path, _)| format!("!{}\n", Ignore::literal(path));
    let lines: BTreeSet<_> = unsettled(files, &Ignore::default()).map(line).collect();
    let mut all = files.clone();
    if !lines.is_empty() {
        // It fails only on a folder of that name, which no line could make readable.
        let _ = all.insert_text(IGNORE_FILE, &String::from_iter(lines));
    }
    all
}

/// Refuses a copy of `folder` that holds variables or a history which no line has asked for by name.
pub fn check(
    key: &str,
    files: &Files,
    ignore: &Ignore,
    (folder, ignore_file): (&Path, &str),
) -> Result<(), Problem> {
    let Some((path, risk)) = unsettled(files, ignore).next() else { return Ok(()) };
    let shown = |name| folder.join(name).components().collect::<PathBuf>();
    let cause = exposes(&shown(path), risk);
    let pattern = Ignore::literal(path);
    let fix = format!(
        "add a line to {}: `**/{}` to leave it out, or `!{pattern}` if the agent needs it",
        shown(ignore_file).display(),
        last_name(&pattern)
    );
    Err(Problem::new(key, cause, fix))
}

fn unsettled<'a>(files: &'a Files, ignore: &Ignore) -> impl Iterator<Item = (&'a str, &'a str)> {
    files.iter().filter_map(|(path, entry)| match entry {
        FileEntry::File { content, .. } if !content.bytes().is_empty() => risk(path, ignore),
        _ => None,
    })
}

/// The file or a folder above it, if that needs a line and has none, and what it may hold.
fn risk<'a>(file: &'a str, ignore: &Ignore) -> Option<(&'a str, &'static str)> {
    let mut asked = ignore.exceptions_for(file);
    let mut folders = file.match_indices('/').map(|(end, _)| &file[..end]);
    if let Some(history) = folders.find(|folder| is_history(last_name(folder))) {
        let is_named = asked.any(|it| it.split('/').any(|name| name == last_name(history)));
        return (!is_named).then_some((history, PAST));
    }
    let names_variables = |pattern| holds_variables(last_name(pattern).trim_matches('*'));
    (holds_variables(last_name(file)) && !asked.any(names_variables)).then_some((file, KEYS))
}

pub fn is_history(name: &str) -> bool {
    HISTORIES.contains(&name)
}

/// Why `path`, which may hold `risk`, is refused.
pub fn exposes(path: &Path, risk: &str) -> String {
    format!("{} may hold {risk}, and the agent could read it", path.display())
}

fn last_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Such as `.env`, `.env.local`, `.envrc` and `prod.env`, but not `.env.example`.
pub fn holds_variables(name: &str) -> bool {
    let name = name.to_lowercase();
    let is_end =
        |rest: &str| !rest.strip_prefix("rc").unwrap_or(rest).starts_with(char::is_alphanumeric);
    (name.strip_prefix(".env").is_some_and(is_end) || name.ends_with(".env"))
        && !name.split(['.', '-', '_']).any(|word| TEMPLATES.contains(&word))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::build_context;

    /// Whether a build and a `files` folder, which must agree, copy `path`. The error is the advice.
    fn is_copied(path: &str, ignore: &str) -> Result<bool, String> {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir_all(folder.path().join(path).parent().unwrap()).unwrap();
        for (name, text) in
            [(path, "1"), ("Dockerfile", ""), (".dockerignore", ignore), (IGNORE_FILE, ignore)]
        {
            fs::write(folder.path().join(name), text).unwrap();
        }
        let [built, shown] = [build_context(folder.path(), &[]), shown_files(folder.path())]
            .map(|files| files.map(|it| it.get(path).is_some()).map_err(|it| it.fix));
        assert_eq!(built.as_ref().ok(), shown.as_ref().ok(), "{path} under {ignore}");
        shown
    }

    #[test]
    fn variables_and_histories_are_refused_until_either_line_of_the_advice_is_added() {
        let variables = ".env a/b/.env .env.local .ENV .env-prod .env~ .envrc a/prod.env [id]/.env";
        for path in variables.split(' ').chain([".git/HEAD", "a/.git/objects/b", ".hg/store/a"]) {
            let advice = is_copied(path, "").unwrap_err();
            let lines = advice.split('`').skip(1).step_by(2);
            let found = Vec::from_iter(lines.map(|line| is_copied(path, line)));
            assert_eq!(found, [Ok(false), Ok(true)], "{advice}");
        }
    }

    #[test]
    fn names_that_only_look_like_them_are_copied() {
        let variables = ".env.example sample.env .env.local.dist .envoy env.py .env/bin/pip";
        for path in variables.split(' ').chain([".gitignore", ".github/ci.yml", "module/.git"]) {
            assert_eq!(is_copied(path, ""), Ok(true), "{path}");
        }
    }

    #[test]
    fn only_an_exception_that_names_it_asks_for_it() {
        for ignore in [".env", "*\n!app", "!**/*", "!.env", "!app/.env.example"] {
            assert!(is_copied("app/.env", ignore).is_err(), "{ignore}");
        }
        for ignore in [".git", "**/.git\n!app", "!app/.git*", "!app/.git/HEAD", "!**/.env"] {
            assert!(is_copied("app/.git/objects/a", ignore).is_err(), "{ignore}");
        }
        assert_eq!(is_copied("app/.env.test", "!**/.env*"), Ok(true));
        assert_eq!(is_copied(".git/HEAD", ".git\n!.git/HEAD"), Ok(true));
        assert_eq!(is_copied(".git/HEAD", ".git/*"), Ok(false));
    }

    #[test]
    fn files_heed_only_their_own_ignore_file_and_leave_it_behind() {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in [(".env", "1"), (".dockerignore", "*"), (IGNORE_FILE, ".env")] {
            fs::write(folder.path().join(name), text).unwrap();
        }
        for (path, name) in [(".", ".dockerignore"), (".env", ".env")] {
            let files = shown_files(&folder.path().join(path)).unwrap();
            assert_eq!(Vec::from_iter(files.iter().map(|(name, _)| name)), [name]);
        }
    }
}
