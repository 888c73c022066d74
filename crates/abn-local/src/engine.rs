//! The thread that owns a model, and the queue that leads to it.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use abn_core::{Message, Reply, Request};
use serde_json::{Map, Value};
use tokio::sync::{Mutex, oneshot};

use crate::batch::Worker;
use crate::chat::Template;
use crate::sampling::Sampling;
use crate::{Error, Files};

/// A batch uses every core, so engines take turns. This lock is fair, and the standard one is not.
static CORES: Mutex<()> = Mutex::const_new(());
/// How long an idle engine waits for the rest of a task's samples.
const LINGER: Duration = Duration::from_millis(5);

/// A model with its parameters. Dropping it frees the weights.
#[derive(Debug)]
pub struct Engine {
    jobs: Sender<Job>,
}

impl Engine {
    /// Checks the parameters and the chat template. The first request loads the weights.
    pub fn new(files: Files, params: &Map<String, Value>) -> Result<Self, Error> {
        let sampling = Sampling::new(params)?;
        Template::read(&files.folder)?;
        let (jobs, inbox) = mpsc::channel();
        let serve = move || serve(&files, sampling, Queue::new(inbox));
        thread::Builder::new().name("local model".into()).spawn(serve).map_err(Error::compute)?;
        Ok(Self { jobs })
    }

    /// Requests that wait together are computed together.
    /// Dropping the future stops its work at the next token.
    pub async fn send(&self, request: &Request) -> Result<Reply, Error> {
        let unsupported = [
            ("images", request.messages.iter().any(|message| !message.images.is_empty())),
            (
                "tools",
                !request.tools.is_empty()
                    || request.messages.iter().any(|message| {
                        !message.tool_calls.is_empty() || !message.tool_results.is_empty()
                    }),
            ),
            ("reasoning effort", request.effort.is_some()),
        ];
        if let Some((what, _)) = unsupported.iter().find(|(_, asked)| *asked) {
            return Err(Error::Request(format!(
                "the local provider takes no {what}; use a model behind a server"
            )));
        }
        let (job, reply) = Job::new(request.clone());
        // If the thread is gone the job is dropped, which the next line reports.
        self.jobs.send(job).ok();
        reply.await.unwrap_or_else(|_| Err(Error::compute("its thread stopped")))
    }
}

fn serve(files: &Files, sampling: Sampling, mut queue: Queue) {
    let mut worker = None;
    while let Some(messages) = queue.next_prompt() {
        let _turn = CORES.blocking_lock();
        match worker.get_or_insert_with(|| Worker::load(files, sampling.clone())) {
            Ok(worker) => worker.run(messages, &mut queue),
            Err(error) => queue
                .take(&messages, usize::MAX)
                .into_iter()
                .for_each(|job| job.answer(Err(error.clone()))),
        }
    }
}

pub struct Job {
    pub request: Request,
    reply: oneshot::Sender<Result<Reply, Error>>,
}

impl Job {
    pub fn new(request: Request) -> (Self, oneshot::Receiver<Result<Reply, Error>>) {
        let (reply, receiver) = oneshot::channel();
        (Self { request, reply }, receiver)
    }

    pub fn is_wanted(&self) -> bool {
        !self.reply.is_closed()
    }

    pub fn answer(self, outcome: Result<Reply, Error>) {
        self.reply.send(outcome).ok();
    }
}

pub struct Queue {
    inbox: Receiver<Job>,
    waiting: VecDeque<Job>,
}

impl Queue {
    pub fn new(inbox: Receiver<Job>) -> Self {
        Self { inbox, waiting: VecDeque::new() }
    }

    /// The messages of the oldest job, once there is one. `None` when the engine is gone.
    pub fn next_prompt(&mut self) -> Option<Vec<Message>> {
        loop {
            if let Some(messages) = self.waiting_prompt() {
                return Some(messages);
            }
            self.waiting.push_back(self.inbox.recv().ok()?);
            thread::sleep(LINGER);
        }
    }

    /// The messages of the oldest job, if there is one now.
    pub fn waiting_prompt(&mut self) -> Option<Vec<Message>> {
        self.waiting.extend(self.inbox.try_iter());
        self.waiting.retain(Job::is_wanted);
        self.waiting.front().map(|job| job.request.messages.clone())
    }

    /// Removes the oldest `most` jobs that have these messages.
    pub fn take(&mut self, messages: &[Message], most: usize) -> Vec<Job> {
        self.waiting.extend(self.inbox.try_iter());
        let mut taken = Vec::new();
        for job in std::mem::take(&mut self.waiting) {
            if taken.len() < most && job.request.messages == messages {
                taken.push(job);
            } else {
                self.waiting.push_back(job);
            }
        }
        taken
    }

    pub fn put_back(&mut self, job: Job) {
        self.waiting.push_front(job);
    }
}
