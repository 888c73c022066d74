mod benchmark;
mod replay;
mod tab;
mod validity;
mod world;
