use std::path::{Path, PathBuf};
use std::sync::Arc;

use abn_core::TaskRow;
use abn_formats::ExperimentFile;
use abn_run::{Halt, Inputs, Observer, Options, Plan, Reason, Scope};
use abn_store::{Edition, Store};
use anyhow::Result;
use clap::Args;
use tokio::runtime::Runtime;

use crate::progress::Bar;
use crate::report::View;
use crate::source::Source;
use crate::worker::Workers;
use crate::{Global, Status, complain};

pub const DEFAULT_CONCURRENCY: u32 = 64;
/// For the store, locks and name lookups.
const SPARE_FILES: u64 = 128;
/// A sandbox takes three pipes and a handle of its process. An attempt may have its grader's
/// beside its own, and an outside agent has sockets.
const SANDBOXED_FILES: u64 = 12;

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub buying: Buying,
    #[command(flatten)]
    pub view: View,
    #[command(flatten)]
    pub workers: Workers,
}

#[derive(Args)]
pub struct Regrade {
    /// The experiment file
    file: PathBuf,
    #[command(flatten)]
    view: View,
}

#[derive(Args)]
pub struct Buying {
    /// The experiment file
    pub file: PathBuf,
    /// The most attempts under way at once; abn slows down by itself when a provider asks
    #[arg(long, value_name = "N", default_value_t = DEFAULT_CONCURRENCY, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    pub concurrency: u32,
    /// Reuse nothing: start new pools, under a cap of their own
    #[arg(long)]
    pub fresh: bool,
}

impl Run {
    pub fn execute(&self, global: &Global) -> Result<Status> {
        run_and_report(&self.buying, Scope::All, &self.workers, &self.view, global)
    }
}

impl Regrade {
    pub fn execute(self, global: &Global) -> Result<Status> {
        run_and_report(
            &Buying::of(self.file),
            Scope::Nothing,
            &Workers::default(),
            &self.view,
            global,
        )
    }
}

impl Buying {
    pub fn of(file: PathBuf) -> Self {
        Self { file, concurrency: DEFAULT_CONCURRENCY, fresh: false }
    }

    pub fn options(&self, scope: Scope) -> Options {
        Options { concurrency: self.concurrency as usize, fresh: self.fresh, scope }
    }
}

fn run_and_report(
    buying: &Buying,
    scope: Scope,
    workers: &Workers,
    view: &View,
    global: &Global,
) -> Result<Status> {
    let prepared = Prepared::read(&buying.file, global)?;
    let (edition, halted) = match &workers.temporal {
        Some(address) => workers.run(address, &prepared, buying.options(scope))?,
        None => prepared.run(buying.options(scope))?,
    };
    // The report can use its memory.
    drop(prepared.inputs);
    let source = Source {
        store: Store::open(&prepared.store)?,
        plan: prepared.plan,
        edition,
        notices: Vec::new(),
    };
    let status = view.show(&source, &prepared.store, global);
    match halted {
        Some(reason) => {
            complain("stopped", &reason.to_string());
            if buying.fresh {
                complain("help", "leave out `--fresh` then, or it starts over under a new cap");
            }
            status.or_else(|error| {
                complain("error", &error.to_string());
                Ok(Status::Incomplete)
            })
        }
        None => status,
    }
}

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

    pub fn of(file: ExperimentFile, global: &Global) -> Result<Self> {
        let rows = file.tasks()?;
        Self::with_tasks(file, rows, global)
    }

    pub fn with_tasks(file: ExperimentFile, rows: Vec<TaskRow>, global: &Global) -> Result<Self> {
        let bar = Bar::new();
        // One thread is plenty for calls that mostly wait, and spares the cost of waking others.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let notify = |sentence: &str| bar.note(sentence);
        let store = global.store(file.folder());
        let planned = runtime.block_on(abn_run::prepare(
            file.experiment.clone(),
            rows,
            file.folder(),
            &[store.clone(), file.path().to_owned()],
            &notify,
        ));
        let (plan, inputs) = planned.map_err(|error| explain(&file, error))?;
        Ok(Self { store, file, runtime, bar, plan: plan.into(), inputs: inputs.into() })
    }

    /// Returns the edition that it added to, and why it stopped early if it did.
    pub fn run(&self, options: Options) -> Result<(Edition, Option<Reason>)> {
        self.drive(options, async |store, options, halt, bar| {
            abn_run::run(&self.plan, &self.inputs, store, options, halt, bar).await
        })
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
