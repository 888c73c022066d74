//! One call to a model over HTTP.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use abn_core::{Model, Problem, Protocol, Reply, Request, Stop};
use futures_util::{StreamExt, stream};
use reqwest::header::{CONNECTION, CONTENT_TYPE, HeaderMap, HeaderValue, SERVER, USER_AGENT};
use reqwest::{Method, Response, Url};
use sse_stream::SseByteStream;
use tokio::time::timeout;

use crate::clock::{Break, Clock, check_size};
use crate::failure::root_cause;
use crate::secrets::{Environment, Secrets};
use crate::wire::{self, CHAT_CAPS, Dialect, Ending, Progress};
use crate::{Exchange, Failure, FailureKind, Quota};

const TIMEOUT: Duration = Duration::from_secs(600);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a finished stream is given to close, so that its connection can be used again.
const LINGER: Duration = Duration::from_millis(250);

#[derive(Debug)]
pub(crate) struct Remote {
    pub http: reqwest::Client,
    pub dialect: Dialect,
    pub secrets: Secrets,
    base: Url,
    url: Url,
    timeout: Duration,
    /// llama.cpp closes a connection after a stream, having promised to keep it, and the next call
    /// on it is lost. So a streamed call keeps its connection only once the server is known.
    keep_alive: AtomicBool,
}

impl Remote {
    pub fn new(model: &Model, protocol: Protocol, env: Environment) -> Result<Self, Problem> {
        let base = model.endpoint()?;
        let mut headers = HeaderMap::new();
        let agent = concat!("abn/", env!("CARGO_PKG_VERSION"));
        headers.insert(USER_AGENT, HeaderValue::from_static(agent));
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if protocol == Protocol::Anthropic {
            // The current version refuses these parameters.
            let sampling = ["temperature", "top_p", "top_k"];
            let sampled = sampling.iter().any(|key| model.params.contains_key(*key));
            let version = if sampled { "2023-06-01" } else { "2026-10-21" };
            headers.insert("anthropic-version", HeaderValue::from_static(version));
        }
        let secrets = Secrets::read(model, env, &mut headers)?;

        // HTTP/2 would put every call on one connection, to queue at the server's limit on streams.
        let mut http = reqwest::Client::builder()
            .http1_only()
            .default_headers(headers)
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(CONNECT_TIMEOUT);
        if base.scheme() == "http" {
            http = http.tls_certs_only([]);
        }
        if model.is_on_this_machine() {
            http = http.no_proxy();
        }
        let http = http.build().map_err(|error| {
            let cause = format!("HTTPS cannot be set up: {}", root_cause(&error));
            Problem::new("base_url", cause, "install the system's CA certificates")
        })?;

        let name = model.sent_name();
        let url = match protocol {
            Protocol::Chat => route(&base, &["chat", "completions"]),
            Protocol::Responses => route(&base, &["responses"]),
            Protocol::Anthropic => route(&base, &["messages"]),
            Protocol::Gemini if model.stream => {
                let mut url = route(&base, &["models", &format!("{name}:streamGenerateContent")]);
                url.query_pairs_mut().append_pair("alt", "sse");
                url
            }
            Protocol::Gemini => route(&base, &["models", &format!("{name}:generateContent")]),
        };
        Ok(Self {
            http,
            dialect: Dialect::new(model, protocol),
            secrets,
            base,
            url,
            timeout: model.timeout.map_or(TIMEOUT, |time| time.0),
            keep_alive: AtomicBool::new(!model.stream || model.vendor().is_some()),
        })
    }

    pub fn route(&self, segments: &[&str]) -> Url {
        route(&self.base, segments)
    }

    pub fn clock(&self, limit: Option<Duration>) -> Clock {
        Clock::start(limit, self.timeout)
    }

    pub async fn send(&self, request: &Request) -> Exchange {
        let clock = self.clock(request.time_limit);
        let mut quota = Quota::default();
        let result = match self.call(request, clock, &mut quota).await {
            Ok(reply) => Ok(reply),
            Err(Break::Time) => Ok(out_of_time(Reply::default())),
            Err(Break::Failed(failure)) => Err(failure),
        };
        let result = self.secrets.clean(result).map(|mut reply| {
            reply.time.get_or_insert_with(|| clock.elapsed());
            let sent = |message| self.dialect.verbatim(message).is_some();
            if !request.messages.iter().any(sent) {
                reply.reasoning_retained = None;
            }
            if self.hides_cut(request, &reply) {
                reply.stop = Stop::Length;
            }
            reply
        });
        Exchange { result, quota }
    }

