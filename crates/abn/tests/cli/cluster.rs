//! Runs on Temporal workers.
