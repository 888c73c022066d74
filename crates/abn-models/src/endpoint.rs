//! A whole system behind one URL. Unlike a provider's, its faults are its own score.

use abn_core::{Model, Problem, Protocol, Reply, Report, Request, Role, Stop, Usage, Usd};
use hyper::header::{CONNECTION, HeaderValue};
use serde::Deserialize;

use crate::clock::{Break, Clock};
use crate::http::Outgoing;
use crate::remote::Remote;
use crate::secrets::Environment;
use crate::wire::{self, Body, Complaint};
use crate::{Exchange, Failure, FailureKind, Quota};

#[derive(Debug)]
pub(crate) struct Endpoint(Remote);

#[derive(Deserialize)]
struct Answer {
    output: String,
    usage: Option<Tokens>,
    cost_usd: Option<Usd>,
    #[serde(default)]
    events: Vec<Report>,
}

#[derive(Deserialize)]
struct Tokens {
    input_tokens: u32,
    #[serde(default)]
    cached_input_tokens: u32,
    output_tokens: u32,
}

impl Endpoint {
    /// It takes its key and its messages in Chat's form.
    pub fn new(model: &Model, env: Environment) -> Result<Self, Problem> {
        Remote::new(model, Protocol::Chat, env).map(Self)
    }

    pub async fn send(&self, request: &Request) -> Exchange {
        // A hang is its own outcome too, so the timeout acts as a time limit.
        let clock = self.0.clock(request.time_limit.or(Some(self.0.timeout)));
        let mut quota = Quota::default();
        let result = match self.call(request, clock, &mut quota).await {
            Ok(result) => result,
            Err(Break::Time) => Ok(Reply { stop: Stop::Time, ..Reply::default() }),
            Err(Break::Failed(failure)) if failure.kind == FailureKind::Unreachable => Err(failure),
            Err(Break::Failed(failure)) => {
                let text = self.0.secrets.clean_failure(failure).message;
                Ok(Reply { text, stop: Stop::Crashed, ..Reply::default() })
            }
        };
        let timed = |reply| Reply { time: Some(clock.elapsed()), ..reply };
        Exchange { result: self.0.secrets.clean(result).map(timed), quota }
    }

    /// The inner failure is a response that says the system was not reached.
    async fn call(
        &self,
        request: &Request,
        clock: Clock,
        quota: &mut Quota,
    ) -> Result<Result<Reply, Failure>, Break> {
        let remote = &self.0;
        let task = request.messages.iter().rfind(|message| message.role == Role::User);
        let mut body = Body::new(&remote.dialect, request);
        body.set("model", &remote.dialect.name);
        body.set("input", task.map_or("", |task| &task.text));
        body.set("messages", wire::chat_messages(&request.messages));
        body.set("max_output_tokens", remote.dialect.output_cap(request));
        if let Some(effort) = request.effort.as_deref() {
            body.edit("effort", |value| *value = effort.into());
        }
        // A kept connection that had gone stale would look like a crash.
        let mut post = Outgoing::post(remote.base.clone(), body.finish());
        post.headers.insert(CONNECTION, HeaderValue::from_static("close"));
        let mut response = clock.wait(remote.http.send(post)).await??;
        *quota = Quota::from_headers(&response.headers);
        let (status, text) = (response.status, clock.body(&mut response).await?);
        let text = remote.secrets.hide(text);
        if !status.is_success() {
            let failure = Complaint::from_body(status.as_u16(), text.as_bytes()).failure();
            return match status.as_u16() {
                500 => Err(failure.into()),
                _ => Ok(Err(failure.advised_by(&response.headers))),
            };
        }
        let Answer { output, usage, cost_usd, events } =
            serde_json::from_str(&text).map_err(|error| wire::unreadable(&error, &text))?;
        let usage = usage.map(|tokens| Usage {
            cached_input: tokens.cached_input_tokens.min(tokens.input_tokens).into(),
            ..Usage::plain(tokens.input_tokens.into(), tokens.output_tokens.into())
        });
        Ok(Ok(Reply { text: output, usage, billed: cost_usd, reports: events, ..Reply::default() }))
    }
}
