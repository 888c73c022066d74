use std::fs;
use std::path::{Path, PathBuf};

use abn_core::Experiment;
use anyhow::{Result, anyhow, bail};
use clap::Args;

use crate::{Global, Status};

#[derive(Args)]
pub struct Init {
    /// The folder to write to
    #[arg(default_value = ".")]
    dir: PathBuf,
}

impl Init {
    pub fn execute(&self, global: &Global) -> Result<Status> {
        let schema = schema();
        let files = [
            ("abn.yaml", include_str!("init/abn.yaml")),
            ("tasks.jsonl", include_str!("init/tasks.jsonl")),
            ("abn.schema.json", &schema),
        ];
        let paths = files.map(|(name, _)| self.dir.join(name));
        if let Some(taken) = paths.iter().find(|path| path.exists()) {
            bail!(
                "{} already exists\nhelp: name another folder, as in `abn init evals`",
                taken.display()
            );
        }
        write_missing(&self.dir, &files)?;
        global.print(&serde_json::json!({"files": paths}), |_| {
            format!(
                "Wrote {0}. Put your models in it, then:\n  abn plan {0}\n  abn run {0}",
                paths[0].display()
            )
        })?;
        Ok(Status::Done)
    }
}

pub fn schema() -> String {
    format!("{:#}\n", schemars::schema_for!(Experiment).to_value())
}

/// Leaves alone any file that is already there.
pub fn write_missing(folder: &Path, files: &[(&str, &str)]) -> Result<()> {
    let write = || {
        fs::create_dir_all(folder)?;
        let mut missing = files.iter().filter(|(name, _)| !folder.join(name).exists());
        missing.try_for_each(|(name, text)| fs::write(folder.join(name), text))
    };
    write().map_err(|error| anyhow!("cannot write to {}: {error}", folder.display()))
}
