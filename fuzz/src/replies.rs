//! Lines that every protocol reads as the events of a stream, as a whole reply and as an outside
//! agent's request.

use abn_core::{Protocol, Reply};
use abn_models::wire::{self, Ending};
use abn_models::{Relay, Route, Work};

pub fn check(input: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(input) else { return false };
    let mut is_valid = false;
    for protocol in [Protocol::Chat, Protocol::Responses, Protocol::Anthropic, Protocol::Gemini] {
        let mut stream = wire::stream(protocol);
        text.lines().for_each(|data| _ = stream.event(data));
        is_valid |= is_whole(stream.finish());
        is_valid |= wire::read(protocol, text).is_ok_and(is_whole);
        let route = Route { protocol, work: Work::Reply };
        if let Ok(relay) = Relay::new(route, &Default::default(), input) {
            let _ = (relay.cap(), relay.input_estimate());
            is_valid = true;
        }
    }
    is_valid
}

fn is_whole(ending: Ending) -> bool {
    let Ok(reply) = ending.outcome(Some(100)) else { return false };
    if let Some(usage) = reply.usage {
        assert!(usage.cached_input + usage.cache_write + usage.cache_write_long <= usage.input);
        assert!(usage.reasoning <= usage.output);
    }
    // A reply that was paid for must come back from the store.
    let stored: Reply = serde_json::from_str(&serde_json::to_string(&reply).unwrap()).unwrap();
    assert_eq!((stored.text, stored.usage), (reply.text, reply.usage));
    true
}
