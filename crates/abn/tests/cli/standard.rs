//! The standard benchmark.
