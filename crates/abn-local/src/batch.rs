//! Samples many replies to one prompt.
//!
//! Rows that have written the same tokens so far form a branch, which is computed once. Each row
//! still draws from its own seed, so the samples are independent.

use std::time::{Duration, Instant};

use abn_core::{Message, Reply, Stop, Usage};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rayon::prelude::*;

use crate::chat::Chat;
use crate::engine::{Job, Queue};
use crate::network::{Cache, Network};
use crate::sampling::{Odds, Sampling};
use crate::{Error, Files};

const MAX_ROWS: usize = 64;
/// Prompt tokens to a forward pass. It bounds the attention scores, and the delay in stopping.
const CHUNK: usize = 96;
/// For the keys and values of a batch's replies. One branch alone may take more.
const CACHE_BYTES: usize = 1 << 30;

pub struct Worker {
    chat: Chat,
    network: Network,
    sampling: Sampling,
    prompt: Prompt,
    pub cache_bytes: usize,
}

/// What has been read of the latest prompt.
#[derive(Default)]
struct Prompt {
    tokens: Vec<u32>,
    cache: Cache,
    logits: Vec<f32>,
    /// Includes what a reused prefix took, so that a reply's time does not depend on its turn.
    time: Duration,
}

impl Prompt {
    /// Drops all that `next` does not start with.
    fn rewind(&mut self, next: &[u32]) -> Result<(), Error> {
        if self.tokens != next || self.logits.is_empty() {
            // Only the last token's logits are kept, so at least one token must be read again.
            let kept =
                self.tokens.iter().zip(&next[..next.len() - 1]).take_while(|(a, b)| a == b).count();
            self.time = self.time.mul_f64(kept as f64 / self.tokens.len().max(1) as f64);
            self.tokens.truncate(kept);
            self.cache.truncate(kept)?;
            self.logits.clear();
        }
        Ok(())
    }

    fn read(&mut self, network: &Network, tokens: &[u32]) -> Result<(), Error> {
        let started = Instant::now();
        self.logits = network.read(&mut self.cache, tokens)?;
        self.tokens.extend(tokens);
        self.time += started.elapsed();
        Ok(())
    }
}

struct Row {
    job: Job,
    rng: Xoshiro256PlusPlus,
    tokens: Vec<u32>,
    branch: usize,
}

impl Row {
    fn new(job: Job) -> Self {
        let rng = Xoshiro256PlusPlus::seed_from_u64(job.request.seed);
        Self { job, rng, tokens: Vec::new(), branch: 0 }
    }
}

impl Worker {
    pub fn load(files: &Files, sampling: Sampling) -> Result<Self, Error> {
        let (chat, network) = rayon::join(|| Chat::read(&files.folder), || Network::load(files));
        Ok(Self {
            chat: chat?,
            network: network?,
            sampling,
            prompt: Prompt::default(),
            cache_bytes: CACHE_BYTES,
        })
    }

    /// Answers a batch of the waiting jobs that have these messages.
    pub fn run(&mut self, messages: &[Message], queue: &mut Queue) {
        let mut rows = Vec::from_iter(queue.take(messages, MAX_ROWS).into_iter().map(Row::new));
        let outcome =
            self.read(messages, &mut rows, queue).and_then(|()| self.write(&mut rows, queue));
        if let Err(error) = outcome {
            self.prompt = Prompt::default();
            rows.into_iter().for_each(|row| row.job.answer(Err(error.clone())));
        }
    }

    /// Reads the prompt, for as long as any row wants it. Late jobs join meanwhile.
    fn read(
        &mut self,
        messages: &[Message],
        rows: &mut Vec<Row>,
        queue: &mut Queue,
    ) -> Result<(), Error> {
        let tokens = self.chat.encode(messages)?;
        if tokens.len() >= self.network.config.max_position_embeddings {
            let reply = Reply {
                stop: Stop::Context,
                usage: Some(Usage::default()),
                time: Some(Duration::ZERO),
                ..Reply::default()
            };
            rows.drain(..).for_each(|row| row.job.answer(Ok(reply.clone())));
            return Ok(());
        }
        self.prompt.rewind(&tokens)?;
        let mut chunks = tokens[self.prompt.tokens.len()..].chunks(CHUNK);
        loop {
            rows.extend(queue.take(messages, MAX_ROWS - rows.len()).into_iter().map(Row::new));
            self.settle(rows, tokens.len(), self.prompt.time)?;
            match chunks.next() {
                Some(chunk) if !rows.is_empty() => self.prompt.read(&self.network, chunk)?,
                _ => return Ok(()),
            }
        }
    }

