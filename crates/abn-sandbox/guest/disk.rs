//! Measures what the sandbox has written, also where its file system is shared and has no quota.

use std::collections::HashSet;
use std::ffi::CString;
use std::mem;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use crate::snapshot::changed_at;
use crate::world::Place;
use crate::{files, sys};

/// What even an empty file is charged, so that their number is limited too.
const INODE: u64 = 1024;

pub struct Disk<'a> {
    place: &'a Place,
    root: CString,
    /// Older files came with the image.
    began: SystemTime,
    free: (u64, u64),
    /// At the last count.
    used: u64,
    /// How far free space has fallen since then, whoever took it.
    fallen: u64,
}

impl<'a> Disk<'a> {
    pub fn new(place: &'a Place) -> Self {
        let root = CString::new(place.root.as_os_str().as_bytes()).unwrap_or_default();
        let began = SystemTime::now() - Duration::from_millis(20);
        Self { place, free: sys::free_space(&root), root, began, used: 0, fallen: 0 }
    }

    /// Whether use has grown to beyond the limit. Files are counted only when it might have.
    pub fn overflows(&mut self) -> bool {
        let limit = self.place.limits.disk;
        let free = sys::free_space(&self.root);
        self.fallen +=
            self.free.0.saturating_sub(free.0) + self.free.1.saturating_sub(free.1) * INODE;
        // Past the limit, deletions matter too, or growing back to the same size would go unseen.
        if mem::replace(&mut self.free, free) == free || self.used + self.fallen <= limit {
            return false;
        }
        let (mut used, mut counted) = (0, HashSet::new());
        files::visit(&self.place.root, |_, file| {
            if changed_at(file) >= self.began && (file.nlink() == 1 || counted.insert(file.ino())) {
                used += file.blocks() * 512 + INODE;
            }
        });
        let grown = used > self.used;
        (self.used, self.fallen) = (used, 0);
        grown && used > limit
    }
}
