//! One call to a model over HTTP.

use std::time::Duration;

use abn_core::{Model, Problem, Protocol, Reply, Request, Stop, Time};
use futures_util::{StreamExt, stream};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue, USER_AGENT};
use reqwest::{Method, Response, Url};
use sse_stream::SseByteStream;
use tokio::time::{Instant, timeout};

use crate::failure::root_cause;
use crate::secrets::{Environment, Secrets};
use crate::wire::{self, CHAT_CAPS, Complaint, Dialect, Ending, Progress};
use crate::{Exchange, Failure, FailureKind, Quota};

/// Three times a stream of 128,000 tokens, sent one to an event.
pub const MAX_REPLY_BYTES: usize = 128 << 20;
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
}

/// Why a wait for the server ended with nothing.
pub(crate) enum Break {
    /// The agent's time is up.
    Time,
    Failed(Failure),
}

impl From<Failure> for Break {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<reqwest::Error> for Break {
    fn from(error: reqwest::Error) -> Self {
        Self::Failed(error.into())
    }
}

/// Bounds each wait by the agent's time limit or, if it has none, by the timeout.
pub(crate) struct Clock {
    start: Instant,
    limit: Option<Duration>,
    timeout: Duration,
}

impl Clock {
    pub async fn wait<T>(&self, work: impl Future<Output = T>) -> Result<T, Break> {
        let Some(limit) = self.limit else {
            return timeout(self.timeout, work).await.map_err(|_| {
                let silence = Time(self.timeout);
                Failure::lost(format!("the server sent nothing for {silence}")).into()
            });
        };
        let left = limit.saturating_sub(self.start.elapsed());
        timeout(left, work).await.map_err(|_| Break::Time)
    }

    pub async fn body(&self, response: &mut Response) -> Result<String, Break> {
        let mut body = Vec::new();
        while let Some(chunk) = self.wait(response.chunk()).await?? {
            check_size(body.len() + chunk.len())?;
            body.extend_from_slice(&chunk);
        }
        // A cap can cut a reply in the middle of a character.
        let lossy =
            |error: std::string::FromUtf8Error| String::from_utf8_lossy(error.as_bytes()).into();
        Ok(String::from_utf8(body).unwrap_or_else(lossy))
    }

    /// The status says enough if the body of an error cannot be read.
    pub async fn complaint(&self, response: &mut Response) -> Complaint {
        let body = self.body(response).await.unwrap_or_default();
        Complaint::from_body(response.status().as_u16(), body.as_bytes())
    }
}

pub(crate) fn check_size(bytes: usize) -> Result<(), Failure> {
    if bytes <= MAX_REPLY_BYTES {
        return Ok(());
    }
    Err(Failure {
        kind: FailureKind::Rejected,
        ..Failure::lost(format!("the reply is over {} MiB", MAX_REPLY_BYTES >> 20))
    })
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
        })
    }

    pub fn route(&self, segments: &[&str]) -> Url {
        route(&self.base, segments)
    }

    pub fn clock(&self, limit: Option<Duration>) -> Clock {
        Clock {
            start: Instant::now(),
            limit,
            timeout: self.timeout,
        }
    }

    pub async fn send(&self, request: &Request) -> Exchange {
        let clock = self.clock(request.time_limit);
        let mut quota = Quota::default();
        let result = match self.call(request, &clock, &mut quota).await {
            Ok(reply) => Ok(reply),
            Err(Break::Time) => Ok(out_of_time(Reply::default())),
            Err(Break::Failed(failure)) => Err(failure),
        };
        let result = self.secrets.clean(result).map(|mut reply| {
            reply.time.get_or_insert_with(|| clock.start.elapsed());
            let sent = |message| self.dialect.verbatim(message).is_some();
            if !request.messages.iter().any(sent) {
                reply.reasoning_retained = None;
            }
            reply
        });
        Exchange { result, quota }
    }

    async fn call(
        &self,
        request: &Request,
        clock: &Clock,
        quota: &mut Quota,
    ) -> Result<Reply, Break> {
        let (protocol, cap) = (self.dialect.protocol, self.dialect.output_cap(request));
        let both_caps = protocol == Protocol::Chat && self.dialect.chat_caps() == [true, true];
        let mut post = reqwest::Request::new(Method::POST, self.url.clone());
        *post.body_mut() = Some(wire::write(&self.dialect, request)?.into());
        let mut response = clock.wait(self.http.execute(post)).await??;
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
        clock: &Clock,
        cap: Option<u64>,
    ) -> Result<Reply, Break> {
        let mut broken = None;
        let mut reader = wire::stream(self.dialect.protocol);
        let (mut first_token, mut time) = (None, None);
        {
            // The clock watches bytes and not events, as a comment that keeps a stream alive is none.
            let chunks = stream::unfold(
                (response, 0, &mut broken),
                |(mut response, size, broken)| async move {
                    let next = async {
                        let chunk = clock.wait(response.chunk()).await??;
                        check_size(size + chunk.as_ref().map_or(0, |chunk| chunk.len()))?;
                        Ok(chunk)
                    };
                    let chunk = next
                        .await
                        .map_err(|why: Break| *broken = Some(why))
                        .ok()??;
                    let size = size + chunk.len();
                    Some((
                        Ok::<_, std::convert::Infallible>(chunk),
                        (response, size, broken),
                    ))
                },
            );
            let mut events = std::pin::pin!(SseByteStream::new(chunks));
            while let Some(event) = events.next().await {
                let event = event
                    .map_err(|error| Failure::lost(format!("the stream is unreadable: {error}")))?;
                let Some(data) = event.data.filter(|data| !data.is_empty()) else {
                    continue;
                };
                match reader
                    .event(&data)
                    .map_err(|error| wire::unreadable(&error, &data))?
                {
                    Progress::Output if first_token.is_none() => {
                        first_token = Some(clock.start.elapsed())
                    }
                    Progress::End => {
                        time = Some(clock.start.elapsed());
                        let _ = timeout(LINGER, events.next()).await;
                        break;
                    }
                    _ => {}
                }
            }
        }
        let reply = match (reader.finish(), broken.filter(|_| time.is_none())) {
            (Ending::Cut(so_far), Some(Break::Time)) => out_of_time(so_far),
            (Ending::Cut(_), Some(failed)) => return Err(failed),
            // A reply that is whole was paid for, whatever became of the connection after it.
            (ending, _) => ending.outcome(cap)?,
        };
        Ok(Reply {
            first_token,
            time,
            ..reply
        })
    }
}

/// Keeps the text so far. A count so far would be too low, as the server may have gone on.
fn out_of_time(so_far: Reply) -> Reply {
    Reply {
        text: so_far.text,
        reasoning: so_far.reasoning,
        stop: Stop::Time,
        ..Reply::default()
    }
}

fn route(base: &Url, segments: &[&str]) -> Url {
    let mut url = base.clone();
    let mut path = url.path_segments_mut().expect("an HTTP URL has a path");
    path.pop_if_empty().extend(segments);
    drop(path);
    url
}
