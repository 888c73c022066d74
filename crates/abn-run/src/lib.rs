//! Plans the missing attempts, buys them and derives trials.
