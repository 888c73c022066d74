//! The measures, on simulated worlds whose true values are known, and on published data.

mod ablation;
mod arrangements;
mod compare;
mod gate;
mod generations;
mod history;
mod published;
mod report;
mod sections;
mod simulations;
mod twins;
mod world;
