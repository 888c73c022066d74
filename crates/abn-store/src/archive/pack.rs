//! Writes an archive. What is to go in is listed in temporary tables, so memory stays flat.

use std::collections::HashMap;
use std::io::{self, Write};

use abn_core::{Attempt, Event, Key, Manifest, Marks};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rusqlite::params;
use serde::Serialize;

use super::*;
use crate::codec::{self, blob};
use crate::{Edition, Roster, Slot, Store};

const SCRATCH: &str = "
    CREATE TEMP TABLE slots (lot INTEGER, task BLOB, sample INTEGER, PRIMARY KEY (lot, task, sample)) WITHOUT ROWID;
    CREATE TEMP TABLE written (key BLOB PRIMARY KEY) WITHOUT ROWID;";

/// Each call, with its edition and whether it is an aside, which belongs to no attempt.
const CALLS: &str = "
    SELECT c.lot, c.task, c.sample, c.account, c.batch, r.edition, e.name,
        NOT EXISTS (SELECT 1 FROM attempts a WHERE a.lot = c.lot) AS is_aside
    FROM editions e JOIN runs r ON r.edition = e.id
    CROSS JOIN calls c ON c.id BETWEEN r.id << 32 AND (r.id << 32) + 0xffffffff";

/// By id in the store, a position in the archive.
type Places = HashMap<i64, usize>;
/// The id and the edition of each run, in order.
type Runs = Vec<(i64, Edition)>;

/// An archive in the making. It needs a snapshot, whose end also drops its tables.
pub struct Packing<'a> {
    store: &'a Store,
    name: &'a str,
    /// The lots that it needs.
    lots: Places,
    pub seals: Vec<Key>,
}

impl Store {
    pub fn packing<'a>(&'a self, name: &'a str) -> Result<Packing<'a>> {
        let waiting = format!("SELECT 1 FROM ({CALLS}) WHERE name = ? AND batch IS NOT NULL");
        if self.db.prepare(&waiting)?.exists([name])? {
            return Err(ArchiveError::Batched(name.to_owned()));
        }
        self.db.execute_batch(SCRATCH)?;
        Ok(Packing { store: self, name, lots: HashMap::new(), seals: Vec::new() })
    }
}

