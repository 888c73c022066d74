//! An agent sends its whole history with each call. The transcript keeps only what is new.

use std::collections::{HashMap, VecDeque};

use abn_core::Piece;

/// So many conversations can take turns without being kept twice.
const RECENT: usize = 16;
const RECENT_BYTES: usize = 64 << 20;
/// Shorter runs are cheaper to repeat than to refer to.
const SHORTEST: usize = 48;

#[derive(Default)]
pub struct Requests {
    count: usize,
    recent: VecDeque<Earlier>,
}

struct Earlier {
    number: usize,
    text: String,
    /// Where the bytes that start each line first stand.
    starts: HashMap<[u8; SHORTEST], usize>,
}

impl Requests {
    /// For a transcript that has `count` requests already.
    pub fn after(count: usize) -> Self {
        Self { count, ..Self::default() }
    }

    /// `text` is compact JSON.
    pub fn add(&mut self, text: String) -> Vec<Piece> {
        let (mut pieces, mut at) = (Vec::new(), 0);
        while at < text.len() {
            let rest = &text[at..];
            let runs = self.recent.iter().filter_map(|earlier| earlier.run(rest));
            if let Some((request, start, end)) = runs.max_by_key(|(_, start, end)| end - start) {
                pieces.push(Piece::Old(request, start, end));
                at += end - start;
                continue;
            }
            let line = lines(rest).next().unwrap_or(rest);
            match pieces.last_mut() {
                Some(Piece::New(new)) => *new += line,
                _ => pieces.push(Piece::New(line.to_owned())),
            }
            at += line.len();
        }
        self.remember(text);
        pieces
    }

    fn remember(&mut self, text: String) {
        let (mut starts, mut at) = (HashMap::new(), 0);
        for line in lines(&text) {
            if let Some(start) = text.as_bytes()[at..].first_chunk() {
                starts.entry(*start).or_insert(at);
            }
            at += line.len();
        }
        let mut bytes = text.len();
        let fitting = self.recent.iter().take(RECENT - 1).take_while(|earlier| {
            bytes += earlier.text.len();
            bytes <= RECENT_BYTES
        });
        self.recent.truncate(fitting.count());
        self.recent.push_front(Earlier { number: self.count, text, starts });
        self.count += 1;
    }
}

impl Earlier {
    /// Its number and its bytes that `rest` starts with.
    fn run(&self, rest: &str) -> Option<(usize, usize, usize)> {
        let start = *self.starts.get(rest.as_bytes().first_chunk()?)?;
        let same = self.text[start..].bytes().zip(rest.bytes()).take_while(|(a, b)| a == b);
        Some((self.number, start, start + rest.floor_char_boundary(same.count())))
    }
}

/// Breaks after each object, and at each escape, such as a line break inside a string.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(['}', '\\'])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    /// Checks that each text can be rebuilt, and returns the bytes that are stored.
    fn stored(texts: &[String]) -> usize {
        let mut requests = Requests::default();
        let size = |text: &String| {
            let pieces = requests.add(text.clone());
            let rebuilt = pieces.iter().map(|piece| match piece {
                Piece::New(new) => new.as_str(),
                Piece::Old(request, start, end) => &texts[*request][*start..*end],
            });
            assert_eq!(&rebuilt.collect::<String>(), text);
            json!(pieces).to_string().len()
        };
        texts.iter().map(size).sum()
    }

    #[test]
    fn twice_the_turns_take_about_twice_the_room() {
        let said = |turn: usize| format!("Step {turn}: {}\nthe same line\n", "é".repeat(99));
        let shapes: [&dyn Fn(usize) -> serde_json::Value; 3] = [
            &|n| json!({"messages": Vec::from_iter((0..n).map(|i| json!({"content": said(i)})))}),
            &|n| json!({"clock": n, "input": String::from_iter((0..n).map(said))}),
            &|n| json!(Vec::from_iter((n % 3..n).step_by(3).map(|i| json!({"content": said(i)})))),
        ];
        for shape in shapes {
            let size = |turns| stored(&Vec::from_iter((0..turns).map(|n| shape(n).to_string())));
            assert!(size(120) < size(60) * 22 / 10);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_requests_can_be_rebuilt(texts in prop::collection::vec("(a{30}|é|è|\\}|\\\\){0,30}", 1..20)) {
            stored(&texts);
        }
    }
}
