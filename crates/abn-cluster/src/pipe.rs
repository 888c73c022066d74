//! Large messages, carried once and in order by small queries that may be lost or repeated.

use std::collections::VecDeque;
use std::time::Duration;

use abn_run::Line;
use prost::{Enumeration, Message};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

/// Temporal warns of a payload above 256 KB or 512 KB, by its settings, and refuses one above 2 MB.
const MOST_BYTES: usize = 250_000;
/// How long a query for news is held when there is none.
pub const HOLD: Duration = Duration::from_secs(2);

/// A query or its answer.
#[derive(Clone, Message)]
pub struct Packet {
    /// Drawn by the worker, so that a second one with the same activity is told apart.
    #[prost(bytes, tag = "1")]
    pub session: Vec<u8>,
    #[prost(enumeration = "Kind", tag = "2")]
    pub kind: i32,
    /// Where in the stream `data` starts or, in a pull, where it is to.
    #[prost(uint64, tag = "3")]
    pub offset: u64,
    #[prost(bytes, tag = "4")]
    pub data: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Enumeration)]
#[repr(i32)]
pub enum Kind {
    Push = 0,
    Pull = 1,
    /// The shift is over.
    Closed = 2,
}

/// The bytes that the other end has not yet confirmed.
pub struct Outgoing {
    source: UnboundedReceiver<Vec<u8>>,
    bytes: VecDeque<u8>,
    start: u64,
}

pub struct Incoming {
    sink: UnboundedSender<Vec<u8>>,
    /// Of a message that is not yet whole.
    bytes: Vec<u8>,
    pub received: u64,
}

impl Outgoing {
    pub fn new(source: UnboundedReceiver<Vec<u8>>) -> Self {
        Self { source, bytes: VecDeque::new(), start: 0 }
    }

    /// Forgets what comes before `offset`, and waits for what follows. `None` at the end.
    pub async fn after(&mut self, offset: u64) -> Option<Packet> {
        let confirmed = offset.saturating_sub(self.start).min(self.bytes.len() as u64);
        self.bytes.drain(..confirmed as usize);
        self.start += confirmed;
        if self.bytes.is_empty() {
            let message = self.source.recv().await?;
            self.add(&message);
        }
        while self.bytes.len() < MOST_BYTES
            && let Ok(message) = self.source.try_recv()
        {
            self.add(&message);
        }
        let data = self.bytes.iter().take(MOST_BYTES).copied().collect();
        Some(Packet { offset: self.start, data, ..Packet::default() })
    }

    fn add(&mut self, message: &[u8]) {
        let packed = zstd::bulk::compress(message, 1).expect("memory is all that it needs");
        self.bytes.extend((packed.len() as u64).to_be_bytes());
        self.bytes.extend(&packed);
    }
}

impl Incoming {
    pub fn new(sink: UnboundedSender<Vec<u8>>) -> Self {
        Self { sink, bytes: Vec::new(), received: 0 }
    }

    /// Passes on each message that `packet` completes. What has been seen before is skipped.
    pub fn take(&mut self, packet: &Packet) {
        let seen = self.received.checked_sub(packet.offset);
        let new = seen.and_then(|seen| packet.data.get(seen as usize..)).unwrap_or_default();
        self.received += new.len() as u64;
        self.bytes.extend_from_slice(new);
        let mut used = 0;
        while let Some((length, rest)) = self.bytes[used..].split_first_chunk()
            && let Some(packed) = rest.get(..u64::from_be_bytes(*length) as usize)
        {
            let _ = self.sink.send(unpack(packed, Line::MAX_MESSAGE_BYTES).unwrap_or_default());
            used += length.len() + packed.len();
        }
        self.bytes.drain(..used);
    }
}

/// Takes no more memory than `packed` says that it needs, and none if that is over `most`.
fn unpack(packed: &[u8], most: u64) -> Option<Vec<u8>> {
    let size =
        zstd::zstd_safe::get_frame_content_size(packed).ok()?.filter(|size| *size <= most)?;
    zstd::bulk::decompress(packed, size.try_into().ok()?).ok()
}

#[cfg(test)]
mod tests {
    use abn_core::mix;
    use tokio::sync::mpsc::unbounded_channel;

    use super::*;

    #[test]
    fn a_message_cannot_grow_past_the_limit() {
        let packed = zstd::bulk::compress(&[7; 1000], 1).unwrap();
        assert_eq!(unpack(&packed, 1000), Some(vec![7; 1000]));
        assert_eq!(unpack(&packed, 999), None);
        assert_eq!(unpack(&packed.repeat(2), 1000), None);
        let without_size = zstd::encode_all(&[7; 1000][..], 1).unwrap();
        assert_eq!(unpack(&without_size, 999), None);
    }

    #[tokio::test]
    async fn messages_arrive_once_and_in_order_though_packets_are_lost_and_repeated() {
        for seed in 0..4 {
            let noise = |size| (0..size).flat_map(|n| mix(size, n).to_be_bytes()).collect();
            let messages: Vec<Vec<u8>> = [3, 0, 90_000, 1, 31_250, 40_000, 7].map(noise).into();
            let ((source, sent), (sink, mut arrived)) = (unbounded_channel(), unbounded_channel());
            messages.iter().for_each(|message| source.send(message.clone()).unwrap());
            drop(source);
            let (mut outgoing, mut incoming) = (Outgoing::new(sent), Incoming::new(sink));
            let mut all = Vec::new();
            while let Some(packet) = outgoing.after(incoming.received).await {
                assert!(packet.data.len() <= MOST_BYTES);
                all.push(packet);
                // Any packet so far may be the one that gets through, or the last may.
                let luck = mix(seed, all.len() as u64) as usize;
                incoming.take(&all[(luck % (2 * all.len())).min(all.len() - 1)]);
            }
            assert!(messages.into_iter().all(|message| arrived.try_recv() == Ok(message)));
            assert!(arrived.try_recv().is_err());
        }
    }
}
