//! What a worker and its coordinator say to each other, after the worker's `Hello` and the
//! coordinator's `Baggage`.

use std::sync::Arc;

use abn_core::{Event, Key};
use abn_models::{Exchange, Failure, FailureKind, Quota};
use abn_store::Slot;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::halt::Lost;
use crate::job::{Job, Start};
use crate::road::Write;

pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Every version must be able to read this.
#[derive(Serialize, Deserialize)]
pub(super) struct Hello {
    pub name: String,
    pub version: String,
}

/// From a worker.
#[derive(Serialize, Deserialize)]
pub(super) enum Up {
    /// It has room for this many more jobs.
    Room(usize),
    /// Asks for leave to send one call. [`Up::Spent`] ends it.
    Lease(u64, Terms),
    Spent(u64, Box<Exchange>),
    /// Asks for an aside's transcript, and that nobody else buy it until [`Up::Release`].
    Hold(u64, Slot),
    Release(u64),
    Fetch(u64, Vec<Key>),
    Keep(Key, Blob),
    Write(Box<Write>),
    Done(u64, Result<(), Lost>),
    /// Why it cannot work on this run.
    Unfit(String),
}

/// From the coordinator.
#[derive(Serialize, Deserialize)]
pub(super) enum Down<S = Box<Start>> {
    Job(u64, Job, S),
    Answer(u64, Answer),
    Halt,
}

/// A lease's answer is empty.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Answer {
    pub events: Vec<Event>,
    pub contents: Vec<(Key, Blob)>,
}

/// All that the cap and the rate limits need to know of a call.
#[derive(Serialize, Deserialize)]
pub(super) struct Terms {
    pub account: String,
    pub slot: Slot,
    pub input_bound: u64,
    pub input_estimate: u64,
    pub output_bound: u64,
}

pub(super) struct Blob(pub Arc<[u8]>);

impl Serialize for Blob {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Blob {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = BASE64_STANDARD.decode(String::deserialize(deserializer)?);
        Ok(Self(bytes.map_err(de::Error::custom)?.into()))
    }
}

/// How a lease ends that its worker did not use.
pub(super) fn unsent() -> Exchange {
    let failure = Failure::new(FailureKind::Transient, "the call was never sent");
    Exchange { result: Err(failure), quota: Quota::default() }
}

/// How a lease ends that its worker may have used.
pub(super) fn unanswered() -> Exchange {
    let failure = Failure::new(FailureKind::Transient, "the call was lost with its worker");
    Exchange { result: Err(Failure { maybe_billed: true, ..failure }), quota: Quota::default() }
}
