//! Reads a source in the background, and again whenever it has changed while someone looks.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, panic, thread};

use abn_analysis::{Options, Tally};
use abn_core::Study;
use abn_logs::{Collection, Origin};
use abn_run::{Plan, Reader};
use abn_sources::{Filing, Kind, Source, Sources, kind};
use abn_store::{Edition, Store};
use anyhow::{Result, anyhow};
use serde_json::{Value, json};

use crate::browser::{Browser, columns, keys};
use crate::digest::{Digest, Reading};
use crate::labels::{Desk, queue};
use crate::row::Row;

/// How long a first look waits for the whole source, before it settles for the first trials.
const PATIENCE: Duration = Duration::from_millis(250);
const PREVIEW_TIME: Duration = Duration::from_millis(50);
const PREVIEW_ROWS: usize = 500;
/// A source that nobody has looked at for this long gives back its memory.
const FORGET_AFTER: Duration = Duration::from_secs(300);

pub(crate) struct Watch {
    sources: Sources,
    store: Option<PathBuf>,
    state: Mutex<State>,
    finished: Condvar,
    /// The trials of the reading under way.
    counted: AtomicU64,
}

#[derive(Default)]
struct State {
    snapshot: Option<Arc<Snapshot>>,
    version: u64,
    error: Option<String>,
    is_reading: bool,
    /// That of the files, before they were last read.
    stamp: Option<Vec<(PathBuf, u64, Option<SystemTime>)>>,
    rests_until: Option<Instant>,
    asked: Option<Instant>,
}

/// A source at one moment.
pub(crate) struct Snapshot {
    found: Collection,
    rows: Vec<Row>,
    keys: Vec<String>,
    /// Null until all the trials have been read.
    report: Value,
    homes: Arc<Homes>,
}

/// By source.
struct Homes {
    filings: Vec<Filing>,
    plans: Vec<Option<(Arc<Plan>, Edition)>>,
}

impl Watch {
    pub fn new(sources: Sources, store: Option<PathBuf>) -> Arc<Self> {
        let (state, finished, counted) = Default::default();
        Arc::new(Self { sources, store, state, finished, counted })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_forgotten(&self) -> bool {
        self.state().asked.is_some_and(|asked| asked.elapsed() > FORGET_AFTER)
    }

    /// The `News` of the page. It has the study only if that is not the version `seen`.
    pub fn news(self: &Arc<Self>, seen: u64) -> Result<Value> {
        let state = self.refreshed();
        let (snapshot, version) = (state.snapshot.clone(), state.version);
        let counted = state.is_reading.then(|| self.counted.load(Relaxed));
        let mut news = json!({"version": version, "reading": counted, "error": state.error});
        drop(state);
        if let Some(snapshot) = snapshot.filter(|_| version != seen) {
            news["study"] = json!({
                "columns": columns(&snapshot.found, &snapshot.keys),
                "report": snapshot.report,
                "wanted": queue(&snapshot.homes.filings)?.len(),
            });
        }
        Ok(news)
    }

    /// Waits for the first trials, if need be.
    pub fn snapshot(self: &Arc<Self>) -> Result<Arc<Snapshot>> {
        let known = self.state().snapshot.clone();
        known.map(Ok).unwrap_or_else(|| {
            let waits = |state: &mut State| state.is_reading && state.snapshot.is_none();
            let state = self.finished.wait_while(self.refreshed(), waits);
            let state = state.unwrap_or_else(PoisonError::into_inner);
            state.snapshot.clone().ok_or_else(|| anyhow!(state.error.clone().unwrap_or_default()))
        })
    }

    fn refreshed(self: &Arc<Self>) -> MutexGuard<'_, State> {
        let (mut state, now) = (self.state(), Instant::now());
        state.asked = Some(now);
        if state.is_reading || state.rests_until.is_some_and(|until| now < until) {
            return state;
        }
        let stamp = Some(self.stamp());
        if stamp == state.stamp {
            return state;
        }
        (state.stamp, state.is_reading) = (stamp, true);
        let watch = self.clone();
        thread::spawn(move || {
            let read = panic::catch_unwind(panic::AssertUnwindSafe(|| watch.read()));
            let read = read.unwrap_or_else(|_| Err(anyhow!("abn broke while reading this source")));
            let mut state = watch.state();
            state.error = read.err().map(|error| error.to_string());
            // The run that is being watched needs the processor more.
            (state.is_reading, state.rests_until) =
                (false, Some(Instant::now() + 2 * now.elapsed()));
            watch.finished.notify_all();
        });
        let waited = self.finished.wait_timeout_while(state, PATIENCE, |state| state.is_reading);
        waited.unwrap_or_else(PoisonError::into_inner).0
    }

