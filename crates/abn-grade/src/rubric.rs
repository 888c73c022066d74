//! An extraction and its graders, ready to grade.

use abn_core::{Extraction, Grade, Grader, Key, Problem, Task, mix};

use crate::checker::{Checker, amount};
use crate::combine::{Mark, combine, counts};
use crate::extract::{Extractor, Reading};

/// Raise it with any change that could alter a grade or a ballot, so that stored ones are redone.
pub const VERSION: u32 = 1;

pub struct Rubric {
    extractor: Extractor,
    graders: Vec<(Grader, Checker)>,
    key: u64,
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
        Ok(Self {
            extractor,
            graders: compiled,
            key: Key::of(&(VERSION, answer, graders)).short(),
        })
    }

    /// Why the task cannot be graded, and how to mend it. Such a task fails whatever the reply.
    pub fn check(&self, task: &Task) -> Result<(), String> {
        self.graders
            .iter()
            .try_for_each(|(_, checker)| checker.targets(task).map(drop))
    }

    pub fn grade(&self, task: &Task, reply: &str) -> Grade {
        let found = self.extractor.extract(task, reply);
        let marks = self.mark(task, found.as_ref().map(|(reading, _)| reading));
        let combined = combine(&marks);
        Grade {
            answer: found.map(|(reading, span)| reading.into_answer(span)),
            score: combined.score,
            passed: combined.passed,
            ..Grade::default()
        }
    }

    /// Each grader's result, in order, for [`combine`] and [`dimensions`](crate::dimensions).
    pub fn marks(&self, task: &Task, reply: &str) -> Vec<Mark<'_>> {
        let found = self.extractor.extract(task, reply);
        self.mark(task, found.as_ref().map(|(reading, _)| reading))
    }

    /// A hash of all that shapes this task's grades.
    pub fn key(&self, task: &Task) -> u64 {
        mix(self.key, Key::of(&(&task.target, &task.choices)).short())
    }

    fn mark(&self, task: &Task, answer: Option<&Reading>) -> Vec<Mark<'_>> {
        self.graders
            .iter()
            .map(
                |(grader, checker)| match answer.and_then(|it| checker.passes(task, it)) {
                    Some(passed) => Mark::new(grader, passed.into(), passed),
                    None => Mark::unanswered(grader),
                },
            )
            .collect()
    }
}
