//! What a user says about how to read a source.

use std::fmt;
use std::str::FromStr;

use abn_core::{Conditions, Track};
use abn_formats::records::{self, same_name};
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::listed;
use crate::select::split_pairs;
use crate::table::Column;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Options {
    /// Where one standard column is mapped twice, the last counts.
    pub columns: Vec<Mapping>,
    /// Of a log's scorers, metrics, filters or rewards, the first of these that it has.
    pub scorers: Vec<String>,
    pub labels: Vec<Label>,
    /// The numbers of agents to show. A table's attempts vote in groups of these sizes.
    pub agents: Vec<u64>,
    /// Numbers a table's trials by its `trial` column, or else in a seeded shuffle, and not as they
    /// come. They then have only their outcome, score, answer and output tokens.
    #[serde(skip)]
    pub in_order: bool,
}

impl Options {
    /// These columns and scorers, laid over those that an import was kept with.
    pub fn over(&self, kept: Self) -> Self {
        Self {
            columns: [&kept.columns[..], &self.columns].concat(),
            scorers: [&self.scorers[..], &kept.scorers].concat(),
            in_order: self.in_order,
            ..kept
        }
    }
}

/// `score=correct`: a standard column, and what a table calls it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mapping {
    pub(crate) standard: String,
    pub(crate) own: String,
}

impl fmt::Display for Mapping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.standard, self.own)
    }
}

impl FromStr for Mapping {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (standard, own) = text
            .split_once('=')
            .ok_or("write the standard name and then the table's own, such as score=correct")?;
        let names = Column::ALL.iter().map(|column| column.name());
        let Some(standard) = names.clone().find(|name| same_name(name, standard)) else {
            let names = listed(names);
            return Err(format!("`{standard}` is not one of the columns {names}"));
        };
        Ok(Self { standard: standard.to_owned(), own: own.trim().to_owned() })
    }
}

/// `SYSTEM,track=controlled,generation=5,released=2025-08-07`. With no system, it labels them all.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Label {
    pub(crate) system: String,
    track: Option<Track>,
    generation: Option<String>,
    released: Option<Date>,
    cutoff: Option<Date>,
}

impl Label {
    pub(crate) fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        match key {
            "track" => {
                let track = serde_json::from_value(value.to_lowercase().into());
                let wrong = |_| format!("`{value}` is not a track: use controlled or max-elicited");
                self.track = Some(track.map_err(wrong)?);
            }
            "released" => self.released = Some(date(value)?),
            "cutoff" => self.cutoff = Some(date(value)?),
            _ => self.generation = Some(value.to_owned()),
        }
        Ok(())
    }

    pub(crate) fn apply(&self, conditions: &mut Conditions) {
        conditions.track = self.track.or(conditions.track);
        conditions.released = self.released.or(conditions.released);
        conditions.cutoff = self.cutoff.or(conditions.cutoff);
        conditions.generation = self.generation.clone().or(conditions.generation.take());
    }
}

pub(crate) fn date(text: &str) -> Result<Date, String> {
    let spelt = |_| records::date(text, None);
    text.parse().or_else(spelt).map_err(|cause| format!("{cause} (write it like 2025-08-07)"))
}

impl FromStr for Label {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_key = |key: &str| ["track", "generation", "released", "cutoff"].contains(&key);
        let (system, pairs) = split_pairs(text, is_key);
        if pairs.is_empty() {
            return Err("write a system and then its track, generation, release date or cutoff, \
                        such as gpt-5,track=controlled,generation=5,released=2025-08-07"
                .into());
        }
        let mut label = Self { system: system.to_owned(), ..Self::default() };
        for (key, value) in pairs {
            label.set(key, value)?;
        }
        Ok(label)
    }
}
