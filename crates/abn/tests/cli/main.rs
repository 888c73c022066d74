//! Drives the real binary against servers on loopback.

mod agents;
mod calls;
mod grid;
mod input;
mod money;
mod project;
mod real;
mod store;
mod vendors;
