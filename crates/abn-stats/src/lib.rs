//! Intervals and estimators.
