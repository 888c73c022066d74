//! Sends the copies and records them, on a thread of its own.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use abn_core::{Key, Model, Price, Protocol, Reply, Request, Service, Time};
use abn_models::{Client, Failure, FailureKind, Relay, longest_reply, prices};
use abn_store::{Pair, Recording, Side};
use anyhow::{Result, anyhow, bail};
use jiff::{Timestamp, tz::TimeZone};
use serde_json::{Value, json};
use tokio::runtime::Builder;
use tokio::sync::oneshot;
use tokio::time::timeout;

use crate::books::{Books, Caps};
use crate::difference::{difference, word_overlap};
use crate::redact::redact;
use crate::tap::{Capture, Sampler, Skips};

/// How long copies under way are given once the proxy has stopped.
const GRACE: Duration = Duration::from_secs(5);
/// Under a dollar cap, the limit on the reply to a request that sets none.
const OUTPUT_CAP: u64 = 16_384;
/// Callers name the models, so only this many clients are kept.
const MOST_CLIENTS: usize = 16;
/// Where the protocols name the end user.
const TENANT_FIELDS: [&str; 3] = ["/safety_identifier", "/user", "/metadata/user_id"];
const UNANSWERED: &str = "unanswered";

pub struct Settings {
    pub store: PathBuf,
    pub name: String,
    pub upstream: String,
    pub upstream_price: Option<Price>,
    pub url: String,
    /// By default, the one that the request names.
    pub model: Option<String>,
    pub key_env: Option<String>,
    pub price: Option<Price>,
    pub timeout: Time,
    pub sample: f64,
    pub caps: Caps,
    pub tenant_header: Option<String>,
    /// If bodies are kept, the fields to redact in them.
    pub bodies: Option<Vec<String>>,
    pub warn: fn(&str),
}

pub struct Shadow {
    pub(crate) sampler: Arc<Sampler>,
    stop: oneshot::Sender<()>,
    thread: JoinHandle<()>,
}

struct Copier {
    settings: Settings,
    books: Mutex<Books>,
    clients: tokio::sync::Mutex<HashMap<Key, Arc<Client>>>,
    warned: Mutex<HashSet<&'static str>>,
}

