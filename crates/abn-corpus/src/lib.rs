//! Frozen recordings of requests and tool results, and their perturbations.
