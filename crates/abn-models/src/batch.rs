//! The batch APIs of OpenAI and Anthropic.

use abn_core::{Protocol, Reply, Request, Service};
use futures_util::TryStreamExt;
use hyper::Method;
use hyper::header::CONTENT_TYPE;
use reqwest::multipart::{Form, Part};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::clock::{Break, check_size};
use crate::http::{Outgoing, Response};
use crate::remote::Remote;
use crate::wire::{self, Complaint};
use crate::{Failure, FailureKind};

/// The most requests in a batch, at either vendor.
pub const MAX_BATCH_REQUESTS: usize = 50_000;
/// The most bytes in a batch, at either vendor, as `Client::batch_bytes` counts them.
pub const MAX_BATCH_BYTES: usize = 200_000_000;

/// The outcome of each request in a batch, under the number it was submitted with.
pub type BatchResults = Vec<(u64, Result<Reply, Failure>)>;

/// The key of an OpenAI batch's metadata that holds our label.
const LABEL: &str = "abn";

#[derive(Deserialize)]
struct Batch {
    id: String,
    #[serde(default, alias = "processing_status")]
    status: Value,
    input_file_id: Option<String>,
    output_file_id: Option<String>,
    error_file_id: Option<String>,
    #[serde(default)]
    errors: Value,
    #[serde(default)]
    metadata: Value,
}

/// A line of a file: OpenAI's has `response` or `error`, and Anthropic's has `result`.
#[derive(Deserialize)]
struct Line {
    custom_id: String,
    #[serde(alias = "result")]
    response: Option<Outcome>,
    #[serde(default)]
    error: Value,
}

#[derive(Deserialize)]
struct Outcome {
    status_code: Option<u16>,
    #[serde(alias = "message")]
    body: Option<Box<RawValue>>,
    #[serde(default)]
    error: Value,
}

impl From<Break> for Failure {
    fn from(why: Break) -> Self {
        match why {
            Break::Failed(failure) => failure,
            Break::Time => unreachable!("a batch has no time limit"),
        }
    }
}

/// For a step that cannot cost money, however it fails.
pub(crate) fn unbilled(failure: Failure) -> Failure {
    Failure { maybe_billed: false, ..failure }
}

impl Remote {
    fn is_anthropic(&self) -> bool {
        self.dialect.protocol == Protocol::Anthropic
    }

