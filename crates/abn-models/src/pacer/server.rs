//! A simulated provider, and a runner that retries against it, on tokio's paused clock.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use abn_core::Reply;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::{Pacer, SECOND, backoff};
use crate::{Exchange, Failure, FailureKind, Quota, Window};

/// The server's bucket of requests, or of tokens if a request costs more than 1.
#[derive(Clone, Copy)]
pub struct Limit {
    /// What the headers call the limit, if there are any.
    pub stated: Option<u64>,
    pub capacity: f64,
    pub per_second: f64,
    pub level: f64,
    /// Refills all at once, each time that a whole bucket is due.
    pub is_fixed_window: bool,
}

#[derive(Clone, Copy)]
pub struct Scene {
    pub items: u64,
    pub concurrency: usize,
    pub tokens: u64,
    pub latency: Duration,
    /// Latency varies by this share, either way.
    pub spread: f64,
    pub limit: Option<Limit>,
    pub most_concurrent: usize,
    pub fault_rate: f64,
    /// Every request is refused for this long at the start.
    pub outage: Duration,
    /// The limit of requests a minute that the user gives.
    pub given: Option<u64>,
    pub is_paced: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Outcome {
    pub seconds: f64,
    pub requests: u64,
    pub refused: u64,
}

impl Outcome {
    pub fn refused_share(&self) -> f64 {
        self.refused as f64 / self.requests as f64
    }
}

struct Server {
    scene: Scene,
    start: Instant,
    refilled: f64,
    in_flight: usize,
    outcome: Outcome,
}

pub fn failed(kind: FailureKind, retry_after: Option<Duration>) -> Result<Reply, Failure> {
    Err(Failure { retry_after, ..Failure::new(kind, "simulated") })
}

impl Server {
    fn receive(&mut self, draw: f64) -> Exchange {
        let Scene { tokens, fault_rate, most_concurrent, .. } = self.scene;
        let is_out = self.start.elapsed() < self.scene.outage;
        let mut result = if is_out || draw < fault_rate / 3.0 || self.in_flight >= most_concurrent {
            failed(FailureKind::Throttled, Some(SECOND))
        } else if draw < fault_rate {
            failed(FailureKind::Transient, None)
        } else {
            Ok(Reply::default())
        };
        let mut window = None;
        if let Some(limit) = &mut self.scene.limit {
            let earned = self.start.elapsed().as_secs_f64() * limit.per_second;
            let due = match limit.is_fixed_window {
                true => (earned / limit.capacity).floor() * limit.capacity,
                false => earned,
            };
            limit.level = (limit.level + due - self.refilled).min(limit.capacity);
            self.refilled = due;
            let time_to_gain = |amount: f64| match limit.is_fixed_window {
                true => (due + limit.capacity - earned) / limit.per_second,
                false => amount / limit.per_second,
            };
            if result.is_ok() && limit.level < tokens as f64 {
                let wait = time_to_gain(tokens as f64 - limit.level).ceil();
                result = failed(FailureKind::Throttled, Some(SECOND.mul_f64(wait)));
            } else if result.is_ok() {
                limit.level -= tokens as f64;
            }
            window = limit.stated.map(|stated| Window {
                limit: Some(stated),
                remaining: Some(limit.level as u64),
                reset: Some(Duration::from_millis(
                    (1e3 * time_to_gain(limit.capacity - limit.level)) as u64,
                )),
            });
        }
        self.in_flight += usize::from(result.is_ok());
        self.outcome.requests += 1;
        self.outcome.refused +=
            u64::from(matches!(&result, Err(f) if f.kind == FailureKind::Throttled));
        let quota = Quota {
            requests: window.filter(|_| tokens == 1),
            tokens: window.filter(|_| tokens > 1),
        };
        Exchange { result, quota }
    }
}

pub async fn simulate(scene: Scene, seed: u64) -> Outcome {
    let start = Instant::now();
    let server = Server { scene, start, refilled: 0.0, in_flight: 0, outcome: Outcome::default() };
    let pacer = Pacer::new(scene.concurrency, scene.given, None);
    let shared = Arc::new((Mutex::new(server), pacer, Semaphore::new(scene.concurrency)));
    let mut items = JoinSet::new();
    for item in 0..scene.items {
        let shared = shared.clone();
        items.spawn(async move {
            let (server, pacer, workers) = &*shared;
            let _worker = workers.acquire().await;
            for retry in 0.. {
                let hash = |purpose: u8| {
                    BuildHasherDefault::<DefaultHasher>::new()
                        .hash_one((seed, item, retry, purpose))
                };
                let draw = |purpose| hash(purpose) as f64 / u64::MAX as f64;
                let permit = pacer.admit(scene.tokens).await;
                // The disk commit and the way there, which reorder requests.
                sleep(Duration::from_millis(1 + hash(0) % 3)).await;
                let exchange = server.lock().unwrap().receive(draw(1));
                if exchange.result.is_ok() {
                    sleep(scene.latency.mul_f64(1.0 + scene.spread * (2.0 * draw(2) - 1.0))).await;
                    server.lock().unwrap().in_flight -= 1;
                }
                sleep(Duration::from_millis(1)).await;
                if scene.is_paced {
                    permit.finish(&exchange);
                } else {
                    drop(permit);
                }
                match exchange.result {
                    Ok(_) => break,
                    Err(failure) => sleep(backoff(retry, failure.retry_after, hash(3))).await,
                }
            }
        });
    }
    items.join_all().await;
    let outcome = shared.0.lock().unwrap().outcome;
    Outcome { seconds: start.elapsed().as_secs_f64(), ..outcome }
}
