use std::fmt;
use std::io::Cursor;
use std::mem;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use abn_core::{ByteSize, FileContent, FileEntry, Files};
use tokio::io::{AsyncReadExt, duplex};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;

use crate::link::{Link, unexpected};
use crate::wire::{Ask, CHUNK, Changes, ENTRY_COST, Node, Reply, Setup};
use crate::{Command, Error, Output, Process, Refusal, Running, relay};

/// One attempt's world. Dropping it ends every process in it and discards its files.
///
/// Relative paths start at the working folder.
pub struct Sandbox {
    link: Arc<Link>,
    driver: JoinHandle<()>,
    workdir: String,
    /// The last snapshot, and the guest's number for it.
    last: Mutex<(Files, u64)>,
}

impl Sandbox {
    pub(crate) async fn open(
        launcher: tokio::process::Command,
        setup: &Setup,
        files: &Files,
    ) -> Result<Self, Error> {
        // A snapshot's reply may also name all that the last one held.
        let largest =
            (2 * setup.limits.snapshot).max(setup.limits.output) + ENTRY_COST + 16 * CHUNK as u64;
        let (link, driver) = Link::open(launcher, largest)?;
        let mut sandbox = Self { link, driver, workdir: String::new(), last: Mutex::default() };
        let ready = sandbox.link.call(&Ask::Setup(setup.clone()));
        let Reply::Ready(workdir, filled) = ready.reply().await? else {
            return Err(unexpected());
        };
        sandbox.workdir = workdir;
        if !files.is_empty() || files.replaces {
            let put = sandbox.tell(Ask::Put(".".into(), files.replaces, nodes(files))).await?;
            put.map_err(|why| {
                Error::Broken(format!("its first files could not be written: {why}"))
            })?;
        }
        let first = &mut sandbox.last.get_mut().0;
        *first = files.clone();
        first.replaces = filled;
        Ok(sandbox)
    }

    /// The working folder, as commands see it.
    pub fn workdir(&self) -> &str {
        &self.workdir
    }

    /// Returns when the command's first process ends; what it left in the background goes on.
    /// Dropping the future kills the command.
    pub async fn run(&self, command: Command) -> Result<Output, Error> {
        Running(self.link.call(&Ask::Run(command.launch(None)))).wait().await
    }

    /// Starts a command to talk to. Its `stdin` is sent first, and the output limit does not apply.
    pub fn spawn(&self, mut command: Command) -> Process {
        let first = Cursor::new(mem::take(&mut command.stdin));
        let (sink, source) = (self.link.handle(), self.link.handle());
        let launch = command.launch(Some((sink.number, source.number)));
        let running = Running(self.link.call(&Ask::Run(launch)));
        let ((stdin, typed), (stdout, printed)) = (duplex(CHUNK), duplex(CHUNK));
        self.link.attend(relay::inward(first.chain(typed), sink));
        self.link.attend(relay::outward(source, printed));
        Process { stdin, stdout, running }
    }

    /// Kills every process, and returns when they are gone. The files stay.
    ///
    /// The next snapshot reads them all again, so it also has changes made through memory maps.
    pub async fn stop_processes(&self) -> Result<(), Error> {
        self.last.lock().await.1 = 0;
        self.tell(Ask::StopProcesses).await?.map_err(|_| unexpected())
    }

    /// Adds files to a folder, replacing whatever stands in their way, symlinks included.
    pub async fn put(&self, folder: &str, files: &Files) -> Result<Result<(), Refusal>, Error> {
        self.tell(Ask::Put(folder.into(), false, nodes(files))).await
    }

    pub async fn read(&self, path: &str) -> Result<Result<Vec<u8>, Refusal>, Error> {
        match self.link.call(&Ask::Read(path.into())).reply().await? {
            Reply::Data(bytes) => Ok(Ok(bytes.to_vec())),
            other => refusal(other),
        }
    }

    /// Makes the folders above the file, and keeps its mode if it exists.
    pub async fn write(&self, path: &str, bytes: &[u8]) -> Result<Result<(), Refusal>, Error> {
        self.tell(Ask::Write(path.into(), bytes.into())).await
    }

