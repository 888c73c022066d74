//! A grader's templates. All that it uses of a task goes through them, so they also say what its
//! key must cover, and whether a task has what it needs.

use std::collections::BTreeSet;

use abn_core::syntax::template;
use abn_core::{Problem, Role, TaskRow};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Serde, ValueKind};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior};
use serde_json::{Map, Value};

/// What a template can name.
#[derive(Clone, Copy)]
pub struct Known<'a> {
    pub row: &'a TaskRow,
    /// A verifier knows only what the agent did.
    pub is_blind: bool,
    pub reply: Option<&'a str>,
    pub answer: Option<&'a str>,
}

impl Known<'_> {
    fn get(&self, name: &str) -> Option<Value> {
        let fields = || Some(&self.row.hidden.as_ref()?.fields);
        let value = match name {
            "answer" => self.answer?.into(),
            "reply" => self.reply?.into(),
            "input" => self.row.input.iter().rfind(|it| it.role == Role::User)?.text.clone().into(),
            _ if self.is_blind => return None,
            "target" => self.row.task.target.clone()?,
            "row" => fields()?.clone().into(),
            _ => fields()?.get(name)?.clone(),
        };
        Some(value).filter(|value: &Value| !value.is_null())
    }
}

pub struct Templates {
    /// Holds each template under its own text.
    environment: Environment<'static>,
    texts: Vec<String>,
    values: Vec<Value>,
    variables: BTreeSet<String>,
}

impl Default for Templates {
    fn default() -> Self {
        let mut environment = Environment::new();
        let syntax = SyntaxConfig::builder().keep_trailing_newline(true).build();
        environment.set_syntax(syntax.expect("the delimiters are the usual ones"));
        environment.set_fuel(Some(template::MAX_STEPS));
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.set_formatter(|out, state, value| match value.kind() {
            ValueKind::None | ValueKind::Seq | ValueKind::Map => Err(Error::new(
                ErrorKind::InvalidOperation,
                "a null, a list or a mapping needs `| tojson` or `| join`",
            )),
            _ => minijinja::escape_formatter(out, state, value),
        });
        Self { environment, texts: Vec::new(), values: Vec::new(), variables: BTreeSet::new() }
    }
}

impl Templates {
    /// Prepares a template for [`Self::text`]. `key` is where the grader has it.
    pub fn add_text(&mut self, key: &str, source: &str) -> Result<(), Problem> {
        self.texts.push(source.to_owned());
        self.compile(key, source)
    }

    /// Prepares a value for [`Self::value`].
    pub fn add_value(&mut self, key: &str, value: &Value) -> Result<(), Problem> {
        match value {
            Value::String(source) => {
                self.values.push(value.clone());
                self.compile(key, source)
            }
            Value::Array(items) => items.iter().try_for_each(|item| self.add_value(key, item)),
            Value::Object(all) => all.values().try_for_each(|item| self.add_value(key, item)),
            _ => Ok(()),
        }
    }

    pub fn text(&self, source: &str, known: &Known<'_>) -> Result<String, String> {
        let template = self.environment.get_template(source);
        let text = template.and_then(|template| template.render(Serde(&self.context(known))));
        text.map_err(|error| self.explain(&error, known))
    }

    /// Fills in each text of `value`. One that is a single `{{ }}` keeps the type of what it names.
    pub fn value(&self, value: &Value, known: &Known<'_>) -> Result<Value, String> {
        match value {
            Value::String(source) => {
                let inner = source.strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}"));
                let Some(inner) = inner.filter(|inner| !inner.contains("{{")) else {
                    return self.text(source, known).map(Value::from);
                };
                let evaluate = || {
                    let expression = self.environment.compile_expression_owned(inner.to_owned())?;
                    let value = expression.eval(Serde(&self.context(known)))?;
                    let value = Some(value).filter(|value| !value.is_undefined());
                    let json = value.and_then(|value| serde_json::to_value(value).ok());
                    json.ok_or_else(|| ErrorKind::UndefinedError.into())
                };
                evaluate().map_err(|error| self.explain(&error, known))
            }
            Value::Array(items) => items.iter().map(|item| self.value(item, known)).collect(),
            Value::Object(all) => {
                all.iter().map(|(key, item)| Ok((key, self.value(item, known)?))).collect()
            }
            other => Ok(other.clone()),
        }
    }

    pub fn use_the_answer(&self) -> bool {
        self.variables.contains("answer") || self.variables.contains("reply")
    }

    /// Whether they name something that the attempt did not give.
    pub fn lack_the_answer(&self, known: &Known<'_>) -> bool {
        self.variables.contains("answer") && known.answer.is_none()
            || self.variables.contains("reply") && known.reply.is_none()
    }

    /// Why they cannot be filled in.
    pub fn check(&self, known: &Known<'_>) -> Result<(), String> {
        self.texts.iter().try_for_each(|source| self.text(source, known).map(drop))?;
        self.values.iter().try_for_each(|value| self.value(value, known).map(drop))
    }

    /// All that they use.
    pub fn context(&self, known: &Known<'_>) -> Map<String, Value> {
        self.variables.iter().filter_map(|name| Some((name.clone(), known.get(name)?))).collect()
    }

    fn compile(&mut self, key: &str, source: &str) -> Result<(), Problem> {
        template::check(source).map_err(|cause| Problem::new(key, cause, template::SIMPLIFY))?;
        self.environment.add_template_owned(source.to_owned(), source.to_owned()).map_err(|error| {
            Problem::new(
                key,
                format!("this is not a valid template: {}", detail(&error)),
                "close each `{{` and `{%`, or put `{% raw %}` and `{% endraw %}` around plain text",
            )
        })?;
        let template = self.environment.get_template(source).expect("it was just added");
        let is_own = |name: &String| self.environment.globals().all(|(global, _)| global != name);
        self.variables.extend(template.undeclared_variables(false).into_iter().filter(is_own));
        Ok(())
    }

    fn explain(&self, error: &Error, known: &Known<'_>) -> String {
        let missing = self.variables.iter().find(|name| known.get(name).is_none());
        match missing.filter(|_| error.kind() != ErrorKind::UnknownFilter) {
            Some(name) if known.is_blind => format!("it needs `{name}`"),
            Some(name) => format!("it needs `{name}`, and the task has none"),
            None => format!("its template cannot be filled in: {}", detail(error)),
        }
    }
}

fn detail(error: &Error) -> String {
    match error.kind() {
        ErrorKind::OutOfFuel => template::too_many_steps(),
        kind => error.detail().map_or_else(|| kind.to_string(), str::to_owned),
    }
}
