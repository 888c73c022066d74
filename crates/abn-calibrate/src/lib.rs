//! Measures a grader against people's labels, and a suite against what is expected of it.
//!
//! An experiment or a table gives [`Verdicts`]. A [`Sample`] of them goes out as a sheet and comes
//! back as labels, and a [`Calibration`] sets the two side by side.

mod agreement;
mod biases;
mod calibration;
mod correction;
mod experiment;
mod heard;
mod notice;
mod question;
mod sample;
pub mod sheet;
pub mod suites;
mod table;
mod verdicts;

pub use agreement::{Agreement, Position};
pub use calibration::{Calibration, Corrected, Pair, Round, Uncorrected};
pub use experiment::Graded;
pub use heard::Said;
pub use notice::Checkup;
pub use question::Question;
pub use sample::{Sample, Wanted, wanted};
pub use table::{Layout, Part, Table};
pub use verdicts::{Judged, Scale, Verdicts};
