//! Gets the trials of one draw, from the store where it has them.

use std::collections::HashMap;
use std::ops::Range;

use abn_core::{Key, Merge, Trial, Usd};
use abn_race::{Draw, Used};
use abn_store::Store;
use futures_util::future::join_all;
use tokio::sync::{Semaphore, oneshot};

use crate::halt::Lost;
use crate::job::{Job, Workshop};
use crate::pool::Use;
use crate::stock::{Shelf, Work};
use crate::{Error, Plan, Result, derive};

/// A cell, as a pool and one of its uses.
#[derive(Clone, Copy)]
pub(super) struct Entrant {
    pub pool: usize,
    pub place: usize,
}

impl Entrant {
    pub fn of(plan: &Plan, cell: usize) -> Result<Self> {
        let found = Self::all(plan).find(|entrant| entrant.cell(plan).cell == cell);
        let entrant = found.expect("every cell has a pool");
        let fault = match entrant.cell(plan) {
            own if own.is_starved() => "its agents cannot write a single token",
            own if own.merge == Merge::Any => "it is an upper bound, which nobody could deploy",
            _ => return Ok(entrant),
        };
        Err(Error::Race(format!(
            "`{}` cannot race: {fault}\nhelp: choose another cell",
            plan.cells[cell]
        )))
    }

    pub fn all(plan: &Plan) -> impl Iterator<Item = Self> {
        let pools = plan.pools.iter().enumerate();
        pools.flat_map(|(pool, own)| (0..own.uses.len()).map(move |place| Self { pool, place }))
    }

    pub fn cell(self, plan: &Plan) -> &Use {
        &plan.pools[self.pool].uses[self.place]
    }

    /// Its own, and that of its syntheses.
    pub fn pools(self, plan: &Plan) -> impl Iterator<Item = usize> {
        [self.pool].into_iter().chain(self.cell(plan).synthesis)
    }

    /// All that decides which attempts make its trials, and how.
    pub fn identity(self, plan: &Plan) -> Key {
        let (pool, cell) = (&plan.pools[self.pool], self.cell(plan));
        let verifier = (cell.merge == Merge::Best).then_some(plan.roster.verifier);
        Key::of(&(
            pool.key(None),
            pool.width,
            cell.reach,
            cell.agents,
            cell.limits,
            cell.merge,
            verifier,
        ))
    }

    pub fn full_run(self, plan: &Plan, tasks: usize) -> u64 {
        plan.pools[self.pool].repeats * tasks as u64
    }

    /// Its first trial that takes no sample before `sample`.
    fn first_from(self, plan: &Plan, sample: u64) -> u64 {
        let (width, cell) = (plan.pools[self.pool].width, self.cell(plan));
        (sample / width * cell.reach + cell.reach.min(sample % width)).div_ceil(cell.agents)
    }

    /// What one of its trials still needs: of its agents, and then of their synthesis.
    pub fn jobs(
        self,
        (plan, shelves, store): (&Plan, &[Shelf<'_>], &Store),
        task: usize,
        number: u64,
    ) -> abn_store::Result<[Vec<Job>; 2]> {
        let missing = |pool: usize, samples: Range<u64>| -> abn_store::Result<Vec<Job>> {
            let mut works = vec![Some(Work::Buy); (samples.end - samples.start) as usize];
            shelves[pool].walk(store, task, samples.clone(), |sample, found| {
                works[(sample - samples.start) as usize] = Work::left_of(&found);
                Ok(())
            })?;
            let job =
                |(sample, work): (u64, Option<Work>)| Some(Job { pool, task, sample, work: work? });
            Ok(samples.zip(works).filter_map(job).collect())
        };
        let (pool, cell) = (&plan.pools[self.pool], self.cell(plan));
        let mut agents = missing(self.pool, pool.samples(cell, number))?;
        agents.retain(|job| job.sample % pool.width < cell.reach);
        let synthesis = cell.synthesis.map(|pool| missing(pool, number..number + 1));
        Ok([agents, synthesis.transpose()?.unwrap_or_default()])
    }
}

/// By pool, the first sample of a task that no draw has seen. Cells that share a pool may share the
/// attempts of one draw, but an attempt that has been seen is no evidence in a later one.
type Unseen = HashMap<usize, u64>;

/// The draws of one task take turns, as each may use samples or leave them.
pub(super) struct Turns(HashMap<Key, oneshot::Receiver<Unseen>>);

pub(super) struct Turn {
    after: Option<oneshot::Receiver<Unseen>>,
    done: oneshot::Sender<Unseen>,
}

impl Turns {
    /// `skipped` has, for some tasks, how many samples of each entrant's pool are no evidence.
    pub fn new(plan: &Plan, entrants: &[Entrant], skipped: &[(usize, Vec<u64>)]) -> Self {
        let mut turns = Self(HashMap::new());
        for (task, samples) in skipped {
            let pools = entrants.iter().map(|entrant| entrant.pool);
            let unseen = pools.zip(samples.iter().copied()).collect();
            let _ = turns.take(plan.roster.inputs[*task]).done.send(unseen);
        }
        turns
    }

    pub fn take(&mut self, task: Key) -> Turn {
        let (done, next) = oneshot::channel();
        Turn { after: self.0.insert(task, next), done }
    }
}

pub(super) struct Runner<'a> {
    shop: &'a Workshop,
    entrants: &'a [Entrant],
    shelves: Vec<Shelf<'a>>,
    room: Semaphore,
}

impl<'a> Runner<'a> {
    pub fn new(shop: &'a Workshop, entrants: &'a [Entrant], concurrency: usize) -> Result<Self> {
        let shelves = Shelf::all(&shop.plan, &shop.road.store, shop.salt, false)?;
        Ok(Self { shop, entrants, shelves, room: Semaphore::new(concurrency) })
    }

