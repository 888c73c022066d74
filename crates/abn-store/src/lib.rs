//! The store: one SQLite database, and the sole owner of its format. `schema.sql` describes it.

mod archive;
mod attempts;
mod calls;
mod changes;
mod codec;
mod contents;
mod history;
mod imports;
mod labels;
mod lock;
mod races;
mod runs;
mod samples;
mod traffic;
mod writer;

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use abn_core::Key;
use rusqlite::{Connection, OpenFlags, TransactionBehavior};

pub use archive::{Archive, ArchiveError, Contents, Packing};
pub use attempts::{Lot, Row, Slot};
pub use calls::{Account, Batch, Call, Charge, Standing};
pub use changes::Changes;
pub use history::PastRun;
pub use imports::Import;
pub use lock::Lock;
pub use runs::{Edition, Fingerprint, Record, Roster, Saved, Twins};
pub use traffic::{Pair, Recording, Side, Traffic};
pub use writer::Writer;

const FORMAT: i64 = 1;
const DATABASE: &str = "abn.sqlite";
/// How long to wait for another process's commit.
const BUSY_TIMEOUT: Duration = Duration::from_secs(300);

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "there is no store in {0}\nhelp: run an experiment first, or name the store with --store"
    )]
    Missing(PathBuf),
    #[error(
        "the store in {0} has format {1}, and this abn knows formats up to {FORMAT}\nhelp: upgrade abn"
    )]
    Newer(PathBuf, i64),
    #[error("cannot use the store: {0}")]
    Database(#[from] rusqlite::Error),
    #[error("cannot use the store: {0}")]
    Io(#[from] io::Error),
    #[error("the store holds a damaged record: {0}")]
    Damaged(#[from] serde_json::Error),
    #[error(
        "another run has changed these attempts since this one ended\nhelp: `abn report` shows what stands"
    )]
    Overtaken,
    /// An earlier write failed with this message, and none is tried after it.
    #[error("{0}")]
    Unwritable(String),
}

pub struct Store {
    folder: PathBuf,
    db: Connection,
}

impl Store {
    /// Opens the store in `folder`, making it if need be.
    pub fn create(folder: &Path) -> Result<Self> {
        make_folder(folder)?;
        // SQLite does not wait for a process that is changing the journal mode.
        let _alone = Lock::take(folder, Key::of("schema"), || {})?;
        let mut store = Self::connect(folder, OpenFlags::SQLITE_OPEN_CREATE)?;
        if store.format()? == 0 {
            store.db.pragma_update(None, "journal_mode", "wal")?;
            let schema = store.db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            schema.execute_batch(include_str!("schema.sql"))?;
            schema.pragma_update(None, "user_version", FORMAT)?;
            schema.commit()?;
        }
        Ok(store)
    }

    pub fn open(folder: &Path) -> Result<Self> {
        if folder.join(DATABASE).exists() {
            let store = Self::connect(folder, OpenFlags::empty())?;
            if store.format()? > 0 {
                return Ok(store);
            }
        }
        Err(Error::Missing(folder.to_owned()))
    }

    /// A store that holds nothing and is never saved, for planning a first run.
    pub fn empty() -> Result<Self> {
        let db = Connection::open_in_memory()?;
        db.execute_batch(include_str!("schema.sql"))?;
        Ok(Self { folder: PathBuf::new(), db })
    }

    fn connect(folder: &Path, flags: OpenFlags) -> Result<Self> {
        let flags = flags | OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let db = Connection::open_with_flags(folder.join(DATABASE), flags)?;
        db.busy_timeout(BUSY_TIMEOUT)?;
        db.set_prepared_statement_cache_capacity(256);
        // The writer's first commit, which comes before any spending, syncs these writes too.
        db.pragma_update(None, "synchronous", "normal")?;
        Ok(Self { folder: folder.to_owned(), db })
    }

    fn format(&self) -> Result<i64> {
        match self.db.pragma_query_value(None, "user_version", |row| row.get(0))? {
            format if format > FORMAT => Err(Error::Newer(self.folder.clone(), format)),
            format => Ok(format),
        }
    }

    /// Runs `read` on the store as it is now, whatever other processes write meanwhile. That also
    /// spares each of its queries the locking of the file.
    pub fn snapshot<T, E: From<Error>>(&self, read: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let frozen = self.db.is_autocommit().then(|| self.db.unchecked_transaction());
        let _frozen = frozen.transpose().map_err(Error::from)?;
        read()
    }

    /// Makes all of `write`'s changes or none.
    pub fn atomically<T, E: From<Error>>(
        &self,
        write: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let changes =
            rusqlite::Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate);
        let changes = changes.map_err(Error::from)?;
        let value = write()?;
        changes.commit().map_err(Error::from)?;
        Ok(value)
    }
}

fn make_folder(folder: &Path) -> io::Result<()> {
    let is_new = !folder.exists();
    let made = fs::create_dir_all(folder.join(lock::FOLDER)).and_then(|()| match is_new {
        // It holds prompts, targets and perhaps users' traffic, which `git add .` would publish.
        true => fs::write(folder.join(".gitignore"), "*\n"),
        false => Ok(()),
    });
    made.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", folder.display())))
}
