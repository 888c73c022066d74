//! Opens connections to one server: direct or through a proxy, plain or under TLS.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use hyper::Uri;
use hyper::header::HeaderValue;
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::io::{AsyncRead, AsyncWrite};
use tower_service::Service;

use crate::failure::root_cause;
use crate::{Failure, FailureKind};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A model can think for minutes without a byte, and routers forget quiet connections.
const KEEPALIVE: Duration = Duration::from_secs(15);
const KEEPALIVE_TRIES: u32 = 3;

pub(super) type Cause = Box<dyn Error + Send + Sync>;

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub(crate) struct Dialer {
    server: Uri,
    proxy: Option<Intercept>,
    tls: Arc<ClientConfig>,
}

impl Dialer {
    /// It goes through the proxy that the system names, unless the server is on this machine.
    pub fn new(server: &url::Url, is_on_this_machine: bool) -> Result<Self, Cause> {
        let server: Uri = server.origin().ascii_serialization().parse()?;
        let proxy = (!is_on_this_machine).then(|| Matcher::from_system().intercept(&server));
        let proxy = proxy.flatten();
        let hops = || proxy.iter().map(Intercept::uri).chain([&server]);
        if let Some(other) = hops().filter_map(Uri::scheme_str).find(|it| !it.starts_with("http")) {
            return Err(format!("a `{other}` proxy is not supported").into());
        }
        let provider = rustls::crypto::aws_lc_rs::default_provider().into();
        let tls =
            ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        // Reading the system's certificates takes longer than a short run.
        let tls = match hops().any(is_secure) {
            true => tls.with_platform_verifier()?,
            false => tls.with_root_certificates(RootCertStore::empty()),
        };
        Ok(Self { server, proxy, tls: tls.with_no_client_auth().into() })
    }

    /// If a proxy reads and forwards each request, the credentials that it wants with it.
    pub fn forwarding(&self) -> Option<Option<&HeaderValue>> {
        self.proxy.as_ref().filter(|_| !is_secure(&self.server)).map(Intercept::basic_auth)
    }

    pub(super) async fn dial(&self) -> Result<Box<dyn Stream>, Failure> {
        let dialled = tokio::time::timeout(CONNECT_TIMEOUT, self.connect()).await;
        dialled.unwrap_or_else(|_| Err("it timed out".into())).map_err(|cause| {
            let server = self.server.authority().map_or("the server", |server| server.as_str());
            let message = format!("cannot connect to {server}: {}", root_cause(&*cause));
            Failure::new(FailureKind::Unreachable, message)
        })
    }

    async fn connect(&self) -> Result<Box<dyn Stream>, Cause> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        // It is shared out among a name's addresses, so one that is silent does not use it all.
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(KEEPALIVE));
        tcp.set_keepalive_interval(Some(KEEPALIVE));
        tcp.set_keepalive_retries(Some(KEEPALIVE_TRIES));
        let first_hop = self.proxy.as_ref().map_or(&self.server, Intercept::uri).clone();
        let mut secure = HttpsConnector::from((tcp.clone(), self.tls.clone()));
        Ok(match self.proxy.as_ref().filter(|_| is_secure(&self.server)) {
            Some(proxy) => {
                let mut tunnel = Tunnel::new(first_hop, secure);
                if let Some(key) = proxy.basic_auth() {
                    tunnel = tunnel.with_auth(key.clone());
                }
                let mut through = HttpsConnector::from((tunnel, self.tls.clone()));
                Box::new(TokioIo::new(through.call(self.server.clone()).await?))
            }
            None if is_secure(&first_hop) => Box::new(TokioIo::new(secure.call(first_hop).await?)),
            None => Box::new(tcp.call(first_hop).await?.into_inner()),
        })
    }
}

fn is_secure(server: &Uri) -> bool {
    server.scheme_str() == Some("https")
}
