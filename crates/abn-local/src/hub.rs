//! Downloads from Hugging Face into a cache.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, iter};

use reqwest::{Client, Response, StatusCode};

use crate::config::Config;
use crate::files::{CONFIG, OPTIONAL, REQUIRED};
use crate::{Error, InFile, weights};

/// How long the server may stay silent.
const PATIENCE: Duration = Duration::from_secs(300);

type Notify<'a> = &'a (dyn Fn(&str) + Send + Sync);

pub struct Hub {
    pub endpoint: String,
    pub token: Option<String>,
    pub cache: PathBuf,
}

pub fn is_repository(name: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    name.split_once('/').is_some_and(|(owner, model)| is_part(owner) && is_part(model))
}

/// The hash that a shard had when it was downloaded, unless it has been written to since.
pub fn digest(shard: &Path) -> Option<Vec<u8>> {
    let modified = |path: &Path| path.metadata().ok()?.modified().ok();
    let path = digest_path(shard);
    (modified(shard)? <= modified(&path)?).then(|| fs::read(path).ok())?
}

fn digest_path(shard: &Path) -> PathBuf {
    shard.with_added_extension("blake3")
}

impl Hub {
    pub fn from_env() -> Result<Self, Error> {
        let var = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let user_cache = || {
            var("XDG_CACHE_HOME")
                .map(PathBuf::from)
                .or_else(|| Some(env::home_dir()?.join(".cache")))
        };
        let home =
            var("HF_HOME").map(PathBuf::from).or_else(|| Some(user_cache()?.join("huggingface")));
        let homeless =
            || Error::Download("there is no home folder to keep models in; set HF_HOME".into());
        Ok(Self {
            endpoint: var("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into()),
            token: var("HF_TOKEN"),
            cache: home.ok_or_else(homeless)?.join("abn"),
        })
    }

    /// The repository's folder, which exists only once it is whole.
    pub async fn fetch(&self, repository: &str, notify: Notify<'_>) -> Result<PathBuf, Error> {
        let folder = self.cache.join(repository);
        if folder.is_dir() {
            return Ok(folder);
        }
        // No repository has a `+` in its name.
        let beside = |suffix| self.cache.join(format!("{repository}+{suffix}"));
        let _lock = lock(&beside("lock"), notify).await?;
        if folder.is_dir() {
            return Ok(folder);
        }
        let partial = beside("partial");
        if partial.exists() {
            fs::remove_dir_all(&partial).in_file(&partial)?;
        }
        fs::create_dir(&partial).in_file(&partial)?;
        let client = Client::builder()
            .connect_timeout(Duration::from_secs(30))
            .read_timeout(PATIENCE)
            .build();
        let download = Download {
            hub: self,
            client: client.map_err(network_error)?,
            repository,
            into: &partial,
            notify,
        };
        download.all().await?;
        fs::rename(&partial, &folder).in_file(&folder)?;
        Ok(folder)
    }
}

async fn lock(path: &Path, notify: Notify<'_>) -> Result<File, Error> {
    if let Some(parent) = path.parent() {
        fs::create_dir_all(parent).in_file(parent)?;
    }
    let file = File::create(path).in_file(path)?;
    let mut announced = false;
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {}
            outcome => return outcome.map(|()| file).in_file(path),
        }
        if !std::mem::replace(&mut announced, true) {
            notify(&format!("Waiting for another download, which holds {}", path.display()));
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

struct Download<'a> {
    hub: &'a Hub,
    client: Client,
    repository: &'a str,
    into: &'a Path,
    notify: Notify<'a>,
}

impl Download<'_> {
    async fn all(&self) -> Result<(), Error> {
        let Self { hub, repository, into, notify, .. } = *self;
        notify(&format!(
            "Downloading {repository} from {} to {}",
            hub.endpoint,
            hub.cache.display()
        ));
        for name in REQUIRED {
            self.save(name, self.require(name).await?).await?;
            if name == CONFIG {
                // Refuse a model that cannot run before fetching gigabytes of it.
                Config::read(into)?;
            }
        }
        for name in OPTIONAL {
            if let Some(response) = self.get(name).await? {
                self.save(name, response).await?;
            }
        }
        for shard in weights::shards(into)? {
            let hash = self.save(&shard, self.require(&shard).await?).await?;
            let path = digest_path(&into.join(shard));
            fs::write(&path, hash.to_hex().as_str()).in_file(&path)?;
        }
        weights::Weights::open(into).map(drop)
    }

    async fn require(&self, name: &str) -> Result<Response, Error> {
        self.get(name).await?.ok_or_else(|| {
            Error::Download(format!(
                "{} has no {name} in `{}`; check the name, which must be a folder or a repository with safetensors weights",
                self.hub.endpoint, self.repository
            ))
        })
    }

    async fn get(&self, name: &str) -> Result<Option<Response>, Error> {
        let Hub { endpoint, token, .. } = self.hub;
        let url =
            format!("{}/{}/resolve/main/{name}", endpoint.trim_end_matches('/'), self.repository);
        let mut request = self.client.get(url);
        if let Some(token) = token {
            request = request.bearer_auth(token.trim());
        }
        let response = request.send().await.map_err(network_error)?;
        match response.status() {
            StatusCode::NOT_FOUND => Ok(None),
            // The hub answers alike for a private repository and for one that does not exist.
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
                Err(Error::Download(format!(
                    "`{}` is not a folder, and {endpoint} answers {status} for it; check the name, \
                 or set HF_TOKEN if the repository is private or gated",
                    self.repository
                )))
            }
            _ => response.error_for_status().map(Some).map_err(network_error),
        }
    }

    async fn save(&self, name: &str, mut response: Response) -> Result<blake3::Hash, Error> {
        const MB: u64 = 1_000_000;
        let label = format!("{}/{}", self.repository, name.escape_debug());
        let large = response.content_length().filter(|&size| size >= 10 * MB);
        if let Some(size) = large {
            (self.notify)(&format!("{label}: {} MB", (size + MB / 2) / MB));
        }
        let path = self.into.join(name);
        let mut file = File::create(&path).in_file(&path)?;
        let mut hasher = blake3::Hasher::new();
        while let Some(chunk) = response.chunk().await.map_err(network_error)? {
            let before = hasher.count();
            hasher.update(&chunk);
            file.write_all(&chunk).in_file(&path)?;
            if let Some(size) = large
                && 4 * hasher.count() / size > 4 * before / size
            {
                (self.notify)(&format!("{label}: {}%", 4 * hasher.count() / size * 25));
            }
        }
        file.sync_all().in_file(&path)?;
        Ok(hasher.finalize())
    }
}

fn network_error(error: reqwest::Error) -> Error {
    // After a redirect the address is a signed one, so only its host is shown.
    let host = error.url().and_then(|url| url.host_str()).unwrap_or("HF_ENDPOINT").to_owned();
    let error = error.without_url();
    let causes = iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    let causes: Vec<_> = causes.map(ToString::to_string).collect();
    Error::Download(format!("cannot download the model from {host}: {}", causes.join(": ")))
}
