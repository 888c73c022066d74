//! The nouns and units of abn. Nothing here does IO.

mod call;
mod cell;
mod experiment;
mod grader;
mod grid;
mod key;
mod message;
mod model;
mod price;
mod problem;
pub mod syntax;
mod task;
mod task_file;
mod trial;
mod units;

pub use call::*;
pub use cell::*;
pub use experiment::*;
pub use grader::*;
pub use grid::*;
pub use key::*;
pub use message::*;
pub use model::*;
pub use price::*;
pub use problem::*;
pub use task::*;
pub use task_file::*;
pub use trial::*;
pub use units::*;
