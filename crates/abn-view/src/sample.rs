//! The trials and transcripts that fit in one HTML file.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use abn_core::{Key, Trial, mix};
use anyhow::Result;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use crate::browser::{Browser, columns, keys};
use crate::detail::votes;
use crate::digest::{Digest, Reading};
use crate::list::glance;
use crate::row::Row;

/// Leaves a margin under 10 MB for the commas and keys that are not counted.
const MOST_BYTES: usize = 9_500_000;
const MOST_ROWS: usize = 40_000;
/// Every count in the report leads to this many trials, however rare its outcome.
const OF_EACH_OUTCOME: u32 = 3;
const MOST_AGENTS: usize = 4;
/// A trial's vote is worked out from all its agents, and this bounds the time that takes.
const MOST_SEATS: usize = 200_000;
const LONGEST_TEXT: usize = 20_000;
const BATCH: usize = 250;

/// Takes any number of trials, in bounded memory.
#[derive(Default)]
pub struct Sample {
    rows: Vec<Row>,
    trials: u64,
    digest: Digest,
}

/// What is left of the file.
struct Room(usize);

impl Room {
    fn take(&mut self, value: &Value) -> bool {
        let text = value.to_string();
        // The page spells `<` in six bytes.
        let left = self.0.checked_sub(text.len() + 5 * text.matches('<').count());
        left.inspect(|left| self.0 = *left).is_some()
    }
}

impl Sample {
    pub fn add(&mut self, trial: &Trial) {
        self.trials += 1;
        self.digest.add(trial);
        self.rows.push(Row::of(trial));
        if self.rows.len() == 2 * MOST_ROWS {
            self.thin();
        }
    }

    /// Puts first a few trials of each cell and outcome, then every cell's first trial on tasks in
    /// a fixed random order, then its second, and so on.
    fn thin(&mut self) {
        self.rows.sort_by_cached_key(|row| (row.number, mix(0, row.task.into()), row.cell));
        let mut seen = FxHashMap::<_, u32>::default();
        let (mut first, rest): (Vec<_>, Vec<_>) = self.rows.drain(..).partition(|row| {
            let count = seen.entry((row.cell, row.outcome as u8)).or_default();
            *count += 1;
            *count <= OF_EACH_OUTCOME
        });
        first.extend(rest);
        first.truncate(MOST_ROWS);
        self.rows = first;
    }

    /// The report as one HTML file.
    pub fn html(mut self, reading: &Reading<'_>) -> Result<String> {
        let Reading { found, experiments, with_transcripts, .. } = *reading;
        self.thin();
        let (keys, shown) = (keys(found), self.digest.page(reading)?);
        let browser = Browser::new(found, &[], &keys, experiments)?;
        abn_report::browse::report(&shown, columns(found, &keys), |used, cells| {
            let mut room = Room(MOST_BYTES.saturating_sub(used));
            self.rows.retain(|row| cells.binary_search(&(row.cell as usize)).is_ok());
            // Rows get a third of the room at most.
            let (page, versions) = loop {
                let parts = (browser.pack(&self.rows), versions(&browser, &self.rows));
                let (mut third, both) = (Room(room.0 / 3), json!(parts));
                if self.rows.is_empty() || third.take(&both) {
                    room.take(&both);
                    break parts;
                }
                self.rows.truncate(self.rows.len() * 2 / 3);
            };
            let readable =
                Vec::from_iter(self.rows.iter().filter(|row| browser.has_transcript(row)));
            let wanted = if with_transcripts { &readable[..] } else { &[] };
            let (teams, readings) = transcripts(&browser, wanted, room)?;
            Ok(json!({
                "trials": self.trials,
                "page": page,
                "versions": versions,
                "readable": !readable.is_empty(),
                "teams": teams,
                "readings": readings,
            }))
        })
    }
}

/// For each task that systems saw differently, the version that each cell saw.
fn versions(browser: &Browser<'_>, rows: &[Row]) -> Value {
    let mut seen: BTreeMap<u32, BTreeMap<&str, u64>> = BTreeMap::new();
    for row in rows {
        if let Some(version) = browser.version(row.task, row.cell) {
            seen.entry(row.task)
                .or_default()
                .insert(&browser.keys[row.cell as usize], version >> 32);
        }
    }
    seen.retain(|_, versions| BTreeSet::from_iter(versions.values()).len() > 1);
    json!(seen)
}

/// Cells share attempts, so each reading is kept once, and teams refer to it by its position.
fn transcripts(
    browser: &Browser<'_>,
    rows: &[&Row],
    mut room: Room,
) -> Result<(Vec<Value>, Vec<Value>)> {
    let (mut teams, mut readings, mut places) = (Vec::new(), Vec::new(), FxHashMap::default());
    let mut seats = 0;
    for batch in rows.chunks(BATCH) {
        let before = teams.len();
        for (row, mut opened) in batch.iter().zip(browser.open(batch)?) {
            seats += opened.seats.len();
            let (team, glance) = (browser.team(row, &opened, LONGEST_TEXT), glance(&opened));
            // One for each answer goes before a second for any.
            let mut agents = vec![opened.agent];
            for agent in votes(&opened).iter().map(|vote| vote.agent).chain(0..opened.seats.len()) {
                if agents.len() < MOST_AGENTS && !agents.contains(&agent) {
                    agents.push(agent);
                }
            }
            let mut held = BTreeMap::new();
            for agent in agents {
                if agent != opened.agent {
                    browser.turn_to(row, &mut opened, agent)?;
                }
                let reading = browser.reading(row, &opened, LONGEST_TEXT)?;
                let key = Key::of(&reading);
                if let Entry::Vacant(place) = places.entry(key) {
                    if !room.take(&reading) {
                        break;
                    }
                    place.insert(readings.len());
                    readings.push(reading);
                }
                held.insert(agent, places[&key]);
            }
            let link = json!([browser.keys[row.cell as usize], row.task, row.number]);
            let entry = json!({"link": link, "team": team, "glance": glance, "readings": held});
            if !held.is_empty() && room.take(&entry) {
                teams.push(entry);
            }
        }
        if teams.len() < before + batch.len() / 2 || seats > MOST_SEATS {
            break;
        }
    }
    Ok((teams, readings))
}
