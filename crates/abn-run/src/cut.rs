//! What an attempt would have been under smaller limits: a prefix of itself.

use abn_core::{
    Attempt, Budget, Certainty, Ending, Limits, Price, Service, Stage, Step, ToolUse, Usage, Usd,
};

/// What an attempt used up to some point, priced as if it had run alone.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Cut {
    pub ending: Ending,
    /// Whether the limits stopped it before its own end.
    pub is_short: bool,
    pub input: u64,
    pub cached_input: u64,
    pub output: u64,
    /// Zero where there is no price.
    pub usd: Usd,
    pub seconds: f64,
    pub is_untimed: bool,
    pub first_token: Option<f64>,
    pub turns: u64,
    /// The turns whose cost is an endpoint's own figure, which needs no price and no count.
    pub billed_turns: u64,
    pub tool_calls: u64,
    pub stage: Stage,
    pub certainty: Certainty,
    /// The size of the last call, which is all that the next can find in a cache.
    pub context: u64,
}

impl Cut {
    /// Follows `attempt` to its end, or to the first event that crosses `limits` or `output_cap`.
    pub fn of(
        attempt: &Attempt,
        limits: Limits,
        output_cap: Option<u64>,
        price: Option<&Price>,
    ) -> Self {
        let mut cut = Self {
            ending: attempt.ending,
            stage: Stage { moves: 0, state: attempt.first_state },
            ..Self::default()
        };
        if let Some(lead) = &attempt.lead {
            // The workers wait for the brief. Its tokens are the trial's, not each worker's.
            cut.seconds = limits
                .duration()
                .map_or(f64::MAX, |limit| limit.as_secs_f64())
                .min(lead.seconds.unwrap_or(0.0));
        }
        let start = cut.seconds;
        for step in &attempt.steps {
            let crossed = cut.follow(step, limits, output_cap, price);
            if let Some(ending) = crossed.or_else(|| {
                step.tools.iter().find_map(|tool| cut.follow_tool(tool, attempt, limits))
            }) {
                return Self { ending, is_short: true, ..cut };
            }
        }
        cut.tool_calls += attempt.tools.len() as u64;
        cut.seconds = attempt.seconds.map_or(cut.seconds, |seconds| start + seconds);
        if let Some(usd) = attempt.usd {
            (cut.usd, cut.billed_turns) = (usd, cut.turns);
        }
        cut
    }

    pub fn of_step(step: &Step, price: Option<&Price>) -> Self {
        let mut cut = Self::default();
        cut.follow(step, Limits::default(), None, price);
        cut
    }

    /// Adds all that `other` used but its time, which may have passed side by side.
    pub fn join(&mut self, other: &Self) {
        self.input += other.input;
        self.cached_input += other.cached_input;
        self.output += other.output;
        self.usd += other.usd;
        self.turns += other.turns;
        self.billed_turns += other.billed_turns;
        self.tool_calls += other.tool_calls;
        self.first_token = self.first_token.into_iter().chain(other.first_token).reduce(f64::min);
        self.is_untimed |= other.is_untimed;
        self.certainty = self.certainty.max(other.certainty);
    }

    /// The output tokens that `budget` still allows to a call with this much input.
    pub fn room(&self, budget: Option<Budget>, input: u64, price: Option<&Price>) -> Option<u64> {
        match budget? {
            Budget::OutputTokens(tokens) => Some(tokens.saturating_sub(self.output)),
            Budget::TotalTokens(tokens) => {
                Some(tokens.saturating_sub(self.input + self.output + input))
            }
            Budget::Usd(usd) => price?.affordable_output(input, usd.saturating_sub(self.usd)),
        }
    }

    /// Adds as much of `step` as fits, and says which limit it crossed.
    fn follow(
        &mut self,
        step: &Step,
        limits: Limits,
        output_cap: Option<u64>,
        price: Option<&Price>,
    ) -> Option<Ending> {
        if self.room(limits.budget, 0, price) == Some(0) {
            return Some(Ending::OutOfBudget);
        }
        let mut usage = self.alone(step.usage);
        let room = self.room(limits.budget, usage.input, price).into_iter().chain(output_cap).min();
        let mut crossed = None;
        let mut seconds = step.seconds.unwrap_or(0.0);
        // Only the ends of a reply are timed, so its tokens are taken to be evenly spaced.
        let per_token = (seconds - step.first_token) / step.usage.output.max(1) as f64;
        if let Some(room) = room.filter(|room| usage.output > *room) {
            (usage.output, seconds) = (room, step.first_token + per_token * room as f64);
            crossed = Some(Ending::OutOfBudget);
        }
        let left = limits.duration().map(|limit| limit.as_secs_f64() - self.seconds);
        if let Some(left) = left.filter(|left| seconds > *left) {
            usage.output = usage.output.min(((left - step.first_token) / per_token) as u64);
            (seconds, crossed) = (left, Some(Ending::OutOfTime));
            self.certainty = self.certainty.max(Certainty::Estimated);
        }
        if let Some(Budget::TotalTokens(tokens)) = limits.budget {
            usage.input = usage.input.min(tokens.saturating_sub(self.input + self.output));
            usage.cached_input = usage.cached_input.min(usage.input);
        }

        self.input += usage.input;
        self.cached_input += usage.cached_input;
        self.output += usage.output;
        self.usd += price.map_or(Usd::ZERO, |price| price.cost(&usage, Service::Standard));
        if let Some(Budget::Usd(usd)) = limits.budget {
            self.usd = self.usd.min(usd);
        }
        self.first_token = self
            .first_token
            .or((self.turns == 0 && step.first_token > 0.0).then_some(step.first_token));
        self.turns += 1;
        self.seconds += seconds;
        self.is_untimed |= step.seconds.is_none();
        self.certainty = self.certainty.max(step.certainty);
        self.context = usage.input + usage.output;
        self.stage.moves += usize::from(crossed.is_none());
        crossed
    }

