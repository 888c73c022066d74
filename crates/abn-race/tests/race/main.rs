mod benchmark;
mod replay;
mod validity;
mod world;
