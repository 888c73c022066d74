//! Holds requests back to what an endpoint will take.
//!
//! Nothing is held until the user or the server gives a reason. A limit that either of them states
//! becomes a [`Bucket`]. Refusals that no stated limit explains narrow the [`Slots`].

mod bucket;
#[cfg(test)]
mod server;
mod slots;
#[cfg(test)]
mod tests;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use crate::{Exchange, FailureKind};
use bucket::{Bucket, Meter, Reading};
use slots::Slots;

const SECOND: Duration = Duration::from_secs(1);
/// A server that asks for a longer wait is asked again after this one.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);
/// How much the time from admission to arrival may vary between requests.
const JITTER: Duration = Duration::from_millis(20);
const UNITS: [&str; 2] = ["requests", "tokens"];

/// Paces the calls to one model at one endpoint.
pub struct Pacer {
    state: Mutex<State>,
    /// Only its holder waits for room. The lock is fair, so the rest queue in order.
    turn: tokio::sync::Mutex<()>,
    finished: Notify,
}

/// Leave to send one request. Dropping it frees its slot.
#[must_use]
pub struct Permit<'a> {
    pacer: &'a Pacer,
    tokens: u64,
    serial: u64,
    burst: Arc<Burst>,
    is_probe: bool,
}

/// Requests admitted within [`JITTER`] of each other, which may reach the server in any order.
struct Burst {
    at: Instant,
    /// All that had been sent before and after it, in each of [`UNITS`].
    before: [u64; 2],
    after: [AtomicU64; 2],
}

impl Burst {
    fn new(at: Instant, before: [u64; 2]) -> Arc<Self> {
        let after = before.map(AtomicU64::new);
        Arc::new(Self { at, before, after })
    }
}

struct State {
    slots: Slots,
    /// The user's limits and the server's, in each of [`UNITS`].
    given: [Option<Bucket>; 2],
    heard: [Meter; 2],
    sent: [u64; 2],
    burst: Arc<Burst>,
    paused_until: Option<Instant>,
    /// Why the holder of the turn waits.
    hold: Option<Hold>,
}

#[derive(Clone, Copy)]
enum Hold {
    Slots,
    Pause(Instant),
    Rate { until: Instant, per_second: f64, unit: &'static str },
}

impl Pacer {
    pub fn new(
        most_in_flight: usize,
        requests_per_minute: Option<u64>,
        tokens_per_minute: Option<u64>,
    ) -> Self {
        let limits = [requests_per_minute, tokens_per_minute];
        Self {
            state: Mutex::new(State {
                slots: Slots::new(most_in_flight),
                given: limits.map(|limit| limit.map(Bucket::per_minute)),
                heard: Default::default(),
                sent: [0; 2],
                burst: Burst::new(Instant::now(), [0; 2]),
                paused_until: None,
                hold: None,
            }),
            turn: Default::default(),
            finished: Notify::new(),
        }
    }

    /// Waits for leave to send a request, whose likely input plus cap on output is `tokens`.
    /// First come, first served. A wait that is cancelled has used up nothing.
    pub async fn admit(&self, tokens: u64) -> Permit<'_> {
        // `lock` may yield to the scheduler before it joins the queue; `try_lock` never jumps it.
        let _turn = match self.turn.try_lock() {
            Ok(turn) => turn,
            Err(_) => self.turn.lock().await,
        };
        loop {
            match self.try_admit(tokens) {
                Ok(permit) => return permit,
                Err(Hold::Slots) => self.finished.notified().await,
                // A reply may bring news that shortens the wait.
                Err(Hold::Pause(until) | Hold::Rate { until, .. }) => tokio::select! {
                    biased;
                    () = self.finished.notified() => {}
                    () = sleep_until(until) => {}
                },
            }
        }
    }

    /// Why requests are being held. Waiting for one of the user's own slots does not count.
    pub fn waiting(&self) -> Option<String> {
        if self.turn.try_lock().is_ok() {
            return None;
        }
        let state = self.state();
        match state.hold? {
            Hold::Slots => {
                let open = grouped(state.slots.narrowed()? as u64);
                Some(format!("the server refuses more than {open} at once"))
            }
            Hold::Pause(until) => {
                let seconds = (until - Instant::now()).as_secs_f64().ceil();
                let left = humantime::format_duration(Duration::from_secs_f64(seconds));
                Some(format!("rate limited for another {left}"))
            }
            Hold::Rate { per_second, unit, .. } => {
                let (seconds, span) = match per_second * 60.0 {
                    0.999.. => (60.0, "minute"),
                    _ => (86_400.0, "day"),
                };
                let limit = grouped((per_second * seconds).round() as u64);
                Some(format!("rate limit of {limit} {unit} a {span}"))
            }
        }
    }

