use std::collections::VecDeque;
use std::rc::Rc;
use std::time::{Duration, Instant};

use abn_core::{Attempt, Event, Reply, Request, Step};
use abn_store::Slot;

use crate::endpoint::Endpoint;
use crate::halt::Lost;
use crate::road::Road;

/// An attempt in the making. It plays back what an earlier run had already bought for its slot,
/// and only then buys more.
pub(crate) struct Recorder<'a> {
    road: &'a Rc<Road>,
    slot: Slot,
    earlier: VecDeque<Event>,
    pub attempt: Attempt,
}

impl<'a> Recorder<'a> {
    pub fn new(road: &'a Rc<Road>, slot: Slot, earlier: Vec<Event>) -> Self {
        Self {
            road,
            slot,
            earlier: earlier.into(),
            attempt: Attempt::default(),
        }
    }

    pub async fn call(
        &mut self,
        endpoint: &Rc<Endpoint>,
        request: &Request,
    ) -> Result<Reply, Lost> {
        let reply = match self.replay() {
            Some(reply) => reply,
            None => {
                let start = Instant::now();
                let reply = self
                    .road
                    .call(endpoint, self.slot, request, &mut self.attempt.retries)
                    .await?;
                let waited = start
                    .elapsed()
                    .saturating_sub(reply.time.unwrap_or_default());
                self.attempt.waited += waited.as_millis() as f64 / 1e3;
                reply
            }
        };
        let (usage, certainty) = endpoint.usage(request, &reply);
        let seconds = |time: Duration| time.as_micros() as f64 / 1e6;
        self.attempt.steps.push(Step {
            usage,
            certainty,
            seconds: reply.time.map(seconds),
            first_token: reply.first_token.map_or(0.0, seconds),
        });
        self.attempt.served_model.clone_from(&reply.served_model);
        Ok(reply)
    }

    fn replay(&mut self) -> Option<Reply> {
        loop {
            match self.earlier.pop_front()? {
                Event::Reply(reply) => return Some(*reply),
                Event::Failure(_) => self.attempt.retries += 1,
            }
        }
    }
}
