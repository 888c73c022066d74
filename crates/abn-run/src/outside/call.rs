//! One of an outside agent's calls, from its request to the answer that it gets.

use std::cell::RefCell;
use std::future::poll_fn;
use std::time::Duration;

use abn_core::{
    Certainty, Ending, Event, Key, Model, Piece, Relayed, Reply, Request, Stop, Usage, mix,
};
use abn_models::{Answer, Client, Exchange, Raw, Relay, Work};
use tokio::sync::oneshot::Sender;
use tokio::time::Instant;

use super::proxy::{Books, Proxy};
use crate::halt::Lost;
use crate::road::Errand;

/// An agent that gives up after abn has added less than this had no patience to begin with.
const NOTICEABLE: Duration = Duration::from_secs(1);

struct Call<'c, 'r, 'a> {
    proxy: &'c Proxy<'r, 'a>,
    relay: &'c Relay,
    key: Key,
    /// Its cap, effort and seed, with no messages.
    terms: Request,
    input_bound: u64,
    client: RefCell<&'c mut Sender<Answer>>,
    /// The provider's last response, if it is for the agent to see.
    response: RefCell<Option<Raw>>,
}

impl Proxy<'_, '_> {
    /// `None` if the agent is being stopped, or has hung up.
    pub async fn call(&self, relay: &Relay, client: &mut Sender<Answer>) -> Option<Raw> {
        let (key, identity, asked) = (relay.key(), &self.scene.pool.identity, Instant::now());
        let hidden = self.update(|books| {
            books.watch.asked();
            books.note_request(key, relay);
            // Encrypted reasoning can hold more tokens than bytes, but no more than were written.
            books.recorder.attempt.steps.iter().map(|step| step.usage.output).sum::<u64>()
        });
        let model = &self.endpoint.model;
        // The cap that abn assumes gives way to the agent's own. One that the user set does not.
        let cap = match (relay.cap(), model.output_cap()) {
            (Some(own), None) => Some(own.min(abn_models::longest_reply(model))),
            (own, _) => own.into_iter().chain(identity.call_cap).min(),
        };
        let mut call = Call {
            proxy: self,
            relay,
            key,
            terms: Request {
                max_output_tokens: cap,
                effort: identity.effort.clone(),
                seed: mix(self.scene.seed, key.short()),
                // A consistency check looks for the reasoning state in later requests.
                goes_on: self.scene.later().iter().any(|delivery| delivery.input.is_some()),
                compacts: relay.route.work == Work::Compaction,
                ..Request::default()
            },
            input_bound: relay.input_bound(model) + hidden,
            client: client.into(),
            response: RefCell::default(),
        };
        let mut retries = 0;
        let reply = call.make(&mut retries).await;

        let (response, has_left) = (call.response.take(), call.client.borrow().is_closed());
        // The first bytes of a stream would have come sooner without abn.
        let providers = reply.as_ref().and_then(|reply| reply.first_token.or(reply.time));
        let was_held = retries > 0 || asked.elapsed() > providers.unwrap_or_default() + NOTICEABLE;
        self.update(|books| {
            books.watch.answered();
            books.recorder.attempt.retries += retries;
            if has_left || books.is_over() {
                books.stranded.extend(was_held.then_some(key));
                return None;
            }
            books.stranded.remove(&key);
            if let Some(reply) = &reply {
                books.refusal = None;
                books.tools.asked_for(&reply.tool_calls);
            }
            response
        })
    }
}

impl Books<'_, '_> {
    fn note_request(&mut self, key: Key, relay: &Relay) {
        self.tools.answered_in(relay).into_iter().for_each(|run| self.recorder.add_tool(run));
        let body = self.requests.add(relay.body.to_string());
        self.grow(
            body.iter().map(|piece| piece.new_text().map_or(size_of::<Piece>(), str::len)).sum(),
        );
        self.recorder.note(Event::Request { key, body });
    }
}