    /// Removes a file, a symlink or a whole folder. It need not exist.
    pub async fn remove(&self, path: &str) -> Result<Result<(), Refusal>, Error> {
        self.tell(Ask::Remove(path.into())).await
    }

    /// The working folder as it is now. Only what changed since the last snapshot is read.
    pub async fn snapshot(&self) -> Result<Result<Files, Refusal>, Error> {
        let mut last = self.last.lock().await;
        let changes = match self.link.call(&Ask::Snapshot(last.1)).reply().await? {
            Reply::Changes(changes) => changes,
            other => return refusal(other),
        };
        let size = |(_, node): &(String, Node)| match node {
            Node::File(bytes, _) => bytes.len() as u64 + ENTRY_COST,
            _ => ENTRY_COST,
        };
        let (before, number) = (last.0.clone(), changes.number);
        // Hashing much would hold up every other attempt.
        let files = if changes.changed.iter().map(size).sum::<u64>() < 1 << 20 {
            apply(&before, changes)
        } else {
            let work = tokio::task::spawn_blocking(move || apply(&before, changes));
            work.await.map_err(|error| Error::Broken(error.to_string()))?
        }?;
        *last = (files.clone(), number);
        Ok(Ok(files))
    }

    /// Makes one host service reachable from inside, at the loopback address that this returns.
    pub async fn forward(&self, service: SocketAddr) -> Result<SocketAddr, Error> {
        let listener = self.link.handle();
        match self.link.call(&Ask::Listen(listener.number)).reply().await? {
            Reply::Port(port) => {
                self.link.attend(relay::forward(listener, service));
                Ok((Ipv4Addr::LOCALHOST, port as u16).into())
            }
            Reply::Refused(why) => Err(Error::Broken(why.to_string())),
            _ => Err(unexpected()),
        }
    }

    /// As dropping it, but waits until nothing is left.
    pub async fn close(mut self) {
        self.link.hang_up();
        let _ = (&mut self.driver).await;
    }

    async fn tell(&self, ask: Ask) -> Result<Result<(), Refusal>, Error> {
        match self.link.call(&ask).reply().await? {
            Reply::Done => Ok(Ok(())),
            other => refusal(other),
        }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.link.hang_up();
    }
}

fn refusal<T>(reply: Reply) -> Result<Result<T, Refusal>, Error> {
    match reply {
        Reply::Refused(why) => Ok(Err(why)),
        _ => Err(unexpected()),
    }
}

fn nodes(files: &Files) -> Vec<(String, Node)> {
    let node = |entry: &FileEntry| match entry {
        FileEntry::File { content, executable } => Node::File(content.bytes().clone(), *executable),
        FileEntry::Folder => Node::Folder,
        FileEntry::Symlink(target) => Node::Symlink(target.clone()),
    };
    files.iter().map(|(path, entry)| (path.to_owned(), node(entry))).collect()
}

fn apply(before: &Files, changes: Changes) -> Result<Files, Error> {
    let mut files = if changes.since == 0 { Files::default() } else { before.clone() };
    files.replaces = before.replaces;
    changes.removed.iter().for_each(|path| files.remove(path));
    for (path, node) in changes.changed {
        let entry = match node {
            Node::Folder => FileEntry::Folder,
            Node::Symlink(target) => FileEntry::Symlink(target),
            Node::File(bytes, executable) => {
                // Attempts that start from the same files go on sharing their memory.
                let content = match before.get(&path) {
                    Some(FileEntry::File { content, .. }) if *content.bytes() == bytes => {
                        content.clone()
                    }
                    _ => FileContent::new(bytes),
                };
                FileEntry::File { content, executable }
            }
        };
        files.insert(&path, entry).map_err(|error| Error::Broken(error.to_string()))?;
    }
    Ok(files)
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotFound(path) => write!(f, "{path}: no such file"),
            Self::TooLarge(path, limit) => {
                write!(
                    f,
                    "{path}: larger than the sandbox's `snapshot` limit of {}",
                    ByteSize(*limit)
                )
            }
            Self::Other(path, cause) => write!(f, "{path}: {cause}"),
        }
    }
}

impl std::error::Error for Refusal {}
