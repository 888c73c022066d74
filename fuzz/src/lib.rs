//! What the fuzz targets check. The ordinary tests compile this too, and run it on the seeds.
//!
//! Each `check` panics if a property fails, and returns whether the input was read as valid.

pub mod answers;
pub mod archives;
pub mod corpora;
pub mod evals;
pub mod files;
pub mod frames;
pub mod harbor;
pub mod ignores;
pub mod parquet;
pub mod replies;
pub mod values;

/// libFuzzer's hook aborts at any panic, even one of Parquet's that abn catches and reports.
pub fn allow_caught_panics() {
    drop(std::panic::take_hook());
}

/// An input's first line, which says how to read the rest, and the rest.
fn split(input: &[u8]) -> Option<(&str, &str)> {
    str::from_utf8(input).ok()?.split_once('\n')
}