    /// `None` if the run was halted first. With `logged` trials, it only marks their samples seen.
    pub async fn run(
        &self,
        draw: Draw,
        turn: Turn,
        logged: Option<&[Used]>,
    ) -> Option<(Draw, Vec<Used>)> {
        let plan = &*self.shop.plan;
        let mut unseen = match turn.after {
            Some(after) => after.await.ok()?,
            None => Unseen::new(),
        };
        let before = unseen.clone();
        let number = |entrant: Entrant| {
            entrant.first_from(plan, before.get(&entrant.pool).copied().unwrap_or(0))
        };
        let trials = match logged {
            Some(trials) => trials.to_vec(),
            None => self.trials(&draw, number).await.ok()?,
        };
        for entrant in trials.iter().map(|trial| self.entrants[trial.entrant]) {
            let end = plan.pools[entrant.pool].samples(entrant.cell(plan), number(entrant)).end;
            let next = unseen.entry(entrant.pool).or_default();
            *next = end.max(*next);
        }
        let _ = turn.done.send(unseen);
        Some((draw, trials))
    }

    async fn trials(
        &self,
        draw: &Draw,
        number: impl Fn(Entrant) -> u64,
    ) -> Result<Vec<Used>, Lost> {
        let trial = |entrant: usize| self.trial(entrant, draw.task, number(self.entrants[entrant]));
        let pool = |entrant: &usize| self.entrants[*entrant].pool;
        let mut openers: Vec<_> = draw.openers().collect();
        openers.sort_by_key(pool);
        // Those of one pool go one after another, or they would buy the same attempt.
        let groups = openers.chunk_by(|a, b| pool(a) == pool(b)).map(async |group| {
            let mut trials = Vec::new();
            for &entrant in group {
                trials.push(trial(entrant).await?);
            }
            Ok(trials)
        });
        let mut trials =
            join_all(groups).await.into_iter().collect::<Result<Vec<_>, Lost>>()?.concat();
        if let Some(entrant) = draw.follower(&Used::outcomes(&trials, self.entrants.len())) {
            trials.push(trial(entrant).await?);
        }
        Ok(trials)
    }

    async fn trial(&self, entrant: usize, task: usize, number: u64) -> Result<Used, Lost> {
        let (plan, road, own) = (&*self.shop.plan, &self.shop.road, self.entrants[entrant]);
        let stages = road.halt.check(own.jobs((plan, &self.shelves, &road.store), task, number))?;
        let purchases = stages[0].iter().filter(|job| job.work.is_purchase()).count();
        for jobs in stages.iter().filter(|jobs| !jobs.is_empty()) {
            let done = join_all(jobs.iter().map(async |&job| {
                let _room = road.halt.unless(self.room.acquire()).await?;
                Box::pin(self.shop.work(job)).await
            }));
            if done.await.iter().any(|result| matches!(result, Err(Lost::Halted))) {
                return Err(Lost::Halted);
            }
            road.flush().await?;
        }
        let derived =
            derive::trial(plan, &road.store, &self.shelves, (own.pool, own.place), task, number);
        // An error that came with the halt, as when a provider is down, is left for the next sitting.
        match road.halt.check(derived)?.unwrap_or_default() {
            Trial { score: None, .. } if road.halt.reason().is_some() => Err(Lost::Halted),
            Trial { score, cost, .. } => {
                let bought = purchases as f64 / own.cell(plan).agents as f64;
                Ok(Used { entrant, score, usd: cost.usd.map(Usd::dollars), bought })
            }
        }
    }
}
