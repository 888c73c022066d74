//! Keeps the bytes of a sampled call as they pass, within a fixed budget of memory.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io::Read;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use abn_core::{Protocol, Reply, mix};
use abn_models::wire::{self, Ending};
use abn_models::{Route, Work};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use hyper::body::Frame;
use hyper::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderMap};
use hyper::http::request::Parts;
use hyper::{Method, StatusCode};
use jiff::Timestamp;
use sse_stream::SseByteStream;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

const MEMORY: usize = 64 << 20;
/// What a call counts as besides its bytes. So at most 256 are held, or have a socket open.
const BYTES_A_CALL: u32 = 256 << 10;
const BUSY: &str = "too many copies were waiting";
const NO_REPLY: &str = "the primary gave no whole reply";

/// By reason, how many sampled calls were not copied.
pub type Skips = BTreeMap<&'static str, u64>;

pub struct Sampler {
    rate: f64,
    seed: u64,
    seen: AtomicU64,
    memory: Arc<Semaphore>,
    queue: mpsc::UnboundedSender<Capture>,
    skips: Mutex<Skips>,
}

/// Hands its capture over when the call ends, however it ends.
pub struct Tap {
    capture: Mutex<Option<Capture>>,
    sampler: Arc<Sampler>,
}

pub struct Capture {
    pub at: Timestamp,
    pub route: Route,
    pub path: String,
    pub headers: HeaderMap,
    pub request: Vec<u8>,
    pub reply: Vec<u8>,
    /// Until the last byte.
    pub time: Duration,
    start: Instant,
    /// Those of a success.
    reply_headers: Option<HeaderMap>,
    memory: OwnedSemaphorePermit,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

impl Sampler {
    pub fn new(rate: f64) -> (Arc<Self>, mpsc::UnboundedReceiver<Capture>) {
        // What is queued holds its share of the memory, which bounds the queue.
        let (queue, captures) = mpsc::unbounded_channel();
        let (seed, memory) = (Timestamp::now().as_nanosecond() as u64, Semaphore::new(MEMORY));
        let (seen, skips) = Default::default();
        (Arc::new(Self { rate, seed, seen, memory: memory.into(), queue, skips }), captures)
    }

    pub fn tap(self: &Arc<Self>, head: &Parts) -> Option<Arc<Tap>> {
        let route = Route::of(head.uri.path(), head.uri.query().unwrap_or_default())?;
        if head.method != Method::POST || !matches!(route.work, Work::Reply | Work::Stream) {
            return None;
        }
        let draw = mix(self.seed, self.seen.fetch_add(1, Relaxed)) >> 11;
        if draw as f64 >= self.rate * (1u64 << 53) as f64 {
            return None;
        }
        let capture = Capture {
            memory: self.take(BYTES_A_CALL)?,
            at: Timestamp::now(),
            route,
            path: head.uri.path().to_owned(),
            headers: head.headers.clone(),
            request: Vec::new(),
            reply: Vec::new(),
            time: Duration::ZERO,
            start: Instant::now(),
            reply_headers: None,
        };
        Some(Arc::new(Tap { capture: Some(capture).into(), sampler: self.clone() }))
    }

    fn take(&self, bytes: u32) -> Option<OwnedSemaphorePermit> {
        let share = self.memory.clone().try_acquire_many_owned(bytes);
        share.inspect_err(|_| self.skip(BUSY)).ok()
    }

    pub fn skip(&self, reason: &'static str) {
        *locked(&self.skips).entry(reason).or_default() += 1;
    }

    pub fn skips(&self) -> Skips {
        locked(&self.skips).clone()
    }

    /// Returns once no call is held.
    pub async fn idle(&self) {
        let _ = self.memory.acquire_many(MEMORY as u32).await;
    }
}

impl Tap {
    /// Adds `frame` to one `part` of the capture, and gives it back.
    pub fn note(
        tap: &Option<Arc<Self>>,
        frame: Frame<Bytes>,
        part: fn(&mut Capture) -> &mut Vec<u8>,
    ) -> Frame<Bytes> {
        if let (Some(tap), Some(bytes)) = (tap, frame.data_ref()) {
            let mut capture = locked(&tap.capture);
            *capture = capture.take().and_then(|mut capture| {
                capture.memory.merge(tap.sampler.take(bytes.len().try_into().ok()?)?);
                part(&mut capture).extend_from_slice(bytes);
                capture.time = capture.start.elapsed();
                Some(capture)
            });
        }
        frame
    }