    fn batch_endpoint(&self) -> &'static str {
        match self.dialect.protocol {
            Protocol::Responses => "/v1/responses",
            _ => "/v1/chat/completions",
        }
    }

    /// One request as it stands in a batch, with no line break inside.
    pub fn batch_line(&self, number: u64, request: &Request) -> Result<Vec<u8>, Failure> {
        let key = match self.is_anthropic() {
            true => r#""params""#.to_owned(),
            false => format!(r#""method":"POST","url":"{}","body""#, self.batch_endpoint()),
        };
        let head = format!(r#"{{"custom_id":"{number}",{key}:"#);
        Ok([head.as_bytes(), &wire::write(&self.dialect, request)?, b"}"].concat())
    }

    pub async fn submit_batch(
        &self,
        label: &str,
        requests: &[(u64, Request)],
    ) -> Result<String, Failure> {
        let lines = requests.iter().map(|(number, request)| self.batch_line(*number, request));
        let lines = lines.collect::<Result<Vec<_>, _>>()?;
        let lines = lines.join(if self.is_anthropic() { &b',' } else { &b'\n' });
        if !(1..=MAX_BATCH_REQUESTS).contains(&requests.len()) || lines.len() > MAX_BATCH_BYTES {
            let message = format!(
                "a batch holds 1 to {MAX_BATCH_REQUESTS} requests and up to {MAX_BATCH_BYTES} bytes"
            );
            return Err(Failure::new(FailureKind::Rejected, message));
        }
        let create = if self.is_anthropic() {
            let body = [br#"{"requests":["#, &lines[..], b"]}"].concat();
            Outgoing::post(self.route(&["messages", "batches"]), body)
        } else {
            let file = Part::bytes(lines).file_name("requests.jsonl");
            let form = Form::new().text("purpose", "batch").part("file", file);
            let kind = format!("multipart/form-data; boundary={}", form.boundary());
            let parts = form.into_stream().map_ok(Vec::from).try_concat().await;
            let mut upload =
                Outgoing::post(self.route(&["files"]), parts.expect("it is in memory"));
            upload.headers.insert(CONTENT_TYPE, kind.try_into().expect("a boundary is plain text"));
            let file: Value = self.fetch(upload).await.map_err(unbilled)?;
            let body = json!({"input_file_id": file["id"], "endpoint": self.batch_endpoint(),
                "completion_window": "24h", "metadata": {LABEL: label}});
            Outgoing::post(self.route(&["batches"]), body.to_string().into())
        };
        let batch: Batch = self.fetch(create).await?;
        Ok(batch.id)
    }

    pub async fn find_batch(&self, label: &str) -> Result<Option<String>, Failure> {
        #[derive(Deserialize)]
        struct Page {
            data: Vec<Batch>,
            has_more: Option<bool>,
        }

        if self.is_anthropic() {
            return Ok(None);
        }
        let mut after: Option<String> = None;
        loop {
            let mut url = self.route(&["batches"]);
            let cursor = after.iter().map(|id| ("after", id));
            url.query_pairs_mut().append_pair("limit", "100").extend_pairs(cursor);
            let mut page: Page = self.fetch(Outgoing::get(url)).await?;
            if let Some(ours) = page.data.iter().find(|batch| batch.metadata[LABEL] == label) {
                return Ok(Some(ours.id.clone()));
            }
            let last = page.data.pop().map(|batch| batch.id);
            if page.has_more != Some(true) || last.is_none() || last == after {
                return Ok(None);
            }
            after = last;
        }
    }

    pub async fn poll_batch(&self, id: &str) -> Result<Option<BatchResults>, Failure> {
        let route: &[&str] = match self.is_anthropic() {
            true => &["messages", "batches", id],
            false => &["batches", id],
        };
        let batch: Batch = self.fetch(Outgoing::get(self.route(route))).await?;
        let mut results = Vec::new();
        let read = |line: Line| self.read_outcome(line);
        match batch.status.as_str().unwrap_or_default() {
            // Not the batch's `results_url`, which could lead the key to another host.
            "ended" => {
                let route = ["messages", "batches", id, "results"];
                self.read_lines(&route, read, &mut results).await?;
            }
            "completed" | "expired" | "cancelled" => {
                for file in batch.output_file_id.iter().chain(&batch.error_file_id) {
                    self.read_lines(&["files", file, "content"], read, &mut results).await?;
                }
            }
            // It was refused as a whole, so only its input says what was in it.
            "failed" => {
                let failure = refused_batch(&batch.errors["data"][0]);
                let route =
                    ["files", batch.input_file_id.as_deref().unwrap_or_default(), "content"];
                self.read_lines(&route, |_| Err(failure.clone()), &mut results).await?;
            }
            _ => return Ok(None),
        }
        Ok(Some(results))
    }

    fn read_outcome(&self, line: Line) -> Result<Reply, Failure> {
        let (status, body, error) = match line.response {
            Some(outcome) => (outcome.status_code, outcome.body, outcome.error),
            None => (None, None, line.error),
        };
        let reply = match (status, body) {
            (None | Some(200..300), Some(body)) => {
                wire::read(self.dialect.protocol, body.get())?.outcome(None)
            }
            (Some(status), Some(body)) => {
                Complaint::from_body(status, body.get().as_bytes()).outcome(None)
            }
            _ if error.is_null() => {
                let message = "the batch expired or was cancelled before this request ran";
                Err(Failure::new(FailureKind::Transient, message))
            }
            _ => Complaint::new(None, error).outcome(None).map_err(unbilled),
        }?;
        Ok(Reply { service: Service::Batch, ..reply })
    }

    /// Reads a line at a time, as a file of results can be far larger than any one reply.
    async fn read_lines(
        &self,
        route: &[&str],
        read: impl Fn(Line) -> Result<Reply, Failure>,
        results: &mut BatchResults,
    ) -> Result<(), Failure> {
        let mut add = |text: &[u8]| {
            let text = String::from_utf8_lossy(text);
            if !text.trim().is_empty() {
                let line: Line = parse(&text)?;
                results.push((parse(&line.custom_id)?, self.secrets.clean(read(line))));
            }
            Ok::<_, Failure>(())
        };
        let mut response = self.open(Outgoing::get(self.route(route))).await?;
        let (clock, mut line) = (self.clock(None), Vec::new());
        while let Some(chunk) = clock.wait(response.chunk()).await?? {
            for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
                check_size(line.len() + piece.len())?;
                line.extend_from_slice(piece);
                if piece.ends_with(b"\n") {
                    add(&line)?;
                    line.clear();
                }
            }
        }
        add(&line)
    }

    async fn open(&self, request: Outgoing) -> Result<Response, Failure> {
        let clock = self.clock(None);
        let is_read = request.method == Method::GET;
        let mut response = clock.wait(self.http.send(request)).await??;
        if response.status.is_success() {
            return Ok(response);
        }
        let mut failure = clock.complaint(&mut response).await.failure();
        if is_read && response.status == 404 {
            // The batch or its results have expired. That says nothing of the model or the key.
            failure.kind = FailureKind::Rejected;
        }
        Err(failure.advised_by(&response.headers))
    }

    async fn fetch<T: DeserializeOwned>(&self, request: Outgoing) -> Result<T, Failure> {
        let mut response = self.open(request).await?;
        parse(&self.clock(None).body(&mut response).await?)
    }
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T, Failure> {
    serde_json::from_str(text).map_err(|error| wire::unreadable(&error, text))
}

fn refused_batch(error: &Value) -> Failure {
    // The account's queue is full, and empties as other batches end.
    let status = if error["code"] == "token_limit_exceeded" { 429 } else { 400 };
    let failure = Complaint::new(Some(status), error.clone()).failure();
    Failure { message: format!("the batch was refused: {}", failure.message), ..failure }
}
