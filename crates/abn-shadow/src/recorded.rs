//! Reads a recording: as trials, as a summary, or pair by pair.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use abn_core::{Cell, Conditions, Cost, Key, Outcome, Spent, Stop, Study, Task, Time, Trial, Usd};
use abn_store::{Pair, Recording, Side, Traffic};
use anyhow::{Result, bail};
use jiff::Timestamp;
use serde::Serialize;

const SYSTEMS: [&str; 2] = ["primary", "shadow"];

pub struct Recorded {
    traffic: Traffic,
    name: String,
    recording: Recording,
}

#[derive(Default, Serialize)]
pub struct Summary {
    pub copies: u64,
    pub agreed: u64,
    pub differences: BTreeMap<String, u64>,
    pub errors: BTreeMap<String, u64>,
    /// Both are over the copies that the shadow answered.
    pub primary: Figures,
    pub shadow: Figures,
    /// On the shadow, purged copies included.
    pub spent: Spent,
}

#[derive(Default, Serialize)]
pub struct Figures {
    pub refusal_rate: Option<f64>,
    pub p50_seconds: Option<f64>,
    pub p95_seconds: Option<f64>,
    pub p99_seconds: Option<f64>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub usd: Option<Usd>,
}

/// Purges one recording or, with no `name`, all of them.
pub fn purge(
    store: &Path,
    name: Option<&str>,
    age: Option<Time>,
    tenant: Option<&str>,
) -> Result<usize> {
    let traffic = match (name, Traffic::open(store)?) {
        (Some(name), _) => Recorded::open(store, name)?.traffic,
        (None, Some(traffic)) => traffic,
        (None, None) => bail!("{} holds no traffic\nhelp: check --store", store.display()),
    };
    let before = age.map(|age| Timestamp::now().checked_sub(age.0).unwrap_or(Timestamp::MIN));
    Ok(traffic.purge(name, before, tenant.map(|tenant| Key::of_bytes(tenant.as_bytes())))?)
}

impl Recorded {
    pub fn find(store: &Path, name: &str) -> Result<Option<Self>> {
        let Some(traffic) = Traffic::open(store)? else { return Ok(None) };
        Ok(traffic.recording(name)?.map(|recording| Self { traffic, name: name.into(), recording }))
    }

    pub fn open(store: &Path, name: &str) -> Result<Self> {
        if let Some(found) = Self::find(store, name)? {
            return Ok(found);
        }
        let help = match Traffic::open(store)?.map(|traffic| traffic.names()).transpose()? {
            Some(names) if !names.is_empty() => format!("it has: {}", names.join(", ")),
            _ => "`abn proxy --shadow` records some".into(),
        };
        bail!("{} has no traffic called `{name}`\nhelp: {help}", store.display())
    }

    pub fn pairs(&self, visit: impl FnMut(Pair) -> Result<()>) -> Result<()> {
        self.traffic.pairs(&self.name, visit)
    }

    fn spent(&self) -> Spent {
        let it = &self.recording;
        let priced = |amount| (it.unpriced == 0).then_some(Usd(amount));
        Spent {
            calls: Some(it.answered),
            input_tokens: Some(it.usage.input),
            cached_input_tokens: Some(it.usage.cached_input),
            output_tokens: Some(it.usage.output),
            usd: priced(it.picodollars),
            unconfirmed_calls: it.unconfirmed,
            unconfirmed_usd: priced(it.unconfirmed_picodollars),
            max_cost: None,
        }
    }

    pub fn summary(&self) -> Result<Summary> {
        let mut summary = Summary { spent: self.spent(), ..Summary::default() };
        let (mut primaries, mut shadows) = (Vec::new(), Vec::new());
        self.pairs(|pair| {
            summary.copies += 1;
            match (pair.error, pair.difference) {
                (Some(error), _) => *summary.errors.entry(error).or_default() += 1,
                (_, Some(kind)) => *summary.differences.entry(kind).or_default() += 1,
                _ => summary.agreed += 1,
            }
            if let Some(shadow) = pair.shadow {
                primaries.push(Side { reply: None, ..pair.primary });
                shadows.push(Side { reply: None, ..shadow });
            }
            Ok(())
        })?;
        Ok(Summary { primary: figures(primaries), shadow: figures(shadows), ..summary })
    }

