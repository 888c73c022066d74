//! Whether an experiment's file, or anything that it names, was edited since its last run.

use std::path::PathBuf;
use std::sync::OnceLock;

use abn_formats::ExperimentFile;
use abn_run::{Plan, has_fingerprint};
use abn_store::Fingerprint;
use anyhow::Result;

pub(crate) struct Edits {
    file: ExperimentFile,
    store: PathBuf,
    fingerprint: Option<Fingerprint>,
    pub is_thorough: bool,
    notice: OnceLock<Option<String>>,
}

impl Edits {
    pub fn new(file: ExperimentFile, store: PathBuf, fingerprint: Option<Fingerprint>) -> Self {
        Self { file, store, fingerprint, is_thorough: false, notice: OnceLock::new() }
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
        let private = [self.store.clone(), self.file.path().to_owned()];
        // Reading many tasks again would slow a report.
        if let Some(then) = self.fingerprint.as_ref().filter(|_| !self.is_thorough)
            && runtime.block_on(has_fingerprint(now, then, (folder, &private)))?
        {
            return Ok(false);
        }
        let rows = self.file.tasks()?;
        let differs = plan.differs_in_files(now, rows, (folder, &private), self.is_thorough);
        Ok(runtime.block_on(differs)?)
    }
}