/// Why a call was not copied, and any detail.
struct Skip(&'static str, Option<String>);

impl Skip {
    fn because<E: ToString>(reason: &'static str) -> impl Fn(E) -> Self {
        move |detail| Self(reason, Some(detail.to_string()))
    }
}

impl Shadow {
    pub async fn start(settings: Settings) -> Result<Self> {
        let blank = Recording {
            upstream: crate::endpoint("--upstream", &settings.upstream)?.into(),
            shadow: crate::endpoint("--shadow", &settings.url)?.into(),
            shadow_model: settings.model.clone(),
            ..Recording::default()
        };
        settings.check().await?;
        let (store, name, caps) = (settings.store.clone(), settings.name.clone(), settings.caps);
        let mut books = Books { store, name, caps, blank, traffic: None };
        match books.read() {
            Ok(kept) => kept.map_or(Ok(()), |kept| books.check(&kept))?,
            Err(error) => (settings.warn)(&format!("nothing is copied for now: {error}")),
        }

        let (sampler, mut captures) = Sampler::new(settings.sample);
        let (clients, warned) = Default::default();
        let copier = Arc::new(Copier { settings, books: books.into(), clients, warned });
        let (stop, stopped) = oneshot::channel();
        let shared = sampler.clone();
        let copy_all = async move {
            while let Some(capture) = captures.recv().await {
                let (copier, sampler) = (copier.clone(), shared.clone());
                tokio::spawn(async move {
                    let mut capture = capture;
                    if let Err(Skip(reason, detail)) = copier.copy(&mut capture).await {
                        sampler.skip(reason);
                        let detail = detail.map_or(String::new(), |it| format!(": {it}"));
                        copier.warn(reason, &format!("a call was not copied, as {reason}{detail}"));
                    }
                });
            }
        };
        let shared = sampler.clone();
        let wind_down = async move {
            let _ = stopped.await;
            let _ = timeout(GRACE, shared.idle()).await;
        };
        let runtime = Builder::new_current_thread().max_blocking_threads(4).enable_all().build()?;
        runtime.spawn(copy_all);
        let thread = thread::spawn(move || {
            runtime.block_on(wind_down);
            runtime.shutdown_timeout(GRACE);
        });
        Ok(Self { sampler, stop, thread })
    }

    /// Waits a little for the copies under way. The rest stay on record as unanswered.
    pub fn finish(self) -> Skips {
        drop(self.stop);
        let _ = self.thread.join();
        self.sampler.skips()
    }
}

impl Settings {
    fn candidate(&self, protocol: Protocol, asked: &str) -> Model {
        let model = crate::model(&self.url, protocol, self.model.as_deref().unwrap_or(asked));
        let price = self.price.clone().or_else(|| list_price(&model));
        Model { api_key_env: self.key_env.clone(), price, ..model }
    }

    async fn check(&self) -> Result<()> {
        let model = self.candidate(Protocol::Chat, "any");
        match (self.caps.calls, self.caps.cost, &model.price) {
            (None, None, _) => bail!("a shadow needs a cap\nhelp: add --max-calls or --max-cost"),
            (_, Some(_), None) => bail!(
                "the shadow has no known price, so --max-cost cannot hold\n\
                 help: add --shadow-price INPUT,OUTPUT, or a --shadow-model with a list price"
            ),
            _ => {}
        }
        let client = Client::new(&model, Path::new("")).await;
        client.map(drop).map_err(|it| anyhow!("the shadow: {}\nhelp: {}", it.cause, it.fix))
    }

    fn tenant(&self, capture: &Capture, body: &Value) -> Option<Key> {
        let tenant = match &self.tenant_header {
            Some(name) => capture.headers.get(name)?.as_bytes(),
            None => TENANT_FIELDS.iter().find_map(|at| body.pointer(at)?.as_str())?.as_bytes(),
        };
        Some(Key::of_bytes(tenant))
    }

    /// A body as it may be stored.
    fn keep(&self, body: impl FnOnce() -> Value) -> Option<Value> {
        let (fields, mut body) = (self.bodies.as_ref()?, body());
        redact(&mut body, fields);
        Some(body)
    }

    fn side(&self, reply: &Reply, time: Duration, price: Option<&Price>) -> Side {
        let calls = reply.tool_calls.iter();
        let calls = calls.map(|call| json!({"name": call.name, "arguments": call.arguments}));
        // Under both names, so that redacting a protocol's word for it covers the reply too.
        let said = json!({"content": {"text": reply.text}, "tool_calls": Vec::from_iter(calls)});
        let priced = price.zip(reply.usage).map(|(price, it)| price.cost(&it, reply.service));
        Side {
            model: reply.served_model.clone(),
            output: Key::of(&said),
            stop: reply.stop,
            seconds: time.as_secs_f64(),
            usage: reply.usage,
            usd: reply.billed.or(priced),
            tool_calls: reply.tool_calls.len() as u64,
            reply: self.keep(|| said),
        }
    }
}

impl Copier {
    async fn copy(self: &Arc<Self>, capture: &mut Capture) -> Result<(), Skip> {
        let settings = &self.settings;
        let primary = capture.take_reply().await.map_err(|reason| Skip(reason, None))?;
        let mut relay = Relay::new(capture.route, &capture.headers, &capture.request)
            .map_err(Skip::because("the request could have side effects or any cost"))?;
        let (protocol, asked) = (relay.route.protocol, asked_model(capture, &relay.body));
        let listed = || list_price(&crate::model(&settings.upstream, protocol, asked));
        let price = settings.upstream_price.clone().or_else(listed);
        let mut pair = Pair {
            at: capture.at,
            input: Key::of(&(asked, &relay.body)),
            tenant: settings.tenant(capture, &relay.body),
            primary: settings.side(&primary, capture.time, price.as_ref()),
            shadow: None,
            error: Some(UNANSWERED.into()),
            difference: None,
            word_overlap: None,
            request: settings.keep(|| relay.body.clone()),
        };

        let model = settings.candidate(protocol, asked);
        let client = self.client(&model).await?;
        // Responses keeps a call unless it is told not to.
        if protocol == Protocol::Responses || relay.body["store"] == true {
            relay.body["store"] = false.into();
        }
        let longest = longest_reply(&model);
        let cap = relay.cap().or(settings.caps.cost.map(|_| longest.min(OUTPUT_CAP)));
        let worst = model.price.as_ref().map(|price| {
            price.worst_case(relay.input_bound(&model), cap.unwrap_or(longest), Service::Standard)
        });
        let id;
        (id, pair) = self.write(move |books| (books.reserve(&pair, worst), pair)).await;
        let id = id.map_err(Skip::because("the store failed"))?;
        let id = id.ok_or(Skip("the cap was reached", None))?;

        let (start, terms) = (Instant::now(), Request { max_output_tokens: cap, ..<_>::default() });
        let result = match timeout(settings.timeout.0, client.relay(&relay, &terms)).await {
            Ok((exchange, _)) => exchange.result,
            Err(_) => {
                let cause = format!("no reply came in {}", settings.timeout);
                Err(Failure { maybe_billed: true, ..Failure::new(FailureKind::Transient, cause) })
            }
        };
        match &result {
            Ok(reply) => {
                let time = reply.time.unwrap_or(start.elapsed());
                pair.shadow = Some(settings.side(reply, time, model.price.as_ref()));
                pair.error = None;
                pair.difference = difference(&primary, reply).map(str::to_owned);
                pair.word_overlap = word_overlap(&primary.text, &reply.text);
            }
            Err(failure) => {
                // The message may quote the request, so it is not stored.
                let kind = error_name(failure.kind);
                self.warn(kind, &format!("the shadow failed: {failure}"));
                pair.error = Some(kind.into());
            }
        }
        if let Err(error) = self.write(move |it| it.settle((id, &pair), worst, &result)).await {
            self.warn("settling", &format!("a reply of the shadow is lost: {error}"));
        }
        Ok(())
    }

    async fn client(&self, model: &Model) -> Result<Arc<Client>, Skip> {
        let (mut clients, key) = (self.clients.lock().await, model.identity());
        if !clients.contains_key(&key) {
            let client = Client::new(model, Path::new("")).await;
            let client = client.map_err(Skip::because("its model cannot be called"))?;
            if clients.len() == MOST_CLIENTS {
                clients.clear();
            }
            clients.insert(key, client.into());
        }
        Ok(clients[&key].clone())
    }

    /// On yet another thread, so that the disk does not count in the shadow's latency.
    async fn write<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&mut Books) -> T + Send + 'static,
    ) -> T {
        let copier = self.clone();
        let work = move || work(&mut copier.books.lock().expect("writing does not panic"));
        match tokio::task::spawn_blocking(work).await {
            Ok(done) => done,
            // The runtime is shutting down.
            Err(_) => std::future::pending().await,
        }
    }

    /// Once for each `topic`.
    fn warn(&self, topic: &'static str, message: &str) {
        if self.warned.lock().is_ok_and(|mut warned| warned.insert(topic)) {
            (self.settings.warn)(message);
        }
    }
}

/// Gemini names it in the path.
fn asked_model<'a>(capture: &'a Capture, body: &'a Value) -> &'a str {
    let in_path = capture.path.rsplit('/').next().and_then(|last| last.split_once(':'));
    in_path.map(|(name, _)| name).or(body["model"].as_str()).unwrap_or_default()
}

fn list_price(model: &Model) -> Option<Price> {
    prices::lookup(model, TimeZone::UTC.to_datetime(Timestamp::now()).date())
}

fn error_name(kind: FailureKind) -> &'static str {
    match kind {
        FailureKind::Throttled => "throttled",
        FailureKind::Transient => UNANSWERED,
        FailureKind::Unreachable => "unreachable",
        FailureKind::Rejected | FailureKind::Crowded | FailureKind::Fatal => "rejected",
    }
}
