//! Recorded tool results, in place of the tools.

use std::collections::{HashMap, VecDeque};

use abn_core::{Provider, Staging, System, TapedCall, TaskRow, ToolCall, ToolResult, mix};

use crate::grading::Graders;
use crate::{Error, Result};

/// What the transcript shows as the result of the call at which an attempt diverged.
pub(crate) const UNRECORDED: &str = "This call is not in the recording, and its tool has no stub.";

/// Equal calls get their results in the recorded order, and then the last one again: an agent that
/// does a thing twice must be seen to, and not be excused as diverged.
pub(crate) struct Player<'a>(HashMap<u64, VecDeque<&'a TapedCall>>);

impl<'a> Player<'a> {
    pub fn new(calls: &'a [TapedCall]) -> Self {
        let mut results: HashMap<_, VecDeque<_>> = HashMap::new();
        calls
            .iter()
            .for_each(|call| results.entry(call.fingerprint()).or_default().push_back(call));
        Self(results)
    }

    pub fn play(&mut self, call: &ToolCall) -> Option<ToolResult> {
        let results = self.0.get_mut(&TapedCall::fingerprint_of(&call.name, &call.arguments))?;
        let taped = if results.len() > 1 { results.pop_front()? } else { results[0] };
        Some(call.result(&*taped.output, taped.is_error))
    }
}

/// Only a task's first attempt gets the recorded seed, or repeats would be copies of each other.
pub(crate) fn seed(staging: &Staging, sample: u64) -> Option<u64> {
    staging.tape.seed.map(|seed| if sample == 0 { seed } else { mix(seed, sample) })
}

/// Refuses a replay that would run real tools after all, or be failed for what it cannot do.
pub(crate) fn check(name: &str, system: &System, row: &TaskRow, graders: &Graders) -> Result<()> {
    if row.setting().staging.played().is_none_or(<[_]>::is_empty) {
        return Ok(());
    }
    let (harness, live) = (&system.harness, "add `tool_results: live` to the corpus's entry");
    let cause = if system.model.provider == Provider::Http {
        format!("`{name}` is an endpoint, which runs its own tools\nhelp: {live}")
    } else if harness.is_outside() && harness.tools.is_empty() {
        format!(
            "`{name}` runs its own tools, so it cannot be given the recorded results\nhelp: declare \
             them in its `tools` and have it call them through ABN_TOOLS_URL, or {live}"
        )
    } else if !harness.tools.is_empty()
        && (graders.reads_snapshot(row) || graders.works_in_place(row))
    {
        format!(
            "its graders look at the working folder, which recorded tool results do not change\n\
             help: grade the answer and `tool_calls`, or {live}"
        )
    } else {
        return Ok(());
    };
    Err(Error::in_task(row, cause))
}
