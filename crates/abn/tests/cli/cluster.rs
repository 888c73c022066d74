//! Runs on Temporal workers.

mod access;
mod rig;
mod runs;
