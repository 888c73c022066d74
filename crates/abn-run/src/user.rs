//! A model that plays the user. It is part of the exam: it counts as spend, but in no trial's cost.

use abn_core::{Event, Experiment, Message, Reply, Request, Role, Stop};

use crate::recorder::{Recorder, Stopped};

const FAREWELL: &str = "###END###";

/// The user's next message, or `None` once they have no more to say.
pub(crate) async fn respond(recorder: &mut Recorder<'_>) -> Result<Option<String>, Stopped> {
    let scene = recorder.scene;
    let wishes =
        scene.harness.user.iter().map(|user| &user.prompt).chain(&scene.row.setting().user);
    let wishes: Vec<_> = wishes.map(String::as_str).collect();
    let opening = scene
        .row
        .input
        .iter()
        .rfind(|message| message.role == Role::User)
        .map_or("", |message| &message.text);
    let role = format!(
        "You are playing a person who is talking to an assistant.\n\n{}\n\nYou began by saying:\n{opening}\n\n\
         Write only your next message. When you have what you came for, or see that you will not get it, write {FAREWELL} and nothing else.",
        wishes.join("\n\n").trim()
    );
    let mut messages = vec![Message::new(Role::System, role)];
    // The user sees only what was said to them, and from the other side.
    for (place, event) in recorder.events.iter().enumerate() {
        if let Event::User(text) = event {
            messages.extend([
                Message::new(Role::User, heard(&recorder.events[..place])),
                Message::new(Role::Assistant, text),
            ]);
        }
    }
    messages.push(Message::new(Role::User, heard(&recorder.events)));

    let request = Request { messages, ..Request::default() };
    let speaks = |reply: &Reply| reply.stop == Stop::Finished && !reply.text.trim().is_empty();
    let salt = (scene.slot.lot, scene.slot.task, scene.slot.sample);
    let (reply, _) = scene
        .shop
        .aside(&Experiment::user_account(&scene.pool.system), request, &salt, speaks)
        .await?;
    if reply.text.contains(FAREWELL) {
        return Ok(None);
    }
    recorder.note(Event::User(reply.text.clone()));
    Ok(Some(reply.text))
}

fn heard(events: &[Event]) -> &str {
    Some(Event::answer(events))
        .filter(|text| !text.trim().is_empty())
        .unwrap_or("(The assistant says nothing.)")
}
