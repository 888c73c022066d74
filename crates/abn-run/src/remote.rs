//! A run across machines. Workers make and grade the attempts, and all else stays with the
//! coordinator: the order of work, the store, the cap and the rate limits.
//!
//! `crew` queues the coordinator's jobs, and a `desk` serves one worker. On a worker, `shift` runs
//! the ordinary jobs, whose road leads through `link` to that desk.

mod baggage;
mod crew;
mod desk;
mod link;
mod message;
mod rows;
mod shift;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

pub(crate) use baggage::check_portable;
pub(crate) use crew::Crew;
pub(crate) use link::Link;
pub use shift::{Shift, work_shift};

/// One end of a connection between a coordinator and a worker. It must carry each message once and
/// in order, or else close for good.
pub struct Line {
    pub out: UnboundedSender<Vec<u8>>,
    pub inbox: UnboundedReceiver<Vec<u8>>,
}

/// The lines of a run's workers, as they join it.
pub type Arrivals = UnboundedReceiver<Line>;

impl Line {
    /// A message that is larger, or damaged, must be replaced with an empty one.
    pub const MAX_MESSAGE_BYTES: u64 = 4 << 30;

    pub fn pair() -> (Self, Self) {
        let ((there, from_here), (here, from_there)) = (unbounded_channel(), unbounded_channel());
        (Self { out: there, inbox: from_there }, Self { out: here, inbox: from_here })
    }
}

fn encode(message: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(message).expect("messages are plain data")
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    if bytes.is_empty() {
        return Err(format!(
            "a message was damaged, or over {} GiB with its files\nhelp: put large files in an image",
            Line::MAX_MESSAGE_BYTES >> 30
        ));
    }
    serde_json::from_slice(bytes).map_err(|error| format!("a message is unreadable: {error}"))
}

/// A line that has closed shows where it is read.
fn tell(out: &UnboundedSender<Vec<u8>>, message: &impl Serialize) {
    let _ = out.send(encode(message));
}
