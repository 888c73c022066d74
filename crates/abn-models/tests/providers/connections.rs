//! Each way in which HTTP/1.1 frames a reply, and each way in which a connection ends.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use abn_core::mix;
use abn_models::{Client, FailureKind};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use crate::{ask, client};

const BODY: &str = r#"{"choices":[{"message":{"content":"héllo"},"finish_reason":"stop"}]}"#;

fn sized(status: &str, body: &str) -> String {
    format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

fn chunked() -> String {
    let (a, b) = BODY.split_at(9);
    let chunks = format!("9;note\r\n{a}\r\n{:X}\r\n{b}\r\n0\r\nTrailer: x\r\n\r\n", b.len());
    format!("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n{chunks}")
}

/// Sends `reply` to each request in pieces of seeded sizes. Returns a count of connections too.
async fn serving(reply: String, hangs_up: bool, seed: u64) -> (Client, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    let connections = Arc::new(AtomicUsize::new(0));
    let count = connections.clone();
    tokio::spawn(async move {
        loop {
            let mut socket = BufReader::new(listener.accept().await.unwrap().0);
            socket.get_ref().set_nodelay(true).unwrap();
            count.fetch_add(1, SeqCst);
            let (mut line, mut length) = (String::new(), 0);
            while socket.read_line(&mut line).await.unwrap_or(0) > 0 {
                if let Some(value) = line.strip_prefix("content-length:") {
                    length = value.trim().parse::<usize>().unwrap();
                }
                if std::mem::take(&mut line) != "\r\n" {
                    continue;
                }
                // Of a long request it reads only the start.
                socket.read_exact(&mut vec![0; length.min(10_000)]).await.unwrap();
                for piece in reply.as_bytes().chunks(1 + mix(seed, 0) as usize % reply.len()) {
                    let _ = socket.write_all(piece).await;
                    tokio::task::yield_now().await;
                }
                if hangs_up {
                    break;
                }
            }
        }
    });
    (client(&url, json!({})).await, connections)
}

#[tokio::test]
async fn a_reply_is_the_same_however_it_is_framed_and_split() {
    let hinted = format!("HTTP/1.1 103 Early Hints\r\n\r\n{}", sized("200 OK", BODY));
    let unsized_ = format!("HTTP/1.0 200 OK\r\n\r\n{BODY}");
    let ways =
        [(sized("200 OK", BODY), false), (chunked(), false), (hinted, false), (unsized_, true)];
    for (reply, hangs_up) in ways {
        for seed in 0..40 {
            let (client, connections) = serving(reply.clone(), hangs_up, seed).await;
            for _ in 0..3 {
                assert_eq!(client.send(&ask("Hi")).await.result.unwrap().text, "héllo");
            }
            assert_eq!(connections.load(SeqCst), if hangs_up { 3 } else { 1 }, "{reply}");
        }
    }
}

#[tokio::test]
async fn a_reply_that_is_cut_anywhere_is_lost_and_perhaps_billed() {
    // A chunked reply is whole once its last chunk has been announced.
    let trailer = "Trailer: x\r\n\r\n".len();
    for (reply, spare) in [(sized("200 OK", BODY), 0), (chunked(), trailer)] {
        for end in (1..reply.len() - spare).filter(|end| reply.is_char_boundary(*end)) {
            let (client, _) = serving(reply[..end].to_owned(), true, 0).await;
            let failure = client.send(&ask("Hi")).await.result.unwrap_err();
            assert!(failure.maybe_billed && failure.kind == FailureKind::Transient, "{failure:?}");
        }
    }
}

#[tokio::test]
async fn a_connection_that_the_server_has_closed_meanwhile_is_not_used() {
    let (client, connections) = serving(sized("200 OK", BODY), true, 0).await;
    for _ in 0..3 {
        client.send(&ask("Hi")).await.result.unwrap();
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    assert_eq!(connections.load(SeqCst), 3);
}

#[tokio::test]
async fn a_refusal_before_the_end_of_a_long_request_is_heard() {
    let (client, _) = serving(sized("401 Unauthorized", "no such key"), true, 0).await;
    let failure = client.send(&ask(&"long ".repeat(4_000_000))).await.result.unwrap_err();
    assert!(failure.kind == FailureKind::Fatal && failure.message.contains("no such key"));
}

/// Reads the start of each request, and sends what `reply` makes of it. It reads no more, and never
/// hangs up.
async fn deaf(reply: fn(&str) -> String, keys: serde_json::Value) -> Client {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    tokio::spawn(async move {
        let mut held = Vec::new();
        loop {
            let (mut socket, mut start) = (listener.accept().await.unwrap().0, [0; 4096]);
            let length = socket.read(&mut start).await.unwrap();
            let reply = reply(&String::from_utf8_lossy(&start[..length]));
            socket.write_all(reply.as_bytes()).await.unwrap();
            held.push(socket);
        }
    });
    client(&url, keys).await
}

#[tokio::test]
async fn a_refusal_is_heard_from_a_server_that_stops_reading_and_its_connection_is_dropped() {
    let client = deaf(|_| sized("429 Too Many Requests", "wait"), json!({"timeout": "20s"})).await;
    for text in ["long ".repeat(4_000_000), "Hi".into()] {
        let failure = client.send(&ask(&text)).await.result.unwrap_err();
        assert_eq!((failure.kind, failure.maybe_billed), (FailureKind::Throttled, false));
    }
}

#[tokio::test]
async fn a_request_that_never_went_out_whole_is_not_billed() {
    let (client, _) = serving("HTTP".into(), true, 0).await;
    let failure = client.send(&ask(&"long ".repeat(4_000_000))).await.result.unwrap_err();
    assert_eq!((failure.kind, failure.maybe_billed), (FailureKind::Transient, false));
}

#[tokio::test]
async fn no_reply_is_asked_for_in_a_coding_that_could_not_be_read() {
    let reply = |request: &str| {
        let is_plain = request.contains("accept-encoding: identity") && !request.contains("gzip");
        sized("200 OK", if is_plain { BODY } else { "\x1f\x08" })
    };
    for keys in [json!({}), json!({"headers": {"Accept-Encoding": "gzip"}})] {
        assert_eq!(deaf(reply, keys).await.send(&ask("Hi")).await.result.unwrap().text, "héllo");
    }
}

#[tokio::test]
async fn a_proxy_that_wants_a_password_stops_the_run() {
    let (client, _) = serving(sized("407 Proxy Authentication Required", ""), false, 0).await;
    assert_eq!(client.send(&ask("Hi")).await.result.unwrap_err().kind, FailureKind::Fatal);
}

#[tokio::test]
async fn headers_that_never_end_are_refused() {
    let (client, _) =
        serving(format!("HTTP/1.1 200 OK\r\nX: {}", "x".repeat(1 << 20)), false, 0).await;
    let failure = client.send(&ask("Hi")).await.result.unwrap_err();
    assert!(failure.message.contains("headers never end"), "{failure:?}");
}
