//! Which cells can share their attempts, and under what limits those must be bought.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use abn_core::{
    Attempt, Budget, Cell, Harness, Key, Limits, Merge, Model, Price, Problem, Time, Topology, mix,
};
use abn_models::prices;
use abn_store::Twins;
use serde::Serialize;
use serde_json::json;

use crate::Plan;
use crate::cut::Cut;

/// The output limit of a call that has no other, as its worst case must be known. Vendors' models
/// need room to reason; other servers often have a short context, which must hold the limit too.
const VENDOR_OUTPUT_CAP: u64 = 16_384;
const OTHER_OUTPUT_CAP: u64 = 4096;

/// Attempts that differ only in task and sample number.
///
/// Each repeat takes `width` consecutive samples of each task. A cell of N agents needs only the
/// first N of those, so later places are bought under no more than the wider cells ask for.
pub(crate) struct Pool {
    pub system: String,
    pub identity: Identity,
    pub repeats: u64,
    pub width: u64,
    /// By rising `end` and falling limits.
    pub tiers: Vec<Tier>,
    pub uses: Vec<Use>,
    /// For a pool of syntheses, the pool and the use of it whose answers they merge.
    pub members: Option<(usize, usize)>,
    /// Whether a cell picks among its attempts by a verifier.
    pub is_verified: bool,
    /// What its marks must cover besides the attempt's end: the cuts, and the verifier's rating.
    marking: u64,
}

/// All that shapes an attempt besides its task. Graders, keys and names are not here.
#[derive(Clone, Default, Serialize)]
pub(crate) struct Identity {
    /// The model and the harness, with the contents of its files and its sandbox's image.
    system: Option<Key>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub told: Option<Budget>,
    /// The limit on each call of an attempt that makes several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call_cap: Option<u64>,
    /// Where a budget in dollars stopped an agent depends on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    price: Option<Price>,
    /// The time limits at which a sandbox's state is kept.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub times: BTreeSet<Time>,
    /// The only limits that it serves, where its attempts cannot be cut afterwards.
    #[serde(skip_serializing_if = "Option::is_none")]
    own_limits: Option<Limits>,
    /// How many workers share each brief of a lead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub team: Option<u64>,
    /// The limit on a brief: the largest budget that one of its workers has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub brief_cap: Option<u64>,
    /// A hash of the cell that it is bought for alone, or whose trials it merges.
    #[serde(skip_serializing_if = "Option::is_none")]
    cell: Option<Key>,
    /// Counts systems that are declared alike, so that an A/A test compares different attempts.
    twin: u64,
}

/// The places of a repeat below `end` that no earlier tier has.
#[derive(Clone, Copy)]
pub(crate) struct Tier {
    pub end: u64,
    pub limits: Limits,
}

/// A cell's use of a pool.
pub(crate) struct Use {
    pub cell: usize,
    pub agents: u64,
    pub merge: Merge,
    /// What one agent may use in this cell.
    pub limits: Limits,
    /// The same, in the terms that attempts are bought in.
    pub bought_as: Limits,
    /// Its attempts were stopped at its own limits, and need no cutting.
    is_own: bool,
    /// How many places of each repeat it takes its trials from.
    pub reach: u64,
    /// The pool that holds its merged answers.
    pub synthesis: Option<usize>,
}

impl Pool {
    fn new(system: &str, identity: Identity, repeats: u64) -> Self {
        let (tiers, uses) = Default::default();
        Self {
            system: system.to_owned(),
            identity,
            repeats,
            width: 0,
            tiers,
            uses,
            members: None,
            is_verified: false,
            marking: 0,
        }
    }

    /// `salt` sets apart the pools of a fresh edition.
    pub fn key(&self, salt: Option<Key>) -> Key {
        Key::of(&(&self.identity, salt))
    }

    /// Shared by all pools of one model and harness, as a grid can have thousands.
    pub fn lock(&self, salt: Option<Key>) -> Key {
        Key::of(&(self.identity.system, salt))
    }

    /// The key that its marks on `task` are filed under.
    pub fn rubric(&self, plan: &Plan, task: usize) -> u64 {
        mix(plan.roster.rubrics[task], self.marking)
    }

    /// The number of attempts on each task.
    pub fn size(&self) -> u64 {
        self.width * self.repeats
    }

    /// The samples that one trial of `cell` spans. It takes those within its reach.
    pub fn samples(&self, cell: &Use, number: u64) -> Range<u64> {
        let sample = |seat: u64| seat / cell.reach * self.width + seat % cell.reach;
        sample(number * cell.agents)..sample((number + 1) * cell.agents - 1) + 1
    }

