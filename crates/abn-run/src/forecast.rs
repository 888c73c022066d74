//! What a run would have to buy, and what that is likely to cost. Nothing here calls a model.

use std::collections::{BTreeSet, HashMap};

use abn_core::{
    Attempt, Budget, Certainty, Key, Limits, Message, Request, Service, Spent, Usage, Usd,
};
use abn_store::{Call, Store};
use serde::Serialize;

use crate::bill::{Bill, add};
use crate::cut::Cut;
use crate::pool::Pool;
use crate::stock::{Found, Gap, Shelf, Stock};
use crate::{Inputs, Options, Plan, Result, agent, notices, road};

/// Stored attempts to learn a pool's habits from, and how many of them may be of one task.
const SAMPLE: usize = 2000;
const SAMPLE_A_TASK: u64 = 20;
const ABSENT_SHOWN: usize = 3;

#[derive(Serialize)]
pub struct Forecast {
    pub name: String,
    pub tasks: usize,
    pub cells: usize,
    pub systems: Vec<Outlook>,
    pub total: Outlook,
    pub spent: Spent,
    pub notices: Vec<String>,
}

/// Likely figures rest on stored attempts, and are unknown until there are some.
#[derive(Clone, Serialize)]
pub struct Outlook {
    pub system: String,
    pub stored: u64,
    /// Handed to a batch API by an earlier run, and waiting to be collected.
    pub in_batches: u64,
    pub to_buy: u64,
    /// The attempts that running each cell on its own, from nothing, would take.
    pub without_reuse: u64,
    pub likely_usd: Option<Usd>,
    pub worst_usd: Option<Usd>,
    /// What the output alone costs if every attempt and lead uses its whole budget of output tokens.
    pub worst_output_usd: Option<Usd>,
    pub likely_usd_without_reuse: Option<Usd>,
    pub likely_seconds: Option<f64>,
    /// If every attempt ran to its time limit or, without one, took as long as the slowest so far.
    pub worst_seconds: Option<f64>,
}

impl Outlook {
    fn nothing(system: &str) -> Self {
        Self {
            system: system.to_owned(),
            stored: 0,
            in_batches: 0,
            to_buy: 0,
            without_reuse: 0,
            likely_usd: Some(Usd::ZERO),
            worst_usd: Some(Usd::ZERO),
            worst_output_usd: Some(Usd::ZERO),
            likely_usd_without_reuse: Some(Usd::ZERO),
            likely_seconds: Some(0.0),
            worst_seconds: Some(0.0),
        }
    }

    fn add(&mut self, other: &Self) {
        self.stored += other.stored;
        self.in_batches += other.in_batches;
        self.to_buy += other.to_buy;
        self.without_reuse += other.without_reuse;
        add(&mut self.likely_usd, other.likely_usd);
        add(&mut self.worst_usd, other.worst_usd);
        add(&mut self.worst_output_usd, other.worst_output_usd);
        add(&mut self.likely_usd_without_reuse, other.likely_usd_without_reuse);
        add(&mut self.likely_seconds, other.likely_seconds);
        add(&mut self.worst_seconds, other.worst_seconds);
    }
}

pub fn forecast(
    plan: &Plan,
    inputs: &Inputs,
    store: &Store,
    options: &Options,
) -> Result<Forecast> {
    let edition = store.edition(&plan.experiment.name)?;
    let salt = edition.and_then(|edition| edition.salt);
    let known = Shelf::all(plan, store, salt, true)?;
    let unused_salt = Some(Key::of("fresh"));
    let shelves = Shelf::all(plan, store, if options.fresh { unused_salt } else { salt }, true)?;

    let mut systems: Vec<_> =
        plan.experiment.systems.keys().map(|name| Outlook::nothing(name)).collect();
    let (mut total, mut notices) = (Outlook::nothing("all"), notices::in_advance(plan));
    notices.extend(absent(inputs));
    for (shelf, known) in shelves.iter().zip(&known) {
        let guide = Guide { plan, pool: shelf.pool, sample: sample(plan, known, store)? };
        let (stock, sent) = (Stock::take(shelf, store)?, in_batches(plan, shelf, store)?);
        let outlook = guide.outlook(inputs, &stock, &sent, options.concurrency);
        total.add(&outlook);
        systems
            .iter_mut()
            .filter(|system| system.system == outlook.system)
            .for_each(|system| system.add(&outlook));
    }
    if total.in_batches > 0 {
        notices.push(format!(
            "An earlier run sent {} of the attempts in a batch, which the next run collects.",
            total.in_batches
        ));
    }
    let refusals = plan
        .experiment
        .cast()
        .filter(|_| total.to_buy + total.in_batches > 0)
        .filter_map(|cast| plan.check_cap(&cast).err());
    // Many systems may have the same fault.
    notices.extend(BTreeSet::from_iter(refusals.map(|problem| {
        format!("A run would not start: {}. To mend that, {}.", problem.cause, problem.fix)
    })));

    if plan.experiment.cast().count() > systems.len()
        || plan.pools.iter().any(|pool| pool.identity.team.is_some())
    {
        notices.push(
            "Judges and simulated users are left out, and leads count only in the cost of output. The cap covers them all."
                .into(),
        );
    }
    if let (None, None, Some(usd)) = (total.likely_usd, total.worst_usd, total.worst_output_usd) {
        notices.push(format!(
            "If every agent uses its whole budget, their output costs {usd} at the base rate. Their input comes on top."
        ));
        if let Some(cap) = plan.experiment.max_cost.filter(|cap| *cap < usd) {
            notices.push(format!("`max_cost` stops the run at {cap}, with a sample to report on."));
        }
    }
    let bill = match edition.filter(|_| !options.fresh) {
        Some(edition) => Bill::read(plan, store, edition)?,
        None => Bill::empty(plan),
    };
    if let Some((cap, likely)) = plan.experiment.max_cost.zip(total.likely_usd)
        && bill.against_cap + likely > cap
    {
        let left = cap.saturating_sub(bill.against_cap);
        notices.push(format!(
            "The cap leaves {left}, so the run will probably stop early and report on a sample."
        ));
    }
    Ok(Forecast {
        name: plan.experiment.name.clone(),
        tasks: plan.order.len(),
        cells: plan.cells.len(),
        systems,
        total,
        spent: bill.spent,
        notices,
    })
}

