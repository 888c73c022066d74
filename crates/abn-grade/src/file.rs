//! The `file` grader.

use abn_core::{Check, Files, Problem};
use jsonschema::Validator;
use regex::Regex;
use serde_json::Value;

use crate::checker::validator;
use crate::compare::{is_expected, part, shown};
use crate::extract::compile;
use crate::text::occurrences;
use crate::{Known, Templates, Verdict};

pub struct FileCheck {
    path: String,
    /// Set if the file is read as JSON.
    at: Option<String>,
    equals: Option<Value>,
    contains: Option<String>,
    regex: Option<Regex>,
    schema: Option<Box<Validator>>,
}

/// Refuses a path that no state could hold.
pub fn check_path(key: &str, path: &str) -> Result<(), Problem> {
    if path.contains('*') || path.contains("{{") {
        let fix = "name one file or folder, as it is spelt";
        return Err(Problem::new(key, format!("`{path}` is a pattern"), fix));
    }
    Files::default().insert_text(path, "").map_err(|_| {
        let cause = format!("`{path}` is not inside the working folder");
        Problem::new(key, cause, "write a relative path without `..`")
    })
}

impl FileCheck {
    pub fn new(check: &Check, templates: &mut Templates) -> Result<Self, Problem> {
        let Check::File { path, at, equals, contains, regex, schema } = check else {
            unreachable!("the caller has matched the type")
        };
        check_path("path", path)?;
        equals.iter().try_for_each(|value| templates.add_value("equals", value))?;
        contains.iter().try_for_each(|text| templates.add_text("contains", text))?;
        Ok(Self {
            path: path.clone(),
            at: at.clone().or(schema.as_ref().map(|_| String::new())),
            equals: equals.clone(),
            contains: contains.clone(),
            regex: regex.as_ref().map(|pattern| compile("regex", pattern, false)).transpose()?,
            schema: schema.as_ref().map(validator).transpose()?,
        })
    }

    pub fn apply(
        &self,
        state: &Files,
        templates: &Templates,
        known: &Known<'_>,
    ) -> Result<Verdict, String> {
        let Self { path, at, equals, contains, regex, schema } = self;
        let asks_of_value = equals.is_some() || contains.is_some() || regex.is_some();
        if !asks_of_value && at.is_none() {
            return Ok(match state.get(path) {
                Some(_) => Verdict::of(true, format!("{path} exists")),
                None => Verdict::of(false, format!("there is no {path}")),
            });
        }
        let Some(bytes) = state.read(path) else {
            return Ok(Verdict::void(format!("there is no plain file {path}")));
        };
        let whole = String::from_utf8_lossy(bytes).replace("\r\n", "\n");
        let whole = whole.trim_start_matches('\u{feff}').trim();
        let found = match at {
            None => Value::from(whole),
            Some(at) => match serde_json::from_str(whole) {
                Err(error) => return Ok(Verdict::void(format!("{path} is not JSON: {error}"))),
                Ok(json) => match part(&json, at) {
                    Some(found) => found.clone(),
                    None => return Ok(Verdict::of(false, format!("{path} has no `{at}`"))),
                },
            },
        };
        let text = found.as_str().map_or_else(|| found.to_string(), str::to_owned);
        let has = format!("{path} has {}", shown(&found));
        let fails = |why: String| Ok(Verdict::of(false, format!("{has}, {why}")));

        if let Some(equals) = equals {
            let expected = templates.value(equals, known)?;
            let is_equal = match &expected {
                _ if at.is_some() => is_expected(&found, &expected),
                Value::String(expected) => expected.replace("\r\n", "\n").trim() == text,
                _ => serde_json::from_str(&text).is_ok_and(|json| is_expected(&json, &expected)),
            };
            if !is_equal {
                return fails(format!("not {}", shown(&expected)));
            }
        }
        if let Some(contains) = contains {
            let needle = templates.text(contains, known)?;
            if occurrences(&text, needle.trim(), false).next().is_none() {
                return fails(format!("without {}", shown(&needle.into())));
            }
        }
        if let Some(regex) = regex.as_ref().filter(|regex| !regex.is_match(&text)) {
            return fails(format!("with no match of `{regex}`"));
        }
        match schema.as_ref().and_then(|schema| schema.validate(&found).err()) {
            Some(error) => fails(format!("which does not fit the schema: {}", error.masked())),
            None => Ok(Verdict::of(true, has)),
        }
    }
}
