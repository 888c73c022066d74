mod browser;
mod finding;
mod further;
mod size;
mod terminal;
mod text;
mod worlds;
