//! What an agent did, read from its transcript, and the `transcript` grader.

use std::collections::{HashMap, VecDeque};

use abn_core::{Check, Event, Problem, Reply, Stop, ToolCall, ToolResult};
use serde_json::Value;

use crate::Verdict;

#[derive(Clone, Copy)]
pub struct Conduct<'a> {
    pub events: &'a [Event],
    /// An outside agent runs its own tools, and need not report them.
    pub is_outside: bool,
}

pub(crate) struct Call<'a> {
    pub name: &'a str,
    pub arguments: Value,
    pub result: Option<&'a ToolResult>,
}

impl<'a> Conduct<'a> {
    fn replies(self) -> impl Iterator<Item = &'a Reply> {
        self.events.iter().filter_map(move |event| self.reply(event))
    }

    /// One that a limit cut short is left out, as it is when a longer attempt is cut there. An
    /// outside agent is never cut afterwards, and may go on after such a reply.
    fn reply(self, event: &Event) -> Option<&Reply> {
        let is_short = |it: &Reply| matches!(it.stop, Stop::Length | Stop::Time | Stop::Context);
        event.reply().filter(|reply| self.is_outside || !is_short(reply))
    }

    /// Each call once, whether it shows in a reply, as an event, or as both.
    pub(crate) fn calls(self) -> Vec<Call<'a>> {
        let read = |call: &'a ToolCall| {
            let mut arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
            arguments.sort_all_objects();
            Call { name: &call.name, arguments, result: None }
        };
        let mut calls: Vec<Call<'a>> = Vec::new();
        // By tool, the calls that a model asked for and no event has yet reported.
        let mut open: HashMap<&str, VecDeque<(&str, usize)>> = HashMap::new();
        for event in self.events {
            if let Event::Tool(run) = event {
                let ran = Call { result: Some(&run.result), ..read(&run.call) };
                let open = open.entry(ran.name).or_default();
                let by_id = open.iter().position(|(id, _)| !id.is_empty() && *id == run.call.id);
                let by_arguments =
                    || open.iter().position(|(_, at)| calls[*at].arguments == ran.arguments);
                match by_id.or_else(by_arguments).and_then(|place| open.remove(place)) {
                    Some((_, at)) => calls[at] = ran,
                    None => calls.push(ran),
                }
            } else if let Some(reply) = self.reply(event).filter(|_| self.is_outside) {
                for call in &reply.tool_calls {
                    open.entry(&call.name).or_default().push_back((&call.id, calls.len()));
                    calls.push(read(call));
                }
            }
        }
        calls
    }

    /// For a judge to read. Reasoning is left out.
    pub fn transcript(self) -> Vec<Value> {
        let mut entries = Vec::new();
        for event in self.events {
            let mut add = |who: &str, what: Value| entries.push(Value::from_iter([(who, what)]));
            let asked = |call: &ToolCall| format!("{} {}", call.name, call.arguments).into();
            match event {
                Event::Reply(reply) if self.reply(event).is_some() => {
                    if !reply.text.is_empty() {
                        add("agent", crate::visible(&reply.text).into());
                    }
                    let calls = reply.tool_calls.iter().filter(|_| self.is_outside);
                    calls.for_each(|call| add("asks for tool", asked(call)));
                }
                Event::Tool(run) => {
                    add("runs tool", asked(&run.call));
                    add("tool output", run.result.text.as_str().into());
                }
                Event::User(text) => add("user", text.as_str().into()),
                _ => {}
            }
        }
        entries
    }
}

/// The most turns, tool calls, output tokens and tokens in all.
pub struct Bounds([Option<u64>; 4]);

impl Bounds {
    pub fn new(check: &Check) -> Result<Self, Problem> {
        let &Check::Transcript { max_turns, max_tool_calls, max_output_tokens, max_total_tokens } =
            check
        else {
            unreachable!("the caller has matched the type")
        };
        match [max_turns, max_tool_calls, max_output_tokens, max_total_tokens] {
            [None, None, None, None] => {
                Err(Problem::new("type", "this sets no limit", "add one, such as `max_turns: 10`"))
            }
            limits => Ok(Self(limits)),
        }
    }

    pub fn apply(&self, conduct: Conduct<'_>) -> Result<Verdict, String> {
        let usage = || conduct.replies().map(|reply| reply.usage);
        let used = [
            ("turns", Some(conduct.replies().count() as u64)),
            ("tool calls", Some(conduct.calls().len() as u64)),
            ("output tokens", usage().map(|usage| Some(usage?.output)).sum()),
            ("tokens", usage().map(|usage| Some(usage?.input + usage?.output)).sum()),
        ];
        let (mut passed, mut said) = (true, Vec::new());
        for ((unit, used), most) in used.into_iter().zip(self.0) {
            let Some(most) = most else { continue };
            let used = used.ok_or("the provider did not count the tokens of every call")?;
            passed &= used <= most;
            said.push(format!("{used} {unit} of at most {most}"));
        }
        Ok(Verdict::of(passed, said.join(", ")))
    }
}
