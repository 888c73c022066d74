//! The views of a report. What they say is worded once, in `finding`, `sections` and `spend`;
//! `terminal` and `html` only lay it out. Nothing here does IO or estimates anything.

mod axes;
mod figures;
mod finding;
mod html;
mod plot;
mod sections;
mod spend;
mod table;
mod terminal;
mod text;

pub use figures::{count, counted, duration};
pub use html::html;
pub use spend::spend;
pub use table::Table;
pub use terminal::terminal;
pub use text::{plain, wrap};
