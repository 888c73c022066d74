//! A task's messages, from its row as it is or through templates. Data is never run as a template.

use std::collections::BTreeSet;

use abn_core::syntax::template;
use abn_core::{Message, Problem, Role, TaskFile};
use minijinja::value::ValueKind;
use minijinja::{Environment, ErrorKind, UndefinedBehavior, Value};

use super::ids::Content;
use super::images::Images;
use super::mapping::Mapping;
use super::{choices, scalar};
use crate::error::{Flaw, quote, suggest};
use crate::records::{Datum, same_name};

/// The variable that holds the choices, one to a line after its letter.
pub const LETTERED_CHOICES: &str = "lettered_choices";
const ALLOW_FOR_IT: &str =
    "correct the row, or allow for it, as in `{% if name is defined and name %}`";

pub struct Templates<'a> {
    /// Not built for a file without templates.
    environment: Option<Environment<'a>>,
    /// Where the experiment gives each turn, which is also its template's name.
    turns: Vec<(Role, String)>,
    /// The names that they read.
    pub variables: BTreeSet<String>,
}

impl<'a> Templates<'a> {
    pub fn new(file: &'a TaskFile) -> Result<Self, Problem> {
        if file.prompt.is_some() && !file.messages.is_empty() {
            return Err(Problem::new(
                "prompt",
                "`prompt` and `messages` both make the input",
                "keep one of them",
            ));
        }
        let prompt = file.prompt.iter().map(|source| (Role::User, "prompt".to_owned(), source));
        let messages = file
            .messages
            .iter()
            .enumerate()
            .map(|(at, turn)| (turn.role, format!("messages.{at}.content"), &turn.content));
        let mut templates =
            Self { environment: None, turns: Vec::new(), variables: BTreeSet::new() };
        for (role, name, source) in prompt.chain(messages) {
            template::check(source)
                .map_err(|cause| problem(&name, cause, template::SIMPLIFY.to_owned()))?;
            let environment = templates.environment.get_or_insert_with(environment);
            let added = environment.add_template_owned(name.clone(), source.as_str());
            let template = added.and_then(|()| environment.get_template(&name)).map_err(|error| {
                let fix = "write a field as `{{ name }}`, and put other braces between `{% raw %}` and `{% endraw %}`";
                problem(&name, format!("the template is malformed: {}", describe(&error)), fix.to_owned())
            })?;
            templates.variables.extend(template.undeclared_variables(false));
            templates.turns.push((role, name));
        }
        Ok(templates)
    }

    pub fn is_empty(&self) -> bool {
        self.turns.is_empty()
    }

    /// Finds the mistakes that would show in every row.
    pub fn check(&self, fields: &[&str]) -> Result<(), Problem> {
        let Some(environment) = &self.environment else {
            return Ok(());
        };
        let is_field =
            |name: &str| name == "input" || fields.iter().any(|field| same_name(field, name));
        let is_known = |name: &str| {
            is_field(name)
                || name == LETTERED_CHOICES
                || environment.globals().any(|(global, _)| global == name)
        };
        for (_, turn) in &self.turns {
            let variables =
                environment.get_template(turn).expect("it was added").undeclared_variables(false);
            if let Some(name) = variables.iter().filter(|name| !is_known(name)).min() {
                return Err(problem(
                    turn,
                    format!("no row has a field {}", quote(name)),
                    suggest(name, fields),
                ));
            }
        }
        if !self.variables.iter().any(|name| is_field(name)) {
            let fix = format!(
                "put a field in double braces, as in `{{{{ {} }}}}`",
                fields.first().unwrap_or(&"input")
            );
            return Err(problem(
                &self.turns[0].1,
                "the template uses no field, so all tasks would be the same".to_owned(),
                fix,
            ));
        }
        Ok(())
    }

    pub fn render(
        &self,
        row: &Datum,
        mapping: &Mapping,
        choices: &[String],
        content: &mut Content,
    ) -> Result<Vec<Message>, Flaw> {
        let environment = self.environment.as_ref().expect("there are templates");
        let (mut context, mut blank) = (Vec::new(), Vec::new());
        let mut is_empty = true;
        for name in &self.variables {
            let field = mapping.input.as_ref().filter(|_| name == "input").unwrap_or(name);
            let datum = row.get(field);
            match datum.filter(|datum| !datum.is_blank()) {
                Some(datum) => {
                    content.add(datum);
                    is_empty = false;
                }
                None if name == LETTERED_CHOICES => {
                    context.push((name.as_str(), choices::lettered(choices).into()))
                }
                None => blank.push(field),
            }
            context.extend(datum.map(|datum| (name.as_str(), template_value(datum))));
        }
        let blank = blank
            .first()
            .map(|field| format!("; the row has no value for {}", quote(field)))
            .unwrap_or_default();
        if is_empty {
            return Err(Flaw::new(
                format!("the input is empty{blank}"),
                "fill it in, or remove the row",
            ));
        }
        let context = Value::from_pairs(context);
        let message = |(role, name): &(Role, String)| {
            let text = environment.get_template(name).and_then(|it| it.render(&context));
            let text = text.map_err(|error| {
                let (cause, fix) = match error.kind() {
                    ErrorKind::OutOfFuel => (template::too_many_steps(), template::SIMPLIFY),
                    _ => (describe(&error) + &blank, ALLOW_FOR_IT),
                };
                Flaw::new(format!("the template `{name}` fails on this row: {cause}"), fix)
            })?;
            Ok(Message::new(*role, text))
        };
        self.turns.iter().map(message).collect()
    }
}

