//! Provider protocols, prices and pacing.

mod quota;

pub use quota::{Quota, Window};
