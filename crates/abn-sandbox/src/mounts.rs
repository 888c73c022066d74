//! Decides what a sandbox sees of the host.

use std::path::{Path, PathBuf};
use std::{env, fs};

use abn_core::Problem;

/// Folders whose programs every sandbox has already, from the host or from its image.
pub const SYSTEM: [&str; 7] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"];

#[derive(Debug, Default)]
pub struct Mounts {
    /// A real host path, and where it shows.
    shown: Vec<(PathBuf, PathBuf)>,
    hidden: Vec<PathBuf>,
    /// The `bin` folders of virtual environments.
    pub programs: Vec<PathBuf>,
}

/// What shows, read-only, at a path in the sandbox.
pub enum Mount {
    Host(PathBuf),
    EmptyFolder,
    EmptyFile,
}

impl Mounts {
    pub fn new(
        read_only: &[PathBuf],
        base: &Path,
        hidden: &[PathBuf],
        workdir: &Path,
    ) -> Result<Self, Problem> {
        let hidden = hidden.iter().cloned().chain(env::home_dir());
        let mut mounts =
            Self { hidden: hidden.map(|path| real(&path)).collect(), ..Self::default() };
        for written in read_only {
            let wrong = |cause: &str, fix: &str| {
                Problem::new("read_only", format!("{}: {cause}", written.display()), fix)
            };
            let path = match (written.strip_prefix("~"), env::home_dir()) {
                (Ok(rest), Some(home)) => home.join(rest),
                _ => base.join(written),
            };
            let source = path.canonicalize().map_err(|error| {
                wrong(
                    &error.to_string(),
                    "give a path that exists; a relative one starts at the experiment's folder",
                )
            })?;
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
            if written.is_absolute() {
                mounts.show(written);
            }
            if source.join("pyvenv.cfg").exists() {
                mounts.show_interpreter(&source.join("bin/python"));
                mounts.programs.push(source.join("bin"));
            }
        }
        Ok(mounts)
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
        let mut masks = vec![];
        for (source, target) in &self.shown {
            let inside = || self.hidden.iter().filter(|path| is_below(path, source));
            for path in inside().filter(|path| !inside().any(|outer| is_below(path, outer))) {
                let covered = target.join(path.strip_prefix(source).unwrap_or(path));
                match path.metadata() {
                    Ok(found) if found.is_dir() => masks.push((covered, Mount::EmptyFolder)),
                    Ok(_) => masks.push((covered, Mount::EmptyFile)),
                    Err(_) => {}
                }
            }
        }
        masks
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
