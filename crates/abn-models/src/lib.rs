//! Provider protocols, prices and pacing.

mod batch;
mod client;
mod clock;
mod compaction;
mod endpoint;
mod failure;
mod http;
#[cfg_attr(not(feature = "local"), path = "no_local.rs")]
mod local;
mod pacer;
pub mod prices;
mod quota;
mod relay;
mod remote;
mod secrets;
mod server;
mod tokens;
pub mod wire;

pub use batch::{BatchResults, MAX_BATCH_BYTES, MAX_BATCH_REQUESTS};
pub use client::{Client, Exchange, needs_download, resolve};
pub use clock::MAX_REPLY_BYTES;
pub use failure::{Failure, FailureKind};
pub use pacer::{Pacer, Permit, backoff};
pub use quota::{Quota, Window};
pub use relay::{Raw, Relay, Route, Work, describe_models};
pub use server::{Answer, Server, Visit};
pub use tokens::{BYTES_A_TOKEN, input_bound, input_estimate, longest_reply, output_bound};
