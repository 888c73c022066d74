//! The work on one sample: make the attempt if need be, then grade it.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use abn_core::{Attempt, Ending, Event, Key, Limits, Marks, Request, mix};
use abn_store::{Lot, Slot};
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, Notify};

use crate::endpoint::Endpoint;
use crate::grading::Evidence;
use crate::halt::Lost;
use crate::recorder::{Recorder, Scene, Stopped};
use crate::road::Road;
use crate::stock::Work;
use crate::team::Answers;
use crate::world::World;
use crate::{Inputs, Plan, agent, course, team};

/// A sandbox or a grader that breaks is tried this often in one run. Calls are not paid for twice.
const TRIES: usize = 2;

/// What all the jobs of a run share.
pub(crate) struct Workshop {
    pub plan: Arc<Plan>,
    pub inputs: Arc<Inputs>,
    pub road: Rc<Road>,
    pub salt: Option<Key>,
    /// By account, the models that this run may need.
    pub endpoints: BTreeMap<String, Rc<Endpoint>>,
    /// One for each pool of the plan.
    pub benches: Vec<Bench>,
    /// Who is waiting for which aside.
    pub asking: RefCell<HashMap<Slot, Arc<Mutex<()>>>>,
    /// How many jobs are under way, by pool, task and repeat, where a synthesis will need them.
    busy: RefCell<HashMap<(usize, usize, u64), u64>>,
    job_done: Notify,
}

/// What it takes to add to one pool.
pub(crate) struct Bench {
    pub seed: u64,
    /// For each tier, the lot that new attempts go to.
    pub lots: Vec<Lot>,
    /// The lots that were there before this run, and so may hold unfinished attempts.
    pub earlier: Vec<Lot>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Job {
    pub pool: usize,
    pub task: usize,
    pub sample: u64,
    pub work: Work,
}

/// What a job needs from the store, so that it can be carried out on another machine.
#[derive(Serialize, Deserialize)]
pub(crate) enum Start {
    Buy(Purchase),
    Grade(Slot, Box<Attempt>, Vec<Event>),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Purchase {
    pub slot: Slot,
    limits: Limits,
    /// What was bought of it before.
    pub earlier: Vec<Event>,
    /// For a synthesis.
    answers: Option<Answers>,
}

impl Start {
    pub fn slot(&self) -> Slot {
        let (Self::Buy(Purchase { slot, .. }) | Self::Grade(slot, ..)) = self;
        *slot
    }
}

impl Workshop {
    pub fn new(
        (plan, inputs): (Arc<Plan>, Arc<Inputs>),
        road: Rc<Road>,
        salt: Option<Key>,
        endpoints: BTreeMap<String, Rc<Endpoint>>,
        benches: Vec<Bench>,
    ) -> Self {
        let (asking, busy, job_done) = Default::default();
        Self { plan, inputs, road, salt, endpoints, benches, asking, busy, job_done }
    }

    pub async fn work(&self, job: Job) -> Result<(), Lost> {
        self.as_member(job, async || self.carry_out(job, self.start(job).await?).await).await
    }

    /// Does `work` for `job`, and holds back any synthesis that needs it until then.
    pub async fn as_member(
        &self,
        job: Job,
        work: impl AsyncFnOnce() -> Result<(), Lost>,
    ) -> Result<(), Lost> {
        let pool = &self.plan.pools[job.pool];
        let team = pool.uses.iter().any(|cell| cell.synthesis.is_some()).then_some((
            job.pool,
            job.task,
            job.sample / pool.width,
        ));
        team.inspect(|team| *self.busy.borrow_mut().entry(*team).or_default() += 1);
        let result = work().await;
        if let Some(team) = team {
            let mut busy = self.busy.borrow_mut();
            busy.entry(team).and_modify(|jobs| *jobs -= 1);
            busy.retain(|_, jobs| *jobs > 0);
            self.job_done.notify_waiters();
        }
        result
    }

    /// Waits for the jobs that were handed out for one repeat of a task.
    pub async fn wait_for(&self, pool: usize, task: usize, repeat: u64) {
        while self.busy.borrow().contains_key(&(pool, task, repeat)) {
            self.job_done.notified().await;
        }
    }

    pub async fn start(&self, job: Job) -> Result<Start, Lost> {
        let Road { halt, store, .. } = &*self.road;
        if let Work::Grade(lot) | Work::GradeAgain(lot) = job.work {
            let slot = self.slot(job, lot);
            let attempt = halt.check(store.attempt(slot))?.into();
            return Ok(Start::Grade(slot, attempt, halt.check(store.events(slot))?));
        }
        let (slot, limits, earlier) = self.place(job)?;
        let mut answers = None;
        if self.plan.pools[job.pool].members.is_some() {
            let found = Box::pin(team::answers(self, job)).await;
            answers = Some(found.map_err(|lost| self.lose(job, slot, lost))?);
        }
        Ok(Start::Buy(Purchase { slot, limits, earlier, answers }))
    }

