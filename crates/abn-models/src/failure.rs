//! Calls that gave no reply, and what a provider's error means.

use std::error::Error;
use std::time::Duration;

use abn_core::{Reply, Stop, Usage};
use reqwest::header::HeaderMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::quota::wait;

#[derive(Clone, Debug, PartialEq, thiserror::Error, Serialize, Deserialize)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
    pub retry_after: Option<Duration>,
    /// The provider may have done the work, and charge for it.
    pub maybe_billed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FailureKind {
    Throttled,
    Transient,
    /// No connection was made.
    Unreachable,
    /// This request is bad, and sending it again will not help.
    Rejected,
    /// The input fits the context, but not together with the limit on output. Never retried.
    Crowded,
    /// No request can succeed until the user acts.
    Fatal,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), retry_after: None, maybe_billed: false }
    }

    /// The request went out, and no usable reply came back.
    pub(crate) fn lost(message: impl Into<String>) -> Self {
        Self { maybe_billed: true, ..Self::new(FailureKind::Transient, message) }
    }

    /// Takes the server's advice on whether and when to try again.
    pub(crate) fn advised_by(mut self, headers: &HeaderMap) -> Self {
        let header = |name: &str| headers.get(name)?.to_str().ok();
        self.retry_after = (header("retry-after-ms").and_then(wait))
            .map(|milliseconds| milliseconds / 1000)
            .or_else(|| header("retry-after").and_then(wait))
            .or(self.retry_after);
        self.kind = match (self.kind, header("x-should-retry")) {
            (FailureKind::Rejected, Some("true")) => FailureKind::Transient,
            (FailureKind::Throttled | FailureKind::Transient, Some("false")) => {
                FailureKind::Rejected
            }
            (kind, _) => kind,
        };
        self
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let cause = root_cause(&error);
        if !error.is_connect() {
            return Self::lost(format!("the connection was lost: {cause}"));
        }
        let server = error.url().map_or("the server", |url| url.authority());
        let message = format!("cannot connect to {server}: {cause}");
        Self::new(FailureKind::Unreachable, message)
    }
}

