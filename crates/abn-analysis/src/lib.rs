//! Measures over trial rows, whatever their source. Nothing here does IO or calls a model.
//!
//! Add every trial to a [`Tally`], then ask for a [`Report`] or a [`Comparison`].

mod ablation;
mod assemble;
mod attribution;
mod cells;
mod compare;
mod comparison;
mod correction;
mod data;
mod differs;
mod frontier;
mod gate;
mod horizon;
mod notices;
mod options;
mod peers;
mod picks;
mod report;
mod sections;
mod series;
mod sketch;
mod tally;
mod unit;

pub use ablation::*;
pub use abn_stats::Estimate;
pub use attribution::*;
pub use comparison::*;
pub use correction::Correction;
pub use gate::*;
pub use options::*;
pub use peers::{is_upper_bound, merge_of};
pub use report::*;
pub use sections::*;
pub use tally::{Tally, Thresholds};
pub use unit::*;