    /// Adds a token to every row until none is left.
    fn write(&self, rows: &mut Vec<Row>, queue: &mut Queue) -> Result<(), Error> {
        let started = Instant::now();
        let mut cache = Cache::default();
        let mut logits = vec![self.prompt.logits.clone()];
        while !rows.is_empty() {
            let odds = logits.par_iter().map(|logits| self.sampling.odds(logits));
            let odds: Vec<Odds> = odds.collect::<Result<_, _>>()?;
            for row in rows.iter_mut() {
                row.tokens.push(odds[row.branch].draw(&mut row.rng));
            }
            self.settle(rows, self.prompt.tokens.len(), self.prompt.time + started.elapsed())?;

            let (mut parents, mut tokens) = fork(rows);
            let room = (self.cache_bytes
                / (self.network.config.cache_bytes() * (cache.tokens() + 1)))
                .max(1);
            // Rows that no longer fit start again later, and their seeds lead them the same way.
            rows.extract_if(.., |row| row.branch >= room).for_each(|row| queue.put_back(row.job));
            parents.truncate(room);
            tokens.truncate(room);
            if !tokens.is_empty() {
                cache.select(&parents)?;
                logits = self.network.step(&self.prompt.cache, &mut cache, &tokens)?;
            }
        }
        Ok(())
    }

    /// Answers and removes the rows that have ended, and removes those that nobody waits for.
    fn settle(&self, rows: &mut Vec<Row>, input: usize, time: Duration) -> Result<(), Error> {
        rows.retain(|row| row.job.is_wanted());
        for index in (0..rows.len()).rev() {
            if let Some((stop, text)) = self.ending(&rows[index], input, time)? {
                let Row { job, tokens, .. } = rows.remove(index);
                job.answer(Ok(Reply {
                    text,
                    stop,
                    usage: Some(Usage::plain(input as u64, tokens.len() as u64)),
                    time: Some(time),
                    first_token: (!tokens.is_empty()).then_some(self.prompt.time),
                    ..Reply::default()
                }));
            }
        }
        Ok(())
    }

    /// Why the row has ended, if it has, and its text.
    fn ending(
        &self,
        row: &Row,
        input: usize,
        time: Duration,
    ) -> Result<Option<(Stop, String)>, Error> {
        let request = &row.job.request;
        let output = row.tokens.len();
        let ended_turn = row.tokens.last().is_some_and(|&token| self.chat.ends_turn(token));
        let text =
            || self.chat.decode(&request.messages, &row.tokens[..output - usize::from(ended_turn)]);
        let mut stopped = None;
        if !self.sampling.stop.is_empty() {
            let text = text()?;
            let first = self.sampling.stop.iter().filter_map(|stop| text.find(stop)).min();
            stopped = first.map(|at| text[..at].to_owned());
        }
        let stop = if request.time_limit.is_some_and(|limit| time > limit) {
            Stop::Time
        } else if ended_turn || stopped.is_some() {
            Stop::Finished
        } else if request.max_output_tokens.is_some_and(|most| output as u64 >= most) {
            Stop::Length
        } else if input + output >= self.network.config.max_position_embeddings {
            Stop::Context
        } else {
            return Ok(None);
        };
        Ok(Some((stop, stopped.map_or_else(text, Ok)?)))
    }
}

/// Moves each row to the branch of its newest token. Gives each new branch's parent and token.
fn fork(rows: &mut [Row]) -> (Vec<u32>, Vec<u32>) {
    let mut branches = Vec::new();
    for row in rows {
        let branch = (row.branch as u32, row.tokens[row.tokens.len() - 1]);
        row.branch = branches.iter().position(|&known| known == branch).unwrap_or_else(|| {
            branches.push(branch);
            branches.len() - 1
        });
    }
    branches.into_iter().unzip()
}
