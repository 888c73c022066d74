//! Drives the real binary against servers on loopback.

mod ablate;
mod agents;
mod archive;
mod attribute;
mod audit;
mod calibrate;
mod calls;
mod chronology;
mod cluster;
mod compare;
#[cfg(unix)]
mod docs;
mod edits;
mod examples;
mod export;
mod failures;
mod figures;
mod flags;
mod fuzz;
mod gate;
mod graders;
mod grid;
mod harbor;
mod images;
mod input;
mod limits;
mod logs;
mod money;
mod outside;
mod peers;
mod project;
mod proxy;
mod published;
mod quarantine;
mod race;
mod real;
mod replay;
#[cfg(unix)]
mod shell;
mod standard;
mod store;
#[cfg(unix)]
mod stores;
mod suites;
mod tables;
mod variants;
mod vendors;
mod view;
