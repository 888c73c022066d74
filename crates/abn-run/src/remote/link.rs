//! A worker's way to its coordinator's ledger and store.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use abn_core::{Event, Key, Reply};
use abn_models::Failure;
use abn_store::Slot;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::oneshot;

use super::message::{Answer, Blob, Terms, Up, unanswered, unsent};
use crate::endpoint::Endpoint;
use crate::halt::Lost;
use crate::road::{Errand, Road, Write, trim};

pub(crate) struct Link {
    out: UnboundedSender<Vec<u8>>,
    questions: Cell<u64>,
    waiting: RefCell<HashMap<u64, oneshot::Sender<Answer>>>,
    /// The contents that both stores have.
    shared: RefCell<HashSet<Key>>,
}

/// What the coordinator is told when this is dropped, however that comes about.
pub(crate) struct Parting<'a> {
    link: &'a Link,
    message: Up,
}

impl Drop for Parting<'_> {
    fn drop(&mut self) {
        self.link.tell(&self.message);
    }
}

impl Link {
    pub(super) fn new(out: UnboundedSender<Vec<u8>>) -> Self {
        let (questions, waiting, shared) = Default::default();
        Self { out, questions, waiting, shared }
    }

    pub(super) fn tell(&self, message: &Up) {
        super::tell(&self.out, message);
    }

    pub(super) fn answer(&self, id: u64, answer: Answer) {
        let _ = self.waiting.borrow_mut().remove(&id).map(|asker| asker.send(answer));
    }

    fn ask(&self, question: impl FnOnce(u64) -> Up) -> (u64, oneshot::Receiver<Answer>) {
        let (id, (asker, answer)) =
            (self.questions.replace(self.questions.get() + 1), oneshot::channel());
        self.waiting.borrow_mut().insert(id, asker);
        self.tell(&question(id));
        (id, answer)
    }

    /// Sends one call, once the coordinator has leased its worst case.
    pub async fn send(
        &self,
        road: &Road,
        endpoint: &Endpoint,
        slot: Slot,
        errand: &impl Errand,
    ) -> Result<Result<Reply, Failure>, Lost> {
        let terms = Terms {
            account: endpoint.name.clone(),
            slot,
            input_bound: errand.input_bound(&endpoint.model),
            input_estimate: errand.input_estimate(),
            output_bound: errand.output_bound(&endpoint.model),
        };
        let (id, granted) = self.ask(|id| Up::Lease(id, terms));
        let mut parting = Parting { link: self, message: Up::Spent(id, unsent().into()) };
        road.wait(errand, granted).await?.map_err(|_| Lost::Halted)?;
        parting.message = Up::Spent(id, unanswered().into());
        let mut exchange = errand.send(&endpoint.client).await;
        trim(&mut exchange.result, errand);
        parting.message = Up::Spent(id, exchange.clone().into());
        Ok(exchange.result)
    }

    /// An aside's transcript. No other worker can ask for it until the guard is dropped.
    pub async fn hold(&self, road: &Road, slot: Slot) -> Result<(Vec<Event>, Parting<'_>), Lost> {
        let (id, answer) = self.ask(|id| Up::Hold(id, slot));
        let parting = Parting { link: self, message: Up::Release(id) };
        Ok((road.halt.unless(answer).await?.map_err(|_| Lost::Halted)?.events, parting))
    }

    pub fn write(&self, write: Write) {
        self.tell(&Up::Write(write.into()));
    }

    pub fn keep(&self, key: Key, bytes: impl FnOnce() -> Arc<[u8]>) {
        if self.shared.borrow_mut().insert(key) {
            self.tell(&Up::Keep(key, Blob(bytes())));
        }
    }

    /// Copies to the worker's own store those of `keys` that the coordinator has.
    pub async fn fetch(&self, road: &Road, mut keys: Vec<Key>) -> Result<(), Lost> {
        keys.retain(|key| !self.shared.borrow().contains(key));
        keys.sort_unstable();
        keys.dedup();
        if !keys.is_empty() {
            let (_, answer) = self.ask(|id| Up::Fetch(id, keys));
            for (key, blob) in answer.await.map_err(|_| Lost::Halted)?.contents {
                self.shared.borrow_mut().insert(key);
                road.writer.send(move |store| store.put_bytes(key, &blob.0));
            }
        }
        road.flush().await
    }
}
