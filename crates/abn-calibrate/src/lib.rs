//! Measures a grader against people's labels.
