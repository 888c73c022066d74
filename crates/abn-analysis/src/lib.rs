//! Measures over trial rows, whatever their source. Nothing here does IO or calls a model.

mod report;
mod unit;

pub use abn_stats::Estimate;
pub use report::*;
pub use unit::*;
