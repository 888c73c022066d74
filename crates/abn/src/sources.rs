//! The flags that name sources, and say how to read them.

use abn_core::{Task, Trial};
use abn_logs::{Collection, Earlier, Label, Mapping, Options};
use abn_sources::{Kind, Source, kind};
use anyhow::{Error, Result, anyhow, bail};
use clap::Args;

use crate::Global;

#[derive(Args)]
pub struct Sources {
    /// An experiment's name or file, an import's name, another tool's log, a table, or a folder of those
    #[arg(required = true, value_name = "SOURCE")]
    pub sources: Vec<String>,
    /// Numbers of agents, such as 1,10. A table's sampled answers vote in groups of these sizes
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = clap::value_parser!(u64).range(1..))]
    agents: Vec<u64>,
    #[command(flatten)]
    reading: Reading,
}

/// How to read logs and tables.
#[derive(Args)]
pub struct Reading {
    /// What a table calls a standard column, such as score=correct
    #[arg(long, value_name = "STANDARD=NAME", help_heading = "Logs and tables")]
    column: Vec<Mapping>,
    /// Which of a log's scorers, metrics, filters or rewards is the score
    #[arg(long, value_name = "NAME", help_heading = "Logs and tables")]
    scorer: Vec<String>,
    /// Such as gpt-5,track=controlled,generation=5,released=2025-08-07,cutoff=2024-09-30
    #[arg(long, value_name = "SYSTEM,KEY=VALUE", help_heading = "Logs and tables")]
    label: Vec<Label>,
}

impl Reading {
    pub fn options(&self) -> Options {
        Options {
            columns: self.column.clone(),
            scorers: self.scorer.clone(),
            labels: self.label.clone(),
            ..Options::default()
        }
    }

    pub fn of(&self, names: Vec<String>) -> abn_sources::Sources {
        abn_sources::Sources { names, agents: Vec::new(), options: self.options() }
    }

    /// One of these flags, if any was given.
    pub fn given(&self) -> Option<&'static str> {
        let flags = [
            ("--column", self.column.len()),
            ("--scorer", self.scorer.len()),
            ("--label", self.label.len()),
        ];
        flags.into_iter().find(|(_, values)| *values > 0).map(|(flag, _)| flag)
    }
}

impl Sources {
    /// Gives `emit` every trial of every source.
    pub fn read(&self, global: &Global, emit: impl FnMut(&Trial)) -> Result<Collection> {
        self.named().read(global, emit)
    }

    pub fn named(&self) -> abn_sources::Sources {
        let agents = self.agents.clone();
        abn_sources::Sources { agents, ..self.reading.of(self.sources.clone()) }
    }

    /// For `work` that takes an experiment as it is, and so would ignore these flags.
    pub fn refuse_flags(&self, work: &str, fix: &str) -> Result<()> {
        match (!self.agents.is_empty()).then_some("--agents").or(self.reading.given()) {
            Some(flag) => bail!("{flag} does not apply to {work}\nhelp: leave it out, or {fix}"),
            None => Ok(()),
        }
    }

    /// For each source, its experiment if it is one.
    pub fn experiments(&self, global: &Global) -> Result<Vec<Option<Source>>> {
        self.sources.iter().map(|name| experiment(name, global)).collect()
    }

    /// Adds an earlier run of each experiment or, if `name` ends in one's, of that one.
    pub fn recall(&mut self, name: &str, earlier: &Earlier, global: &Global) -> Result<()> {
        let mut experiments = Vec::new();
        for source in &self.sources {
            if matches!(kind(source, global)?, Kind::Experiment) {
                experiments.push(Earlier::split(source).map_err(Error::msg)?.0.to_owned());
            }
        }
        let is_named = |source: &&String| name.rsplit('@').next() == Some(source);
        let named = experiments.iter().find(is_named).map(std::slice::from_ref);
        for source in named.unwrap_or(&experiments) {
            let source = format!("{source},{earlier}");
            if !self.sources.contains(&source) {
                self.sources.push(source);
            }
        }
        Ok(())
    }
}

/// The experiment that `source` names, if it is one.
pub fn experiment(source: &str, global: &Global) -> Result<Option<Source>> {
    let is_one = matches!(kind(source, global)?, Kind::Experiment);
    is_one.then(|| Source::find(source, global)).transpose()
}

/// A task's position, which it keeps when the experiment is the only source read.
pub fn place_of(source: &Source, id: &str) -> Option<usize> {
    source.plan.roster.tasks.iter().position(|task| task.id == id)
}

pub fn find_task(tasks: &[Task], id: &str) -> Result<usize> {
    tasks.iter().position(|task| task.id == id).ok_or_else(|| {
        let like = tasks.first().map_or("", |task| &task.id);
        anyhow!("there is no task `{id}`\nhelp: ids look like `{like}`")
    })
}