    fn follow_tool(&mut self, tool: &ToolUse, attempt: &Attempt, limits: Limits) -> Option<Ending> {
        self.tool_calls += 1;
        self.seconds += tool.seconds;
        self.stage = Stage { moves: self.stage.moves + 1, state: tool.state.or(self.stage.state) };
        let limit = limits.time.filter(|limit| self.seconds > limit.0.as_secs_f64())?;
        self.seconds = limit.0.as_secs_f64();
        let kept = attempt.states_at.iter().find(|(time, _)| *time == limit);
        self.stage.state = kept.map(|(_, state)| *state).or(self.stage.state);
        Some(Ending::OutOfTime)
    }

    /// Takes away the cache hits that only other attempts made possible.
    fn alone(&self, usage: Usage) -> Usage {
        Usage { cached_input: usage.cached_input.min(self.context), reasoning: 0, ..usage }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use abn_core::Time;
    use proptest::prelude::*;

    use super::*;

    fn attempt(steps: &[(u64, u64, f64)]) -> Attempt {
        let step = |&(input, output, seconds): &(u64, u64, f64)| Step {
            usage: Usage::plain(input, output),
            seconds: Some(seconds),
            ..Step::default()
        };
        Attempt { steps: steps.iter().map(step).collect(), ..Attempt::default() }
    }

    fn cut(attempt: &Attempt, budget: Option<Budget>, seconds: Option<u64>) -> Cut {
        let price =
            serde_json::from_str(r#"{"input": 2, "cached_input": 0.5, "output": 10}"#).unwrap();
        let time = seconds.map(|seconds| Time(Duration::from_secs(seconds)));
        Cut::of(attempt, Limits { budget, time }, None, Some(&price))
    }

    #[test]
    fn the_first_limit_crossed_ends_it() {
        let reply = attempt(&[(50, 100, 10.0)]);
        let seen = |cut: Cut| (cut.ending, cut.output, cut.seconds);
        let tokens = |tokens| Some(Budget::OutputTokens(tokens));
        assert_eq!(seen(cut(&reply, tokens(100), Some(10))), (Ending::Finished, 100, 10.0));
        assert_eq!(seen(cut(&reply, tokens(20), Some(5))), (Ending::OutOfBudget, 20, 2.0));
        assert_eq!(seen(cut(&reply, tokens(80), Some(5))), (Ending::OutOfTime, 50, 5.0));
        assert_eq!(cut(&reply, Some(Budget::TotalTokens(149)), None).output, 99);
        assert_eq!(cut(&reply, Usd::from_dollars(0.0006).map(Budget::Usd), None).output, 50);
    }

    #[test]
    fn a_first_call_never_keeps_the_pools_cache_hits() {
        let mut reply = attempt(&[(1000, 200, 1.0)]);
        reply.steps[0].usage.cached_input = 600;
        assert_eq!(cut(&reply, None, None).usd.dollars(), 0.004);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn use_stays_within_the_budget_and_grows_with_it(
            steps in prop::collection::vec((1..500_u64, 1..500_u64, 0.1..9.0), 1..5),
            tokens in 1..3000_u64,
            more in 0..3000_u64,
        ) {
            let attempt = attempt(&steps);
            let whole: u64 = steps.iter().map(|step| step.0 + step.1).sum();
            let [small, large] = [tokens, tokens + more].map(|tokens| cut(&attempt, Some(Budget::TotalTokens(tokens)), None));
            prop_assert_eq!(small.input + small.output, whole.min(tokens));
            prop_assert_eq!(small.is_short, whole > tokens);
            prop_assert!(small.usd <= large.usd && small.seconds <= large.seconds + 1e-9);
        }
    }
}
