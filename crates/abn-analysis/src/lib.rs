//! Measures over trial rows, whatever their source. Nothing here does IO or calls a model.
//!
//! Add every trial to a [`Tally`], then ask for a [`Report`] or a [`Comparison`].

mod assemble;
mod cells;
mod compare;
mod comparison;
mod data;
mod differs;
mod frontier;
mod horizon;
mod notices;
mod options;
mod picks;
mod report;
mod sections;
mod series;
mod sketch;
mod tally;
mod unit;

pub use abn_stats::Estimate;
pub use comparison::*;
pub use options::*;
pub use report::*;
pub use sections::*;
pub use tally::{Tally, Thresholds};
pub use unit::*;
