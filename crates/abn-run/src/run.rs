//! One run, from taking stock to the last write.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::process::Command;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use abn_core::{Cast, Experiment, Key, Limits, Time, Usd};
use abn_models::{Client, Pacer, prices};
use abn_store::{Edition, Lock, Record, Store};
use jiff::Timestamp;
use serde_json::json;

use crate::bill::{Bill, payer};
use crate::dispatch::{dispatch, jobs};
use crate::endpoint::Endpoint;
use crate::job::{Bench, Job, Workshop};
use crate::pool::Tier;
use crate::remote::{Arrivals, Crew, check_portable};
use crate::road::Road;
use crate::stock::{Shelf, Stock, Work};
use crate::{Halt, Inputs, Plan, Progress, Result, batch, notices};

pub struct Options {
    /// The most attempts under way at once.
    pub concurrency: usize,
    /// Start new pools, under a cap of their own.
    pub fresh: bool,
    pub scope: Scope,
}

/// How much of what is missing a run buys.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    All,
    /// The same, of a plan that has only some of the experiment's tasks, and so does not stand for it.
    Part,
    /// The first attempt of each pool on this many tasks.
    Pilot(usize),
    /// It only grades what is stored.
    Nothing,
}

pub trait Observer {
    fn note(&self, sentence: &str);
    fn progress(&self, progress: &Progress);
}

/// Buys and grades what `plan` lacks, here or on `workers`. If it stops early, `halt` says why.
pub async fn run(
    workers: Option<Arrivals>,
    plan: &Arc<Plan>,
    inputs: &Arc<Inputs>,
    store: Store,
    options: &Options,
    halt: &Arc<Halt>,
    observer: &dyn Observer,
) -> Result<Edition> {
    if workers.is_some() {
        check_portable(&plan.experiment, &inputs.rows)?;
    }
    let mut claim = Claim::take(plan, &store, options.fresh, observer)?;
    claim.needs_keys = workers.is_none();
    let shelves = Shelf::all(plan, &store, claim.salt, true)?;
    let stocks =
        shelves.iter().map(|shelf| Stock::take(shelf, &store)).collect::<Result<Vec<_>, _>>()?;
    let buys =
        |stock: &Stock| options.scope != Scope::Nothing && stock.count(Work::is_purchase) > 0;
    let needs = Needs {
        buys: stocks.iter().map(buys).collect(),
        grades: stocks.iter().any(|stock| stock.count(|_| true) > 0),
    };
    let (edition, workshop) =
        claim.open(inputs, store, (&shelves, &needs), options, halt, observer).await?;
    if options.scope != Scope::Nothing {
        notices::in_advance(plan).iter().chain(&reuse(&stocks)).for_each(|it| observer.note(it));
    }

    let pilot = match options.scope {
        Scope::Pilot(tasks) => &plan.order[..tasks.min(plan.order.len())],
        Scope::All | Scope::Part | Scope::Nothing => &[],
    };
    let in_scope = |job: &Job| {
        matches!(options.scope, Scope::All | Scope::Part)
            || !job.work.is_purchase()
            || job.sample == 0 && pilot.contains(&job.task)
    };
    let total = match options.scope {
        Scope::All | Scope::Part => stocks.iter().map(|stock| stock.count(|_| true)).sum(),
        _ => jobs(plan, &stocks).filter(in_scope).count() as u64,
    };
    let crew = workers.as_ref().map(|_| Crew::new(&workshop)).transpose()?;
    let work = dispatch(
        &workshop,
        crew.as_ref(),
        jobs(plan, &stocks).filter(in_scope),
        total,
        options.concurrency,
        observer,
    );
    let work = async {
        match crew.as_ref().zip(workers) {
            Some((crew, workers)) => tokio::select! {
                () = work => {}
                () = crew.serve(workers, observer) => {}
            },
            None => work.await,
        }
    };
    tokio::task::LocalSet::new().run_until(work).await;
    let _ = workshop.road.flush().await;
    Ok(edition)
}

/// The sole right to add to an experiment's pools.
pub(crate) struct Claim<'a> {
    plan: &'a Arc<Plan>,
    /// `None` until its first run.
    edition: Option<Edition>,
    pub salt: Option<Key>,
    /// False where workers send the calls.
    needs_keys: bool,
    _locks: [Vec<Lock>; 2],
}

