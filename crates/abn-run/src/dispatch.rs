//! Hands out jobs in the order of work, so that a run stopped at any point is a fair sample.

use std::rc::Rc;
use std::time::Duration;

use abn_core::Usd;
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior, interval_at};

use crate::halt::Lost;
use crate::job::{Job, Workshop};
use crate::remote::Crew;
use crate::stock::Stock;
use crate::{Observer, Plan};

/// Attempts that wait for a batch hold no connection, only a little memory.
const MOST_IN_BATCHES: usize = 100_000;
const TICK: Duration = Duration::from_millis(100);

#[derive(Clone, Debug, Default)]
pub struct Progress {
    pub done: u64,
    pub errors: u64,
    pub total: u64,
    /// By the whole experiment, unconfirmed spend included.
    pub spent: Usd,
    /// Why calls are being held back, if they are.
    pub waiting: Option<String>,
}

/// Repeat by repeat and task by task, all pools together.
pub(crate) fn jobs<'a>(plan: &'a Plan, stocks: &'a [Stock]) -> impl Iterator<Item = Job> + 'a {
    let units =
        (0..plan.repeats()).flat_map(|repeat| plan.order.iter().map(move |&task| (repeat, task)));
    units.flat_map(move |(repeat, task)| {
        plan.pools.iter().zip(stocks).enumerate().flat_map(move |(place, (pool, stock))| {
            let (start, end) = (repeat * pool.width, (repeat + 1) * pool.width);
            let gaps = &stock.gaps[task];
            let from_start = &gaps[gaps.partition_point(|gap| gap.samples.end <= start)..];
            from_start.iter().take_while(move |gap| gap.samples.start < end).flat_map(move |gap| {
                let samples = gap.samples.start.max(start)..gap.samples.end.min(end);
                samples.map(move |sample| Job { pool: place, task, sample, work: gap.work })
            })
        })
    })
}

/// Returns when all jobs are done or, after a halt, when all that were under way are.
pub(crate) async fn dispatch(
    workshop: &Rc<Workshop>,
    crew: Option<&Rc<Crew>>,
    jobs: impl Iterator<Item = Job>,
    total: u64,
    concurrency: usize,
    observer: &dyn Observer,
) {
    let mut jobs = jobs.peekable();
    let (mut running, mut progress) = (JoinSet::new(), Progress { total, ..Progress::default() });
    // Of live jobs and of batched ones.
    let mut room = [concurrency, MOST_IN_BATCHES];
    let lane = |job: &Job| {
        let system = &workshop.plan.pools[job.pool].system;
        usize::from(job.work.is_purchase() && workshop.plan.experiment.systems[system].model.batch)
    };
    let mut ticks = interval_at(Instant::now() + TICK, TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    let mut abandoned = std::pin::pin!(workshop.road.halt.abandoned.notified());
    loop {
        while let Some(job) =
            jobs.next_if(|job| room[lane(job)] > 0 && workshop.road.halt.reason().is_none())
        {
            let (workshop, lane) = (workshop.clone(), lane(&job));
            room[lane] -= 1;
            match crew.cloned() {
                None => running.spawn_local(async move { (lane, workshop.work(job).await) }),
                Some(crew) => running.spawn_local(async move {
                    (lane, workshop.as_member(job, async || crew.work(job).await).await)
                }),
            };
        }
        tokio::select! {
            biased;
            _ = ticks.tick() => {
                progress.spent = workshop.road.ledger.spent();
                progress.waiting = waiting(workshop).or_else(|| crew?.waiting());
                observer.progress(&progress);
            }
            () = &mut abandoned => return running.shutdown().await,
            ended = running.join_next() => {
                let Some(ended) = ended else { return };
                let (lane, result) = ended.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
                room[lane] += 1;
                progress.done += u64::from(!matches!(result, Err(Lost::Halted)));
                progress.errors += u64::from(matches!(result, Err(Lost::Error(_))));
            }
        }
    }
}

pub(crate) fn waiting(workshop: &Workshop) -> Option<String> {
    let road = &workshop.road;
    let counted = |count: u64, what: &str| (count > 0).then(|| format!("{what} ({count})"));
    let mut endpoints = workshop.endpoints.values();
    (road.halt.reason().map(|_| "calls in flight, before stopping".to_owned()))
        .or_else(|| counted(road.batches.out.get(), "calls in the provider's batch queue"))
        .or_else(|| endpoints.find_map(|endpoint| endpoint.pacer.waiting()))
        .or_else(|| road.ledger.is_holding_calls_back().then(|| "room under the cap".to_owned()))
        .or_else(|| {
            let calls = counted(road.backing_off.get().into(), "calls to retry")?;
            Some(format!("{calls} after {}", road.last_failure.borrow()))
        })
}
