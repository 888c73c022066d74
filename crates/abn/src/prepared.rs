//! An experiment that is ready to run, with its runtime, progress bar and signals.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use abn_core::{Key, TaskRow};
use abn_formats::ExperimentFile;
use abn_run::{Halt, Inputs, Observer, Options, Plan, Reason};
use abn_sources::Source;
use abn_store::{Edition, Store};
use anyhow::Result;
use tokio::runtime::Runtime;

use crate::Global;
use crate::progress::Bar;

/// For the store, locks and name lookups.
const SPARE_FILES: u64 = 128;
/// A sandbox takes three pipes and a handle of its process. An attempt may have its grader's
/// beside its own, and an outside agent has sockets.
const SANDBOXED_FILES: u64 = 12;

/// An experiment that has been read and checked.
pub struct Prepared {
    file: ExperimentFile,
    runtime: Runtime,
    pub bar: Bar,
    pub plan: Arc<Plan>,
    pub inputs: Arc<Inputs>,
    pub store: PathBuf,
}

impl Prepared {
    pub fn read(path: &Path, global: &Global) -> Result<Self> {
        Self::of(ExperimentFile::read(path)?, global)
    }

    /// It fetches and builds nothing, and so serves only a forecast.
    pub fn dry(path: &Path, global: &Global) -> Result<Self> {
        let file = ExperimentFile::read(path)?;
        let rows = file.tasks()?;
        Self::new(file, (rows, None), true, global)
    }

    pub fn of(file: ExperimentFile, global: &Global) -> Result<Self> {
        // First, so that an edit in between is taken for one.
        let task_files = abn_run::task_files_key(&file.experiment, file.folder());
        let rows = file.tasks()?;
        Self::new(file, (rows, task_files), false, global)
    }

    pub fn with_tasks(file: ExperimentFile, rows: Vec<TaskRow>, global: &Global) -> Result<Self> {
        Self::new(file, (rows, None), false, global)
    }

    fn new(
        file: ExperimentFile,
        (rows, task_files): (Vec<TaskRow>, Option<Key>),
        is_dry: bool,
        global: &Global,
    ) -> Result<Self> {
        let bar = Bar::new();
        // One thread is plenty for calls that mostly wait, and spares the cost of waking others.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let notify = |sentence: &str| bar.note(sentence);
        let store = global.store(file.folder());
        let (experiment, folder) = (file.experiment.clone(), file.folder());
        let private = [store.clone(), file.path().to_owned()];
        let planned = match is_dry {
            true => runtime.block_on(abn_run::prepare_dry(experiment, rows, folder, &private)),
            false => {
                runtime.block_on(abn_run::prepare(experiment, rows, folder, &private, &notify))
            }
        };
        let (plan, mut inputs) = planned.map_err(|error| explain(&file, error))?;
        inputs.vouch(task_files);
        let plan = plan.keep_pools(&store)?;
        Ok(Self { store, file, runtime, bar, plan: plan.into(), inputs: inputs.into() })
    }

    /// Returns the edition that it added to, and why it stopped early if it did.
    pub fn run(&self, options: Options) -> Result<(Edition, Option<Reason>)> {
        self.drive(options, async |store, options, halt, bar| {
            abn_run::run(None, &self.plan, &self.inputs, store, options, halt, bar).await
        })
    }

    /// What a run left, to report on. The report can use the memory of the tasks.
    pub fn into_source(self, edition: Edition) -> Result<Source> {
        let store = Store::open(&self.store)?;
        Ok(Source::new(self.plan, store, edition))
    }

    /// The store, for commands that must not make one.
    pub fn store_or_empty(&self) -> Result<Store> {
        match Store::open(&self.store) {
            Err(abn_store::Error::Missing(_)) => Ok(Store::empty()?),
            opened => Ok(opened?),
        }
    }

    /// Does `work` with the store, a progress bar, and a halt that a signal raises.
    pub fn drive<T>(
        &self,
        mut options: Options,
        work: impl AsyncFnOnce(Store, &Options, &Arc<Halt>, &Bar) -> abn_run::Result<T>,
    ) -> Result<(T, Option<Reason>)> {
        options.concurrency =
            fit_open_files(options.concurrency, self.inputs.use_sandboxes(), &self.bar);
        self.supervise(options, work)
    }

    /// [`Self::drive`], for work that opens no connections of its own.
    pub fn supervise<T>(
        &self,
        options: Options,
        work: impl AsyncFnOnce(Store, &Options, &Arc<Halt>, &Bar) -> abn_run::Result<T>,
    ) -> Result<(T, Option<Reason>)> {
        let (store, halt) = (Store::create(&self.store)?, Arc::new(Halt::default()));
        self.runtime.spawn(stop_on_signal(halt.clone(), self.bar.clone()));
        let ran = self.runtime.block_on(work(store, &options, &halt, &self.bar));
        self.bar.clear();
        Ok((ran.map_err(|error| explain(&self.file, error))?, halt.reason().cloned()))
    }
}

/// Raises the limit on open files, as each call in flight holds a socket, or else lowers `concurrency`.
pub fn fit_open_files(concurrency: usize, has_sandboxes: bool, bar: &Bar) -> usize {
    let each = if has_sandboxes { SANDBOXED_FILES } else { 1 };
    let wanted = concurrency as u64 * each + SPARE_FILES;
    let files = rlimit::increase_nofile_limit(wanted * 4).unwrap_or(wanted);
    if files >= wanted {
        return concurrency;
    }
    let concurrency = (files.saturating_sub(SPARE_FILES) / each).max(1) as usize;
    bar.note(&format!(
        "Only {files} files may be open, so concurrency is {concurrency}. \
         Raise the hard limit (`ulimit -Hn`) to {wanted} for all that you asked for."
    ));
    concurrency
}

fn explain(file: &ExperimentFile, error: abn_run::Error) -> anyhow::Error {
    match error {
        abn_run::Error::Experiment(problem) => file.explain(problem).into(),
        other => other.into(),
    }
}

pub async fn stop_on_signal(halt: Arc<Halt>, bar: Bar) -> std::io::Result<()> {
    signal().await?;
    halt.raise(Reason::Interrupted);
    bar.note(
        "Waiting for the calls in flight, which are paid for. Interrupt again to abandon them.",
    );
    signal().await?;
    halt.abandon();
    Ok(())
}

async fn signal() -> std::io::Result<()> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let mut terminate = signal(SignalKind::terminate())?;
        // A closed terminal does not stop the run: dying would lose the replies in flight.
        let _ignored = signal(SignalKind::hangup())?;
        tokio::select! {
            interrupted = tokio::signal::ctrl_c() => interrupted,
            _ = terminate.recv() => Ok(()),
        }
    }
    #[cfg(not(unix))]
    tokio::signal::ctrl_c().await
}
