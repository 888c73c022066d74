//! What a provider's headers say of its rate limits.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::header::HeaderMap;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Quota {
    pub requests: Option<Window>,
    pub tokens: Option<Window>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    pub limit: Option<u64>,
    pub remaining: Option<u64>,
    /// From the arrival of the headers until the whole limit is available again.
    pub reset: Option<Duration>,
}

impl Quota {
    pub fn from_headers(headers: &HeaderMap) -> Self {
        let mut quota = Self::default();
        for (name, value) in headers {
            let name = name.as_str();
            let (field, unit) = if let Some(rest) = name.strip_prefix("x-ratelimit-") {
                rest.split_once('-').unwrap_or_default()
            } else if let Some(rest) = name.strip_prefix("anthropic-ratelimit-") {
                let (unit, field) = rest.split_once('-').unwrap_or_default();
                (field, unit)
            } else {
                continue;
            };
            let window = match unit {
                "requests" => quota.requests.get_or_insert_default(),
                "tokens" => quota.tokens.get_or_insert_default(),
                _ => continue,
            };
            let value = value.to_str().unwrap_or_default();
            match field {
                "limit" => window.limit = value.parse().ok(),
                "remaining" => window.remaining = value.parse().ok(),
                "reset" => window.reset = wait(value),
                _ => {}
            }
        }
        quota
    }
}

/// Reads a wait in any of the providers' spellings: seconds, `6m0s`, RFC 3339 or an HTTP date.
pub(crate) fn wait(text: &str) -> Option<Duration> {
    if let Ok(seconds) = text.parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    humantime::parse_duration(text).ok().or_else(|| {
        let date = || jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text);
        let end = text.parse::<Timestamp>().or_else(|_| date()).ok()?;
        Some(Duration::try_from(end.duration_since(Timestamp::now())).unwrap_or_default())
    })
}
