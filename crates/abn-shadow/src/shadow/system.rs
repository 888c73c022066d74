//! A whole system as the shadow: it gets the conversation, and its final answer is compared.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use abn_core::{Problem, Reply, Usd, mix};
use abn_formats::ExperimentFile;
use abn_models::Failure;
use abn_run::{Answered, Purse, Solo};
use abn_store::{Pair, Side};
use anyhow::{Result, bail};
use futures_util::future::LocalBoxFuture;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::{CAP_REACHED, Copier, STORE_FAILED, Settings, Skip, UNANSWERED, compare};
use crate::books::Charged;

/// Each may have a sandbox, on the machine that also serves the primary.
const MOST_AT_ONCE: usize = 8;

pub(super) struct System {
    pub name: String,
    solo: Solo,
    room: Semaphore,
    /// The worst case of the last call that was denied. No copy starts without room for as much, or
    /// every call after the cap would be recorded as a failure of the shadow.
    denied: Cell<Usd>,
}

/// One copy's dealings with the books.
struct Tab {
    copier: Arc<Copier>,
    id: i64,
    /// As it stands until the copy ends.
    pair: Arc<Pair>,
    has_called: Cell<bool>,
    /// The worst case of a call that was denied.
    denied: Cell<Option<Usd>>,
}

impl System {
    pub async fn prepare(
        file: &ExperimentFile,
        name: Option<&str>,
        settings: &Settings,
    ) -> Result<Self> {
        let names = Vec::from_iter(file.experiment.systems.keys().map(String::as_str));
        let name = match (name, &names[..]) {
            (Some(name), _) if names.contains(&name) => name,
            (None, [only]) => *only,
            _ => bail!(
                "the shadow must be one system of {}\nhelp: give --shadow-system one of: {}",
                file.path().display(),
                names.join(", ")
            ),
        };
        let private = [settings.store.clone(), file.path().to_owned()];
        let solo =
            match Solo::prepare(&file.experiment, name, file.folder(), &private, &settings.warn)
                .await
            {
                Err(abn_run::Error::Experiment(problem)) => {
                    return Err(file.explain(problem).into());
                }
                solo => solo?,
            };
        if settings.caps.cost.is_some() && !solo.is_priced() {
            let cause = "the shadow has no known price, so --max-cost cannot hold";
            let problem = Problem::new("price", cause, "add `price: {input: 2, output: 10}`");
            return Err(file.explain(problem.under(&["systems", name, "model"])).into());
        }
        Ok(Self {
            name: name.to_owned(),
            solo,
            room: Semaphore::new(MOST_AT_ONCE),
            denied: Cell::default(),
        })
    }

    /// A recording is of one version.
    pub fn version(&self) -> String {
        format!("version {:016x}", self.solo.identity().short())
    }

    pub async fn copy(
        &self,
        copier: &Arc<Copier>,
        body: &Value,
        primary: &Reply,
        mut pair: Pair,
    ) -> Result<(), Skip> {
        let (input, taped) =
            abn_corpus::exchange(body).ok_or(Skip("it is not a conversation in text", None))?;
        // The system has tools of its own, and only its whole work can be set against the primary's.
        let has_tools =
            input.iter().any(|it| !it.tool_calls.is_empty() || !it.tool_results.is_empty());
        if has_tools || !taped.is_empty() || !primary.tool_calls.is_empty() {
            return Err(Skip("it is a step of the caller's own tool loop", None));
        }
        let _seat = self.room.acquire().await;
        let (open, least) = (Arc::new(pair.clone()), self.denied.get());
        let saved = open.clone();
        let id = copier.write(move |books| books.admit(&saved, least)).await;
        let id = id.map_err(Skip::because(STORE_FAILED))?.ok_or(Skip(CAP_REACHED, None))?;
        let (has_called, denied) = Default::default();
        let tab = Rc::new(Tab { copier: copier.clone(), id, pair: open, has_called, denied });

        let (seed, limit) = (mix(pair.input.short(), id as u64), copier.settings.timeout);
        let answered = timeout(limit.0, self.solo.answer(input, seed, tab.clone())).await;
        let answered = answered.unwrap_or_else(|_| Err(format!("no answer came in {limit}")));
        match (answered, tab.denied.get()) {
            // An agent that was denied a call is not the system, whatever it then answered.
            (_, Some(worst)) => {
                self.denied.set(worst);
                pair.error = Some("stopped".into());
            }
            (Ok(Answered { reply, turns, tool_calls }), _) => {
                let side = copier.settings.side(&reply, reply.time.unwrap_or_default(), None);
                compare(&mut pair, primary, &reply, Side { turns, tool_calls, ..side });
            }
            // The message may quote the request, so it is not stored.
            (Err(cause), _) => copier.warn(UNANSWERED, &format!("the shadow failed: {cause}")),
        }
        let is_idle = !tab.has_called.get() && tab.reserve(Some(Usd::ZERO)).await;
        copier.settle(move |books| books.settle((id, &pair), is_idle.then(Charged::nothing))).await;
        Ok(())
    }
}

impl Purse for Tab {
    fn reserve(&self, worst: Option<Usd>) -> LocalBoxFuture<'_, bool> {
        self.has_called.set(true);
        let (id, pair) = (self.id, self.pair.clone());
        let reserved = self.copier.write(move |books| books.reserve((Some(id), &pair), worst));
        Box::pin(async move {
            match reserved.await {
                Ok(Some(_)) => return true,
                Ok(None) => {}
                Err(error) => {
                    self.copier.warn(STORE_FAILED, &format!("a copy was stopped: {error}"))
                }
            }
            self.denied.set(Some(worst.unwrap_or_default()));
            false
        })
    }

    fn settle(
        &self,
        worst: Option<Usd>,
        cost: Usd,
        result: &Result<Reply, Failure>,
    ) -> LocalBoxFuture<'_, ()> {
        let (id, pair, call) = (self.id, self.pair.clone(), Charged::new(worst, cost, result));
        Box::pin(self.copier.settle(move |books| books.settle((id, &pair), Some(call))))
    }
}
