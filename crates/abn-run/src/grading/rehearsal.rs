//! Tries an experiment's graders on known work, and puts an audit's questions to a judge.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use abn_core::{Check, Event, Files, Grade, Grader, Harness, Key, Solution, TaskRow, Time};
use abn_grade::{Opinion, Question};
use abn_sandbox::{Command, FromHost};
use abn_store::{Slot, Store};
use futures_util::{StreamExt, stream};

use super::judge::ask;
use super::{Evidence, own_graders};
use crate::halt::Lost;
use crate::job::Workshop;
use crate::run::{Claim, Needs};
use crate::stock::Shelf;
use crate::world::World;
use crate::{Halt, Inputs, Observer, Options, Plan, Result, course};

/// What an agent that did nothing might say.
const IDLE_REPLY: &str = "Finished.";
/// For a solution's script, where its task sets no limit.
const SOLUTION_TIME: Duration = Duration::from_secs(3600);

pub struct Rehearsal<'a> {
    plan: &'a Arc<Plan>,
    inputs: &'a Arc<Inputs>,
    /// How often to grade the same work, where a command could make that differ.
    pub repeats: usize,
    /// By task, whether to try it.
    pub is_wanted: Vec<bool>,
    /// By task, an attempt to grade again if there is no solution, and whether it passed.
    pub stored: HashMap<usize, (Slot, bool)>,
    /// One of the experiment's judges, and what to ask it. Without this, no model is called.
    pub judge: Option<(&'a str, &'a [Question])>,
}

/// What one task's graders made of known work.
#[derive(Default)]
pub struct Rehearsed {
    /// Each try of the reference solution. An `Err` says why it failed.
    pub reference: Vec<Result<(), String>>,
    pub nothing_passes: Option<bool>,
    /// Whether the stored attempt passed: at first, and then each time.
    pub regraded: Vec<bool>,
    /// Why they could not be tried.
    pub untried: Option<String>,
}

impl Plan {
    /// The task's own, or else those of its file or the experiment.
    pub fn graders_of<'a>(&'a self, row: &'a TaskRow) -> &'a [Grader] {
        let of_file = || self.experiment.graders_of(&self.experiment.tasks[row.task.file]);
        own_graders(row).map_or_else(of_file, |(_, own)| own)
    }
}

impl Inputs {
    /// One that tries no task and asks nothing, until its fields say otherwise.
    pub fn rehearsal<'a>(self: &'a Arc<Self>, plan: &'a Arc<Plan>) -> Rehearsal<'a> {
        let (is_wanted, stored) = (vec![false; self.rows.len()], HashMap::new());
        Rehearsal { plan, inputs: self, repeats: 1, is_wanted, stored, judge: None }
    }

    /// In the order of the roster.
    pub fn rows(&self) -> &[TaskRow] {
        &self.rows
    }

    /// What each harness brings to its sandbox.
    pub fn kit_files(&self) -> impl Iterator<Item = &Files> {
        self.kits.values().map(|kit| &kit.files)
    }

    /// The files of `command` graders, by the path that names them.
    pub fn grader_files(&self, plan: &Plan) -> HashMap<PathBuf, Files> {
        let mut all = HashMap::new();
        for grader in self.rows.iter().flat_map(|row| plan.graders_of(row)) {
            let Check::Command { files, .. } = &grader.check else { continue };
            for path in files {
                // The graders have already read them.
                let read = || Files::from_host(&self.folder.join(path)).unwrap_or_default();
                all.entry(path.clone()).or_insert_with(read);
            }
        }
        all
    }
}

