//! Calls that belong to no one attempt: those of leads, simulated users and judges.

use std::sync::Arc;

use abn_core::{Event, Key, Reply, Request, Step};
use abn_store::Slot;
use serde::Serialize;
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::halt::Lost;
use crate::job::Workshop;
use crate::pool::call_cap;

/// The sole right to ask for one aside.
pub(crate) struct Turn<'a> {
    shop: &'a Workshop,
    slot: Slot,
    guard: OwnedMutexGuard<()>,
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if Arc::strong_count(OwnedMutexGuard::mutex(&self.guard)) == 2 {
            self.shop.asking.borrow_mut().remove(&self.slot);
        }
    }
}

impl Workshop {
    pub async fn turn_at(&self, slot: Slot) -> Turn<'_> {
        let queue: Arc<Mutex<()>> = self.asking.borrow_mut().entry(slot).or_default().clone();
        Turn { shop: self, slot, guard: queue.lock_owned().await }
    }

    /// A reply to `request` that is `usable`. It is filed under the request and `salt`, so asking
    /// again is free, in this run or a later one. An unusable reply is an error, and the next to
    /// ask buys another.
    pub async fn aside(
        &self,
        account: &str,
        mut request: Request,
        salt: &impl Serialize,
        usable: impl Fn(&Reply) -> bool,
    ) -> Result<(Reply, Step), Lost> {
        let (road, endpoint) = (&self.road, &self.endpoints[account]);
        let key = Key::of(&(&request.messages, &request.effort, salt));
        let slot = Slot { lot: endpoint.asides, task: key, sample: 0 };
        request.max_output_tokens =
            request.max_output_tokens.into_iter().chain([call_cap(&endpoint.model)]).min();
        request.seed = key.short();

        // Many agents ask for the same thing at once, and only the first is to pay.
        let turn = self.turn_at(slot).await;
        let reply = async {
            let (stored, _held) = match &road.link {
                Some(link) => link.hold(road, slot).await.map(|(all, held)| (all, Some(held)))?,
                None => (road.halt.check(road.store.events(slot))?, None),
            };
            if let Some(reply) = stored.iter().filter_map(Event::reply).find(|reply| usable(reply))
            {
                return Ok(reply.clone());
            }
            request.seed = request.seed.wrapping_add(stored.len() as u64);
            let reply = road.call(endpoint, slot, &request, &mut 0).await?;
            road.flush().await?;
            match usable(&reply) {
                true => Ok(reply),
                false => Err(Lost::Error(format!(
                    "`{account}` gave a reply that cannot be used: {:?}",
                    crate::tools::shorten(&reply.text, 200)
                ))),
            }
        };
        let reply = reply.await;
        drop(turn);
        reply.map(|reply| {
            let step = endpoint.step(&request, &reply);
            (reply, step)
        })
    }
}
