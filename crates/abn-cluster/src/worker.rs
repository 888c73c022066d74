//! Takes shifts from the queue, one after another.

use std::sync::Mutex;
use std::time::Duration;

use abn_run::{Line, Shift, work_shift};
use tokio::time::{Instant, sleep, timeout_at};

use crate::coordinator::SHIFT;
use crate::pipe::{HOLD, Incoming, Kind, Outgoing, Packet};
use crate::seal::{Seal, VARIABLE};
use crate::temporal::{NOT_FOUND, Temporal};
use crate::{Cluster, Error, PAUSE, api, random};

/// Keeps a worker that cannot work for a run from taking all its offers, over and over.
const REST: Duration = Duration::from_secs(2);

/// Returns once `shift.leave` is raised, or Temporal no longer accepts the worker.
pub async fn work(cluster: &Cluster, shift: &Shift<'_>) -> Result<(), Error> {
    let (temporal, mut is_down) = (&cluster.temporal, false);
    loop {
        let (client, queue) = (temporal.clone(), cluster.queue.clone());
        let poll = cluster
            .runtime
            .spawn(async move { client.poll("PollActivityTaskQueue", &queue).await });
        let polled = tokio::select! {
            biased;
            () = shift.leave.raised() => return Ok(()),
            polled = poll => polled.expect("polling does not panic"),
        };
        let task = match polled {
            Ok(task) => task,
            Err(status) if status.is_denial() => return Err(temporal.explain(&status)),
            Err(status) => {
                if !std::mem::replace(&mut is_down, true) {
                    let sentence = format!("Cannot poll Temporal, and will keep trying: {status}");
                    shift.observer.note(&sentence);
                }
                sleep(PAUSE).await;
                continue;
            }
        };
        is_down = false;
        let Some(courier) = Courier::new(cluster, task) else { continue };
        let (line, other) = Line::pair();
        let carried = cluster.runtime.spawn(courier.carry(other));
        work_shift(shift, line).await;
        let ending =
            carried.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        shift.observer.note(&match ending {
            Ending::Over => "The shift is over.".to_owned(),
            Ending::Silent => {
                "The coordinator cannot be reached, so its attempts are dropped.".into()
            }
            Ending::Stranger => format!("A run with another {VARIABLE} was turned away."),
        });
        if ending == Ending::Stranger {
            sleep(REST).await;
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Over,
    Silent,
    Stranger,
}

/// Carries one shift's messages.
struct Courier {
    temporal: Temporal,
    seal: Seal,
    workflow: String,
    token: Vec<u8>,
    session: [u8; 16],
    patience: Duration,
    heard: Mutex<Instant>,
}

impl Courier {
    fn new(cluster: &Cluster, task: api::ActivityTask) -> Option<Self> {
        task.activity_type.filter(|kind| kind.name == SHIFT)?;
        let workflow = task.workflow_execution?.workflow_id;
        // It comes unsealed, so it is kept within reason.
        let patience = task.heartbeat_timeout?.seconds.clamp(1, 3600).unsigned_abs();
        Some(Self {
            temporal: cluster.temporal.clone(),
            seal: cluster.seal.within(workflow.as_bytes()),
            workflow,
            token: task.task_token,
            session: random(),
            patience: Duration::from_secs(patience),
            heard: Instant::now().into(),
        })
    }

    async fn carry(self, Line { out, inbox }: Line) -> Ending {
        let ended = tokio::select! {
            ended = self.push(Outgoing::new(inbox)) => ended,
            ended = self.pull(Incoming::new(out)) => ended,
            () = self.beat() => Ok(()),
        };
        let _ = self.temporal.call::<()>("RespondActivityTaskCompleted", self.report()).await;
        ended.err().unwrap_or(Ending::Over)
    }

    /// Returns once the worker has ended the shift, and all that it said has arrived.
    async fn push(&self, mut outgoing: Outgoing) -> Result<(), Ending> {
        let mut confirmed = 0;
        while let Some(packet) = outgoing.after(confirmed).await {
            confirmed = self.query(packet).await?.offset;
        }
        Ok(())
    }

    async fn pull(&self, mut incoming: Incoming) -> Result<(), Ending> {
        loop {
            let pull =
                Packet { kind: Kind::Pull.into(), offset: incoming.received, ..Packet::default() };
            incoming.take(&self.query(pull).await?);
        }
    }

    /// Returns once Temporal has ended the activity.
    async fn beat(&self) {
        loop {
            sleep((self.patience / 5).min(HOLD * 5)).await;
            let beaten =
                self.temporal.call::<()>("RecordActivityTaskHeartbeat", self.report()).await;
            if beaten.is_err_and(|status| status.code == NOT_FOUND) {
                return;
            }
        }
    }

    fn report(&self) -> api::ActivityReport {
        let Temporal { identity, namespace, .. } = self.temporal.clone();
        api::ActivityReport { task_token: self.token.clone(), identity, namespace }
    }

    /// Asks until it is answered.
    async fn query(&self, packet: Packet) -> Result<Packet, Ending> {
        let (salt, sealed) = self.seal.close(&Packet { session: self.session.into(), ..packet });
        let request = api::QueryWorkflow {
            namespace: self.temporal.namespace.clone(),
            execution: api::execution(&self.workflow),
            query: Some(api::WorkflowQuery {
                query_type: SHIFT.into(),
                query_args: api::payloads(sealed),
            }),
        };
        let heard = || self.heard.lock().expect("nothing here panics");
        let answer: api::QueryWorkflowResponse = loop {
            let deadline = *heard() + self.patience;
            if Instant::now() > deadline {
                return Err(Ending::Silent);
            }
            match timeout_at(deadline, self.temporal.call("QueryWorkflow", request.clone())).await {
                Ok(Ok(answer)) => break answer,
                Ok(Err(_)) => sleep(PAUSE).await,
                Err(_) => {}
            }
        };
        let opened = self.seal.within(&salt).open::<Packet>(api::data(answer.query_result));
        let (_, answer) = opened.ok_or(Ending::Stranger)?;
        *heard() = Instant::now();
        if answer.kind() == Kind::Closed { Err(Ending::Over) } else { Ok(answer) }
    }
}
