//! A seeded stand-in for a model server, for tests.
