//! YAML files other than experiments, with the same errors.

use std::path::Path;

use abn_core::Problem;
use serde::de::DeserializeOwned;

use crate::error::{Error, Flaw};
use crate::experiment::{MAX_BYTES, parse, with_excerpt};
use crate::records::{Datum, Lines};
use crate::yaml::{Kind, Node};

/// Reads a mapping. `what` is its name, such as "a gate", and `start` says how one begins.
pub fn read_settings<T: DeserializeOwned>(
    path: &Path,
    (what, start): (&str, &str),
    check: impl FnOnce(&T) -> Result<(), Problem>,
) -> Result<T, Error> {
    let text = Lines::open(path, MAX_BYTES).and_then(Lines::into_text);
    let text = text.map_err(|flaw| flaw.of(path))?;
    let checked = parse(&text, what, start).and_then(|(settings, root): (T, Node)| {
        // Serde would take a forgotten value for a setting that was left out.
        let is_blank = |node: &&Node| matches!(node.kind, Kind::Scalar(Datum::Null));
        if let Some(blank) = root.children().into_iter().find(is_blank) {
            let flaw = Flaw::new("this key has no value", "give it one, or remove it");
            return Err(flaw.on_line(blank.line));
        }
        check(&settings).map(|()| settings).map_err(|problem| {
            let node = problem.path.iter().fold(&root, |node, key| node.child(key).unwrap_or(node));
            Flaw::new(problem.cause, problem.fix).on_line(node.line)
        })
    });
    checked.map_err(|flaw| with_excerpt(flaw.of(path), &text))
}
