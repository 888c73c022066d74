//! Answer extraction and graders. Nothing here does IO.
//!
//! A reply is read once, into a canonical form. Its hash is the ballot and the graders of the
//! answer see nothing else, so replies that vote together have the same grade.

mod calls;
mod checker;
mod choice;
mod code;
mod combine;
mod compare;
mod conduct;
mod extract;
mod file;
mod json;
mod marker;
mod math;
mod number;
mod numeral;
mod question;
mod reasoning;
mod rubric;
mod template;
mod text;

pub use calls::CallCheck;
pub use combine::{counts, severity_of_silence};
pub use compare::{is_expected, shown};
pub use conduct::{Bounds, Conduct};
pub use extract::compile;
pub use file::{FileCheck, check_path};
pub use question::{Asking, Opinion, Question, majority};
pub use reasoning::visible;
pub use rubric::{Rubric, VERSION, Verdict, label};
pub use template::{Known, Templates};

/// Bytes of a text.
type Span = std::ops::Range<usize>;
