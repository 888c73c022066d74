//! The coordinator's side of one worker. Its calls go down the coordinator's own road, and so are
//! reserved, paced and written down before the worker hears that it may send them.

use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;

use abn_core::{Model, Request};
use abn_models::{Client, Exchange};
use abn_store::Slot;
use tokio::sync::SetOnce;
use tokio::sync::mpsc::UnboundedSender;
use tokio::task::{JoinHandle, spawn_local};

use super::crew::{Crew, Order};
use super::message::{Answer, Blob, Down, Hello, Terms, Up, VERSION, unanswered, unsent};
use super::{Line, decode, tell};
use crate::halt::Lost;
use crate::job::Workshop;
use crate::road::{Errand, Write};
use crate::{Observer, Reason};

struct Desk<'a> {
    shop: &'a Rc<Workshop>,
    name: String,
    out: UnboundedSender<Vec<u8>>,
    room: usize,
    jobs: HashMap<u64, tokio::sync::oneshot::Sender<Result<(), Lost>>>,
    leases: HashMap<u64, (Rc<Lease>, JoinHandle<()>)>,
    holds: HashMap<u64, JoinHandle<()>>,
}

/// A call that a worker sends.
struct Lease {
    id: u64,
    terms: Terms,
    request: Request,
    out: UnboundedSender<Vec<u8>>,
    is_granted: Cell<bool>,
    outcome: SetOnce<Exchange>,
}

/// Returns once the line has closed. Nothing that the worker does after that reaches the store.
pub(super) async fn serve(crew: &Crew, Line { out, mut inbox }: Line, observer: &dyn Observer) {
    let hello = inbox.recv().await.and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let Some(Hello { name, version }) = hello else { return };
    let (jobs, leases, holds) = Default::default();
    let mut desk = Desk { shop: &crew.shop, name, out, room: 0, jobs, leases, holds };
    if version != VERSION {
        return desk.unfit(format!("it is abn {version}, and the coordinator is abn {VERSION}"));
    }
    observer.note(&format!("Worker {} has joined.", desk.name));
    let _ = desk.out.send(crew.baggage.clone());

    let (halt, mut is_told, mut serial) = (&crew.shop.road.halt, false, 0);
    loop {
        tokio::select! {
            biased;
            () = halt.raised(), if !is_told => {
                is_told = true;
                tell(&desk.out, &<Down>::Halt);
            }
            Order { job, start, done } = crew.next_order(), if desk.room > 0 && !is_told => {
                (desk.room, serial) = (desk.room - 1, serial + 1);
                desk.jobs.insert(serial, done);
                tell(&desk.out, &Down::Job(serial, job, &start));
            }
            bytes = inbox.recv() => match bytes.map(|bytes| decode(&bytes)) {
                Some(Ok(message)) => desk.hear(message).await,
                Some(Err(cause)) => break desk.unfit(cause),
                None => break,
            },
        }
    }
    observer.note(&match desk.jobs.len() {
        0 => format!("Worker {} has left.", desk.name),
        jobs => format!("Worker {} is lost. Others will take up its attempts ({jobs}).", desk.name),
    });
    for (lease, _) in desk.leases.values() {
        let _ = lease.outcome.set(if lease.is_granted.get() { unanswered() } else { unsent() });
    }
    for (_, (_, settled)) in desk.leases.drain() {
        let _ = settled.await;
    }
    desk.holds.values().for_each(JoinHandle::abort);
}

impl Desk<'_> {
    async fn hear(&mut self, message: Up) {
        let road = &self.shop.road;
        match message {
            Up::Room(more) => self.room += more,
            Up::Lease(id, terms) => {
                let lease = Rc::new(Lease {
                    id,
                    terms,
                    // The worker has already left out what need not be stored.
                    request: Request { goes_on: true, ..Request::default() },
                    out: self.out.clone(),
                    is_granted: Cell::new(false),
                    outcome: SetOnce::new(),
                });
                let settled = spawn_local(lend(self.shop.clone(), lease.clone()));
                self.leases.insert(id, (lease, settled));
            }
            Up::Spent(id, exchange) => {
                let Some((lease, settled)) = self.leases.remove(&id) else { return };
                let _ = lease.outcome.set(*exchange);
                // The reply must be in its transcript before whatever the worker says next.
                let _ = settled.await;
            }
            Up::Hold(id, slot) => {
                let held = hold(self.shop.clone(), slot, id, self.out.clone());
                self.holds.insert(id, spawn_local(held));
            }
            Up::Release(id) => self.holds.remove(&id).iter().for_each(JoinHandle::abort),
            Up::Fetch(id, keys) => {
                let _ = road.flush().await;
                let read = |key| Some((key, Blob(road.store.content_bytes(key).ok()?.into())));
                let contents = keys.into_iter().filter_map(read).collect();
                tell(&self.out, &<Down>::Answer(id, Answer { contents, ..Answer::default() }));
            }
            Up::Keep(key, blob) => road.writer.send(move |store| store.put_bytes(key, &blob.0)),
            Up::Write(mut write) => {
                if let Write::Attempt(_, attempt) = &mut *write {
                    attempt.worker = Some(self.name.clone());
                }
                road.write(*write);
            }
            Up::Done(id, result) => _ = self.jobs.remove(&id).map(|done| done.send(result)),
            Up::Unfit(cause) => self.unfit(cause),
        }
    }

    fn unfit(&self, cause: String) {
        self.shop.road.halt.raise(Reason::Worker { name: self.name.clone(), cause });
    }
}

/// A lease that is refused needs no answer: the run has halted, and the worker is told that.
async fn lend(shop: Rc<Workshop>, lease: Rc<Lease>) {
    let endpoint = &shop.endpoints[&lease.terms.account];
    if let Ok(Err(failure)) = shop.road.send(endpoint, lease.terms.slot, &*lease).await
        && endpoint.probe.is_broken()
    {
        shop.road.give_up_lost(endpoint, &failure);
    }
}

/// Lasts until it is aborted.
async fn hold(shop: Rc<Workshop>, slot: Slot, id: u64, out: UnboundedSender<Vec<u8>>) {
    let road = &shop.road;
    let _turn = shop.turn_at(slot).await;
    if let Ok(events) = road.flush().await.and_then(|()| road.halt.check(road.store.events(slot))) {
        tell(&out, &<Down>::Answer(id, Answer { events, ..Answer::default() }));
        std::future::pending().await
    }
}

impl Errand for Lease {
    fn request(&self) -> &Request {
        &self.request
    }

    fn input_bound(&self, _: &Model) -> u64 {
        self.terms.input_bound
    }

    fn input_estimate(&self) -> u64 {
        self.terms.input_estimate
    }

    fn output_bound(&self, _: &Model) -> u64 {
        self.terms.output_bound
    }

    async fn send(&self, _: &Client) -> Exchange {
        if !self.outcome.initialized() {
            self.is_granted.set(true);
            tell(&self.out, &<Down>::Answer(self.id, Answer::default()));
        }
        self.outcome.wait().await.clone()
    }

    async fn withdrawn(&self) {
        self.outcome.wait().await;
    }
}
