//! The nouns and units of abn. Nothing here does IO.

mod attempt;
mod call;
mod cell;
mod experiment;
mod files;
mod grader;
mod grid;
mod key;
mod message;
mod model;
mod price;
mod problem;
mod sandbox;
pub mod syntax;
mod task;
mod task_file;
mod trial;
mod units;

pub use attempt::*;
pub use call::*;
pub use cell::*;
pub use experiment::*;
pub use files::*;
pub use grader::*;
pub use grid::*;
pub use key::*;
pub use message::*;
pub use model::*;
pub use price::*;
pub use problem::*;
pub use sandbox::*;
pub use task::*;
pub use task_file::*;
pub use trial::*;
pub use units::*;