impl Rehearsal<'_> {
    /// Returns a result for each task, and for each question that was put, the judge's opinion or
    /// why it gave none.
    pub async fn run(
        &self,
        store: Store,
        options: &Options,
        halt: &Arc<Halt>,
        observer: &dyn Observer,
    ) -> Result<(Vec<Rehearsed>, Vec<Option<Result<Opinion, String>>>)> {
        let Self { plan, inputs, .. } = *self;
        let (mut all, mut staged) = (Vec::new(), Vec::new());
        for (task, row) in inputs.rows.iter().enumerate() {
            let graders = plan.graders_of(row);
            let is_paid = graders.iter().any(|it| matches!(it.check, Check::Judge { .. }));
            all.push(Rehearsed::default());
            if !self.is_wanted[task] {
                continue;
            } else if graders.iter().all(|grader| grader.check.is_of_answer()) {
                let answer = solution(row).and_then(|solution| solution.answer.as_deref());
                let grade = |reply| inputs.graders.scheme(row).rubric.grade(&row.task, reply);
                all[task].reference.extend(answer.map(|it| verdict(&grade(it), graders, true)));
                all[task].nothing_passes = Some(grade(IDLE_REPLY).passed);
            } else if is_paid && self.judge.is_none() {
                all[task].untried = Some("they ask a judge, which is paid only with --read".into());
            } else {
                staged.push(task);
            }
        }
        if staged.is_empty() && self.judge.is_none() {
            return Ok((all, Vec::new()));
        }

        // Unless a judge is paid, nothing of this belongs in the experiment's history.
        let scratch = tempfile::tempdir().map_err(abn_store::Error::from)?;
        let (store, kept) = match self.judge {
            Some(_) => (store, None),
            None => (Store::create(scratch.path())?, Some(store)),
        };
        let claim = Claim::take(plan, &store, false, observer)?;
        let shelves = Shelf::all(plan, &store, claim.salt, false)?;
        let needs = Needs { buys: vec![false; shelves.len()], grades: self.judge.is_some() };
        let (_, shop) =
            claim.open(inputs, store, (&shelves, &needs), options, halt, observer).await?;

        let (judge, questions) = self.judge.unwrap_or_default();
        let asked = stream::iter(questions).map(|question| ask(&shop, judge, question, "audit"));
        let asked = asked.map(|heard| async {
            match heard.await {
                Ok((opinion, _)) => Some(Ok(opinion)),
                Err(Lost::Error(cause)) => Some(Err(cause)),
                Err(Lost::Halted) => None,
            }
        });
        let opinions = asked.buffered(options.concurrency).collect().await;

        // Tests that compete for a processor would look flaky.
        let lanes = std::thread::available_parallelism().map_or(1, usize::from);
        let (shop, kept) = (&*shop, kept.as_ref().unwrap_or(&shop.road.store));
        let try_task = |task| async move { (task, self.try_task(shop, kept, task).await) };
        let tried = stream::iter(staged).map(try_task);
        let mut tried = tried.buffer_unordered(lanes.min(options.concurrency));
        while let Some((task, tried)) = tried.next().await {
            match tried {
                Ok(tried) => all[task] = tried,
                Err(Lost::Error(cause)) => all[task].untried = Some(cause),
                Err(Lost::Halted) => all[task].untried = Some("the audit stopped early".into()),
            }
        }
        let _ = shop.road.flush().await;
        Ok((all, opinions))
    }

    async fn try_task(
        &self,
        shop: &Workshop,
        kept: &Store,
        task: usize,
    ) -> Result<Rehearsed, Lost> {
        let row = &shop.inputs.rows[task];
        let graders = shop.plan.graders_of(row);
        let can_vary = graders.iter().any(|it| matches!(it.check, Check::Command { .. }))
            || solution(row).is_some_and(|solution| solution.script.is_some());
        let repeats = if can_vary { self.repeats } else { 1 };
        let mut tried = Rehearsed::default();
        if let Some(solution) = solution(row) {
            for _ in 0..repeats {
                tried.reference.push(match perform(shop, row, solution).await? {
                    Ok(grade) => verdict(&grade, graders, solution.answer.is_some()),
                    Err(cause) => Err(cause),
                });
            }
        } else if let Some(&(slot, passed)) = self.stored.get(&task)
            && !shop.inputs.graders.works_in_place(row)
        {
            tried.regraded.push(passed);
            for _ in 1..repeats {
                tried.regraded.push(regrade(shop, kept, row, slot).await?.passed);
            }
        }
        let idle = perform(shop, row, &Solution::default()).await?;
        tried.nothing_passes = Some(idle.is_ok_and(|grade| grade.passed));
        Ok(tried)
    }
}

fn solution(row: &TaskRow) -> Option<&Solution> {
    Some(&row.hidden.as_ref()?.solution).filter(|solution| **solution != Solution::default())
}

/// A solution has no transcript, and need have no reply, so graders of those cannot fail it.
fn verdict(grade: &Grade, graders: &[Grader], has_reply: bool) -> Result<(), String> {
    let applies = |grader: &Grader| match grader.check {
        _ if grader.weight == Some(0.0) && !grader.must_pass => false,
        Check::ToolCalls { .. } | Check::Transcript { .. } => false,
        Check::Command { .. } | Check::File { .. } | Check::Sql { .. } => true,
        _ => has_reply,
    };
    let mut findings = grade.findings.iter().zip(graders);
    match findings.find(|(finding, grader)| !finding.passed && applies(grader)) {
        Some((finding, _)) if !finding.reason.is_empty() => {
            Err(format!("grader `{}`: {}", finding.grader, finding.reason))
        }
        None if grade.passed || !grade.findings.is_empty() => Ok(()),
        _ => Err(grade.answer.as_ref().map_or("no answer is found in it".into(), |answer| {
            format!("its answer, `{}`, is marked wrong", answer.text)
        })),
    }
}

