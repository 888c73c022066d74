//! The last gate, race and audit of each experiment, kept in its store for its report to show.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use abn_core::Key;
use abn_report::Chapter;
use abn_sources::Filing;
use abn_store::{Error, Store};
use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Check {
    Gate,
    Race,
    Audit,
}

#[derive(Serialize, Deserialize)]
struct Kept {
    at: Timestamp,
    /// How many the experiment had had.
    runs: usize,
    chapter: Value,
}

impl Check {
    fn path(self, filing: &Filing) -> PathBuf {
        let name = format!("{:.16}-{self:?}.json", Key::of(&filing.name).to_string());
        filing.store.join("results").join(name.to_lowercase())
    }

    /// Replaces the last one. It does nothing unless the store has such an experiment.
    pub fn keep(self, filing: &Filing, chapter: &Chapter) -> Result<()> {
        let runs = match Store::open(&filing.store) {
            Err(Error::Missing(_)) => 0,
            store => store?.history(&filing.name)?.len(),
        };
        if runs == 0 {
            return Ok(());
        }
        let (path, kept) =
            (self.path(filing), Kept { at: Timestamp::now(), runs, chapter: json!(chapter) });
        // A viewer may be reading the last one.
        let draft = path.with_extension(std::process::id().to_string());
        fs::create_dir_all(filing.store.join("results"))?;
        fs::write(&draft, serde_json::to_vec(&kept)?)?;
        Ok(fs::rename(draft, path)?)
    }

    /// With its date, and a caveat if it is from before the last of the experiment's `runs`.
    pub(crate) fn last(self, filing: &Filing, runs: usize) -> Result<Option<Value>> {
        let path = self.path(filing);
        let kept = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => {
                serde_json::from_slice::<Kept>(&bytes?).ok().filter(|it| it.chapter.is_object())
            }
        };
        let mut kept = kept.with_context(|| format!("{} is damaged; delete it", path.display()))?;
        let (name, at) = (abn_report::plain(&filing.name), kept.at.strftime("%F %R UTC"));
        kept.chapter["dated"] = json!(format!("{name}, {at}"));
        if kept.runs != runs {
            kept.chapter["caveats"] =
                json!(["The experiment has been run since, so this may no longer hold."]);
        }
        Ok(Some(kept.chapter))
    }
}
