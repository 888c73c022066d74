//! Merges N attempts into one trial, in memory that does not grow with N but with their answers.

use std::collections::HashMap;
use std::sync::Arc;

use abn_core::{Attempt, Certainty, Cost, Ending, Grade, Model, Outcome, Trial, Usd, mix};

use crate::cut::Cut;

/// Where an attempt without an answer can end, with the trial's outcome if most of its agents did.
const SILENCES: [(Ending, Outcome); 5] = [
    (Ending::Finished, Outcome::Failed),
    (Ending::Refused, Outcome::Refused),
    (Ending::OutOfContext, Outcome::Limit),
    (Ending::OutOfTime, Outcome::Limit),
    (Ending::OutOfBudget, Outcome::Limit),
];

/// The agents of one trial so far.
#[derive(Default)]
pub(crate) struct Panel {
    pub seated: u64,
    lost: u64,
    passed: u64,
    candidates: HashMap<u64, Candidate>,
    silent: [u64; SILENCES.len()],
    used: Cut,
    waited: f64,
    retries: u64,
    served_model: Option<Arc<str>>,
}

struct Candidate {
    votes: u64,
    score: f64,
    passed: bool,
}

impl Panel {
    pub fn seat(
        &mut self,
        attempt: &Attempt,
        cut: &Cut,
        grade: Option<&Grade>,
        served_model: Option<&Arc<str>>,
    ) {
        self.seated += 1;
        match grade.and_then(|grade| Some((grade, grade.answer.as_ref()?))) {
            Some((&Grade { score, passed, .. }, answer)) => {
                self.passed += u64::from(passed);
                let candidate = self.candidates.entry(answer.ballot);
                candidate
                    .or_insert(Candidate {
                        votes: 0,
                        score,
                        passed,
                    })
                    .votes += 1;
            }
            None => {
                let silence = SILENCES.iter().position(|silence| silence.0 == cut.ending);
                self.silent[silence.unwrap_or(0)] += 1;
            }
        }
        self.used.input += cut.input;
        self.used.cached_input += cut.cached_input;
        self.used.output += cut.output;
        self.used.usd += cut.usd;
        // The agents work side by side, so the slowest sets the time.
        self.used.seconds = self.used.seconds.max(cut.seconds);
        self.used.first_token = self
            .used
            .first_token
            .into_iter()
            .chain(cut.first_token)
            .reduce(f64::min);
        self.used.turns += cut.turns;
        self.used.is_untimed |= cut.is_untimed;
        self.used.certainty = self.used.certainty.max(cut.certainty);
        self.waited = self.waited.max(attempt.waited);
        self.retries += attempt.retries;
        if self.served_model.is_none() {
            self.served_model = served_model.cloned();
        }
    }

    /// A trial with a lost attempt is an error, not a trial with one agent fewer.
    pub fn seat_lost(&mut self) {
        self.seated += 1;
        self.lost += 1;
    }

    /// Takes the vote and empties the panel. `seed` settles ties, blind to which answer is right.
    pub fn close(&mut self, seed: u64, model: &Model, is_priced: bool) -> Trial {
        let trial = if self.lost > 0 {
            Trial::default()
        } else {
            self.verdict(seed, self.cost(model, is_priced))
        };
        let mut candidates = std::mem::take(&mut self.candidates);
        candidates.clear();
        *self = Self {
            candidates,
            ..Self::default()
        };
        trial
    }

    fn verdict(&self, seed: u64, cost: Cost) -> Trial {
        let winner = self
            .candidates
            .iter()
            .max_by_key(|(ballot, candidate)| (candidate.votes, mix(seed, **ballot)));
        let (outcome, score, category) = match winner {
            Some((
                _,
                Candidate {
                    passed: true,
                    score,
                    ..
                },
            )) => (Outcome::Passed, *score, None),
            Some((_, Candidate { score, .. })) => (Outcome::Failed, *score, Some("wrong answer")),
            None => {
                let commonest = SILENCES
                    .iter()
                    .zip(self.silent)
                    .max_by_key(|(_, agents)| *agents);
                let (&(ending, outcome), _) = commonest.expect("the table is not empty");
                (
                    outcome,
                    0.0,
                    Some(if ending == Ending::Finished {
                        "no answer"
                    } else {
                        ending.name()
                    }),
                )
            }
        };
        Trial {
            outcome,
            score: Some(score),
            cost,
            agents_passed: Some(self.passed),
            served_model: self.served_model.clone(),
            artifact: winner.map(|(ballot, _)| *ballot),
            failure_category: category.map(Arc::from),
            ..Trial::default()
        }
    }

    fn cost(&self, model: &Model, is_priced: bool) -> Cost {
        let used = &self.used;
        let known = |tokens: u64| (used.certainty != Certainty::Unknown).then_some(tokens);
        let tokens = known(used.input + used.output).map(|tokens| tokens as f64);
        let usd: Option<Usd> = tokens.filter(|_| is_priced).map(|_| used.usd);
        Cost {
            input_tokens: known(used.input),
            cached_input_tokens: known(used.cached_input),
            output_tokens: known(used.output),
            usd,
            seconds: (!used.is_untimed).then_some(used.seconds),
            waited_seconds: Some(self.waited),
            // A multiplication and an addition for each weight and token.
            flops: tokens
                .zip(model.weights)
                .map(|(tokens, weights)| 2.0 * weights * tokens),
            joules: tokens
                .zip(model.joules_per_token)
                .map(|(tokens, joules)| tokens * joules),
            first_token_seconds: used.first_token,
            turns: Some(used.turns),
            tool_calls: Some(0),
            verifier_calls: Some(0),
            retries: Some(self.retries),
            estimated: used.certainty == Certainty::Estimated,
        }
    }
}
