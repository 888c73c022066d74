//! Runs commands, and holds them to their limits.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use crate::disk::Disk;
use crate::pipes::{Pipes, Sink, read_chunk, unblocked};
use crate::wire::{Bytes, CHUNK, Ending, Launch, Reply, World};
use crate::world::Place;
use crate::{Outbox, files, processes, sys};

/// A pace, in bytes a second, that few programs can fill memory at. It sets how often to look.
const FILL_RATE: f64 = 8e9;
const SHORTEST_GAP: Duration = Duration::from_millis(10);
const LONGEST_GAP: Duration = Duration::from_millis(250);

pub struct Jobs<'a> {
    place: &'a Place,
    running: Vec<Job>,
    /// Outputs that background processes still hold. Closing them would kill the writers.
    abandoned: Vec<File>,
    disk: Disk<'a>,
    /// When to measure memory and disk next. Never, while no process lives.
    patrol: Option<Instant>,
}

struct Job {
    call: u64,
    pid: i32,
    deadline: Option<Instant>,
    stdin: Option<Sink>,
    /// Stdout and stderr: the pipe until it ends, and what came through it.
    outputs: [(Option<File>, Vec<u8>); 2],
    /// The handle of its stdout, if abn reads that as it comes.
    piped: Option<u64>,
    /// The limit that it was killed for.
    verdict: Option<Ending>,
}

impl Job {
    fn kill(&mut self, verdict: Ending) {
        if self.verdict.is_none() {
            self.verdict = Some(verdict);
            processes::kill_family(self.pid);
        }
    }

    /// Reads a chunk of each output, and says whether there may be more.
    fn collect(&mut self, limit: usize) -> bool {
        let mut more = false;
        for index in 0..2 {
            let room = limit.saturating_sub(self.outputs.iter().map(|(_, kept)| kept.len()).sum());
            let (pipe, kept) = &mut self.outputs[index];
            let Some(chunk) = pipe.as_ref().and_then(read_chunk) else {
                continue;
            };
            more |= !chunk.is_empty();
            if chunk.is_empty() {
                *pipe = None;
            } else if self.piped.is_some() {
                // A server may log for hours. Its last words are what explain a crash.
                kept.extend(chunk);
                kept.drain(..kept.len().saturating_sub(CHUNK));
            } else {
                kept.extend(&chunk[..chunk.len().min(room)]);
                if chunk.len() > room {
                    self.kill(Ending::TooMuchOutput);
                }
            }
        }
        more
    }
}

impl<'a> Jobs<'a> {
    pub fn new(place: &'a Place) -> Self {
        Self { place, running: vec![], abandoned: vec![], disk: Disk::new(place), patrol: None }
    }

    /// Answers at once only if the command cannot start.
    pub fn start(&mut self, call: u64, launch: Launch, pipes: &mut Pipes) -> Option<Reply> {
        let error = self.spawn(call, &launch, pipes).err()?;
        let code = if error.kind() == ErrorKind::NotFound { 127 } else { 126 };
        let message = format!("{}: {error}\n", launch.argv.first().map_or("", |name| name));
        Some(Reply::Ended(Ending::Exited(code), Bytes::default(), message.as_bytes().into()))
    }

    fn spawn(&mut self, call: u64, launch: &Launch, pipes: &mut Pipes) -> io::Result<()> {
        let Place { world, env, limits, .. } = self.place;
        let (program, arguments) = launch.argv.split_first().ok_or(ErrorKind::NotFound)?;
        let (stdin, stdout, stderr) = (io::pipe()?, io::pipe()?, io::pipe()?);
        let mut command = Command::new(program);
        command.args(arguments).current_dir(files::workdir(self.place)?);
        command.env_clear().envs(env.iter().chain(&launch.env).cloned());
        command.stdin(stdin.0).stdout(stdout.1).stderr(stderr.1);
        // The kernel counts by user and user namespace, so the count is only ours under bubblewrap.
        let processes = (*world == World::Bubblewrap).then_some(limits.processes + 1);
        sys::restrict(&mut command, limits.hard_disk(), processes);
        let now = Instant::now();
        let mut job = Job {
            call,
            pid: command.spawn()?.id() as i32,
            deadline: launch
                .millis
                .and_then(|millis| now.checked_add(Duration::from_millis(millis))),
            stdin: None,
            outputs: [(None, vec![]), (Some(unblocked(stderr.0)), vec![])],
            piped: launch.pipes.map(|(_, stdout)| stdout),
            verdict: None,
        };
        match launch.pipes {
            Some(handles) => pipes.add(handles, stdin.1, stdout.0),
            None => {
                job.stdin = Some(Sink::new(stdin.1, launch.stdin.clone()));
                job.outputs[0].0 = Some(unblocked(stdout.0));
            }
        }
        self.running.push(job);
        self.patrol.get_or_insert(now + gap(limits.memory));
        Ok(())
    }

