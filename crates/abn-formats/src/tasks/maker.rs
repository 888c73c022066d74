//! One record becomes one task.

use abn_core::{Message, Role, Task, TaskFile};

use super::dates::Dates;
use super::ids::{self, Content};
use super::images::Images;
use super::input::{self, Templates};
use super::mapping::Mapping;
use super::target::Targets;
use super::variants::Variants;
use super::world::{World, Worlds};
use super::{choices, is_duration, scalar};
use crate::error::{Flaw, quote};
use crate::records::{Datum, Spelling, time_unit, with_decimal_point};

/// Makes the tasks of one file.
pub struct Maker<'a> {
    pub file: &'a TaskFile,
    pub mapping: Mapping,
    pub templates: Templates<'a>,
    pub targets: Targets,
    pub images: Images<'a>,
    pub worlds: Worlds<'a>,
    pub dates: Dates,
    pub variants: Variants,
    pub content: Content,
    /// Whether to look for choices in the input. To other graders than `choice`, `(B)` is plain text.
    pub adopts_choices: bool,
}

pub struct Made {
    pub task: Task,
    pub input: Vec<Message>,
    pub world: Option<Box<World>>,
    pub has_own_id: bool,
    /// The file's own names for the choices, if it has any.
    pub labels: Vec<String>,
}

impl Maker<'_> {
    pub fn make(&mut self, row: &Datum) -> Result<Made, Flaw> {
        let Self { file, mapping, templates, content, .. } = self;
        let (labels, mut choices) = choices::read(row, &mapping.choices)?;
        let target = match value(row, &mapping.target) {
            Some(target) => Some(self.targets.read(target, !choices.is_empty())?),
            None => None,
        };
        let mut input = if templates.is_empty() {
            input::read(row, mapping, &self.images, content)?
        } else {
            templates.render(row, mapping, &choices, content)?
        };
        let question = input.iter_mut().rfind(|message| message.role == Role::User);
        let question =
            question.ok_or_else(|| Flaw::new("the conversation has no user message", "add one"))?;
        for images in mapping.images.iter().filter_map(|field| row.get(field)) {
            self.images.read(images, &mut question.images)?;
        }
        if question.text.trim_start().is_empty() && question.images.is_empty() {
            return Err(Flaw::new("the input is empty", "fill it in, or remove the row"));
        }
        choices.iter().for_each(|choice| content.add_text(choice));
        if !choices.is_empty() && !mapping.template_shows_choices {
            choices::append(&mut question.text, &choices);
        } else if choices.is_empty() && self.adopts_choices {
            choices = choices::adopt(&mut question.text, templates.is_empty());
        }

        let world = match self.worlds.are_empty() {
            true => None,
            false => Some(self.worlds.make(row, content)?.into()),
        };
        let own_id = ids::read(row, &mapping.id, file.fields.id.is_some())?;
        let has_own_id = own_id.is_some();
        let mut id = own_id.unwrap_or_else(|| content.id(&input, target.as_ref()));
        content.clear();
        id.insert_str(0, &file.id_prefix);
        let task = Task {
            variant: self.variants.read(row, &id, &file.id_prefix)?,
            created: self.dates.read(row)?,
            id,
            target,
            choices,
            tier: label(row, &mapping.tier)?.or_else(|| file.tier.clone()),
            group: label(row, &mapping.group)?.or_else(|| file.group.clone()),
            suite: label(row, &mapping.suite)?.or_else(|| file.suite.clone()),
            tags: tags(row, &mapping.tags, &file.tags)?,
            human_minutes: self.human_minutes(row)?.or(self.file.human_minutes),
            ..Task::default()
        };
        Ok(Made { task, input, world, has_own_id, labels })
    }

    fn human_minutes(&self, row: &Datum) -> Result<Option<f64>, Flaw> {
        let Some(text) = label(row, &self.mapping.human_minutes)? else {
            return Ok(None);
        };
        let (time, unit) = time_unit(&text).unwrap_or((&text, 60.0));
        let number = match Spelling::of(time) {
            Spelling::Comma if self.file.decimal.is_none() => with_decimal_point(time),
            _ => self.targets.with_point(time)?,
        };
        let minutes = number.parse().ok().map(|time: f64| time / (60.0 / unit));
        let minutes = minutes.filter(|minutes| is_duration(*minutes));
        let wrong = || {
            Flaw::new(
                format!("{} is not a number of minutes", quote(&text)),
                "give a number above 0, such as 45 or `1.5 h`, or leave it blank",
            )
        };
        minutes.map(Some).ok_or_else(wrong)
    }
}

pub fn value<'a>(row: &'a Datum, field: &Option<String>) -> Option<&'a Datum> {
    row.get(field.as_ref()?).filter(|value| !value.is_blank())
}

pub fn label(row: &Datum, field: &Option<String>) -> Result<Option<String>, Flaw> {
    let text = value(row, field).zip(field.as_ref()).map(|(value, field)| scalar(value, field));
    Ok(text.transpose()?.map(|text| text.trim().to_owned()))
}

fn tags(row: &Datum, fields: &[String], fixed: &[String]) -> Result<Vec<String>, Flaw> {
    let mut tags = fixed.to_vec();
    for field in fields {
        let Some(value) = row.get(field) else {
            continue;
        };
        let unpacked = value.unpacked();
        match unpacked.as_ref().unwrap_or(value) {
            Datum::Text(text) => {
                tags.extend(text.split([',', ';']).map(|tag| tag.trim().to_owned()))
            }
            other => {
                for tag in other.items().iter().filter(|tag| !tag.is_blank()) {
                    tags.push(scalar(tag, field)?.trim().to_owned());
                }
            }
        }
    }
    tags.retain(|tag| !tag.is_empty());
    tags.sort_unstable();
    tags.dedup();
    Ok(tags)
}
