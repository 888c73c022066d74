//! Drives the real binary against servers on loopback.

mod ablate;
mod agents;
mod archive;
mod calls;
mod compare;
mod examples;
mod export;
mod figures;
mod gate;
mod graders;
mod grid;
mod harbor;
mod input;
mod logs;
mod money;
mod outside;
mod peers;
mod project;
mod proxy;
mod published;
mod race;
mod real;
mod store;
mod tables;
mod vendors;
