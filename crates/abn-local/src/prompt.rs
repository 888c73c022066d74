//! Prompts that have been read, which later ones that start alike go on from.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::Error;
use crate::network::{Cache, Network};

const MAX_RECENT: usize = 32;

/// What has been read of a prompt. Copies share their keys and values.
#[derive(Clone, Default)]
pub struct Prompt {
    pub tokens: Vec<u32>,
    pub cache: Cache,
    pub logits: Vec<f32>,
    /// Includes what a reused prefix took, so that a reply's time does not depend on its turn.
    pub time: Duration,
}

impl Prompt {
    pub fn read(&mut self, network: &Network, tokens: &[u32]) -> Result<(), Error> {
        let started = Instant::now();
        self.logits = network.read(&mut self.cache, tokens)?;
        self.tokens.extend(tokens);
        self.time += started.elapsed();
        Ok(())
    }

    fn shared_with(&self, other: &[u32]) -> usize {
        self.tokens.iter().zip(other).take_while(|(a, b)| a == b).count()
    }
}

/// From the oldest to the latest.
#[derive(Default)]
pub struct Recent(VecDeque<Prompt>);

impl Recent {
    /// The longest start of `next` that has been read.
    pub fn start_of(&self, next: &[u32]) -> Result<Prompt, Error> {
        let nearest = self.0.iter().max_by_key(|prompt| prompt.shared_with(next));
        let mut prompt = nearest.cloned().unwrap_or_default();
        if prompt.tokens != next || prompt.logits.is_empty() {
            // Only the last token's logits are kept, so at least one token must be read again.
            let kept = prompt.shared_with(&next[..next.len() - 1]);
            prompt.time = prompt.time.mul_f64(kept as f64 / prompt.tokens.len().max(1) as f64);
            prompt.tokens.truncate(kept);
            prompt.cache.truncate(kept)?;
            prompt.logits.clear();
        }
        Ok(prompt)
    }

    /// Forgets older prompts until they have no more than `most_tokens` in all.
    pub fn add(&mut self, prompt: Prompt, most_tokens: usize) {
        self.0.retain(|old| !prompt.tokens.starts_with(&old.tokens));
        while self.0.len() >= MAX_RECENT
            || self.0.iter().map(|old| old.tokens.len()).sum::<usize>() > most_tokens
        {
            self.0.pop_front();
        }
        self.0.push_back(prompt);
    }
}
