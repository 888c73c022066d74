//! The chronology.
