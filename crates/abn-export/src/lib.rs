//! Results in the forms that other tools read. Rows are written as they stream past.

mod atif;
mod attempts;
mod calls;
mod columnar;
mod sheet;
mod texts;
mod trials;

pub use atif::{trajectory, trajectory_path};
pub use attempts::Attempts;
pub use calls::Calls;
pub use sheet::{Format, Out};
pub use texts::texts;
pub use trials::Trials;

use abn_store::Slot;
use serde_json::Value;

/// What joins an attempt's row, its calls and its transcript. It is the same in every export from
/// one store.
fn attempt_id(slot: Slot) -> String {
    format!("a{}-{:016x}-{}", slot.lot, slot.task.short(), slot.sample)
}

/// With a letter first, so that no reader takes it for a number.
fn hash(hash: u64) -> Value {
    format!("h{hash:016x}").into()
}

fn list(items: &[String]) -> Value {
    (!items.is_empty()).then(|| items.join(";")).into()
}