/// The outer errors of an HTTP client say only that a request failed.
pub(crate) fn root_cause(error: &(dyn Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

const SPENT: [&str; 8] = [
    "insufficient_quota",
    "credit_balance_exhausted",
    "credit balance is too low",
    "billing_not_active",
    "billing_error",
    "billing_hard_limit",
    "spend_limit_",
    // In the id of a Gemini quota.
    "perday",
];
const BAD_KEY: [&str; 4] =
    ["api_key_invalid", "invalid_api_key", "incorrect api key", "authentication_error"];
const NO_MODEL: [&str; 4] =
    ["model_not_found", "not_found_error", "not a valid model", "model not exist"];
const OVERFLOW: [&str; 9] = [
    "context_length_exceeded",
    "prompt is too long",
    "exceeds the maximum number of tokens allowed",
    "maximum context length",
    "maximum prompt length",
    "maximum model length",
    "exceed_context_size",
    "exceeds the available context size",
    "exceeds the context window",
];
const FILTERED: [&str; 6] = [
    "content_filter",
    "content_policy_violation",
    "cyber_policy",
    "bio_policy",
    "was flagged",
    "content exists risk",
];

/// An error as a provider reported it.
pub struct Complaint {
    /// `None` if it came inside a response that began as a success.
    status: Option<u16>,
    error: Value,
    message: String,
    /// Its codes and its prose, in lower case. Not the whole body, which may echo the prompt.
    words: String,
}

impl Complaint {
    pub fn from_body(status: u16, body: &[u8]) -> Self {
        let text = |_| String::from_utf8_lossy(body).into();
        Self::new(Some(status), serde_json::from_slice(body).unwrap_or_else(text))
    }

    pub fn new(status: Option<u16>, mut error: Value) -> Self {
        if let Some(first) = error.get_mut(0) {
            error = first.take();
        }
        while let Some(inner) = error.get_mut("error").filter(|inner| inner.is_object()) {
            error = inner.take();
        }
        let prose = [&error, &error["message"], &error["error"], &error["detail"]];
        let prose = prose.into_iter().find_map(Value::as_str);
        let mut message = prose.map_or_else(|| error.to_string(), str::to_owned);
        // OpenRouter puts its own provider's words here.
        if let Some(upstream) = error["metadata"]["raw"].as_str() {
            message = format!("{message}: {upstream}");
        }
        let (code, kind, details) = (&error["code"], &error["type"], &error["details"]);
        let words = format!("{code} {kind} {details} {}", prose.map_or("", |_| &message));
        Self { status, words: words.to_lowercase(), error, message }
    }

    fn says(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.words.contains(phrase))
    }

    /// The HTTP status, or the one that an error inside a success stands for.
    fn status(&self) -> u64 {
        let code = self.error["code"].as_u64();
        let code = code.filter(|code| (400..600).contains(code));
        match self.status.map(u64::from).or(code) {
            Some(status) => status,
            None if self.says(&["rate_limit", "slow_down"]) => 429,
            None if self.says(&["permission_error"]) => 403,
            None if self.says(&["invalid_", "request_too_large"]) => 400,
            None => 500,
        }
    }

    /// A reply if the error is the system's own doing, and so counts towards its score.
    pub fn outcome(&self, output_cap: Option<u64>) -> Result<Reply, Failure> {
        let reply = |stop, usage| Ok(Reply { stop, usage, ..Reply::default() });
        if matches!(self.status(), 401 | 402 | 429) {
            Err(self.failure())
        } else if self.says(&OVERFLOW) {
            // Some servers want room for the whole cap. Then the budget is at fault, not the agent.
            if output_cap.is_some_and(|cap| self.blames(cap)) {
                let fix = "lower the output budget, or give the server a longer context";
                let message = format!("{}\nhelp: {fix}", self.message);
                return Err(Failure::new(FailureKind::Crowded, message));
            }
            reply(Stop::Context, Some(Usage::default()))
        } else if self.says(&FILTERED) && (self.status.is_none() || self.status() < 500) {
            // Filtering can be billed, so the usage is unknown.
            reply(Stop::Refused, None)
        } else {
            Err(self.failure())
        }
    }

    /// Whether the input would have fitted, had `cap` not taken its room. Wordings differ, but they
    /// state the input's size if they state anything but the context's.
    fn blames(&self, cap: u64) -> bool {
        let Some((_, rest)) = self.words.split_once("maximum context length is ") else {
            return false;
        };
        let mut numbers =
            rest.split(|c: char| !c.is_ascii_digit()).filter_map(|word| word.parse::<u64>().ok());
        numbers.next().is_some_and(|context| {
            cap >= context / 2
                || numbers.any(|input| input < context && input.saturating_add(cap) > context)
        })
    }

    pub fn failure(&self) -> Failure {
        use FailureKind::*;
        let status = self.status();
        let (kind, fix) = match status {
            _ if status == 402 || self.says(&SPENT) => (
                Fatal,
                "the account's credit or quota is spent: raise it, then run again to resume",
            ),
            _ if matches!(status, 401 | 403) || self.says(&BAD_KEY) => (
                Fatal,
                "check the key in the variable that `api_key_env` names, or in the vendor's \
                 usual one, and that it may use this model",
            ),
            _ if matches!(status, 404 | 405) || self.says(&NO_MODEL) => {
                (Fatal, "check the model's `name`, `provider` and `base_url`")
            }
            407 => (Fatal, "check the user and password in the proxy variables"),
            300..400 => (
                Fatal,
                "abn follows no redirect, as that could pass the key on: set `base_url` to the \
                 final address",
            ),
            429 if self.says(&["request too large"]) => {
                (Rejected, "one call is above the account's rate limit: lower the output budget")
            }
            429 => (Throttled, ""),
            408 | 409 | 499.. => (Transient, ""),
            _ => (Rejected, ""),
        };
        let mut message = match self.status {
            Some(status) => format!("HTTP {status}: {}", self.message),
            None => format!("the provider reported an error: {}", self.message),
        };
        if !fix.is_empty() {
            message = format!("{message}\nhelp: {fix}");
        }
        let mut details = self.error["details"].as_array().into_iter().flatten();
        Failure {
            kind,
            message,
            retry_after: details.find_map(|detail| wait(detail["retryDelay"].as_str()?)),
            // A gateway that gives up does not stop the model behind it.
            maybe_billed: matches!(self.status, None | Some(408 | 499 | 502 | 504 | 520 | 524)),
        }
    }

    /// The first of `keys` that the server names as one it does not take.
    pub(crate) fn unwanted_key(&self, keys: &[&str]) -> Option<usize> {
        #[rustfmt::skip]
        let unwanted = [
            "unsupported", "not supported", "unknown", "unrecognized", "unexpected",
            "not permitted", "not allowed", "at the same time", "both", "only one",
        ];
        let text = self.message.to_lowercase();
        let about_a_key = unwanted.iter().any(|phrase| text.contains(phrase));
        if !matches!(self.status, Some(400 | 422)) || !about_a_key || self.says(&OVERFLOW) {
            return None;
        }
        let named = keys.iter().enumerate();
        let named = named.filter_map(|(index, key)| Some((text.find(key)?, index)));
        named.min().map(|(_, index)| index)
    }
}
