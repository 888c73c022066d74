//! The listening side of a proxy. Requests come out of a queue, so whoever answers them may borrow
//! what it likes, and is not cancelled when a client hangs up.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use crate::Raw;
use crate::secrets::KEY_HEADERS;

/// Above what any provider takes.
const MAX_REQUEST_BYTES: usize = 64 << 20;

pub type Answer = Response<UnsyncBoxBody<Bytes, io::Error>>;

/// Dropping it closes the port and every connection.
pub struct Server {
    pub address: SocketAddr,
    visits: mpsc::UnboundedReceiver<Visit>,
    _accepting: JoinSet<()>,
}

/// A request whose body has not been read yet.
pub struct Visit {
    pub head: Parts,
    body: Incoming,
    /// Closed once the client has hung up. Dropping it hangs up on the client.
    pub client: oneshot::Sender<Answer>,
}

impl Server {
    pub async fn bind(address: SocketAddr) -> io::Result<Self> {
        let listener = TcpListener::bind(address).await?;
        let (address, mut _accepting) = (listener.local_addr()?, JoinSet::new());
        // A connection has one request at a time, which bounds the queue.
        let (queue, visits) = mpsc::unbounded_channel();
        _accepting.spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                match listener.accept().await {
                    Ok((socket, _)) => drop(connections.spawn(converse(socket, queue.clone()))),
                    // Out of descriptors, for now.
                    Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
                }
                while connections.try_join_next().is_some() {}
            }
        });
        Ok(Self { address, visits, _accepting })
    }

    pub async fn next(&mut self) -> Visit {
        self.visits.recv().await.expect("the listener lives as long as the server")
    }
}

async fn converse(socket: TcpStream, queue: mpsc::UnboundedSender<Visit>) {
    let _ = socket.set_nodelay(true);
    let service = service_fn(|request: Request<Incoming>| {
        let ((head, body), (client, answer)) = (request.into_parts(), oneshot::channel());
        let _ = queue.send(Visit { head, body, client });
        answer
    });
    let _ = http1::Builder::new().serve_connection(TokioIo::new(socket), service).await;
}

impl Visit {
    /// The keys that it shows, in any of the places where SDKs put one.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        let headers =
            KEY_HEADERS.iter().filter_map(|name| self.head.headers.get(*name)?.to_str().ok());
        let query = self.head.uri.query().unwrap_or_default().split('&');
        let headers = headers.map(|value| value.trim_start_matches("Bearer "));
        headers.chain(query.filter_map(|pair| pair.strip_prefix("key=")))
    }

    pub async fn body(&mut self) -> Result<Bytes, String> {
        match Limited::new(&mut self.body, MAX_REQUEST_BYTES).collect().await {
            Ok(body) => Ok(body.to_bytes()),
            Err(_) => {
                Err(format!("the request is cut short or over {} MiB", MAX_REQUEST_BYTES >> 20))
            }
        }
    }
}

impl Raw {
    /// An error that the SDKs of all four protocols can read.
    pub fn error(status: u16, message: &str) -> Self {
        let error = json!({"type": "invalid_request_error", "code": status, "message": format!("abn: {message}")});
        Self {
            status,
            is_stream: false,
            body: json!({"type": "error", "error": error}).to_string(),
        }
    }

    /// An error comes with the advice not to try again: all that could be retried has been.
    pub fn into_answer(self) -> Answer {
        let body = Full::from(self.body).map_err(|never| match never {});
        let mut answer = Response::new(body.boxed_unsync());
        *answer.status_mut() = StatusCode::from_u16(self.status).unwrap_or(StatusCode::BAD_GATEWAY);
        let kind = if self.is_stream { "text/event-stream" } else { "application/json" };
        answer.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
        answer.headers_mut().insert("x-should-retry", HeaderValue::from_static("false"));
        answer
    }
}