    pub async fn carry_out(&self, job: Job, start: Start) -> Result<(), Lost> {
        match start {
            Start::Buy(purchase) => self.buy(job, purchase).await,
            Start::Grade(slot, attempt, events) => {
                let marks = self.mark(job, &attempt, Event::since_restart(&events), None);
                self.put_marks(job, slot, Box::pin(marks).await)
            }
        }
    }

    async fn buy(&self, job: Job, purchase: Purchase) -> Result<(), Lost> {
        let (pool, row) = (&self.plan.pools[job.pool], &self.inputs.rows[job.task]);
        let Purchase { slot, limits, earlier, answers } = purchase;
        let scene = Scene {
            shop: self,
            pool,
            harness: &self.plan.experiment.systems[&pool.system].harness,
            row,
            slot,
            limits: Limits {
                time: limits.time.into_iter().chain(row.setting().time_limit).min(),
                ..limits
            },
            seed: mix(self.benches[job.pool].seed ^ slot.task.short(), job.sample),
        };
        let mut recorder = Recorder::new(scene, earlier);
        let mut world = None;
        let ending = match self.attempt(answers, &mut recorder, &mut world).await {
            Ok(()) => Ending::Finished,
            Err(Stopped::Ended(ending)) => ending,
            Err(Stopped::Lost(lost)) => return Err(self.lose(job, slot, lost)),
        };
        let Recorder { attempt, events, .. } = recorder;
        let attempt = Attempt { ending, ..attempt };

        let in_place = world.filter(|_| self.inputs.graders.works_in_place(row));
        if in_place.is_none() {
            self.road.put_attempt(slot, &attempt);
        }
        let marks = self.mark(job, &attempt, &events, in_place.as_deref()).await;
        match (in_place, marks) {
            (None, marks) => self.put_marks(job, slot, marks),
            // Its sandbox is needed to grade it, so the next run must play it back from the start.
            (Some(_), Err(lost)) => Err(self.lose(job, slot, lost)),
            (Some(world), Ok(marks)) => {
                self.put_marks(job, slot, Ok(marks))?;
                let verdicts = world.verdicts.take().into_iter().collect();
                self.road.put_attempt(slot, &Attempt { verdicts, ..attempt });
                Ok(())
            }
        }
    }

    pub async fn attempt(
        &self,
        answers: Option<Answers>,
        recorder: &mut Recorder<'_>,
        world: &mut Option<Box<World>>,
    ) -> Result<(), Stopped> {
        let Scene { pool, harness, row, .. } = recorder.scene;
        if let Some(answers) = answers {
            return Box::pin(team::synthesise(recorder, answers)).await;
        }
        let brief = match pool.identity.team {
            Some(_) => Some(Box::pin(team::brief(recorder)).await?),
            None => None,
        };
        let request = agent::opening(harness, &pool.identity, &row.input, brief.as_deref());
        if harness.needs_sandbox() {
            Box::pin(self.attempt_in_sandbox(recorder, request, brief.as_deref(), world)).await
        } else {
            agent::work(recorder, request, None).await
        }
    }

    async fn attempt_in_sandbox(
        &self,
        recorder: &mut Recorder<'_>,
        request: Request,
        brief: Option<&str>,
        world: &mut Option<Box<World>>,
    ) -> Result<(), Stopped> {
        let Scene { pool, harness, row, .. } = recorder.scene;
        let (kit, mut files) = (&self.inputs.kits[&pool.system], row.setting().files.clone());
        files.insert_all("", &kit.files).map_err(|clash| Lost::Error(clash.to_string()))?;
        let start = async || self.inputs.sandboxes.start(row, &harness.sandbox, &files).await;
        let world = &**world.insert(Box::new(World::new(retried(start).await?)));
        let ready = course::run_setup(row.setting().setup.as_deref(), &world.sandbox);
        self.road.halt.unless(ready).await??.map_err(Lost::Error)?;
        recorder.attempt.first_state = Some(world.keep_first(&self.road).await?);

        let worked = match &row.setting().course {
            Some(course) => Box::pin(course::work(recorder, course, brief, world)).await,
            None => agent::work(recorder, request, Some(world)).await,
        };
        match worked {
            Err(Stopped::Lost(_)) => return worked,
            // Its last tool call left a folder that could not be kept.
            Err(Stopped::Ended(Ending::OutOfSpace)) if !harness.is_outside() => return worked,
            _ => {}
        }
        // What still runs could tear the snapshot, but graders that work in place may need it.
        if !self.inputs.graders.works_in_place(row) {
            world.sandbox.stop_processes().await.map_err(Lost::from)?;
        }
        recorder.attempt.last_state = world.keep(&self.road).await?;
        worked?;
        Ok(recorder.scene.check_kept(recorder.attempt.last_state)?)
    }

