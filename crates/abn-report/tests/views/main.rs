mod browser;
mod finding;
mod terminal;
mod text;
mod worlds;
