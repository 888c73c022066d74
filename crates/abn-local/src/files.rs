//! A model's folder, and what can be known of it without loading the weights.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use serde::de::DeserializeOwned;

use crate::config::Config;
use crate::hub::{self, Hub};
use crate::weights::{self, Weights};
use crate::{Error, InFile};

pub const CONFIG: &str = "config.json";
pub const GENERATION_CONFIG: &str = "generation_config.json";
pub const TEMPLATE: &str = "chat_template.jinja";
pub const TOKENIZER: &str = "tokenizer.json";
pub const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
/// Besides the weights.
pub const REQUIRED: [&str; 3] = [CONFIG, TOKENIZER, TOKENIZER_CONFIG];
pub const OPTIONAL: [&str; 3] = [GENERATION_CONFIG, TEMPLATE, weights::INDEX];

/// A supported model, whole and on disk.
#[derive(Clone, Debug)]
pub struct Files {
    pub(crate) folder: PathBuf,
    pub(crate) config: Config,
    pub(crate) tensors: Weights,
    version: String,
}

impl Files {
    /// Opens the folder `name` under `base` or, if there is none, the Hugging Face repository
    /// `name`, which is downloaded once. `notify` gets a line of progress now and then.
    pub async fn fetch(
        name: &str,
        base: &Path,
        notify: &(dyn Fn(&str) + Send + Sync),
    ) -> Result<Self, Error> {
        let folder = base.join(name);
        if !name.is_empty() && folder.is_dir() {
            Self::open(&folder)
        } else if hub::is_repository(name) {
            Self::open(&Hub::from_env()?.fetch(name, notify).await?)
        } else {
            let cause = "there is no such folder; name a model's folder, or a Hugging Face repository as `owner/name`";
            Err(Error::file(&folder, cause))
        }
    }

    /// Whether [`Self::fetch`] would use the network.
    pub fn need_download(name: &str, base: &Path) -> bool {
        !base.join(name).is_dir()
            && hub::is_repository(name)
            && Hub::from_env().is_ok_and(|hub| !hub.cache.join(name).is_dir())
    }

    pub(crate) fn open(folder: &Path) -> Result<Self, Error> {
        let config = Config::read(folder)?;
        let mut tensors = Weights::open(folder)?;
        if config.tie_word_embeddings {
            tensors.forget("lm_head.weight");
        }
        Ok(Self { folder: folder.to_owned(), config, tensors, version: fingerprint(folder)? })
    }

    /// Changes when the weights, the tokenizer, the template or the configuration do.
    pub fn version(&self) -> String {
        self.version.clone()
    }

    /// The number of parameters.
    pub fn weights(&self) -> u64 {
        self.tensors.count()
    }

    /// The most tokens that a prompt and its reply can have together.
    pub fn context(&self) -> u64 {
        self.config.max_position_embeddings as u64
    }
}

fn fingerprint(folder: &Path) -> Result<String, Error> {
    let mut hasher = blake3::Hasher::new();
    for name in REQUIRED.iter().chain(&OPTIONAL) {
        let path = folder.join(name);
        if REQUIRED.contains(name) || path.exists() {
            hasher.update(name.as_bytes()).update(&fs::read(&path).in_file(&path)?);
        }
    }
    // Hashing the weights at every start would take seconds.
    for shard in weights::shards(folder)? {
        let path = folder.join(shard);
        let metadata = path.metadata().in_file(&path)?;
        let modified =
            metadata.modified().in_file(&path)?.duration_since(UNIX_EPOCH).unwrap_or_default();
        hasher.update(&metadata.len().to_le_bytes());
        match hub::digest(&path) {
            Some(digest) => hasher.update(&digest),
            None => hasher.update(&modified.as_nanos().to_le_bytes()),
        };
    }
    Ok(hasher.finalize().to_hex()[..32].to_owned())
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    let text = fs::read_to_string(path).in_file(path)?;
    serde_json::from_str(text.trim_start_matches('\u{feff}')).in_file(path)
}
