//! Rate limits that the user or the server has stated.

use std::time::Duration;

use tokio::time::Instant;

use super::{JITTER, LONGEST_WAIT};
use crate::Window;

/// A token bucket, of requests or of tokens. Its level may go below zero.
pub(super) struct Bucket {
    per_second: f64,
    capacity: f64,
    level: f64,
    at: Instant,
}

impl Bucket {
    /// Holds one second's worth, as some servers enforce a minute's limit by the second.
    pub fn per_minute(limit: u64) -> Self {
        let per_second = limit.max(1) as f64 / 60.0;
        let capacity = per_second.max(1.0);
        Self { per_second, capacity, level: capacity, at: Instant::now() }
    }

    pub fn per_second(&self) -> f64 {
        self.per_second
    }

    /// How long until `cost` may be taken, unless that is now. What the bucket could never hold
    /// goes when it is full, and leaves a debt.
    pub fn wait(&mut self, cost: u64, now: Instant) -> Option<Duration> {
        self.fill(now);
        let seconds = ((cost as f64).min(self.capacity) - self.level) / self.per_second;
        (seconds > 1e-6).then(|| Duration::from_secs_f64(seconds.min(LONGEST_WAIT.as_secs_f64())))
    }

    fn fill(&mut self, now: Instant) {
        let refill = (now - self.at).as_secs_f64() * self.per_second;
        self.level = (self.level + refill).min(self.capacity.max(self.level));
        self.at = now;
    }

    pub fn take(&mut self, cost: u64) {
        self.level -= cost as f64;
    }

    /// Replaces a cost with what was really used. Refunds may pile up to a minute's worth, or a
    /// generous cap on output would use up the limit.
    pub fn settle(&mut self, taken: u64, used: u64) {
        let most = self.capacity.max(60.0 * self.per_second);
        self.level = (self.level + taken as f64 - used as f64).min(most);
    }
}

/// Follows one of the server's buckets through its headers.
#[derive(Default)]
pub(super) struct Meter {
    pub bucket: Option<Bucket>,
    most_remaining: u64,
    /// When the latest reading was taken. Replies come back in any order.
    read_at: Option<Instant>,
}

/// What the server said of its bucket, and when.
pub(super) struct Reading {
    pub window: Window,
    pub at: Instant,
    /// What has been sent since is surely not in the reading.
    pub sent_since: u64,
    /// What was sent at the same time may or may not be.
    pub sent_alongside: u64,
}

impl Meter {
    pub fn read(&mut self, reading: Reading) {
        let Window { limit, remaining, reset } = reading.window;
        // Some servers send a limit of 0 or -1 to say that they have none.
        let (Some(limit @ 1..), Some(remaining)) = (limit, remaining) else {
            return;
        };
        self.most_remaining = self.most_remaining.max(remaining).min(limit);
        let (per_second, now) = (self.refill(limit, remaining, reset), Instant::now());
        let bucket = self.bucket.get_or_insert(Bucket {
            per_second,
            capacity: f64::MAX,
            level: f64::MAX,
            at: now,
        });
        // A bucket that is smaller than a timer's tick would lose most of its refill.
        bucket.capacity =
            (self.most_remaining.max(1) as f64).max(JITTER.as_secs_f64() * per_second);
        if Some(reading.at) < self.read_at {
            return;
        }
        self.read_at = Some(reading.at);
        bucket.fill(now);
        bucket.per_second = per_second;
        let age = (now - reading.at).as_secs_f64() - JITTER.as_secs_f64();
        let most = remaining as f64 + age * per_second - reading.sent_since as f64;
        let least = most - reading.sent_alongside as f64;
        bucket.level = bucket.level.clamp(least, most).min(bucket.capacity);
    }

    /// Headers give a limit without its period. A minute is assumed, as far as `reset` allows: in
    /// that time the bucket regains at least the most that it was seen to hold, and at most the
    /// limit. So a daily limit comes out slower, and one by the second faster.
    fn refill(&self, limit: u64, remaining: u64, reset: Option<Duration>) -> f64 {
        let by_the_minute = limit as f64 / 60.0;
        match reset.filter(|reset| !reset.is_zero() && remaining < limit) {
            Some(reset) => {
                let to_reach = |level: u64| (level - remaining) as f64 / reset.as_secs_f64();
                by_the_minute.clamp(to_reach(self.most_remaining), to_reach(limit))
            }
            None => by_the_minute,
        }
    }
}
