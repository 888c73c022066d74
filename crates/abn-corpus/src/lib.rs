//! Frozen recordings of requests and tool results, their perturbations, and consistency checks.
//! Nothing here does IO.

pub mod consistency;
mod corpus;
mod departure;
mod document;
mod perturb;
mod traffic;

pub use corpus::{Corpus, Damage, EXTENSION, Outcome, freeze};
pub use departure::Departure;
pub use perturb::perturb;
pub use traffic::exchange;
