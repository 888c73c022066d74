//! An outside agent's time: the wall clock, less what abn kept it waiting.

use std::time::Duration;

use tokio::time::Instant;

/// It stands still while the agent is owed replies and none of them is with the provider.
pub struct Stopwatch {
    started: Instant,
    /// Up to `mark`.
    counted: Duration,
    mark: Instant,
    owed: u32,
    sent: u32,
    /// The reading when the number of calls with the provider last became one.
    alone_since: Duration,
}

impl Stopwatch {
    pub fn start() -> Self {
        let now = Instant::now();
        Self {
            started: now,
            counted: Duration::ZERO,
            mark: now,
            owed: 0,
            sent: 0,
            alone_since: Duration::ZERO,
        }
    }

    pub fn is_running(&self) -> bool {
        self.owed == 0 || self.sent > 0
    }

    pub fn read(&self) -> Duration {
        self.counted + if self.is_running() { self.mark.elapsed() } else { Duration::ZERO }
    }

    pub fn waited(&self) -> Duration {
        self.started.elapsed().saturating_sub(self.read())
    }

    pub fn asked(&mut self) {
        self.change(1, 0);
    }

    pub fn answered(&mut self) {
        self.change(-1, 0);
    }

    pub fn sent(&mut self) {
        self.change(0, 1);
    }

    /// A try that failed gives back the time in which no other call was under way.
    pub fn returned(&mut self, failed: bool) {
        self.change(0, -1);
        if failed && self.sent == 0 {
            self.counted = self.alone_since;
        }
    }

    fn change(&mut self, owed: i32, sent: i32) {
        (self.counted, self.mark) = (self.read(), Instant::now());
        self.owed = self.owed.saturating_add_signed(owed);
        self.sent = self.sent.saturating_add_signed(sent);
        if sent != 0 && self.sent == 1 {
            self.alone_since = self.counted;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn queues_and_failed_tries_are_left_out_and_parallel_calls_count_once() {
        let mut watch = Stopwatch::start();
        type Move = fn(&mut Stopwatch);
        let moves: [(Move, u64); 10] = [
            (|_| {}, 1),
            (Stopwatch::asked, 100),
            (Stopwatch::sent, 200),
            (|watch| watch.returned(true), 400),
            (Stopwatch::sent, 2),
            (Stopwatch::asked, 4),
            (Stopwatch::sent, 8),
            (|watch| (watch.returned(false), watch.answered()).1, 800),
            (|watch| watch.returned(true), 1600),
            (Stopwatch::answered, 16),
        ];
        for (act, seconds) in moves {
            act(&mut watch);
            tokio::time::advance(Duration::from_secs(seconds)).await;
        }
        assert_eq!((watch.read().as_secs(), watch.waited().as_secs()), (31, 3100));
    }
}
