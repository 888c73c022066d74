//! One page, and one address that answers its questions.

use std::net::TcpListener;
use std::sync::Arc;

use anyhow::Result;
use axum::extract::{Request, State};
use axum::http::header::{self, HeaderMap};
use axum::http::{HeaderValue, StatusCode, uri::Authority};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::json;

use crate::viewer::{Question, Viewer};

/// Serves until the process ends. `listener` is on loopback.
pub fn serve(viewer: Viewer, listener: TcpListener) -> Result<()> {
    listener.set_nonblocking(true)?;
    let routes = Router::new()
        .route("/", get(|| async { Html(abn_report::browse::viewer()) }))
        .route("/ask", post(ask))
        .layer(middleware::from_fn(guard))
        .with_state(Arc::new(viewer));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    Ok(runtime.block_on(async {
        axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).await
    })?)
}

/// A question that has no answer is no failure of HTTP, which a browser would log as its own.
async fn ask(State(viewer): State<Arc<Viewer>>, Json(question): Json<Question>) -> Response {
    match tokio::task::spawn_blocking(move || viewer.answer(question)).await {
        Ok(Ok(answer)) => Json(json!({"answer": answer})).into_response(),
        Ok(Err(error)) => Json(json!({"error": error.to_string()})).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

async fn guard(request: Request, next: Next) -> Response {
    if !is_own(request.headers()) {
        return (StatusCode::FORBIDDEN, "abn view answers only its own page.\n").into_response();
    }
    let mut response = next.run(request).await;
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, "frame-ancestors 'none'"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// A site can point its own name at loopback, or post from the user's browser. Any port will do,
/// as a tunnel changes it.
fn is_own(headers: &HeaderMap) -> bool {
    let host =
        headers.get(header::HOST).and_then(|host| host.to_str().ok()?.parse::<Authority>().ok());
    host.is_some_and(|host| {
        ["127.0.0.1", "localhost", "[::1]"].contains(&host.host())
            && headers.get(header::ORIGIN).is_none_or(|origin| *origin == format!("http://{host}"))
    })
}
