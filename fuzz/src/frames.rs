//! A message between abn and a sandbox's guest.

#[allow(dead_code)]
#[path = "../../crates/abn-sandbox/guest/wire.rs"]
mod wire;

use wire::{Ask, Reply, Wire};

pub fn check(input: &[u8]) -> bool {
    round_trips::<Ask>(input) | round_trips::<Reply>(input)
}

fn round_trips<T: Wire>(mut input: &[u8]) -> bool {
    let Some(message) = T::take(&mut input) else { return false };
    let frame = wire::frame(7, &message);
    let mut rest = &frame[..];
    assert_eq!(u64::take(&mut rest), Some(frame.len() as u64 - 8));
    let (call, again) = <(u64, T)>::take(&mut rest).unwrap();
    assert!(rest.is_empty());
    assert_eq!(wire::frame(call, &again), frame);
    true
}
