//! Samples many replies to a few prompts, so that each pass over the weights serves them all.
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
use crate::network::{Cache, Network, Strand};
use crate::prompt::{Prompt, Recent};
use crate::sampling::{Odds, Sampling};
use crate::{Error, Files};

const MAX_ROWS: usize = 64;
/// With more, each reply takes longer and little is saved.
const MAX_PROMPTS: usize = 8;
/// Prompt tokens to a forward pass. It bounds the attention scores, and the delay in stopping.
const CHUNK: usize = 96;
/// For the keys and values of a batch's replies. One branch alone may take more.
const CACHE_BYTES: usize = 1 << 30;
/// For those of a batch's prompts, and again of recent ones. One prompt may come on top.
const PROMPT_BYTES: usize = 1 << 28;

pub struct Worker {
    chat: Chat,
    network: Network,
    sampling: Sampling,
    recent: Recent,
    pub cache_bytes: usize,
}

/// The rows of one prompt.
struct Group {
    prompt: Prompt,
    rows: Vec<Row>,
    /// Of each branch.
    cache: Cache,
    logits: Vec<Vec<f32>>,
    /// The token that each branch has yet to read.
    newest: Vec<u32>,
}

impl Group {
    fn new(prompt: Prompt, rows: Vec<Row>) -> Self {
        let logits = vec![prompt.logits.clone()];
        Self { prompt, rows, cache: Cache::default(), logits, newest: Vec::new() }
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
            recent: Recent::default(),
            cache_bytes: CACHE_BYTES,
        })
    }

    /// Answers a batch of the waiting jobs, starting with those that have these messages.
    pub fn run(&mut self, messages: Vec<Message>, queue: &mut Queue) {
        let most_tokens = PROMPT_BYTES / self.network.config.cache_bytes();
        let (mut groups, mut next) = (Vec::new(), Some(messages));
        let (mut room, mut tokens) = (MAX_ROWS, 0);
        for _ in 0..MAX_PROMPTS {
            let Some(messages) = next else { break };
            let mut rows = Vec::from_iter(queue.take(&messages, room).into_iter().map(Row::new));
            match self.read(&messages, &mut rows, room, queue) {
                Ok(prompt) => {
                    (room, tokens) = (room - rows.len(), tokens + prompt.tokens.len());
                    self.recent.add(prompt.clone(), most_tokens);
                    groups.push(Group::new(prompt, rows));
                }
                Err(error) => fail(rows, &error),
            }
            next = queue.waiting_prompt().filter(|_| room > 0 && tokens < most_tokens);
        }
        if let Err(error) = self.write(&mut groups, queue) {
            groups.into_iter().for_each(|group| fail(group.rows, &error));
        }
    }

    /// Reads the prompt, for as long as any row wants it. Late jobs join meanwhile, up to `room`.
    fn read(
        &self,
        messages: &[Message],
        rows: &mut Vec<Row>,
        room: usize,
        queue: &mut Queue,
    ) -> Result<Prompt, Error> {
        let tokens = self.chat.encode(messages)?;
        if tokens.len() >= self.network.config.max_position_embeddings {
            let reply = Reply {
                stop: Stop::Context,
                usage: Some(Usage::default()),
                time: Some(Duration::ZERO),
                ..Reply::default()
            };
            rows.drain(..).for_each(|row| row.job.answer(Ok(reply.clone())));
            return Ok(Prompt::default());
        }
        let mut prompt = self.recent.start_of(&tokens)?;
        let mut chunks = tokens[prompt.tokens.len()..].chunks(CHUNK);
        loop {
            rows.extend(queue.take(messages, room - rows.len()).into_iter().map(Row::new));
            self.settle(rows, tokens.len(), prompt.time, Duration::ZERO)?;
            match chunks.next() {
                Some(chunk) if !rows.is_empty() => prompt.read(&self.network, chunk)?,
                _ => return Ok(prompt),
            }
        }
    }

    /// Adds a token to every row until none is left.
    fn write(&self, groups: &mut Vec<Group>, queue: &mut Queue) -> Result<(), Error> {
        let (started, mut written) = (Instant::now(), 0);
        groups.retain(|group| !group.rows.is_empty());
        loop {
            written += 1;
            let mut room =
                (self.cache_bytes / (self.network.config.cache_bytes() * written)).max(1);
            for Group { prompt, rows, cache, logits, newest } in groups.iter_mut() {
                let odds = logits.par_iter().map(|logits| self.sampling.odds(logits));
                let odds: Vec<Odds> = odds.collect::<Result<_, _>>()?;
                for row in rows.iter_mut() {
                    row.tokens.push(odds[row.branch].draw(&mut row.rng));
                }
                self.settle(rows, prompt.tokens.len(), prompt.time, started.elapsed())?;

                let mut parents;
                (parents, *newest) = fork(rows);
                // Rows that no longer fit start again later, and their seeds lead them the same way.
                rows.extract_if(.., |row| row.branch >= room)
                    .for_each(|row| queue.put_back(row.job));
                parents.truncate(room);
                newest.truncate(room);
                room -= parents.len();
                if !parents.is_empty() {
                    cache.select(&parents)?;
                }
            }
            groups.retain(|group| !group.rows.is_empty());
            if groups.is_empty() {
                return Ok(());
            }
            let strands = groups.iter_mut().map(|group| Strand {
                shared: &group.prompt.cache,
                own: &mut group.cache,
                tokens: &group.newest,
            });
            let mut logits = self.network.step(strands.collect())?.into_iter();
            for group in groups.iter_mut() {
                group.logits = logits.by_ref().take(group.newest.len()).collect();
            }
        }
    }

    /// Answers and removes the rows that have ended, and removes those that nobody waits for.
    fn settle(
        &self,
        rows: &mut Vec<Row>,
        input: usize,
        reading: Duration,
        writing: Duration,
    ) -> Result<(), Error> {
        let time = reading + writing;
        rows.retain(|row| row.job.is_wanted());
        for index in (0..rows.len()).rev() {
            if let Some((stop, text)) = self.ending(&rows[index], input, time)? {
                let Row { job, tokens, .. } = rows.remove(index);
                job.answer(Ok(Reply {
                    text,
                    stop,
                    usage: Some(Usage::plain(input as u64, tokens.len() as u64)),
                    time: Some(time),
                    first_token: (!tokens.is_empty()).then_some(reading),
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

fn fail(rows: Vec<Row>, error: &Error) {
    rows.into_iter().for_each(|row| row.job.answer(Err(error.clone())));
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
