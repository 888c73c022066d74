//! What the model is asked.

use abn_core::{Budget, Harness, Limits, Message, Request, Role};

use crate::pool::Identity;

pub(crate) fn first_request(
    harness: &Harness,
    identity: &Identity,
    input: &[Message],
    limits: Limits,
) -> Request {
    let system = harness
        .system
        .iter()
        .map(|text| Message::new(Role::System, text));
    let mut messages: Vec<_> = system.chain(input.iter().cloned()).collect();
    if let Some(task) = messages
        .iter_mut()
        .rfind(|message| message.role == Role::User)
    {
        if harness.prompt.is_some() {
            task.text = harness.wrap(&task.text);
        }
        if let Some(budget) = identity.told {
            task.text += &format!(
                "\n\nYou have a budget of {budget}. Past that you are cut off, and an unfinished reply counts as no answer."
            );
        }
    }
    Request {
        messages,
        max_output_tokens: limits.budget.and_then(Budget::output_tokens),
        time_limit: limits.duration(),
        effort: identity.effort.clone(),
        ..Request::default()
    }
}
