//! Runs on Temporal workers.

mod access;
mod kinds;
mod rig;
mod runs;
