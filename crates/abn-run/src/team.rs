//! The calls that join agents into a team: a lead's brief before them, and a synthesis after.

use std::collections::BTreeMap;

use abn_core::{Ending, Event, Reply, Request, Role, Stop};
use abn_models::prices;

use crate::agent;
use crate::halt::Lost;
use crate::job::{Job, Workshop};
use crate::recorder::{Recorder, Scene, Stopped};
use crate::stock::{Found, Shelf};
use crate::tools::shorten;

/// A synthesis reads at most this many bytes at once, which is no more than as many tokens.
const MOST_BYTES: usize = 32_000;
/// So many answers at least fit one call, or merging in rounds would never end.
const FEWEST_ANSWERS: usize = 8;

const BRIEF: &str = "You lead a team of workers, each of whom will attempt the task above alone. Do not solve it. \
Write them a short brief: what is really being asked, how to go about it, and what to beware of.";
const SYNTHESIS: &str = "Weigh these answers, which may be wrong, and give the one best answer to the task, in the form that the task asks for.";

/// How many agents gave each answer.
pub(crate) type Answers = BTreeMap<String, u64>;

/// The brief that all workers of this repeat inherit.
pub(crate) async fn brief(recorder: &mut Recorder<'_>) -> Result<String, Lost> {
    let Scene { shop, pool, slot, .. } = recorder.scene;
    let team = (pool.key(shop.salt), slot.task, slot.sample / pool.width);
    let max_output_tokens = pool.identity.brief_cap;
    let request = Request { max_output_tokens, ..after_task(recorder.scene, BRIEF) };
    // A lead that rambles or refuses is the system's doing, so any reply will do.
    let (reply, step) = shop.aside(&pool.system, request, &team, |_: &Reply| true).await?;
    recorder.attempt.lead = Some(step);
    let brief = if reply.stop == Stop::Refused { String::new() } else { reply.text };
    recorder.note(Event::Brief(brief.clone()));
    Ok(brief)
}

/// Merges one trial's answers, in rounds if they do not fit one call. The last reply is the answer.
pub(crate) async fn synthesise(
    recorder: &mut Recorder<'_>,
    answers: Answers,
) -> Result<(), Stopped> {
    let scene = recorder.scene;
    let model = &scene.shop.plan.experiment.systems[&scene.pool.system].model;
    let context = scene.harness.context_limit.or(prices::limits(model).context);
    let room = context
        .map_or(MOST_BYTES, |tokens| MOST_BYTES.min(tokens as usize))
        .max(200 * FEWEST_ANSWERS);
    let entry = |agents: u64, answer: &str| {
        format!(
            "From {agents} of the workers:\n{}\n\n",
            shorten(answer, room / FEWEST_ANSWERS - 100)
        )
    };

    let mut answers: Vec<_> =
        answers.into_iter().map(|(answer, agents)| (agents, entry(agents, &answer))).collect();
    while !answers.is_empty() {
        let mut merged = Vec::new();
        while !answers.is_empty() {
            let mut bytes = 0;
            let fitting = answers.iter().take_while(|(_, entry)| {
                bytes += entry.len();
                bytes <= room
            });
            let (agents, entries): (Vec<u64>, String) = answers.drain(..fitting.count()).unzip();
            let ask = format!(
                "Workers have attempted the task above, each alone.\n\n{entries}{SYNTHESIS}"
            );
            let (agents, reply) =
                (agents.iter().sum(), recorder.ask(&mut after_task(scene, &ask)).await?);
            merged.push((agents, entry(agents, &reply.text)));
        }
        if merged.len() > 1 {
            answers = merged;
        }
    }
    Ok(())
}

/// What the trial's agents had answered within the cell's limits.
pub(crate) async fn answers(shop: &Workshop, job: Job) -> Result<Answers, Lost> {
    let (plan, pool) = (&*shop.plan, &shop.plan.pools[job.pool]);
    let (place, cell) = pool.members.expect("a synthesis has members");
    let (members, price) = (&plan.pools[place], plan.prices.get(&pool.system));
    let (cell, first) = (&members.uses[cell], job.sample * members.width);
    shop.wait_for(place, job.task, job.sample).await;
    shop.road.flush().await?;

    let (mut answers, mut found, mut lost) = (BTreeMap::new(), 0, 0);
    let store = &shop.road.store;
    let walked = Shelf::new(plan, members, store, shop.salt, false).and_then(|shelf| {
        shelf.walk(store, job.task, first..first + cell.agents, |_, member| {
            found += 1;
            let Found::Attempt(row) = member else {
                lost += 1;
                return Ok(());
            };
            if cell.cut(&row.attempt()?, price).ending == Ending::Finished {
                *answers
                    .entry(shorten(
                        Event::answer(&store.events(row.slot)?),
                        MOST_BYTES / FEWEST_ANSWERS,
                    ))
                    .or_default() += 1;
            }
            Ok(())
        })
    });
    shop.road.halt.check(walked)?;
    match (found < cell.agents, lost) {
        (true, _) => Err(Lost::Halted),
        (false, 0) => Ok(answers),
        (false, _) => Err(Lost::Error("one of the agents to be merged was lost".into())),
    }
}

/// The task, without any prefill, followed by `instruction`.
fn after_task(scene: Scene<'_>, instruction: &str) -> Request {
    let postscript = format!("\n\n---\n{instruction}");
    let mut request =
        agent::task(scene.harness, &scene.pool.identity, &scene.row.input, &postscript);
    request.messages.pop_if(|last| last.role == Role::Assistant);
    request
}
