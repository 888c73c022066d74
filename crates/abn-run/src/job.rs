//! The work on one sample: make the attempt if need be, then grade it.

use std::rc::Rc;
use std::sync::Arc;

use abn_core::{Attempt, Ending, Event, Limits, mix};
use abn_store::{Lot, Slot};

use crate::endpoint::Endpoint;
use crate::halt::Lost;
use crate::recorder::Recorder;
use crate::road::Road;
use crate::stock::Work;
use crate::{Inputs, Plan, agent, grading};

/// What all the jobs of a run share.
pub(crate) struct Workshop {
    pub plan: Arc<Plan>,
    pub inputs: Arc<Inputs>,
    pub road: Rc<Road>,
    /// One for each pool of the plan.
    pub benches: Vec<Bench>,
}

/// What it takes to add to one pool.
pub(crate) struct Bench {
    pub seed: u64,
    /// Absent where the pool is complete.
    pub endpoint: Option<Rc<Endpoint>>,
    /// For each tier, the lot that new attempts go to.
    pub lots: Vec<Lot>,
    /// The lots that were there before this run, and so may hold unfinished attempts.
    pub earlier: Vec<Lot>,
}

#[derive(Clone, Copy)]
pub(crate) struct Job {
    pub pool: usize,
    pub task: usize,
    pub sample: u64,
    pub work: Work,
}

impl Workshop {
    pub async fn work(&self, job: Job) -> Result<(), Lost> {
        let (slot, ending, reply) = match job.work {
            Work::Buy | Work::BuyAgain => self.buy(job).await?,
            Work::Grade(lot) | Work::GradeAgain(lot) => self.recall(self.slot(job, lot))?,
        };
        let (marks, rubric) = (
            grading::mark(
                &self.inputs,
                &self.plan.roster.tasks[job.task],
                ending,
                &reply,
            ),
            self.plan.roster.rubrics[job.task],
        );
        self.road
            .writer
            .send(move |store| store.put_marks(slot, rubric, &marks));
        Ok(())
    }

    async fn buy(&self, job: Job) -> Result<(Slot, Ending, String), Lost> {
        let (pool, bench) = (&self.plan.pools[job.pool], &self.benches[job.pool]);
        let endpoint = bench
            .endpoint
            .as_ref()
            .expect("a pool with gaps has an endpoint");
        let (slot, limits, earlier) = self.place(job)?;
        let harness = &self.plan.experiment.systems[&pool.system].harness;
        let mut request = agent::first_request(
            harness,
            &pool.identity,
            &self.inputs.messages[job.task],
            limits,
        );
        request.seed = mix(bench.seed ^ slot.task.short(), job.sample);

        let mut recorder = Recorder::new(&self.road, slot, earlier);
        let reply = recorder.call(endpoint, &request).await;
        let ending = match &reply {
            Ok(reply) => Ending::from(reply.stop),
            Err(Lost::Halted) => return Err(Lost::Halted),
            Err(Lost::Error(cause)) => {
                // Attempts that failed before are not counted, or they could block all the others.
                if job.work == Work::Buy && endpoint.note_lost_attempt(slot.task) {
                    self.road
                        .give_up_on(endpoint, format!("call after call is failing: {cause}"));
                }
                Ending::Error
            }
        };
        let attempt = Attempt {
            ending,
            ..recorder.attempt
        };
        self.road
            .writer
            .send(move |store| store.put_attempt(slot, &attempt));
        Ok((slot, ending, reply?.text))
    }

    /// Where the attempt goes: where an earlier run had begun it, or else in its tier's lot.
    fn place(&self, job: Job) -> Result<(Slot, Limits, Vec<Event>), Lost> {
        let (pool, bench) = (&self.plan.pools[job.pool], &self.benches[job.pool]);
        let tier = pool.tier_of(job.sample);
        for lot in bench
            .earlier
            .iter()
            .filter(|lot| lot.serves(pool.tiers[tier].limits))
        {
            let slot = self.slot(job, lot.id);
            let events = self.road.halt.check(self.road.store.events(slot))?;
            if events.iter().any(|event| matches!(event, Event::Reply(_))) {
                return Ok((slot, lot.limits, events));
            }
        }
        Ok((
            self.slot(job, bench.lots[tier].id),
            bench.lots[tier].limits,
            Vec::new(),
        ))
    }

    fn recall(&self, slot: Slot) -> Result<(Slot, Ending, String), Lost> {
        let events = self.road.halt.check(self.road.store.events(slot))?;
        let reply = events.into_iter().rev().find_map(|event| match event {
            Event::Reply(reply) => Some(reply),
            Event::Failure(_) => None,
        });
        let reply = reply.unwrap_or_default();
        Ok((slot, reply.stop.into(), reply.text))
    }

    fn slot(&self, job: Job, lot: i64) -> Slot {
        Slot {
            lot,
            task: self.plan.roster.inputs[job.task],
            sample: job.sample,
        }
    }
}