impl Packing<'_> {
    /// Adds the first `samples` attempts of these lots on these tasks, finished or not.
    pub fn include(&mut self, lots: &[crate::Lot], tasks: &[Key], samples: u64) -> Result<()> {
        for table in ["attempts", "events"] {
            let mut insert = self.store.db.prepare_cached(&format!(
                "INSERT OR IGNORE INTO slots SELECT lot, task, sample FROM {table}
                 WHERE lot = ? AND task = ? AND sample < ?"
            ))?;
            for (lot, task) in lots.iter().flat_map(|lot| tasks.iter().map(move |task| (lot, task)))
            {
                insert.execute(params![lot.id, blob(*task), samples.cast_signed()])?;
            }
        }
        Ok(())
    }

    pub fn write(mut self, out: impl Write) -> Result<Contents> {
        self.include_what_was_paid_for()?;
        let mut encoder = zstd::Encoder::new(out, 3)?;
        encoder.include_checksum(true)?;
        let out = &mut encoder;
        let (head, runs, accounts) = self.head()?;
        line(out, &head)?;
        for roster in &head.rosters {
            for key in serde_json::from_str::<Roster>(roster).map_err(Error::from)?.inputs {
                self.content(out, key)?;
            }
        }
        let attempts = self.slots(out)?;
        let calls = self.calls(out, &runs, &accounts)?;
        let contents = Contents { runs: runs.len() as u64, attempts, calls };
        line(out, &Line::End(contents))?;
        encoder.finish()?.flush()?;
        Ok(contents)
    }

    /// An aside does not say which attempt it served. So another experiment's come along only if
    /// all its attempts do, and otherwise they might tell of tasks that are not in the archive.
    fn include_what_was_paid_for(&self) -> Result<()> {
        let own = format!(
            "INSERT OR IGNORE INTO slots SELECT lot, task, sample FROM ({CALLS}) WHERE name = ?"
        );
        self.store.db.execute(&own, [self.name])?;
        let others = format!(
            "WITH paid AS NOT MATERIALIZED ({CALLS})
             INSERT OR IGNORE INTO slots SELECT lot, task, sample FROM paid WHERE is_aside AND edition IN (
                SELECT edition FROM paid p WHERE NOT is_aside AND name != ? GROUP BY edition HAVING min(
                    EXISTS (SELECT 1 FROM slots s WHERE (s.lot, s.task, s.sample) = (p.lot, p.task, p.sample))))"
        );
        self.store.db.execute(&others, [self.name])?;
        Ok(())
    }

    /// With its runs and its accounts.
    fn head(&mut self) -> Result<(Head, Runs, Places)> {
        let (db, name) = (&self.store.db, self.name);
        let mut head = Head {
            abn_archive: VERSION,
            name: name.to_owned(),
            editions: Vec::new(),
            runs: Vec::new(),
            rosters: Vec::new(),
            lots: Vec::new(),
            accounts: Vec::new(),
            seals: std::mem::take(&mut self.seals),
            labels: self.store.labels(name)?,
            samples: self.store.samples(name)?,
        };
        let (mut runs, mut rosters): (Runs, _) = (Vec::new(), HashMap::new());
        let mut select = db.prepare(
            "SELECT r.id, e.id, e.salt, r.record, r.roster FROM runs r JOIN editions e ON e.id = r.edition
             WHERE e.name = ? ORDER BY e.id, r.id",
        )?;
        let mut rows = select.query([name])?;
        while let Some(row) = rows.next()? {
            let edition =
                Edition { id: row.get(1)?, salt: row.get::<_, Option<_>>(2)?.map(codec::key) };
            if runs.last().is_none_or(|(_, last)| *last != edition) {
                head.editions.push(edition.salt);
            }
            let key = codec::key(row.get(4)?);
            let roster = *rosters.entry(key).or_insert(head.rosters.len());
            if roster == head.rosters.len() {
                head.rosters.push(
                    String::from_utf8(self.store.content_bytes(key)?).map_err(io::Error::other)?,
                );
            }
            head.runs.push(Run {
                edition: head.editions.len() - 1,
                roster,
                record: codec::parse(row, 3)?,
            });
            runs.push((row.get(0)?, edition));
        }

        let mut select = db.prepare(
            "SELECT id, pool, limits, timed, about FROM lots WHERE id IN (SELECT lot FROM slots) ORDER BY id",
        )?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            self.lots.insert(row.get(0)?, head.lots.len());
            let (limits, about) = (codec::parse(row, 2)?, codec::parse(row, 4)?);
            head.lots.push(Lot {
                pool: codec::key(row.get(1)?),
                limits,
                timed: row.get(3)?,
                about,
            });
        }

        let mut accounts = HashMap::new();
        let mut select = db.prepare(&format!(
            "SELECT id, name, model FROM accounts WHERE id IN (SELECT account FROM ({CALLS}) WHERE name = ?)"
        ))?;
        let mut rows = select.query([name])?;
        while let Some(row) = rows.next()? {
            accounts.insert(row.get(0)?, head.accounts.len());
            head.accounts.push((row.get(1)?, codec::key(row.get(2)?)));
        }
        Ok((head, runs, accounts))
    }

    fn place(&self, slot: Slot) -> Place {
        (self.lots[&slot.lot], slot.task, slot.sample)
    }

    /// Returns the number of attempts.
    fn slots(&self, out: &mut impl Write) -> Result<u64> {
        let mut select = self.store.db.prepare(
            "SELECT lot, task, sample, at, body FROM slots LEFT JOIN attempts USING (lot, task, sample)",
        )?;
        let mut marks = (self.store.db)
            .prepare("SELECT rubric, body FROM marks WHERE lot = ? AND task = ? AND sample = ?")?;
        let (mut rows, mut attempts) = (select.query([])?, 0);
        while let Some(row) = rows.next()? {
            let slot = Slot {
                lot: row.get(0)?,
                task: codec::key(row.get(1)?),
                sample: codec::count(row, 2)?,
            };
            let attempt: Option<Box<(i64, Attempt)>> = match row.get(3)? {
                Some(at) => Some(Box::new((at, codec::parse(row, 4)?))),
                None => None,
            };
            let read = |row: &rusqlite::Row<'_>| Ok((codec::count(row, 0)?, codec::parse(row, 1)?));
            let marks: Vec<_> =
                marks.query_and_then(slot.columns(), read)?.collect::<crate::Result<_>>()?;
            let events = self.store.events(slot)?;
            for key in states(attempt.as_ref().map(|stored| &stored.1), &marks, &events) {
                if let Some(manifest) = self.content(out, key)? {
                    let manifest: Manifest =
                        serde_json::from_slice(&manifest).map_err(Error::from)?;
                    manifest.keys().try_for_each(|file| self.content(out, file).map(drop))?;
                }
            }
            let verdicts = attempt.iter().flat_map(|stored| &stored.1.verdicts).map(|it| it.1);
            let responses = events.iter().filter_map(|event| event.reply()?.relayed?.response);
            for key in verdicts.chain(responses) {
                self.content(out, key)?;
            }
            attempts += u64::from(attempt.is_some());
            line(out, &Line::Slot { place: self.place(slot), attempt, marks, events })?;
        }
        Ok(attempts)
    }

    /// Returns the bytes, unless they were written before or were never kept.
    fn content(&self, out: &mut impl Write, key: Key) -> Result<Option<Vec<u8>>> {
        let claim = "INSERT OR IGNORE INTO written SELECT key FROM contents WHERE key = ?";
        if self.store.db.prepare_cached(claim)?.execute([blob(key)])? == 0 {
            return Ok(None);
        }
        let bytes = self.store.content_bytes(key)?;
        line(out, &Line::Content(key, BASE64_STANDARD.encode(&bytes)))?;
        Ok(Some(bytes))
    }

    /// Returns their number.
    fn calls(
        &self,
        out: &mut impl Write,
        runs: &[(i64, Edition)],
        accounts: &Places,
    ) -> Result<u64> {
        let places: Places = runs.iter().map(|(id, _)| *id).zip(0..).collect();
        let (mut count, mut written) = (0, Ok(()));
        for edition in runs.chunk_by(|a, b| a.1 == b.1) {
            self.store.calls(edition[0].1, |crate::Call { id, account, slot, at, charge }| {
                let call = Call {
                    run: places[&(id >> 32)],
                    serial: id as u32,
                    account: accounts[&account],
                    place: self.place(slot),
                    at,
                    standing: charge.standing,
                    service: charge.service,
                    usage: charge.usage,
                    picodollars: charge.usd.map(|usd| usd.0 as u64),
                };
                count += 1;
                if written.is_ok() {
                    written = line(out, &Line::Call(call));
                }
            })?;
        }
        written.map(|()| count)
    }
}

/// Every working folder that a slot refers to.
fn states(attempt: Option<&Attempt>, marks: &[(u64, Marks)], events: &[Event]) -> Vec<Key> {
    let mut keys = Vec::new();
    if let Some(attempt) = attempt {
        keys.extend(attempt.first_state.into_iter().chain(attempt.last_state));
        keys.extend(attempt.states_at.iter().map(|(_, key)| *key));
        keys.extend(attempt.tool_uses().filter_map(|tool| tool.state));
    }
    keys.extend(
        marks.iter().flat_map(|(_, marks)| &marks.cuts).filter_map(|(stage, _)| stage.state),
    );
    for event in events {
        if let Event::Tool(run) = event {
            keys.extend(run.state.into_iter().chain(run.states_at.iter().map(|(_, key)| *key)));
        }
    }
    keys
}

fn line(out: &mut impl Write, value: &impl Serialize) -> Result<()> {
    let mut line = serde_json::to_vec(value).map_err(Error::from)?;
    line.push(b'\n');
    // What could not be imported is not written.
    if line.len() as u64 > LONGEST_LINE {
        return Err(ArchiveError::TooLarge);
    }
    Ok(out.write_all(&line)?)
}
