//! Answer extraction and graders.
