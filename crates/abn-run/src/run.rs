//! One run, from taking stock to the last write.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::process::Command;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use abn_core::{Key, Time};
use abn_models::{Client, Pacer, prices};
use abn_store::{Edition, Lock, Lot, Record, Store};
use jiff::Timestamp;

use crate::bill::Bill;
use crate::dispatch::{dispatch, jobs};
use crate::endpoint::Endpoint;
use crate::job::{Bench, Job, Workshop};
use crate::ledger::Ledger;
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
    /// The first attempt of each pool on this many tasks.
    Pilot(usize),
    /// It only grades what is stored.
    Nothing,
}

pub trait Observer {
    fn note(&self, sentence: &str);
    fn progress(&self, progress: &Progress);
}

/// Buys and grades what `plan` lacks. If it stops early, `halt` says why.
pub async fn run(
    plan: &Arc<Plan>,
    inputs: &Arc<Inputs>,
    store: Store,
    options: &Options,
    halt: &Arc<Halt>,
    observer: &dyn Observer,
) -> Result<Edition> {
    let name = &plan.experiment.name;
    let waiting =
        || observer.note("Waiting for another abn process that is buying the same attempts.");
    let _experiment = store.lock(vec![Key::of(&("experiment", name))], waiting)?;
    let edition = store.edition(name)?.filter(|_| !options.fresh);
    let fresh_salt = || options.fresh.then(|| Key::of(&(name, Timestamp::now())));
    let salt = edition.map_or_else(fresh_salt, |edition| edition.salt);
    let _pools = lock_pools(plan, &store, salt, waiting)?;

    let shelves = Shelf::of(plan, &store, salt, true)?;
    let stocks = shelves
        .iter()
        .map(|shelf| Stock::take(shelf, &store))
        .collect::<Result<Vec<_>>>()?;
    let buys =
        |stock: &Stock| options.scope != Scope::Nothing && stock.count(Work::is_purchase) > 0;
    let mut clients = BTreeMap::new();
    for (pool, _) in plan
        .pools
        .iter()
        .zip(&stocks)
        .filter(|(_, stock)| buys(stock))
    {
        if !clients.contains_key(&pool.system) {
            plan.check_cap(&pool.system)?;
            let client =
                Client::new(&plan.experiment.systems[&pool.system].model, &inputs.folder).await;
            let client =
                client.map_err(|problem| problem.under(&["systems", &pool.system, "model"]))?;
            clients.insert(&pool.system, client);
        }
    }

    let (edition, run, benches) = store.atomically(|| -> Result<_> {
        let edition = edition.map_or_else(|| store.add_edition(name, salt), Ok)?;
        let run = store.add_run(edition, &record(plan, &inputs.folder), &plan.roster)?;
        for &task in &plan.order {
            store.put(plan.roster.inputs[task], &inputs.messages[task])?;
        }
        let endpoints = endpoints(plan, &store, clients, options.concurrency)?;
        let bench = |(shelf, stock): (&Shelf<'_>, &Stock)| {
            bench(
                shelf,
                &store,
                endpoints.get(&shelf.pool.system).filter(|_| buys(stock)),
            )
        };
        Ok((
            edition,
            run,
            shelves
                .iter()
                .zip(&stocks)
                .map(bench)
                .collect::<Result<Vec<_>>>()?,
        ))
    })?;
    notices::in_advance(plan)
        .iter()
        .chain(&reuse(&stocks))
        .for_each(|note| observer.note(note));

    let road = Rc::new(Road {
        run,
        halt: halt.clone(),
        ledger: Ledger::new(plan.experiment.max_cost),
        writer: store.writer()?,
        store,
        batches: Default::default(),
        calls: Default::default(),
        backing_off: Default::default(),
    });
    for endpoint in benches.iter().filter_map(|bench| bench.endpoint.as_ref()) {
        // A failure has raised the halt, so no job will start.
        let _ = batch::recover(&road, endpoint, observer).await;
    }
    road.ledger
        .bring_forward(Bill::read(plan, &road.store, edition)?.against_cap);

    let pilot = match options.scope {
        Scope::Pilot(tasks) => &plan.order[..tasks.min(plan.order.len())],
        Scope::All | Scope::Nothing => &[],
    };
    let in_scope = |job: &Job| {
        options.scope == Scope::All
            || !job.work.is_purchase()
            || job.sample == 0 && pilot.contains(&job.task)
    };
    let total = match options.scope {
        Scope::All => stocks.iter().map(|stock| stock.count(|_| true)).sum(),
        _ => jobs(plan, &stocks).filter(in_scope).count() as u64,
    };
    let workshop = Rc::new(Workshop {
        plan: plan.clone(),
        inputs: inputs.clone(),
        road,
        benches,
    });
    let work = dispatch(
        &workshop,
        jobs(plan, &stocks).filter(in_scope),
        total,
        options.concurrency,
        observer,
    );
    tokio::task::LocalSet::new().run_until(work).await;
    let _ = halt.check(workshop.road.writer.commit(|_| Ok(())).await);
    Ok(edition)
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

fn endpoints<'a>(
    plan: &Plan,
    store: &Store,
    clients: BTreeMap<&'a String, Client>,
    concurrency: usize,
) -> Result<BTreeMap<&'a String, Rc<Endpoint>>> {
    let mut pacers = HashMap::new();
    let endpoint = |(name, client): (&'a String, Client)| {
        let model = plan.experiment.systems[name].model.clone();
        let pacer = pacers
            .entry(Key::of(&(model.provider, &model.base_url, &model.name)))
            .or_insert_with(|| {
                Rc::new(Pacer::new(
                    concurrency,
                    model.requests_per_minute,
                    model.tokens_per_minute,
                ))
            });
        let endpoint = Endpoint {
            name: name.clone(),
            account: store.account(name, model.identity())?,
            price: plan.prices.get(name).cloned(),
            pacer: pacer.clone(),
            record: RefCell::default(),
            model,
            client,
        };
        Ok((name, Rc::new(endpoint)))
    };
    clients.into_iter().map(endpoint).collect()
}