    /// llama.cpp calls a response completed even when the cap cut it.
    fn hides_cut(&self, request: &Request, reply: &Reply) -> bool {
        let counts = reply.usage.zip(self.dialect.output_cap(request));
        (self.dialect.protocol, self.dialect.vendor) == (Protocol::Responses, None)
            && reply.stop == Stop::Finished
            && counts.is_some_and(|(usage, cap)| usage.output >= cap)
    }

    async fn call(
        &self,
        request: &Request,
        clock: Clock,
        quota: &mut Quota,
    ) -> Result<Reply, Break> {
        let (protocol, cap) = (self.dialect.protocol, self.dialect.output_cap(request));
        let both_caps = protocol == Protocol::Chat && self.dialect.chat_caps() == [true, true];
        let mut post = reqwest::Request::new(Method::POST, self.url.clone());
        *post.body_mut() = Some(wire::write(&self.dialect, request)?.into());
        let keep_alive = self.keep_alive.load(Relaxed);
        if !keep_alive {
            post.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        let mut response = clock.wait(self.http.execute(post)).await??;
        if !keep_alive && response.headers().get(SERVER).is_none_or(|name| name != "llama.cpp") {
            self.keep_alive.store(true, Relaxed);
        }
        *quota = Quota::from_headers(response.headers());

        if !response.status().is_success() {
            let complaint = clock.complaint(&mut response).await;
            if let Some(index) = complaint.unwanted_key(&CHAT_CAPS).filter(|_| both_caps) {
                self.dialect.drop_chat_cap(index);
                return Err(Break::Failed(Failure {
                    kind: FailureKind::Transient,
                    retry_after: Some(Duration::ZERO),
                    ..complaint.failure()
                }));
            }
            let outcome = complaint.outcome(cap);
            return Ok(outcome.map_err(|failure| failure.advised_by(response.headers()))?);
        }
        // Not every server streams when asked to, or labels its stream.
        let label = response.headers().get(CONTENT_TYPE);
        let is = |kind: &[u8]| label.is_some_and(|label| label.as_bytes().starts_with(kind));
        if is(b"text/event-stream") || self.dialect.stream && !is(b"application/json") {
            // Boxed, so that plain calls do not carry its state.
            return Box::pin(self.read_stream(response, clock, cap)).await;
        }
        Ok(wire::read(protocol, &clock.body(&mut response).await?)?.outcome(cap)?)
    }

    async fn read_stream(
        &self,
        response: Response,
        clock: Clock,
        cap: Option<u64>,
    ) -> Result<Reply, Break> {
        // The clock watches bytes and not events, as a comment that keeps a stream alive is none.
        let chunks = stream::try_unfold((response, 0), move |(mut response, size)| async move {
            let chunk = clock.wait(response.chunk()).await??;
            let size = size + chunk.as_ref().map_or(0, |chunk| chunk.len());
            check_size(size)?;
            Ok::<_, Break>(chunk.map(|chunk| (chunk, (response, size))))
        });
        let mut events = pin!(SseByteStream::new(chunks));
        let mut reader = wire::stream(self.dialect.protocol);
        let (mut first_token, mut time) = (None, None);
        let broken = loop {
            let data = match events.next().await {
                Some(Ok(event)) => event.data.unwrap_or_default(),
                Some(Err(error)) => break Some(Break::from(error)),
                None => break None,
            };
            if data.is_empty() {
                continue;
            }
            match reader.event(&data) {
                Ok(Progress::Output) if first_token.is_none() => {
                    first_token = Some(clock.elapsed())
                }
                Ok(Progress::End) => {
                    time = Some(clock.elapsed());
                    let _ = timeout(LINGER, events.next()).await;
                    break None;
                }
                Ok(_) => {}
                Err(error) => break Some(wire::unreadable(&error, &data).into()),
            }
        };
        let reply = match (reader.finish(), broken) {
            (Ending::Cut(so_far), Some(Break::Time)) => out_of_time(so_far),
            (Ending::Cut(_), Some(failed)) => return Err(failed),
            // A reply that is whole was paid for, whatever became of the connection after it.
            (ending, _) => ending.outcome(cap)?,
        };
        Ok(Reply { first_token, time, ..reply })
    }
}

/// Keeps the text so far. A count so far would be too low, as the server may have gone on.
fn out_of_time(so_far: Reply) -> Reply {
    Reply { text: so_far.text, reasoning: so_far.reasoning, stop: Stop::Time, ..Reply::default() }
}

fn route(base: &Url, segments: &[&str]) -> Url {
    let mut url = base.clone();
    let mut path = url.path_segments_mut().expect("an HTTP URL has a path");
    path.pop_if_empty().extend(segments);
    drop(path);
    url
}
