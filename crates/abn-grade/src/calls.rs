//! The `tool_calls` grader.

use std::cmp::Ordering;

use abn_core::{CallPattern, Check, Problem};
use regex::Regex;
use serde_json::Value;

use crate::compare::{is_expected, part, shown};
use crate::conduct::Call;
use crate::extract::compile;
use crate::{Conduct, Known, Templates, Verdict};

pub struct CallCheck {
    required: Vec<Pattern>,
    in_order: bool,
    forbidden: Vec<Pattern>,
}

struct Pattern {
    written: CallPattern,
    conditions: Vec<Condition>,
    output: Option<Regex>,
    before: Option<Box<Pattern>>,
    after: Option<Box<Pattern>>,
}

struct Condition {
    argument: String,
    test: Test,
}

enum Test {
    /// The orderings that pass.
    Order(&'static [Ordering], Value),
    Equal(bool, Value),
    Contains(Value),
    Matches(Regex),
}

impl CallCheck {
    pub fn new(check: &Check, templates: &mut Templates) -> Result<Self, Problem> {
        let Check::ToolCalls { required, in_order, forbidden } = check else {
            unreachable!("the caller has matched the type")
        };
        if required.is_empty() && forbidden.is_empty() {
            let fix = "add `required` or `forbidden`, such as `required: [{tool: refund}]`";
            return Err(Problem::new("type", "this names no call", fix));
        }
        let mut all = |key, patterns: &[CallPattern]| -> Result<Vec<_>, Problem> {
            let one = |(place, pattern): (usize, _)| {
                Pattern::new(pattern, templates).map_err(|it| it.under(&[key, &place.to_string()]))
            };
            patterns.iter().enumerate().map(one).collect()
        };
        let (required, forbidden) = (all("required", required)?, all("forbidden", forbidden)?);
        Ok(Self { required, in_order: *in_order, forbidden })
    }

    /// The names of the tools that it is about.
    pub fn tools(&self) -> impl Iterator<Item = &str> {
        let mut left: Vec<_> = self.required.iter().chain(&self.forbidden).rev().collect();
        std::iter::from_fn(move || {
            let pattern = left.pop()?;
            left.extend(pattern.after.as_deref().into_iter().chain(pattern.before.as_deref()));
            Some(pattern.written.tool.as_str())
        })
    }

    pub fn apply(
        &self,
        conduct: Conduct<'_>,
        templates: &Templates,
        known: &Known<'_>,
    ) -> Result<Verdict, String> {
        let (calls, fill) = (conduct.calls(), |value: &Value| templates.value(value, known));
        for pattern in &self.forbidden {
            if let Some(at) = pattern.find(&calls, 0, true, &fill)? {
                let Call { name, arguments, .. } = &calls[at];
                let before =
                    pattern.before.as_ref().map(|it| format!(" before {}", it.written.tool));
                let after = pattern.after.as_ref().map(|it| format!(" after {}", it.written.tool));
                let (call, when) =
                    (shown(arguments), String::from_iter(after.into_iter().chain(before)));
                let reason = format!("call {}, {name} {call}, is forbidden{when}", at + 1);
                return Ok(Verdict::of(false, reason));
            }
        }
        let mut from = 0;
        for pattern in &self.required {
            let Some(at) = pattern.find(&calls, from, false, &fill)? else {
                let after = if from > 0 { format!(" after call {from}") } else { String::new() };
                let reason = format!("no call of {}{after} is as required", pattern.written.tool);
                return Ok(Verdict::of(false, reason));
            };
            from = if self.in_order { at + 1 } else { 0 };
        }
        Ok(Verdict::of(true, ""))
    }
}

type Fill<'a> = &'a dyn Fn(&Value) -> Result<Value, String>;

impl Pattern {
    fn new(written: &CallPattern, templates: &mut Templates) -> Result<Self, Problem> {
        let conditions = written.conditions.iter().map(|text| Condition::new(text, templates));
        let conditions = conditions.collect::<Result<_, _>>()?;
        let before = written.before.as_ref().map(|before| Self::new(before, templates));
        let after = written.after.as_ref().map(|after| Self::new(after, templates));
        Ok(Self {
            conditions,
            after: after.transpose().map_err(|it| it.under(&["after"]))?.map(Box::new),
            output: written.output.as_ref().map(|it| compile("output", it, false)).transpose()?,
            before: before.transpose().map_err(|it| it.under(&["before"]))?.map(Box::new),
            written: written.clone(),
        })
    }

