//! Which field holds what. It is settled once for a file, so no row is read unlike the others.

use std::collections::HashSet;
use std::sync::Arc;

use abn_core::{Problem, TaskFile};

use super::input::{LETTERED_CHOICES, Templates};
use crate::error::{quote, quote_all, suggest};
use crate::records::{Record, same_name};

// Each part's own name, and then those that stand in for it.
const ID: &[&str] = &["id", "task_id", "unique_id", "question_id", "problem_id"];
const INPUT: &[&str] =
    &["input", "prompt", "question", "problem", "query", "instruction", "messages"];
const TARGET: &[&str] = &[
    "target",
    "answer",
    "answer_key",
    "correct_answer",
    "expected",
    "expected_answer",
    "expected_output",
    "ground_truth",
    "gold",
    "ideal",
    "label",
];
const CHOICES: &[&str] = &["choices", "options"];
const IMAGES: &[&str] = &["images", "image", "image_url", "image_path"];
/// Without these, a `question` is only part of the input.
const CONTEXT: &[&str] = &["context", "passage", "article"];

pub struct Mapping {
    pub id: Vec<String>,
    pub input: Option<String>,
    pub target: Option<String>,
    pub choices: Vec<String>,
    pub images: Vec<String>,
    pub tier: Option<String>,
    pub group: Option<String>,
    pub suite: Option<String>,
    pub tags: Vec<String>,
    pub human_minutes: Option<String>,
    pub template_shows_choices: bool,
}

/// The names that a table's header may have.
pub fn known_names<'a>(file: &'a TaskFile, templates: &'a Templates) -> Vec<&'a str> {
    let fields = &file.fields;
    let single = [&fields.input, &fields.target, &fields.tier, &fields.group, &fields.suite]
        .into_iter()
        .flatten();
    let several = [&fields.id, &fields.choices, &fields.images].into_iter().flatten().flatten();
    let own = single.chain(several).chain(&templates.variables).map(String::as_str);
    let mut names: Vec<_> = own.chain([ID, INPUT, TARGET].concat()).collect();
    names.sort_unstable();
    names.dedup();
    names
}

impl Mapping {
    pub fn new(file: &TaskFile, names: &Names, templates: &Templates) -> Result<Self, Problem> {
        let fields = &file.fields;
        let uses =
            |name: &str| templates.variables.iter().any(|variable| same_name(variable, name));
        // A value fixed for the file gives way only to a field that was asked for.
        let label =
            |key, asked, is_fixed: bool| names.one(key, asked, &[key][usize::from(is_fixed)..]);

        let needs_input = templates.is_empty() || uses("input");
        let input = names.one("input", &fields.input, if needs_input { INPUT } else { &[] })?;
        if needs_input && input.is_none() {
            let cause = format!(
                "{} has no field `input`, only {}",
                file.file.display(),
                quote_all(&names.all)
            );
            return Err(Problem::new(
                "file",
                cause,
                "name the field with `fields: {input: NAME}`, or build the input with `prompt`",
            ));
        }
        let is_guess = fields.input.is_none() && names.matching(&["input"]).is_empty();
        if let (true, [context, ..], Some(input)) =
            (is_guess && templates.is_empty(), &names.matching(CONTEXT)[..], &input)
        {
            let cause = format!("the model would get {} without {}", quote(input), quote(context));
            let fix = format!(
                "join them with `prompt: \"{{{{ {context} }}}} {{{{ {input} }}}}\"`, or confirm with `fields: {{input: {input}}}`"
            );
            return Err(Problem::new("file", cause, fix));
        }
        templates.check(&names.all)?;

        let mut choices = names.many("choices", &fields.choices, CHOICES)?;
        if choices.is_empty() && fields.choices.is_none() {
            choices = names.lettered();
            // To a template that has its own use for them, `a`, `b` and `c` need not be choices.
            if choices.iter().any(|choice| uses(choice)) {
                choices.clear();
            }
        }
        let shows =
            |field: &String| uses(field) || field.split(['.', '[']).next().is_some_and(uses);
        Ok(Self {
            id: names.many("id", &fields.id, ID)?,
            target: names.one("target", &fields.target, TARGET)?,
            template_shows_choices: uses(LETTERED_CHOICES) || choices.iter().any(shows),
            input,
            choices,
            images: names.many("images", &fields.images, IMAGES)?,
            tier: label("tier", &fields.tier, file.tier.is_some())?,
            group: label("group", &fields.group, file.group.is_some())?,
            suite: label("suite", &fields.suite, file.suite.is_some())?,
            tags: names.many("tags", &fields.tags, &["tags"])?,
            human_minutes: label(
                "human_minutes",
                &fields.human_minutes,
                file.human_minutes.is_some(),
            )?,
        })
    }
}

