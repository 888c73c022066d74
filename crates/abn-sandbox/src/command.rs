use std::fmt;
use std::time::Duration;

use tokio::io::DuplexStream;

use crate::link::{Call, unexpected};
use crate::wire::{Launch, Reply};
use crate::{Ending, Error};

/// A program to run in the working folder.
#[derive(Clone, Debug, Default)]
pub struct Command {
    pub argv: Vec<String>,
    pub stdin: Vec<u8>,
    /// Added to the sandbox's variables. They appear on no command line of the host.
    pub env: Vec<(String, String)>,
    pub time_limit: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    pub ending: Ending,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// A command with its pipes open. Dropping `stdin` closes it.
pub struct Process {
    pub stdin: DuplexStream,
    pub stdout: DuplexStream,
    pub running: Running,
}

/// Dropping this kills the command.
pub struct Running(pub(crate) Call);

impl Command {
    pub fn new(argv: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { argv: argv.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    pub fn bash(script: &str) -> Self {
        Self::new(["bash", "-c", "--", script])
    }

    pub(crate) fn launch(self, pipes: Option<(u64, u64)>) -> Launch {
        let millis = |time: Duration| time.as_millis().try_into().unwrap_or(u64::MAX);
        Launch {
            argv: self.argv,
            env: self.env,
            stdin: self.stdin.into(),
            millis: self.time_limit.map(millis),
            pipes,
        }
    }
}

impl Running {
    /// Of a [`Process`], the output has no `stdout`, and the last 64 KB of `stderr`.
    pub async fn wait(self) -> Result<Output, Error> {
        let Reply::Ended(ending, stdout, stderr) = self.0.reply().await? else {
            return Err(unexpected());
        };
        Ok(Output { ending, stdout: stdout.to_vec(), stderr: stderr.to_vec() })
    }
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.ending == Ending::Exited(0)
    }
}

/// Reads on from "the command".
impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited with status {code}"),
            Self::Signalled(signal) => write!(f, "was killed by signal {signal}"),
            Self::OutOfTime => f.write_str("ran out of time"),
            Self::OutOfMemory => f.write_str("ran out of memory"),
            Self::OutOfDisk => f.write_str("ran out of disk space"),
            Self::TooMuchOutput => f.write_str("printed too much"),
        }
    }
}