    pub fn tier_of(&self, sample: u64) -> usize {
        self.tiers.partition_point(|tier| tier.end <= sample % self.width)
    }

    fn lay_out(&mut self, plan: &Plan) {
        let mut widest_first: Vec<_> = self.uses.iter().filter(|cell| !cell.is_starved()).collect();
        widest_first.sort_by_key(|cell| Reverse(cell.agents));
        for cell in widest_first {
            let last = self.tiers.last().copied();
            let limits = last.map_or(cell.bought_as, |tier| tier.limits.widened(cell.bought_as));
            match last {
                Some(tier) if tier.limits == limits => continue,
                Some(tier) if tier.end == cell.agents => drop(self.tiers.pop()),
                _ => {}
            }
            self.tiers.push(Tier { end: cell.agents, limits });
        }
        self.tiers.reverse();
        self.width = self.tiers.last().map_or(0, |tier| tier.end);
        if self.identity.team.is_some() {
            let most = call_cap(&plan.experiment.systems[&self.system].model);
            let budget = match self.tiers.first().and_then(|tier| tier.limits.budget) {
                Some(Budget::OutputTokens(tokens) | Budget::TotalTokens(tokens)) => tokens,
                _ => most,
            };
            (self.identity.team, self.identity.brief_cap) =
                (Some(self.width), Some(budget.min(most)));
        }
        for cell in self.uses.iter_mut().filter(|cell| !cell.is_starved()) {
            // Trials must not share a brief, and more syntheses would cost more.
            let once_a_repeat = self.identity.team.is_some() || cell.merge == Merge::Synthesis;
            let covering = self.tiers.iter().take_while(|tier| tier.limits.covers(cell.bought_as));
            cell.reach = if once_a_repeat {
                cell.agents
            } else {
                covering.last().map_or(0, |tier| tier.end)
            };
        }

        self.is_verified = self.uses.iter().any(|cell| cell.merge == Merge::Best);
        let has_states = plan.experiment.systems[&self.system].harness.needs_sandbox();
        let cuts: BTreeSet<_> =
            self.uses.iter().filter(|_| has_states).map(|cell| cell.limits).collect();
        self.marking = Key::of(&(cuts, self.is_verified.then_some(plan.roster.verifier))).short();
    }

    /// The pool that merges the answers of one of its uses, once a repeat.
    fn syntheses(&self, plan: &Plan, members: (usize, usize)) -> Self {
        let cell = &self.uses[members.1];
        let identity = Identity {
            cell: Some(Key::of(&(
                "synthesis",
                &self.identity,
                self.width,
                cell.agents,
                cell.limits,
            ))),
            call_cap: Some(call_cap(&plan.experiment.systems[&self.system].model)),
            team: None,
            brief_cap: None,
            ..self.identity.clone()
        };
        let tiers = vec![Tier { end: 1, limits: Limits::default() }];
        Self {
            width: 1,
            tiers,
            members: Some(members),
            ..Self::new(&self.system, identity, self.repeats)
        }
    }
}

impl Use {
    /// Its agents could not write a single token, so nothing is bought for it.
    pub fn is_starved(&self) -> bool {
        matches!(self.bought_as.budget, Some(Budget::OutputTokens(0) | Budget::TotalTokens(0)))
    }

    /// What `attempt` comes to in this cell.
    pub fn cut(&self, attempt: &Attempt, price: Option<&Price>) -> Cut {
        match self.is_own {
            true => Cut::of(attempt, Limits::default(), None, price),
            false => Cut::of(
                attempt,
                self.limits,
                self.bought_as.budget.and_then(Budget::output_tokens),
                price,
            ),
        }
    }
}

