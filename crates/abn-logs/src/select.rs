//! Names one cell: `SYSTEM@SOURCE,AXIS=VALUE,run=N`, of which any part that is not needed can go.

use std::fmt;
use std::str::FromStr;

use abn_core::{Cell, Time};
use serde_json::Value;

use crate::Collection;

/// How many choices an error lists.
const SHOWN: usize = 40;

#[derive(Clone, Debug, Default)]
pub struct Selector {
    text: String,
    /// `SYSTEM`, `SYSTEM@SOURCE` or `SOURCE`; empty for any.
    pub name: String,
    axes: Vec<(String, String)>,
    pub earlier: Option<Earlier>,
}

/// A run of an experiment other than its last.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Earlier {
    /// The last run that differed from the present one.
    Previous,
    /// Counted from 1.
    Run(usize),
    /// The last run at the commit whose hash starts so.
    Commit(String),
}

impl Earlier {
    /// Takes `,run=N` or `,commit=HASH` off the end of a source.
    pub fn split(source: &str) -> Result<(&str, Option<Self>), String> {
        let (name, pairs) = split_pairs(source, Self::is_key);
        let earlier = pairs.first().map(|(key, value)| Self::new(key, value));
        Ok((name, earlier.transpose()?))
    }

    fn is_key(key: &str) -> bool {
        key == "run" || key == "commit"
    }

    fn new(key: &str, value: &str) -> Result<Self, String> {
        let is_hash = value.len() >= 4 && value.bytes().all(|byte| byte.is_ascii_hexdigit());
        match (key, value) {
            ("run", "previous") => Ok(Self::Previous),
            ("run", _) => (value.parse().map(Self::Run))
                .map_err(|_| format!("`{value}` is not a run: write its number, or `previous`")),
            _ if is_hash => Ok(Self::Commit(value.to_lowercase())),
            _ => Err(format!(
                "`{value}` is not the start of a commit's hash, as `git rev-parse` prints it"
            )),
        }
    }
}

impl fmt::Display for Earlier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Previous => write!(f, "run=previous"),
            Self::Run(number) => write!(f, "run={number}"),
            Self::Commit(hash) => write!(f, "commit={hash}"),
        }
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let known = axes(&Cell::default());
        let is_key = |key: &str| Earlier::is_key(key) || known.iter().any(|axis| axis.0 == key);
        let (name, pairs) = split_pairs(text, is_key);
        let mut selector = Self { text: text.to_owned(), name: name.to_owned(), ..Self::default() };
        for (key, value) in pairs {
            if Earlier::is_key(key) {
                selector.earlier = Some(Earlier::new(key, value)?);
            } else if key == "time" && value != "none" {
                let time: Time = value.parse()?;
                selector.axes.push((key.into(), spelt(time)));
            } else {
                selector.axes.push((key.into(), value.into()));
            }
        }
        Ok(selector)
    }
}

impl Collection {
    /// The position of the one cell that `selector` names, or a message that lists the choices.
    pub fn select(&self, selector: &Selector) -> Result<usize, String> {
        match self.matches(selector)?[..] {
            [cell] => Ok(cell),
            ref cells => Err(self.ambiguous(selector, cells)),
        }
    }

    /// The name of the one system that `selector` names.
    pub fn system(&self, selector: &Selector) -> Result<String, String> {
        let cells = self.matches(selector)?;
        let system = |cell: &usize| &self.study.cells[*cell].system;
        match cells.iter().all(|cell| system(cell) == system(&cells[0])) {
            true => Ok(system(&cells[0]).clone()),
            false => Err(self.ambiguous(selector, &cells)),
        }
    }

    fn ambiguous(&self, selector: &Selector, cells: &[usize]) -> String {
        self.choose(&format!("`{}` fits {} cells", selector.text, cells.len()), cells.to_vec())
    }

    /// One cell or more.
    fn matches(&self, selector: &Selector) -> Result<Vec<usize>, String> {
        let cells = &self.study.cells;
        let mut found: Vec<usize> = (0..cells.len()).collect();
        // A system's own name goes before a source's, and the present run before earlier ones.
        let mut prefer = |test: &dyn Fn(usize) -> bool| {
            if found.iter().any(|&cell| test(cell)) {
                found.retain(|&cell| test(cell));
            }
        };
        prefer(&|cell| self.origins[cell].answers_to(&selector.name));
        prefer(&|cell| self.origins[cell].name == selector.name);
        prefer(&|cell| self.origins[cell].earlier == selector.earlier);
        found.retain(|&cell| {
            let (origin, own) = (&self.origins[cell], axes(&cells[cell]));
            let has = |(key, value): &(String, String)| {
                let is_same = |own: &str| {
                    own == value || own.parse::<f64>().is_ok_and(|own| value.parse() == Ok(own))
                };
                own.iter().any(|axis| axis.0 == *key && is_same(&axis.1))
            };
            origin.answers_to(&selector.name)
                && (selector.earlier.is_none() || origin.earlier == selector.earlier)
                && selector.axes.iter().all(has)
        });
        if found.is_empty() {
            return Err(
                self.choose(&format!("no cell is called `{}`", selector.text), 0..cells.len())
            );
        }
        Ok(found)
    }

    /// An error message: `cause`, and a selector for each of `cells`.
    pub fn choose(&self, cause: &str, cells: impl IntoIterator<Item = usize>) -> String {
        let mut cells = cells.into_iter();
        let mut message = format!("{cause}\nhelp: choose one of these:");
        for cell in cells.by_ref().take(SHOWN) {
            message += &format!("\n  {}", self.selector(cell));
        }
        match cells.count() {
            0 => message,
            others => format!("{message}\n  and {others} more"),
        }
    }

    /// The shortest way to name a cell: its system, and the axes that vary within that.
    pub fn selector(&self, cell: usize) -> String {
        let cell = &self.study.cells[cell];
        let siblings = (self.study.cells.iter()).filter(|other| other.system == cell.system);
        let siblings: Vec<_> = siblings.map(axes).collect();
        let varying = (axes(cell).into_iter())
            .filter(|axis| siblings.iter().any(|other| !other.contains(axis)));
        varying.fold(cell.system.clone(), |text, (key, value)| format!("{text},{key}={value}"))
    }
}

/// A cell's axes under their names in an experiment's grid.
fn axes(cell: &Cell) -> Vec<(String, String)> {
    let Ok(Value::Object(flat)) = serde_json::to_value(cell) else {
        unreachable!("a cell is a mapping");
    };
    let axis = |(key, value): (String, Value)| match (key.as_str(), value) {
        ("system", _) => None,
        ("time_s", _) => Some(("time".into(), cell.time.map_or("none".into(), spelt))),
        (_, Value::Null) => Some((key, "none".into())),
        (_, value) => Some((key, crate::json::text(&value))),
    };
    flat.into_iter().filter_map(axis).collect()
}

fn spelt(time: Time) -> String {
    time.to_string().replace(' ', "")
}

/// Takes `,KEY=VALUE` off the end for as long as the key is known, as a name may hold commas too.
pub(crate) fn split_pairs(
    mut text: &str,
    is_key: impl Fn(&str) -> bool,
) -> (&str, Vec<(&str, &str)>) {
    let mut pairs = Vec::new();
    loop {
        let (rest, last) = text.rsplit_once(',').unwrap_or(("", text));
        match last.split_once('=') {
            Some((key, value)) if is_key(key.trim()) => pairs.push((key.trim(), value.trim())),
            _ => return (text.trim(), pairs),
        }
        text = rest;
    }
}