/// What a workshop must be able to do.
pub(crate) struct Needs {
    /// By pool.
    pub buys: Vec<bool>,
    pub grades: bool,
}

impl<'a> Claim<'a> {
    pub fn take(
        plan: &'a Arc<Plan>,
        store: &Store,
        fresh: bool,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let name = &plan.experiment.name;
        let waiting =
            || observer.note("Waiting for another abn process that is buying the same attempts.");
        // Those that share a cap take turns, or each would find the same room under it.
        let names = [name.as_str(), payer(name)].map(experiment_lock);
        let experiment = store.lock(names.into(), waiting)?;
        let edition = store.edition(name)?.filter(|_| !fresh);
        let fresh_salt = || fresh.then(|| Key::of(&(name, Timestamp::now())));
        let salt = edition.map_or_else(fresh_salt, |edition| edition.salt);
        let pools = lock_pools(plan, store, salt, waiting)?;
        Ok(Self { plan, edition, salt, needs_keys: true, _locks: [experiment, pools] })
    }

    /// Records a run, and connects to the models that it needs.
    pub async fn open(
        &self,
        inputs: &Arc<Inputs>,
        store: Store,
        (shelves, needs): (&[Shelf<'_>], &Needs),
        options: &Options,
        halt: &Arc<Halt>,
        observer: &dyn Observer,
    ) -> Result<(Edition, Rc<Workshop>)> {
        let Self { plan, edition, salt, needs_keys, .. } = *self;
        let name = &plan.experiment.name;
        let buyers = plan.pools.iter().zip(&needs.buys).filter(|(_, buys)| **buys);
        let mut accounts: HashSet<_> = buyers
            .flat_map(|(pool, _)| [pool.system.clone(), Experiment::user_account(&pool.system)])
            .collect();
        if needs.grades {
            accounts.extend(
                plan.experiment.judges.keys().map(|judge| Experiment::judge_account(judge)),
            );
        }
        let variable = |name: &str| {
            std::env::var(name).ok().or_else(|| (!needs_keys).then(|| "held-by-workers".into()))
        };
        let mut clients = Vec::new();
        for cast in plan.experiment.cast().filter(|cast| accounts.contains(&cast.account)) {
            plan.check_cap(&cast)?;
            let client = Client::with_environment(cast.model, &inputs.folder, &variable).await;
            clients.push((client.map_err(|problem| problem.under(&cast.path))?, cast));
        }

        let (edition, run, endpoints, benches) = store.atomically(|| -> Result<_> {
            let edition = edition.map_or_else(|| store.add_edition(name, salt), Ok)?;
            let run = store.add_run(edition, &record(plan, inputs, options.scope), &plan.roster)?;
            let input = |&task: &usize| (plan.roster.inputs[task], &inputs.rows[task].input);
            store.put_all(plan.order.iter().map(input))?;
            let endpoints = endpoints(plan, &store, salt, clients, options.concurrency)?;
            let benches = shelves
                .iter()
                .zip(&needs.buys)
                .map(|(shelf, &buys)| bench(plan, shelf, &store, buys));
            Ok((edition, run, endpoints, benches.collect::<Result<_>>()?))
        })?;

        let road = Rc::new(Road::new(run, halt.clone(), plan.experiment.max_cost, store)?);
        for endpoint in endpoints.values() {
            // A failure has raised the halt, so no job will start.
            let _ = batch::recover(&road, endpoint, observer).await;
        }
        let Bill { against_cap, elsewhere, .. } = Bill::read(plan, &road.store, edition)?;
        road.ledger.bring_forward(against_cap);
        if elsewhere > Usd::ZERO && needs.buys.contains(&true) {
            observer.note(&format!(
                "`run`, `replay` and `consistency` share the cap, and the others have used {elsewhere}."
            ));
        }

        let shop = Workshop::new((plan.clone(), inputs.clone()), road, salt, endpoints, benches);
        Ok((edition, Rc::new(shop)))
    }
}

pub(crate) fn experiment_lock(name: &str) -> Key {
    Key::of(&("experiment", name))
}

/// Two processes must not buy the same attempt, nor both collect the same batch.
fn lock_pools(
    plan: &Plan,
    store: &Store,
    salt: Option<Key>,
    waiting: impl Fn(),
) -> Result<Vec<Lock>> {
    let mut keys: Vec<_> = plan.pools.iter().map(|pool| pool.lock(salt)).collect();
    for model in plan.experiment.systems.values().map(|system| &system.model) {
        if model.batch || !store.open_batches(model.identity())?.is_empty() {
            keys.push(model.identity());
        }
    }
    Ok(store.lock(keys, waiting)?)
}

fn endpoints(
    plan: &Plan,
    store: &Store,
    salt: Option<Key>,
    clients: Vec<(Client, Cast<'_>)>,
    concurrency: usize,
) -> Result<BTreeMap<String, Rc<Endpoint>>> {
    let mut pacers = HashMap::new();
    let endpoint = |(client, Cast { account: name, model, .. }): (Client, Cast<'_>)| {
        let pacer = pacers
            .entry(Key::of(&(model.provider, &model.base_url, &model.name)))
            .or_insert_with(|| {
                Rc::new(Pacer::new(concurrency, model.requests_per_minute, model.tokens_per_minute))
            });
        let asides = Key::of(&("asides", model.identity(), salt));
        let asides = match store.lots(asides)?.first() {
            Some(lot) => *lot,
            None => store.add_lot(asides, Limits::default(), true, &json!({"model": model}))?,
        };
        let endpoint = Endpoint {
            account: store.account(&name, model.identity())?,
            asides: asides.id,
            ..Endpoint::new(plan, &name, model, client, pacer.clone())
        };
        Ok((name, Rc::new(endpoint)))
    };
    clients.into_iter().map(endpoint).collect()
}

/// Makes room in the store for a pool's new attempts.
fn bench(plan: &Plan, shelf: &Shelf<'_>, store: &Store, buys: bool) -> Result<Bench> {
    shelf.raised.iter().try_for_each(|lot| store.set_limits(*lot))?;
    let (pool, system) = (shelf.pool, &plan.experiment.systems[&shelf.pool.system]);
    let (timed, about) = (
        !system.model.batch,
        json!({"model": system.model, "harness": system.harness, "identity": pool.identity}),
    );
    let lot = |tier: &Tier| match shelf
        .lots
        .iter()
        .find(|lot| lot.limits == tier.limits && lot.timed == timed)
    {
        Some(lot) => Ok(*lot),
        None => store.add_lot(shelf.key, tier.limits, timed, &about),
    };
    let lots = pool.tiers.iter().filter(|_| buys).map(lot).collect::<Result<_, _>>()?;
    Ok(Bench { seed: shelf.key.short(), lots, earlier: shelf.lots.clone() })
}

fn record(plan: &Plan, inputs: &Inputs, scope: Scope) -> Record {
    Record {
        experiment: plan.experiment.clone(),
        started: Timestamp::now(),
        abn_version: env!("CARGO_PKG_VERSION").to_owned(),
        price_table: prices::VERSION.to_owned(),
        git_commit: git_commit(&inputs.folder),
        is_pilot: matches!(scope, Scope::Pilot(_) | Scope::Part),
        twins: plan.twins.clone(),
        fingerprint: inputs.fingerprint.clone(),
    }
}

fn git_commit(folder: &Path) -> Option<String> {
    // Starting git takes longer than a short run, so look before asking.
    let folder = std::path::absolute(folder.join(".")).ok()?;
    folder.ancestors().find(|folder| folder.join(".git").exists())?;
    let head =
        Command::new("git").args(["rev-parse", "HEAD"]).current_dir(&folder).output().ok()?;
    head.status.success().then(|| String::from_utf8_lossy(&head.stdout).trim().to_owned())
}

fn reuse(stocks: &[Stock]) -> Option<String> {
    let stored: u64 = stocks.iter().map(|stock| stock.stored).sum();
    let missing: u64 = stocks.iter().map(|stock| stock.count(Work::is_purchase)).sum();
    let age =
        Timestamp::now().as_second() - stocks.iter().filter_map(|stock| stock.oldest).min()?;
    let unit = [86_400, 3600, 60].into_iter().find(|unit| age >= *unit).unwrap_or(1);
    let age = Time(Duration::from_secs((age / unit * unit).unsigned_abs()));
    Some(format!(
        "Reusing {stored} of {} attempts from the store; the oldest is {age} old.",
        stored + missing
    ))
}
