//! The one road to a model.

use std::path::Path;

use abn_core::{Model, Problem, Protocol, Provider, Reply, Request};
use serde::{Deserialize, Serialize};

use crate::batch::unbilled;
use crate::endpoint::Endpoint;
use crate::local::{self, Local};
use crate::remote::Remote;
use crate::secrets::Environment;
use crate::{BatchResults, Failure, FailureKind, Quota, Raw, Relay};

/// Fetches a `local` model's files, and notes their size and version in the model. Call it once,
/// before taking the model's identity. A folder is relative to `base`.
pub async fn resolve(
    model: &mut Model,
    base: &Path,
    notify: &(dyn Fn(&str) + Send + Sync),
) -> Result<(), Problem> {
    match model.provider {
        Provider::Local => local::resolve(model, base, notify).await,
        _ => Ok(()),
    }
}

/// Whether [`resolve`] would use the network.
pub fn needs_download(model: &Model, base: &Path) -> bool {
    model.provider == Provider::Local && local::needs_download(model, base)
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exchange {
    pub result: Result<Reply, Failure>,
    pub quota: Quota,
}

#[derive(Debug)]
pub struct Client(Backend);

#[derive(Debug)]
enum Backend {
    Remote(Box<Remote>),
    Endpoint(Box<Endpoint>),
    Local(Local),
}

impl Client {
    /// Reads the key, and makes no call. A problem's path starts inside the model.
    pub async fn new(model: &Model, base: &Path) -> Result<Self, Problem> {
        Self::with_environment(model, base, &|name| std::env::var(name).ok()).await
    }

    /// [`Client::new`], with variables from somewhere other than the process's environment.
    pub async fn with_environment(
        model: &Model,
        base: &Path,
        env: Environment<'_>,
    ) -> Result<Self, Problem> {
        model.check()?;
        Ok(Self(match model.protocol() {
            Some(protocol) => Backend::Remote(Box::new(Remote::new(model, protocol, env)?)),
            None if model.provider == Provider::Http => {
                Backend::Endpoint(Box::new(Endpoint::new(model, env)?))
            }
            None => Backend::Local(Local::new(model, base).await?),
        }))
    }

    /// Sends one request, once. With no cap of its own it takes the model's.
    pub async fn send(&self, request: &Request) -> Exchange {
        match &self.0 {
            Backend::Remote(remote) => remote.send(request).await,
            Backend::Endpoint(endpoint) => Box::pin(endpoint.send(request)).await,
            Backend::Local(local) => {
                Exchange { result: local.send(request).await, quota: Quota::default() }
            }
        }
    }

    /// Sends a client's request, once, under the cap, effort and time limit of `terms`.
    ///
    /// The response comes too if it is the client's to see: a reply, or a fault in its request.
    /// The model must speak the request's protocol.
    pub async fn relay(&self, relay: &Relay, terms: &Request) -> (Exchange, Option<Raw>) {
        self.remote().relay(relay, terms).await
    }

    /// [`Client::relay`] for a count of tokens, which is no reply.
    pub async fn count(&self, relay: &Relay) -> Result<Raw, Failure> {
        let remote = self.remote();
        remote.count(relay).await.map_err(|failure| remote.secrets.clean_failure(failure))
    }

    fn remote(&self) -> &Remote {
        let Backend::Remote(remote) = &self.0 else { panic!("the model speaks no protocol") };
        remote
    }

    /// What a request adds to the size of a batch.
    pub fn batch_bytes(&self, request: &Request) -> usize {
        let line = self.batches().and_then(|remote| remote.batch_line(u64::MAX, request));
        line.map_or(0, |line| line.len() + 1)
    }

    /// Returns the batch's id. After a failure that is `maybe_billed`, the batch may exist.
    pub async fn submit_batch(
        &self,
        label: &str,
        requests: &[(u64, Request)],
    ) -> Result<String, Failure> {
        let remote = self.batches()?;
        let id = remote.submit_batch(label, requests).await;
        id.map_err(|failure| remote.secrets.clean_failure(failure))
    }

    /// The id of the batch that was submitted with `label`. Anthropic's batches carry no label, so
    /// there `None` does not show that none was made.
    pub async fn find_batch(&self, label: &str) -> Result<Option<String>, Failure> {
        let remote = self.batches()?;
        let id = remote.find_batch(label).await;
        id.map_err(|failure| remote.secrets.clean_failure(unbilled(failure)))
    }

    /// `None` while the batch runs. An `Err` is a failure to ask, and says nothing of the batch.
    pub async fn poll_batch(&self, id: &str) -> Result<Option<BatchResults>, Failure> {
        let remote = self.batches()?;
        let results = remote.poll_batch(id).await;
        results.map_err(|failure| remote.secrets.clean_failure(unbilled(failure)))
    }

    fn batches(&self) -> Result<&Remote, Failure> {
        match &self.0 {
            Backend::Remote(remote)
                if remote.dialect.protocol != Protocol::Gemini && !remote.dialect.stream =>
            {
                Ok(remote)
            }
            _ => Err(Failure::new(FailureKind::Fatal, "this model cannot be bought in batches")),
        }
    }
}
