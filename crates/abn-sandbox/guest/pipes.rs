//! Pipes and sockets that abn holds by handle. Each has at most one call waiting on it.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};

use crate::files::refusal;
use crate::wire::{Bytes, CHUNK, Refusal, Reply};
use crate::{Outbox, sys};

#[derive(Default)]
pub struct Pipes(HashMap<u64, (Pipe, Option<u64>)>);

enum Pipe {
    /// With whether its command has ended, after which a pause counts as the end.
    Source(File, bool),
    Sink(Sink),
    /// With the handles for the next connection.
    Listener(TcpListener, (u64, u64)),
}

/// Bytes on their way into a pipe.
pub struct Sink {
    pub file: File,
    bytes: Bytes,
    written: usize,
}

pub fn unblocked(fd: impl Into<OwnedFd>) -> File {
    let file = File::from(fd.into());
    sys::never_block(&file);
    file
}

/// What is waiting in a pipe: `None` for nothing yet, and no bytes at its end.
pub fn read_chunk(file: &File) -> Option<Vec<u8>> {
    let mut chunk = vec![];
    match file.take(CHUNK as u64).read_to_end(&mut chunk) {
        Err(error) if error.kind() == ErrorKind::WouldBlock && chunk.is_empty() => None,
        _ => Some(chunk),
    }
}

impl Sink {
    pub fn new(fd: impl Into<OwnedFd>, bytes: Bytes) -> Self {
        Self { file: unblocked(fd), bytes, written: 0 }
    }

    /// `None` while the pipe is full.
    pub fn flush(&mut self) -> Option<io::Result<()>> {
        while self.written < self.bytes.len() {
            match self.file.write(&self.bytes[self.written..]) {
                Ok(length) => self.written += length,
                Err(error) if error.kind() == ErrorKind::WouldBlock => return None,
                Err(error) => return Some(Err(error)),
            }
        }
        Some(Ok(()))
    }
}

impl Pipes {
    pub fn add(
        &mut self,
        handles: (u64, u64),
        sink: impl Into<OwnedFd>,
        source: impl Into<OwnedFd>,
    ) {
        self.0.insert(handles.0, (Pipe::Sink(Sink::new(sink, Bytes::default())), None));
        self.0.insert(handles.1, (Pipe::Source(unblocked(source), false), None));
    }

    pub fn listen(&mut self, handle: u64) -> Result<u64, Refusal> {
        let mut listen = || {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
            let port = listener.local_addr()?.port();
            sys::never_block(&listener);
            self.0.insert(handle, (Pipe::Listener(listener, (0, 0)), None));
            Ok(port.into())
        };
        listen().map_err(|error| refusal("127.0.0.1", error))
    }

    pub fn accept(&mut self, call: u64, listener: u64, halves: (u64, u64)) -> Option<Reply> {
        self.wait(call, listener, |pipe| {
            if let Pipe::Listener(_, next) = pipe {
                *next = halves;
            }
        })
    }

    pub fn pull(&mut self, call: u64, handle: u64) -> Option<Reply> {
        self.wait(call, handle, |_| ())
    }

    pub fn push(&mut self, call: u64, handle: u64, bytes: Bytes) -> Option<Reply> {
        self.wait(call, handle, |pipe| {
            if let Pipe::Sink(sink) = pipe {
                (sink.bytes, sink.written) = (bytes, 0);
            }
        })
    }

    /// Answers at once only where there is no such pipe, as when its command did not start.
    fn wait(&mut self, call: u64, handle: u64, prepare: impl FnOnce(&mut Pipe)) -> Option<Reply> {
        let Some((pipe, waiting)) = self.0.get_mut(&handle) else {
            return Some(Reply::Refused(refusal("pipe", ErrorKind::NotFound.into())));
        };
        prepare(pipe);
        *waiting = Some(call);
        None
    }

    /// Ends a source once it is drained, even if a background process holds it open.
    pub fn finish(&mut self, handle: u64) {
        if let Some((Pipe::Source(_, ended), _)) = self.0.get_mut(&handle) {
            *ended = true;
        }
    }

    pub fn close(&mut self, handle: u64) {
        if let Some((Pipe::Sink(sink), _)) = self.0.remove(&handle) {
            sys::stop_writing(&sink.file);
        }
    }

    pub fn waits_for(&self) -> impl Iterator<Item = (RawFd, i16)> {
        let wanted = self.0.values().filter(|(_, waiting)| waiting.is_some());
        wanted.map(|(pipe, _)| match pipe {
            Pipe::Source(file, _) => (file.as_raw_fd(), sys::READABLE),
            Pipe::Sink(sink) => (sink.file.as_raw_fd(), sys::WRITABLE),
            Pipe::Listener(listener, _) => (listener.as_raw_fd(), sys::READABLE),
        })
    }

    pub fn advance(&mut self, outbox: &mut Outbox) {
        let mut accepted = vec![];
        for (pipe, waiting) in self.0.values_mut() {
            let Some(call) = *waiting else { continue };
            let reply = match pipe {
                Pipe::Source(file, ended) => read_chunk(file)
                    .or(ended.then(Vec::new))
                    .map(|chunk| Ok(Reply::Data(chunk.into()))),
                Pipe::Sink(sink) => sink.flush().map(|flushed| flushed.map(|()| Reply::Done)),
                Pipe::Listener(listener, halves) => match listener.accept() {
                    Err(error) if error.kind() == ErrorKind::WouldBlock => None,
                    connection => Some(connection.and_then(|(socket, _)| {
                        socket.set_nodelay(true)?;
                        accepted.push((*halves, socket.try_clone()?, socket));
                        Ok(Reply::Done)
                    })),
                },
            };
            if let Some(reply) = reply {
                outbox.push((
                    call,
                    reply.unwrap_or_else(|error| Reply::Refused(refusal("pipe", error))),
                ));
                *waiting = None;
            }
        }
        for (handles, sink, source) in accepted {
            self.add(handles, sink, source);
        }
    }
}