    /// Each distinct request is a task, and each pair a trial of both systems on it.
    pub fn study(&self) -> Result<(Study, Vec<Trial>)> {
        let (mut tasks, mut trials) = (Vec::new(), Vec::new());
        let (mut seen, mut models) = (HashMap::new(), [BTreeSet::new(), BTreeSet::new()]);
        self.pairs(|pair| {
            let (task, repeats) = seen.entry(pair.input).or_insert_with(|| {
                tasks.push(Task { id: pair.input.to_string(), ..Task::default() });
                (tasks.len() - 1, 0)
            });
            let sides = [(Some(&pair.primary), None), (pair.shadow.as_ref(), pair.difference)];
            for (cell, (side, difference)) in sides.into_iter().enumerate() {
                models[cell].extend(side.and_then(|side| side.model.clone()));
                let trial = side.map_or_else(Trial::default, |side| trial(side, difference));
                trials.push(Trial { cell, task: *task, number: *repeats, ..trial });
            }
            *repeats += 1;
            Ok(())
        })?;
        if trials.is_empty() {
            bail!("every call of `{}` has been purged\nhelp: record more", self.name);
        }
        let conditions = |models: BTreeSet<String>| Conditions {
            model: models.first().filter(|_| models.len() == 1).cloned(),
            served_models: models.into_iter().collect(),
            ..Conditions::default()
        };
        let cell = |system: &str| Cell { system: system.into(), agents: 1, ..Cell::default() };
        let notice = format!(
            "In `{}`, quality is agreement with the primary, which scores 100% by definition. A \
             reply that differs may be as good or better. The spend is the shadow's alone.",
            self.name
        );
        let study = Study {
            name: self.name.clone(),
            systems: SYSTEMS.map(String::from).into_iter().zip(models.map(conditions)).collect(),
            cells: SYSTEMS.map(cell).into(),
            tasks,
            spent: self.spent(),
            notices: vec![notice],
            ..Study::default()
        };
        Ok((study, trials))
    }
}

fn trial(side: &Side, difference: Option<String>) -> Trial {
    Trial {
        outcome: match (&difference, side.stop) {
            (None, _) => Outcome::Passed,
            (_, Stop::Finished | Stop::Crashed) => Outcome::Failed,
            (_, Stop::Refused) => Outcome::Refused,
            _ => Outcome::Limit,
        },
        score: Some(f64::from(difference.is_none())),
        cost: Cost {
            input_tokens: side.usage.map(|usage| usage.input),
            cached_input_tokens: side.usage.map(|usage| usage.cached_input),
            output_tokens: side.usage.map(|usage| usage.output),
            usd: side.usd,
            seconds: Some(side.seconds),
            turns: Some(side.turns),
            tool_calls: Some(side.tool_calls),
            ..Cost::default()
        },
        served_model: side.model.as_deref().map(Into::into),
        artifact: Some(side.output.short()),
        failure_category: difference.map(Into::into),
        ..Trial::default()
    }
}

fn figures(mut sides: Vec<Side>) -> Figures {
    if sides.is_empty() {
        return Figures::default();
    }
    sides.sort_by(|one, other| one.seconds.total_cmp(&other.seconds));
    let rank = |percent: usize| Some(sides[(sides.len() * percent).div_ceil(100) - 1].seconds);
    let refusals = sides.iter().filter(|side| side.stop == Stop::Refused).count();
    Figures {
        refusal_rate: Some(refusals as f64 / sides.len() as f64),
        p50_seconds: rank(50),
        p95_seconds: rank(95),
        p99_seconds: rank(99),
        input_tokens: sides.iter().map(|side| Some(side.usage?.input)).sum(),
        output_tokens: sides.iter().map(|side| Some(side.usage?.output)).sum(),
        usd: sides.iter().map(|side| side.usd).sum(),
    }
}
