use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use abn_core::{Event, Message, Reply, Report, ToolCall, ToolRun, Usage, Usd};
use serde_json::Value;

use super::{Logged, content, items, role, words};
use crate::{Result, atif, find, json};

const MOST_OUTPUT_BYTES: u64 = 1 << 20;

/// A trajectory and its continuations.
pub fn read(path: &Path) -> Result<Logged> {
    let mut logged = Logged::default();
    add(&mut logged, path)?;
    Ok(logged)
}

/// A trial of Harbor's: its agent's trajectories, and what its verifier printed.
pub fn harbor(result: &Path) -> Result<Logged> {
    let (mut logged, folder) = (Logged::default(), find::parent(result));
    let result: Value = json::document(result)?;
    let steps = items(&result["step_results"]).iter().filter_map(|step| step["step_name"].as_str());
    let mut printed = Vec::new();
    for home in [PathBuf::new()].into_iter().chain(steps.map(|name| Path::new("steps").join(name)))
    {
        let trajectory = within(folder, &home.join("agent/trajectory.json"));
        // A trajectory is cut short when its agent is, and the rest is still worth reading.
        if let Some(Err(error)) = trajectory.map(|file| add(&mut logged, &file)) {
            logged.transcript.events.push(Event::Failure(error.cause));
        }
        if let Some(file) = within(folder, &home.join("verifier/test-stdout.txt")) {
            let _ = File::open(file).map(|it| it.take(MOST_OUTPUT_BYTES).read_to_end(&mut printed));
        }
    }
    let mut printed = String::from_utf8_lossy(&printed).into_owned();
    for (name, reward) in result["verifier_result"]["rewards"].as_object().into_iter().flatten() {
        logged.note(name, reward.as_f64(), std::mem::take(&mut printed));
    }
    if let Some(kind) = result["exception_info"]["exception_type"].as_str() {
        let message = words(&result["exception_info"]["exception_message"]);
        logged.transcript.events.push(Event::Failure(format!("{kind}: {message}")));
    }
    Ok(logged)
}

/// An agent writes these folders, and could leave a link to any file of the machine.
fn within(folder: &Path, file: &Path) -> Option<PathBuf> {
    let folder = folder.join(".").canonicalize().ok()?;
    let file = folder.join(file).canonicalize().ok()?;
    (file.starts_with(folder) && file.is_file()).then_some(file)
}

fn add(logged: &mut Logged, path: &Path) -> Result<()> {
    for (place, (file, _)) in atif::chain(path)?.iter().enumerate() {
        if place > 0 {
            let name = Path::new(file.file_name().unwrap_or_default());
            if within(find::parent(path), name).is_none() {
                break;
            }
            let compaction = Report::Compaction { before: None, after: None };
            logged.transcript.events.push(Event::Report(compaction));
        }
        json::each_under(file, "steps", |step: Value| {
            if place == 0 || step["is_copied_context"] != true {
                add_step(logged, &step);
            }
        })?;
    }
    Ok(())
}

fn add_step(logged: &mut Logged, step: &Value) {
    let call = |call: &Value| ToolCall {
        id: words(&call["tool_call_id"]),
        name: words(&call["function_name"]),
        arguments: words(&call["arguments"]),
    };
    let mut open: Vec<_> = items(&step["tool_calls"]).iter().map(call).collect();
    let (text, metrics) = (content(&step["message"]), &step["metrics"]);
    if step["source"] == "agent" {
        let counts = metrics["prompt_tokens"].as_u64().zip(metrics["completion_tokens"].as_u64());
        logged.reply(Reply {
            text,
            reasoning: words(&step["reasoning_content"]),
            tool_calls: open.clone(),
            usage: counts.map(|(input, output)| Usage {
                cached_input: metrics["cached_tokens"].as_u64().unwrap_or(0),
                ..Usage::plain(input, output)
            }),
            billed: metrics["cost_usd"].as_f64().and_then(Usd::from_dollars),
            ..Reply::default()
        });
    } else {
        logged.say(Message::new(role(&step["source"]), text));
    }
    for result in
        items(&step["observation"]["results"]).iter().filter(|it| !it["content"].is_null())
    {
        let answers = |call: &ToolCall| match result["source_call_id"].as_str() {
            Some(id) => call.id == id,
            None => open.len() == 1,
        };
        let call = match open.iter().position(answers) {
            Some(place) => open.remove(place),
            None => ToolCall { name: "observation".into(), ..ToolCall::default() },
        };
        let result = call.result(content(&result["content"]), false);
        logged.transcript.events.push(Event::Tool(Box::new(ToolRun::new(call, result))));
    }
}
