//! OpenAI's files and batches, and Anthropic's message batches. Ids hold positions in a list.

use axum::Json;
use axum::extract::{Multipart, Path, State as Extract};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::routing::{Router, get, post};
use serde_json::{Value, json};

use super::{Api, Delivery, Phase, Prompt, Shared, State};

/// Fewer than a client asks for, so that it has to turn pages.
const PAGE: usize = 2;

type Sent<T = Json<Value>> = Result<T, StatusCode>;

#[derive(Default)]
pub(super) struct Batches {
    pub phase: Phase,
    files: Vec<String>,
    /// As they are once ended.
    made: Vec<Value>,
}

pub(super) fn routes() -> Router<Shared> {
    Router::new()
        .route("/v1/files", post(upload))
        .route("/v1/files/{id}/content", get(download))
        .route("/v1/batches", post(create_openai).get(list))
        .route("/v1/batches/{id}", get(poll))
        .route("/v1/messages/batches", post(create_anthropic))
        .route("/v1/messages/batches/{id}", get(poll))
        .route("/v1/messages/batches/{id}/results", get(download))
}

fn position(id: &str) -> Option<usize> {
    id.rsplit('_').next()?.parse().ok()
}

impl State {
    fn add_file(&mut self, text: String) -> String {
        self.batches.files.push(text);
        format!("file_{}", self.batches.files.len() - 1)
    }

    /// Results come in no set order.
    fn add_results(&mut self, lines: &[Value]) -> String {
        self.add_file(lines.iter().rev().map(|line| format!("{line}\n")).collect())
    }

    /// The status and body for one request, or `None` if it never runs.
    fn run(&mut self, api: Api, body: &Value) -> Option<(u16, Value)> {
        if matches!(self.batches.phase, Phase::Expiring | Phase::Refusing) {
            return None;
        }
        let (path, headers, body) = (String::new(), HeaderMap::new(), body.clone());
        Some(match self.answer(Prompt { api, path, headers, body }) {
            (_, Delivery::Raw { status, body, .. }) => {
                (status, serde_json::from_str(&body).unwrap_or(body.into()))
            }
            (reply, _) => {
                self.bill.batched_calls += 1;
                (200, reply)
            }
        })
    }

    fn add_batch(&mut self, batch: Value) -> Sent {
        self.batches.made.push(batch.clone());
        self.bill.batches += 1;
        match self.batches.phase {
            Phase::Unacknowledged => Err(StatusCode::BAD_GATEWAY),
            _ => Ok(Json(self.show(batch, true))),
        }
    }

    fn show(&mut self, mut batch: Value, running: bool) -> Value {
        let (kind, status, results) = match batch.get("status") {
            Some(_) => ("OpenAI batch", "status", "output_file_id"),
            None => ("Anthropic batch", "processing_status", "results_url"),
        };
        if running {
            batch[status] = "in_progress".into();
            batch[results] = Value::Null;
        }
        self.record(kind, &batch);
        batch
    }
}

async fn upload(Extract(state): Extract<Shared>, mut form: Multipart) -> Sent {
    let (mut purpose, mut text) = (None, None);
    while let Ok(Some(field)) = form.next_field().await {
        match field.file_name() {
            Some(name) if name.ends_with(".jsonl") => text = field.text().await.ok(),
            _ => purpose = field.text().await.ok(),
        }
    }
    let text = text.filter(|_| purpose.as_deref() == Some("batch"));
    let text = text.ok_or(StatusCode::BAD_REQUEST)?;
    let mut state = state.lock();
    let file = json!({"bytes": text.len(), "id": state.add_file(text), "object": "file", "created_at": 1,
        "filename": "batch.jsonl", "purpose": "batch", "status": "processed"});
    state.record("OpenAI file", &file);
    Ok(Json(file))
}

async fn download(Extract(state): Extract<Shared>, Path(id): Path<String>) -> Sent<String> {
    let file = position(&id).and_then(|at| state.lock().batches.files.get(at).cloned());
    file.ok_or(StatusCode::NOT_FOUND)
}

