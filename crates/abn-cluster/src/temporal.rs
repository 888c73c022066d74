//! Unary gRPC calls to a Temporal server.

use std::error::Error as _;
use std::net::IpAddr;
use std::time::Duration;

use http_body_util::BodyExt;
use prost::Message;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue, TE};
use reqwest::{Body, Certificate, Client, Identity, Url};

use crate::{Error, api};

const SERVICE: &str = "temporal.api.workflowservice.v1.WorkflowService";
/// The server ends an empty poll after a minute.
const POLL: Duration = Duration::from_secs(70);
const BRIEF: Duration = Duration::from_secs(15);

/// gRPC's status codes.
pub const NOT_FOUND: u8 = 5;
const UNAVAILABLE: u8 = 14;
const DENIED: [u8; 2] = [7, 16];

#[derive(Clone)]
pub struct Temporal {
    http: Client,
    url: Url,
    pub namespace: String,
    pub identity: String,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Status {
    pub code: u8,
    message: String,
}

impl Temporal {
    /// Reads the variables that Temporal's own tools do.
    pub fn new(
        address: &str,
        identity: &str,
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, Error> {
        let wrong = |name: &str, error: &dyn ToString| {
            Error::new(
                format!("{name}: {}", error.to_string()),
                "correct the variable, or unset it",
            )
        };
        let read = |name: &str| {
            variable(name).map(std::fs::read).transpose().map_err(|error| wrong(name, &error))
        };
        let (authority, certificate, private_key) = (
            read("TEMPORAL_TLS_SERVER_CA_CERT_PATH")?,
            read("TEMPORAL_TLS_CLIENT_CERT_PATH")?,
            read("TEMPORAL_TLS_CLIENT_KEY_PATH")?,
        );
        let key = variable("TEMPORAL_API_KEY");
        let has_credentials = key.is_some() || certificate.is_some() || authority.is_some();
        let url = url(address, has_credentials)?;

        let namespace = variable("TEMPORAL_NAMESPACE").unwrap_or_else(|| "default".into());
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
        headers.insert(TE, HeaderValue::from_static("trailers"));
        // Temporal Cloud routes by it.
        let routing = namespace.parse().map_err(|error| wrong("TEMPORAL_NAMESPACE", &error))?;
        headers.insert("temporal-namespace", routing);
        if let Some(key) = key {
            let bearer = HeaderValue::from_str(&format!("Bearer {}", key.trim()));
            let mut bearer = bearer.map_err(|error| wrong("TEMPORAL_API_KEY", &error))?;
            bearer.set_sensitive(true);
            headers.insert(AUTHORIZATION, bearer);
        }

        let mut http = Client::builder()
            .http2_prior_knowledge()
            .http2_keep_alive_interval(BRIEF * 2)
            .http2_keep_alive_timeout(BRIEF)
            .connect_timeout(BRIEF)
            .default_headers(headers)
            .redirect(reqwest::redirect::Policy::none());
        if url.scheme() == "http" {
            http = http.no_proxy().tls_certs_only([]);
        }
        if let Some(pem) = authority {
            let roots = Certificate::from_pem_bundle(&pem);
            let roots = roots.map_err(|error| wrong("TEMPORAL_TLS_SERVER_CA_CERT_PATH", &error))?;
            http = http.tls_certs_only(roots);
        }
        if certificate.is_some() || private_key.is_some() {
            let pem = [certificate, private_key].map(Option::unwrap_or_default).join(&b'\n');
            let names = "TEMPORAL_TLS_CLIENT_CERT_PATH and TEMPORAL_TLS_CLIENT_KEY_PATH";
            let own =
                Identity::from_pem(&pem).map_err(|error| wrong(names, &Status::from(error)))?;
            http = http.identity(own);
        }
        let http = http.build().map_err(|error| wrong("TEMPORAL_TLS_*", &Status::from(error)))?;
        Ok(Self { http, url, namespace, identity: identity.to_owned() })
    }

    pub async fn check(&self) -> Result<(), Error> {
        let request = api::DescribeNamespace { namespace: self.namespace.clone() };
        self.call("DescribeNamespace", request).await.map_err(|status| self.explain(&status))
    }

    pub fn explain(&self, status: &Status) -> Error {
        let fix = match status.code {
            NOT_FOUND => "set TEMPORAL_NAMESPACE to a namespace that the server has",
            _ if status.is_denial() => "set TEMPORAL_API_KEY to a key that may use the namespace",
            _ => {
                "check the address, and write http://HOST:PORT if the server has no TLS. A private authority's certificate goes in TEMPORAL_TLS_SERVER_CA_CERT_PATH"
            }
        };
        Error::new(format!("cannot use Temporal at {}: {status}", self.url), fix)
    }

    pub async fn call<R: Message + Default>(
        &self,
        method: &str,
        request: impl Message,
    ) -> Result<R, Status> {
        self.call_within(BRIEF, method, request).await
    }

    pub async fn poll<R: Message + Default>(&self, method: &str, queue: &str) -> Result<R, Status> {
        let Self { namespace, identity, .. } = self.clone();
        let request = api::Poll { namespace, task_queue: api::named(queue), identity };
        self.call_within(POLL, method, request).await
    }

    async fn call_within<R: Message + Default>(
        &self,
        time: Duration,
        method: &str,
        request: impl Message,
    ) -> Result<R, Status> {
        // A message follows a byte that says it is not compressed, and its length.
        let length = (request.encoded_len() as u32).to_be_bytes();
        let body = [&[0][..], &length, &request.encode_to_vec()].concat();
        let request = self.http.post(format!("{}{SERVICE}/{method}", self.url)).body(body);
        let request = request.header("grpc-timeout", format!("{}S", time.as_secs()));
        let response = request.timeout(time + Duration::from_secs(1)).send().await?;
        let (http, headers) = (response.status(), response.headers().clone());
        let body = Body::from(response).collect().await?;

        // An error may come in the headers alone.
        let verdict = body.trailers().unwrap_or(&headers);
        let field = |name| verdict.get(name)?.to_str().ok();
        match field("grpc-status").and_then(|code| code.parse().ok()) {
            Some(0) => R::decode(body.to_bytes().get(5..).unwrap_or_default())
                .map_err(|error| Status { code: UNAVAILABLE, message: error.to_string() }),
            Some(code) => {
                let message = field("grpc-message").unwrap_or("it gave no reason");
                let message = percent_encoding::percent_decode_str(message).decode_utf8_lossy();
                Err(Status { code, message: message.into() })
            }
            None => {
                let code = if matches!(http.as_u16(), 401 | 403) { DENIED[0] } else { UNAVAILABLE };
                Err(Status { code, message: format!("HTTP {http}") })
            }
        }
    }
}

impl Status {
    pub fn is_denial(&self) -> bool {
        DENIED.contains(&self.code)
    }
}

impl From<reqwest::Error> for Status {
    fn from(error: reqwest::Error) -> Self {
        let root = std::iter::successors(error.source(), |error| (*error).source()).last();
        Self { code: UNAVAILABLE, message: root.unwrap_or(&error).to_string() }
    }
}

/// TLS is used unless the address says `http://`, or is this machine's and comes with nothing
/// that is meant for TLS.
fn url(address: &str, has_credentials: bool) -> Result<Url, Error> {
    let has_scheme = address.contains("://");
    let full = if has_scheme { address.to_owned() } else { format!("https://{address}") };
    let is_bare = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.as_str() == url.origin().ascii_serialization() + "/"
    };
    let url = Url::parse(&full).ok().filter(is_bare).ok_or_else(|| {
        Error::new("`--temporal` is not an address", "write HOST:PORT, such as localhost:7233")
    })?;
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    if url.scheme() == "http" && has_credentials && !is_local {
        let cause = format!("{url} has no TLS, and an API key or a certificate is set");
        return Err(Error::new(
            cause,
            "use https://, or unset TEMPORAL_API_KEY and TEMPORAL_TLS_*",
        ));
    }
    match !has_scheme && is_local && !has_credentials {
        true => self::url(&format!("http://{address}"), false),
        false => Ok(url),
    }
}

#[cfg(test)]
mod tests {
    use super::url;

    #[test]
    fn tls_is_the_default_and_no_key_crosses_a_network_without_it() {
        let scheme = |address, key| url(address, key).ok().map(|url| url.scheme().to_owned());
        for (address, key, expected) in [
            ("localhost:7233", false, Some("http")),
            ("[::1]:7233", false, Some("http")),
            ("127.0.0.1:7233", true, Some("https")),
            ("temporal.example:7233", false, Some("https")),
            ("http://temporal.example:7233", false, Some("http")),
            ("http://temporal.example:7233", true, None),
            ("https://me:secret@temporal.example", false, None),
            ("grpc://temporal.example", false, None),
            ("", false, None),
        ] {
            assert_eq!(scheme(address, key).as_deref(), expected, "{address}");
        }
    }
}
