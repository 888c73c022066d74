use serde::Serialize;

use crate::{Attempt, Event, Key, Limits, Marks, Message};

/// An attempt, with all that there is to read of it.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Transcript {
    pub system: String,
    /// Whether it merges other attempts' answers.
    pub is_synthesis: bool,
    pub sample: u64,
    /// Those that it was bought under; a cell may cut it sooner.
    pub limits: Limits,
    pub messages: Vec<Message>,
    pub events: Vec<Event>,
    pub attempt: Attempt,
    pub marks: Option<Marks>,
}

impl Transcript {
    /// A hash of what happened, which regrading leaves as it is.
    pub fn key(&self) -> Key {
        Key::of(&(&self.messages, &self.events))
    }
}