    /// The size and time of every file that the trials or their labels could come from.
    fn stamp(&self) -> Vec<(PathBuf, u64, Option<SystemTime>)> {
        let mut files = Vec::new();
        for name in &self.sources.names {
            files.extend(abn_logs::files(Path::new(name)).unwrap_or_else(|_| vec![name.into()]));
            let stored =
                Filing::of(name, &self.store).ok().and_then(|it| fs::read_dir(it.store).ok());
            files.extend(stored.into_iter().flatten().flatten().map(|entry| entry.path()));
        }
        // Merely reading a database writes its `-shm`, and makes an empty `-wal`.
        files.retain(|file| !file.as_os_str().as_encoded_bytes().ends_with(b"-shm"));
        files.sort();
        let stamp = |file: PathBuf| {
            let found = file.metadata().ok().filter(|found| found.len() > 0)?;
            Some((file, found.len(), found.modified().ok()))
        };
        files.into_iter().filter_map(stamp).collect()
    }

    fn read(&self) -> Result<()> {
        self.counted.store(0, Relaxed);
        let (mut filings, mut sources) = (Vec::new(), Vec::new());
        for name in &self.sources.names {
            let is_experiment = matches!(kind(name, &self.store)?, Kind::Experiment);
            sources.push(is_experiment.then(|| Source::find(name, &self.store)).transpose()?);
            filings.push(Filing::of(name, &self.store)?);
        }
        let plans = sources.iter().map(|it| it.as_ref().map(|it| (it.plan.clone(), it.edition)));
        let homes = Arc::new(Homes { filings, plans: plans.collect() });
        if self.state().snapshot.is_none()
            && let [Some(source)] = &sources[..]
        {
            let (found, rows) = preview(source)?;
            self.publish(found, rows, Value::Null, &homes);
        }
        let (mut tally, mut digest, mut rows) = (Tally::default(), Digest::default(), Vec::new());
        let found = self.sources.read_with(&self.store, &sources, |trial| {
            tally.add(trial);
            digest.add(trial);
            rows.push(Row::of(trial));
            self.counted.store(rows.len() as u64, Relaxed);
        })?;
        tally.calibrate(found.biases());
        let report = abn_report::browse::view(&digest.page(&Reading {
            found: &found,
            tally: &tally,
            options: &Options::default(),
            experiments: &Vec::from_iter(sources.iter().map(Option::as_ref)),
            filings: &homes.filings,
            with_transcripts: true,
        })?);
        rows.sort_unstable_by_key(Row::place);
        self.publish(found, rows, report, &homes);
        Ok(())
    }

    fn publish(&self, found: Collection, rows: Vec<Row>, report: Value, homes: &Arc<Homes>) {
        let snapshot = Snapshot { keys: keys(&found), found, rows, report, homes: homes.clone() };
        let mut state = self.state();
        let old = state.snapshot.replace(Arc::new(snapshot));
        // Unlike a count from 1, this differs from what an open page saw of an earlier viewer.
        state.version =
            (state.version + 1).max(jiff::Timestamp::now().as_millisecond().unsigned_abs());
        // Freeing a million rows must not keep requests waiting.
        drop((state, old));
        self.finished.notify_all();
    }
}

/// Each cell's first trial on the first tasks. The study has no copy of those: see [`Browser::tasks`].
fn preview(source: &Source) -> Result<(Collection, Vec<Row>)> {
    let Plan { cells, roster, .. } = &*source.plan;
    let reader = Reader::new(&source.plan, &source.store, source.edition)?;
    let (start, mut rows) = (Instant::now(), Vec::new());
    for (task, cell) in
        (0..roster.tasks.len()).flat_map(|task| (0..cells.len()).map(move |cell| (task, cell)))
    {
        rows.extend(reader.trial(cell, task, 0)?.as_ref().map(Row::of));
        if rows.len() == PREVIEW_ROWS || start.elapsed() > PREVIEW_TIME {
            break;
        }
    }
    let mut origins = vec![Origin::default(); cells.len()];
    origins.iter_mut().zip(cells).for_each(|(origin, cell)| origin.name.clone_from(&cell.system));
    let study = Study { cells: cells.clone(), ..Study::default() };
    Ok((Collection { study, origins }, rows))
}

impl Homes {
    /// A connection is cheap, and with one each, no request waits for another.
    fn open(&self) -> Result<Vec<Option<Source>>> {
        let open = |(plan, filing): (&Option<(Arc<Plan>, Edition)>, &Filing)| {
            let Some((plan, edition)) = plan.clone() else { return Ok(None) };
            Ok(Some(Source::new(plan, Store::open(&filing.store)?, edition)))
        };
        self.plans.iter().zip(&self.filings).map(open).collect()
    }
}

impl Snapshot {
    pub fn browse<T>(&self, look: impl FnOnce(&Desk<'_>) -> Result<T>) -> Result<T> {
        let sources = self.homes.open()?;
        let sources = Vec::from_iter(sources.iter().map(Option::as_ref));
        let browser = Browser::new(&self.found, &self.rows, &self.keys, &sources)?;
        look(&Desk { browser: &browser, filings: &self.homes.filings })
    }
}
