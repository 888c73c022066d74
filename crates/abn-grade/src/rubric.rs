//! An extraction and its graders, ready to grade.

use std::collections::BTreeMap;
use std::sync::Arc;

use abn_core::{Check, Extraction, Finding, Grade, Grader, Key, Problem, Task, mix};
use serde::{Deserialize, Serialize};

use crate::checker::{Checker, amount};
use crate::combine::{Mark, combine, counts, dimensions};
use crate::extract::{Extractor, Reading};

/// Raise it with any change that could alter a grade or a ballot, so that stored ones are redone.
pub const VERSION: u32 = 6;

pub struct Rubric {
    extractor: Extractor,
    /// Only those of the answer have a checker.
    graders: Vec<(Grader, Option<Checker>)>,
    key: u64,
}

/// The result of a check that is not of the answer alone, before `not` is applied.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// From 0 to 1. `None` if the agent left nothing to check, which fails even with `not`.
    pub score: Option<f64>,
    pub passed: bool,
    pub reason: String,
    pub dimensions: Vec<(String, f64)>,
    /// Of a comparison, each judge's score with the reply shown first, and shown second.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub orders: Vec<[Option<f64>; 2]>,
}

impl Verdict {
    pub fn of(passed: bool, reason: impl Into<String>) -> Self {
        Self { score: Some(passed.into()), passed, ..Self::void(reason) }
    }

    pub fn void(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), ..Self::default() }
    }
}

impl Rubric {
    /// Compiles the patterns and schemas. A problem's path starts at `answer` or `graders`.
    pub fn new(answer: Option<&Extraction>, graders: &[Grader]) -> Result<Self, Problem> {
        let compile = |extractor: &Extractor, grader: &Grader| {
            amount("weight", grader.weight.unwrap_or_default())?;
            Ok((grader.clone(), Checker::new(&grader.check, extractor.form)?))
        };
        if graders.is_empty() {
            let fix = "add one, such as `{type: exact}`";
            return Err(Problem::new("graders", "there are no graders", fix));
        }
        let extractor = Extractor::new(answer, graders)?;
        let compiled = graders.iter().enumerate().map(|(index, grader)| {
            compile(&extractor, grader)
                .map_err(|problem: Problem| problem.under(&["graders", &index.to_string()]))
        });
        let compiled = compiled.collect::<Result<_, _>>()?;
        if !graders.iter().any(counts) {
            let fix = "give at least one grader a weight above 0";
            return Err(Problem::new("graders", "every weight is 0", fix));
        }
        Ok(Self { extractor, graders: compiled, key: Key::of(&(VERSION, answer, graders)).short() })
    }

    /// Why the task cannot be graded, and how to mend it. Such a task fails whatever the reply.
    pub fn check(&self, task: &Task) -> Result<(), String> {
        let mut checkers = self.graders.iter().flat_map(|(_, checker)| checker);
        checkers.try_for_each(|checker| checker.targets(task).map(drop))
    }

    /// The answer in full, in canonical form.
    pub fn answer(&self, task: &Task, reply: &str) -> Option<String> {
        Some(self.extractor.extract(task, reply)?.0.text)
    }

    /// For a rubric whose graders are all of the answer.
    pub fn grade(&self, task: &Task, reply: &str) -> Grade {
        self.grade_with(task, reply, &[])
    }

    /// `verdicts` has one for each grader that is not of the answer, in order.
    pub fn grade_with(&self, task: &Task, reply: &str, verdicts: &[Verdict]) -> Grade {
        let found = self.extractor.extract(task, reply);
        let marks = self.mark(task, found.as_ref().map(|(reading, _)| reading), verdicts);
        let combined = combine(&marks);
        let mut grade = Grade {
            answer: found.map(|(reading, span)| reading.into_answer(span)),
            score: combined.score,
            passed: combined.passed,
            category: combined.category,
            severity: combined.severity,
            other_failures: combined.other_failures,
            ..Grade::default()
        };

        let mut sides: BTreeMap<&str, f64> = dimensions(&marks);
        for (name, score) in verdicts.iter().flat_map(|verdict| &verdict.dimensions) {
            sides.entry(name).and_modify(|least| *least = least.min(*score)).or_insert(*score);
        }
        grade.dimensions = sides.into_iter().map(|(name, it)| (Arc::from(name), it)).collect();
        if marks.len() > 1 || !verdicts.is_empty() {
            let mut reasons = verdicts.iter().map(|verdict| verdict.reason.clone());
            let finding = |&Mark { grader, score, passed, .. }: &Mark<'_>| {
                let reason = if grader.check.is_of_answer() { None } else { reasons.next() };
                Finding { grader: label(grader), score, passed, reason: reason.unwrap_or_default() }
            };
            grade.findings = marks.iter().map(finding).collect();
        }
        let of_work = marks.iter().filter(|mark| !mark.grader.check.is_of_answer());
        for (mark, verdict) in of_work.zip(verdicts) {
            grade.orders.extend(verdict.orders.iter().map(|scores| (label(mark.grader), *scores)));
        }
        grade
    }

    /// A hash of all that shapes what the graders of the answer make of this task.
    pub fn key(&self, task: &Task) -> u64 {
        mix(self.key, Key::of(&(&task.target, &task.choices)).short())
    }

    fn mark(&self, task: &Task, answer: Option<&Reading>, verdicts: &[Verdict]) -> Vec<Mark<'_>> {
        let mut verdicts = verdicts.iter();
        let marks = self.graders.iter().map(|(grader, checker)| {
            let result = match checker {
                Some(checker) => answer
                    .and_then(|answer| checker.passes(task, answer))
                    .map(|passed| (passed.into(), passed)),
                None => verdicts.next().and_then(|it| Some((it.score?, it.passed))),
            };
            result.map_or(Mark::unanswered(grader), |(score, ok)| Mark::new(grader, score, ok))
        });
        marks.collect()
    }
}

/// Its name, or else its type.
pub fn label(grader: &Grader) -> String {
    let kind = match grader.check {
        Check::Exact { .. } => "exact",
        Check::Contains { .. } => "contains",
        Check::Regex { .. } => "regex",
        Check::Choice { .. } => "choice",
        Check::Numeric { .. } => "numeric",
        Check::Json { .. } => "json",
        Check::Math { .. } => "math",
        Check::Command { .. } => "command",
        Check::File { .. } => "file",
        Check::Sql { .. } => "sql",
        Check::ToolCalls { .. } => "tool_calls",
        Check::Transcript { .. } => "transcript",
        Check::Judge { .. } => "judge",
    };
    grader.name.as_deref().unwrap_or(kind).to_owned()
}
