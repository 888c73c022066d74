//! Finds broken tasks and unfair graders.