fn environment<'a>() -> Environment<'a> {
    let mut environment = Environment::new();
    environment.set_fuel(Some(template::MAX_STEPS));
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    // By default a model would be sent `None`, or a list in Python's spelling.
    environment.set_formatter(|out, state, value| {
        let mistake = match value.kind() {
            ValueKind::None => "it prints a null",
            ValueKind::Bytes => "it prints bytes",
            ValueKind::Seq | ValueKind::Map => {
                "it prints a list or a mapping without `| join` or `| tojson`"
            }
            _ => return minijinja::escape_formatter(out, state, value),
        };
        Err(minijinja::Error::new(ErrorKind::InvalidOperation, mistake))
    });
    environment
}

fn describe(error: &minijinja::Error) -> String {
    error.detail().map_or_else(|| error.kind().to_string(), str::to_owned)
}

fn problem(turn: &str, cause: String, fix: String) -> Problem {
    Problem { path: turn.split('.').map(str::to_owned).collect(), cause, fix }
}

fn template_value(datum: &Datum) -> Value {
    match datum {
        Datum::Null => ().into(),
        Datum::Bool(value) => (*value).into(),
        // A number that would print with other digits stays text.
        Datum::Number(text) => {
            let number = text
                .parse::<i128>()
                .map(Value::from)
                .or_else(|_| text.parse::<f64>().map(Value::from));
            number.ok().filter(|number| number.to_string() == *text).unwrap_or_else(|| text.into())
        }
        Datum::Text(text) => text.into(),
        Datum::Bytes(bytes) => Value::from_bytes(bytes.clone()),
        Datum::List(items) => items.iter().map(template_value).collect::<Vec<_>>().into(),
        Datum::Map(entries) => Value::from_pairs(
            entries.iter().map(|(name, value)| (name.clone(), template_value(value))),
        ),
    }
}

/// The input field as it is: one user message, or a conversation.
pub fn read(
    row: &Datum,
    mapping: &Mapping,
    images: &Images,
    content: &mut Content,
) -> Result<Vec<Message>, Flaw> {
    let field = mapping.input.as_deref().expect("a file without templates has an input field");
    let input = row.get(field).filter(|input| **input != Datum::Null);
    let input = input.ok_or_else(|| {
        Flaw::new(format!("this row has no {}", quote(field)), "add it, or remove the row")
    })?;
    content.add(input);
    let unpacked = if same_name(field, "messages") { input.unpacked() } else { None };
    match unpacked.as_ref().unwrap_or(input) {
        Datum::List(turns) => turns.iter().map(|turn| message(turn, images)).collect(),
        _ => Ok(vec![Message::new(Role::User, scalar(input, field)?)]),
    }
}

fn message(turn: &Datum, images: &Images) -> Result<Message, Flaw> {
    let malformed = || {
        let fix = r#"write each like {"role": "user", "content": "..."}, or turn other lists into text with `prompt`"#;
        Flaw::new("the input is a list, but not of messages with a `role` and a `content`", fix)
    };
    let role = turn.get("role").and_then(Datum::text).ok_or_else(malformed)?;
    let role = match role.trim().to_lowercase().as_str() {
        "system" | "developer" => Role::System,
        "user" => Role::User,
        "assistant" => Role::Assistant,
        _ => {
            return Err(Flaw::new(
                format!("unknown role {}", quote(role)),
                suggest(role, &["system", "user", "assistant"]),
            ));
        }
    };
    let mut message = Message::new(role, "");
    let mut texts = Vec::new();
    for part in turn.get("content").ok_or_else(malformed)?.items() {
        let filled = |name| part.get(name).filter(|value| **value != Datum::Null);
        match filled("image_url").or_else(|| filled("image")) {
            Some(image) => images.read(image, &mut message.images)?,
            None => texts.push(filled("text").unwrap_or(part).text().ok_or_else(|| {
                Flaw::new(
                    "a message's content is neither text nor an image",
                    "give text, or a list of parts that have `text` or `image_url`",
                )
            })?),
        }
    }
    message.text = texts.join("\n");
    Ok(message)
}
