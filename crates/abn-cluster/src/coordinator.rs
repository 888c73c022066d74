//! Keeps shifts on offer, and answers the workers that have taken them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use abn_run::{Arrivals, Line, Observer};
use futures_util::future::join_all;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::time::{Instant, sleep, timeout};

use crate::pipe::{HOLD, Incoming, Kind, Outgoing, Packet};
use crate::seal::{Seal, VARIABLE};
use crate::temporal::Temporal;
use crate::{Cluster, PAUSE, api, random_name};

/// The name of the workflow, of its activity and of its query.
pub const SHIFT: &str = "abn-shift";
const OFFERS: usize = 4;
const POLLERS: usize = 16;
const TICK: Duration = Duration::from_millis(100);
/// Clears away the workflows of a coordinator that was killed. A worker then just takes another.
const LONGEST_SHIFT: Duration = Duration::from_secs(30 * 86_400);
/// How long workers are given to hear that the run is over.
const LINGER: Duration = Duration::from_secs(5);

/// Dropping it dismisses the workers.
pub struct Coordinator {
    cluster: Cluster,
    office: Arc<Office>,
    hiring: tokio::task::JoinHandle<()>,
}

struct Office {
    temporal: Temporal,
    seal: Seal,
    /// The workers' queue.
    queue: String,
    /// The queue of this run's workflows.
    own_queue: String,
    /// How long a worker may be silent.
    patience: Duration,
    /// By workflow.
    shifts: Mutex<HashMap<String, Shift>>,
    arrivals: UnboundedSender<Line>,
    observer: Box<dyn Observer + Send + Sync>,
    /// What the user has been told once.
    said: Mutex<Vec<String>>,
}

struct Shift {
    /// When it was offered, or last heard from.
    heard: Instant,
    taken: Option<Taken>,
}

struct Taken {
    session: Vec<u8>,
    incoming: Incoming,
    outgoing: Arc<tokio::sync::Mutex<Outgoing>>,
}

impl Coordinator {
    /// A worker that is silent for `patience` is lost.
    pub fn start(
        cluster: Cluster,
        patience: Duration,
        observer: impl Observer + Send + Sync + 'static,
    ) -> (Self, Arrivals) {
        let (arrivals, arrived) = unbounded_channel();
        let office = Arc::new(Office {
            temporal: cluster.temporal.clone(),
            seal: cluster.seal.clone(),
            queue: cluster.queue.clone(),
            own_queue: format!("abn-run-{}", random_name()),
            patience,
            shifts: Mutex::default(),
            arrivals,
            observer: Box::new(observer),
            said: Mutex::default(),
        });
        for _ in 0..POLLERS {
            cluster.runtime.spawn(office.clone().poll());
        }
        let hiring = cluster.runtime.spawn(office.clone().hire());
        (Self { cluster, office, hiring }, arrived)
    }
}

impl Drop for Coordinator {
    fn drop(&mut self) {
        self.hiring.abort();
        let office = &self.office;
        let dismissed = async {
            let open: Vec<_> = office.shifts().extract_if(|_, it| it.taken.is_none()).collect();
            join_all(open.into_iter().map(|(workflow, _)| office.withdraw(workflow))).await;
            while !office.shifts().is_empty() {
                sleep(TICK / 5).await;
            }
        };
        self.cluster.runtime.block_on(async {
            if timeout(LINGER, dismissed).await.is_err() {
                let left = std::mem::take(&mut *office.shifts()).into_keys();
                let _ = timeout(LINGER, join_all(left.map(|it| office.withdraw(it)))).await;
            }
        });
    }
}

