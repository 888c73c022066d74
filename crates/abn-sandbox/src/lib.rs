//! A clean, isolated world for each attempt.
//!
//! Every back end starts the same small program, the guest, as the sandbox's first process, and all
//! else is a call to it. An [`Error`] always means that the rig broke. What a command did is an
//! [`Output`], and what the agent's files did not allow is a [`Refusal`].

mod backend;
mod bubblewrap;
mod command;
mod container;
mod context;
mod from_host;
mod guest;
mod ignore;
mod link;
mod mcp;
mod mounts;
mod relay;
mod sandbox;
mod shown;
mod unix;
#[path = "../guest/wire.rs"]
mod wire;

pub use backend::Backend;
pub use command::{Command, Output, Process, Running};
pub use context::build_context;
pub use from_host::{FromHost, lay_out, private_folder};
pub use mcp::{Mcp, McpError, McpResult, McpTool};
pub use sandbox::Sandbox;
pub use shown::{IGNORE_FILE, shown_files, with_ignore_file};
pub use wire::{Ending, Refusal};

use abn_core::Problem;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// A mistake in the `sandbox` keys. Its path starts below them.
    #[error(transparent)]
    Config(#[from] Problem),
    #[error("no sandbox is available: {cause}\nhelp: {fix}")]
    Unavailable { cause: String, fix: String },
    #[error("the sandbox broke: {0}")]
    Broken(String),
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Broken(error.to_string())
    }
}
