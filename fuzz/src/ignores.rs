//! A `.dockerignore`, beside a small tree that an image is to be built from. Nothing is built.

use std::collections::BTreeSet;
use std::fs;

use abn_core::FileEntry;
use abn_sandbox::build_context;

const FILES: [&str; 6] =
    ["README.md", "key.pem", "src/main.py", "src/deep/er/key.pem", "a b/[c]*", "é/.hidden"];
const SECRET: &str = "src/.env";
const ALWAYS: [&str; 2] = ["Dockerfile", ".dockerignore"];

pub fn check(input: &[u8]) -> bool {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, bytes: &[u8]| {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    };
    // With one more line at its end.
    let copied = |last: &str| {
        write(".dockerignore", &[input, b"\n", last.as_bytes()].concat());
        let files = build_context(folder.path(), &[]).ok()?;
        let plain = files.iter().filter(|(_, entry)| **entry != FileEntry::Folder);
        Some(BTreeSet::from_iter(plain.map(|(name, _)| name.to_owned())))
    };
    // Windows has no file with a `*` in its name.
    let names = FILES.into_iter().filter(|name| cfg!(unix) || !name.contains('*'));
    names.chain(ALWAYS).for_each(|name| write(name, b"text"));
    let Some(all) = copied("") else { return false };
    assert!(ALWAYS.iter().all(|name| all.contains(*name)));

    // The last line decides, for the path that it names and no other.
    let name = FILES[input.len() % 4];
    let (mut with, mut without) = (all.clone(), all);
    with.insert(name.into());
    without.remove(name);
    assert_eq!(copied(&format!("!{name}")), Some(with));
    assert_eq!(copied(name), Some(without));

    write(SECRET, b"KEY=1");
    let is_named = String::from_utf8_lossy(input).to_lowercase().contains(".env");
    assert!(is_named || copied("").is_none_or(|all| !all.contains(SECRET)));
    true
}
