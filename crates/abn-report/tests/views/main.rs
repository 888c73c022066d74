mod browser;
mod finding;
mod further;
mod terminal;
mod text;
mod worlds;