impl Call<'_, '_, '_> {
    /// Gets a reply within the attempt's limits, or stops the agent.
    async fn make(&mut self, retries: &mut u64) -> Option<Reply> {
        let (proxy, wanted) = (self.proxy, self.terms.max_output_tokens);
        let worst = Usage::plain(
            self.input_bound,
            abn_models::output_bound(&proxy.endpoint.model, &self.terms),
        );
        let claimed =
            proxy.until(|books| books.allowance.claim(&books.recorder.attempt, worst).transpose());
        let claim = tokio::select! {
            biased;
            () = self.withdrawn() => return None,
            claim = claimed => claim.map_err(|ending| proxy.update(|books| books.stop(ending))).ok()?,
        };
        self.terms.max_output_tokens = wanted.min(Some(claim.output));

        let result = match self.play_back().await {
            Some(reply) => Ok(reply),
            None => {
                proxy.scene.shop.road.call(proxy.endpoint, proxy.scene.slot, &*self, retries).await
            }
        };
        proxy.update(|books| {
            books.allowance.release(claim);
            match result {
                Ok(reply) => {
                    self.count(books, &reply, claim.output < worst.output);
                    return Some(reply);
                }
                // The provider found fault with the request, which is the agent's to deal with.
                Err(Lost::Error(_)) if self.response.borrow().is_some() => {}
                Err(Lost::Halted) if self.client.borrow().is_closed() => {}
                Err(lost) => books.stop(lost),
            }
            None
        })
    }

    fn count(&self, books: &mut Books<'_, '_>, reply: &Reply, had_the_last_room: bool) {
        let mut step = self.proxy.endpoint.step(&self.terms, reply);
        if step.certainty != Certainty::Exact {
            step.usage.input = self.relay.input_estimate();
        }
        books.recorder.add_reply(step, reply.clone());
        match (books.allowance.used(&books.recorder.attempt), reply.stop) {
            (Err(ending), _) => books.stop(ending),
            (_, Stop::Length) if had_the_last_room => books.stop(Ending::OutOfBudget),
            (_, Stop::Time) => books.stop(Ending::OutOfTime),
            _ => {}
        }
    }

    /// A reply that an earlier run paid for, if the store still has its bytes.
    ///
    /// It takes as long as it did, so that the attempt's time and the order of its calls hold.
    async fn play_back(&self) -> Option<Reply> {
        let (proxy, road) = (self.proxy, &self.proxy.scene.shop.road);
        let mut reply =
            proxy.update(|books| books.recorder.paid.get_mut(&self.key)?.pop_front())?;
        let relayed = reply.relayed.as_mut()?;
        relayed.is_played_back = true;
        if let Some(key) = relayed.response {
            road.recall(key).await.ok()?;
        }
        let response = relayed.response.map(|key| road.store.content(key)).transpose();
        self.response.replace(response.ok()?);
        proxy.update(|books| books.watch.sent());
        let over = proxy.until(|books| books.is_over().then_some(()));
        let _ = tokio::time::timeout(reply.time.unwrap_or_default(), over).await;
        proxy.update(|books| books.watch.returned(false));
        road.record(proxy.scene.slot, Event::Reply(Box::new(reply.clone())));
        Some(reply)
    }
}

impl Errand for Call<'_, '_, '_> {
    fn request(&self) -> &Request {
        &self.terms
    }

    fn input_bound(&self, _: &Model) -> u64 {
        self.input_bound
    }

    fn input_estimate(&self) -> u64 {
        self.relay.input_estimate()
    }

    async fn send(&self, client: &Client) -> Exchange {
        let proxy = self.proxy;
        let time_limit = proxy.update(|books| {
            books.watch.sent();
            proxy.time.map(|limit| limit.saturating_sub(books.watch.read()))
        });
        let terms = Request { time_limit, ..self.terms.clone() };
        let (mut exchange, response) = client.relay(self.relay, &terms).await;
        proxy.update(|books| books.watch.returned(exchange.result.is_err()));
        if let Ok(reply) = &mut exchange.result {
            let kept = response.clone().map(|response| {
                let key = Key::of(&response);
                proxy.scene.shop.road.keep(key, response);
                key
            });
            reply.relayed =
                Some(Relayed { request: self.key, response: kept, is_played_back: false });
            if reply.verbatim.is_some() {
                reply.verbatim.take_if(|_| !self.terms.goes_on);
                proxy.scene.seal(reply);
            }
        }
        self.response.replace(response);
        exchange
    }

    async fn withdrawn(&self) {
        tokio::select! {
            () = poll_fn(|context| self.client.borrow_mut().poll_closed(context)) => {}
            () = self.proxy.until(|books| books.is_over().then_some(())) => {}
        }
    }
}
