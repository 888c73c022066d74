//! Keeps the fuzz targets compiling, and their seeds valid.

#[allow(dead_code)]
#[path = "../../../../fuzz/src/lib.rs"]
mod checks;

use std::fs;
use std::path::Path;

#[test]
fn every_seed_passes_its_checks() {
    let seeds = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fuzz/seeds");
    for (target, check) in [
        ("answers", checks::answers::check as fn(&[u8]) -> bool),
        ("archives", checks::archives::check),
        ("corpora", checks::corpora::check),
        ("evals", checks::evals::check),
        ("files", checks::files::check),
        ("frames", checks::frames::check),
        ("harbor", checks::harbor::check),
        ("ignores", checks::ignores::check),
        ("parquet", checks::parquet::check),
        ("replies", checks::replies::check),
        ("values", checks::values::check),
    ] {
        for seed in fs::read_dir(seeds.join(target)).unwrap() {
            let path = seed.unwrap().path();
            let is_valid = check(&fs::read(&path).unwrap());
            // A seed that is refused at once would lead the fuzzer nowhere.
            let is_bad = path.file_name().unwrap().to_string_lossy().starts_with("bad-");
            assert_eq!(is_valid, !is_bad, "{}", path.display());
        }
    }
}
