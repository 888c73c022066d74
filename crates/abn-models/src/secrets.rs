//! Reads credentials from the environment, and keeps them out of all that comes back.

use abn_core::{Model, Problem, Protocol, Provider, Reply, header_parts};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use crate::Failure;

const HIDDEN: &str = "[redacted]";
const LONGEST_MESSAGE: usize = 1000;
pub const KEY_HEADERS: [&str; 4] = ["authorization", "api-key", "x-api-key", "x-goog-api-key"];

/// Looks a variable up in the environment.
pub type Environment<'a> = &'a (dyn Fn(&str) -> Option<String> + Sync);

#[derive(Debug, Default)]
pub struct Secrets(Vec<SecretString>);

impl Secrets {
    /// Adds the model's key and its own headers to `headers`.
    pub fn read(model: &Model, env: Environment, headers: &mut HeaderMap) -> Result<Self, Problem> {
        let mut secrets = Self::default();
        let vendor = model.vendor();
        let is_key = |name: &String| KEY_HEADERS.contains(&name.to_ascii_lowercase().as_str());
        let usual = vendor.and_then(|vendor| vendor.key_env);
        let usual = usual.filter(|_| !model.headers.keys().any(is_key));
        if let Some(variable) = model.api_key_env.as_deref().or(usual) {
            let key = secrets.fetch("api_key_env", variable, env)?;
            let azure = vendor.is_some_and(|vendor| vendor.provider == Provider::Azure);
            let (name, value) = match model.protocol() {
                Some(Protocol::Gemini) => ("x-goog-api-key", key),
                Some(Protocol::Chat | Protocol::Responses) if azure => ("api-key", key),
                _ => ("authorization", format!("Bearer {key}")),
            };
            headers.insert(name, header_value("api_key_env", &value)?);
        }
        for (name, template) in &model.headers {
            let (name, value) = (secrets.header(name, template, env))
                .map_err(|problem| problem.under(&["headers"]))?;
            headers.insert(name, value);
        }
        // Longest first, or one that is part of another would leave the rest of that one showing.
        (secrets.0).sort_by_key(|secret| std::cmp::Reverse(secret.expose_secret().len()));
        Ok(secrets)
    }

    fn header(
        &mut self,
        name: &str,
        template: &str,
        env: Environment,
    ) -> Result<(HeaderName, HeaderValue), Problem> {
        let mut value = String::new();
        for (plain, variable) in header_parts(template) {
            value += plain;
            if let Some(variable) = variable {
                value += &self.fetch(name, variable, env)?;
            }
        }
        let fix = "use only letters, digits and `-`";
        let invalid = |_| Problem::new(name, "this is not a valid name for a header", fix);
        Ok((name.parse().map_err(invalid)?, header_value(name, &value)?))
    }

    fn fetch(&mut self, key: &str, variable: &str, env: Environment) -> Result<String, Problem> {
        let value = env(variable).unwrap_or_default().trim().to_owned();
        if value.is_empty() {
            let cause = format!("the environment variable {variable} is not set, or is empty");
            let fix = format!("run `export {variable}=...`, or name another variable");
            return Err(Problem::new(key, cause, fix));
        }
        // If the variable holds `Bearer KEY`, a server echoes the key alone.
        let scheme = ["Bearer ", "Basic "].into_iter().find_map(|word| value.strip_prefix(word));
        let secret = scheme.unwrap_or(&value);
        self.0.push(secret.into());
        Ok(value)
    }

    pub fn clean(&self, result: Result<Reply, Failure>) -> Result<Reply, Failure> {
        let mut reply = result.map_err(|failure| self.clean_failure(failure))?;
        let secrets = self.0.iter().map(ExposeSecret::expose_secret);
        for secret in secrets.filter(|secret| !is_placeholder(secret)) {
            let calls = reply.tool_calls.iter_mut();
            let calls = calls.flat_map(|call| [&mut call.id, &mut call.name, &mut call.arguments]);
            let texts = [&mut reply.text, &mut reply.reasoning].into_iter();
            for text in texts.chain(&mut reply.served_model).chain(calls) {
                if text.contains(secret) {
                    *text = text.replace(secret, HIDDEN);
                }
            }
            if holds(&reply.raw_usage, secret) {
                reply.raw_usage = HIDDEN.into();
            }
            // An altered turn would be refused, so it goes whole.
            (reply.verbatim).take_if(|turn| turn.items.iter().any(|item| holds(item, secret)));
        }
        Ok(reply)
    }

    /// For a whole response that goes on as it came.
    pub fn hide(&self, text: String) -> String {
        let secrets = self.0.iter().map(ExposeSecret::expose_secret);
        secrets
            .filter(|secret| !is_placeholder(secret))
            .fold(text, |text, secret| text.replace(secret, HIDDEN))
    }

    /// Also makes a server's words fit to print: short, and with no control characters.
    pub fn clean_failure(&self, mut failure: Failure) -> Failure {
        let secrets = self.0.iter().map(ExposeSecret::expose_secret);
        for secret in secrets.filter(|secret| secret.len() >= 4) {
            failure.message = failure.message.replace(secret, HIDDEN);
        }
        let printable = |text: &str| -> String {
            let letters = text.trim().chars().take(LONGEST_MESSAGE);
            letters.map(|c| if c.is_control() { ' ' } else { c }).collect()
        };
        failure.message = match failure.message.rsplit_once("\nhelp: ") {
            Some((cause, fix)) => format!("{}\nhelp: {}", printable(cause), printable(fix)),
            None => printable(&failure.message),
        };
        failure
    }
}

/// Servers with no keys are given `EMPTY`, `ollama` or `1234`, which an answer may well contain.
fn is_placeholder(secret: &str) -> bool {
    let has = |kind: fn(&u8) -> bool| secret.as_bytes().iter().any(kind);
    let mixed = has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic);
    secret.len() < if mixed { 8 } else { 12 }
}

fn holds(value: &Value, secret: &str) -> bool {
    match value {
        Value::String(text) => text.contains(secret),
        Value::Array(items) => items.iter().any(|item| holds(item, secret)),
        Value::Object(map) => (map.iter()).any(|(key, v)| key.contains(secret) || holds(v, secret)),
        _ => false,
    }
}

fn header_value(key: &str, text: &str) -> Result<HeaderValue, Problem> {
    let mut value = HeaderValue::from_str(text).map_err(|_| {
        let cause = "the value holds a line break or another control character";
        Problem::new(key, cause, "remove it from the file or the variable")
    })?;
    value.set_sensitive(true);
    Ok(value)
}
