//! HTTP/1.1 to one server, on connections that are kept for the next call.
//!
//! A call spends nearly all its time waiting, and a general client holds 28 KB of buffers and queues
//! meanwhile. Here it holds a socket. `ureq_proto` writes and reads the protocol. HTTP/2 would put
//! every call on one connection, to queue at the server's limit on streams.

mod dial;

use std::future::poll_fn;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll, Waker, ready};
use std::time::{Duration, Instant};
use std::{fmt, io};

use hyper::header::{ACCEPT_ENCODING, CONTENT_LENGTH, HeaderMap, HeaderValue, PROXY_AUTHORIZATION};
use hyper::{Method, Request, StatusCode};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use ureq_proto::BodyMode;
use ureq_proto::client::state::{RecvBody, RecvResponse};
use ureq_proto::client::{Call, RecvBodyResult, RecvResponseResult, SendRequestResult};
use url::Url;

use crate::{Failure, FailureKind};
pub(crate) use dial::Dialer;
use dial::{Cause, Stream};

/// Gateways drop quiet connections, not always with notice.
const MOST_IDLE: Duration = Duration::from_secs(90);
const MAX_HEAD_BYTES: usize = 256 << 10;

pub(crate) struct Http {
    dialer: Dialer,
    /// Sent with every request that has none of its own by that name.
    headers: HeaderMap,
    idle: Arc<Idle>,
}

/// Connections between calls, oldest first.
#[derive(Default)]
struct Idle(Mutex<Vec<(Instant, Connection)>>);

pub(crate) struct Outgoing {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

pub(crate) struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    idle: Arc<Idle>,
    /// Until the body has ended.
    rest: Option<Box<(Call<RecvBody>, Connection)>>,
}

struct Connection {
    stream: Box<dyn Stream>,
    unread: Vec<u8>,
    /// Whether the whole of its last request went out.
    has_sent_all: bool,
}

impl Outgoing {
    pub fn get(url: Url) -> Self {
        Self { method: Method::GET, ..Self::post(url, Vec::new()) }
    }

    pub fn post(url: Url, body: Vec<u8>) -> Self {
        Self { method: Method::POST, url, headers: HeaderMap::new(), body }
    }
}

impl Http {
    pub fn new(dialer: Dialer, mut headers: HeaderMap) -> Self {
        headers.extend(dialer.forwarding().flatten().map(|key| (PROXY_AUTHORIZATION, key.clone())));
        // Nothing here decompresses, and a request that is silent on this accepts any coding.
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        Self { dialer, headers, idle: Arc::default() }
    }

    /// Sends `request` once, and returns when the head of the response has come.
    pub async fn send(&self, request: Outgoing) -> Result<Response, Failure> {
        let (bytes, call) = self.write(request).map_err(|error| {
            Failure::new(FailureKind::Fatal, format!("the request is malformed: {error}"))
        })?;
        let mut connection = match self.idle.take() {
            Some(connection) => connection,
            None => {
                let stream = Box::pin(self.dialer.dial()).await?;
                Connection { stream, unread: Vec::new(), has_sent_all: false }
            }
        };
        let maybe_billed = connection.send(bytes).await;
        // No model works on part of a request.
        let response = self.read_head(connection, call).await;
        response.map_err(|cause| Failure { maybe_billed, ..lost(cause) })
    }

    fn write(
        &self,
        Outgoing { method, url, headers, body }: Outgoing,
    ) -> Result<(Vec<u8>, Box<Call<RecvResponse>>), Cause> {
        let mut request = Request::builder().method(&method).uri(String::from(url)).body(())?;
        request.headers_mut().clone_from(&self.headers);
        request.headers_mut().extend(headers);
        if method == Method::POST {
            request.headers_mut().insert(CONTENT_LENGTH, body.len().into());
        }
        let lines = request.headers().iter().map(|(name, value)| name.as_str().len() + value.len());
        let target = request.uri().path_and_query().map_or(0, |target| target.as_str().len());
        let room = lines.map(|line| line + 4).sum::<usize>() + target + 1024;

        let mut call = Call::new(request)?;
        call.absolute_form(self.dialer.forwarding().is_some());
        let (mut call, mut bytes) = (call.proceed(), Vec::with_capacity(room + body.len()));
        bytes.resize(room, 0);
        let head = call.write(&mut bytes)?;
        bytes.truncate(head);
        bytes.extend_from_slice(&body);
        let call = match call.proceed()? {
            Some(SendRequestResult::RecvResponse(call)) => Some(call),
            Some(SendRequestResult::SendBody(mut call)) => {
                call.consume_direct_write(body.len())?;
                call.proceed()
            }
            Some(SendRequestResult::Await100(_)) | None => None,
        };
        Ok((bytes, call.ok_or("its headers are too long, or expect a go-ahead")?.into()))
    }