    fn try_admit(&self, tokens: u64) -> Result<Permit<'_>, Hold> {
        let (state, at) = (&mut *self.state(), Instant::now());
        let costs = [1, tokens];
        state.hold = state.obstacle(costs, at);
        if let Some(hold) = state.hold {
            return Err(hold);
        }
        if at - state.burst.at > JITTER {
            state.burst = Burst::new(at, state.sent);
        }
        for (unit, cost) in costs.into_iter().enumerate() {
            state.sent[unit] = state.sent[unit].wrapping_add(cost);
            state.burst.after[unit].store(state.sent[unit], Relaxed);
            state.buckets(unit).for_each(|bucket| bucket.take(cost));
        }
        Ok(Permit {
            pacer: self,
            tokens,
            serial: state.sent[0],
            burst: state.burst.clone(),
            is_probe: state.slots.take(),
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn buckets(&mut self, unit: usize) -> impl Iterator<Item = &mut Bucket> {
        self.given[unit].iter_mut().chain(&mut self.heard[unit].bucket)
    }

    fn obstacle(&mut self, costs: [u64; 2], now: Instant) -> Option<Hold> {
        if let Some(until) = self.paused_until.filter(|until| *until > now) {
            return Some(Hold::Pause(until));
        }
        if self.slots.is_full() {
            return Some(Hold::Slots);
        }
        UNITS.into_iter().enumerate().find_map(|(place, unit)| {
            self.buckets(place).find_map(|bucket| {
                let until = now + bucket.wait(costs[place], now)?;
                Some(Hold::Rate { until, per_second: bucket.per_second(), unit })
            })
        })
    }
}

impl Permit<'_> {
    /// Frees the slot, and learns from what came back.
    pub fn finish(self, exchange: &Exchange) {
        let state = &mut *self.pacer.state();
        let refusal = exchange.result.as_ref().err();
        let refusal = refusal.filter(|failure| failure.kind == FailureKind::Throttled);

        let mut is_spent = false;
        let windows = [(exchange.quota.requests, 1), (exchange.quota.tokens, self.tokens)];
        for (unit, (window, cost)) in windows.into_iter().enumerate() {
            let Some(window) = window else { continue };
            is_spent |= window.remaining.is_some_and(|remaining| remaining < cost);
            // A refusal comes straight back. Other headers are as old as their request.
            let (before, after) = (self.burst.before[unit], self.burst.after[unit].load(Relaxed));
            let (at, sent_since, sent_alongside) = match refusal {
                Some(_) => (Instant::now(), 0, 0),
                None => (
                    self.burst.at,
                    state.sent[unit].wrapping_sub(after),
                    after.wrapping_sub(before).wrapping_sub(cost),
                ),
            };
            state.heard[unit].read(Reading { window, at, sent_since, sent_alongside });
        }

        if let Ok(reply) = &exchange.result {
            state.slots.served();
            if let (Some(bucket), Some(usage)) = (&mut state.given[1], reply.usage) {
                bucket.settle(self.tokens, usage.input.saturating_add(usage.output));
            }
        }
        if let Some(refusal) = refusal
            && (is_spent || state.slots.refused(self.serial, self.is_probe))
        {
            // One second is the least that Retry-After can say. While other requests are being
            // served, the closed slot is answer enough to that.
            let wait = refusal.retry_after.unwrap_or(SECOND).min(LONGEST_WAIT);
            if is_spent || wait > SECOND || state.slots.in_flight() == 1 {
                state.paused_until = state.paused_until.max(Some(Instant::now() + wait));
            }
        }
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let mut state = self.pacer.state();
        state.slots.free();
        if state.hold.is_some() {
            self.pacer.finished.notify_one();
        }
    }
}

/// How long to wait before sending a failed call again; `retry` counts from 0.
///
/// The wait doubles from 0.25-0.5 s up to 15-30 s. It is never less than the server asked for, up
/// to an hour. `seed` spreads out the calls that failed together.
pub fn backoff(retry: u32, retry_after: Option<Duration>, seed: u64) -> Duration {
    // Fibonacci hashing: neighbouring seeds land far apart.
    let hash = (seed ^ u64::from(retry) << 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let jitter = hash as f64 / u64::MAX as f64;
    let half = (SECOND / 4 * (1 << retry.min(6))).min(15 * SECOND);
    half.max(retry_after.unwrap_or_default().min(LONGEST_WAIT)) + half.mul_f64(jitter)
}

fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}
