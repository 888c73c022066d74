//! Merges N attempts into one trial, in memory that grows not with N but with their variety.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use abn_core::{
    Answer, Attempt, Certainty, Cost, Ending, Grade, Merge, Model, OtherFailures, Outcome,
    Severity, Step, Trial, Usd, elect,
};

use crate::Plan;
use crate::cut::Cut;

/// One attempt as a cell sees it.
#[derive(Clone, Copy)]
pub(crate) struct Member<'a> {
    pub attempt: &'a Attempt,
    pub cut: &'a Cut,
    pub grade: Option<&'a Grade>,
    pub served_model: Option<&'a Arc<str>>,
}

/// The agents of one trial so far.
pub(crate) struct Panel<'a> {
    plan: &'a Plan,
    system: &'a str,
    merge: Merge,
    candidates: HashMap<u64, Candidate>,
    /// Hashes of the tool calls that they have made.
    searched: HashSet<u64>,
    sums: Sums,
}

#[derive(Default)]
struct Sums {
    seated: u64,
    is_lost: bool,
    has_diverged: bool,
    passed: u64,
    /// Where those without an answer ended.
    silent: Vec<(Ending, u64)>,
    /// The worst that graders found in those.
    silent_severity: Option<Severity>,
    used: Cut,
    is_unpriced: bool,
    /// The tokens of other models than the system's.
    judged: u64,
    verifier_calls: u64,
    duplicated: u64,
    waited: f64,
    retries: u64,
    interventions: Option<u64>,
    served_model: Option<Arc<str>>,
}

/// What the trial comes to if this answer is chosen.
struct Candidate {
    /// Its votes, the verifier's rating, or its own score, as the merge has it.
    merit: f64,
    artifact: u64,
    outcome: Outcome,
    score: f64,
    category: Option<Arc<str>>,
    severity: Option<Severity>,
    other_failures: OtherFailures,
    dimensions: Vec<(Arc<str>, f64)>,
}

impl<'a> Panel<'a> {
    pub fn new(plan: &'a Plan, system: &'a str, merge: Merge) -> Self {
        Self {
            plan,
            system,
            merge,
            candidates: HashMap::new(),
            searched: HashSet::new(),
            sums: Sums::default(),
        }
    }

    pub fn seated(&self) -> u64 {
        self.sums.seated
    }

    pub fn seat(&mut self, member: Member<'_>) {
        let Member { attempt, cut, grade, .. } = member;
        if cut.ending == Ending::Diverged {
            self.sums.has_diverged = true;
            return self.seat_lost();
        }
        if let Some(lead) = attempt.lead.as_ref().filter(|_| self.sums.seated == 0) {
            self.pay(self.system, lead);
        }
        let mut seconds = cut.seconds;
        if let Some(rating) =
            grade.and_then(|grade| grade.rating.as_ref()).filter(|_| self.merge == Merge::Best)
        {
            self.sums.verifier_calls += rating.checks;
            seconds += rating.seconds;
            for (account, step) in &rating.calls {
                self.sums.judged += step.usage.input + step.usage.output;
                self.pay(account, step);
            }
        }
        self.nominate(member, self.merge);

        let calls = || attempt.tool_uses().take(cut.tool_calls as usize).map(|tool| tool.call);
        let sums = &mut self.sums;
        sums.duplicated += calls().filter(|call| self.searched.contains(call)).count() as u64;
        self.searched.extend(calls());
        sums.seated += 1;
        sums.passed += u64::from(grade.is_some_and(|it| it.passed && it.answer.is_some()));
        sums.used.join(cut);
        // The agents work side by side, so the slowest sets the time.
        sums.used.seconds = sums.used.seconds.max(seconds);
        sums.waited = sums.waited.max(attempt.waited);
        sums.retries += attempt.retries;
        sums.interventions =
            sums.interventions.into_iter().chain(attempt.interventions).reduce(|a, b| a + b);
        if sums.served_model.is_none() {
            sums.served_model = member.served_model.cloned();
        }
    }

    /// Puts a synthesis in place of the agents' answers. It comes after them all.
    pub fn seat_synthesis(&mut self, synthesis: Member<'_>) {
        if !synthesis.attempt.steps.is_empty() {
            self.candidates.clear();
            (self.sums.silent, self.sums.silent_severity) = (Vec::new(), None);
            self.nominate(synthesis, Merge::Vote);
            self.sums.used.join(synthesis.cut);
            self.sums.used.seconds += synthesis.cut.seconds;
            self.sums.retries += synthesis.attempt.retries;
        }
    }

    /// A trial with a lost attempt is an error, not a trial with one agent fewer.
    pub fn seat_lost(&mut self) {
        self.sums.seated += 1;
        self.sums.is_lost = true;
    }

    /// Chooses the answer and empties the panel. `seed` settles ties, blind to which is right.
    pub fn close(&mut self, task: usize, seed: u64) -> Trial {
        let trial = if self.sums.is_lost {
            let failure_category = self.sums.has_diverged.then(|| Ending::Diverged.name().into());
            Trial { failure_category, ..Trial::default() }
        } else {
            self.verdict(task, seed)
        };
        self.clear();
        trial
    }

    pub fn clear(&mut self) {
        self.candidates.clear();
        self.searched.clear();
        self.sums = Sums::default();
    }