    async fn read_head(
        &self,
        mut connection: Connection,
        mut call: Box<Call<RecvResponse>>,
    ) -> io::Result<Response> {
        let head = loop {
            let (used, head) = call.try_response(&connection.unread, false).map_err(garbled)?;
            connection.unread.drain(..used);
            match head {
                Some(head) => break head.into_parts().0,
                None if used > 0 => {}
                None if connection.unread.len() > MAX_HEAD_BYTES => {
                    return Err(garbled("its headers never end"));
                }
                None if connection.fill().await? == 0 => return Err(hung_up()),
                None => {}
            }
        };
        let rest = match call.proceed() {
            Some(RecvResponseResult::RecvBody(call)) => Some((call, connection).into()),
            _ => None,
        };
        Ok(Response { status: head.status, headers: head.headers, idle: self.idle.clone(), rest })
    }
}

impl Idle {
    fn put(&self, connection: Connection) {
        let mut idle = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        idle.push((Instant::now(), Connection { unread: Vec::new(), ..connection }));
    }

    /// The latest connection on which nothing has happened since its last call.
    fn take(&self) -> Option<Connection> {
        let mut idle = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let stale = idle.partition_point(|(since, _)| since.elapsed() > MOST_IDLE);
        idle.drain(..stale);
        let mut nobody = Context::from_waker(Waker::noop());
        std::iter::from_fn(|| idle.pop()).find_map(|(_, mut connection)| {
            connection.poll_fill(&mut nobody).is_pending().then_some(connection)
        })
    }
}

impl Response {
    /// The next part of the body, or `None` at its end.
    pub async fn chunk(&mut self) -> Result<Option<Vec<u8>>, Failure> {
        while let Some((call, connection)) = self.rest.as_deref_mut() {
            let mut chunk = vec![0; connection.unread.len()];
            let read = call.read(&connection.unread, &mut chunk);
            let (used, length) = read.map_err(|error| lost(garbled(error)))?;
            connection.unread.drain(..used);
            chunk.truncate(length);
            let ends_by_closing = call.body_mode() == BodyMode::CloseDelimited;
            if call.can_proceed() && !ends_by_closing {
                self.keep_connection();
            } else if used == 0 && connection.unread.len() > MAX_HEAD_BYTES {
                return Err(lost(garbled("a chunk's size never ends")));
            } else if used == 0 && connection.fill().await.map_err(lost)? == 0 {
                if !ends_by_closing && !call.is_ended_chunked() {
                    return Err(lost(hung_up()));
                }
                self.rest = None;
            }
            if !chunk.is_empty() {
                return Ok(Some(chunk));
            }
        }
        Ok(None)
    }

    fn keep_connection(&mut self) {
        if let Some((call, connection)) = self.rest.take().map(|rest| *rest)
            && let Some(RecvBodyResult::Cleanup(call)) = call.proceed()
            && !call.must_close_connection()
            && connection.has_sent_all
            && connection.unread.is_empty()
        {
            self.idle.put(connection);
        }
    }
}

impl Connection {
    /// Returns whether all of `request` went out. A server that turns a long request away says why
    /// before its end, and may then hang up or just stop reading.
    async fn send(&mut self, request: Vec<u8>) -> bool {
        let mut rest = &request[..];
        self.has_sent_all = poll_fn(|context| {
            loop {
                let stream = Pin::new(&mut self.stream);
                let written = match rest {
                    [] => stream.poll_flush(context).map_ok(|()| 0),
                    _ => stream.poll_write(context, rest),
                };
                match written {
                    Poll::Ready(Ok(0)) => return Poll::Ready(rest.is_empty()),
                    Poll::Ready(Ok(count)) => rest = &rest[count..],
                    Poll::Ready(Err(_)) => return Poll::Ready(false),
                    Poll::Pending if self.unread.len() > MAX_HEAD_BYTES => return Poll::Pending,
                    Poll::Pending => {
                        let is_open = matches!(ready!(self.poll_fill(context)), Ok(1..));
                        let status = self.unread.get("HTTP/1.1 ".len());
                        if !is_open || matches!(status, Some(b'3'..=b'5')) {
                            return Poll::Ready(false);
                        }
                    }
                }
            }
        })
        .await;
        self.has_sent_all
    }

    /// Waits for more bytes, and counts them. There are none once the server has hung up.
    fn fill(&mut self) -> impl Future<Output = io::Result<usize>> {
        poll_fn(|context| self.poll_fill(context))
    }

    fn poll_fill(&mut self, context: &mut Context<'_>) -> Poll<io::Result<usize>> {
        let mut space = [MaybeUninit::uninit(); 16 << 10];
        let mut space = ReadBuf::uninit(&mut space);
        ready!(Pin::new(&mut self.stream).poll_read(context, &mut space))?;
        self.unread.extend_from_slice(space.filled());
        Poll::Ready(Ok(space.filled().len()))
    }
}

/// Its headers hold keys.
impl fmt::Debug for Http {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Http").finish_non_exhaustive()
    }
}

fn lost(cause: io::Error) -> Failure {
    Failure::lost(format!("the connection was lost: {cause}"))
}

fn hung_up() -> io::Error {
    io::Error::other("the server hung up before the end of its reply")
}

fn garbled(cause: impl fmt::Display) -> io::Error {
    io::Error::other(format!("the reply is not HTTP: {cause}"))
}
