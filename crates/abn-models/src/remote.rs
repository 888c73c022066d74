//! One call to a model over HTTP.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use abn_core::{Model, Problem, Protocol, Reply, Request, Role, Stop, Usage};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use hyper::header::{
    ACCEPT, CONNECTION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, SERVER, USER_AGENT,
};
use sse_stream::SseByteStream;
use tokio::time::timeout;
use url::Url;

use crate::clock::{Break, Clock, check_size};
use crate::http::{Dialer, Http, Outgoing, Response};
use crate::secrets::{Environment, Secrets};
use crate::wire::{self, CHAT_CAPS, Complaint, Dialect, Ending, Progress};
use crate::{Exchange, Failure, FailureKind, Quota, Raw, Relay, Route, Work, compaction};

const TIMEOUT: Duration = Duration::from_secs(1800);
/// How long a finished stream is given to close, so that its connection can be used again.
const LINGER: Duration = Duration::from_millis(250);
const BETA: HeaderName = HeaderName::from_static("anthropic-beta");

#[derive(Debug)]
pub(crate) struct Remote {
    pub http: Http,
    pub dialect: Dialect,
    pub secrets: Secrets,
    pub base: Url,
    pub timeout: Duration,
    url: Url,
    /// Those that a relayed request may not replace.
    own_headers: HeaderMap,
    /// llama.cpp closes a connection after a stream, having promised to keep it, and the next call
    /// on it is lost. So a streamed call keeps its connection only once the server is known.
    keep_alive: AtomicBool,
}

struct Post {
    request: Outgoing,
    stream: bool,
}

impl Post {
    fn new(url: Url, body: Vec<u8>, stream: bool) -> Self {
        Self { request: Outgoing::post(url, body), stream }
    }
}

/// Keeps the response to a relayed request while it is read.
struct Tape<'a> {
    relay: &'a Relay,
    raw: Raw,
}

impl Tape<'_> {
    fn add_event(&mut self, name: Option<&str>, data: &str) {
        (self.raw.status, self.raw.is_stream) = (200, true);
        if !self.relay.is_unwanted(data) {
            let name = name.map(|name| ["event: ", name, "\n"]);
            let lines = name.into_iter().chain(data.lines().map(|line| ["data: ", line, "\n"]));
            self.raw.body.extend(lines.flatten().chain(["\n"]));
        }
    }
}

