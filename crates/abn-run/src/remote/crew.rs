//! The coordinator's jobs, each waiting for a worker or being done by one.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use abn_core::{Ending, Problem};
use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::sync::{Notify, oneshot};

use super::baggage::Baggage;
use super::{Arrivals, desk, encode};
use crate::halt::Lost;
use crate::job::{Job, Start, Workshop};
use crate::stock::Work;
use crate::{Observer, Result};

/// A job that has been lost with this many workers may be what kills them.
const MOST_LOSSES: u32 = 5;

pub(crate) struct Crew {
    pub(super) shop: Rc<Workshop>,
    pub(super) baggage: Vec<u8>,
    queue: RefCell<VecDeque<Order>>,
    queued: Notify,
}

pub(super) struct Order {
    pub job: Job,
    pub start: Start,
    /// Dropped if the worker is lost.
    pub done: oneshot::Sender<Result<(), Lost>>,
}

impl Crew {
    pub fn new(shop: &Rc<Workshop>) -> Result<Rc<Self>> {
        let baggage = Baggage::pack(shop).map_err(|error| {
            let cause = format!("the experiment's files cannot be sent to workers: {error}");
            Problem::new("tasks", cause, "name each file or folder once, by a plain path")
        })?;
        let (queue, queued) = Default::default();
        Ok(Rc::new(Self { shop: shop.clone(), baggage: encode(&baggage), queue, queued }))
    }

    /// Serves workers as they come, for as long as it is awaited.
    pub async fn serve(&self, mut arrivals: Arrivals, observer: &dyn Observer) {
        let mut desks = FuturesUnordered::new();
        loop {
            tokio::select! {
                Some(line) = arrivals.recv() => desks.push(desk::serve(self, line, observer)),
                Some(()) = desks.next() => {}
                else => std::future::pending().await,
            }
        }
    }

    /// Has a worker do `job`. If that one is lost, the next takes it up from what was stored.
    pub async fn work(&self, mut job: Job) -> Result<(), Lost> {
        let (shop, road, mut losses) = (&self.shop, &self.shop.road, 0);
        let mut is_first = true;
        loop {
            let mut start = shop.start(job).await?;
            if let (false, Start::Buy(purchase)) = (is_first, &mut start) {
                // `start` looks only for what earlier runs left.
                purchase.earlier = road.halt.check(road.store.events(purchase.slot))?;
            }
            let (slot, (done, mut outcome)) = (start.slot(), oneshot::channel());
            let order = Order { job, start, done };
            match std::mem::take(&mut is_first) {
                true => self.queue.borrow_mut().push_back(order),
                false => self.queue.borrow_mut().push_front(order),
            }
            self.queued.notify_one();
            let outcome = match road.halt.unless(&mut outcome).await {
                Ok(outcome) => outcome,
                // A job that a worker has may still be finished, and the others are dropped.
                Err(_) => {
                    self.queue.borrow_mut().clear();
                    outcome.await
                }
            };
            match outcome {
                // Its worker is leaving.
                Ok(Err(Lost::Halted)) => {}
                Ok(result) => return result,
                Err(_) => losses += 1,
            }
            road.halt.unless(road.flush()).await??;
            if road.store.attempt(slot).is_ok_and(|attempt| attempt.ending != Ending::Error) {
                job.work = Work::Grade(slot.lot);
            }
            if losses == MOST_LOSSES {
                let lost = Lost::Error(format!("{losses} workers were lost while they had it"));
                return match job.work.is_purchase() {
                    true => Err(shop.lose(job, slot, lost)),
                    false => shop.put_marks(job, slot, Err(lost)),
                };
            }
        }
    }

    pub fn waiting(&self) -> Option<String> {
        let jobs = self.queue.borrow().len();
        (jobs > 0).then(|| format!("room on a worker ({jobs})"))
    }

    pub(super) async fn next_order(&self) -> Order {
        loop {
            let queued = self.queued.notified();
            if let Some(order) = self.queue.borrow_mut().pop_front() {
                return order;
            }
            queued.await;
        }
    }
}
