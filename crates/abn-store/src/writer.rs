//! Durable writes at a high rate: one thread commits all that has queued up, so a sync of the
//! disk is shared by every call in flight.

use std::sync::mpsc;
use std::time::Duration;
use std::{iter, thread};

use tokio::sync::oneshot;

use crate::{Error, Result, Store};

/// Bounds how long the database is locked against other processes.
const MOST_IN_A_COMMIT: usize = 4096;
/// After a commit of this many changes, more are on their way, and the next waits to gather them.
/// Every commit rewrites the same last pages, and syncs.
const BUSY: usize = 32;
const GATHER: Duration = Duration::from_millis(2);

type Change = Box<dyn FnOnce(&Store) -> Result<()> + Send>;

struct Write {
    change: Change,
    done: Option<oneshot::Sender<Result<()>>>,
}

/// Applies changes in the order given. After one fails, all later ones do.
pub struct Writer {
    queue: Option<mpsc::Sender<Write>>,
    thread: Option<thread::JoinHandle<()>>,
}

impl Store {
    /// That of a store which is never saved discards all that it is given.
    pub fn writer(&self) -> Result<Writer> {
        // A path that is not UTF-8 reads as `None`, and is a real one.
        if self.db.path() == Some("") {
            return Ok(Writer { queue: None, thread: None });
        }
        let store = Self::open(&self.folder)?;
        // An intent that a power cut erased would be spend that the cap does not know of.
        store.db.pragma_update(None, "synchronous", "full")?;
        let (queue, writes) = mpsc::channel();
        let thread = thread::Builder::new().spawn(move || serve(&store, &writes))?;
        Ok(Writer { queue: Some(queue), thread: Some(thread) })
    }
}

impl Writer {
    /// Queues a change. If it fails, the next [`Writer::commit`] says so.
    pub fn send(&self, change: impl FnOnce(&Store) -> Result<()> + Send + 'static) {
        self.queue(Write { change: Box::new(change), done: None });
    }

    /// Returns once this change and all before it are on the disk.
    pub async fn commit(
        &self,
        change: impl FnOnce(&Store) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let (done, outcome) = oneshot::channel();
        self.queue(Write { change: Box::new(change), done: Some(done) });
        outcome
            .await
            .unwrap_or_else(|_| Err(Error::Unwritable("the store's writer has crashed".into())))
    }

    fn queue(&self, write: Write) {
        match &self.queue {
            // If the thread is gone, dropping `write` tells whoever waits for it.
            Some(queue) => drop(queue.send(write)),
            None => drop(write.done.map(|done| done.send(Ok(())))),
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.queue = None;
        let _ = self.thread.take().map(thread::JoinHandle::join);
    }
}

fn serve(store: &Store, writes: &mpsc::Receiver<Write>) {
    let (mut failure, mut last_group) = (None, 0);
    while let Ok(first) = writes.recv() {
        if (BUSY..MOST_IN_A_COMMIT).contains(&last_group) {
            thread::sleep(GATHER);
        }
        let group = iter::once(first).chain(writes.try_iter()).take(MOST_IN_A_COMMIT);
        let (changes, waiting): (Vec<_>, Vec<_>) =
            group.map(|write| (write.change, write.done)).unzip();
        last_group = changes.len();
        if failure.is_none() {
            let apply = || changes.into_iter().try_for_each(|change| change(store));
            failure = store.atomically(apply).err().map(|error| error.to_string());
        }
        for done in waiting.into_iter().flatten() {
            let _ = done.send(failure.clone().map(Error::Unwritable).map_or(Ok(()), Err));
        }
    }
}
