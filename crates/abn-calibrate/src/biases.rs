//! Gathers what every sample has shown of the present judges, so that a bias is not forgotten when
//! it can no longer be corrected.

use abn_core::Cell;
use abn_stats::{Bias, Estimate};

use crate::calibration::designs;
use crate::correction::Checked;
use crate::heard::Heard;
use crate::{Corrected, Question, Sample, Verdicts};

/// The oldest first.
#[derive(Default)]
pub(crate) struct Biases(Vec<Seen>);

struct Seen {
    system: String,
    group: String,
    grader: Option<String>,
    bias: Estimate,
    /// The cells whose quality it corrects, and the number of their tasks.
    cells: Vec<usize>,
    tasks: usize,
}

impl Biases {
    /// Takes the samples that any of these judges graded, whatever has become of their attempts and
    /// of the other graders.
    pub fn recall(&mut self, now: &Question, samples: &[Sample], heard: &Heard<'_>) {
        let same = samples.iter().filter(|it| now.keeps(&it.question));
        let same = Vec::from_iter(same.filter(|it| now.is_answered_by(&it.question.grader)));
        for (frame, rows) in designs(&same, heard) {
            let (system, scale) = (rows[0].attempt.system.clone(), same[0].question.scale);
            let people = Checked::new(frame, scale, rows.into_iter(), heard).people_by_gaps();
            self.add(Seen {
                system,
                group: frame.group.clone(),
                grader: now.grader.clone(),
                bias: people.map(|people| frame.quality() - people),
                cells: Vec::new(),
                tasks: frame.tasks,
            });
        }
    }

    /// Takes those of the present attempts. `cells` pairs cells with the groups that are their trials.
    pub fn measure(&mut self, verdicts: &Verdicts, cells: &[(usize, usize)], found: &[Corrected]) {
        let grader = &verdicts.question.grader;
        for it in found {
            let first = verdicts.attempts.iter().find(|attempt| attempt.group == it.group);
            let Some((bias, first)) = it.bias_on_tasks_like_these.zip(first) else { continue };
            // One grader's bias is not that of the quality.
            let own = cells.iter().filter(|(_, group)| *group == it.group && grader.is_none());
            self.add(Seen {
                system: first.attempt.system.clone(),
                group: it.system.clone(),
                grader: grader.clone(),
                bias,
                cells: own.map(|(cell, _)| *cell).collect(),
                tasks: it.tasks,
            });
        }
    }

    /// A few new labels, which show nothing, do not clear a judge of what many have shown.
    fn add(&mut self, new: Seen) {
        let is_shown = |bias: Estimate| !bias.contains(0.0);
        self.0.retain(|old| {
            let stands = is_shown(old.bias) && !is_shown(new.bias);
            old.group != new.group
                || new.grader.is_some() && new.grader != old.grader
                || stands && new.bias.contains(old.bias.mean)
        });
        self.0.push(new);
    }

    /// For the cell at `place` in the plan: its own, or else its system's, or else every system's.
    pub fn of(&self, place: usize, cell: &Cell, all: &Question) -> Bias {
        let (graders, judges) = (Some(all.setup.short()), all.judges.clone());
        let those = |keeps: &dyn Fn(&Seen) -> bool| {
            Vec::from_iter(self.0.iter().filter(|it| keeps(it)).map(|it| it.bias))
        };
        if let Some(own) = self.0.iter().find(|it| it.cells.contains(&place)) {
            let estimates = those(&|it| it.group == own.group);
            let tasks = (estimates.len() == 1).then_some(own.tasks);
            return Bias { estimates, tasks, graders, judges };
        }
        let own = those(&|it| it.system == cell.system);
        let estimates = if own.is_empty() { those(&|_| true) } else { own };
        Bias { estimates, tasks: None, graders, judges }
    }
}