    fn nominate(&mut self, Member { cut, grade, .. }: Member<'_>, merge: Merge) {
        let Some((grade, answer)) = grade.and_then(|grade| Some((grade, grade.answer.as_ref()?)))
        else {
            let severity = grade.and_then(|grade| grade.severity);
            self.sums.silent_severity = self.sums.silent_severity.max(severity);
            match self.sums.silent.iter_mut().find(|(ending, _)| *ending == cut.ending) {
                Some((_, agents)) => *agents += 1,
                None => self.sums.silent.push((cut.ending, 1)),
            }
            return;
        };
        let (ballot, merit) = match merge {
            Merge::Vote | Merge::Synthesis => {
                (answer.ballot, f64::from(answer.ballot != Answer::BLANK))
            }
            // Each attempt stands alone: among equals, a common answer is as likely as it is common.
            Merge::Best => {
                (self.sums.seated, grade.rating.as_ref().map_or(0.0, |rating| rating.score))
            }
            Merge::Any => (self.sums.seated, grade.score + f64::from(u8::from(grade.passed))),
        };
        if matches!(merge, Merge::Best | Merge::Any) {
            match self.candidates.values().next().map(|best| best.merit) {
                Some(best) if merit < best => return,
                Some(best) if merit > best => self.candidates.clear(),
                _ => {}
            }
        }
        let candidate = self.candidates.entry(ballot).or_insert_with(|| {
            // Work that was done before a limit struck still passes, with the limit on record.
            let cause = if cut.ending == Ending::Finished { None } else { Some(cut.ending.name()) };
            let category = cause
                .or((!grade.passed).then(|| grade.category.as_deref().unwrap_or(abn_core::WRONG)));
            Candidate {
                merit: 0.0,
                artifact: answer.ballot,
                outcome: if grade.passed { Outcome::Passed } else { outcome(cut.ending) },
                score: grade.score,
                category: category.map(Arc::from),
                severity: grade.severity,
                other_failures: grade.other_failures.clone(),
                dimensions: grade.dimensions.clone(),
            }
        });
        candidate.merit += merit;
    }

    /// Adds a call that no one agent made.
    fn pay(&mut self, account: &str, step: &Step) {
        let price = self.plan.prices.get(account);
        self.sums.is_unpriced |= price.is_none();
        self.sums.used.join(&Cut::of_step(step, price));
    }

    fn verdict(&self, task: usize, seed: u64) -> Trial {
        let sums = &self.sums;
        let trial = Trial {
            cost: self.cost(&self.plan.experiment.systems[self.system].model),
            agents_passed: Some(sums.passed),
            served_model: sums.served_model.clone(),
            duplicated_search: (sums.used.tool_calls > 0)
                .then(|| sums.duplicated as f64 / sums.used.tool_calls as f64),
            human_interventions: sums.interventions,
            ..Trial::default()
        };
        // The bits of a float that is not negative are in the same order as it.
        let merits =
            self.candidates.iter().map(|(ballot, candidate)| (*ballot, candidate.merit.to_bits()));
        if let Some(chosen) = elect(seed, merits).map(|ballot| &self.candidates[&ballot]) {
            return Trial {
                outcome: chosen.outcome,
                score: Some(chosen.score),
                artifact: Some(chosen.artifact),
                failure_category: chosen.category.clone(),
                severity: chosen.severity,
                other_failures: chosen.other_failures.clone(),
                dimensions: chosen.dimensions.clone(),
                ..trial
            };
        }
        let ending = sums
            .silent
            .iter()
            .max_by_key(|(_, agents)| *agents)
            .map_or(Ending::Finished, |(ending, _)| *ending);
        let category = if ending == Ending::Finished { "no answer" } else { ending.name() };
        Trial {
            outcome: outcome(ending),
            score: Some(0.0),
            failure_category: Some(category.into()),
            severity: sums.silent_severity.max(self.plan.severity_of_silence(task)),
            ..trial
        }
    }

    fn cost(&self, model: &Model) -> Cost {
        let (sums, used) = (&self.sums, &self.sums.used);
        let known = |tokens: u64| (used.certainty != Certainty::Unknown).then_some(tokens);
        let is_priced = !sums.is_unpriced && self.plan.prices.contains_key(self.system);
        let is_billed = used.turns > 0 && used.billed_turns == used.turns;
        let usd: Option<Usd> = (is_billed || is_priced && known(0).is_some()).then_some(used.usd);
        let own_tokens = known(used.input + used.output)
            .filter(|_| sums.judged == 0)
            .map(|tokens| tokens as f64);
        Cost {
            input_tokens: known(used.input),
            cached_input_tokens: known(used.cached_input),
            output_tokens: known(used.output),
            usd,
            seconds: (!used.is_untimed).then_some(used.seconds),
            waited_seconds: Some(sums.waited),
            // A multiplication and an addition for each weight and token.
            flops: own_tokens.zip(model.weights).map(|(tokens, weights)| 2.0 * weights * tokens),
            joules: own_tokens.zip(model.joules_per_token).map(|(tokens, joules)| tokens * joules),
            first_token_seconds: used.first_token,
            turns: Some(used.turns),
            tool_calls: Some(used.tool_calls),
            verifier_calls: Some(sums.verifier_calls),
            retries: Some(sums.retries),
            estimated: used.certainty == Certainty::Estimated,
        }
    }
}

/// The outcome of an attempt that ended so and did not pass.
fn outcome(ending: Ending) -> Outcome {
    match ending {
        Ending::Finished | Ending::Crashed => Outcome::Failed,
        Ending::Refused => Outcome::Refused,
        Ending::Diverged | Ending::Error => Outcome::Error,
        _ => Outcome::Limit,
    }
}
