//! How many requests may be in flight, found from refusals alone.
//!
//! A refusal frees its slot at once, so a real limit of any kind refuses a run of requests, where
//! random faults are scattered. Each refusal in a run closes its slot, until the slots that are
//! left send no more than the server takes. Successes open them again, slowly and then faster.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::Instant;

/// This many refusals, within as many requests of one of them, are a run.
const RUN: u64 = 5;
/// The successes that open the first slot after a closing. Each further one needs half as many.
const PATIENCE: u32 = 64;
/// Where calls are slow, this much time stands in for a success.
const TICK: Duration = Duration::from_millis(150);
const REMEMBERED: usize = 4096;

pub(super) struct Slots {
    most: usize,
    open: usize,
    in_flight: usize,
    /// A slot has been opened and not yet tried.
    is_untried: bool,
    patience: u32,
    successes: u32,
    changed: Instant,
    /// The serial numbers of the latest refused requests.
    refused: BTreeSet<u64>,
}

impl Slots {
    pub fn new(most: usize) -> Self {
        Self {
            most: most.max(1),
            open: most.max(1),
            in_flight: 0,
            is_untried: false,
            patience: PATIENCE,
            successes: 0,
            changed: Instant::now(),
            refused: BTreeSet::new(),
        }
    }

    pub fn in_flight(&self) -> usize {
        self.in_flight
    }

    pub fn is_full(&self) -> bool {
        self.in_flight >= self.open
    }

    /// The number of open slots, if some are closed.
    pub fn narrowed(&self) -> Option<usize> {
        (self.open < self.most).then_some(self.open)
    }

    /// Returns whether the request is a probe: the first to use a newly opened slot.
    pub fn take(&mut self) -> bool {
        self.in_flight += 1;
        self.is_full() && std::mem::take(&mut self.is_untried)
    }

    pub fn free(&mut self) {
        self.in_flight -= 1;
    }

    pub fn served(&mut self) {
        if self.open == self.most {
            return;
        }
        self.successes += 1;
        if self.successes >= self.patience || self.changed.elapsed() >= TICK * self.patience {
            self.change(self.open + 1, self.patience.div_ceil(2));
        }
    }

    fn change(&mut self, open: usize, patience: u32) {
        self.is_untried = open > self.open;
        self.open = open;
        self.patience = patience;
        self.successes = 0;
        self.changed = Instant::now();
    }

    /// Notes the refusal of a request in flight. Returns whether it shows a limit.
    pub fn refused(&mut self, serial: u64, is_probe: bool) -> bool {
        self.refused.insert(serial);
        let near = self.refused.range(serial.saturating_sub(RUN)..=serial + RUN);
        let is_limit = is_probe || near.count() as u64 >= RUN;
        if self.refused.len() > REMEMBERED {
            self.refused.pop_first();
        }
        if is_limit {
            self.change(self.open.min(self.in_flight - 1).max(1), PATIENCE);
        }
        is_limit
    }
}
