//! Finds the trials that a name or a file stands for.

use std::path::Path;
use std::sync::Arc;

use abn_core::{Experiment, Study, Trial};
use abn_formats::ExperimentFile;
use abn_run::Plan;
use abn_store::{Edition, Store};
use anyhow::{Result, anyhow};

use crate::Global;

/// An experiment as it was last run.
pub struct Source {
    pub plan: Arc<Plan>,
    pub store: Store,
    pub edition: Edition,
    pub notices: Vec<String>,
}

impl Source {
    /// `source` is an experiment's name, or its file, whose prices then replace the stored ones.
    pub fn find(source: &str, global: &Global) -> Result<Self> {
        let path = Path::new(source);
        let is_file = path.is_file()
            || path
                .extension()
                .is_some_and(|end| end == "yaml" || end == "yml");
        let file = is_file.then(|| ExperimentFile::read(path)).transpose()?;
        let (name, folder) = file.as_ref().map_or((source, Path::new("")), |file| {
            (&file.experiment.name, file.folder())
        });
        let store = Store::open(&global.store(folder))?;
        let Some(mut saved) = store.saved(name)? else {
            return Err(anyhow!(
                "the store has no experiment called `{name}`\nhelp: it has: {}",
                store.names()?.join(", ")
            ));
        };

        let mut notices = Vec::new();
        if let Some(file) = &file
            && !reprice(&mut saved.record.experiment, &file.experiment)
        {
            notices.push(format!(
                "{source} has changed since it was run. This is the last run, at the file's prices."
            ));
        }
        Ok(Self {
            edition: saved.edition,
            plan: Plan::of(saved)?.into(),
            store,
            notices,
        })
    }

    pub fn trials(&self, emit: impl FnMut(&Trial)) -> Result<Study> {
        let mut study = abn_run::derive(&self.plan, &self.store, self.edition, emit)?;
        study.notices.extend_from_slice(&self.notices);
        Ok(study)
    }
}

/// Gives `run` the prices of `file`, and says whether the two are otherwise the same.
fn reprice(run: &mut Experiment, file: &Experiment) -> bool {
    let mut file = file.clone();
    for (name, system) in &mut run.systems {
        let Some(now) = file.systems.get_mut(name).map(|now| &mut now.model) else {
            continue;
        };
        if now.provider == abn_core::Provider::Local {
            // A run fills these in from the weights.
            (now.version, now.weights) = (system.model.version.clone(), system.model.weights);
        }
        if now.identity() == system.model.identity() {
            system.model.price.clone_from(&now.price);
        }
    }
    run.max_cost = file.max_cost;
    *run == file
}
