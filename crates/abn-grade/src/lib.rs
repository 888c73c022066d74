//! Answer extraction and graders. Nothing here does IO.
//!
//! A reply is read once, into a canonical form. Its hash is the ballot and the graders see
//! nothing else, so replies that vote together have the same grade.

mod checker;
mod choice;
mod combine;
mod extract;
mod json;
mod marker;
mod math;
mod number;
mod numeral;
mod reasoning;
mod rubric;
mod text;

pub use combine::{Combined, Mark, combine, dimensions};
pub use rubric::{Rubric, VERSION};

/// Bytes of a text.
type Span = std::ops::Range<usize>;
