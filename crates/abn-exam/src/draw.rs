//! Seeded draws that use integers only, and so are the same on every platform.

use std::collections::HashSet;

/// SplitMix64. Each task has streams of its own, seeded through a one-way hash, so working one out
/// from a task tells nothing of the set's seed or of other tasks.
pub struct Rng(pub u64);

impl Rng {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let x = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        x ^ (x >> 31)
    }

    pub fn below(&mut self, count: usize) -> usize {
        (self.next() % count as u64) as usize
    }

    /// Both ends are possible.
    pub fn int(&mut self, low: i64, high: i64) -> i64 {
        low + (self.next() % (high - low + 1) as u64) as i64
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    /// Two different places among `count`.
    pub fn pair(&mut self, count: usize) -> (usize, usize) {
        let first = self.below(count);
        (first, (first + 1 + self.below(count - 1)) % count)
    }

    pub fn shuffled<T>(&mut self, mut items: Vec<T>) -> Vec<T> {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
        items
    }

    /// A made-up word of three syllables.
    pub fn word(&mut self) -> String {
        let letters = [&b"bdklmrstvz"[..], b"aiou"];
        (0..6).map(|at| char::from(self.pick(letters[at % 2]))).collect()
    }

    /// Different made-up words.
    pub fn words(&mut self, count: usize) -> Vec<String> {
        let mut seen = HashSet::new();
        let words = std::iter::repeat_with(|| self.word());
        words.filter(|word| seen.insert(word.clone())).take(count).collect()
    }
}

/// All that one task is made from.
pub struct Draw {
    /// Chooses the kinds of step and their order. A task's variants share it.
    pub shape: Rng,
    /// Chooses names and numbers.
    pub values: Rng,
    pub level: usize,
    /// Whether to pose the task in the family's other form.
    pub held_out: bool,
}

impl Draw {
    /// The number of steps, which doubles with each level.
    pub fn size(&self) -> usize {
        1 << (self.level - 1)
    }

    /// One of `count` kinds of step, of which each level allows one more, from the simplest.
    pub fn kind(&mut self, count: usize) -> usize {
        self.shape.below(count.min(self.level))
    }
}
