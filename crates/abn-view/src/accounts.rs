//! Where the money went.

use std::collections::{BTreeMap, BTreeSet};

use abn_core::{Trial, Usd};
use abn_logs::Collection;
use abn_report::Account;
use abn_sources::Source;
use abn_store::Standing;
use anyhow::{Error, Result};

/// Dollars, input tokens and output tokens. One unknown part makes a total unknown.
#[derive(Clone, Copy)]
pub(crate) struct Used([Option<f64>; 3]);

impl Default for Used {
    fn default() -> Self {
        Self([Some(0.0); 3])
    }
}

impl Used {
    fn new(usd: Option<Usd>, tokens: [Option<u64>; 2]) -> Self {
        let [input, output] = tokens.map(|tokens| tokens.map(|tokens| tokens as f64));
        Self([usd.map(Usd::dollars), input, output])
    }

    pub fn of(trial: &Trial) -> Self {
        Self::new(trial.cost.usd, [trial.cost.input_tokens, trial.cost.output_tokens])
    }

    pub fn add(&mut self, more: Self) {
        for (total, part) in self.0.iter_mut().zip(more.0) {
            *total = total.zip(part).map(|(total, part)| total + part);
        }
    }
}

/// An experiment's are from its bill. Another source has none, so its systems get the sum of their
/// trials in `by_cell`: those of one agent, as a table's votes are made of the same rows.
pub(crate) fn accounts(
    found: &Collection,
    by_cell: &[Used],
    experiments: &[Option<&Source>],
) -> Result<Vec<Account>> {
    let mut all = BTreeMap::<String, Used>::new();
    for ((cell, origin), used) in found.study.cells.iter().zip(&found.origins).zip(by_cell) {
        if cell.agents == 1 && experiments.get(origin.source).is_none_or(Option::is_none) {
            all.entry(cell.system.clone()).or_default().add(*used);
        }
    }
    let mut billed = BTreeSet::new();
    for Source { plan, store, edition, .. } in experiments.iter().flatten() {
        // Two runs of one experiment share a bill.
        if !billed.insert((&plan.experiment.name, edition.id)) {
            continue;
        }
        let mut own = BTreeMap::<i64, (String, Used)>::new();
        abn_run::calls(plan, store, *edition, |it| {
            let charge = it.call.charge;
            if matches!(charge.standing, Standing::Counted | Standing::Invoiced) {
                // An endpoint can state a cost without a count.
                let is_counted = charge.standing == Standing::Counted || charge.usage.input > 0;
                let tokens = [charge.usage.input, charge.usage.output];
                let name = || (it.account.unwrap_or("unknown").to_owned(), Used::default());
                let used = Used::new(charge.usd, tokens.map(|it| is_counted.then_some(it)));
                own.entry(it.call.account).or_insert_with(name).1.add(used);
            }
            Ok::<_, Error>(())
        })?;
        for (name, used) in own.into_values() {
            let name = match experiments.len() {
                1 => name,
                _ => format!("{name}, in {}", plan.experiment.name),
            };
            all.entry(name).or_default().add(used);
        }
    }
    let account =
        |(name, Used([usd, input, output])): (String, Used)| Account { name, usd, input, output };
    Ok(all.into_iter().map(account).collect())
}