    /// The first call from `from` on that fits. One that cannot be compared counts against the
    /// agent: it fits where it is forbidden, and not where it is required.
    fn find(
        &self,
        calls: &[Call<'_>],
        from: usize,
        is_forbidden: bool,
        fill: Fill<'_>,
    ) -> Result<Option<usize>, String> {
        let guard = self.before.as_ref().map(|before| before.find(calls, 0, !is_forbidden, fill));
        let end = guard.transpose()?.flatten().map_or(calls.len(), |at| at + 1);
        let cue = self.after.as_ref().map(|after| after.find(calls, 0, is_forbidden, fill));
        let from = cue.transpose()?.map_or(from, |at| at.map_or(end, |at| from.max(at + 1)));
        for (at, call) in calls.iter().enumerate().take(end).skip(from) {
            if call.name == self.written.tool && self.fits(call, is_forbidden, fill)? {
                return Ok(Some(at));
            }
        }
        Ok(None)
    }

    fn fits(&self, call: &Call<'_>, is_forbidden: bool, fill: Fill<'_>) -> Result<bool, String> {
        for condition in &self.conditions {
            if !condition.holds(&call.arguments, fill)?.unwrap_or(is_forbidden) {
                return Ok(false);
            }
        }
        let Some(result) = call.result else {
            return match self.written.succeeded.is_some() || self.output.is_some() {
                true => Err(format!("the agent did not report what its `{}` returned", call.name)),
                false => Ok(true),
            };
        };
        let succeeded = self.written.succeeded.or((!is_forbidden).then_some(true));
        Ok(succeeded.is_none_or(|succeeded| succeeded != result.is_error)
            && self.output.as_ref().is_none_or(|output| output.is_match(&result.text)))
    }
}

impl Condition {
    fn new(text: &str, templates: &mut Templates) -> Result<Self, Problem> {
        use Ordering::{Equal, Greater, Less};
        let wrong = |why: &str| {
            Problem::new(
                "where",
                format!("`{text}` {why}"),
                "write one argument, one of `==`, `!=`, `<`, `<=`, `>`, `>=`, `contains` and \
                 `matches`, and a number, \"text\" in quotes or a {{ field }}; a list means all",
            )
        };
        let is_name = |c: char| c.is_alphanumeric() || "_-.[]/".contains(c);
        let text = text.trim();
        let (argument, rest) = text.split_at(text.find(|c| !is_name(c)).unwrap_or(0));
        let operators = ["==", "!=", "<=", ">=", "<", ">", "contains ", "matches "];
        let split = |operator| Some((operator, rest.trim_start().strip_prefix(operator)?.trim()));
        let found = operators.into_iter().find_map(split).filter(|_| !argument.is_empty());
        let (operator, written) = found.ok_or_else(|| wrong("is not a condition"))?;

        let within = |open, close| {
            let inner = written.strip_prefix(open)?.strip_suffix(close)?;
            (!inner.contains(close)).then_some(inner)
        };
        let value = match (within("'", "'").or(within("\"", "\"")), within("{{", "}}")) {
            (Some(quoted), _) => quoted.into(),
            (_, Some(_)) => written.into(),
            _ => serde_json::from_str(written).map_err(|_| wrong("does not end with a value"))?,
        };
        if operator != "matches " {
            templates.add_value("where", &value)?;
        }
        let order = |passing| match number(&value).is_some() || written.contains("{{") {
            true => Ok(Test::Order(passing, value.clone())),
            false => Err(wrong("can only compare numbers")),
        };
        let test = match operator {
            "<" => order(&[Less])?,
            "<=" => order(&[Less, Equal])?,
            ">" => order(&[Greater])?,
            ">=" => order(&[Greater, Equal])?,
            "contains " => Test::Contains(value),
            "matches " => {
                let pattern = value.as_str().ok_or_else(|| wrong("needs a pattern in quotes"))?;
                Test::Matches(compile("where", pattern, false)?)
            }
            _ => Test::Equal(operator == "==", value),
        };
        Ok(Self { argument: argument.to_owned(), test })
    }

    /// `None` if the argument is no number, and the test needs one.
    fn holds(&self, arguments: &Value, fill: Fill<'_>) -> Result<Option<bool>, String> {
        let found = part(arguments, &self.argument).unwrap_or(&Value::Null);
        // Models often send a number as text, and tools often take it.
        let is_same = |a: &Value, b: &Value| is_expected(a, b) || is_expected(b, a);
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        Ok(match &self.test {
            Test::Order(passing, limit) => {
                let limit = fill(limit)?;
                let limit = number(&limit).ok_or(format!("{} is not a number", shown(&limit)))?;
                number(found).and_then(|it| it.partial_cmp(&limit)).map(|it| passing.contains(&it))
            }
            Test::Equal(wanted, value) => Some(is_same(found, &fill(value)?) == *wanted),
            Test::Contains(value) => Some(match (found, fill(value)?) {
                (Value::Null, _) => false,
                (Value::Array(items), value) => items.iter().any(|item| is_same(item, &value)),
                (_, value) => text(found).contains(&text(&value)),
            }),
            Test::Matches(regex) => Some(!found.is_null() && regex.is_match(&text(found))),
        })
    }
}

fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())
}
