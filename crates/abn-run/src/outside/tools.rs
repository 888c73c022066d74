//! An outside agent's tool calls are seen in its traffic, reported by it, or both. Each counts once.

use abn_core::{ToolCall, ToolRun, ToolUse};
use abn_models::Relay;

#[derive(Default)]
pub struct ToolCalls {
    /// Asked for by the model, with no result yet.
    open: Vec<ToolCall>,
    /// Recorded from the traffic alone.
    unreported: Vec<ToolCall>,
}

impl ToolCalls {
    pub fn asked_for(&mut self, calls: &[ToolCall]) {
        self.open.extend_from_slice(calls);
    }

    /// The calls whose results `relay` brings.
    pub fn answered_in(&mut self, relay: &Relay) -> Vec<ToolRun> {
        if self.open.is_empty() {
            return Vec::new();
        }
        let (results, mut runs) = (relay.results(&self.open), Vec::new());
        for (call, result) in std::mem::take(&mut self.open).into_iter().zip(results) {
            match result {
                Some(result) => {
                    self.unreported.push(call.clone());
                    runs.push(ToolRun::new(call, result));
                }
                None => self.open.push(call),
            }
        }
        runs
    }

    /// `None` if it has been recorded already.
    pub fn reported(&mut self, mut run: ToolRun) -> Option<ToolRun> {
        let is_it = |seen: &ToolCall| is_same(seen, &run.call);
        if let Some(place) = self.open.iter().position(is_it) {
            run.call = self.open.remove(place);
        } else if let Some(place) = self.unreported.iter().position(is_it) {
            self.unreported.remove(place);
            return None;
        }
        Some(run)
    }

    /// A call that abn ran, which is never one that has been recorded already. It keeps the
    /// arguments that it ran with, as a replay will be asked for those.
    pub fn served(&mut self, mut run: ToolRun) -> ToolRun {
        if let Some(place) = self.open.iter().position(|seen| is_same(seen, &run.call)) {
            run.call.id = self.open.remove(place).id;
        }
        run
    }

    /// An agent's last tool call often ends it. That counts, but with no result it is no event.
    pub fn unanswered(&self) -> impl Iterator<Item = ToolUse> {
        self.open.iter().map(|call| ToolUse { call: call.fingerprint(), seconds: 0.0, state: None })
    }
}

fn is_same(seen: &ToolCall, told: &ToolCall) -> bool {
    match (told.id.as_str(), told.arguments.as_str()) {
        ("", "") => seen.name == told.name,
        ("", _) => seen.fingerprint() == told.fingerprint(),
        (id, _) => seen.id == id || seen.id.is_empty() && seen.fingerprint() == told.fingerprint(),
    }
}
