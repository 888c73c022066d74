use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Service, Usage, Usd};

/// Dollars per million tokens.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: Usd,
    pub cached_input: Option<Usd>,
    pub output: Usd,
}

impl Price {
    pub fn cost(&self, usage: &Usage, _service: Service) -> Usd {
        let cached = usage.cached_input.min(usage.input);
        let parts = [
            (usage.input - cached, self.input),
            (cached, self.cached_input.unwrap_or(self.input)),
            (usage.output, self.output),
        ];
        Usd(parts
            .iter()
            .map(|(tokens, rate)| u128::from(*tokens) * rate.0)
            .sum::<u128>()
            / 1_000_000)
    }

    /// The most that a call within these bounds can cost, however it is cached.
    pub fn worst_case(&self, input: u64, output: u64, service: Service) -> Usd {
        self.cost(&Usage::plain(input, output), service)
    }

    /// The most output that `budget` pays for after `input` fresh tokens; `None` if output is free.
    pub fn affordable_output(&self, input: u64, budget: Usd) -> Option<u64> {
        let left = budget.saturating_sub(self.cost(&Usage::plain(input, 0), Service::Standard));
        (left.0 * 1_000_000)
            .checked_div(self.output.0)
            .map(|tokens| tokens as u64)
    }

    pub fn is_free(&self) -> bool {
        self.input == Usd::ZERO && self.output == Usd::ZERO
    }
}
