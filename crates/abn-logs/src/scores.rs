//! Chooses which of a log's scores is the score.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use abn_core::{Outcome, Trial};
use serde_json::Value;

use crate::log::Run;
use crate::{Result, fault, listed};

/// Only full marks pass. `trial.outcome` says how it ended otherwise.
pub(crate) fn settle(trial: &mut Trial, score: Option<f64>) {
    trial.score = score.filter(|_| trial.outcome != Outcome::Error);
    trial.outcome = match trial.score {
        None => Outcome::Error,
        Some(1.0) => Outcome::Passed,
        Some(_) => trial.outcome,
    };
}

fn share(value: &Value) -> Option<f64> {
    let number = value.as_f64().or(value.as_bool().map(f64::from));
    number.filter(|number| (0.0..=1.0).contains(number))
}

impl Run {
    /// Scores the rows by the first of `wanted` that they have, or else by their only scorer that
    /// gives numbers from 0 to 1. The other scorers become dimensions.
    pub fn score(&mut self, wanted: &[String], path: &Path) -> Result<()> {
        // With the first value, if any, that is not a score.
        let mut scorers: BTreeMap<Arc<str>, Option<String>> = BTreeMap::new();
        for row in &self.rows {
            for (name, value) in row.scores.iter().filter(|(_, value)| !value.is_null()) {
                if !scorers.contains_key(name.as_str()) {
                    scorers.insert(name.as_str().into(), None);
                }
                if let (Some(flaw @ None), None) = (scorers.get_mut(name.as_str()), share(value)) {
                    *flaw = Some(format!("gives task `{}` {value}", row.task.id));
                }
            }
        }
        let chosen = choose(&scorers, wanted, path)?;
        for row in &mut self.rows {
            let mut score = None;
            for (name, value) in std::mem::take(&mut row.scores) {
                match (scorers.get_key_value(name.as_str()), share(&value)) {
                    (Some((name, _)), value) if Some(name) == chosen => score = value,
                    (Some((name, None)), Some(value)) => {
                        row.trial.dimensions.push((name.clone(), value));
                    }
                    _ => {}
                }
            }
            settle(&mut row.trial, score);
        }
        let scorer = chosen.map(|name| ("scorer".to_owned(), name.to_string()));
        self.conditions.settings.extend(scorer);
        Ok(())
    }
}

fn choose<'a>(
    scorers: &'a BTreeMap<Arc<str>, Option<String>>,
    wanted: &[String],
    path: &Path,
) -> Result<Option<&'a Arc<str>>> {
    let those = |test: &dyn Fn(&str) -> bool| -> Vec<&Arc<str>> {
        scorers.keys().filter(|name| test(name)).collect()
    };
    let mut tries = wanted.iter().flat_map(|wanted| {
        let is_part = |name: &str| name.split([',', '.']).any(|part| part == wanted);
        [those(&|name| name == wanted), those(&is_part)]
    });
    let usable = those(&|name| scorers[name].is_none());
    let fitting = match wanted {
        [] if usable.is_empty() => those(&|_| true).into_iter().take(1).collect(),
        [] => usable,
        _ => tries.find(|found| !found.is_empty()).unwrap_or_default(),
    };
    let (cause, choices) = match fitting[..] {
        [] if scorers.is_empty() => return Ok(None),
        [] => (format!("the log has no scorer {}", listed(wanted)), those(&|_| true)),
        [one] => {
            let Some(flaw) = &scorers[one] else {
                return Ok(Some(one));
            };
            let cause = format!("`{one}` {flaw}, which is not a score from 0 to 1");
            let fix = "choose another with --scorer, or rescale the scores in a table";
            return Err(fault(path, cause, fix));
        }
        _ => ("the log has several scores for a task".to_owned(), fitting),
    };
    let fix = format!("choose with --scorer among {}", listed(choices));
    Err(fault(path, cause, fix))
}
