//! Whether an experiment's file, or anything that it names, was edited since its last run.

use std::path::PathBuf;
use std::sync::OnceLock;

use abn_core::Key;
use abn_formats::ExperimentFile;
use abn_run::{Plan, task_files_key};
use abn_store::Record;
use anyhow::Result;

pub(crate) struct Edits {
    file: ExperimentFile,
    store: PathBuf,
    /// See [`Record::task_files`].
    task_files: Option<Key>,
    pub is_thorough: bool,
    notice: OnceLock<Option<String>>,
}

impl Edits {
    pub fn new(file: ExperimentFile, store: PathBuf, run: &Record) -> Self {
        Self {
            file,
            store,
            task_files: run.task_files,
            is_thorough: false,
            notice: OnceLock::new(),
        }
    }

    /// `None` if all is known to be as it was.
    pub fn notice(&self, plan: &Plan) -> Option<&String> {
        let path = self.file.path().display();
        let look = || match self.exist(plan) {
            Ok(false) => None,
            Ok(true) => Some(format!(
                "{path} or something that it names has changed since the last run, which this is. \
                 `abn run` or `abn regrade` brings it up to date."
            )),
            Err(error) => Some(format!(
                "This is the last run, and {path} could not be run as it is now: {}",
                error.to_string().lines().next().unwrap_or_default()
            )),
        };
        self.notice.get_or_init(look).as_ref()
    }

    fn exist(&self, plan: &Plan) -> Result<bool> {
        let (now, folder) = (&self.file.experiment, self.file.folder());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        if runtime.block_on(plan.differs_in_keys(now, folder))? {
            return Ok(true);
        }
        // Reading many tasks again would slow a report.
        let then = self.task_files.filter(|_| !self.is_thorough);
        if then.is_some() && then == task_files_key(now, folder) {
            return Ok(false);
        }
        let rows = self.file.tasks()?;
        let private = [self.store.clone(), self.file.path().to_owned()];
        let differs = plan.differs_in_files(now, rows, (folder, &private), self.is_thorough);
        Ok(runtime.block_on(differs)?)
    }
}