async fn create_openai(Extract(state): Extract<Shared>, Json(order): Json<Value>) -> Sent {
    let mut state = state.lock();
    state.record("OpenAI batch order", &order);
    let input = order["input_file_id"].as_str().and_then(position);
    let input = input.and_then(|at| state.batches.files.get(at).cloned());
    let api = match order["endpoint"].as_str() {
        Some("/v1/chat/completions") => Api::Chat,
        Some("/v1/responses") => Api::Responses,
        _ => return Err(StatusCode::BAD_REQUEST),
    };
    let (mut good, mut bad) = (Vec::new(), Vec::new());
    for line in input.ok_or(StatusCode::NOT_FOUND)?.lines() {
        let line: Value = serde_json::from_str(line).map_err(|_| StatusCode::BAD_REQUEST)?;
        if line["url"] != order["endpoint"] || line["method"] != "POST" {
            return Err(StatusCode::BAD_REQUEST);
        }
        let outcome = state.run(api, &line["body"]);
        let error = outcome
            .is_none()
            .then(|| json!({"code": "batch_expired", "message": "It did not run in time."}));
        let file = if matches!(outcome, Some((200, _))) { &mut good } else { &mut bad };
        let response = outcome.map(|(status, body)| json!({"status_code": status, "body": body}));
        file.push(json!({"id": "batch_req_1", "custom_id": line["custom_id"], "response": response, "error": error}));
    }
    let mut batch = order;
    match state.batches.phase {
        Phase::Refusing => {
            batch["status"] = "failed".into();
            batch["errors"] = json!({"data": [{"code": "token_limit_exceeded", "message": "The queue is full."}]});
        }
        phase => {
            batch["status"] = if phase == Phase::Expiring { "expired" } else { "completed" }.into();
            for (key, lines) in [("output_file_id", good), ("error_file_id", bad)] {
                batch[key] = json!((!lines.is_empty()).then(|| state.add_results(&lines)));
            }
        }
    }
    batch["id"] = format!("batch_{}", state.batches.made.len()).into();
    batch["object"] = "batch".into();
    batch["created_at"] = 1.into();
    state.add_batch(batch)
}

async fn create_anthropic(Extract(state): Extract<Shared>, Json(order): Json<Value>) -> Sent {
    let mut state = state.lock();
    state.record("Anthropic batch order", &order);
    let mut lines = Vec::new();
    for request in order["requests"].as_array().ok_or(StatusCode::BAD_REQUEST)? {
        let result = match state.run(Api::Anthropic, &request["params"]) {
            Some((200, message)) => json!({"type": "succeeded", "message": message}),
            Some((_, error)) => json!({"type": "errored", "error": error}),
            None => json!({"type": "expired"}),
        };
        let line = json!({"custom_id": request["custom_id"], "result": result});
        state.record("Anthropic batch result", &line);
        lines.push(line);
    }
    let count = |kind: &str| lines.iter().filter(|line| line["result"]["type"] == kind).count();
    // The id ends as that of its file of results does.
    let id = format!("msgbatch_{}", state.add_results(&lines));
    state.add_batch(json!({"id": id, "type": "message_batch", "processing_status": "ended",
        "created_at": "2027-01-01T00:00:00Z", "expires_at": "2027-01-02T00:00:00Z",
        "results_url": format!("/v1/messages/batches/{id}/results"),
        "request_counts": {"processing": 0, "canceled": 0, "succeeded": count("succeeded"),
            "errored": count("errored"), "expired": count("expired")}}))
}

async fn poll(Extract(state): Extract<Shared>, Path(id): Path<String>) -> Sent {
    let mut state = state.lock();
    let batch = state.batches.made.iter().find(|batch| batch["id"] == id).cloned();
    let held = state.batches.phase == Phase::Held;
    Ok(Json(state.show(batch.ok_or(StatusCode::NOT_FOUND)?, held)))
}

async fn list(Extract(state): Extract<Shared>, uri: Uri) -> Json<Value> {
    let mut state = state.lock();
    let mut query = uri.query().unwrap_or_default().split('&');
    let before = query.find_map(|pair| position(pair.strip_prefix("after=")?));
    let older = state.batches.made.iter().take(before.unwrap_or(usize::MAX)).rev();
    let older: Vec<_> = older.filter(|batch| batch["object"] == "batch").cloned().collect();
    let (more, held) = (older.len() > PAGE, state.batches.phase == Phase::Held);
    let page: Value = older.into_iter().take(PAGE).map(|batch| state.show(batch, held)).collect();
    Json(json!({"object": "list", "data": page, "has_more": more}))
}