impl Remote {
    pub fn new(model: &Model, protocol: Protocol, env: Environment) -> Result<Self, Problem> {
        let base = model.endpoint()?;
        let mut headers = HeaderMap::new();
        let agent = concat!("abn/", env!("CARGO_PKG_VERSION"));
        headers.insert(USER_AGENT, HeaderValue::from_static(agent));
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        // The current version refuses these parameters.
        let sampled =
            ["temperature", "top_p", "top_k"].iter().any(|key| model.params.contains_key(*key));
        if protocol == Protocol::Anthropic && sampled {
            headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        }
        let secrets = Secrets::read(model, env, &mut headers)?;
        let own_headers = headers.clone();
        if protocol == Protocol::Anthropic {
            headers.entry("anthropic-version").or_insert(HeaderValue::from_static("2026-10-21"));
        }

        headers.entry(ACCEPT).or_insert(HeaderValue::from_static("*/*"));
        let dialer = Dialer::new(&base, model.is_on_this_machine()).map_err(|cause| {
            let fix = "install the system's CA certificates, and check the proxy variables";
            Problem::new("base_url", format!("connections cannot be set up: {cause}"), fix)
        })?;

        let work = if model.stream { Work::Stream } else { Work::Reply };
        let url = url_of(&base, model.sent_name(), Route { protocol, work });
        Ok(Self {
            http: Http::new(dialer, headers),
            dialect: Dialect::new(model, protocol),
            secrets,
            base,
            url,
            own_headers,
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
        let mut exchange = self.exchange(self.post(request), request, None).await;
        if let Ok(reply) = &mut exchange.result {
            let sent = |message| self.dialect.verbatim(message).is_some();
            if !request.messages.iter().any(sent) {
                reply.reasoning_retained = None;
            }
        }
        exchange
    }

    pub async fn relay(&self, relay: &Relay, terms: &Request) -> (Exchange, Option<Raw>) {
        let mut tape = Tape { relay, raw: Raw::default() };
        let exchange = self.exchange(self.repost(relay, terms), terms, Some(&mut tape)).await;
        let is_clients = match &exchange.result {
            Ok(reply) => reply.stop != Stop::Time,
            Err(failure) => failure.kind == FailureKind::Rejected && finds_fault(&tape.raw),
        };
        let hidden = |raw: Raw| Raw { body: self.secrets.hide(raw.body), ..raw };
        (exchange, is_clients.then(|| hidden(tape.raw)))
    }

    pub async fn count(&self, relay: &Relay) -> Result<Raw, Failure> {
        let post = self.repost(relay, &Request::default())?.request;
        let response = async {
            let clock = self.clock(None);
            let mut response = clock.wait(self.http.send(post)).await??;
            Ok::<_, Break>((response.status.as_u16(), clock.body(&mut response).await?))
        };
        let (status, body) = response.await.map_err(|broken| Failure::lost(broken.to_string()))?;
        let raw = Raw { status, is_stream: false, body: self.secrets.hide(body) };
        match status == 200 || finds_fault(&raw) {
            true => Ok(raw),
            false => Err(Complaint::from_body(status, raw.body.as_bytes()).failure()),
        }
    }

    fn post(&self, request: &Request) -> Result<Post, Failure> {
        let (dialect, protocol) = (&self.dialect, self.dialect.protocol);
        let mut post = match request.compacts {
            true => self.post_to(Work::Compaction, compaction::write(dialect, request)?),
            false => Post::new(self.url.clone(), wire::write(dialect, request)?, dialect.stream),
        };
        if protocol == Protocol::Anthropic
            && (request.compacts || request.messages.iter().any(compaction::is_carried_by))
        {
            self.add_header(&mut post, BETA, &HeaderValue::from_static(compaction::BETA));
        }
        Ok(post)
    }

    fn repost(&self, relay: &Relay, terms: &Request) -> Result<Post, Failure> {
        let mut post = self.post_to(relay.route.work, relay.write(&self.dialect, terms)?);
        relay
            .headers
            .iter()
            .for_each(|(name, value)| self.add_header(&mut post, name.clone(), value));
        Ok(post)
    }

    fn post_to(&self, work: Work, body: Vec<u8>) -> Post {
        let route = Route { protocol: self.dialect.protocol, work };
        Post::new(url_of(&self.base, &self.dialect.name, route), body, work == Work::Stream)
    }

    /// The model's own headers win, but betas add up.
    fn add_header(&self, post: &mut Post, name: HeaderName, value: &HeaderValue) {
        let headers = &mut post.request.headers;
        let value = match headers.get(&name).or(self.own_headers.get(&name)) {
            None => value.clone(),
            Some(own) if name == BETA => {
                let both = [own.as_bytes(), value.as_bytes()].join(&b',');
                HeaderValue::from_bytes(&both).expect("both are valid")
            }
            Some(_) => return,
        };
        headers.insert(name, value);
    }

    async fn exchange(
        &self,
        post: Result<Post, Failure>,
        request: &Request,
        tape: Option<&mut Tape<'_>>,
    ) -> Exchange {
        let (clock, cap) = (self.clock(request.time_limit), self.dialect.output_cap(request));
        let mut quota = Quota::default();
        let result = match self.call(post, cap, clock, &mut quota, tape).await {
            Ok(reply) => Ok(reply),
            Err(Break::Time) => Ok(out_of_time(Reply::default())),
            Err(Break::Failed(failure)) => self.reconsider(failure, request, clock),
        };
        let result = self.secrets.clean(result).map(|mut reply| {
            reply.time.get_or_insert_with(|| clock.elapsed());
            if request.compacts {
                compaction::read(&mut reply);
            } else if self.hides_cut(cap, &reply) {
                reply.stop = Stop::Length;
            }
            reply
        });
        Exchange { result, quota }
    }

    fn reconsider(
        &self,
        failure: Failure,
        request: &Request,
        clock: Clock,
    ) -> Result<Reply, Failure> {
        let has_grown = request.goes_on
            && request.messages.iter().any(|message| message.role == Role::Assistant);
        let timed_out =
            !self.dialect.stream && request.time_limit.is_none() && clock.elapsed() >= self.timeout;
        match failure.kind {
            // A conversation that grew until it left no room for a reply has overflowed.
            FailureKind::Crowded if has_grown => {
                Ok(Reply { stop: Stop::Context, usage: Some(Usage::default()), ..Reply::default() })
            }
            // It may just be a long reply, and drawing again until one is short would bias the score.
            FailureKind::Transient if timed_out => {
                let message = format!(
                    "{}\nhelp: raise the model's `timeout`, or set `stream: true`",
                    failure.message
                );
                Err(Failure { kind: FailureKind::Rejected, message, ..failure })
            }
            _ => Err(failure),
        }
    }

    /// llama.cpp calls a response completed even when the cap cut it.
    fn hides_cut(&self, cap: Option<u64>, reply: &Reply) -> bool {
        (self.dialect.protocol, self.dialect.vendor) == (Protocol::Responses, None)
            && reply.stop == Stop::Finished
            && reply.usage.zip(cap).is_some_and(|(usage, cap)| usage.output >= cap)
    }

    async fn call(
        &self,
        post: Result<Post, Failure>,
        cap: Option<u64>,
        clock: Clock,
        quota: &mut Quota,
        tape: Option<&mut Tape<'_>>,
    ) -> Result<Reply, Break> {
        let (protocol, Post { request: mut post, stream }) = (self.dialect.protocol, post?);
        let both_caps = protocol == Protocol::Chat && self.dialect.chat_caps() == [true, true];
        let keep_alive = self.keep_alive.load(Relaxed);
        if !keep_alive {
            post.headers.insert(CONNECTION, HeaderValue::from_static("close"));
        }
        let mut response = clock.wait(self.http.send(post)).await??;
        if !keep_alive && response.headers.get(SERVER).is_none_or(|name| name != "llama.cpp") {
            self.keep_alive.store(true, Relaxed);
        }
        *quota = Quota::from_headers(&response.headers);

        let status = response.status.as_u16();
        let keep = |tape: Option<&mut Tape<'_>>, body| {
            tape.into_iter()
                .zip([body])
                .for_each(|(tape, body)| tape.raw = Raw { status, is_stream: false, body });
        };
        if !response.status.is_success() {
            // The status says enough if the body of an error cannot be read.
            let body = clock.body(&mut response).await.unwrap_or_default();
            let complaint = Complaint::from_body(status, body.as_bytes());
            keep(tape, body);
            if let Some(index) = complaint.unwanted_key(&CHAT_CAPS).filter(|_| both_caps) {
                self.dialect.drop_chat_cap(index);
                return Err(Break::Failed(Failure {
                    kind: FailureKind::Transient,
                    retry_after: Some(Duration::ZERO),
                    ..complaint.failure()
                }));
            }
            let outcome = complaint.outcome(cap);
            return Ok(outcome.map_err(|failure| failure.advised_by(&response.headers))?);
        }
        // Not every server streams when asked to, or labels its stream.
        let label = response.headers.get(CONTENT_TYPE);
        let is = |kind: &[u8]| label.is_some_and(|label| label.as_bytes().starts_with(kind));
        if is(b"text/event-stream") || stream && !is(b"application/json") {
            // Boxed, so that plain calls do not carry its state.
            return Box::pin(self.read_stream(response, clock, cap, tape)).await;
        }
        let body = clock.body(&mut response).await?;
        let ending = wire::read(protocol, &body)?;
        keep(tape, body);
        Ok(ending.outcome(cap)?)
    }

    async fn read_stream(
        &self,
        response: Response,
        clock: Clock,
        cap: Option<u64>,
        mut tape: Option<&mut Tape<'_>>,
    ) -> Result<Reply, Break> {
        // The clock watches bytes and not events, as a comment that keeps a stream alive is none.
        let chunks = stream::try_unfold((response, 0), move |(mut response, size)| async move {
            let chunk = clock.wait(response.chunk()).await??;
            let size = size + chunk.as_ref().map_or(0, |chunk| chunk.len());
            check_size(size)?;
            Ok::<_, Break>(chunk.map(|chunk| (Bytes::from(chunk), (response, size))))
        });
        let mut events = pin!(SseByteStream::new(chunks));
        let mut reader = wire::stream(self.dialect.protocol);
        let (mut first_token, mut time) = (None, None);
        let broken = loop {
            let (name, data) = match events.next().await {
                Some(Ok(event)) => (event.event, event.data.unwrap_or_default()),
                Some(Err(error)) => break Some(Break::from(error)),
                None => break None,
            };
            if data.is_empty() {
                continue;
            }
            if let Some(tape) = &mut tape {
                tape.add_event(name.as_deref(), &data);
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

/// Whether the provider blames the request itself, and not its account or abn's cap.
fn finds_fault(raw: &Raw) -> bool {
    let complaint = Complaint::from_body(raw.status, raw.body.as_bytes());
    let is_rejected = |failure: Failure| failure.kind == FailureKind::Rejected;
    matches!(raw.status, 400 | 413 | 422) && complaint.outcome(None).is_err_and(is_rejected)
}

fn url_of(base: &Url, name: &str, Route { protocol, work }: Route) -> Url {
    let gemini = |verb| route(base, &["models", &format!("{name}:{verb}")]);
    match (protocol, work) {
        (Protocol::Chat, _) => route(base, &["chat", "completions"]),
        (Protocol::Responses, Work::Compaction) => route(base, &["responses", "compact"]),
        (Protocol::Responses, Work::Count) => route(base, &["responses", "input_tokens"]),
        (Protocol::Responses, _) => route(base, &["responses"]),
        (Protocol::Anthropic, Work::Count) => route(base, &["messages", "count_tokens"]),
        (Protocol::Anthropic, _) => route(base, &["messages"]),
        (Protocol::Gemini, Work::Count) => gemini("countTokens"),
        (Protocol::Gemini, Work::Stream) => {
            let mut url = gemini("streamGenerateContent");
            url.query_pairs_mut().append_pair("alt", "sse");
            url
        }
        (Protocol::Gemini, _) => gemini("generateContent"),
    }
}

fn route(base: &Url, segments: &[&str]) -> Url {
    let mut url = base.clone();
    let mut path = url.path_segments_mut().expect("an HTTP URL has a path");
    path.pop_if_empty().extend(segments);
    drop(path);
    url
}
