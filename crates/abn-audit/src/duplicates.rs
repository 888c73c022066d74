//! Tasks that are set more than once.

use std::collections::hash_map::{Entry, HashMap};

use abn_core::{Files, Key};

use crate::Check;
use crate::sitting::{Found, Sitting};
use crate::text::{excerpt, loose};

pub fn check(sitting: &Sitting<'_>) -> Vec<Found> {
    let exam = &sitting.exam;
    let papers = if exam.has_transcripts { &exam.papers[..] } else { &[] };
    // Rows often share one large set of files, which is quicker to recognise than to hash.
    let mut files = (Files::default(), Files::default().key());
    let mut content = |task: usize| {
        // A log's prompt is not all of its task, but its hash is.
        let Some(paper) = papers.get(task) else { return *exam.hashes.get(task)? };
        let (row, setting) = (paper.row, paper.row.setting());
        if files.0 != setting.files {
            files = (setting.files.clone(), setting.files.key());
        }
        let input: Vec<_> = row.input.iter().map(|it| (loose(&it.text), &it.images)).collect();
        let world = (files.1, &setting.sandbox, &setting.user, &setting.setup);
        Some(Key::of(&(input, world, setting.course.as_ref().map(|it| it.key()))).short())
    };

    let (mut firsts, mut found) = (HashMap::new(), Vec::new());
    // A variant is meant to be like its twin.
    for task in sitting.tasks().filter(|task| exam.tasks[*task].counts()) {
        let Some(key) = content(task) else { continue };
        let first = match firsts.entry(key) {
            Entry::Vacant(free) => {
                free.insert(task);
                continue;
            }
            Entry::Occupied(first) => *first.get(),
        };
        let input = |task: usize| papers.get(task).map(|paper| &paper.row.input);
        let is_agreed = exam.tasks[task].target == exam.tasks[first].target;
        let how = match (input(task) == input(first), is_agreed) {
            (true, true) => "",
            (true, false) => ", with another target",
            (false, true) => ", apart from case, spacing and punctuation",
            // Then those matter.
            (false, false) => continue,
        };
        let evidence = format!("It is the same as `{}`{how}.", excerpt(&exam.tasks[first].id));
        let fix = "Remove one: a copy counts twice, and makes intervals too narrow.";
        let tries: Vec<_> = sitting.tries(task).iter().collect();
        let (_, mut finding) = sitting.on_task(task, Check::Duplicate, &tries, evidence, fix);
        if !tries.is_empty() {
            let removed = tries.iter().map(|it| (*it, sitting.strength(it.series) - it.score));
            finding.shift = sitting.shift(removed);
        }
        found.push((Some(task), finding));
    }
    found
}
