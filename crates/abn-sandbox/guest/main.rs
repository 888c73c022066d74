//! The first process of every sandbox. It runs commands and moves files for abn, which speaks to it
//! over stdin and stdout, and it takes everything down with it when stdin closes.
//!
//! It has one thread, so it keeps working when commands have used up the limit on processes.

mod disk;
mod files;
mod jobs;
mod pipes;
mod processes;
mod snapshot;
mod sys;
mod wire;
mod world;

use std::fs::{self, File};
use std::io::{self, PipeReader, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::time::Instant;

use crate::jobs::Jobs;
use crate::pipes::Pipes;
use crate::snapshot::Snapshots;
use crate::wire::{Ask, Reply, Wire};
use crate::world::Place;

/// Replies that are ready, by call number.
type Outbox = Vec<(u64, Reply)>;

fn main() -> io::Result<()> {
    let open: Vec<_> = fs::read_dir("/proc/self/fd")?
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .collect();
    open.into_iter().filter(|&fd| fd > 2).for_each(sys::close_inherited);

    // Unbuffered, so that `poll` knows of every waiting byte.
    let mut input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let bell = sys::watch_children()?;
    let Some((call, Ask::Setup(setup))) = receive(&mut input) else {
        return Ok(());
    };
    let place = Place::enter(setup)?;
    let filled = fs::read_dir(&place.workdir)?.next().is_some();
    let ready = Reply::Ready(place.workdir.to_string_lossy().into(), filled);
    serve(&place, input, output, bell, vec![(call, ready)]);
    Ok(())
}

/// Returns when abn has gone.
fn serve(
    place: &Place,
    mut input: File,
    mut output: File,
    mut bell: PipeReader,
    mut outbox: Outbox,
) {
    let mut jobs = Jobs::new(place);
    let mut pipes = Pipes::default();
    let mut snapshots = Snapshots::default();
    loop {
        for (call, reply) in outbox.drain(..) {
            if output.write_all(&wire::frame(call, &reply)).is_err() {
                return;
            }
        }
        let mut wanted =
            vec![(input.as_raw_fd(), sys::READABLE), (bell.as_raw_fd(), sys::READABLE)];
        wanted.extend(jobs.waits_for().chain(pipes.waits_for()));
        let wait = jobs.next_check().map(|at| at.saturating_duration_since(Instant::now()));
        if sys::poll(&wanted, wait) {
            let Some((call, ask)) = receive(&mut input) else {
                return;
            };
            let done = |()| Reply::Done;
            let reply = match ask {
                Ask::Setup(_) => return,
                Ask::Run(launch) => jobs.start(call, launch, &mut pipes).map(Ok),
                Ask::StopProcesses => {
                    processes::kill_all();
                    Some(Ok(Reply::Done))
                }
                Ask::Put(folder, empty, nodes) => {
                    Some(files::put(place, &folder, empty, &nodes).map(done))
                }
                Ask::Read(path) => Some(files::read(place, &path).map(Reply::Data)),
                Ask::Write(path, bytes) => Some(files::write(place, &path, &bytes).map(done)),
                Ask::Remove(path) => Some(files::remove(place, &path).map(done)),
                Ask::Snapshot(since) => Some(snapshots.take(place, since).map(Reply::Changes)),
                Ask::Listen(handle) => Some(pipes.listen(handle).map(Reply::Port)),
                Ask::Accept(listener, halves) => pipes.accept(call, listener, halves).map(Ok),
                Ask::Pull(handle) => pipes.pull(call, handle).map(Ok),
                Ask::Push(handle, bytes) => pipes.push(call, handle, bytes).map(Ok),
                Ask::Close(handle) => {
                    jobs.cancel(handle);
                    pipes.close(handle);
                    None
                }
            };
            outbox.extend(reply.map(|reply| (call, reply.unwrap_or_else(Reply::Refused))));
        }
        let _ = bell.read(&mut [0; 256]);
        jobs.advance(&mut pipes, &mut outbox);
        pipes.advance(&mut outbox);
    }
}

fn receive(input: &mut File) -> Option<(u64, Ask)> {
    let mut length = [0; 8];
    input.read_exact(&mut length).ok()?;
    let mut frame = vec![0; u64::from_be_bytes(length) as usize];
    input.read_exact(&mut frame).ok()?;
    Wire::take(&mut &frame[..])
}
