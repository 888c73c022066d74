//! A sample's messages, with the usage and times that its events have for them.

use std::path::Path;

use abn_core::{Event, Message, Reply, Role, ToolCall, ToolRun, Usd};
use serde::Deserialize;
use serde_json::Value;

use super::archive::Archive;
use super::sample::{ModelUsage, member, number};
use crate::transcripts::{Logged, content, duration, items, role, words};
use crate::{Result, find, json};

/// Gives `take` each of the samples with these `names`, which are sorted.
pub fn read(path: &Path, names: &[&str], mut take: impl FnMut(&str, Logged)) -> Result<()> {
    if find::ending(path) == Some("eval") {
        let mut archive = Archive::open(path)?;
        for name in names {
            archive.member(name)?.into_iter().for_each(|sample| take(name, logged(sample)));
        }
        return Ok(());
    }
    json::each_under(path, "samples", |sample: Value| {
        let name = member(&sample["id"], sample["epoch"].as_u64().unwrap_or(1));
        if names.binary_search(&&*name).is_ok() {
            take(&name, logged(sample));
        }
    })
}

fn logged(mut sample: Value) -> Logged {
    let attachments = sample["attachments"].take();
    attach(&mut sample["messages"], &attachments);
    let events = |kind: &'static str| {
        items(&sample["events"]).iter().filter(move |event| event["event"] == kind)
    };
    let target = Some(content(&sample["target"])).filter(|target| !target.is_empty());
    let mut logged = Logged { target, ..Logged::default() };
    let mut calls: Vec<ToolCall> = Vec::new();
    for message in items(&sample["messages"]) {
        let (text, id) = (content(&message["content"]), &message["id"]);
        let parts = |kind: &'static str| {
            items(&message["content"]).iter().filter_map(move |part| part[kind].as_str())
        };
        match role(&message["role"]) {
            // The examples in a prompt are not the model's own replies.
            Role::Assistant if message["source"] != "input" => {
                let made = events("model").map(|event| &event["output"]);
                let mut made = made.chain([&sample["output"]]);
                let output = made.find(|output| match &output["choices"][0]["message"] {
                    own if id.is_null() => own["content"] == message["content"],
                    own => own["id"] == *id,
                });
                let output = output.unwrap_or(&Value::Null);
                calls = items(&message["tool_calls"]).iter().map(call).collect();
                logged.reply(Reply {
                    text,
                    reasoning: parts("reasoning").collect::<Vec<_>>().join("\n"),
                    tool_calls: calls.clone(),
                    usage: ModelUsage::deserialize(&output["usage"]).ok().map(|it| it.usage()),
                    billed: output["usage"]["total_cost"].as_f64().and_then(Usd::from_dollars),
                    time: duration(output["time"].as_f64()),
                    ..Reply::default()
                });
            }
            _ if message["role"] == "tool" => {
                let id = words(&message["tool_call_id"]);
                let known = calls.iter().find(|call| call.id == id).cloned();
                let call = known.unwrap_or_else(|| call(message));
                let result = match message["error"]["message"].as_str() {
                    Some(error) => call.result(format!("{text}\n{error}").trim_start(), true),
                    None => call.result(text, false),
                };
                let event = events("tool").find(|event| event["id"] == *id);
                let seconds = event.and_then(|event| event["working_time"].as_f64()).unwrap_or(0.0);
                let run = ToolRun { seconds, ..ToolRun::new(call, result) };
                logged.transcript.events.push(Event::Tool(Box::new(run)));
            }
            role => {
                let images = parts("image").map(String::from).collect();
                logged.say(Message { images, ..Message::new(role, text) });
            }
        }
    }
    for (scorer, score) in sample["scores"].as_object().into_iter().flatten() {
        let value = number(score["value"].clone());
        let share = value.as_f64().or(value.as_bool().map(f64::from));
        let reason = match (share, words(&score["explanation"])) {
            (Some(_), explanation) => explanation,
            (None, explanation) => format!("{value}\n{explanation}"),
        };
        logged.note(scorer, share, reason);
        score["answer"].as_str().into_iter().for_each(|answer| logged.answer(answer.into()));
    }
    logged.transcript.attempt.error = sample["error"]["message"].as_str().map(String::from);
    logged
}

fn call(call: &Value) -> ToolCall {
    let [id, name, arguments] = ["id", "function", "arguments"].map(|key| words(&call[key]));
    ToolCall { id, name, arguments }
}

/// Long texts and pictures are kept once, and referred to by their hash.
fn attach(value: &mut Value, attachments: &Value) {
    match value {
        Value::String(text) => {
            let hash = text.strip_prefix("attachment://");
            if let Some(whole) = hash.and_then(|hash| attachments.get(hash)) {
                *value = whole.clone();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| attach(item, attachments)),
        Value::Object(fields) => fields.values_mut().for_each(|item| attach(item, attachments)),
        _ => {}
    }
}
