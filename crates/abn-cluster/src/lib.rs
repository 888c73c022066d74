//! Runs attempts on Temporal workers.
