//! Puts the guest program where a back end can start it.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use abn_core::Key;

const PROGRAM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/guest"));

/// A path that works in this process's children, with nothing on disk to clear up.
#[cfg(target_os = "linux")]
pub fn in_memory() -> io::Result<String> {
    use std::os::fd::AsRawFd;
    use std::sync::OnceLock;

    static SEALED: OnceLock<fs::File> = OnceLock::new();
    let file = match SEALED.get() {
        Some(file) => file,
        None => sealed().map(|file| SEALED.get_or_init(|| file))?,
    };
    Ok(format!("/proc/self/fd/{}", file.as_raw_fd()))
}

#[cfg(not(target_os = "linux"))]
pub fn in_memory() -> io::Result<String> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(target_os = "linux")]
fn sealed() -> io::Result<fs::File> {
    use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
    let mut file = fs::File::from(memfd_create("abn-guest", MemfdFlags::ALLOW_SEALING)?);
    file.write_all(PROGRAM)?;
    fcntl_add_seals(
        &file,
        SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK | SealFlags::SEAL,
    )?;
    Ok(file)
}

/// A copy in `folder` for a container engine to mount, shared by all runs of this build.
pub fn on_disk(folder: &Path) -> io::Result<PathBuf> {
    let path = folder.join(format!("guest-{}", Key::of_bytes(PROGRAM)));
    if !path.exists() {
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(PROGRAM)?;
        #[cfg(unix)]
        file.as_file().set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
        file.as_file().sync_all()?;
        file.persist(&path)?;
    }
    Ok(path)
}
