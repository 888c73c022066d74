//! YAML as a tree that knows its lines and keeps each number's digits, which serde's model cannot.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_saphyr::granit_parser::{Event, Parser, ScanError, Span};

use crate::error::{Flaw, quote};
use crate::records::{Datum, MAX_DEPTH, too_deep};

/// The most that anchors and aliases may copy, in bytes of memory.
const MAX_COPIED: usize = 256 << 20;

#[derive(Clone, Debug)]
pub struct Node {
    /// For a value in a mapping, the line of its key.
    pub line: u64,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Scalar(Datum),
    List(Vec<Node>),
    Map(Vec<(Arc<str>, Node)>),
}

impl Node {
    pub fn child(&self, key: &str) -> Option<&Self> {
        match &self.kind {
            Kind::Scalar(_) => None,
            Kind::List(items) => items.get(key.parse::<usize>().ok()?),
            Kind::Map(entries) => {
                entries.iter().find(|(name, _)| **name == *key).map(|(_, node)| node)
            }
        }
    }

    pub fn children(&self) -> Vec<&Self> {
        match &self.kind {
            Kind::Scalar(_) => Vec::new(),
            Kind::List(items) => items.iter().collect(),
            Kind::Map(entries) => entries.iter().map(|(_, node)| node).collect(),
        }
    }

    pub fn into_datum(self) -> Datum {
        match self.kind {
            Kind::Scalar(datum) => datum,
            Kind::List(items) => Datum::List(items.into_iter().map(Self::into_datum).collect()),
            Kind::Map(entries) => Datum::Map(
                entries.into_iter().map(|(key, node)| (key, node.into_datum())).collect(),
            ),
        }
    }

    /// Bytes of memory, roughly, and depth.
    fn measure(&self) -> (usize, usize) {
        let text = match &self.kind {
            Kind::Scalar(datum) => datum.text().map_or(0, str::len),
            _ => 0,
        };
        let below = self.children().into_iter().map(Self::measure);
        below.fold((size_of::<Self>() + text, 0), |all, one| (all.0 + one.0, all.1.max(one.1 + 1)))
    }
}

/// The documents of `text` that are not empty.
pub fn parse(text: &str) -> Result<Vec<Node>, Flaw> {
    let mut builder =
        Builder { events: Parser::new_from_str(text), anchors: HashMap::new(), copied: 0 };
    let mut documents = Vec::new();
    while let Some(node) = builder.node(0)? {
        if !matches!(node.kind, Kind::Scalar(Datum::Null)) {
            documents.push(node);
        }
    }
    Ok(documents)
}

struct Builder<Events> {
    events: Events,
    anchors: HashMap<usize, Node>,
    copied: usize,
}

impl<'a, Events: Iterator<Item = Result<(Event<'a>, Span), ScanError>>> Builder<Events> {
    /// The next node, or `None` at the end of the list, mapping or file.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, Flaw> {
        while let Some(event) = self.events.next() {
            let (event, span) = event.map_err(|error| syntax(&error))?;
            let line = span.start.line() as u64;
            if depth > MAX_DEPTH {
                return Err(too_deep().on_line(line));
            }
            let anchor = event.anchor_id();
            let kind = match event {
                Event::Scalar { value, style, tag, .. } => {
                    let is_text = !style.is_plain()
                        || tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                    Kind::Scalar(if is_text {
                        Datum::Text(value.into_owned())
                    } else {
                        plain(value.into_owned())
                    })
                }
                Event::SequenceStart { .. } => Kind::List(
                    std::iter::from_fn(|| self.node(depth + 1).transpose())
                        .collect::<Result<_, _>>()?,
                ),
                Event::MappingStart { .. } => Kind::Map(self.entries(depth + 1)?),
                Event::Alias { anchor_id, .. } => {
                    let circular = || {
                        Flaw::new(
                            "this alias is inside the value that it names",
                            "write the value out",
                        )
                        .on_line(line)
                    };
                    let node = self.anchors.get(&anchor_id).ok_or_else(circular)?;
                    copy(node, depth, &mut self.copied).map_err(|flaw| flaw.on_line(line))?.kind
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => return Ok(None),
                _ => continue,
            };
            let node = Node { line, kind };
            if let Some(anchor) = anchor {
                let copy =
                    copy(&node, depth, &mut self.copied).map_err(|flaw| flaw.on_line(line))?;
                self.anchors.insert(anchor, copy);
            }
            return Ok(Some(node));
        }
        Ok(None)
    }

    fn entries(&mut self, depth: usize) -> Result<Vec<(Arc<str>, Node)>, Flaw> {
        let (mut entries, mut merged) = (Vec::new(), Vec::new());
        let mut lines = HashMap::new();
        while let Some(Node { line, kind }) = self.node(depth)? {
            let Kind::Scalar(key) = kind else {
                let fix = "put quotes around a value that starts with `{{`";
                return Err(Flaw::new("a key here is a list or a mapping", fix).on_line(line));
            };
            let key = Arc::<str>::from(key.text().unwrap_or("null"));
            if let Some(first) = lines.insert(key.clone(), line) {
                let cause = format!("the key {} is already on line {first}", quote(&key));
                return Err(Flaw::new(cause, "keep one of them").on_line(line));
            }
            let Some(value) = self.node(depth)? else {
                break;
            };
            match value.kind {
                Kind::List(sources) if &*key == "<<" => merged.extend(sources),
                _ if &*key == "<<" => merged.push(value),
                kind => entries.push((key, Node { line, kind })),
            }
        }
        if !merged.is_empty() {
            let mut seen: HashSet<_> = lines.into_keys().collect();
            for source in merged {
                let Kind::Map(more) = source.kind else {
                    return Err(Flaw::new(
                        "`<<` can merge only mappings",
                        "give it an alias of a mapping",
                    )
                    .on_line(source.line));
                };
                entries.extend(more.into_iter().filter(|(key, _)| seen.insert(key.clone())));
            }
        }
        Ok(entries)
    }
}

fn copy(node: &Node, depth: usize, copied: &mut usize) -> Result<Node, Flaw> {
    let (bytes, height) = node.measure();
    *copied += bytes;
    if *copied > MAX_COPIED {
        let cause = format!("aliases expand past the limit of {} MiB", MAX_COPIED >> 20);
        return Err(Flaw::new(cause, "use fewer aliases of aliases"));
    }
    if depth + height > MAX_DEPTH {
        return Err(too_deep());
    }
    Ok(node.clone())
}

/// Only JSON's spellings have a type, so `no`, `True` and `007` stay the text that was written.
fn plain(text: String) -> Datum {
    match text.as_str() {
        "" | "~" | "null" => Datum::Null,
        "true" => Datum::Bool(true),
        "false" => Datum::Bool(false),
        _ if text.starts_with(|c: char| c == '-' || c.is_ascii_digit())
            && text.parse::<serde_json::Number>().is_ok() =>
        {
            Datum::Number(text)
        }
        _ => Datum::Text(text),
    }
}

fn syntax(error: &ScanError) -> Flaw {
    // The parser looks ahead through brackets, and so meets its own limit before ours.
    if error.info().contains("recursion limit") {
        return too_deep().on_line(error.marker().line() as u64);
    }
    let fix = "indent with spaces, close every quote and bracket, and quote text that holds `: ` or starts with a symbol";
    Flaw::new(format!("this is not valid YAML: {}", error.info()), fix)
        .on_line(error.marker().line() as u64)
}
