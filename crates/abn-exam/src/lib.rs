//! The standard benchmark: task generators, the protocol and recipes.
