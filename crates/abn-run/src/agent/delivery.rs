//! Brings an agent its request and then any later ones, as a service would get them.

use std::time::Duration;

use abn_core::{Delivery, Ending, Event, Message, Provider, Request, Role};
use jiff::Timestamp;

use crate::halt::Lost;
use crate::recorder::{Hands, Recorder, Scene, Stopped};
use crate::world::World;
use crate::{agent, course, outside};

/// Each later request begins with an [`Event::User`].
pub(crate) async fn work(
    recorder: &mut Recorder<'_>,
    mut first: Request,
    world: Option<&World>,
) -> Result<(), Stopped> {
    let scene = recorder.scene;
    let Scene { shop, pool, harness, row, .. } = scene;
    // abn's own loop remembers nothing but its conversation, so that is where it meets a repeat.
    let is_service =
        harness.is_outside() || shop.endpoints[&pool.system].model.provider == Provider::Http;
    let (later, in_conversation): (Vec<_>, Vec<_>) =
        scene.later().iter().partition(|delivery| is_service || delivery.input.is_some());
    if let Some(at) = first.messages.iter().rposition(|message| message.role == Role::User) {
        for _ in in_conversation {
            recorder.note(Event::User(last_words(&row.input)));
            first.messages.insert(at, first.messages[at].clone());
        }
    }

    let start = row.setting().staging.tape.time.unwrap_or_else(Timestamp::now);
    let own = Delivery { input: None, delay: abn_core::Time(Duration::ZERO), restarts: false };
    let all: Vec<_> = [&own].into_iter().chain(later).collect();
    let (mut reborn, mut is_first) = (None, true);
    for life in all.chunk_by(|_, next| !next.restarts) {
        if let Some(old) = reborn.as_ref().or(world).filter(|_| life[0].restarts) {
            reborn = Some(restart(scene, old).await?);
        }
        let mut hands = match reborn.as_ref().or(world) {
            Some(world) => {
                let toolbox = &shop.inputs.kits[&pool.system].tools;
                let tools = toolbox.open(&world.sandbox, row.setting().staging.played()).await?;
                Some(Hands { world, tools })
            }
            None => None,
        };
        for delivery in life {
            let input = delivery.input.as_deref();
            if !std::mem::take(&mut is_first) {
                recorder.note(Event::User(last_words(input.unwrap_or(&row.input))));
            }
            let opening = |input| agent::opening(harness, &pool.identity, input, None);
            let request = input.map_or_else(|| first.clone(), opening);
            match hands.as_mut() {
                Some(hands) if harness.is_outside() => {
                    recorder.attempt.time.get_or_insert(start);
                    let time = start.checked_add(delivery.delay.0).unwrap_or(Timestamp::MAX);
                    Box::pin(outside::work(recorder, &request.messages, hands, time)).await?
                }
                hands => agent::converse(recorder, request, hands).await?,
            }
        }
    }
    Ok(())
}

fn last_words(input: &[Message]) -> String {
    let last = input.iter().rfind(|message| message.role == Role::User);
    last.map(|message| message.text.clone()).unwrap_or_default()
}

/// A new sandbox, which has only the working folder of the old one.
async fn restart(scene: Scene<'_>, old: &World) -> Result<World, Stopped> {
    let Scene { shop, harness, row, .. } = scene;
    old.sandbox.stop_processes().await.map_err(Lost::from)?;
    let files =
        old.sandbox.snapshot().await.map_err(Lost::from)?.map_err(|_| Ending::OutOfSpace)?;
    let sandbox = shop.inputs.sandboxes.start(row, &harness.sandbox, &files).await?;
    course::run_setup(row.setting().setup.as_deref(), &sandbox).await?.map_err(Lost::Error)?;
    Ok(World::new(sandbox))
}
