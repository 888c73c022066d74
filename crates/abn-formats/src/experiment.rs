use std::path::{Path, PathBuf};

use abn_core::{Experiment, Problem, TaskFile, TaskRow};
use serde::de::DeserializeOwned;
use serde_saphyr::{Error as YamlError, MessageFormatter, UserMessageFormatter};

use crate::error::{Error, Flaw, Place, closest, quote, shorten, suggest};
use crate::records::Lines;
use crate::tasks;
use crate::yaml::{self, Kind, Node};

pub(crate) const MAX_BYTES: u64 = 16 << 20;
const START: &str =
    "an experiment has the keys `name`, `tasks`, `graders` and `systems`; `abn init` writes one";

/// An experiment, with the text that it was read from.
#[derive(Debug)]
pub struct ExperimentFile {
    /// It has passed [`Experiment::check`], and has a system for each arm of its ablation.
    pub experiment: Experiment,
    path: PathBuf,
    text: String,
    root: Node,
}

impl ExperimentFile {
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let text = Lines::open(path, MAX_BYTES)
            .and_then(Lines::into_text)
            .map_err(|flaw| flaw.of(path))?;
        let (experiment, root) = parse(&text, "an experiment", START)
            .map_err(|flaw| with_excerpt(flaw.of(path), &text))?;
        let mut file = Self { experiment, path: path.to_owned(), text, root };
        let checked = file.experiment.check().and_then(|()| file.check_graders());
        let checked = checked.and_then(|()| file.experiment.check_versions());
        let expanded = checked.and_then(|()| file.experiment.add_arms());
        expanded.map_err(|problem| file.explain(problem))?;
        Ok(file)
    }

    /// Harbor tasks bring their own graders. A name without an extension is meant as such a folder.
    fn check_graders(&self) -> Result<(), Problem> {
        let is_file = |path: &Path| path.extension().is_some() && !self.beside(path).is_dir();
        let ungraded = |file: &&TaskFile| self.experiment.graders_of(file).is_empty();
        match self.experiment.tasks.iter().filter(ungraded).find(|file| is_file(&file.file)) {
            Some(file) => Err(Problem::new(
                "graders",
                format!("nothing grades the tasks of {}", file.file.display()),
                "add `graders: [{type: exact}]` or another type",
            )),
            None => Ok(()),
        }
    }

    /// What the paths in the file are relative to.
    pub fn folder(&self) -> &Path {
        folder_of(&self.path)
    }

    /// Points at the problem's key or, if the file leaves that out, at its nearest parent.
    pub fn explain(&self, problem: Problem) -> Error {
        let (Ok(node) | Err(node)) = self.node(&problem.path);
        let flaw = Flaw::new(problem.cause, problem.fix).on_line(node.line);
        with_excerpt(flaw.of(&self.path), &self.text)
    }

    /// Whether the file spells a key out, even if only as its default.
    pub(crate) fn has_key(&self, path: &[&str]) -> bool {
        self.node(path).is_ok()
    }

    /// The node at `path`, or else its nearest parent.
    fn node(&self, path: &[impl AsRef<str>]) -> Result<&Node, &Node> {
        path.iter().map(AsRef::as_ref).try_fold(&self.root, |node, key| {
            // A list of one may be written without the list.
            node.child(key).or((key == "0").then_some(node)).ok_or(node)
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The tasks of all files, in the order in which they are written.
    pub fn tasks(&self) -> Result<Vec<TaskRow>, Error> {
        tasks::load(self)
    }

    /// A path that the file names, as short as the user would write it.
    pub(crate) fn beside(&self, path: &Path) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(path)
    }
}

pub(crate) fn folder_of(file: &Path) -> &Path {
    let parent = file.parent().filter(|parent| !parent.as_os_str().is_empty());
    parent.unwrap_or(Path::new("."))
}

pub(crate) fn parse<T: DeserializeOwned>(
    text: &str,
    what: &str,
    start: &str,
) -> Result<(T, Node), Flaw> {
    let mut documents = yaml::parse(text)?.into_iter();
    let root = documents.next().ok_or_else(|| Flaw::new("the file is empty", start))?;
    if !matches!(root.kind, Kind::Map(_)) {
        return Err(Flaw::new(format!("this is not {what}"), start).on_line(root.line));
    }
    if let Some(second) = documents.next() {
        let noun = what.rsplit(' ').next().unwrap_or(what);
        return Err(Flaw::new(
            "a second document starts here",
            format!("keep one {noun} in a file"),
        )
        .on_line(second.line));
    }
    // Otherwise `stop: [no]` and `007` would reach a model as `false` and `7`.
    let options = serde_saphyr::options! {
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        with_snippet: false,
    };
    match serde_saphyr::from_str_with_options(text, options) {
        Ok(value) => Ok((value, root)),
        Err(error) => Err(reword(error.original_error(), &root)),
    }
}

fn reword(error: &YamlError, root: &Node) -> Flaw {
    let line = error.location().map_or(root.line, |location| location.line());
    // Serde buffers a mapping that has a `type`, and then knows only roughly where it was.
    let line_of =
        |word: &str| around(root, line).find_map(|node| find(node, word, line)).unwrap_or(line);
    match error {
        YamlError::SerdeUnknownField { field, expected, .. } => {
            Flaw::new(format!("unknown key {}", quote(field)), suggest(field, expected))
                .on_line(line_of(field))
        }
        YamlError::SerdeUnknownVariant { variant, expected, .. } => {
            Flaw::new(format!("unknown value {}", quote(variant)), suggest(variant, expected))
                .on_line(line_of(variant))
        }
        YamlError::SerdeMissingField { field, .. } => missing(field, root, line),
        YamlError::SerdeInvalidType { unexpected, expected, .. }
        | YamlError::SerdeInvalidValue { unexpected, expected, .. } => {
            let value = unexpected.split(['`', '"']).nth(1);
            let found = value.map_or_else(|| in_plain_words(unexpected).to_owned(), quote);
            wrong_kind(&found, expected).on_line(value.map_or(line, line_of))
        }
        YamlError::InvalidScalar { ty: expected, .. } | YamlError::Unexpected { expected, .. } => {
            wrong_kind("this value", expected).on_line(line)
        }
        YamlError::InvalidBooleanStrict { .. } => wrong_kind("this value", "bool").on_line(line),
        YamlError::NullIntoString { .. } => {
            Flaw::new("this key has no value", "give it one, or remove it").on_line(line)
        }
        _ => custom(&UserMessageFormatter.format_message(error), line, line_of),
    }
}

/// A type that reads itself words its error as `cause; fix`, or as ``unknown `x`, expected `y` ``.
fn custom(message: &str, line: u64, line_of: impl Fn(&str) -> u64) -> Flaw {
    let quoted: Vec<_> = message.split('`').skip(1).step_by(2).collect();
    let line = quoted.first().map_or(line, |word| line_of(word));
    let flaw = match (message.split_once(", expected "), quoted.split_first()) {
        (Some((cause, _)), Some((word, names))) if !names.is_empty() => {
            Flaw::new(cause, suggest(word, names))
        }
        _ => {
            let (cause, fix) = message.split_once("; ").unwrap_or((message, "correct this value"));
            Flaw::new(cause, fix)
        }
    };
    flaw.on_line(line)
}

/// A missing `type` is noticed before the unknown key that was meant to be it.
fn missing(field: &str, root: &Node, line: u64) -> Flaw {
    let mapping = around(root, line).find_map(|node| match &node.kind {
        Kind::Map(entries) if node.child(field).is_none() => Some(entries),
        _ => None,
    });
    let slip = mapping
        .into_iter()
        .flatten()
        .find(|(key, _)| field == "type" && closest(key, &[field]).is_some());
    match slip {
        Some((key, node)) => {
            Flaw::new(format!("unknown key {}", quote(key)), suggest(key, &[field]))
                .on_line(node.line)
        }
        None => Flaw::new(
            format!("the key `{field}` is missing"),
            format!("add `{field}:` here, indented like the keys that it belongs with"),
        )
        .on_line(line),
    }
}

fn wrong_kind(found: &str, expected: &str) -> Flaw {
    let expected = in_plain_words(expected);
    let quotes = if expected == "text" { ", in quotes if it looks like anything else" } else { "" };
    Flaw::new(format!("{found} is not {expected}"), format!("write {expected}{quotes}"))
}

fn in_plain_words(kind: &str) -> &str {
    match kind {
        "u8" | "u16" | "u32" | "u64" | "usize" => "a whole number, 0 or more",
        "i32" | "i64" => "a whole number",
        "f32" | "f64" | "floating point" => "a number",
        "bool" | "boolean" | "a boolean" => "`true` or `false`",
        "a string" | "string" | "string scalar" | "path string" => "text",
        "sequence" | "a sequence" | "sequence start" => "a list",
        "unit value" | "null" => "an empty value",
        "map" | "a map" | "mapping start" => "a mapping of keys to values",
        _ if kind.starts_with("struct ") => "a mapping of keys to values",
        _ if kind.starts_with("internally tagged") => "a mapping with a `type` key",
        _ => kind,
    }
}

/// The nodes that hold `line`, innermost first.
fn around(root: &Node, line: u64) -> impl Iterator<Item = &Node> {
    let inward = std::iter::successors(Some(root), |node| {
        node.children()
            .into_iter()
            .filter(|child| child.line <= line)
            .max_by_key(|child| child.line)
    });
    inward.collect::<Vec<_>>().into_iter().rev()
}

/// The line nearest to `near` on which `word` is a key or a value under `node`.
fn find(node: &Node, word: &str, near: u64) -> Option<u64> {
    let own = match &node.kind {
        Kind::Scalar(datum) => (datum.text() == Some(word)).then_some(node.line),
        Kind::Map(_) => node.child(word).map(|child| child.line),
        Kind::List(_) => None,
    };
    let below = node.children().into_iter().filter_map(|child| find(child, word, near));
    own.into_iter().chain(below).min_by_key(|line| line.abs_diff(near))
}

pub(crate) fn with_excerpt(mut error: Error, text: &str) -> Error {
    if let Place::Line(line) = error.place {
        let line = text.lines().nth((line as usize).saturating_sub(1));
        error.excerpt = line
            .filter(|line| !line.trim().is_empty())
            .map(|line| without_secrets(&shorten(line.trim_end(), 200)));
    }
    error
}

/// Errors end up in CI logs, and a mistaken line is just where a key is pasted.
fn without_secrets(line: &str) -> String {
    let lower = line.to_ascii_lowercase();
    let words = ["key", "auth", "secret", "password", "token:", "token\"", "headers", "base_url"];
    let starts = words.iter().filter_map(|word| {
        lower.find(word).filter(|_| *word != "base_url" || line.contains(['@', '?']))
    });
    match starts.min().and_then(|start| Some(start + line[start..].find(':')?)) {
        Some(colon) if colon + 1 < line.len() => format!("{} ...", &line[..=colon]),
        _ => line.to_owned(),
    }
}