impl Office {
    fn shifts(&self) -> MutexGuard<'_, HashMap<String, Shift>> {
        self.shifts.lock().expect("nothing here panics")
    }

    fn say_once(&self, sentence: String) {
        let mut said = self.said.lock().expect("nothing here panics");
        if !said.contains(&sentence) {
            self.observer.note(&sentence);
            said.push(sentence);
        }
    }

    /// Temporal times a shift out too, but a server that has lost its state would never say so.
    async fn hire(self: Arc<Self>) {
        loop {
            let is_stale = |_: &String, shift: &mut Shift| shift.heard.elapsed() > self.patience;
            let stale: Vec<_> = self.shifts().extract_if(is_stale).map(|(it, _)| it).collect();
            for workflow in stale {
                let office = self.clone();
                tokio::spawn(async move { office.withdraw(workflow).await });
            }
            let open = self.shifts().values().filter(|shift| shift.taken.is_none()).count();
            join_all((open..OFFERS).map(|_| self.offer())).await;
            sleep(TICK).await;
        }
    }

    async fn offer(&self) {
        let workflow = format!("{SHIFT}-{}", random_name());
        self.shifts().insert(workflow.clone(), Shift { heard: Instant::now(), taken: None });
        let request = api::StartWorkflowExecution {
            namespace: self.temporal.namespace.clone(),
            workflow_id: workflow.clone(),
            workflow_type: api::named(SHIFT),
            task_queue: api::named(&self.own_queue),
            workflow_execution_timeout: api::span(LONGEST_SHIFT),
            identity: self.temporal.identity.clone(),
            request_id: workflow.clone(),
        };
        if let Err(status) = self.temporal.call::<()>("StartWorkflowExecution", request).await {
            self.shifts().remove(&workflow);
            self.say_once(format!(
                "Cannot offer work through Temporal, and will keep trying: {status}"
            ));
            sleep(PAUSE).await;
        }
    }

    async fn withdraw(&self, workflow: String) {
        let request = api::TerminateWorkflowExecution {
            namespace: self.temporal.namespace.clone(),
            workflow_execution: api::execution(&workflow),
            reason: "the shift is no longer needed".into(),
        };
        let _ = self.temporal.call::<()>("TerminateWorkflowExecution", request).await;
    }

    async fn poll(self: Arc<Self>) {
        loop {
            let polled = self.temporal.poll("PollWorkflowTaskQueue", &self.own_queue).await;
            match polled {
                Ok(api::WorkflowTask {
                    task_token,
                    workflow_execution: Some(it),
                    query,
                    previous_started_event_id,
                }) => {
                    let office = self.clone();
                    tokio::spawn(async move {
                        match query {
                            Some(query) => office.answer(task_token, &it.workflow_id, query).await,
                            None => {
                                office
                                    .decide(
                                        task_token,
                                        &it.workflow_id,
                                        previous_started_event_id == 0,
                                    )
                                    .await
                            }
                        }
                    });
                }
                Ok(_) => {}
                Err(status) => {
                    self.say_once(format!("Cannot poll Temporal, and will keep trying: {status}"));
                    sleep(PAUSE).await;
                }
            }
        }
    }

    /// The whole workflow: it schedules its activity, and ends when that has.
    async fn decide(&self, task_token: Vec<u8>, workflow: &str, is_new: bool) {
        let mut command = api::Command::default();
        if is_new {
            command.command_type = api::SCHEDULE_ACTIVITY_TASK;
            command.schedule_activity_task = Some(api::ScheduleActivityTask {
                activity_id: SHIFT.into(),
                activity_type: api::named(SHIFT),
                task_queue: api::named(&self.queue),
                schedule_to_start_timeout: api::span(self.patience),
                start_to_close_timeout: api::span(LONGEST_SHIFT),
                heartbeat_timeout: api::span(self.patience),
                // It is the attempts of a lost shift that are tried again, on any worker.
                retry_policy: Some(api::RetryPolicy { maximum_attempts: 1 }),
            });
        } else {
            command.command_type = api::COMPLETE_WORKFLOW_EXECUTION;
            command.complete_workflow_execution = Some(());
        }
        let namespace = self.temporal.namespace.clone();
        let request =
            api::RespondWorkflowTaskCompleted { task_token, commands: vec![command], namespace };
        let _ = self.temporal.call::<()>("RespondWorkflowTaskCompleted", request).await;
        if !is_new {
            self.shifts().remove(workflow);
        }
    }

    /// An answer opens only for the query that it is to, so an old one cannot be played again.
    async fn answer(&self, task_token: Vec<u8>, workflow: &str, query: api::WorkflowQuery) {
        let seal = self.seal.within(workflow.as_bytes());
        let sealed = match seal.open(api::data(query.query_args)) {
            Some((salt, packet)) => {
                let closed = || Packet { kind: Kind::Closed.into(), ..Packet::default() };
                let answer = self.exchange(workflow, packet).await.unwrap_or_else(closed);
                seal.within(&salt).close(&answer).1
            }
            None => {
                self.say_once(format!("A worker with another {VARIABLE} was turned away."));
                Vec::new()
            }
        };
        let request = api::RespondQueryTaskCompleted {
            task_token,
            completed_type: api::ANSWERED,
            query_result: api::payloads(sealed),
            namespace: self.temporal.namespace.clone(),
        };
        let _ = self.temporal.call::<()>("RespondQueryTaskCompleted", request).await;
    }

    /// `None` if the shift is over, or is another worker's.
    async fn exchange(&self, workflow: &str, packet: Packet) -> Option<Packet> {
        let outgoing = {
            let mut shifts = self.shifts();
            let shift = shifts.get_mut(workflow)?;
            let taken = shift.taken.get_or_insert_with(|| {
                let (Line { out, inbox }, other) = Line::pair();
                let _ = self.arrivals.send(other);
                let outgoing = Arc::new(Outgoing::new(inbox).into());
                Taken { session: packet.session.clone(), incoming: Incoming::new(out), outgoing }
            });
            if taken.session != packet.session {
                return None;
            }
            shift.heard = Instant::now();
            if packet.kind() == Kind::Push {
                taken.incoming.take(&packet);
                return Some(Packet { offset: taken.incoming.received, ..Packet::default() });
            }
            taken.outgoing.clone()
        };
        let news = async { outgoing.lock().await.after(packet.offset).await };
        timeout(HOLD, news).await.unwrap_or_else(|_| Some(Packet::default()))
    }
}
