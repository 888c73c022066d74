mod errors;
mod harbor;
mod ids;
mod public_sets;
mod tables;
mod tasks;
mod variants;
mod worlds;

use std::fs;
use std::io::Write;

use abn_core::{Task, TaskRow};
use abn_formats::{Error, ExperimentFile};
use serde_json::Value;
use tempfile::TempDir;

const SYSTEMS: &str = "systems: {base: {model: {provider: local, name: small}}}";

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    fn read(&self, experiment: &str) -> Result<ExperimentFile, Error> {
        let path = self.0.path().join("abn.yaml");
        fs::write(&path, experiment).unwrap();
        ExperimentFile::read(path)
    }

    /// `entries` is what stands between the brackets of `tasks`.
    fn tasks(&self, entries: &str) -> Result<Vec<TaskRow>, String> {
        let experiment =
            format!("name: test\ntasks: [{entries}]\ngraders: [{{type: exact}}]\n{SYSTEMS}");
        self.read(&experiment).and_then(|file| file.tasks()).map_err(|error| self.message(&error))
    }

    fn message(&self, error: &Error) -> String {
        let folder = self.0.path().join("");
        error.to_string().replace(folder.to_str().unwrap(), "")
    }
}

/// The tasks of one file, read with these extra keys.
fn load(name: &str, content: impl AsRef<[u8]>, keys: &str) -> Result<Vec<TaskRow>, String> {
    Folder::new().with(name, content).tasks(&format!("{{file: {name}, {keys}}}"))
}

/// All but where the tasks were found.
fn essence(rows: Vec<TaskRow>) -> Vec<(Task, Vec<abn_core::Message>)> {
    rows.into_iter().map(|row| (row.task, row.input)).collect()
}

fn targets(rows: &[TaskRow]) -> Value {
    rows.iter().map(|row| row.task.target.clone()).collect()
}

fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content.as_ref()).unwrap();
    encoder.finish().unwrap()
}