    pub fn cancel(&mut self, call: u64) {
        if let Some(job) = self.running.iter().find(|job| job.call == call) {
            processes::kill_family(job.pid);
        }
    }

    pub fn waits_for(&self) -> impl Iterator<Item = (RawFd, i16)> {
        let outputs = self.running.iter().flat_map(|job| &job.outputs);
        let outputs = outputs.flat_map(|(pipe, _)| pipe).chain(&self.abandoned);
        let inputs = self.running.iter().flat_map(|job| &job.stdin);
        (outputs.map(|pipe| (pipe.as_raw_fd(), sys::READABLE)))
            .chain(inputs.map(|sink| (sink.file.as_raw_fd(), sys::WRITABLE)))
    }

    pub fn next_check(&self) -> Option<Instant> {
        let alive = self.running.iter().filter(|job| job.verdict.is_none());
        alive.flat_map(|job| job.deadline).chain(self.patrol).min()
    }

    pub fn advance(&mut self, pipes: &mut Pipes, outbox: &mut Outbox) {
        while let Some((pid, status)) = sys::reap() {
            if let Some(index) = self.running.iter().position(|job| job.pid == pid) {
                let job = self.running.swap_remove(index);
                job.piped.into_iter().for_each(|stdout| pipes.finish(stdout));
                outbox.push((job.call, self.conclude(job, status)));
            }
        }
        let now = Instant::now();
        for job in &mut self.running {
            job.stdin.take_if(|sink| sink.flush().is_some());
            job.collect(self.place.limits.output as usize);
            if job.deadline.is_some_and(|deadline| deadline <= now) {
                job.kill(Ending::OutOfTime);
            }
        }
        self.abandoned.retain(|pipe| read_chunk(pipe).is_none_or(|chunk| !chunk.is_empty()));
        if self.patrol.is_some_and(|due| due <= now) {
            self.check_disk();
            self.patrol = self.check_memory().map(|room| Instant::now() + gap(room));
        }
    }

    fn conclude(&mut self, mut job: Job, status: ExitStatus) -> Reply {
        // All that the command wrote is in the pipes by now, and a pipe holds at most 1 MB.
        for _ in 0..(1 << 20) / CHUNK {
            if !job.collect(self.place.limits.output as usize) {
                break;
            }
        }
        if self.check_disk() {
            job.verdict.get_or_insert(Ending::OutOfDisk);
        }
        let signalled = Ending::Signalled(status.signal().unwrap_or(0));
        let ending = job.verdict.unwrap_or(status.code().map_or(signalled, Ending::Exited));
        let [stdout, stderr] = job.outputs.map(|(pipe, kept)| {
            self.abandoned.extend(pipe);
            kept.into()
        });
        Reply::Ended(ending, stdout, stderr)
    }

    /// Nothing says which process wrote a file, so an overflow ends them all.
    fn check_disk(&mut self) -> bool {
        let overflows = self.disk.overflows();
        if overflows {
            processes::kill_all();
            self.running.iter_mut().for_each(|job| job.kill(Ending::OutOfDisk));
        }
        overflows
    }

    /// Kills the command of the largest process if the total is too much. Returns the room that
    /// was left, or `None` if no process lives.
    fn check_memory(&mut self) -> Option<u64> {
        let limit = self.place.limits.memory;
        let living = processes::living();
        let mut total: u64 = living.iter().map(|process| process.resident).sum();
        if total > limit {
            let shares: Vec<_> =
                living.iter().map(|process| (process.share(), process.family)).collect();
            total = shares.iter().map(|(share, _)| share).sum();
            if let Some(&(_, family)) = shares.iter().max().filter(|_| total > limit) {
                match self.running.iter_mut().find(|job| job.pid == family) {
                    Some(job) => job.kill(Ending::OutOfMemory),
                    None => processes::kill_family(family),
                }
            }
        }
        (!living.is_empty() || !self.running.is_empty()).then(|| limit.saturating_sub(total))
    }
}

fn gap(room: u64) -> Duration {
    Duration::from_secs_f64(room as f64 / FILL_RATE).clamp(SHORTEST_GAP, LONGEST_GAP)
}
