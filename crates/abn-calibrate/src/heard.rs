//! Each person's last word on each attempt.

use std::collections::HashMap;

use abn_core::{Author, Key, Label, Says, Subject};
use serde::Serialize;

use crate::{Question, Scale};

#[derive(Clone, Debug, Serialize)]
pub struct Said {
    pub by: String,
    pub score: f64,
    pub note: Option<String>,
}

pub(crate) struct Heard<'a> {
    said: HashMap<(&'a str, &'a str, u64, Option<Key>), Vec<Said>>,
    /// These calibrate nothing: a model is what is being checked.
    pub by_models: u64,
}

impl<'a> Heard<'a> {
    pub fn new(labels: &'a [Label], question: &Question) -> Self {
        let mut heard = Self { said: HashMap::new(), by_models: 0 };
        // An archive can bring labels that are older than the store's own.
        let mut labels = Vec::from_iter(labels);
        labels.sort_by_key(|label| label.at);
        for label in labels {
            let (Some(attempt), Says::Score { score, grader, note }) =
                (&label.attempt, &label.says)
            else {
                continue;
            };
            match &label.by {
                _ if !question.is_answered_by(grader) => {}
                Author::Model(_) => heard.by_models += 1,
                Author::Person(by) => {
                    let key = (&*label.task, &*attempt.system, attempt.sample, attempt.transcript);
                    let all = heard.said.entry(key).or_default();
                    all.retain(|earlier| earlier.by != *by);
                    all.push(Said { by: by.clone(), score: *score, note: note.clone() });
                }
            }
        }
        heard
    }

    pub fn of<'s>(&'s self, task: &'s str, attempt: &'s Subject) -> Option<&'s [Said]> {
        let find = |key| self.said.get(&(task, &*attempt.system, attempt.sample, key));
        // Other commands know a table's row by its place alone.
        find(attempt.transcript).or_else(|| find(None)).map(Vec::as_slice)
    }

    /// How many attempts have a label.
    pub fn count(&self) -> usize {
        self.said.len()
    }
}

/// What people make of an attempt together.
#[derive(Clone, Copy)]
pub(crate) struct View {
    /// Their mean.
    pub score: f64,
    /// The highest that more than half of them give or exceed, as with judges.
    pub class: usize,
    pub is_unanimous: bool,
}

impl View {
    pub fn of(said: &[Said], scale: Scale) -> Self {
        let class = |it: &Said| scale.class(it.score, scale.passes(it.score));
        let mut classes = Vec::from_iter(said.iter().map(class));
        classes.sort_unstable();
        Self {
            score: said.iter().map(|it| it.score).sum::<f64>() / said.len() as f64,
            class: classes[(classes.len() - 1) / 2],
            is_unanimous: classes.first() == classes.last(),
        }
    }
}
