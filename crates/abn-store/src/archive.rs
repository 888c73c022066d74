//! An experiment as one file: lines of JSON, compressed with zstd. The first is a [`Head`], and
//! each of the others a [`Line`]. It is not a database, so that reading one runs nothing of its own.

mod pack;
mod unpack;

use std::io;

use abn_core::{Attempt, Event, Key, Label, Limits, Marks, Service, Usage};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use pack::Packing;
pub use unpack::Archive;

use crate::{Error, Record, Standing};

const VERSION: u32 = 1;
/// One attempt with its transcript, one file, or the list of runs.
const LONGEST_LINE: u64 = 512 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    #[error("the archive is damaged: {0}\nhelp: copy it again, or export it again")]
    Damaged(String),
    #[error(
        "the archive has format {0}, and this abn knows formats up to {VERSION}\nhelp: upgrade abn"
    )]
    Newer(u32),
    #[error(
        "the store already has another experiment called `{0}`, or fewer runs of this one\nhelp: give this one another name with --name"
    )]
    NameTaken(String),
    #[error(
        "the archive has the same model, harness and tasks as part of this store, and {0}. Nothing was imported\nhelp: import it into a store of its own, with --store DIR"
    )]
    Overlap(String),
    #[error(
        "some calls of `{0}` are still with a batch API\nhelp: run the experiment to collect them, then export it"
    )]
    Batched(String),
    #[error("one transcript, file or list of tasks is past the limit of {} MiB\nhelp: copy the store's folder instead", LONGEST_LINE >> 20)]
    TooLarge,
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Store(#[from] Error),
}

impl From<rusqlite::Error> for ArchiveError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Store(error.into())
    }
}

type Result<T> = std::result::Result<T, ArchiveError>;

/// What an archive holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Contents {
    pub runs: u64,
    pub attempts: u64,
    pub calls: u64,
}

/// Its parts refer to each other by position.
#[derive(Serialize, Deserialize)]
struct Head {
    /// First, so that the file can be recognised.
    abn_archive: u32,
    name: String,
    /// Each edition's salt.
    editions: Vec<Option<Key>>,
    runs: Vec<Run>,
    /// As they are stored, since their keys are hashes of those bytes.
    rosters: Vec<String>,
    lots: Vec<Lot>,
    accounts: Vec<(String, Key)>,
    /// For the caller to tell whether its runs see the same attempts in another store.
    seals: Vec<Key>,
    /// Oldest first.
    labels: Vec<Label>,
    /// Those drawn for calibration, likewise.
    samples: Vec<Value>,
}

#[derive(Serialize, Deserialize)]
struct Run {
    edition: usize,
    roster: usize,
    record: Record,
}

#[derive(Serialize, Deserialize)]
struct Lot {
    pool: Key,
    limits: Limits,
    timed: bool,
    about: Value,
}

/// A lot, a task and a sample.
type Place = (usize, Key, u64);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Line {
    /// All that is filed in one place: an attempt, the start of one, or the replies to an aside.
    Slot {
        place: Place,
        attempt: Option<Box<(i64, Attempt)>>,
        marks: Vec<(u64, Marks)>,
        events: Vec<Event>,
    },
    Call(Call),
    /// In base 64.
    Content(Key, String),
    End(Contents),
}

#[derive(Serialize, Deserialize)]
struct Call {
    run: usize,
    serial: u32,
    account: usize,
    place: Place,
    at: i64,
    #[serde(with = "StandingName")]
    standing: Standing,
    service: Service,
    usage: Usage,
    picodollars: Option<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Standing", rename_all = "kebab-case")]
enum StandingName {
    Open,
    Unbilled,
    Uncounted,
    Counted,
    Invoiced,
}
