//! The standard benchmark: generators of fresh tasks, the protocol, and recipes for public data sets.
//!
//! What a version generates is frozen, down to the order of the random draws. To change a family,
//! add a version.

mod command;
mod download;
mod draw;
mod families;
mod protocol;
mod recipe;
mod set;
#[cfg(test)]
mod tests;
mod text;

pub use command::from_command;
pub use families::{FAMILIES, Family};
pub use protocol::{Entrant, Protocol, Size};
pub use recipe::{RECIPES, Recipe};
pub use set::{MAX_LEVEL, Row, Set, VERSION, private_seed};
