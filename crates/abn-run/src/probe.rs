//! Sends calls one at a time to an endpoint that is in doubt, so that a bad key costs one request,
//! and a broken gateway does not use up the cap with calls that may have been billed.

use std::cell::Cell;
use std::pin::Pin;
use std::time::Duration;

use abn_models::Exchange;
use tokio::sync::{Mutex, MutexGuard};
use tokio::time::{sleep, timeout};

/// A call that has not been turned away by now is being worked on, and the others may follow.
const PATIENCE: Duration = Duration::from_millis(250);
/// Calls lost in a row that bring an endpoint into doubt again.
const DOUBT_AFTER: u32 = 8;
/// Calls lost one at a time after which it is broken.
const BROKEN_AFTER: u32 = 8;

/// An endpoint is in doubt until its first reply.
#[derive(Default)]
pub(crate) struct Probe {
    turn: Mutex<()>,
    is_trusted: Cell<bool>,
    lost: Cell<u32>,
    lost_alone: Cell<u32>,
}

pub(crate) type Turn<'a> = Option<MutexGuard<'a, ()>>;

impl Probe {
    /// Waits until a call may go. It gets a turn if it goes alone.
    pub async fn turn(&self) -> Turn<'_> {
        if self.is_trusted.get() {
            return None;
        }
        let turn = self.turn.lock().await;
        (!self.is_trusted.get()).then_some(turn)
    }

    pub async fn watch(
        &self,
        turn: &mut Turn<'_>,
        mut call: Pin<&mut impl Future<Output = Exchange>>,
    ) -> Exchange {
        let early = if turn.is_some() { timeout(PATIENCE, &mut call).await.ok() } else { None };
        let exchange = match early {
            Some(exchange) => exchange,
            None => {
                if turn.take().is_some() {
                    self.is_trusted.set(true);
                }
                call.await
            }
        };
        match &exchange.result {
            Ok(_) => {
                self.is_trusted.set(true);
                self.lost.set(0);
                self.lost_alone.set(0);
            }
            Err(failure) if failure.maybe_billed && turn.is_some() => {
                self.lost_alone.update(|lost| lost + 1);
                // The others wait too, which lets a short outage pass.
                sleep(PATIENCE * self.lost_alone.get()).await;
            }
            Err(failure) if failure.maybe_billed => {
                self.lost.update(|lost| lost + 1);
                self.is_trusted.update(|is_trusted| is_trusted && self.lost.get() < DOUBT_AFTER);
            }
            Err(_) => {}
        }
        exchange
    }

    pub fn is_broken(&self) -> bool {
        self.lost_alone.get() >= BROKEN_AFTER
    }
}
