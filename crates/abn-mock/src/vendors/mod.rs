//! One loopback server that speaks four vendors' protocols and two batch APIs, and keeps a bill.

mod batches;
mod calls;
mod formats;
mod streams;

use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex, MutexGuard};

use axum::extract::DefaultBodyLimit;
use axum::http::HeaderMap;
use serde_json::Value;
use tokio::sync::oneshot;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    Chat,
    Responses,
    Anthropic,
    Gemini,
}

/// A request for a reply, sent alone or in a batch.
#[derive(Clone, Debug)]
pub struct Prompt {
    pub api: Api,
    /// With its query. Empty in a batch, as the headers are.
    pub path: String,
    pub headers: HeaderMap,
    pub body: Value,
}

/// What the script has the server do.
#[derive(Clone, Debug, Default)]
pub struct Answer {
    /// Cut at the request's cap, at four bytes to a token.
    pub text: String,
    /// Sent in a signed block, which the server refuses to take back altered.
    pub reasoning: Option<String>,
    /// Names and arguments.
    pub tool_calls: Vec<(String, Value)>,
    pub refuses: bool,
    /// By default a token is four bytes of the last message or of the reply.
    pub tokens: Option<Tokens>,
    pub hides_usage: bool,
    pub delivery: Delivery,
}

#[derive(Clone, Debug, Default)]
pub enum Delivery {
    #[default]
    Whole,
    /// The body ends before the reply does. It is billed.
    Cut,
    /// The body stops before the reply ends, and stays open. It is billed.
    Stalled,
    /// This response in place of a reply. It is not billed.
    Raw { status: u16, headers: Vec<(&'static str, String)>, body: String },
}

/// `input` and `output` are totals, and the others are parts of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tokens {
    pub input: u64,
    pub cached: u64,
    pub output: u64,
    pub reasoning: u64,
}

/// Totals of all replies. A batch is billed when it is created, whether or not it is fetched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bill {
    pub calls: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub batches: u64,
    /// The part of `calls` that came in batches.
    pub batched_calls: u64,
}

impl Answer {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn raw(status: u16, headers: &[(&'static str, &str)], body: impl ToString) -> Self {
        let headers = headers.iter().map(|(name, value)| (*name, value.to_string()));
        Self {
            delivery: Delivery::Raw { status, headers: headers.collect(), body: body.to_string() },
            ..Self::default()
        }
    }
}

type Script = Box<dyn FnMut(&Prompt) -> Answer + Send>;

struct State {
    script: Script,
    prompts: Vec<Prompt>,
    sent: Vec<Value>,
    signed: Vec<Value>,
    bill: Bill,
    batches: batches::Batches,
}

#[derive(Clone)]
struct Shared(Arc<Mutex<State>>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("the script has not panicked")
    }
}

/// Serves on a thread of its own until it is dropped.
pub struct Vendor {
    address: SocketAddr,
    state: Shared,
    _stop: oneshot::Sender<()>,
}

impl Vendor {
    pub fn start(script: impl FnMut(&Prompt) -> Answer + Send + 'static) -> Self {
        let state = Shared(Arc::new(Mutex::new(State {
            script: Box::new(script),
            prompts: Vec::new(),
            sent: Vec::new(),
            signed: Vec::new(),
            bill: Bill::default(),
            batches: batches::Batches::default(),
        })));
        let routes = calls::routes().merge(batches::routes());
        let app = routes.layer(DefaultBodyLimit::disable()).with_state(state.clone());
        let listener = TcpListener::bind("127.0.0.1:0").expect("a loopback port is free");
        listener.set_nonblocking(true).expect("the socket is open");
        let address = listener.local_addr().expect("the socket is bound");
        let (_stop, stopped) = oneshot::channel();
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener)?;
                tokio::select! {
                    result = axum::serve(listener, app) => result,
                    _ = stopped => Ok(()),
                }
            })
        });
        Self { address, state, _stop }
    }

    /// The `base_url` for any of the protocols.
    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    pub fn bill(&self) -> Bill {
        self.state.lock().bill
    }

    pub fn prompts(&self) -> Vec<Prompt> {
        self.state.lock().prompts.clone()
    }

    /// Every reply, event, file and batch sent so far, as `{"kind", "value"}`.
    pub fn sent(&self) -> Vec<Value> {
        self.state.lock().sent.clone()
    }

    /// What batches say of themselves from now on.
    pub fn set_batches(&self, phase: Phase) {
        self.state.lock().batches.phase = phase;
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Ended,
    /// Still running.
    Held,
    /// Batches made in this phase are billed, but the response that has their id is a 502.
    Unacknowledged,
    /// Batches made in this phase run none of their requests.
    Expiring,
    /// OpenAI batches made in this phase are refused whole, as the account's queue is full.
    Refusing,
}

impl State {
    fn record(&mut self, kind: &str, value: &Value) {
        self.sent.push(serde_json::json!({"kind": kind, "value": value}));
    }
}
