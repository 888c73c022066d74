//! Experiment files and task files.
