//! What abn and the guest say to each other. Both compile this file, so it uses `std` alone.
//!
//! A frame is a length, a call number and a message. Each [`Ask`] gets at most one [`Reply`], under
//! its number. Pipes move one chunk for each call, so a slow reader holds back only its own writer.

use std::sync::Arc;

pub type Bytes = Arc<[u8]>;

/// The most that one [`Ask::Pull`] or [`Ask::Push`] moves.
pub const CHUNK: usize = 64 << 10;

/// What an entry adds to the size of a snapshot, besides its path and contents.
pub const ENTRY_COST: u64 = 256;

pub trait Wire: Sized {
    fn put(&self, out: &mut Vec<u8>);
    fn take(input: &mut &[u8]) -> Option<Self>;
}

pub fn frame(call: u64, message: &impl Wire) -> Vec<u8> {
    let mut out = vec![0; 8];
    call.put(&mut out);
    message.put(&mut out);
    let length = out.len() as u64 - 8;
    out[..8].copy_from_slice(&length.to_be_bytes());
    out
}

/// Declares an enum that travels as the name of its variant and then its fields.
macro_rules! message {
    ($(#[$meta:meta])* $name:ident {
        $($(#[$doc:meta])* $variant:ident $(($($field:ident: $type:ty),*))?,)*
    }) => {
        $(#[$meta])*
        pub enum $name {
            $($(#[$doc])* $variant $(($($type),*))?,)*
        }

        impl Wire for $name {
            fn put(&self, out: &mut Vec<u8>) {
                match self {
                    $(Self::$variant $(($($field),*))? => {
                        put_slice(stringify!($variant).as_bytes(), out);
                        $($($field.put(out);)*)?
                    })*
                }
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                match str::from_utf8(take_slice(input)?).ok()? {
                    $(stringify!($variant) => Some(Self::$variant $(($(<$type>::take(input)?),*))?),)*
                    _ => None,
                }
            }
        }
    };
}

macro_rules! record {
    ($name:ident { $($(#[$doc:meta])* $field:ident: $type:ty),* $(,)? }) => {
        #[derive(Clone, Debug)]
        pub struct $name {
            $($(#[$doc])* pub $field: $type,)*
        }

        impl Wire for $name {
            fn put(&self, out: &mut Vec<u8>) {
                $(self.$field.put(out);)*
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: Wire::take(input)?,)* })
            }
        }
    };
}

record!(Setup {
    world: World,
    /// On the host, the folder to make the sandbox's own in.
    workdir: String,
    env: Vec<(String, String)>,
    limits: Limits,
});

record!(Limits { memory: u64, processes: u64, disk: u64, output: u64, snapshot: u64 });

impl Limits {
    /// Where the kernel stops writes: just past the limit, so that the guest sees it crossed.
    pub fn hard_disk(&self) -> u64 {
        self.disk + (1 << 20)
    }
}

record!(Launch {
    argv: Vec<String>,
    env: Vec<(String, String)>,
    stdin: Bytes,
    millis: Option<u64>,
    /// Handles for its stdin and stdout, where they are to stay open.
    pipes: Option<(u64, u64)>,
});

message! {
    #[derive(Clone, Copy, Debug, PartialEq)]
    World {
        Bubblewrap,
        Container,
        Host,
    }
}

message! {
    Ask {
        Setup(setup: Setup),
        /// Answered when the command ends. The call's number is the command's handle.
        Run(launch: Launch),
        StopProcesses,
        /// A folder, whether to empty it first, and what to put in it.
        Put(folder: String, empty: bool, nodes: Vec<(String, Node)>),
        Read(path: String),
        Write(path: String, bytes: Bytes),
        Remove(path: String),
        /// The changes since the snapshot of this number or, if that was not the last, everything.
        Snapshot(since: u64),
        Listen(handle: u64),
        /// Waits for a connection, and gives handles to its writing and reading halves.
        Accept(listener: u64, halves: (u64, u64)),
        Pull(handle: u64),
        Push(handle: u64, bytes: Bytes),
        /// Closes a pipe or kills a command. Never answered.
        Close(handle: u64),
    }
}

message! {
    Reply {
        Done,
        Refused(why: Refusal),
        /// The working folder, and whether the image left anything in it.
        Ready(workdir: String, filled: bool),
        Ended(ending: Ending, stdout: Bytes, stderr: Bytes),
        /// From a pipe, none means that it has ended.
        Data(bytes: Bytes),
        Changes(changes: Changes),
        Port(port: u64),
    }
}

record!(Changes {
    number: u64,
    /// The snapshot that these apply to; 0 is the empty one.
    since: u64,
    removed: Vec<String>,
    changed: Vec<(String, Node)>,
});

message! {
    #[derive(Clone, Debug)]
    Node {
        File(bytes: Bytes, executable: bool),
        Folder,
        Symlink(target: String),
    }
}

message! {
    /// How a command ended.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    Ending {
        /// As in a shell, 127 is a program that was not found and 126 one that could not start.
        Exited(code: i32),
        Signalled(signal: i32),
        OutOfTime,
        OutOfMemory,
        OutOfDisk,
        TooMuchOutput,
    }
}

message! {
    /// Why the sandbox's files did not allow something. This is the agent's doing, not the rig's.
    #[derive(Clone, Debug, PartialEq, Eq)]
    Refusal {
        NotFound(path: String),
        /// A file, or the working folder, is larger than the `snapshot` limit.
        TooLarge(path: String, limit: u64),
        Other(path: String, cause: String),
    }
}

fn put_slice(bytes: &[u8], out: &mut Vec<u8>) {
    (bytes.len() as u64).put(out);
    out.extend_from_slice(bytes);
}

fn take_slice<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = usize::try_from(u64::take(input)?).ok()?;
    input.split_off(..length)
}

impl Wire for u64 {
    fn put(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.to_be_bytes());
    }
    fn take(input: &mut &[u8]) -> Option<Self> {
        Some(Self::from_be_bytes(*input.split_off(..8)?.first_chunk()?))
    }
}

impl Wire for i32 {
    fn put(&self, out: &mut Vec<u8>) {
        (*self as u64).put(out);
    }
    fn take(input: &mut &[u8]) -> Option<Self> {
        Some(u64::take(input)? as Self)
    }
}

impl Wire for bool {
    fn put(&self, out: &mut Vec<u8>) {
        out.push(u8::from(*self));
    }
    fn take(input: &mut &[u8]) -> Option<Self> {
        Some(*input.split_off_first()? == 1)
    }
}

impl Wire for Bytes {
    fn put(&self, out: &mut Vec<u8>) {
        put_slice(self, out);
    }
    fn take(input: &mut &[u8]) -> Option<Self> {
        take_slice(input).map(Self::from)
    }
}

impl Wire for String {
    fn put(&self, out: &mut Vec<u8>) {
        put_slice(self.as_bytes(), out);
    }
    fn take(input: &mut &[u8]) -> Option<Self> {
        Self::from_utf8(take_slice(input)?.to_vec()).ok()
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        self.iter().for_each(|item| item.put(out));
    }
    fn take(input: &mut &[u8]) -> Option<Self> {
        (0..u64::take(input)?).map(|_| T::take(input)).collect()
    }
}

impl<T: Wire> Wire for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        self.iter().for_each(|item| item.put(out));
    }
    fn take(input: &mut &[u8]) -> Option<Self> {
        match bool::take(input)? {
            true => T::take(input).map(Some),
            false => Some(None),
        }
    }
}

impl<A: Wire, B: Wire> Wire for (A, B) {
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
        self.1.put(out);
    }
    fn take(input: &mut &[u8]) -> Option<Self> {
        Some((A::take(input)?, B::take(input)?))
    }
}
