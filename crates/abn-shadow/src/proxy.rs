//! The road to the primary. It parses no body, retries nothing, and waits only for the primary.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use abn_core::{Key, Protocol};
use abn_models::{Answer, Failure, Raw};
use anyhow::{Result, anyhow, bail};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::header::{CONNECTION, EXPECT, HOST, HeaderMap};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper::{Request, Response, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use reqwest::Url;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use crate::Shadow;
use crate::tap::{Sampler, Tap};

pub const TOKEN_HEADER: &str = "abn-token";
/// How long replies under way are given once the proxy is told to stop.
const DRAIN: Duration = Duration::from_secs(30);
/// Many servers close an idle connection after five seconds, and a request on it then is lost.
const IDLE: Duration = Duration::from_secs(4);
/// These are about one connection (RFC 9110, 7.6.1), as are those that `Connection` names.
const HOP_BY_HOP: [&str; 7] = [
    "connection",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];

pub struct Proxy {
    pub address: SocketAddr,
    listener: TcpListener,
    road: Road,
}

struct Road {
    http: reqwest::Client,
    upstream: Url,
    /// A hash, so that the time taken to compare says nothing of the token.
    token: Option<Key>,
    sampler: Option<Arc<Sampler>>,
}

impl Proxy {
    pub async fn bind(address: SocketAddr, upstream: &str, token: Option<&str>) -> Result<Self> {
        if token.is_none() && !address.ip().to_canonical().is_loopback() {
            bail!(
                "other machines can reach {address}, so callers must show a token\n\
                 help: add --token-env NAME, or listen on 127.0.0.1"
            );
        }
        let is_near = crate::model(upstream, Protocol::Chat, "").is_on_this_machine();
        let upstream = crate::endpoint("--upstream", upstream)?;
        let mut http = reqwest::Client::builder().http1_only().pool_idle_timeout(IDLE);
        http = http.retry(reqwest::retry::never()).redirect(reqwest::redirect::Policy::none());
        if is_near {
            http = http.no_proxy();
        }
        if upstream.scheme() == "http" {
            http = http.tls_certs_only([]);
        }
        let token = token.map(|token| Key::of_bytes(token.as_bytes()));
        let road = Road { http: http.build()?, upstream, token, sampler: None };
        let listener = TcpListener::bind(address).await.map_err(|error| {
            anyhow!("cannot listen on {address}: {error}\nhelp: choose another --listen")
        })?;
        Ok(Self { address: listener.local_addr()?, listener, road })
    }

    /// Serves until `stop`, and then lets the replies under way finish.
    pub async fn serve(self, shadow: Option<&Shadow>, stop: impl Future) {
        let sampler = shadow.map(|shadow| shadow.sampler.clone());
        let (road, mut stop) = (Arc::new(Road { sampler, ..self.road }), pin!(stop));
        let (closing, _) = watch::channel(());
        loop {
            let accepted = tokio::select! {
                accepted = self.listener.accept() => accepted,
                _ = &mut stop => break,
            };
            if let Ok((socket, _)) = accepted {
                tokio::spawn(converse(socket, road.clone(), closing.subscribe()));
            } else {
                // Out of descriptors, for now.
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        }
        drop(self.listener);
        closing.send_replace(());
        let _ = tokio::time::timeout(DRAIN, closing.closed()).await;
    }
}

async fn converse(socket: TcpStream, road: Arc<Road>, mut closing: watch::Receiver<()>) {
    let _ = socket.set_nodelay(true);
    let service = service_fn(|request| {
        let road = road.clone();
        async move { Ok::<_, Infallible>(road.answer(request).await) }
    });
    let mut server = http1::Builder::new();
    let connection = server.auto_date_header(false).serve_connection(TokioIo::new(socket), service);
    let mut connection = pin!(connection.with_upgrades());
    tokio::select! {
        _ = connection.as_mut() => return,
        _ = closing.changed() => connection.as_mut().graceful_shutdown(),
    }
    let _ = connection.await;
}

impl Road {
    async fn answer(&self, mut request: Request<Incoming>) -> Answer {
        let shown = request.headers_mut().remove(TOKEN_HEADER);
        if self.token.is_some() && self.token != shown.map(|it| Key::of_bytes(it.as_bytes())) {
            let cause = format!("the `{TOKEN_HEADER}` header is missing or wrong");
            return Raw::error(401, &cause).into_answer();
        }
        self.forward(request).await.unwrap_or_else(|error| {
            let mut answer = Raw::error(502, &Failure::from(error).message).into_answer();
            // Nothing was retried here, so the caller's own policy holds.
            answer.headers_mut().remove("x-should-retry");
            answer
        })
    }

    async fn forward(&self, request: Request<Incoming>) -> reqwest::Result<Answer> {
        let (mut head, body) = request.into_parts();
        let tap = self.sampler.as_ref().and_then(|sampler| sampler.tap(&head));
        let upgrade = head.extensions.remove::<OnUpgrade>();
        if upgrade.is_none() {
            keep_end_to_end(&mut head.headers);
        }
        head.headers.remove(HOST);
        head.headers.remove(EXPECT);
        let mut onward = reqwest::Request::new(head.method, target(&self.upstream, &head.uri));
        *onward.headers_mut() = head.headers;
        if !body.is_end_stream() {
            let tap = tap.clone();
            let body = body.map_frame(move |frame| Tap::note(&tap, frame, |it| &mut it.request));
            *onward.body_mut() = Some(reqwest::Body::wrap(body));
        }

        let response = self.http.execute(onward).await?;
        if let Some(caller) = upgrade
            && response.status() == StatusCode::SWITCHING_PROTOCOLS
        {
            return Ok(tunnel(caller, response));
        }
        let mut response = Response::from(response);
        keep_end_to_end(response.headers_mut());
        if let Some(tap) = &tap {
            tap.begin_reply(response.status(), response.headers());
        }
        Ok(response.map(|body| {
            let body = body.map_frame(move |frame| Tap::note(&tap, frame, |it| &mut it.reply));
            body.map_err(io::Error::other).boxed_unsync()
        }))
    }
}

/// Joins the two ends of a WebSocket.
fn tunnel(caller: OnUpgrade, response: reqwest::Response) -> Answer {
    let mut answer = Answer::default();
    (*answer.status_mut(), *answer.headers_mut()) = (response.status(), response.headers().clone());
    tokio::spawn(async move {
        if let (Ok(caller), Ok(mut primary)) = (caller.await, response.upgrade().await) {
            let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(caller), &mut primary).await;
        }
    });
    answer
}

fn keep_end_to_end(headers: &mut HeaderMap) {
    let named = headers.get(CONNECTION).cloned();
    let named = named.as_ref().and_then(|names| names.to_str().ok()).unwrap_or_default();
    for name in named.split(',').map(str::trim).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
}

/// The proxy's `/v1` stands for the upstream's base path, which a caller may also spell out.
fn target(upstream: &Url, asked: &Uri) -> Url {
    let (base, path) = (upstream.path().trim_end_matches('/'), asked.path());
    let under = |start| path.strip_prefix(start).filter(|it| it.is_empty() || it.starts_with('/'));
    let mut url = upstream.clone();
    url.set_path(&[base, under(base).or(under("/v1")).unwrap_or(path)].concat());
    if let Some(query) = asked.query() {
        let own = upstream.query().filter(|own| !query.contains(own));
        url.set_query(Some(&own.map_or(query.to_owned(), |own| format!("{own}&{query}"))));
    }
    url
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_lands_under_the_upstream() {
        for (upstream, asked, expected) in [
            ("http://h/v1", "/v1/models?a=1", "http://h/v1/models?a=1"),
            ("http://h/v1", "/models", "http://h/v1/models"),
            ("http://h", "/v1/messages", "http://h/v1/messages"),
            ("http://h/api/v1", "/v1/files/a%2Fb", "http://h/api/v1/files/a%2Fb"),
            ("http://h/v1beta", "/v1beta/models", "http://h/v1beta/models"),
            ("http://h/v1?version=2", "/v1/files?a=1", "http://h/v1/files?version=2&a=1"),
            ("http://h", "//other/x", "http://h//other/x"),
        ] {
            let url = target(&upstream.parse().unwrap(), &asked.parse().unwrap());
            assert_eq!(url.as_str(), expected);
        }
    }
}
