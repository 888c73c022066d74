//! Puts the guest program where a back end can start it.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use abn_core::Key;

const PROGRAM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/guest"));

/// A path that works in this process's children, with nothing on disk to clear up.
pub fn in_memory() -> io::Result<String> {
    static SEALED: OnceLock<File> = OnceLock::new();
    let file = match SEALED.get() {
        Some(file) => file,
        None => sealed().map(|file| SEALED.get_or_init(|| file))?,
    };
    Ok(format!("/proc/self/fd/{}", file.as_raw_fd()))
}

#[cfg(target_os = "linux")]
fn sealed() -> io::Result<File> {
    use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
    let mut file = File::from(memfd_create("abn-guest", MemfdFlags::ALLOW_SEALING)?);
    file.write_all(PROGRAM)?;
    fcntl_add_seals(
        &file,
        SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK | SealFlags::SEAL,
    )?;
    Ok(file)
}

#[cfg(not(target_os = "linux"))]
fn sealed() -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

/// A copy in `folder` for a container engine to mount, shared by all runs of this build.
pub fn on_disk(folder: &Path) -> io::Result<PathBuf> {
    let path = folder.join(format!("guest-{}", Key::of_bytes(PROGRAM)));
    if !path.exists() {
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(PROGRAM)?;
        file.as_file().set_permissions(Permissions::from_mode(0o755))?;
        file.as_file().sync_all()?;
        file.persist(&path)?;
    }
    Ok(path)
}
