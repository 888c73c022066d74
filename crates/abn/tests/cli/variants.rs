//! Variants and creation dates in reports.
