//! The lines of an archive, before they are compressed.

use abn_store::{Archive, Store};

pub fn check(input: &[u8]) -> bool {
    let file = tempfile::NamedTempFile::new().unwrap();
    zstd::stream::copy_encode(input, &file, 1).unwrap();
    let Ok(archive) = Archive::open(file.path()) else { return false };
    if !archive.runs().all(|run| run.is_ok()) {
        return false;
    }
    let store = Store::empty().unwrap();
    let Ok(contents) = store.unpack(archive, "name") else { return false };
    assert_eq!(store.history("name").unwrap().len() as u64, contents.runs);
    true
}
