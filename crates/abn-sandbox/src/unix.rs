//! What only Unix has. Elsewhere no sandbox starts, but task folders are still read.

use std::fs::Metadata;

/// A file's permission bits. Without any, it counts as readable by all and not executable.
pub fn mode(found: &Metadata) -> u32 {
    #[cfg(unix)]
    return std::os::unix::fs::MetadataExt::mode(found);
    #[cfg(not(unix))]
    if found.permissions().readonly() { 0o444 } else { 0o644 }
}

/// Root of a user namespace is an ordinary user to the kernel.
pub fn is_root() -> bool {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        let map = std::fs::read_to_string("/proc/self/uid_map").unwrap_or_default();
        std::fs::metadata("/proc/self").is_ok_and(|own| own.uid() == 0)
            && map.contains(&u32::MAX.to_string())
    }
    #[cfg(not(unix))]
    false
}
