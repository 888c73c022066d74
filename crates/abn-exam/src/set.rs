//! From a seed to rows of a task file.

use abn_core::Key;
use serde_json::{Map, Value, json};

use crate::Family;
use crate::draw::{Draw, Rng};
use crate::families::Made;

/// Of the generators. It is in every id, so tasks of different versions are never paired.
pub const VERSION: u32 = 1;
pub const MAX_LEVEL: usize = 12;
const HELD_OUT: &str = "held-out";

pub type Row = Map<String, Value>;

/// Which tasks to make of each family. A task does not depend on which others are asked for.
#[derive(Clone)]
pub struct Set<'a> {
    pub seed: &'a str,
    pub levels: &'a [usize],
    /// At each level.
    pub count: u64,
    /// Whether each task is followed by a hidden variant and a held-out one.
    pub variants: bool,
}

/// A seed that nobody can guess.
pub fn private_seed() -> String {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the system has random numbers");
    Key(u128::from_be_bytes(bytes)).to_string()
}

/// One task that is to be made.
pub(crate) struct Slot {
    /// A one-way hash of the seed, which the task shares with its variants.
    key: Key,
    twin: String,
    pub level: usize,
    pub variant: Option<&'static str>,
}

impl Set<'_> {
    pub(crate) fn slots(&self, family: &str) -> impl Iterator<Item = Slot> {
        let kinds = &[None, Some("hidden"), Some(HELD_OUT)][..if self.variants { 3 } else { 1 }];
        let places =
            self.levels.iter().flat_map(|level| (0..self.count).map(move |at| (*level, at)));
        places.flat_map(move |(level, number)| {
            let key = Key::of(&(VERSION, self.seed, family, level, number));
            let name = Key::of(&(key, "id")).short() >> 16;
            let twin = format!("v{VERSION}-{family}-{level}-{name:012x}");
            kinds.iter().map(move |&variant| Slot { key, twin: twin.clone(), level, variant })
        })
    }

    pub fn rows(&self, family: &Family) -> impl Iterator<Item = Row> {
        let mut twin = String::new();
        self.slots(family.name).map(move |slot| {
            if slot.variant.is_none() {
                twin.clear();
            }
            let made = slot.make(family, &twin);
            if slot.variant.is_none() {
                twin.clone_from(&made.target);
            }
            let mut row = slot.labels(family.name);
            let mut add = |name: &str, value| row.insert(name.into(), value);
            add("tier", family.tier.into());
            add("input", made.input.into());
            if made.files.is_empty() {
                add("solution", format!("Answer: {}", made.target).into());
            } else {
                add("files", json!(made.files));
                add("solution_files", json!(made.solution_files));
            }
            add("target", made.target.into());
            row
        })
    }
}

impl Slot {
    /// The seeds of the task's shape and of its values. Shapes that keep failing are given up.
    pub fn seeds(&self, tries: u64) -> [u64; 2] {
        let shape = Key::of(&(self.key, "shape", tries / 8));
        [shape.short(), Key::of(&(self.key, "values", self.variant, tries)).short()]
    }

    pub fn labels(&self, family: &str) -> Row {
        let mut row = Row::new();
        let mut add = |name: &str, value| row.insert(name.into(), value);
        add("id", self.variant.iter().fold(self.twin.clone(), |id, kind| id + "-" + kind).into());
        add("group", family.into());
        add("level", self.level.into());
        add("tags", json!([format!("level-{}", self.level)]));
        if let Some(kind) = self.variant {
            add("variant_of", self.twin.clone().into());
            add("variant", kind.into());
        }
        row
    }

    /// Draws until the checker finds one answer only, and it is not the twin's.
    fn make(&self, family: &Family, twins_answer: &str) -> Made {
        let held_out = self.variant == Some(HELD_OUT);
        let attempt = |tries| {
            let [shape, values] = self.seeds(tries).map(Rng);
            let made = family.make(&mut Draw { shape, values, level: self.level, held_out })?;
            let answers = family.check(&made.input, &made.files);
            assert!(answers.contains(&made.target), "the checker disputes task {}", self.twin);
            (answers.len() == 1 && made.target != twins_answer).then_some(made)
        };
        (0..).find_map(attempt).expect("the tries have no end")
    }
}
