//! Decides what a sandbox sees of the host.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use abn_core::{Problem, SandboxConfig, SandboxKind};
use tempfile::{Builder, TempPath};
use walkdir::{DirEntry, WalkDir};

use crate::shown::{KEYS, PAST, exposes, holds_variables, is_history};

/// Folders whose programs every sandbox has already, from the host or from its image.
pub const SYSTEM: [&str; 7] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"];

/// How far down a shown folder is searched for keys and histories. Below that lie installed packages
/// and data, which may be vast.
const SEARCH_DEPTH: usize = 3;
const MUST_EXIST: &str =
    "give a path that exists; a relative one starts at the experiment's folder";

#[derive(Debug, Default)]
pub struct Mounts {
    /// A real host path, and where it shows.
    shown: Vec<(PathBuf, PathBuf)>,
    hidden: Vec<PathBuf>,
    /// An empty file. A sandbox could neither open nor copy `/dev/null` in a hidden file's place.
    blank: Option<TempPath>,
    /// The `bin` folders of virtual environments.
    pub programs: Vec<PathBuf>,
}

/// What shows, read-only, at a path in the sandbox.
pub enum Mount {
    Host(PathBuf),
    EmptyFolder,
}

impl Mounts {
    pub fn new(
        config: &SandboxConfig,
        base: &Path,
        hidden: &[PathBuf],
        workdir: &Path,
    ) -> Result<Self, Problem> {
        let hidden = hidden.iter().cloned().chain(env::home_dir());
        let mut mounts =
            Self { hidden: hidden.map(|path| real(&path)).collect(), ..Self::default() };
        let mut named = Vec::new();
        for written in &config.read_only {
            let wrong = |cause: &str, fix: &str| {
                Problem::new("read_only", format!("{}: {cause}", written.display()), fix)
            };
            let source = resolve(written, base).canonicalize();
            let source = source.map_err(|error| wrong(&error.to_string(), MUST_EXIST))?;
            if mounts.hidden.contains(&source) || source.parent().is_none() {
                let cause = "this holds things that agents must not see";
                return Err(wrong(cause, "name only the files and folders in it that they need"));
            }
            if source.starts_with(workdir) || workdir.starts_with(&source) {
                return Err(wrong(
                    "this overlaps the working folder",
                    "set `workdir` to another path",
                ));
            }
            mounts.show(&source);
            mounts.show(&PathBuf::from_iter(resolve(written, &real(base)).components()));
            if source.join("pyvenv.cfg").exists() {
                mounts.show_interpreter(&source.join("bin/python"));
                mounts.programs.push(source.join("bin"));
            }
            named.push(source);
        }
        for written in &config.hide {
            mounts.hide(written, base, &named)?;
        }
        if config.kind != Some(SandboxKind::Host) {
            for source in BTreeSet::from_iter(mounts.sources()) {
                mounts.check(source, base, &named)?;
            }
        }
        Ok(mounts)
    }

    /// Refuses a path that would hide nothing, as the user would take its contents for safe.
    fn hide(&mut self, written: &Path, base: &Path, named: &[PathBuf]) -> Result<(), Problem> {
        let place = resolve(written, base);
        let (path, folder) = (real(&place), real(place.parent().unwrap_or(&place)));
        let wrong =
            |cause, fix| Err(Problem::new("hide", format!("{} {cause}", written.display()), fix));
        // Keys and histories are searched for anyway, and a checkout elsewhere often lacks them.
        let name = place.file_name().unwrap_or_default().to_string_lossy();
        let may_lack = folder.exists() && (is_history(&name) || holds_variables(&name));
        if !path.exists() && written.to_string_lossy().contains(['*', '?']) {
            wrong("is a pattern", "name each file or folder")
        } else if !path.exists() && !may_lack {
            wrong("does not exist", MUST_EXIST)
        } else if named.contains(&path) {
            wrong("is also in `read_only`", "keep one of them")
        } else if !self.sources().any(|it| is_below(&path, it) || folder.starts_with(it)) {
            let fix =
                "put it beside the `read_only` that shows it; a copied folder has an ignore file";
            wrong("is in no `read_only` folder", fix)
        } else {
            self.hidden.push(path);
            Ok(())
        }
    }

    /// Refuses a folder with variables or a history that are neither hidden nor `named` themselves.
    fn check(&self, source: &Path, base: &Path, named: &[PathBuf]) -> Result<(), Problem> {
        let is_open = |it: &DirEntry| !self.hidden.iter().chain(named).any(|own| own == it.path());
        let walk = WalkDir::new(source).min_depth(1).max_depth(SEARCH_DEPTH).into_iter();
        for entry in walk.filter_entry(is_open).flatten() {
            let (name, path) = (entry.file_name().to_string_lossy(), entry.path());
            let has_content = || path.metadata().is_ok_and(|it| it.is_file() && it.len() > 0);
            let history = (is_history(&name) && path.is_dir()).then_some(PAST);
            let risk =
                history.or_else(|| (holds_variables(&name) && has_content()).then_some(KEYS));
            let Some(risk) = risk.filter(|_| self.shows_unasked(&real(path), named)) else {
                continue;
            };
            let path = path.strip_prefix(real(base)).unwrap_or(path);
            return Err(Problem::new(
                "read_only",
                exposes(path, risk),
                "add it to `hide` or, if the agent needs it, to `read_only`",
            ));
        }
        Ok(())
    }

