//! The questions that the page may ask. None of them can name a file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use abn_core::{Author, Says, Subject};
use abn_sources::{Sources, Stores};
use anyhow::{Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::browser::Link;
use crate::catalog::{Entry, catalog};
use crate::grid::Grid;
use crate::labels::{Answer, Desk};
use crate::list::Filter;
use crate::watch::Watch;

/// A page that held more of one text would stall.
const LONGEST_TEXT: usize = 400_000;

pub struct Viewer {
    /// With no names, each thing in the store is shown on its own.
    sources: Sources,
    store: Option<PathBuf>,
    /// Who gives labels, or why nobody can.
    author: Result<Author, String>,
    watches: Mutex<HashMap<String, Arc<Watch>>>,
}

#[derive(Deserialize)]
pub(crate) struct Question {
    #[serde(default)]
    source: String,
    #[serde(flatten)]
    ask: Ask,
}

#[derive(Deserialize)]
#[serde(tag = "ask", rename_all = "lowercase")]
enum Ask {
    Catalog,
    News { seen: u64 },
    List(Filter),
    Grid(Grid),
    Glances { links: Vec<Link> },
    Trial { link: Link, agent: Option<usize> },
    Label { link: Link, agent: usize, subject: Option<Subject>, says: Says },
    Blind { skip: usize },
    Answer(Answer),
}

impl Viewer {
    /// Starts to read named sources at once, and fails if that does straight away.
    pub fn new(sources: Sources, store: Option<PathBuf>, author: Result<Author>) -> Result<Self> {
        let author = author.map_err(|error| error.to_string());
        let viewer = Self { sources, store, author, watches: Mutex::default() };
        if let Some(first) = viewer.catalog()?.first().filter(|_| !viewer.sources.names.is_empty())
            && let Some(error) = viewer.watch(&first.name)?.news(0)?["error"].as_str()
        {
            bail!("{error}");
        }
        Ok(viewer)
    }

    fn catalog(&self) -> Result<Vec<Entry>> {
        Ok(match &self.sources.names[..] {
            [] => catalog(&self.store.store(Path::new("")))?,
            names => vec![Entry { name: names.join(", "), kind: "named", ..Entry::default() }],
        })
    }

    fn watch(&self, name: &str) -> Result<Arc<Watch>> {
        let mut watches = self.watches.lock().unwrap_or_else(PoisonError::into_inner);
        if !watches.contains_key(name) {
            ensure!(
                self.catalog()?.iter().any(|it| it.name == name),
                "There is no source called `{name}`."
            );
            let mut sources = self.sources.clone();
            if sources.names.is_empty() {
                sources.names.push(name.into());
            }
            watches.retain(|_, watch| !watch.is_forgotten());
            watches.insert(name.into(), Watch::new(sources, self.store.clone()));
        }
        Ok(watches[name].clone())
    }

    pub(crate) fn answer(&self, Question { source, ask }: Question) -> Result<Value> {
        let author = || self.author.as_ref().map_err(|error| anyhow!("{error}"));
        let browse = |look: &mut dyn FnMut(&Desk<'_>) -> Result<Value>| {
            self.watch(&source)?.snapshot()?.browse(look)
        };
        match ask {
            Ask::Catalog => Ok(json!(self.catalog()?)),
            Ask::News { seen } => self.watch(&source)?.news(seen),
            Ask::List(filter) => browse(&mut |desk| desk.browser.list(&filter)),
            Ask::Grid(grid) => browse(&mut |desk| desk.browser.grid(&grid)),
            Ask::Glances { links } => browse(&mut |desk| desk.browser.glances(&links)),
            Ask::Blind { skip } => browse(&mut |desk| desk.blind(skip, LONGEST_TEXT)),
            Ask::Answer(answer) => {
                browse(&mut |desk| desk.answer(&answer, author()?).map(|()| Value::Null))
            }
            Ask::Trial { link, agent } => browse(&mut |desk| {
                let (browser, row) = (desk.browser, desk.browser.find_one(&link)?);
                let opened = browser.open_one(&row, agent)?;
                Ok(json!({
                    "page": browser.pack([&row]),
                    "team": browser.team(&row, &opened, LONGEST_TEXT),
                    "reading": browser.reading(&row, &opened, LONGEST_TEXT)?,
                    "notes": desk.notes(&row, browser.subject(&row, &opened))?,
                }))
            }),
            Ask::Label { link, agent, subject, says } => browse(&mut |desk| {
                let row = desk.browser.find_one(&link)?;
                let now = desk.browser.subject(&row, &desk.browser.open_one(&row, Some(agent))?);
                ensure!(
                    now == subject,
                    "This attempt has changed since it was shown. Read it again."
                );
                desk.label(&row, now.clone(), says.clone(), author()?)?;
                desk.notes(&row, now)
            }),
        }
    }
}
