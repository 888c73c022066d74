//! Reads and writes files. It happens inside the sandbox, so a symlink can lead nowhere else.

use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use crate::sys;
use crate::wire::{Bytes, Node, Refusal};
use crate::world::Place;

pub fn refusal(path: impl AsRef<Path>, error: io::Error) -> Refusal {
    let path = path.as_ref().to_string_lossy().into();
    match error.kind() {
        ErrorKind::NotFound => Refusal::NotFound(path),
        _ => Refusal::Other(path, error.to_string()),
    }
}

pub fn read(place: &Place, path: &str) -> Result<Bytes, Refusal> {
    let refuse = |error| refusal(path, error);
    let file = resolve(place, Path::new(path)).map_err(refuse)?;
    match file.metadata().map_err(refuse)?.len() {
        size if size > place.limits.snapshot => {
            Err(Refusal::TooLarge(path.into(), place.limits.snapshot))
        }
        size => read_start(&file, size).map_err(refuse),
    }
}

pub fn read_start(path: &Path, size: u64) -> io::Result<Bytes> {
    let file = open_plain(path, File::options().read(true))?;
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(size).read_to_end(&mut bytes)?;
    Ok(bytes.into())
}

/// Writes as an editor does: through symlinks, and keeping the mode.
pub fn write(place: &Place, path: &str, bytes: &[u8]) -> Result<(), Refusal> {
    let write = || {
        let file = resolve(place, Path::new(path))?;
        file.parent().map_or(Ok(()), fs::create_dir_all)?;
        open_plain(&file, File::options().write(true).create(true).truncate(true))?.write_all(bytes)
    };
    write().map_err(|error| refusal(path, error))
}

pub fn remove(place: &Place, path: &str) -> Result<(), Refusal> {
    match locate(place, Path::new(path)).and_then(|path| delete(&path)) {
        Err(error) if error.kind() != ErrorKind::NotADirectory => Err(refusal(path, error)),
        _ => Ok(()),
    }
}

/// Replaces whatever stands in the way, so nothing that the agent left can redirect a file.
pub fn put(
    place: &Place,
    folder: &str,
    empty: bool,
    nodes: &[(String, Node)],
) -> Result<(), Refusal> {
    let prepare = || {
        let mut top = workdir(place)?.to_owned();
        let inside = Path::new(folder).strip_prefix(&top).unwrap_or(Path::new(folder));
        for part in inside.components() {
            top = match part {
                Component::Normal(name) => locate(place, &top.join(name))?,
                _ => resolve(place, &top.join(part))?,
            };
            make_folder(&top)?;
        }
        if empty {
            fs::read_dir(&top)?.try_for_each(|entry| delete(&entry?.path()))?;
        }
        Ok(top)
    };
    let top = prepare().map_err(|error| refusal(folder, error))?;
    for (name, node) in nodes {
        let path = top.join(name);
        let made = match node {
            Node::Folder => make_folder(&path),
            Node::Symlink(target) => delete(&path).and_then(|()| symlink(target, &path)),
            Node::File(bytes, executable) => delete(&path).and_then(|()| {
                let mut file = File::create_new(&path)?;
                file.set_permissions(Permissions::from_mode(if *executable {
                    0o755
                } else {
                    0o644
                }))?;
                file.write_all(bytes)
            }),
        };
        made.map_err(|error| refusal(&path, error))?;
    }
    Ok(())
}

/// The working folder, made again if a command has removed or replaced it.
pub fn workdir(place: &Place) -> io::Result<&Path> {
    if !place.workdir.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        delete(&place.workdir)?;
        fs::create_dir_all(&place.workdir)?;
    }
    Ok(&place.workdir)
}

fn make_folder(path: &Path) -> io::Result<()> {
    // `/bin` and its like are symlinks on most systems, and must stay so.
    let found = match path.parent() == Some(Path::new("/")) {
        true => path.metadata(),
        false => path.symlink_metadata(),
    };
    if found.is_ok_and(|found| found.is_dir()) {
        return Ok(());
    }
    delete(path)?;
    fs::create_dir(path)
}

/// Removes a file, a symlink or a whole folder, if it is there.
pub fn delete(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            let unlock = |path: &Path, found: &Metadata| {
                if found.is_dir() {
                    let _ = fs::set_permissions(path, Permissions::from_mode(0o700));
                }
            };
            unlock(path, &found);
            visit(path, unlock);
            fs::remove_dir_all(path)
        }),
        Ok(_) => fs::remove_file(path),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
    }
}

/// Calls `each` on all that can be read under `top`, without following symlinks or entering mounts.
pub fn visit(top: &Path, mut each: impl FnMut(&Path, &Metadata)) {
    let Ok(device) = top.metadata().map(|found| found.dev()) else {
        return;
    };
    let mut folders = vec![top.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(found) = entry.metadata() else {
                continue;
            };
            if !found.is_dir() {
                each(&entry.path(), &found);
            } else if found.dev() == device {
                each(&entry.path(), &found);
                folders.push(entry.path());
            }
        }
    }
}

/// Opening a named pipe would otherwise wait for ever.
fn open_plain(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    let file = options.custom_flags(sys::O_NONBLOCK).open(path)?;
    match file.metadata()?.is_file() {
        true => Ok(file),
        false => Err(io::Error::other("it is not a plain file")),
    }
}

/// Where an entry is, without following it if it is a symlink itself.
fn locate(place: &Place, path: &Path) -> io::Result<PathBuf> {
    match path.parent().zip(path.file_name()) {
        Some((parent, name)) => Ok(resolve(place, parent)?.join(name)),
        None => Err(io::Error::other("it does not end in a name")),
    }
}

/// Where a path leads, which need not exist yet. `/proc` would show the guest's own insides.
fn resolve(place: &Place, path: &Path) -> io::Result<PathBuf> {
    let path = workdir(place)?.join(path);
    let existing = path.ancestors().find(|part| part.symlink_metadata().is_ok());
    let existing = existing.unwrap_or(&path);
    let mut real = existing.canonicalize()?;
    for part in path.components().skip(existing.components().count()) {
        match part {
            Component::Normal(name) => real.push(name),
            _ => return Err(ErrorKind::NotFound.into()),
        }
    }
    match real.starts_with(&place.root) && !real.starts_with("/proc") {
        true => Ok(real),
        false => Err(io::Error::other("it leads out of the sandbox's files")),
    }
}
