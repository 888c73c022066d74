//! Provider protocols, prices and pacing.