pub(crate) fn gather(plan: &Plan) -> Result<(Vec<Pool>, Twins), Problem> {
    let mut pools: Vec<Pool> = Vec::new();
    let (mut twins, mut index) = (Twins::new(), 0..);
    for cells in plan.cells.chunk_by(|a, b| a.system == b.system) {
        let name = &cells[0].system;
        let (system, grid) = (&plan.experiment.systems[name], plan.experiment.grid_of(name));
        let (harness, price) = (&system.harness, plan.prices.get(name));
        let is_own = harness.is_outside() || harness.needs_sandbox() && plan.roster.graded_in_place;
        let shared = Identity {
            system: Some(system_key(plan, name)),
            call_cap: (!harness.is_single_call()).then(|| call_cap(&system.model)),
            price: price.filter(|_| !harness.is_single_call() && grid.usd.is_some()).cloned(),
            times: grid
                .time
                .iter()
                .flatten()
                .filter(|_| harness.needs_sandbox() && !is_own)
                .copied()
                .collect(),
            ..Identity::default()
        };
        let mut places = HashMap::new();
        for (cell, index) in cells.iter().zip(&mut index) {
            let limits = Limits { budget: cell.share(), time: cell.time };
            let bought_as = bought_as(limits, &system.model, price, harness.is_single_call())
                .map_err(|problem| problem.under(&["systems", name, "model"]))?;
            let identity = Identity {
                effort: cell.effort.clone(),
                told: limits.budget.filter(|_| cell.told),
                own_limits: is_own.then_some(limits),
                team: (cell.topology == Topology::Hierarchical).then_some(0),
                cell: (grid.direct == Some(true)).then(|| {
                    Key::of(&Cell { system: String::new(), merge: Merge::Vote, ..cell.clone() })
                }),
                ..shared.clone()
            };
            let key = Key::of(&identity);
            let place = *places.entry(key).or_insert_with(|| {
                let kept = plan.twins.get(&key).and_then(|kept| kept.get(name));
                let alike = twins.entry(key).or_default();
                let twin = kept.copied().unwrap_or(alike.len() as u64);
                alike.insert(name.clone(), twin);
                pools.push(Pool::new(name, Identity { twin, ..identity }, grid.repeats()));
                pools.len() - 1
            });
            let (agents, merge) = (cell.agents, cell.merge);
            // One agent has nothing to be merged with.
            let merge = if agents == 1 { Merge::Vote } else { merge };
            pools[place].uses.push(Use {
                cell: index,
                agents,
                merge,
                limits,
                bought_as,
                is_own,
                reach: 0,
                synthesis: None,
            });
        }
    }
    for place in 0..pools.len() {
        pools[place].lay_out(plan);
        for cell in 0..pools[place].uses.len() {
            if pools[place].uses[cell].merge == Merge::Synthesis
                && !pools[place].uses[cell].is_starved()
            {
                pools[place].uses[cell].synthesis = Some(pools.len());
                pools.push(pools[place].syntheses(plan, (place, cell)));
            }
        }
    }
    Ok((pools, twins))
}

fn system_key(plan: &Plan, name: &str) -> Key {
    let system = &plan.experiment.systems[name];
    // An attempt whose reasoning has expired starts again, so the limit shapes none.
    let mut harness = json!(Harness { reasoning_ttl: None, ..system.harness.clone() });
    if let Some(user) = &system.harness.user {
        harness["user"]["model"] = json!(user.model.identity());
    }
    Key::of(&(system.model.identity(), harness, plan.roster.harnesses.get(name)))
}

/// The limit on the output of one call of several.
pub(crate) fn call_cap(model: &Model) -> u64 {
    let usual = if model.vendor().is_some() { VENDOR_OUTPUT_CAP } else { OTHER_OUTPUT_CAP };
    within_reach(model, model.output_cap().unwrap_or(usual))
}

/// Providers refuse a limit above the model's own.
fn within_reach(model: &Model, tokens: u64) -> u64 {
    prices::limits(model).max_output.map_or(tokens, |most| most.min(tokens))
}

/// A single call can be limited only in its output, so there every budget becomes a limit on that.
fn bought_as(
    limits: Limits,
    model: &Model,
    price: Option<&Price>,
    is_single_call: bool,
) -> Result<Limits, Problem> {
    if model.batch && limits.time.is_some() {
        let cause = "a batch API hides how long each attempt took, so it cannot serve a time limit";
        return Err(Problem::new("batch", cause, "remove `batch` or the grid's `time`"));
    }
    let budget = match (limits.budget, price) {
        (Some(Budget::OutputTokens(tokens) | Budget::TotalTokens(tokens)), _) => Some(tokens),
        (Some(Budget::Usd(usd)), Some(price)) => price.affordable_output(0, usd),
        (Some(Budget::Usd(_)), None) => {
            let cause = format!("the budgets are in dollars, and `{}` has no price", model.name);
            return Err(Problem::new("price", cause, "add `price: {input: 2, output: 10}`"));
        }
        (None, _) => None,
    };
    if !is_single_call {
        return Ok(limits);
    }
    let is_capped = model.output_cap().is_some() || price.is_some_and(|price| !price.is_free());
    let tokens = budget.or(is_capped.then(|| call_cap(model)));
    Ok(Limits {
        budget: tokens.map(|tokens| Budget::OutputTokens(within_reach(model, tokens))),
        ..limits
    })
}
