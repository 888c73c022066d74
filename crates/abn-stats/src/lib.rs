//! Intervals and estimators. Nothing here does IO, and whatever is random takes a seed.

mod estimate;

pub use estimate::*;
