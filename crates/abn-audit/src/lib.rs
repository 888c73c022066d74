//! Finds broken tasks and unfair graders. Nothing here does IO.
//!
//! The caller gathers an [`Exam`], and [`audit`] puts it through every check that it can support.

mod ability;
mod answers;
mod check;
mod clusters;
mod conduct;
mod departures;
mod difficulty;
mod duplicates;
mod exam;
mod held_out;
mod kin;
mod latent;
mod leaks;
mod limits;
mod near;
mod reading;
mod repeats;
mod result;
mod scatter;
#[cfg(test)]
mod simulations;
mod sitting;
mod slipped;
mod text;
mod unstated;

pub use check::{Check, Direction};
pub use conduct::Work;
pub use exam::{Exam, Paper, Probed, Remark, Series, Try};
pub use reading::question;
pub use result::{Audit, Basis, Coverage, Finding, Score, Shift, Suspect};
pub use sitting::covers;

use sitting::Sitting;

/// The chance that one kind of test raises any false alarm, however many tasks there are.
const FALSE_ALARM: f64 = 0.01;

pub fn audit(exam: Exam<'_>) -> Audit {
    let sitting = Sitting::new(exam);
    let checks = [
        answers::probed,
        answers::surprising,
        answers::inconsistent,
        slipped::check,
        near::check,
        unstated::check,
        limits::check,
        clusters::check,
        leaks::check,
        conduct::check,
        duplicates::check,
        repeats::check,
        held_out::check,
    ];
    let found = checks.iter().flat_map(|check| check(&sitting)).collect();
    Audit::new(&sitting, found)
}