    pub fn begin_reply(&self, status: StatusCode, headers: &HeaderMap) {
        if let Some(capture) = &mut *locked(&self.capture) {
            capture.reply_headers = status.is_success().then(|| headers.clone());
        }
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        if let Some(capture) = locked(&self.capture).take() {
            let _ = self.sampler.queue.send(capture);
        }
    }
}

impl Capture {
    /// What the primary said, or why there is nothing to compare with.
    pub async fn take_reply(&mut self) -> Result<Reply, &'static str> {
        let headers = self.reply_headers.take().ok_or(NO_REPLY)?;
        let header = |name| headers.get(name).map_or(&[][..], |value| value.as_bytes());
        let bytes = std::mem::take(&mut self.reply);
        let bytes = match header(CONTENT_ENCODING) {
            b"" | b"identity" => bytes,
            b"gzip" => unpack(flate2::read::MultiGzDecoder::new(&bytes[..])),
            b"zstd" => unpack(zstd::Decoder::new(&bytes[..]).map_err(|_| NO_REPLY)?),
            _ => return Err("the primary's reply was compressed, and not with gzip or zstd"),
        };
        let protocol = self.route.protocol;
        let ending = match header(CONTENT_TYPE).starts_with(b"text/event-stream") {
            true => read_stream(protocol, bytes).await,
            false => wire::read(protocol, &String::from_utf8_lossy(&bytes)).ok(),
        };
        let Some(Ending::Whole(reply)) = ending else { return Err(NO_REPLY) };
        Ok(reply)
    }
}

/// A caller may hang up after the last event and before the checksum, so an error is no matter.
fn unpack(packed: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    let _ = packed.take(MEMORY as u64).read_to_end(&mut bytes);
    bytes
}

async fn read_stream(protocol: Protocol, bytes: Vec<u8>) -> Option<Ending> {
    let whole = stream::iter([Ok::<_, Infallible>(Bytes::from(bytes))]);
    let (mut events, mut reader) = (pin!(SseByteStream::new(whole)), wire::stream(protocol));
    while let Some(Ok(event)) = events.next().await {
        if let Some(data) = event.data.filter(|data| !data.is_empty()) {
            reader.event(&data).ok()?;
        }
    }
    Some(reader.finish())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn head() -> Parts {
        hyper::Request::post("/v1/chat/completions").body(()).unwrap().into_parts().0
    }

    #[test]
    fn the_sample_has_its_rate() {
        let (mut sampler, mut captures) = Sampler::new(0.1);
        Arc::get_mut(&mut sampler).unwrap().seed = 1;
        let is_taken = |_: &u32| {
            drop(sampler.tap(&head()));
            captures.try_recv().is_ok()
        };
        assert!((900..1100).contains(&(0..10_000).filter(is_taken).count()));
    }

    #[test]
    fn what_is_held_is_bounded_in_calls_and_in_bytes() {
        let (sampler, captures) = Sampler::new(1.0);
        (0..1000).for_each(|_| drop(sampler.tap(&head())));
        assert_eq!((captures.len(), sampler.skips()[BUSY]), (256, 744));

        let (sampler, captures) = Sampler::new(1.0);
        let (tap, piece) = (sampler.tap(&head()), Bytes::from(vec![0; 1 << 20]));
        for _ in 0..70 {
            let frame = Tap::note(&tap, Frame::data(piece.clone()), |it| &mut it.reply);
            assert_eq!(frame.data_ref().map(Bytes::len), Some(piece.len()));
        }
        drop(tap);
        assert_eq!((captures.len(), sampler.memory.available_permits()), (0, MEMORY));
    }
}