    /// A symlink gives away only what lies in a folder that shows.
    fn shows_unasked(&self, path: &Path, named: &[PathBuf]) -> bool {
        let is_hidden =
            |source| self.hidden.iter().any(|it| path.starts_with(it) && is_below(it, source));
        !named.iter().any(|it| it == path)
            && self.sources().any(|source| path.starts_with(source) && !is_hidden(source))
    }

    pub fn sources(&self) -> impl Iterator<Item = &Path> {
        self.shown.iter().map(|(source, _)| source.as_path())
    }

    /// Shows a host path under the same name, if it exists.
    pub fn show(&mut self, path: &Path) {
        let plain = !path.components().any(|part| part.as_os_str() == "..");
        if let Ok(source) = path.canonicalize() {
            let target = if plain { path.to_owned() } else { source.clone() };
            self.shown.push((source, target));
        }
    }

    /// Shows the installation that a venv's `python` links to, under each name on the way there.
    fn show_interpreter(&mut self, python: &Path) {
        let Ok(program) = python.canonicalize() else {
            return;
        };
        let prefix = program.ancestors().nth(2).unwrap_or(&program);
        let (mut step, mut steps) = (python.to_owned(), vec![]);
        while let Ok(target) = fs::read_link(&step) {
            step.set_file_name(target);
            steps.push(step.clone());
        }
        let mut wanted = vec![prefix];
        for step in steps.iter().filter(|step| step.parent() != python.parent()) {
            let alias = step.ancestors().nth(2).filter(|above| real(above) == prefix);
            wanted.push(alias.unwrap_or(step));
        }
        for path in wanted {
            let system = SYSTEM.iter().any(|folder| path.starts_with(folder));
            // An interpreter in `~/bin` or `~/.local/bin` must not bring all that lies beside it.
            if self.hidden.contains(&real(path)) || path.ends_with(".local") {
                self.show(&program);
                self.show(&path.join("lib"));
            } else if !system && path.parent().is_some() {
                self.show(path);
            }
        }
    }

    /// Makes in `folder` the file that covers hidden ones, if any may show. Call it once all is shown.
    pub fn prepare(&mut self, folder: &Path) -> io::Result<()> {
        let shows = |path: &&PathBuf| self.sources().any(|source| is_below(path, source));
        if self.hidden.iter().filter(shows).any(|path| !path.is_dir()) {
            let blank = Builder::new().prefix("abn-blank-").tempfile_in(folder)?.into_temp_path();
            #[cfg(unix)]
            fs::set_permissions(&blank, std::os::unix::fs::PermissionsExt::from_mode(0o444))?;
            self.blank = Some(blank);
        }
        Ok(())
    }

    /// In the order to mount them, so that the most specific path decides what shows. Asked for
    /// each sandbox, since a hidden path may have come to exist.
    pub fn list(&self) -> Vec<(PathBuf, Mount)> {
        let mut list = self.masks();
        let masks = list.len();
        let mut shown: Vec<_> = self.shown.iter().collect();
        shown.sort_by_key(|(_, target)| target);
        for (source, target) in shown {
            // What lies in a folder that already shows needs no mount of its own.
            let above =
                list.iter().enumerate().filter(|(_, (folder, _))| target.starts_with(folder));
            let nearest = above.max_by_key(|(_, (folder, _))| folder);
            if nearest.is_none_or(|(index, _)| index < masks) {
                list.push((target.clone(), Mount::Host(source.clone())));
            }
        }
        list.sort_by(|a, b| a.0.cmp(&b.0));
        list.dedup_by(|later, earlier| later.0 == earlier.0);
        list
    }

    /// Covers for the hidden paths that lie in what is shown.
    fn masks(&self) -> Vec<(PathBuf, Mount)> {
        let (mut masks, blank) = (vec![], self.blank.as_deref().unwrap_or(Path::new("/dev/null")));
        for (source, target) in &self.shown {
            let inside = || self.hidden.iter().filter(|path| is_below(path, source));
            for path in inside().filter(|path| !inside().any(|outer| is_below(path, outer))) {
                let covered = target.join(path.strip_prefix(source).unwrap_or(path));
                match path.metadata() {
                    Ok(found) if found.is_dir() => masks.push((covered, Mount::EmptyFolder)),
                    Ok(_) => masks.push((covered, Mount::Host(blank.into()))),
                    Err(_) => {}
                }
            }
        }
        masks
    }
}

fn resolve(written: &Path, base: &Path) -> PathBuf {
    match (written.strip_prefix("~"), env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => base.join(written),
    }
}

fn is_below(path: &Path, folder: &Path) -> bool {
    path != folder && path.starts_with(folder)
}

/// The path without symlinks, as far as it exists.
fn real(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| env::current_dir().unwrap_or_default());
    let resolve = |start: &Path| {
        let rest = path.strip_prefix(start).ok()?;
        Some(start.canonicalize().ok()?.components().chain(rest.components()).collect())
    };
    path.ancestors().find_map(resolve).unwrap_or(path.clone())
}
