//! Leads from a report to its trials and transcripts: on request in [`Viewer`], or ahead of time in
//! a [`Sample`] for one HTML file. `abn-report/web/browse/browse.d.ts` describes what the page gets.

mod accounts;
mod browser;
mod catalog;
mod detail;
mod digest;
mod files;
mod grid;
mod labels;
mod list;
mod results;
mod row;
mod sample;
mod server;
mod steps;
mod viewer;
mod watch;

pub use catalog::{Entry, catalog};
pub use digest::Reading;
pub use results::Check;
pub use sample::Sample;
pub use server::serve;
pub use viewer::Viewer;
