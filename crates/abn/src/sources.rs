//! Any mix of experiments, imports, logs and tables, as one study.

use std::path::Path;

use abn_core::Trial;
use abn_logs::{Collection, Collector, Earlier, Label, Mapping, Options};
use abn_shadow::Recorded;
use abn_store::Store;
use anyhow::{Error, Result, bail};
use clap::Args;

use crate::Global;
use crate::gate::baseline;
use crate::source::{Source, is_experiment_file};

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
    /// Such as gpt-5,track=controlled,generation=5,released=2025-08-07
    #[arg(long, value_name = "SYSTEM,KEY=VALUE", help_heading = "Logs and tables")]
    pub label: Vec<Label>,
}

impl Reading {
    /// These flags, laid over those that an import was kept with.
    pub fn over(&self, kept: Options) -> Options {
        Options {
            columns: [&kept.columns[..], &self.column].concat(),
            scorers: [&self.scorer[..], &kept.scorers].concat(),
            ..kept
        }
    }
}

enum Kind {
    Experiment,
    Import(abn_store::Import<Options>),
    Traffic(Box<Recorded>),
    Path,
}

impl Sources {
    /// Gives `emit` every trial of every source.
    pub fn read(&self, global: &Global, mut emit: impl FnMut(&Trial)) -> Result<Collection> {
        let mut collector = Collector::new(&mut emit);
        let options = |kept| Options { agents: self.agents.clone(), ..self.reading.over(kept) };
        for name in &self.sources {
            let kind = kind(name, global)?;
            if !matches!(kind, Kind::Path) && Path::new(name).is_dir() {
                collector.note(format!(
                    "`{name}` is read from the store. For the folder, write ./{name}."
                ));
            }
            match kind {
                Kind::Experiment => {
                    Source::find(name, global)?.collect(name, &self.agents, &mut collector)?
                }
                Kind::Import(import) => {
                    collector.read(name, &import.path, &options(import.options))?
                }
                Kind::Traffic(recorded) => crate::proxy::collect(name, &recorded, &mut collector)?,
                Kind::Path if baseline::is_baseline(name) => {
                    baseline::collect(name, &mut collector)?
                }
                Kind::Path => {
                    collector.read(name, Path::new(name), &options(Options::default()))?
                }
            }
        }
        let collection = collector.finish(&self.reading.label).map_err(Error::msg)?;
        let cells = &collection.study.cells;
        if let Some(agents) =
            self.agents.iter().find(|&&agents| cells.iter().all(|cell| cell.agents != agents))
        {
            bail!(
                "no source has results for {agents} agents\n\
                 help: an experiment needs them in its grid, and a table as many answers to a task"
            );
        }
        Ok(collection)
    }

    /// For each source, its experiment if it is one.
    pub fn experiments(&self, global: &Global) -> Result<Vec<Option<Source>>> {
        let find = |name: &String| match kind(name, global)? {
            Kind::Experiment => Source::find(name, global).map(Some),
            _ => Ok(None),
        };
        self.sources.iter().map(find).collect()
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

/// A file goes before a name in the store, and that before a folder, as a project's folder is
/// often named after its experiment.
fn kind(source: &str, global: &Global) -> Result<Kind> {
    let (name, earlier) = Earlier::split(source).map_err(Error::msg)?;
    let path = Path::new(source);
    if is_experiment_file(name) {
        return Ok(Kind::Experiment);
    } else if path.is_file() || baseline::is_baseline(path) {
        return Ok(Kind::Path);
    }
    let folder = global.store(Path::new(""));
    let is_kept = || {
        let Ok(store) = Store::open(&folder) else { return Ok::<_, Error>(false) };
        Ok(store.edition(name)?.is_some() || store.import::<Options>(name)?.is_some())
    };
    match Recorded::find(&folder, source) {
        Ok(Some(_)) if is_kept()? => bail!(
            "`{name}` is both recorded traffic and an experiment or import\n\
             help: name the experiment by its file, or record under another --name"
        ),
        Ok(Some(recorded)) => return Ok(Kind::Traffic(recorded.into())),
        // Traffic that cannot be read is no obstacle to other sources.
        Err(error) if !path.exists() && !is_kept()? => return Err(error),
        _ => {}
    }
    let store = match Store::open(&folder) {
        Err(abn_store::Error::Missing(_)) if path.exists() => return Ok(Kind::Path),
        Err(missing @ abn_store::Error::Missing(_)) => {
            bail!("`{source}` is not a file, and {missing}")
        }
        store => store?,
    };
    match (store.edition(name)?, store.import(name)?) {
        (Some(_), Some(import)) => bail!(
            "`{name}` is both an experiment and an import\n\
             help: name the experiment by its file, or the import as {}",
            import.path.display()
        ),
        (None, Some(import)) if earlier.is_none() => Ok(Kind::Import(import)),
        (None, None) if path.exists() => Ok(Kind::Path),
        (None, None) if abn_logs::stem(path) != source => {
            bail!("{source}: there is no such file\nhelp: check the path")
        }
        _ => Ok(Kind::Experiment),
    }
}