    /// Grades the attempt as it ended and, where graders look at its work, at each cell's cut.
    async fn mark(
        &self,
        job: Job,
        attempt: &Attempt,
        events: &[Event],
        world: Option<&World>,
    ) -> Result<Marks, Lost> {
        if attempt.ending == Ending::Diverged {
            return Ok(Marks::default());
        }
        let (pool, row, graders) =
            (&self.plan.pools[job.pool], &self.inputs.rows[job.task], &self.inputs.graders);
        let grade = async |evidence: &Evidence<'_>| {
            retried(async || graders.grade(self, row, evidence, pool.is_verified).await).await
        };
        // An endpoint has no sandbox, but what it did before it broke off still counts.
        let has_work = attempt.first_state.is_some() || !attempt.tools.is_empty();
        let reads_work = has_work && graders.reads_work(row);
        let answer = (attempt.ending == Ending::Finished && !events.is_empty())
            .then(|| Event::answer(events));
        let whole = Evidence {
            answer,
            events,
            is_outside: self.plan.experiment.systems[&pool.system].harness.is_outside(),
            state: attempt.final_state(),
            first_state: attempt.first_state,
            world,
            verdicts: &attempt.verdicts,
        };

        let mut marks = Marks::default();
        // An earlier state must not stand in for one that was too large to keep.
        let is_gone = reads_work && attempt.last_state.is_none() && graders.reads_snapshot(row);
        if (answer.is_some() || reads_work) && !is_gone {
            marks.whole = Some(grade(&whole).await?);
        }
        for cell in pool.uses.iter().filter(|_| reads_work) {
            let cut = cell.cut(attempt, self.plan.prices.get(&pool.system));
            if cut.is_short && marks.at(cut.stage).is_none() {
                let evidence = Evidence {
                    answer: None,
                    events: cut.stage.of(events),
                    state: cut.stage.state,
                    world: None,
                    ..whole
                };
                marks.cuts.push((cut.stage, grade(&evidence).await?));
            }
        }
        Ok(marks)
    }

    /// Records an error in the attempt's place, unless the run is just stopping.
    pub fn lose(&self, job: Job, slot: Slot, lost: Lost) -> Lost {
        if let Lost::Error(cause) = &lost {
            let endpoint = &self.endpoints[&self.plan.pools[job.pool].system];
            // Attempts that failed before are not counted, or they could block all the others.
            if job.work == Work::Buy && endpoint.note_lost_attempt(slot.task) {
                self.road
                    .give_up_on(endpoint, format!("attempt after attempt is failing: {cause}"));
            }
            self.road.put_attempt(
                slot,
                &Attempt {
                    ending: Ending::Error,
                    error: Some(cause.clone()),
                    ..Attempt::default()
                },
            );
        }
        lost
    }

    pub fn put_marks(&self, job: Job, slot: Slot, marks: Result<Marks, Lost>) -> Result<(), Lost> {
        let (marks, result) = match marks {
            Ok(marks) => (marks, Ok(())),
            Err(Lost::Error(cause)) => {
                (Marks { error: Some(cause.clone()), ..Marks::default() }, Err(Lost::Error(cause)))
            }
            Err(Lost::Halted) => return Err(Lost::Halted),
        };
        let rubric = self.plan.pools[job.pool].rubric(&self.plan, job.task);
        self.road.put_marks(slot, rubric, marks);
        result
    }

    /// Where the attempt goes: where an earlier run had begun it, or else in its tier's lot.
    fn place(&self, job: Job) -> Result<(Slot, Limits, Vec<Event>), Lost> {
        let (pool, bench) = (&self.plan.pools[job.pool], &self.benches[job.pool]);
        let tier = pool.tier_of(job.sample);
        let own = bench.lots[tier];
        let mut place = (self.slot(job, own.id), own.limits, Vec::new());
        for lot in bench.earlier.iter().filter(|lot| lot.serves(pool.tiers[tier].limits)) {
            let slot = self.slot(job, lot.id);
            let events = self.road.halt.check(self.road.store.events(slot))?;
            if events.iter().any(|event| event.reply().is_some()) {
                return Ok((slot, lot.limits, events));
            } else if lot.id == own.id {
                place.2 = events;
            }
        }
        Ok(place)
    }

    fn slot(&self, job: Job, lot: i64) -> Slot {
        Slot { lot, task: self.plan.roster.inputs[job.task], sample: job.sample }
    }
}

async fn retried<T>(work: impl AsyncFn() -> Result<T, Lost>) -> Result<T, Lost> {
    for _ in 1..TRIES {
        match work().await {
            Err(Lost::Error(_)) => {}
            done => return done,
        }
    }
    work().await
}
