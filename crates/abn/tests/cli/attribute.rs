//! Attribution and failure labels.
