//! Waits for a server, within limits on time and size.

use std::time::Duration;

use abn_core::Time;
use futures_util::TryFutureExt;
use tokio::time::{Instant, timeout};

use crate::failure::Complaint;
use crate::http::Response;
use crate::{Failure, FailureKind};

/// Three times a stream of 128,000 tokens, sent one to an event.
pub const MAX_REPLY_BYTES: usize = 128 << 20;

/// Why a wait for the server ended with nothing.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Break {
    #[error("the agent's time is up")]
    Time,
    #[error(transparent)]
    Failed(#[from] Failure),
}

impl From<sse_stream::Error> for Break {
    fn from(error: sse_stream::Error) -> Self {
        let cause = match error {
            sse_stream::Error::Body(error) => match error.downcast() {
                Ok(ours) => return *ours,
                Err(other) => other.to_string(),
            },
            other => other.to_string(),
        };
        Failure::lost(format!("the stream is unreadable: {cause}")).into()
    }
}

/// Bounds each wait by the agent's time limit or, if it has none, by the timeout.
#[derive(Clone, Copy)]
pub(crate) struct Clock {
    start: Instant,
    limit: Option<Duration>,
    timeout: Duration,
}

impl Clock {
    pub fn start(limit: Option<Duration>, timeout: Duration) -> Self {
        Self { start: Instant::now(), limit, timeout }
    }

    pub fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    // An `async fn` would hold `work` twice, in every call in flight.
    pub fn wait<T>(&self, work: impl Future<Output = T>) -> impl Future<Output = Result<T, Break>> {
        let left = self.limit.map(|limit| limit.saturating_sub(self.elapsed()));
        timeout(left.unwrap_or(self.timeout), work).map_err(|_| match self.limit {
            Some(_) => Break::Time,
            None => {
                Failure::lost(format!("the server sent nothing for {}", Time(self.timeout))).into()
            }
        })
    }

    pub async fn body(&self, response: &mut Response) -> Result<String, Break> {
        let mut body = Vec::new();
        while let Some(chunk) = self.wait(response.chunk()).await?? {
            check_size(body.len() + chunk.len())?;
            if body.is_empty() { body = chunk } else { body.extend(chunk) }
        }
        // A cap can cut a reply in the middle of a character.
        let lossy =
            |error: std::string::FromUtf8Error| String::from_utf8_lossy(error.as_bytes()).into();
        Ok(String::from_utf8(body).unwrap_or_else(lossy))
    }

    /// The status says enough if the body of an error cannot be read.
    pub async fn complaint(&self, response: &mut Response) -> Complaint {
        let body = self.body(response).await.unwrap_or_default();
        Complaint::from_body(response.status.as_u16(), body.as_bytes())
    }
}

pub(crate) fn check_size(bytes: usize) -> Result<(), Failure> {
    if bytes <= MAX_REPLY_BYTES {
        return Ok(());
    }
    Err(Failure {
        kind: FailureKind::Rejected,
        ..Failure::lost(format!("the reply is over {} MiB", MAX_REPLY_BYTES >> 20))
    })
}
