//! Intervals and estimators. Nothing here does IO, and whatever is random takes a seed.

mod bias;
mod distributions;
mod estimate;
mod logistic;
mod pareto;
mod passes;
mod percentile;
mod planning;
mod resample;
mod sample;
mod sequential;
mod trend;

pub use bias::Bias;
pub use distributions::{normal_quantile, student_quantile};
pub use estimate::*;
pub use logistic::*;
pub use pareto::*;
pub use passes::*;
pub use percentile::*;
pub use planning::*;
pub use resample::*;
pub use sample::*;
pub use sequential::*;
pub use trend::*;
