//! Corpora, replay, perturbations and consistency.
