//! Carries bytes between pipes or sockets inside the sandbox and streams outside it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;

use crate::link::Handle;
use crate::wire::{Ask, CHUNK, Reply};

/// More wait their turn, so that one sandbox cannot use up abn's descriptors.
const CONNECTIONS: usize = 128;

pub async fn inward(mut from: impl AsyncRead + Unpin, to: Handle) {
    let mut chunk = Vec::with_capacity(CHUNK);
    while let Ok(1..) = from.read_buf(&mut chunk).await {
        let push = to.link.call(&Ask::Push(to.number, chunk[..].into()));
        let Ok(Reply::Done) = push.reply().await else {
            break;
        };
        chunk.clear();
    }
}

pub async fn outward(from: Handle, mut to: impl AsyncWrite + Unpin) {
    while let Ok(Reply::Data(chunk)) = from.link.call(&Ask::Pull(from.number)).reply().await {
        if chunk.is_empty() || to.write_all(&chunk).await.is_err() {
            break;
        }
    }
    let _ = to.shutdown().await;
}

/// Joins each connection that `listener` accepts to a new one to `service`.
pub async fn forward(listener: Handle, service: SocketAddr) {
    let link = &listener.link;
    let places = Arc::new(Semaphore::new(CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        let (sink, source) = (link.handle(), link.handle());
        let accept = link.call(&Ask::Accept(listener.number, (sink.number, source.number)));
        let Ok(Reply::Done) = accept.reply().await else {
            // The guest is out of descriptors, for now.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        link.attend(async move {
            if let Ok(mut socket) = TcpStream::connect(service).await {
                let _ = socket.set_nodelay(true);
                let (reader, writer) = socket.split();
                tokio::join!(inward(reader, sink), outward(source, writer));
            }
            drop(place);
        });
    }
}