/// Makes room in the store for a pool's new attempts.
fn bench(shelf: &Shelf<'_>, store: &Store, endpoint: Option<&Rc<Endpoint>>) -> Result<Bench> {
    shelf
        .raised
        .iter()
        .try_for_each(|lot| store.set_limits(*lot))?;
    let mut lots = Vec::new();
    if let Some(endpoint) = endpoint {
        let timed = !endpoint.model.batch;
        for tier in &shelf.pool.tiers {
            let exact = |lot: &&Lot| lot.limits == tier.limits && lot.timed == timed;
            lots.push(match shelf.lots.iter().find(exact) {
                Some(lot) => *lot,
                None => {
                    let about = serde_json::json!({"model": endpoint.model, "identity": shelf.pool.identity});
                    store.add_lot(shelf.key, tier.limits, timed, &about)?
                }
            });
        }
    }
    Ok(Bench {
        seed: shelf.key.short(),
        endpoint: endpoint.cloned(),
        lots,
        earlier: shelf.lots.clone(),
    })
}

fn record(plan: &Plan, folder: &Path) -> Record {
    Record {
        experiment: plan.experiment.clone(),
        started: Timestamp::now(),
        abn_version: env!("CARGO_PKG_VERSION").to_owned(),
        price_table: prices::VERSION.to_owned(),
        git_commit: git_commit(folder),
    }
}

fn git_commit(folder: &Path) -> Option<String> {
    // Starting git takes longer than a short run, so look before asking.
    let folder = std::path::absolute(folder.join(".")).ok()?;
    folder
        .ancestors()
        .find(|folder| folder.join(".git").exists())?;
    let head = Command::new("git")
        .args(["rev-parse", "HEAD"])
        .current_dir(&folder)
        .output()
        .ok()?;
    head.status
        .success()
        .then(|| String::from_utf8_lossy(&head.stdout).trim().to_owned())
}

fn reuse(stocks: &[Stock]) -> Option<String> {
    let stored: u64 = stocks.iter().map(|stock| stock.stored).sum();
    let missing: u64 = stocks
        .iter()
        .map(|stock| stock.count(Work::is_purchase))
        .sum();
    let age =
        Timestamp::now().as_second() - stocks.iter().filter_map(|stock| stock.oldest).min()?;
    let unit = [86_400, 3600, 60]
        .into_iter()
        .find(|unit| age >= *unit)
        .unwrap_or(1);
    let age = Time(Duration::from_secs((age / unit * unit).unsigned_abs()));
    Some(format!(
        "Reusing {stored} of {} attempts from the store; the oldest is {age} old.",
        stored + missing
    ))
}
