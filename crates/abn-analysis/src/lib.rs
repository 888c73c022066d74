//! Measures over trial rows.
