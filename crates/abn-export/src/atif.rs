//! Transcripts in ATIF, Harbor's Agent Trajectory Interchange Format, version 1.8.

use std::path::PathBuf;

use abn_core::{Event, Message, Reply, Role, Service, ToolCall, ToolResult};
use abn_run::Bought;
use serde_json::{Value, json};

use crate::attempt_id;
use crate::attempts::{error, grade, tokens};

/// Where an attempt's file goes in a folder. Names are cut down to what every file system takes,
/// and the numbers keep them apart.
pub fn trajectory_path(bought: &Bought) -> PathBuf {
    let safe = |name: &str| -> String {
        name.chars().take(40).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect()
    };
    let folder = format!("{}-{}", bought.place, safe(&bought.task.id));
    PathBuf::from(folder).join(format!("{}-{}.json", safe(bought.system), attempt_id(bought.slot)))
}

pub fn trajectory(bought: &Bought, opening: &[Message], events: &[Event]) -> Value {
    let mut steps = Steps::default();
    for message in opening {
        match message.role {
            Role::System => steps.say("system", &message.text),
            Role::User if message.tool_results.is_empty() => steps.say("user", &message.text),
            Role::User => {
                message.tool_results.iter().for_each(|result| steps.observe(result, None, None))
            }
            Role::Assistant => {
                steps.act(&message.text, &message.tool_calls);
                steps.last()["is_copied_context"] = json!(true);
            }
        }
        // ATIF has images only as files of four types, so they stay as the task gave them.
        if !message.images.is_empty() {
            steps.last()["extra"] = json!({"images": message.images});
        }
    }
    for event in Event::since_restart(events) {
        match event {
            // The opening has the brief, and a request repeats the conversation.
            Event::Brief(_) | Event::Turn(_) | Event::Request { .. } => {}
            Event::Reply(reply) => steps.reply(bought, reply),
            Event::Tool(run) => steps.observe(&run.result, Some(run.seconds), Some(&run.call)),
            Event::User(said) => steps.say("user", said),
            // An outside agent's answer, which took no call of its own.
            Event::Exit(exit) => {
                steps.say("agent", &exit.stdout);
                steps.last()["llm_call_count"] = json!(0);
                steps.last()["extra"] = json!({"exit": exit.how, "stderr": exit.stderr});
            }
            other => {
                steps.say("system", "");
                steps.last()["extra"] = json!(other);
            }
        }
    }
    let version = bought.harness.version.as_deref().unwrap_or("unknown");
    json!({
        "schema_version": "ATIF-v1.8",
        "session_id": attempt_id(bought.slot),
        "agent": {"name": bought.system, "version": version, "model_name": bought.model.name},
        "final_metrics": {
            "total_prompt_tokens": tokens(bought, |usage| usage.input),
            "total_cached_tokens": tokens(bought, |usage| usage.cached_input),
            "total_completion_tokens": tokens(bought, |usage| usage.output),
            "total_cost_usd": bought.cost(),
            "total_steps": steps.all.len(),
        },
        "steps": steps.all,
        "extra": {
            "task": bought.task.id,
            "sample": bought.slot.sample,
            "role": bought.role,
            "ending": bought.attempt.ending,
            "error": error(bought),
            "score": grade(bought).map(|grade| grade.score),
        },
    })
}

#[derive(Default)]
struct Steps {
    all: Vec<Value>,
    /// The calls that have no result yet: their step, the provider's id, and the id written.
    open: Vec<(usize, String, String)>,
}

impl Steps {
    fn last(&mut self) -> &mut Value {
        self.all.last_mut().expect("a step was just added")
    }

    fn say(&mut self, source: &str, text: &str) {
        self.all.push(json!({"step_id": self.all.len() + 1, "source": source, "message": text}));
    }

    fn act(&mut self, text: &str, calls: &[ToolCall]) {
        self.say("agent", text);
        let step = self.all.len() - 1;
        let mut written = Vec::new();
        for (place, call) in calls.iter().enumerate() {
            let id =
                if call.id.is_empty() { format!("call-{step}-{place}") } else { call.id.clone() };
            let mut entry =
                json!({"tool_call_id": id, "function_name": call.name, "arguments": {}});
            match serde_json::from_str(&call.arguments) {
                Ok(arguments @ Value::Object(_)) => entry["arguments"] = arguments,
                _ => entry["extra"] = json!({"raw_arguments": call.arguments}),
            }
            written.push(entry);
            self.open.push((step, call.id.clone(), id));
        }
        if !written.is_empty() {
            self.last()["tool_calls"] = written.into();
        }
    }

    fn reply(&mut self, bought: &Bought, reply: &Reply) {
        // Some providers number each reply's calls from the start.
        self.open.retain(|(_, id, _)| reply.tool_calls.iter().all(|call| call.id != *id));
        self.act(&reply.text, &reply.tool_calls);
        let step = self.last();
        step["model_name"] = json!(reply.served_model.as_ref().unwrap_or(&bought.model.name));
        step["reasoning_effort"] = json!(bought.effort);
        step["reasoning_content"] = json!(Some(&reply.reasoning).filter(|text| !text.is_empty()));
        step["metrics"] = json!(reply.usage.map(|usage| json!({
            "prompt_tokens": usage.input,
            "cached_tokens": usage.cached_input,
            "completion_tokens": usage.output,
            "cost_usd": bought.price.map(|price| price.cost(&usage, Service::Standard)),
        })));
        step["extra"] =
            json!({"stop": reply.stop, "seconds": reply.time.map(|time| time.as_secs_f64())});
    }

    /// A result may only name a call of its own step. A call that no reply made, as an outside
    /// agent can report, gets a step of its own.
    fn observe(&mut self, result: &ToolResult, seconds: Option<f64>, call: Option<&ToolCall>) {
        if let Some(call) = call.filter(|call| self.open.iter().all(|(_, id, _)| *id != call.id)) {
            self.act("", std::slice::from_ref(call));
            self.last()["llm_call_count"] = json!(0);
        }
        let (step, id) = match self.open.iter().position(|(_, id, _)| *id == result.id) {
            Some(place) => {
                let (step, _, id) = self.open.remove(place);
                (step, Some(id))
            }
            None => {
                self.say("system", "");
                (self.all.len() - 1, None)
            }
        };
        let extra = json!({"tool": result.name, "is_error": result.is_error, "seconds": seconds});
        let entry = json!({"source_call_id": id, "content": result.text, "extra": extra});
        match &mut self.all[step]["observation"]["results"] {
            Value::Array(results) => results.push(entry),
            none => *none = json!([entry]),
        }
    }
}