/// An image's id and a model's weights are in the keys of attempts, so without them none is found.
fn absent(Inputs { absent, .. }: &Inputs) -> Option<String> {
    let mut names = Vec::from_iter(absent.iter().take(ABSENT_SHOWN).cloned());
    if let more @ 1.. = absent.len() - names.len() {
        names.push(format!("{more} more"));
    }
    (!names.is_empty()).then(|| {
        format!(
            "A plan fetches nothing, and this machine lacks {}. Attempts that need what is missing \
             count as still to buy, though a run reuses stored ones if it gets the same again. \
             Whether it can be fetched, and works, is not known.",
            names.join(", ")
        )
    })
}

/// By a task's key, some of its sample numbers.
type Samples = HashMap<Key, BTreeSet<u64>>;

/// The samples of a pool that a provider is still working on, or holds the results of.
fn in_batches(plan: &Plan, shelf: &Shelf<'_>, store: &Store) -> Result<Samples> {
    let (pool, mut samples) = (shelf.pool, Samples::new());
    for batch in store.open_batches(plan.experiment.systems[&pool.system].model.identity())? {
        for Call { slot, .. } in store.calls_waiting_for(&batch)? {
            let mut lots = shelf.lots.iter().filter(|lot| lot.id == slot.lot);
            if lots.any(|lot| lot.serves(pool.tiers[pool.tier_of(slot.sample)].limits)) {
                samples.entry(slot.task).or_default().insert(slot.sample);
            }
        }
    }
    Ok(samples)
}

/// Stored attempts at the tasks that come first, which are a random few.
fn sample(plan: &Plan, shelf: &Shelf<'_>, store: &Store) -> Result<Vec<Attempt>> {
    let mut sample = Vec::new();
    for &task in plan.order.iter().take(SAMPLE) {
        shelf.walk(store, task, 0..shelf.pool.size().min(SAMPLE_A_TASK), |_, found| {
            if let Found::Attempt(row) = found {
                sample.push(row.attempt()?);
            }
            Ok(())
        })?;
        if sample.len() >= SAMPLE {
            break;
        }
    }
    Ok(sample)
}

struct Guide<'a> {
    plan: &'a Plan,
    pool: &'a Pool,
    sample: Vec<Attempt>,
}