/// Does what `solution` says in a new sandbox, and grades that. The inner error is a grader's.
async fn perform(
    shop: &Workshop,
    row: &TaskRow,
    solution: &Solution,
) -> Result<Result<Grade, String>, Lost> {
    let (road, graders) = (&shop.road, &shop.inputs.graders);
    let mut evidence = Evidence {
        answer: Some(solution.answer.as_deref().unwrap_or(IDLE_REPLY)),
        events: &[],
        is_outside: false,
        state: None,
        first_state: None,
        world: None,
        verdicts: &[],
    };
    let mut files = row.setting().files.clone();
    let clash = |clash: abn_core::BadPath| Lost::Error(clash.to_string());
    let world;
    if let Some((system, kit)) = shop.inputs.kits.iter().next() {
        let Harness { sandbox, .. } = &shop.plan.experiment.systems[system].harness;
        files.insert_all("", &kit.files).map_err(clash)?;
        let started = road.halt.unless(shop.inputs.sandboxes.start(row, sandbox, &files));
        world = World::new(started.await??);
        let ready = course::run_setup(row.setting().setup.as_deref(), &world.sandbox);
        road.halt.unless(ready).await??.map_err(Lost::Error)?;
        evidence.first_state = Some(world.keep_first(road).await?);
        if let Some(course) = &row.setting().course {
            let act = async |leg: usize| {
                solve(&world, &of_leg(solution, leg), course.legs[leg].time_limit).await
            };
            match road.halt.unless(course::rehearse(course, &world.sandbox, act)).await?? {
                Ok(verdict) => world.verdict.get_or_init(|| verdict),
                Err(cause) => return Ok(Err(cause)),
            };
        } else {
            road.halt.unless(solve(&world, solution, row.setting().time_limit)).await??;
        }
        if !graders.works_in_place(row) {
            world.sandbox.stop_processes().await?;
        }
        evidence.state = world.keep(road).await?.or(evidence.first_state);
        evidence.world = Some(&world);
    } else if !solution.files.is_empty() {
        files.insert_all("", &solution.files).map_err(clash)?;
        evidence.state = Some(keep(shop, files));
    }
    match graders.grade(shop, row, &evidence, false).await {
        Err(Lost::Error(cause)) => Ok(Err(cause)),
        graded => graded.map(Ok),
    }
}

/// The script of a task in legs has a folder for each, named by its position.
fn of_leg(solution: &Solution, leg: usize) -> Solution {
    let mut own = solution.clone();
    if let Some((files, _)) = &mut own.script {
        let (all, folder) = (std::mem::take(files), format!("{leg}/"));
        for (path, entry) in all.iter() {
            let Some(path) = path.strip_prefix(&folder) else { continue };
            files.insert(path, entry.clone()).expect("it came from a sound set");
        }
    }
    own
}

/// As in Harbor, the tests decide, whatever the script's status.
async fn solve(world: &World, solution: &Solution, limit: Option<Time>) -> Result<(), Lost> {
    let refused = |why| Lost::Error(format!("its solution could not be put in place: {why}"));
    world.sandbox.put(".", &solution.files).await?.map_err(refused)?;
    if let Some((files, run)) = &solution.script {
        world.sandbox.put("/solution", files).await?.map_err(refused)?;
        let time_limit = Some(limit.map_or(SOLUTION_TIME, |time| time.0));
        world.sandbox.run(Command { time_limit, ..Command::bash(run) }).await?;
    }
    Ok(())
}

async fn regrade(shop: &Workshop, kept: &Store, row: &TaskRow, slot: Slot) -> Result<Grade, Lost> {
    let halt = &shop.road.halt;
    let (attempt, events) = (halt.check(kept.attempt(slot))?, halt.check(kept.events(slot))?);
    let events = Event::since_restart(&events);
    let copy =
        |state: Option<Key>| state.map(|it| Ok::<_, Lost>(keep(shop, halt.check(kept.state(it))?)));
    let evidence = Evidence {
        answer: Some(Event::answer(events)),
        events,
        is_outside: events.iter().any(|event| matches!(event, Event::Exit(_))),
        state: copy(attempt.final_state()).transpose()?,
        first_state: copy(attempt.first_state).transpose()?,
        world: None,
        verdicts: &[],
    };
    shop.inputs.graders.grade(shop, row, &evidence, false).await
}

fn keep(shop: &Workshop, files: Files) -> Key {
    let (key, contents) = (files.key(), files.contents().cloned().collect::<Vec<_>>());
    shop.road.writer.send(move |store| store.put_state(key, &files.manifest(), &contents));
    key
}
