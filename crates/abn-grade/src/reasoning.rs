//! A reply without its reasoning.

use std::borrow::Cow;

use crate::Span;

pub struct Visible<'a> {
    pub text: Cow<'a, str>,
    /// The stretches of the reply that `text` joins.
    parts: Vec<Span>,
}

pub fn visible(reply: &str) -> Cow<'_, str> {
    Visible::of(reply).text
}

impl<'a> Visible<'a> {
    pub fn of(reply: &'a str) -> Self {
        let mut parts = Vec::new();
        // Where the present stretch began, or nothing inside a block.
        let mut start = Some(0);
        for at in memchr::memchr_iter(b'<', reply.as_bytes()) {
            let is = |tag: &&str| reply[at..].starts_with(tag);
            if ["<think>", "<thinking>"].iter().any(is) {
                parts.extend(start.take().map(|start| start..at));
            } else if let Some(tag) = ["</think>", "</thinking>"].into_iter().find(is) {
                // Some chat templates put the opening tag in the prompt.
                if start.is_some() {
                    parts.clear();
                }
                start = Some(at + tag.len());
            }
        }
        parts.extend(start.map(|start| start..reply.len()));
        parts.retain(|part| !part.is_empty());
        let text = match &parts[..] {
            [part] => Cow::Borrowed(&reply[part.clone()]),
            _ => parts.iter().map(|part| &reply[part.clone()]).collect(),
        };
        Self { text, parts }
    }

    /// Where a span of `text`, which must not be empty, lies in the reply.
    pub fn in_reply(&self, span: Span) -> Span {
        let place = |mut at: usize| {
            for part in &self.parts {
                if at < part.len() {
                    return part.start + at;
                }
                at -= part.len();
            }
            unreachable!("the span lies within the text")
        };
        place(span.start)..place(span.end - 1) + 1
    }
}