impl Guide<'_> {
    fn outlook(
        &self,
        inputs: &Inputs,
        stock: &Stock,
        sent: &Samples,
        concurrency: usize,
    ) -> Outlook {
        let (pool, system) = (self.pool, &self.plan.experiment.systems[&self.pool.system]);
        let mut outlook = Outlook { stored: stock.stored, ..Outlook::nothing(&pool.system) };
        let mut start = 0;
        for tier in &pool.tiers {
            // The places of this tier among the samples below `sample`.
            let places = |sample: u64| {
                sample / pool.width * (tier.end - start)
                    + (sample % pool.width).clamp(start, tier.end)
                    - start
            };
            let mut missing = 0;
            for ((gaps, row), task) in
                stock.gaps.iter().zip(&inputs.rows).zip(&self.plan.roster.inputs)
            {
                let gaps = gaps.iter().filter(|gap| gap.work.is_purchase());
                let mut count = 0;
                for Gap { samples, .. } in gaps {
                    let sent =
                        sent.get(task).into_iter().flat_map(|all| all.range(samples.clone()));
                    let sent: u64 = sent.map(|&sample| places(sample + 1) - places(sample)).sum();
                    count += places(samples.end) - places(samples.start) - sent;
                    outlook.in_batches += sent;
                }
                if count > 0 {
                    let worst = self.worst_case(&row.input, tier.limits);
                    add(&mut outlook.worst_usd, worst.map(|usd| Usd(usd.0 * u128::from(count))));
                    missing += count;
                }
            }
            start = tier.end;
            if missing > 0 {
                let seconds = self.seconds(tier.limits);
                let mean = seconds.as_ref().map(|all| all.iter().sum::<f64>() / all.len() as f64);
                let slowest = seconds.and_then(|all| all.into_iter().reduce(f64::max));
                let worst = tier.limits.duration().map(|limit| limit.as_secs_f64()).or(slowest);
                let paced = system
                    .model
                    .requests_per_minute
                    .map_or(0.0, |limit| 60.0 * missing as f64 / limit as f64);
                let in_all =
                    |each: f64| paced.max(each * missing.div_ceil(concurrency as u64) as f64);
                outlook.to_buy += missing;
                let tokens = tier.limits.budget.and_then(Budget::output_tokens);
                add(&mut outlook.worst_output_usd, self.worst_output(tokens, missing));
                add(&mut outlook.likely_usd, self.cost(tier.limits, missing));
                add(&mut outlook.likely_seconds, mean.map(in_all));
                add(&mut outlook.worst_seconds, worst.map(in_all));
            }
        }
        if pool.identity.team.is_some() && outlook.to_buy > 0 {
            let briefs = |gaps: &Vec<Gap>| {
                let gaps = gaps.iter().filter(|gap| gap.work.is_purchase());
                let repeats = gaps.flat_map(|gap| {
                    gap.samples.start / pool.width..gap.samples.end.div_ceil(pool.width)
                });
                BTreeSet::from_iter(repeats).len() as u64
            };
            let briefs = stock.gaps.iter().map(briefs).sum();
            add(&mut outlook.worst_output_usd, self.worst_output(pool.identity.brief_cap, briefs));
        }
        for cell in pool.uses.iter().filter(|cell| !cell.is_starved()) {
            let attempts = cell.agents * pool.repeats * self.plan.order.len() as u64;
            outlook.without_reuse += attempts;
            add(&mut outlook.likely_usd_without_reuse, self.cost(cell.bought_as, attempts));
        }
        outlook
    }

    /// Unknown for an attempt of several calls, which only the cap bounds.
    fn worst_case(&self, input: &[Message], limits: Limits) -> Option<Usd> {
        let (pool, system) = (self.pool, &self.plan.experiment.systems[&self.pool.system]);
        let price = self.plan.prices.get(&pool.system)?;
        if price.is_free() {
            return Some(Usd::ZERO);
        }
        let request = Request {
            max_output_tokens: limits.budget?.output_tokens(),
            ..agent::opening(&system.harness, &pool.identity, input, None)
        };
        let is_single_call = system.harness.is_single_call() && pool.identity.team.is_none();
        road::worst_case(&system.model, Some(price), &request).usd.filter(|_| is_single_call)
    }

    fn worst_output(&self, tokens: Option<u64>, attempts: u64) -> Option<Usd> {
        let price = self.plan.prices.get(&self.pool.system)?;
        let each = price.cost(&Usage::plain(0, tokens?), Service::Standard);
        Some(Usd(each.0 * u128::from(attempts)))
    }

    fn cuts(&self, limits: Limits) -> impl Iterator<Item = Cut> {
        let price = self.plan.prices.get(&self.pool.system);
        self.sample.iter().map(move |attempt| Cut::of(attempt, limits, None, price))
    }

    fn cost(&self, limits: Limits, attempts: u64) -> Option<Usd> {
        let price = self.plan.prices.get(&self.pool.system)?;
        if price.is_free() {
            return Some(Usd::ZERO);
        }
        let is_batch = self.plan.experiment.systems[&self.pool.system].model.batch;
        let cost = |cut: Cut| {
            if is_batch {
                price.cost(&Usage::plain(cut.input, cut.output), Service::Batch)
            } else {
                cut.usd
            }
        };
        let costs: Vec<_> =
            self.cuts(limits).filter(|cut| cut.certainty != Certainty::Unknown).map(cost).collect();
        (costs.iter().copied().sum::<Usd>().0 * u128::from(attempts))
            .checked_div(costs.len() as u128)
            .map(Usd)
    }

    fn seconds(&self, limits: Limits) -> Option<Vec<f64>> {
        let seconds: Option<Vec<_>> =
            self.cuts(limits).map(|cut| (!cut.is_untimed).then_some(cut.seconds)).collect();
        seconds.filter(|seconds| !seconds.is_empty())
    }
}
