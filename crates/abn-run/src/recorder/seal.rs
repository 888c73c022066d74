//! Stored reasoning state goes back to a model only whole, in its own attempt, and while it is young.

use std::time::Duration;

use abn_core::{Key, Model, Reply, Request, Seal};
use abn_models::{Client, Exchange};
use jiff::Timestamp;

use crate::recorder::Scene;
use crate::road::Errand;

const DEFAULT_TTL: Duration = Duration::from_secs(24 * 3600);

impl Scene<'_> {
    pub fn seal(&self, reply: &mut Reply) {
        reply.seal = Some(Seal { at: Timestamp::now(), key: self.seal_key(reply) });
    }

    /// Whether a reply from the store may be built on.
    pub fn may_resume(&self, reply: &Reply) -> bool {
        let Some(Seal { at, key }) = reply.seal else { return reply.verbatim.is_none() };
        let ttl = self.harness.reasoning_ttl.map_or(DEFAULT_TTL, |ttl| ttl.0);
        key == self.seal_key(reply) && Timestamp::now().duration_since(at).unsigned_abs() <= ttl
    }

    /// An archive renumbers lots, so the attempt is known by its pool.
    fn seal_key(&self, reply: &Reply) -> Key {
        let owner = (self.pool.key(self.shop.salt), self.slot.task, self.slot.sample);
        Key::of(&(owner, &reply.verbatim, reply.relayed.map(|relayed| relayed.response)))
    }
}

/// A request whose reply is sealed before it is stored.
pub(crate) struct Sealed<'a> {
    pub request: &'a Request,
    pub scene: &'a Scene<'a>,
}

impl Errand for Sealed<'_> {
    fn request(&self) -> &Request {
        self.request
    }

    fn input_bound(&self, model: &Model) -> u64 {
        self.request.input_bound(model)
    }

    fn input_estimate(&self) -> u64 {
        self.request.input_estimate()
    }

    async fn send(&self, client: &Client) -> Exchange {
        let mut exchange = client.send(self.request).await;
        if let Ok(reply) = &mut exchange.result
            && self.request.goes_on
            && reply.verbatim.is_some()
        {
            self.scene.seal(reply);
        }
        exchange
    }

    fn withdrawn(&self) -> impl Future<Output = ()> {
        std::future::pending()
    }
}