/// The names of the fields that any record has.
pub struct Names<'a> {
    all: Vec<&'a str>,
    records: &'a [Record],
}

impl<'a> Names<'a> {
    pub fn of(records: &'a [Record]) -> Self {
        let (mut all, mut seen) = (Vec::new(), HashSet::new());
        let mut previous: &[(Arc<str>, _)] = &[];
        for entries in records.iter().map(|record| record.fields.entries()) {
            if !entries.iter().map(|entry| &entry.0).eq(previous.iter().map(|entry| &entry.0)) {
                all.extend(entries.iter().map(|entry| &*entry.0).filter(|name| seen.insert(*name)));
                previous = entries;
            }
        }
        Self { all, records }
    }

    fn matching(&self, wanted: &[&str]) -> Vec<&'a str> {
        let mut found: Vec<&str> = Vec::new();
        for name in &self.all {
            if wanted.iter().any(|wanted| same_name(name, wanted))
                && !found.iter().any(|other| same_name(name, other))
            {
                found.push(name);
            }
        }
        found
    }

    /// Refuses a path that no record has. `key` is where the experiment gives it.
    pub fn require(&self, key: &str, path: &str) -> Result<(), Problem> {
        if self.records.iter().any(|record| record.fields.get(path).is_some()) {
            return Ok(());
        }
        let fix = match path
            .rsplit_once('.')
            .and_then(|(parent, last)| Some((self.records[0].fields.get(parent)?, last)))
        {
            Some((parent, last)) if !parent.entries().is_empty() => {
                suggest(last, &parent.entries().iter().map(|entry| &*entry.0).collect::<Vec<_>>())
            }
            _ => suggest(path, &self.all),
        };
        Err(Problem::new(key, format!("no row has a field {}", quote(path)), fix))
    }

    fn one(
        &self,
        key: &str,
        asked: &Option<String>,
        usual: &[&str],
    ) -> Result<Option<String>, Problem> {
        Ok(self.many(key, &asked.clone().map(|path| vec![path]), usual)?.pop())
    }

    pub fn at_most_one(
        &self,
        key: &str,
        asked: &Option<Vec<String>>,
    ) -> Result<Option<String>, Problem> {
        let mut fields = self.many(key, asked, &[key])?;
        if fields.len() > 1 {
            let cause = format!("the {key} is one field");
            return Err(Problem::new(key, cause, "keep one of these").under(&["fields"]));
        }
        Ok(fields.pop())
    }

    /// Data sets use such names for other things too, so a field that was not asked for must be text.
    pub fn text(&self, key: &str, asked: &Option<Vec<String>>) -> Result<Option<String>, Problem> {
        let is_text = |field: &String| {
            let mut values = self.records.iter().filter_map(|record| record.fields.get(field));
            values.all(|value| value.is_blank() || value.text().is_some())
        };
        Ok(self.at_most_one(key, asked)?.filter(|field| asked.is_some() || is_text(field)))
    }

    pub fn many(
        &self,
        key: &str,
        asked: &Option<Vec<String>>,
        usual: &[&str],
    ) -> Result<Vec<String>, Problem> {
        if let Some(paths) = asked {
            for path in paths {
                self.require(key, path).map_err(|problem| problem.under(&["fields"]))?;
            }
            return Ok(paths.clone());
        }
        let Some((own, others)) = usual.split_first() else {
            return Ok(Vec::new());
        };
        if !self.matching(&[own]).is_empty() {
            return Ok(vec![(*own).to_owned()]);
        }
        match self.matching(others)[..] {
            [] => Ok(Vec::new()),
            [only] => Ok(vec![only.to_owned()]),
            ref several => {
                let cause = format!("the {key} could be any of the fields {}", quote_all(several));
                Err(Problem::new(
                    "file",
                    cause,
                    format!("pick one, as in `fields: {{{key}: {}}}`", several[0]),
                ))
            }
        }
    }

    /// Columns such as `A`, `B`, `C` or `option_a`, `option_b`.
    fn lettered(&self) -> Vec<String> {
        let run = |(prefix, least): (&str, usize)| {
            let column =
                |letter| self.matching(&[&format!("{prefix}{letter}")]).pop().map(str::to_owned);
            Some(('A'..='Z').map_while(column).collect::<Vec<_>>()).filter(|run| run.len() >= least)
        };
        [("option", 2), ("choice", 2), ("", 3)].into_iter().find_map(run).unwrap_or_default()
    }
}
